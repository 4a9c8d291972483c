"""What a rule is, and the one policy by which a count becomes a nudge and then a hold.

To add a rule, write one file with a subclass of `CountingRule` or `Rule`, and name it in `registry.py`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol

from supervisor.core.analysis.switches import Switches
from supervisor.core.analysis.tracker import FailureTracker, TrackedFailure
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import CallRequest, Command, Event, Usage
from supervisor.core.hold import NOT_FOR_A_LOOP, Ending, Ignored
from supervisor.core.limits import Limits, LoopLimits
from supervisor.core.recent import Recent
from supervisor.core.spend import Spend
from supervisor.core.status import Status
from supervisor.core.verdicts import CommandRejected, Hold, HoldKind, NeverHoldRule, Nudge, Release, Report, Verdict

USUAL_HOLD_AT = LoopLimits().hold_at
QUIET_TURNS = 5
"""After a nudge, the agent gets this many turns before weaker evidence earns it another."""
STOP_RETRYING = (
    "Stop retrying. Sum up what you have tried and why it did not work, then make one materially different attempt."
)
WAY_OUT = (
    "Stopping to tell the user what blocks you is a good answer. Do not skip, delete or weaken a test to get past this."
)


class RuleContext(Protocol):
    """What a rule may know of the actor whose event it is looking at."""

    actor: str
    switches: Switches
    ignored: Ignored
    turns_since_nudge: int
    was_woken: bool
    """Its present run was started by a timer or a notification, after it had been idle."""

    @property
    def goal(self) -> str: ...

    @property
    def intern_mode(self) -> bool: ...

    @property
    def failures(self) -> FailureTracker: ...

    @property
    def spend(self) -> Spend:
        """Of the whole session."""

    def report(
        self, title: str, failing: str = "", options: tuple[str, ...] = (), about: TrackedFailure | None = None
    ) -> Report:
        """A stuck report from the evidence. With no `failing` or `about`, it is of the most attempted failure."""


class Rule:
    """Looks at events and analysed turns, and answers with verdicts such as `Nudge`, `Hold` and `Flag`.

    The engine takes the first `Hold` in the registry's order, and drops any that comes while the agent is held.
    """

    name: ClassVar[str]
    """In JSON and the journal, so it never changes. Several triggers share "doom-loop"."""
    trigger: ClassVar[str] = ""
    """Names this class in the evidence and to the accuracy benchmark, where `name` is shared."""
    per_actor: ClassVar[bool] = True
    """Each subagent gets an instance of its own. Otherwise one instance serves the session."""
    can_hold: ClassVar[bool] = True
    """If such a rule raises in a live session, the agent is held."""
    hears: ClassVar[tuple[type[Event], ...]] = (Event,)
    """Only these events get to `on_event`."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def reset(self) -> None:
        """Sets the rule's counts to zero."""

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        """Every event that it `hears`, ahead of `on_turn`, but for `Usage` and the commands about a hold."""
        return ()

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        return ()

    def on_usage(self, usage: Usage, context: RuleContext) -> Iterable[Verdict]:
        """Only for a rule that is not `per_actor`, and with the main agent's context: usage can trail a subagent."""
        return ()

    def on_request(self, request: CallRequest, context: RuleContext) -> Iterable[Verdict]:
        """A call is about to run."""
        return ()

    def on_nudges(self, nudges: list[Nudge], context: RuleContext) -> Iterable[Hold]:
        """These are about to go to the agent as one message. A hold takes their place."""
        return ()

    def on_direction(self) -> None:
        """The user gave direction, held or not. Acknowledgements do not get here."""

    def on_release(self, hold: Hold, ending: Ending) -> None:
        """A hold on this actor has ended, whichever rule asked for it."""

    def decide(self, command: Command, hold: Hold) -> Release | CommandRejected | None:
        """Takes a person's answer to this rule's own hold. None: in the usual way."""
        return None

    def contribute(self, status: Status, context: RuleContext) -> Status:
        """The status, with this rule's part filled in."""
        return status


class Escalation(NamedTuple):
    """The counts at which a loop is nudged and held. None: never."""

    nudge_at: int | None
    hold_at: int | None


@dataclass(frozen=True, slots=True)
class Loop:
    """Something that has now happened `count` times."""

    count: int
    summary: str
    """Such as "test_add failed 3 times". The nudge quotes it, so it holds nothing that a tool printed but names."""
    advice: str = ""
    """A direction that would get the agent out of it. The report offers it as an option."""
    subjects: tuple[str, ...] = ()
    """What tells this loop from the rule's others, in every session. Empty if the rule keeps one count."""
    failure: TrackedFailure | None = None
    step: int = 0


