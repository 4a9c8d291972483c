"""The main agent or one subagent, as the engine follows it, and the totals that they all add to."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

from supervisor.core import events
from supervisor.core.analysis.switches import Exemption, Switches
from supervisor.core.analysis.tracker import FailureTracker, TrackedFailure
from supervisor.core.analysis.turn import TurnAnalyser, TurnAnalysis
from supervisor.core.events import MAIN, Event
from supervisor.core.hold import (
    BY_HAND,
    HoldState,
    Ignored,
)
from supervisor.core.limits import Limits
from supervisor.core.report.history import ReportHistory
from supervisor.core.rules.base import QUIET_TURNS, Rule
from supervisor.core.rules.impasse import ImpasseRule
from supervisor.core.spend import Spend
from supervisor.core.text import one_line
from supervisor.core.verdicts import (
    Hold,
    HoldKind,
    Report,
    TurnKind,
)

if TYPE_CHECKING:
    from supervisor.core.opinion.question import Happening

IDLE_SECONDS = 45
"""A run that starts by itself after this long was scheduled."""
SHORT_RUN = 6


@dataclass
class Totals:
    """The session's running totals."""

    steps: int = 0
    """This counts the main agent's calls."""
    turns: int = 0
    spend: Spend = field(default_factory=Spend)
    recent_turns: deque[TurnKind] = field(default_factory=lambda: deque(maxlen=60))

    def number_steps(self, turn: events.Turn) -> list[int]:
        """Gives each step its number. A subagent's steps have that of the main agent's last."""
        numbers = []
        for step in turn.steps:
            self.steps += turn.actor == MAIN and not step.continues
            numbers.append(self.steps)
        return numbers


class SharedState(Protocol):
    """What all of a session's actors have in common. The engine keeps it."""

    limits: Limits
    switched_off: Collection[str]
    hold_state: HoldState
    totals: Totals
    goal: str


class Listener(NamedTuple):
    """A rule that is asked about one kind of event."""

    rule: Rule
    hears: bool
    """The event goes to its `on_event`, and not only to `on_turn` or `on_request`."""


class Actor:
    """The main agent or one subagent, with its own analysis and rules. To a rule, this is the `RuleContext`."""

    def __init__(self, actor: str, engine: SharedState, rules: list[Rule]) -> None:
        self.actor = actor
        self.name = one_line(actor, 24)
        self.rules = rules
        self._listeners: dict[type[Event], list[Listener]] = {}
        self.switches = Switches(engine.switched_off)
        self.ignored: Ignored = engine.hold_state.ignored
        self.analyser = TurnAnalyser(engine.limits, self.switches, self.ignored)
        self.history = ReportHistory()
        self.happenings: deque[Happening] = deque(maxlen=100)
        """A second opinion is shown these."""
        self.turns_since_nudge = QUIET_TURNS
        self.was_woken = False
        self.is_working = False
        self._idle_since = 0.0
        self._was_a_check = False
        """Its last run started by itself, was short, and changed nothing."""
        self._run_began = 0
        self._engine = engine

    @property
    def goal(self) -> str:
        return self._engine.goal

    @property
    def intern_mode(self) -> bool:
        return self._engine.hold_state.intern_mode

    @property
    def failures(self) -> FailureTracker:
        return self.analyser.failures

    @property
    def spend(self) -> Spend:
        return self._engine.totals.spend

    def listeners(self, kind: type[Event]) -> list[Listener]:
        """Lists the rules that have anything to do with this kind of event, in their order."""
        if kind not in self._listeners:
            self._listeners[kind] = [each for rule in self.rules if (each := _listener(rule, kind))]
        return self._listeners[kind]

    def report(
        self, title: str, failing: str = "", options: tuple[str, ...] = (), about: TrackedFailure | None = None
    ) -> Report:
        from supervisor.core.report.build import stuck_report  # Most sessions never need it.

        report = stuck_report(title, self._engine.goal, self.history, about or self.failures.worst(), failing, options)
        if self.actor == MAIN:
            return report
        return replace(report, failing=f'In the subagent "{self.name}": {report.failing}')

    def analyse(self, event: events.Turn, numbers: list[int]) -> TurnAnalysis:
        if not self.is_working:
            self._start_run(event.at)
        self.turns_since_nudge += 1
        turn = self.analyser.analyse(event, numbers)
        self._run_began = self._run_began or turn.number
        self._was_a_check &= not turn.changes and turn.number - self._run_began < SHORT_RUN
        self.history.add(turn, event.changes or ())
        self.happenings.extend(turn.steps)
        if turn.kind is TurnKind.PROGRESS:
            self.spend.note_progress()
        return turn

    def note_hold(self, hold: Hold) -> None:
        for rule in self.rules:
            if isinstance(rule, ImpasseRule) and hold.kind is HoldKind.STUCK and hold.rule not in (rule.name, BY_HAND):
                rule.note_hold(hold)

    def notice(self, event: Event) -> None:
        if isinstance(event, (events.Prose, events.UserMessage, events.Direction)):
            self.happenings.append(event)
            self.analyser.permissions.hear(event)
        match event:
            case events.SubagentStart():
                self.name = one_line(event.name, 40)
            case events.Compaction():
                self.analyser.forget_answers()
            case events.Stop():
                self.is_working = False
                self._idle_since = event.at
            case events.UserMessage() | events.MachinePrompt(sends_back=True):
                self._idle_since = 0.0

    def _start_run(self, at: float) -> None:
        """A scheduled check does the same each time, so its counts start again, unless it has been making changes."""
        self.was_woken = 0 < self._idle_since <= at - IDLE_SECONDS
        if self.switches.exempt(Exemption.SCHEDULED, self.was_woken and self._was_a_check):
            self.failures.restart()
            for rule in self.rules:
                rule.reset()
        self.is_working = True
        self._was_a_check = self.was_woken
        self._run_began = 0


def _listener(rule: Rule, kind: type[Event]) -> Listener | None:
    hears = type(rule).on_event is not Rule.on_event and issubclass(kind, rule.hears)
    takes_request = kind is events.CallRequest and type(rule).on_request is not Rule.on_request
    return Listener(rule, hears) if hears or takes_request or kind is events.Turn else None
