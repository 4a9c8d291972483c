"""What surrounds every live session: its journal, socket and other services, and its closing line.

A service that fails costs itself, and never the session.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from supervisor.agents.base import Agent
from supervisor.agents.starter import SESSION_VARIABLE
from supervisor.client.protocol import all_addresses
from supervisor.client.web_links import hash_stored_keys
from supervisor.core.events import EarlierRounds
from supervisor.core.text import counted
from supervisor.files import AppendOnlyFile
from supervisor.host import herdr
from supervisor.host.preloading import preload
from supervisor.host.rounds import RoundRecorder, used_by
from supervisor.host.server import PART as CONTROL_SOCKET
from supervisor.host.server import control_socket
from supervisor.host.task_loop import TaskLaunch
from supervisor.journal import store
from supervisor.journal.format import Header, only_limits
from supervisor.journal.writer import Cast, JournalWriter
from supervisor.session.jobs import Jobs
from supervisor.session.plan import Plan
from supervisor.session.session import Session
from supervisor.session.state import AgentProcess
from supervisor.view.events import gap_notice
from supervisor.view.receipt import receipt_line

if TYPE_CHECKING:
    from supervisor.host.attachments import Attachments


def new_session(plan: Plan, process: AgentProcess) -> Session:
    return Session(plan, process, _screen_agent if process.terminal else None)


def _screen_agent() -> Agent:
    from supervisor.agents.screen.agent import ScreenAgent  # Most sessions never need it.

    return ScreenAgent()


async def run_to_the_end(
    session: Session, on_ready: Callable[[], None] = lambda: None, attachments: Attachments | None = None
) -> int:
    async with services(session, attachments):
        on_ready()
        for line in session.plan.loosened:
            session.note(line, warning=True)
        jobs = Jobs()
        jobs.start(
            "keeping a copy of our code", partial(preload, headless=session.state.process.headless), session.degrade
        )
        try:
            return await session.supervise()
        finally:
            await jobs.stop_all()


# Each option of `supervise` itself, with what it takes.
OUR_OPTIONS = {
    **dict.fromkeys(("--observe", "--strict", "--no-intern", "--second-opinion"), ""),
    **dict.fromkeys(("--headless", "--detach", "--persist", "--record"), ""),
    "--max-turns": "N",
    "--max-cost": "USD",
    "--max-time": "DURATION",
    "--task": "NAME",
    "--theme": "NAME",
}


def closing_line(session: Session, exit_status: int) -> str:
    snapshot = session.snapshot()
    status = snapshot.status
    minutes = round(((snapshot.ended_at or snapshot.started_at) - snapshot.started_at) / 60)
    facts = [counted(status.turns, "turn")]
    if status.tokens:
        facts.append(counted(status.tokens, "token"))
    if status.cost_usd is not None:
        facts.append(status.cost)
    if minutes:
        facts.append(f"{minutes} min")
    if holds := len(session.state.hold_ids):
        facts.append(f"held {'once' if holds == 1 else f'{holds} times'} (supervise report {snapshot.id})")
    if session.problems.logged:
        facts.append(f"faults logged in {session.problems.log}")
    lines = [f"supervise: {snapshot.agent} exited with status {exit_status} · {' · '.join(facts)}"]
    if status.turns and status.session_receipt.sees_calls:
        lines.append(f"  Receipt: {session.plan.masker.clean_whole(receipt_line(status.session_receipt))}")
    if status.turns and (resume := session.plan.agent.resume_command()):
        lines.append(f"  To resume it under supervision: {resume}")
    return "\n".join(filter(None, [*lines, hint_about_order(session, exit_status)]))


def hint_about_order(session: Session, exit_status: int) -> str:
    """Words a hint for an agent that failed at once, and was given an option that may have been meant for us."""
    plan = session.plan
    given = [word for word in plan.launch.argv[1:] if word.partition("=")[0] in OUR_OPTIONS]
    if not (given and exit_status) or session.state.status().turns or plan.agent.name == "run":
        return ""
    option = given[0].partition("=")[0]
    example = " ".join(filter(None, ["supervise", option, OUR_OPTIONS[option], plan.agent.name]))
    return f"supervise: {option} went to the agent. If it was meant for supervise, put it first: {example}"


JOURNAL = "the journal"
RECORDING = "the screen recording"
LAUNCH_COUNT = "the task's launch count"


@asynccontextmanager
async def services(session: Session, attachments: Attachments | None = None) -> AsyncIterator[None]:
    plan = session.plan
    hash_stored_keys()  # Before the agent can read them.
    async with AsyncExitStack() as running:
        if plan.settings.journal.enabled:
            with _optional(session, JOURNAL):
                _keep_journal(session, running)
        if plan.record:
            with _optional(session, RECORDING):
                _record_screen(session, running)
        if plan.task:
            with _optional(session, LAUNCH_COUNT):
                _count_launch(session, plan.task)
        with _optional(session, CONTROL_SOCKET):
            await running.enter_async_context(control_socket(session, attachments))
        # A session that a supervised agent started shares that agent's pane.
        if SESSION_VARIABLE not in os.environ:
            await running.enter_async_context(herdr.reporting(session))
        yield
    if days := plan.settings.journal.keep_days:
        with _optional(session, "deleting old journals"):
            await asyncio.to_thread(store.forget_older_than, days, {address.id for address in all_addresses()})


@contextmanager
def _optional(session: Session, part: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        session.degrade(part, error)


def _keep_journal(session: Session, running: AsyncExitStack) -> None:
    plan = session.plan
    header = Header(
        id=plan.id,
        agent=plan.agent.name,
        cwd=str(plan.launch.cwd),
        started_at=time.time(),
        task=plan.task,
        limits=only_limits(plan.settings),
        takes_nudges=plan.agent.takes_nudges,
        can_ask=plan.agent.can_ask,
        can_rewind=plan.settings.snapshots.enabled,
    )
    writer = JournalWriter(
        header,
        plan.masker,
        status=session.state.status,
        failed=partial(session.degrade, JOURNAL),
        recovered=lambda lost_events: session.reporter.warn(JOURNAL, gap_notice(lost_events) or None),
    )
    running.callback(writer.stop)
    session.add_output(JOURNAL, writer)
    session.host.recall = partial(_recall, session, writer)


def _recall(session: Session, writer: JournalWriter, conversation: str) -> bool:
    with _optional(session, "bringing back the counters"):
        return session.resume(conversation, writer.write)
    return False


def _record_screen(session: Session, running: AsyncExitStack) -> None:
    plan = session.plan
    if not session.terminal:
        session.note("--record has no screen to record in a headless run", warning=True)
        return
    file = running.enter_context(AppendOnlyFile(store.session_folder(plan.id) / store.CAST_FILE))
    cast = Cast(file, session.terminal, f"{plan.agent.name} {plan.id}", partial(session.degrade, RECORDING))
    running.callback(cast.stop)
    session.add_output(RECORDING, cast)


def _count_launch(session: Session, task: str) -> None:
    launch = TaskLaunch(task, session.plan.launch.cwd)
    if session.plan.settings.observe and (refusal := launch.refusal(session.plan.settings)):
        session.note(f"would not have launched: {task!r} is {refusal.verdict}", warning=True)
    if launch.earlier_rounds:
        session.judge(EarlierRounds(used_by(launch.earlier_rounds)))
    session.add_output(LAUNCH_COUNT, RoundRecorder(session, launch.rounds, launch.commit, launch.follows_a_commit))
