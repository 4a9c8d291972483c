"""Reports the session's state to herdr, a terminal workspace for agents, which cannot see the agent behind us."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from typing import NamedTuple

from supervisor.session.senders import run_program
from supervisor.session.session import Session
from supervisor.view.needs import reason
from supervisor.view.snapshot import Need, Snapshot, State

PART = "reporting to herdr"
REPORT_SECONDS = 5.0
RELEASE_SECONDS = 1.0
PAUSE_SECONDS = 0.25
STATES = {State.WORKING: "working", State.UNSUPERVISED: "unknown"}


class HerdrPane(NamedTuple):
    """The herdr pane that shows the session, and the program that reaches it."""

    program: str
    id: str

    def command(self, verb: str, agent: str) -> list[str]:
        return [self.program, "pane", verb, self.id, "--source", "supervise", "--agent", agent]


def _current_pane(session: Session) -> HerdrPane | None:
    """An attach sets the variables to those of its own terminal."""
    pane = HerdrPane(os.environ.get("HERDR_BIN_PATH", ""), os.environ.get("HERDR_PANE_ID", ""))
    return pane if all(pane) and not session.state.process.is_detached() else None


@contextlib.asynccontextmanager
async def reporting(session: Session) -> AsyncIterator[None]:
    """Reports each change beside the session, and gives a pane back when the session leaves it."""
    task = asyncio.create_task(_follow_panes(session))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _follow_panes(session: Session) -> None:
    changed = asyncio.Event()
    session.subscribe(changed.set)
    while True:
        if pane := _current_pane(session):
            try:
                await _keep_reporting(session, pane, changed)
            finally:
                with contextlib.suppress(Exception):
                    await run_program(pane.command("release-agent", session.plan.agent.name), "", RELEASE_SECONDS)
        else:
            changed.clear()
            await changed.wait()


async def _keep_reporting(session: Session, pane: HerdrPane, changed: asyncio.Event) -> None:
    command = pane.command("report-agent", session.plan.agent.name)
    reported: list[str] = []
    while _current_pane(session) == pane:
        changed.clear()
        options = _options(session.snapshot())
        if options != reported:
            reported = options
            try:
                await run_program([*command, *options], "", REPORT_SECONDS)
            except Exception as error:
                session.degrade(PART, error)
        await asyncio.sleep(PAUSE_SECONDS)
        await changed.wait()


def _options(session: Snapshot) -> list[str]:
    """A hold's summary is left out: it quotes the agent, and any user of the machine can read a command line."""
    if session.needs is Need.HOLD:
        return ["--state", "blocked", "--message", "held"]
    if session.needs in (Need.PERMISSION, Need.QUESTION):
        return ["--state", "blocked", "--message", reason(session)]
    return ["--state", STATES.get(session.state, "idle")]
