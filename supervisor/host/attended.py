"""A run with the pane and the panels. It lives in a host process of its own, which can outlast the user's terminal."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import os
import signal
import socket
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from supervisor.client.terminal_client import ENDED, TerminalClient
from supervisor.errors import UserError
from supervisor.processes import EndingSignals
from supervisor.session.plan import Plan
from supervisor.terminal.child import Child
from supervisor.terminal.outer import STDIN, STDOUT, OuterTerminal, Traits, size_of
from supervisor.ui.options import UiOptions, pane_size, starts_with_panels
from supervisor.view.printing import say

if TYPE_CHECKING:
    from supervisor.host.attachments import Attachments
    from supervisor.session.session import Session

SLOW_MODULES = ("supervisor.host.services", "supervisor.ui.run")
STDERR = 2
STARTED = b"started"


@dataclass(frozen=True, slots=True)
class Launcher:
    """The process that the shell started, as the host knows it."""

    connection: socket.socket
    pid: int
    lends_terminal: bool


def fork_host(session_id: str, detach: bool) -> Launcher:
    """Returns only in the host. The launching process exits when the session ends or lets it go."""
    launcher_end, host_end = socket.socketpair()
    client = None if detach else TerminalClient(launcher_end)
    launcher = Launcher(host_end, os.getpid(), lends_terminal=not detach)
    try:
        host = os.fork()
    except OSError as error:
        raise UserError(f"The session could not be started: {error.strerror}.") from None
    if not host:
        os.setsid()
        launcher_end.close()
        if detach:
            os.environ.setdefault("TERM", "xterm-256color")
        return launcher
    try:
        host_end.close()
        os._exit(_wait_attached(client, host) if client else _wait_until_started(launcher_end, host, session_id))
    finally:
        os._exit(1)  # Unwinding would remove temporary folders that are the host's now.


def _wait_attached(client: TerminalClient, host: int) -> int:
    ending = client.wait()
    return ending.status if ending and ending.reason != ENDED else _exit_status_of(host)


def _wait_until_started(connection: socket.socket, host: int, session_id: str) -> int:
    if connection.recv(len(STARTED)) != STARTED:
        return _exit_status_of(host)
    say(session_id, sys.stdout)
    if os.isatty(STDOUT):
        say(f"supervise: started detached. To see it: supervise attach {session_id}")
    return 0


def _exit_status_of(host: int) -> int:
    code = os.waitstatus_to_exitcode(os.waitpid(host, 0)[1])
    if code < 0:
        say(f"supervise: the session was killed by signal {-code}, which ends the agent.")
    return code if code >= 0 else 128 - code


def run_attended(plan: Plan, ui_options: UiOptions, launcher: Launcher) -> int:
    signals = EndingSignals()
    outer = OuterTerminal(size_of(STDOUT, size_of(STDERR)))
    if not launcher.lends_terminal:
        _close_streams(STDIN, STDOUT)
        outer.traits = Traits(foreground=(255, 255, 255), background=(0, 0, 0))
    with outer:
        size = pane_size(*outer.size, starts_with_panels())
        try:
            child = Child.spawn(plan.launch.argv, plan.launch.env, plan.launch.cwd, size)
        except OSError as error:
            raise UserError(f"{plan.launch.argv[0]} could not be started: {error.strerror}.") from None
        from supervisor.host.attachments import Attachments
        from supervisor.host.guardian import guarded

        with guarded(child.pid, plan.folder):
            attachments = Attachments(outer, plan.id, plan.settings.persist)
            if launcher.lends_terminal:
                attachments.begin_with(launcher.connection, launcher.pid)
                _close_streams(STDIN, STDOUT, STDERR)
            host = _AttendedRun(plan, ui_options, launcher, attachments)
            try:
                exit_status, farewell = asyncio.run(host.run(child, size, outer, signals))
            except Exception as error:
                import traceback

                from supervisor.journal.store import log_path
                from supervisor.session.outputs import Problems

                Problems(log_path(plan.id), plan.masker).degrade(
                    "the session", error
                )  # There may be no terminal to tell.
                attachments.end(1, traceback.format_exc())
                raise
            attachments.end(exit_status, farewell)
    return exit_status


def _close_streams(*streams: int) -> None:
    """A stream that we kept open would keep an ssh login, or a reader of the ID, waiting for us."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in streams:
        os.dup2(nowhere, stream)
    os.close(nowhere)


def _import_the_rest() -> None:
    for name in SLOW_MODULES:
        import_module(name)
    # All of this lives as long as we do, so the collector need never look at it.
    gc.freeze()
    gc.enable()


@dataclass(slots=True)
class _AttendedRun:
    """Runs the session and its screen until the agent is gone."""

    plan: Plan
    ui_options: UiOptions
    launcher: Launcher
    attachments: Attachments

    async def run(
        self, child: Child, size: tuple[int, int], outer: OuterTerminal, signals: EndingSignals
    ) -> tuple[int, str]:
        """Gives the exit status, and what is to be left on the user's screen."""
        from supervisor.terminal.terminal import Terminal

        # The agent asks its terminal about colours and keys at once, and does not wait long for the answers.
        terminal = Terminal(size, child, outer)
        terminal.start()
        await asyncio.to_thread(_import_the_rest)

        from supervisor.host.services import closing_line, new_session, run_to_the_end
        from supervisor.session.state import AgentProcess
        from supervisor.text import printable
        from supervisor.ui.run import run_ui

        process = AgentProcess(child.pid, terminal.wait, terminal, is_detached=lambda: self.attachments.is_detached)
        session = new_session(self.plan, process)
        signals.pass_to(session.stop_agent)
        supervising = asyncio.create_task(run_to_the_end(session, lambda: self._on_ready(session), self.attachments))
        unsent = ""
        try:
            unsent = await run_ui(session, self.ui_options)
        except UserError as error:
            unsent = f"supervise: the session was ended. {error}"
        except Exception as error:
            session.degrade("the screen", error)
        session.stop_agent(signal.SIGHUP)
        exit_status = await supervising
        last_words = terminal.last_words().rstrip("\r\n")
        return exit_status, "\n".join(filter(None, [last_words, unsent, printable(closing_line(session, exit_status))]))

    def _on_ready(self, session: Session) -> None:
        """The control socket is open by now, if it can be."""
        from supervisor.host.attachments import UNREACHABLE

        self.attachments.serve(session)
        if self.launcher.lends_terminal:
            return
        if not self.attachments.is_reachable:
            say(f"supervise: {UNREACHABLE} The agent is ended.")
            session.stop_agent()
            return
        _close_streams(STDERR)
        asyncio.get_running_loop().run_in_executor(None, self._let_launcher_go)

    def _let_launcher_go(self) -> None:
        """Keeps our code first, since the user's next command may be an upgrade."""
        from supervisor.host.preloading import keep_sources

        try:
            keep_sources()
        finally:
            with self.launcher.connection as connection, contextlib.suppress(OSError):
                connection.sendall(STARTED)
