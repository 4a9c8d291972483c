"""A run with no interface. The agent keeps our standard streams, and we only speak on standard error."""

from __future__ import annotations

import asyncio
import contextlib
import os
import select
import signal
import subprocess
import termios
import threading
import tty
from collections.abc import Sequence
from typing import TYPE_CHECKING

from supervisor.core.events import Event, HoldRequest
from supervisor.core.verdicts import Flag, Hold, Verdict
from supervisor.errors import UserError
from supervisor.host.guardian import guarded
from supervisor.host.services import hint_about_order, new_session, run_to_the_end
from supervisor.processes import EndingSignals
from supervisor.session.plan import Plan
from supervisor.session.session import Session
from supervisor.session.state import AgentProcess
from supervisor.text import printable
from supervisor.view.events import Note
from supervisor.view.printing import say, write_all
from supervisor.view.report import report_text

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

HELD = os.EX_TEMPFAIL


def run_headless(plan: Plan) -> int:
    tee = Tee() if plan.agent.reads_output else None
    stdout, stderr = tee.agent_ends if tee else (None, None)
    launch, signals = plan.launch, EndingSignals()
    try:
        agent = subprocess.Popen(
            launch.argv, env=launch.env, cwd=launch.cwd, stdout=stdout, stderr=stderr, close_fds=False
        )
    except OSError as error:
        raise UserError(f"{launch.argv[0]} could not be started: {error.strerror}.") from None
    with guarded(agent.pid, plan.folder):
        return asyncio.run(_supervise(plan, agent, tee, signals))


async def _supervise(plan: Plan, agent: subprocess.Popen[bytes], tee: Tee | None, signals: EndingSignals) -> int:
    async def exited() -> int:
        status = await asyncio.to_thread(agent.wait)
        if tee:
            await tee.finish()
        return status if status >= 0 else 128 - status

    session = new_session(plan, AgentProcess(agent.pid, exited, tee.start() if tee else None, headless=True))
    signals.pass_to(lambda number: _on_signal(session, number))
    session.add_output("standard error", unattended := Unattended(session))
    exit_status = await run_to_the_end(session)
    if hint := hint_about_order(session, exit_status):
        say(hint)
    if exit_status == 0 and plan.agent.blocked_by_us:
        return os.EX_UNAVAILABLE
    # An agent may answer Ctrl+C with status 0, which a script would take for work done.
    left_held = exit_status == 0 and session.snapshot().status.hold
    return HELD if unattended.gave_up or left_held else exit_status


def _on_signal(session: Session, number: signal.Signals) -> None:
    if number is not signal.SIGINT or session.snapshot().status.hold:
        session.stop_agent(number)
    elif not _in_the_foreground():  # There, Ctrl+C has reached the agent already.
        with contextlib.suppress(ProcessLookupError):
            os.kill(session.pid, signal.SIGINT)


def _in_the_foreground() -> bool:
    for stream in range(3):
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