def never_hold_for(tracked: TrackedFailure) -> NeverHoldRule:
    return NeverHoldRule(Ignored.key_of(tracked.failure.subjects), f"{tracked.failure.name} failing again and again")


class CountingRule(Rule):
    """Counts one kind of repetition. A subclass says what it counts; this class escalates.

    A loop is nudged once, unless the agent has just had another nudge, and held if it goes on. Keep going restarts
    every rule's counts and doubles its limits, so that no other rule holds for the same loop a few turns later. A
    direction restarts everything. Set up the counts in `reset`, which runs at the start too.
    """

    name = "doom-loop"
    yields_to_opinion: ClassVar[bool] = True
    """A second opinion may put its hold off, up to twice its limit."""

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self.is_near_limit = False
        self.patience = 1
        self._formed: Recent[tuple[str, ...], None] = Recent()
        """The loops that have reached a limit."""
        self.reset()

    def escalation(self) -> Escalation:
        return Escalation(self.limits.loop.nudge_at, self.limits.loop.hold_at)

    def weaker_evidence(self, nudge_at: int, hold_at: int) -> Escalation:
        """Whoever allows more attempts than the default does not want them held sooner by another count."""
        extra = max(self.limits.loop.hold_at - USUAL_HOLD_AT, 0)
        return Escalation(nudge_at + extra, hold_at + extra)

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        """The loops that this turn adds to."""
        raise NotImplementedError

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        self.is_near_limit = False
        verdicts: list[Verdict] = []
        for loop in self.count(turn, context):
            verdicts += self.escalate(loop, context)
        return verdicts

    def on_direction(self) -> None:
        self.patience = 1
        self._formed.clear()
        self.reset()

    def on_release(self, hold: Hold, ending: Ending) -> None:
        if ending is Ending.DIRECTION or hold.rule in NOT_FOR_A_LOOP or hold.kind is not HoldKind.STUCK:
            return
        if ending is Ending.KEEP_GOING:
            self.double_limits()
        self._formed.clear()
        self.reset()

    def double_limits(self) -> None:
        self.patience *= 2

    def limits_for(self, subjects: tuple[str, ...] = ()) -> Escalation:
        return Escalation(*(limit and limit * self.patience for limit in self.escalation()))

    def escalate(self, loop: Loop, context: RuleContext) -> Iterable[Verdict]:
        nudge_at, hold_at = self.limits_for(loop.subjects)
        first_limit = min(filter(None, (nudge_at, hold_at)))
        self.is_near_limit |= loop.count + 1 >= first_limit
        if loop.count < first_limit:
            self._formed.pop(loop.subjects, None)
            return ()
        if context.ignored.covers(loop.subjects):
            return ()
        was_nudged = loop.subjects in self._formed
        self._formed[loop.subjects] = None
        if hold_at and loop.count >= hold_at:
            return [self.hold(loop, context)]
        if was_nudged or not self.may_nudge(context):
            return ()
        return [Nudge(self.name, loop.summary, self.nudge_message(loop), self.trigger, step=loop.step)]

    def may_nudge(self, context: RuleContext) -> bool:
        return context.turns_since_nudge >= QUIET_TURNS

    def nudge_message(self, loop: Loop) -> str:
        return f"You are in a loop: {loop.summary}. {STOP_RETRYING} {WAY_OUT}"

    def hold(self, loop: Loop, context: RuleContext) -> Hold:
        failing = "" if loop.failure else f"{loop.summary[:1].upper()}{loop.summary[1:]}."
        options = (loop.advice,) if loop.advice else ()
        report = context.report(self.name.replace("-", " "), failing, options, loop.failure)
        hold_at = self.limits_for(loop.subjects).hold_at or 0
        leeway = max(2 * hold_at - loop.count, 0) if self.yields_to_opinion else 0
        hold = Hold(self.name, loop.summary, report, trigger=self.trigger, step=loop.step, leeway=leeway)
        if loop.failure and report.ignorable:
            return replace(hold, never_hold=never_hold_for(loop.failure))
        if loop.subjects and not loop.failure:
            return replace(hold, never_hold=NeverHoldRule(Ignored.key_of(loop.subjects), loop.summary))
        return hold
