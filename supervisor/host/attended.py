"""A run with the pane and the panels. It lives in a host process of its own, which can outlast the user's terminal."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.errors import UserError
from supervisor.host.attachments import UNREACHABLE, Attachments
from supervisor.host.forking import STARTED, STDERR, Launcher, close_streams
from supervisor.host.guardian import guarded
from supervisor.processes import EndingSignals
from supervisor.terminal.child import Child
from supervisor.terminal.outer import STDIN, STDOUT, OuterTerminal
from supervisor.terminal.terminal import Terminal
from supervisor.text import printable
from supervisor.ui.first_frames import FirstFrames
from supervisor.view.printing import say

if TYPE_CHECKING:
    from supervisor.session.plan import Plan
    from supervisor.session.session import Session

SLOW_MODULES = ("supervisor.host.services", "supervisor.ui.run")
SWITCH_SECONDS = 0.0005
"""While a thread imports those, the event loop waits this long for the interpreter after each of its system calls."""


@dataclass(slots=True)
class AttendedRun:
    """Runs the session and its screen, from just after the agent's start until it is gone."""

    plan: Callable[[], Plan]
    """The first call is slow, since it imports the adapter."""
    launcher: Launcher
    outer: OuterTerminal
    signals: EndingSignals
    attachments: Attachments = field(init=False)

    def run(self, child: Child, size: tuple[int, int], folder: Path) -> int:
        """Gives the agent's exit status."""
        with guarded(child.pid, folder):
            self.attachments = Attachments(self.outer, self.launcher.session_id)
            if self.launcher.lends_terminal:
                self.attachments.begin_with(self.launcher.connection, self.launcher.pid)
                close_streams(STDIN, STDOUT, STDERR)
            try:
                exit_status, farewell = asyncio.run(self._host(child, size))
            except Exception as error:
                self._log(error)
                self.attachments.end(1, traceback.format_exc())
                raise
            self.attachments.end(exit_status, farewell)
        return exit_status

    async def _host(self, child: Child, size: tuple[int, int]) -> tuple[int, str]:
        """Gives the exit status, and what is to be left on the user's screen."""
        # The agent asks its terminal about colours and keys at once, and does not wait long for the answers.
        terminal = Terminal(size, child, self.outer)
        terminal.start()
        if self.outer.is_ours:
            self.outer.screen = FirstFrames(terminal, self.outer)
        plan = await asyncio.to_thread(self._import_the_rest)

        from supervisor.host.services import closing_line, new_session, run_to_the_end
        from supervisor.session.state import AgentProcess
        from supervisor.ui.options import checked_options
        from supervisor.ui.run import run_ui

        process = AgentProcess(child.pid, terminal.wait, terminal, is_detached=lambda: self.attachments.is_detached)
        session = new_session(plan, process)
        self.signals.pass_to(session.stop_agent)
        supervising = asyncio.create_task(run_to_the_end(session, lambda: self._on_ready(session), self.attachments))
        unsent = ""
        try:
            unsent = await run_ui(session, checked_options(plan.settings.ui.theme, plan.settings.ui.keys))
        except UserError as error:
            unsent = f"supervise: the session was ended. {error}"
        except Exception as error:
            session.degrade("the screen", error)
        session.stop_agent(signal.SIGHUP)
        exit_status = await supervising
        last_words = terminal.last_words().rstrip("\r\n")
        return exit_status, "\n".join(filter(None, [last_words, unsent, printable(closing_line(session, exit_status))]))

    def _import_the_rest(self) -> Plan:
        usual_interval = sys.getswitchinterval()
        sys.setswitchinterval(SWITCH_SECONDS)
        plan = self.plan()
        for name in SLOW_MODULES:
            import_module(name)
        sys.setswitchinterval(usual_interval)
        # All of this lives as long as we do, so the collector need never look at it.
        gc.freeze()
        gc.enable()
        return plan

    def _log(self, error: Exception) -> None:
        """Writes the error to the session's log, since there may be no terminal to tell."""
        from supervisor.journal.store import log_path
        from supervisor.session.outputs import Problems

        Problems(log_path(self.launcher.session_id), self.plan().masker).degrade("the session", error)

    def _on_ready(self, session: Session) -> None:
        """The control socket is open by now, if it can be."""
        self.attachments.serve(session)
        if self.launcher.lends_terminal:
            return
        if not self.attachments.is_reachable:
            say(f"supervise: {UNREACHABLE} The agent is ended.")
            session.stop_agent(by="unattended")
            return
        close_streams(STDERR)
        asyncio.get_running_loop().run_in_executor(None, self._let_launcher_go)

    def _let_launcher_go(self) -> None:
        """Keeps our code first, since the user's next command may be an upgrade."""
        from supervisor.host.preloading import keep_sources

        try:
            keep_sources()
        finally:
            with self.launcher.connection as connection, contextlib.suppress(OSError):
                connection.sendall(STARTED)
