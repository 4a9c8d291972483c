"""Calls a person back: once for each hold, library question, impasse, flag, hung tool and wait at a prompt."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from supervisor.core.events import (
    MAIN,
    CallKind,
    CallRequest,
    Event,
    Interrupt,
    Stop,
    SubagentEnd,
    Turn,
    UserMessage,
)
from supervisor.core.hold import BY_HAND, GUARD_FAILED
from supervisor.core.text import one_line
from supervisor.core.verdicts import Flag, Hold, Impasse, Release, TurnKind, TurnVerdict, Verdict
from supervisor.session.plan import Plan
from supervisor.session.reporter import Reporter
from supervisor.session.senders import senders, title_of
from supervisor.session.state import SessionState
from supervisor.settings.schema import AlertSettings
from supervisor.text import printable
from supervisor.view.needs import REASONS, reason
from supervisor.view.receipt import receipt_line, receipt_sections
from supervisor.view.report import report_text, sections_text
from supervisor.view.snapshot import Alert, Need, Snapshot

LAST_CALL_SECONDS = 3.0


class Alerts:
    """Decides which verdicts call a person, and keeps the alert that is showing."""

    def __init__(self, plan: Plan, state: SessionState, reporter: Reporter) -> None:
        self.current: Alert | None = None
        self._state = state
        self._reporter = reporter
        self._settings = plan.settings.alerts
        self._observing = plan.settings.observe
        self._plan = plan
        self._senders = senders(plan, plan.id)
        self._flagged_rule = ""
        self._count = 0
        self._held = False
        self._sending: set[asyncio.Task[None]] = set()

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if self._is_over(event, verdicts):
            self.current = None
            self._held = False
        holds = [verdict for verdict in verdicts if isinstance(verdict, Hold)]
        impasses = [verdict for verdict in verdicts if isinstance(verdict, Impasse)]
        if holds and not self._held:
            self.on_hold(holds[0])
        elif impasses and not self._held:
            impasse = impasses[0]
            self.announce("impasse", "is at an impasse", "; ".join(impasse.reasons), report_text(impasse.report))
        for verdict in verdicts:
            if isinstance(verdict, Flag):
                self._on_flag(verdict)

    def announce(self, kind: str, what: str, body: str, report: str = "") -> None:
        self._count += 1
        title = title_of(self._plan, what)
        wanted = self._settings
        shown = printable(self._plan.masker.clean_whole(body))
        self.current = Alert(self._count, kind, title, shown, wanted.bell, wanted.title, wanted.desktop)
        self._send_out(kind, what, body, report)

    def withdraw(self, kind: str) -> None:
        if self.current and self.current.kind == kind:
            self.current = None

    async def finish(self, *, unattended: bool) -> None:
        """An unattended run ends right after its alert, which must still go out. A person wants the terminal back."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if unattended else LAST_CALL_SECONDS):
                await asyncio.gather(*self._sending)

    def _is_over(self, event: Event, verdicts: Sequence[Verdict]) -> bool:
        if self._held or not self.current:
            return any(isinstance(verdict, Release) for verdict in verdicts)
        if self.current.kind in REASONS:
            return False
        if self.current.kind == "flag":
            is_still_true = any(flag.rule == self._flagged_rule for flag in self._state.status().flags)
            return isinstance(event, UserMessage) or not is_still_true
        if self.current.kind == "hung" and isinstance(event, Turn) and event.actor == MAIN:
            return True
        progress = any(isinstance(verdict, TurnVerdict) and verdict.kind is TurnKind.PROGRESS for verdict in verdicts)
        return progress or isinstance(event, UserMessage)

    def on_hold(self, hold: Hold) -> None:
        by_hand = hold.rule == BY_HAND
        self._held = by_hand or not self._observing
        if by_hand:
            return
        if hold.rule == GUARD_FAILED:
            kind, what = "hold", "is held by a fault in supervise"
        elif hold.report.ceiling:
            kind, what = "hold", "is held at a ceiling"
        elif hold.report.library:
            kind, what = "library", "needs a library"
        else:
            kind, what = "hold", "is stuck and held"
        self.announce(kind, "would be held" if self._observing else what, hold.summary, report_text(hold.report))

    def _on_flag(self, flag: Flag) -> None:
        """While a hold's alert shows, only the command and the phone hear of a flag."""
        what, evidence = "needs a look", "\n".join(flag.evidence)
        if self._held or (self.current and self.current.kind in ("hold", "library")):
            self._send_out("flag", what, flag.summary, evidence)
        else:
            self._flagged_rule = flag.rule
            self.announce("flag", what, flag.summary, evidence)

    def _send_out(self, kind: str, what: str, body: str, report: str) -> None:
        for name, send in self._senders.items():
            task = asyncio.create_task(self._run_sender(name, partial(send, kind, what, body, report)))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def _run_sender(self, name: str, send: Callable[[], Awaitable[None]]) -> None:
        try:
            await send()
        except Exception as error:
            self._reporter.degrade(name, error)


