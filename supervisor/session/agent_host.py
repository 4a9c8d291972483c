"""The side of a session that an adapter talks to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.agents.base import Activity
from supervisor.core.events import CallRequest, Event, ServiceError, Turn, Usage
from supervisor.core.verdicts import Verdict
from supervisor.session.alerts import Alerts, HungCalls
from supervisor.session.meter import Meter
from supervisor.session.plan import Plan
from supervisor.session.project import Project
from supervisor.session.reporter import Reporter
from supervisor.session.rewinding import Rewinder
from supervisor.session.state import SessionState
from supervisor.view.events import Conversation

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal


@dataclass
class AgentHost:
    """Adds prices and what the disk shows to an adapter's events, and passes them on. `Host` describes each method."""

    plan: Plan
    state: SessionState
    reporter: Reporter
    project: Project
    meter: Meter
    rewinder: Rewinder
    alerts: Alerts
    hung_calls: HungCalls
    set_fallback: Callable[[bool], None]
    """Has the agent judged from its screen, or by its own adapter again."""
    recall: Callable[[str], bool] = lambda conversation: False
    """Brings back the counters of a resumed conversation, and says whether it could."""

    @property
    def pid(self) -> int:
        return self.state.process.pid

    @property
    def folder(self) -> Path:
        return self.plan.folder

    @property
    def terminal(self) -> Terminal | None:
        return self.state.process.terminal

    @property
    def headless(self) -> bool:
        return self.state.process.headless

    def tell(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.meter.count(event)
        else:
            self.reporter.tell(event)

    async def finish_turn(self, turn: Turn) -> None:
        if self.plan.agent.waits_for_usage:
            await self.meter.catch_up()
        self.reporter.tell_in_hook(await self.project.with_changes(turn))

    async def request_call(self, request: CallRequest) -> Sequence[Verdict] | None:
        await self.rewinder.finish()  # An idle agent can wake by itself.
        if self.plan.agent.waits_for_usage:
            await self.meter.catch_up()
        request = await self.project.with_context(request)
        verdicts = None if self.state.hold else self.reporter.tell_in_hook(request)
        if self.state.hold or self.state.awaits_opinion:
            self.project.postpone(request)
        if verdicts and self.plan.settings.observe:
            return []  # No call is refused while we only observe.
        return verdicts

    def enter_folder(self, actor: str, folder: str) -> None:
        self.project.enter_folder(actor, folder)

    def call_ended(self, call_id: str) -> None:
        self.hung_calls.forget(call_id)
        self.state.open_calls.forget(call_id)
        self.project.call_ended(call_id)

    def enter_conversation(self, conversation: str, *, resumed: bool) -> bool:
        recalled = resumed and self.recall(conversation)
        self.reporter.tell(Conversation(conversation))
        return recalled

    def set_activity(self, activity: Activity) -> None:
        if activity is self.state.activity:
            return
        if activity is Activity.WORKING and self.plan.agent.reports_usage:
            self.meter.load_prices()
        if activity is Activity.FAILED and not self.state.status().receipt.error:
            self.reporter.tell(ServiceError())
        self.state.set_activity(activity)
        self.project.set_activity(activity)
        self.reporter.changed()

    def set_unsupervised(self, reason: str | None) -> None:
        self.state.is_unsupervised = reason is not None
        self.warn("hooks", reason)
        if reason:
            self.note(f"Unsupervised: {reason}", warning=True)
        else:
            self.note("Hooks arrive now: supervised")
        self.set_fallback(bool(reason))

    def note(self, text: str, *, warning: bool = False) -> None:
        self.reporter.note(text, warning=warning)

    def alert(self, what: str, body: str) -> None:
        self.alerts.announce("nudge", what, body)
        self.reporter.changed()

    def warn(self, part: str, text: str | None) -> None:
        self.reporter.warn(part, text)

    def degrade(self, part: str, error: BaseException) -> None:
        self.reporter.degrade(part, error)

    def fail_closed(self, part: str, error: BaseException) -> None:
        self.reporter.fail_closed(part, error)
