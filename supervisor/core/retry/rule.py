"""The retry gate in a running session. It nudges and never holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import CallKind, Event, NewConversation, SubagentEnd
from supervisor.core.limits import Limits
from supervisor.core.retry.categories import GENERAL, excerpt, scanned_part
from supervisor.core.retry.packet import CategoryCleared, CategoryFailed, FailureCount, category_of, fix_packet
from supervisor.core.rules.base import Rule, RuleContext
from supervisor.core.status import Gauge, Status, fuller
from supervisor.core.text import one_line, without_escapes
from supervisor.core.verdicts import Nudge, TurnKind, Verdict

# Calling these is not an operation that went well, so it clears nothing.
OWN_TOOLS = ("rigour_record_failure", "check_impasse")


class RetryGate(Rule):
    """Counts the failures of each category in a row, and points the agent at that category's documentation."""

    name = "retry-gate"
    can_hold = False

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._counts: dict[str, int] = {}
        self._cleared: list[str] = []
        """Categories whose clearing has not been announced yet."""
        self._has_edited = False
        """Since the last failure."""

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        if isinstance(event, (SubagentEnd, NewConversation)):
            self._clear()
        return self._announce() if self._cleared else ()

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterator[Verdict]:
        if not self.limits.retry_gate.enabled:
            return
        if turn.kind is TurnKind.PROGRESS or any(map(_is_success, turn.steps)):
            self._clear()
            yield from self._announce()
            return
        self._has_edited |= turn.landed_work
        failed = {self._category(tracked.source): tracked for tracked in turn.failures if _is_operation(tracked)}
        if GENERAL in failed and self._is_next_problem(failed[GENERAL]):
            self._clear([GENERAL])
            yield from self._announce()
        self._has_edited &= not failed
        for category, tracked in failed.items():
            yield from self._count(category, tracked.source)

    def reset(self) -> None:
        self._clear()

    def on_direction(self) -> None:
        self._clear()

    def contribute(self, status: Status, context: RuleContext) -> Status:
        if not self.limits.retry_gate.enabled:
            return status
        category = max(self._counts, key=self._counts.__getitem__, default="")
        limit = self.limits.retry_gate.max_retries
        gauge = Gauge(self._counts.get(category, 0), limit, max(limit - 1, 1), category)
        return replace(status, retries=fuller(status.retries, gauge))

    def _category(self, step: StepAnalysis) -> str:
        return category_of(_error(step), self.limits.retry_gate)

    def _is_next_problem(self, tracked: TrackedFailure) -> bool:
        """Unsorted errors have nothing in common, so a new one after an edit is no retry of the last."""
        return self._has_edited and tracked.attempts == 1 and self.limits.retry_gate.auto_classify

    def _count(self, category: str, step: StepAnalysis) -> Iterator[Verdict]:
        count = self._counts[category] = self._counts.get(category, 0) + 1
        error = _error(step)
        # With no pattern to point at the error, the end of the output is often something else.
        last_error = (
            "".join(step.failure.lines[:1]) if step.failure and category == GENERAL else excerpt(error, category)
        )
        # The error goes uncut, since a cut could leave half of a secret that no masker would know.
        yield CategoryFailed(category, last_error if step.failure and category == GENERAL else error)
        if count == self.limits.retry_gate.max_retries:
            failures = FailureCount(category, count, one_line(last_error, 200))
            packet = fix_packet(failures, self.limits.retry_gate, context=f"{step.call.command[:200]}\n{error}")
            message = f"{packet['title']}. {packet['details']}\n{packet['hint']}"
            yield Nudge(self.name, f"{count} {category} failures in a row", message, step=step.number)

    def _clear(self, only: Sequence[str] = ()) -> None:
        self._cleared += [category for category in only or list(self._counts) if self._counts.pop(category, 0)]

    def _announce(self) -> list[Verdict]:
        cleared, self._cleared = self._cleared, []
        return [CategoryCleared(category) for category in cleared]


def _error(step: StepAnalysis) -> str:
    return without_escapes(scanned_part(step.step.output))


def _is_command(step: StepAnalysis) -> bool:
    is_tool = step.activity is StepActivity.TOOL and not step.call.tool.endswith(OWN_TOOLS)
    return is_tool or step.call.kind is CallKind.SHELL


def _is_success(step: StepAnalysis) -> bool:
    return _is_command(step) and step.succeeded


def _is_operation(tracked: TrackedFailure) -> bool:
    """Failing tests and edits are the doom loop's, and no manual helps with a file that is not there."""
    step, failure = tracked.source, tracked.failure
    is_left_to_others = failure.tests or failure.edited_file or step.step.denied or not tracked.is_attempt
    return _is_command(step) and step.activity is not StepActivity.LOOK and not is_left_to_others