LOOK_SECONDS = 0.25


class WaitingWatch:
    """Alerts once for each wait at a prompt, when nobody has touched the session for a while."""

    def __init__(
        self,
        wanted: AlertSettings,
        state: SessionState,
        reporter: Reporter,
        alerts: Alerts,
        snapshot: Callable[[], Snapshot],
    ) -> None:
        self._wanted = wanted
        self._state = state
        self._reporter = reporter
        self._alerts = alerts
        self._snapshot = snapshot
        self._news = asyncio.Event()
        self._announced: Snapshot | None = None
        """This is the session as it was at the latest alert."""

    def on_change(self) -> None:
        self._news.set()

    async def follow(self) -> None:
        """Runs until cancelled, and sleeps while nothing changes and no alert is due."""
        while True:
            self._news.clear()
            due_in = self._look(self._snapshot())
            await asyncio.sleep(LOOK_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(due_in):
                    await self._news.wait()

    def _look(self, session: Snapshot) -> float | None:
        """Gives the seconds until an alert may be due."""
        if announced := self._announced:
            if announced.needs_since == session.needs_since:
                return None
            if session.alert and session.alert.kind == announced.needs:
                self._alerts.withdraw(session.alert.kind)
                self._reporter.changed()
        if not (session.needs and session.needs_since and session.needs in self._wanted.waiting_kinds):
            return None
        untouched_for = time.time() - session.needs_since
        if (terminal := self._state.process.terminal) and terminal.last_input_at:
            untouched_for = min(untouched_for, time.monotonic() - terminal.last_input_at)
        if untouched_for < self._wanted.waiting_seconds:
            return self._wanted.waiting_seconds - untouched_for
        self._announced = session
        about, receipt = session.goal or session.cwd, session.status.receipt
        if session.needs is Need.FINISHED and receipt.sees_calls:
            body = "\n".join(filter(None, [receipt_line(receipt), receipt.question, about]))
            self._alerts.announce(session.needs.value, reason(session), body, sections_text(receipt_sections(receipt)))
        else:
            self._alerts.announce(session.needs.value, reason(session), about)
        self._reporter.changed()
        return None


# These wait for a subagent or a person by design.
WAITING_KINDS = (CallKind.SPAWN, CallKind.PLAN, CallKind.WAIT)
MAX_CALLS = 256


class HungCalls:
    """Notices a tool that has run for long without a sign of life."""

    def __init__(self, seconds: float, state: SessionState, reporter: Reporter, alerts: Alerts) -> None:
        self._seconds = seconds
        self._state = state
        self._reporter = reporter
        self._alerts = alerts
        self._timers: dict[str, tuple[str, asyncio.TimerHandle]] = {}

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if isinstance(event, CallRequest):
            if self._seconds and event.call.kind not in WAITING_KINDS and len(self._timers) < MAX_CALLS:
                self._check_in(self._seconds, event)
        elif isinstance(event, Turn | Stop | Interrupt | SubagentEnd):
            for call_id in [call_id for call_id, (actor, _) in self._timers.items() if actor == event.actor]:
                self.forget(call_id)

    def forget(self, call_id: str) -> None:
        if entry := self._timers.pop(call_id, None):
            entry[1].cancel()

    def _check_in(self, seconds: float, request: CallRequest) -> None:
        self.forget(request.call.id)
        timer = asyncio.get_running_loop().call_later(seconds, self._check, request)
        self._timers[request.call.id] = request.actor, timer

    def _check(self, request: CallRequest) -> None:
        remaining = self._state.last_sign_of_life() + self._seconds - time.time()
        if remaining > 0:
            self._check_in(remaining, request)
            return
        self.forget(request.call.id)
        text = f"No output for {self._seconds} seconds from: {one_line(request.call.command or request.call.tool, 120)}"
        self._alerts.announce("hung", "may be hung", text)
        self._reporter.note(text, warning=True)
