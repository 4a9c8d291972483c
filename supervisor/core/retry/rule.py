"""The retry gate in a running session. It nudges and never holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from supervisor.core.events import CallKind, Event, NewConversation, SubagentEnd
from supervisor.core.limits import Limits
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.reading.turn import ReadTurn, Sighting
from supervisor.core.retry.categories import GENERAL, excerpt, scanned_part
from supervisor.core.retry.packet import FailureCount, category_of, fix_packet
from supervisor.core.retry.verdicts import CategoryCleared, CategoryFailed
from supervisor.core.rules.base import Rule, Scene
from supervisor.core.status import Gauge, Status, fuller
from supervisor.core.text import one_line, without_escapes
from supervisor.core.verdicts import Nudge, TurnKind, Verdict

# Calling these is not an operation that went well, so it clears nothing.
OWN_TOOLS = ("rigour_record_failure", "check_impasse")


class RetryGate(Rule):
    name = "retry-gate"
    per_actor = True

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._counts: dict[str, int] = {}
        self._cleared: list[str] = []
        """Categories whose clearing has not been announced yet."""
        self._has_edited = False
        """Since the last failure."""

    def on_event(self, event: Event, scene: Scene) -> Iterable[Verdict]:
        if isinstance(event, SubagentEnd | NewConversation):
            self._clear()
        return self._announce()

    def on_turn(self, turn: ReadTurn, scene: Scene) -> Iterator[Verdict]:
        if not self.limits.retry_gate.enabled:
            return
        if turn.kind is TurnKind.PROGRESS or any(map(_is_success, turn.steps)):
            self._clear()
            yield from self._announce()
            return
        self._has_edited |= turn.landed_work
        failed = {self._category(seen.step): seen for seen in turn.failures if _is_operation(seen.step)}
        if GENERAL in failed and self._is_next_problem(failed[GENERAL]):
            self._clear([GENERAL])
            yield from self._announce()
        self._has_edited &= not failed
        for category, seen in failed.items():
            yield from self._count(category, seen.step)

    def on_direction(self) -> None:
        self._clear()

    def contribute(self, status: Status) -> Status:
        if not self.limits.retry_gate.enabled:
            return status
        category = max(self._counts, key=self._counts.__getitem__, default="")
        limit = self.limits.retry_gate.max_retries
        gauge = Gauge(self._counts.get(category, 0), limit, max(limit - 1, 1), category)
        return replace(status, retries=fuller(status.retries, gauge))

    def _category(self, read: ReadStep) -> str:
        return category_of(_error(read), self.limits.retry_gate)

    def _is_next_problem(self, seen: Sighting) -> bool:
        """Unsorted errors have nothing in common, so a new one after an edit is no retry of the last."""
        return self._has_edited and seen.count == 1 and self.limits.retry_gate.auto_classify

    def _count(self, category: str, read: ReadStep) -> Iterator[Verdict]:
        count = self._counts[category] = self._counts.get(category, 0) + 1
        error = _error(read)
        # With no pattern to point at the error, the end of the output is often something else.
        last_error = read.failure.line if read.failure and category == GENERAL else excerpt(error, category)
        yield CategoryFailed(category, last_error)
        if count == self.limits.retry_gate.max_retries:
            failures = FailureCount(category, count, one_line(last_error, 200))
            packet = fix_packet(failures, self.limits.retry_gate, context=f"{read.call.command[:200]}\n{error}")
            message = f"{packet['title']}. {packet['details']}\n{packet['hint']}"
            yield Nudge(self.name, f"{count} {category} failures in a row", message, step=read.number)

    def _clear(self, only: Sequence[str] = ()) -> None:
        self._cleared += [category for category in only or list(self._counts) if self._counts.pop(category, 0)]

    def _announce(self) -> list[Verdict]:
        cleared, self._cleared = self._cleared, []
        return [CategoryCleared(category) for category in cleared]


def _error(read: ReadStep) -> str:
    return without_escapes(scanned_part(read.step.output))


def _is_command(read: ReadStep) -> bool:
    is_tool = read.activity is Activity.USE and not read.call.tool.endswith(OWN_TOOLS)
    return is_tool or read.call.kind is CallKind.SHELL


def _is_success(read: ReadStep) -> bool:
    return _is_command(read) and read.succeeded


def _is_operation(read: ReadStep) -> bool:
    """Failing tests and edits are the doom loop's, and no manual helps with a file that is not there."""
    is_left_to_others = read.failure is None or bool(read.failure.tests or read.failure.edited_file)
    return _is_command(read) and read.activity is not Activity.LOOK and not is_left_to_others