class Unattended:
    """Prints warnings, flags and holds, and ends a held agent that nobody will answer."""

    def __init__(self, session: Session) -> None:
        self.gave_up = False
        self._session = session

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if isinstance(event, Note) and event.warning:
            self._say(f"supervise: {event.text}")
        for verdict in verdicts:
            if isinstance(verdict, Flag):
                self._say(f"supervise: flag ({verdict.rule}): {verdict.summary}")
            elif isinstance(verdict, Hold):
                self._on_hold(verdict, by_hand=isinstance(event, HoldRequest))

    def _say(self, text: str) -> None:
        """Standard error often ends up in a log that others read."""
        say(printable(self._session.plan.masker.clean_whole(text)))

    def _on_hold(self, hold: Hold, *, by_hand: bool) -> None:
        plan = self._session.plan
        if plan.settings.observe and not by_hand:
            self._say(f"supervise: would have held: {hold.summary}")
            return
        self._say(f"{report_text(hold.report)}\n")
        if by_hand or plan.settings.headless.on_hold == "wait":
            answer = "--approve (or --decline)" if hold.report.library else "--direction TEXT"
            self._say(f"supervise: held. To go on: supervise release {plan.id} {answer}")
            self._print_commands({}, is_ending=False)
        else:
            self._say(
                f"supervise: nobody is here to give direction, so the agent is ended. This was session {plan.id}."
            )
            self._print_commands({"To resume it": plan.agent.resume_command()}, is_ending=True)
            self.gave_up = True
            self._session.stop_agent(by="unattended")

    def _print_commands(self, more: dict[str, str], *, is_ending: bool) -> None:
        session = self._session.snapshot()
        commands = {"To read this again": f"supervise report {session.id}"}
        if session.undo_is_on:
            commands["To see what it changed"] = f"supervise diff {session.id}"
        if session.undo_is_on and (session.agent != "demo" or not is_ending):  # The demo's project goes with it.
            commands["To take that back"] = f"supervise rewind {session.id}"
        for purpose, command in (commands | more).items():
            if command:
                self._say(f"  {purpose + ':':24}{command}")


EMULATED_SIZE = (200, 50)
QUIET_SECONDS = 0.05


class Tee:
    """Passes a headless program's output on unchanged, and shows a copy to an emulator so that it can be judged."""

    def __init__(self) -> None:
        # Streams that lead to one place share a channel, which keeps their order.
        together = os.path.samestat(os.fstat(1), os.fstat(2))
        self._channels = {stream: _channel(stream) for stream in ((1,) if together else (1, 2))}
        self.agent_ends = self._channels[1][1], self._channels[1 if together else 2][1]
        self._agent_is_gone = threading.Event()
        self._copiers: list[threading.Thread] = []

    def start(self) -> Terminal:
        from supervisor.terminal.terminal import Terminal

        terminal = Terminal(EMULATED_SIZE)
        loop = asyncio.get_running_loop()
        for stream, (our_end, agent_end) in self._channels.items():
            os.close(agent_end)
            self._copiers.append(threading.Thread(target=self._copy, args=(our_end, stream, terminal, loop)))
            self._copiers[-1].start()
        return terminal

    async def finish(self) -> None:
        self._agent_is_gone.set()
        for copier in self._copiers:
            await asyncio.to_thread(copier.join)

    def _copy(self, source: int, stream: int, terminal: Terminal, loop: asyncio.AbstractEventLoop) -> None:
        """Closing the source when our own reader has gone gives the agent the SIGPIPE that it would get bare."""
        with contextlib.suppress(OSError), os.fdopen(source, "rb", 0):
            while data := self._read(source):
                _pass_on(stream, data)
                # Waiting for the emulator keeps a flood from piling up in memory.
                asyncio.run_coroutine_threadsafe(_show(terminal, data), loop).result()

    def _read(self, source: int) -> bytes:
        """A child that outlives the agent may keep the channel open, so silence after the exit ends it too."""
        while True:
            was_gone = self._agent_is_gone.is_set()
            if select.select([source], [], [], QUIET_SECONDS if was_gone else 10 * QUIET_SECONDS)[0]:
                return os.read(source, 1 << 16)
            if was_gone:
                return b""


def _pass_on(stream: int, data: bytes) -> None:
    try:
        write_all(stream, data)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # The agent only sees a closed pipe, and cannot name the cause.
            say(f"supervise: the output could not be written: {error.strerror}")
        raise


async def _show(terminal: Terminal, data: bytes) -> None:
    terminal.feed(data.replace(b"\n", b"\r\n"))


def _channel(stream: int) -> tuple[int, int]:
    """Gives our end and the agent's, which is a terminal exactly when the real stream is one."""
    if not os.isatty(stream):
        return os.pipe()
    our_end, agent_end = os.openpty()
    tty.setraw(agent_end)
    termios.tcsetwinsize(agent_end, termios.tcgetwinsize(stream))
    return our_end, agent_end
