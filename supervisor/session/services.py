"""What a live session offers besides supervising. A service that fails costs itself, and never the session."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial

from supervisor.session.journal import store
from supervisor.session.journal.cast import Cast
from supervisor.session.journal.format import Header, only_limits
from supervisor.session.journal.masking import Masker
from supervisor.session.journal.writer import JournalWriter
from supervisor.session.launch_count import LaunchCount
from supervisor.session.private_files import AppendOnlyFile
from supervisor.session.remote.addresses import all_addresses
from supervisor.session.remote.server import PART as CONTROL_SOCKET
from supervisor.session.remote.server import control_socket
from supervisor.session.session import Session

JOURNAL, RECORDING, LAUNCH_COUNT = "the journal", "the screen recording", "the task's launch count"


@asynccontextmanager
async def services(session: Session) -> AsyncIterator[None]:
    plan = session.plan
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
            await running.enter_async_context(control_socket(session))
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
    agent, limits = plan.agent, only_limits(plan.settings)
    header = Header(plan.id, agent.name, str(plan.launch.cwd), time.time(), plan.task, limits, agent.takes_nudges)
    file = running.enter_context(AppendOnlyFile(store.journal_path(plan.id)))
    writer = JournalWriter(file, header, Masker(plan.launch.env), lambda: session.snapshot().status)
    running.callback(writer.stop)
    session.add_output(JOURNAL, writer)
    session.recall = partial(_recall, session, writer)


def _recall(session: Session, writer: JournalWriter, conversation: str) -> bool:
    with _optional(session, "bringing back the counters"):
        from supervisor.session.journal.resume import resume

        return resume(session, writer, conversation)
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
    launches = LaunchCount(task, session.plan.launch.cwd)
    if session.plan.settings.observe and launches.is_a_loop(session.plan.settings.tasks.hold_at):
        session.note(f"would not have launched: {task!r} is a task loop", warning=True)
    launches.count(session.plan.id)
    session.add_output(LAUNCH_COUNT, launches)
