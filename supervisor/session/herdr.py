"""Reports the session's state to herdr, a terminal workspace for agents, which cannot see the agent behind us."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from supervisor.session.alerts import run_program
from supervisor.session.needs import reason
from supervisor.session.session import Session
from supervisor.session.view import Need, Snapshot, State

PART = "reporting to herdr"
REPORT_SECONDS = 5.0
RELEASE_SECONDS = 1.0
PAUSE_SECONDS = 0.25
STATES = {State.WORKING: "working", State.UNSUPERVISED: "unknown"}


@contextlib.asynccontextmanager
async def reporting(session: Session, program: str, pane: str) -> AsyncIterator[None]:
    """Reports each change beside the session, and gives the pane back at the end."""
    about = [pane, "--source", "supervise", "--agent", session.plan.agent.name]
    task = asyncio.create_task(_keep_reporting(session, [program, "pane", "report-agent", *about]))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        with contextlib.suppress(Exception):
            await run_program([program, "pane", "release-agent", *about], "", RELEASE_SECONDS)


async def _keep_reporting(session: Session, command: list[str]) -> None:
    changed = asyncio.Event()
    session.subscribe(changed.set)
    reported: list[str] = []
    while True:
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
