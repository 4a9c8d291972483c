"""Calls a person back: once for each hold, library question, impasse and hung tool."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path

from supervisor.agents.base import Host
from supervisor.core.events import MAIN, Event, HoldRequest, Turn, UserMessage
from supervisor.core.verdicts import Hold, Impasse, Release, TurnKind, TurnVerdict, Verdict
from supervisor.session.alert_command import AlertCommand
from supervisor.session.report_text import printable, report_text
from supervisor.session.view import Alert
from supervisor.workspace.settings import Settings

LAST_CALL_SECONDS = 3.0


class Alerts:
    def __init__(self, host: Host, settings: Settings, *, session_id: str, agent: str, cwd: Path) -> None:
        self.current: Alert | None = None
        self._host = host
        self._settings = settings.alerts
        self._observing = settings.observe
        self._command = AlertCommand(settings.alerts.command, session_id, agent, cwd)
        self._count = 0
        self._held = False
        self._commands: set[asyncio.Task[None]] = set()

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if self._is_over(event, verdicts):
            self.current, self._held = None, False
        holds = [verdict for verdict in verdicts if isinstance(verdict, Hold)]
        impasses = [verdict for verdict in verdicts if isinstance(verdict, Impasse)]
        if self._held:
            return
        if holds:
            self._on_hold(holds[0], by_hand=isinstance(event, HoldRequest))
        elif impasses:
            impasse = impasses[0]
            self.announce("impasse", "is at an impasse", "; ".join(impasse.reasons), report_text(impasse.report))

    def announce(self, kind: str, what: str, body: str, report: str = "") -> None:
        self._count += 1
        title, body = self._command.title(what), printable(body)
        wanted = self._settings
        self.current = Alert(self._count, kind, title, body, wanted.bell, wanted.title, wanted.desktop)
        if wanted.command:
            task = asyncio.create_task(self._run_command(kind, what, body, report))
            self._commands.add(task)
            task.add_done_callback(self._commands.discard)

    async def finish(self, *, unattended: bool) -> None:
        """An unattended run ends right after its alert, which must still go out. A person wants the terminal back."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._commands), None if unattended else LAST_CALL_SECONDS)

    def _is_over(self, event: Event, verdicts: Sequence[Verdict]) -> bool:
        if self._held or not self.current:
            return any(isinstance(verdict, Release) for verdict in verdicts)
        if self.current.kind == "hung" and isinstance(event, Turn) and event.actor == MAIN:
            return True
        progress = any(isinstance(verdict, TurnVerdict) and verdict.kind is TurnKind.PROGRESS for verdict in verdicts)
        return progress or isinstance(event, UserMessage)

    def _on_hold(self, hold: Hold, *, by_hand: bool) -> None:
        self._held = by_hand or not self._observing
        if by_hand:
            return
        kind, what = ("library", "needs a library") if hold.report.library else ("hold", "is stuck and held")
        self.announce(kind, "would be held" if self._observing else what, hold.summary, report_text(hold.report))

    async def _run_command(self, kind: str, what: str, body: str, report: str) -> None:
        try:
            await self._command.run(kind, what, body, report)
        except Exception as error:
            self._host.degrade("the alert command", error)
