"""The same test or error keeps failing."""

from collections.abc import Iterable
from dataclasses import replace

from supervisor.core.analysis.commands import VIEWERS
from supervisor.core.analysis.step import call_key, use_of_call
from supervisor.core.analysis.switches import Sign
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import Call, CallKind, CallRequest, Event, UserMessage
from supervisor.core.limits import Limits
from supervisor.core.recent import Recent
from supervisor.core.rules.base import CountingRule, Escalation, Loop, RuleContext
from supervisor.core.status import Gauge, Status, fuller
from supervisor.core.text import plain_name
from supervisor.core.verdicts import Nudge, Verdict


class RepeatedFailure(CountingRule):
    """Counts the attempts that end in the same failure: a failing test, an error, a refusal or an edit that misses.

    Stuck: edit, test_add fails, edit, test_add fails, ...
    Not stuck: fewer tests fail each time.

    After the nudge, the identical call with nothing changed is held before it runs. A loop that forms again after a
    direction is held where it would have been nudged.
    """

    trigger = "repeated-failure"
    hears = (UserMessage,)

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._directed: Recent[tuple[str, ...], None] = Recent()
        """The loops that had formed when the user gave direction."""
        self._doubled: Recent[tuple[str, ...], int] = Recent()
        """Keep going doubles this rule's limits only for the failure that it was said of."""

    def reset(self) -> None:
        self._nudged: Loop | None = None
        """The loop that the agent was told not to retry, while nothing has changed."""

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        for tracked in turn.failures:
            if tracked.is_attempt:
                yield _loop(tracked)

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        verdicts = super().on_turn(turn, context)
        if any(isinstance(verdict, Nudge) for verdict in verdicts):
            self._nudged = max(self.count(turn, context), key=lambda loop: loop.count)
        if turn.waits or (self._nudged and self._nudged.failure not in context.failures.untouched()):
            self._nudged = None
        return verdicts

    def on_request(self, request: CallRequest, context: RuleContext) -> Iterable[Verdict]:
        loop = None if request.changes else self._nudged
        if loop and loop.failure and call_key(request.call) == loop.failure.source.key:
            retried = replace(loop, summary=f"{loop.summary}, and is being retried unchanged", step=0)
            return [self.hold(retried, context)]
        if loop and not _only_looks(request.call):
            self._nudged = None
        return ()

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        self._nudged = None  # Even an "ok" can mean that the user has logged in or started a service.
        return ()

    def on_direction(self) -> None:
        self._directed.update(self._formed)
        self._doubled.clear()
        super().on_direction()

    def double_limits(self) -> None:
        self._doubled.update((subjects, self._doubled.get(subjects, 1) * 2) for subjects in self._formed)

    def limits_for(self, subjects: tuple[str, ...] = ()) -> Escalation:
        nudge_at, hold_at = self.limits.loop.nudge_at, self.limits.loop.hold_at
        if patience := self._doubled.get(subjects):
            return Escalation(nudge_at * patience, hold_at * patience)
        return Escalation(None, min(nudge_at, hold_at)) if subjects in self._directed else Escalation(nudge_at, hold_at)

    def may_nudge(self, context: RuleContext) -> bool:
        return True

    def contribute(self, status: Status, context: RuleContext) -> Status:
        worst = context.failures.worst()
        count, label = (worst.attempts, worst.failure.name) if worst and worst.attempts else (0, "")
        limits = sorted(filter(None, self.limits_for(worst.subjects if worst else ())))
        next_limit = limits[0] if count < limits[0] else limits[-1]
        gauge = Gauge(count, next_limit, max(limits[0] - 1, 2), label)
        return replace(status, same_failure=fuller(status.same_failure, gauge))


def _only_looks(call: Call) -> bool:
    if call.kind is not CallKind.SHELL:
        return call.kind in (CallKind.READ, CallKind.SEARCH, CallKind.PLAN)
    use = use_of_call(call)
    return bool(use.programs) and VIEWERS.issuperset(use.programs) and not use.written


def _loop(tracked: TrackedFailure) -> Loop:
    """The attempts decide, but the words count each time that it failed, as the report's do."""
    count, failure, label = tracked.sightings, tracked.failure, tracked.source.label(44)
    if failure.tests:
        summary = f"{plain_name(failure.name, 'the same test')} failed {count} times"
    elif failure.edited_file:
        summary = f"{failure.name} failed {count} times"
    elif failure.sign is Sign.REFUSED_CALL:
        summary = f"a hook or a rule refused {count} calls in the same way, last {label}"
    else:
        summary = f"the same error came {count} times, last from {label}"
    return Loop(tracked.attempts, summary, subjects=tracked.subjects, failure=tracked, step=tracked.source.number)
