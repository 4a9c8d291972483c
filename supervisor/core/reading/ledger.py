"""One actor's open failures: how often each has come, and what clears it."""

from collections.abc import Container
from dataclasses import dataclass, field

from supervisor.core.reading.checks import Check
from supervisor.core.reading.failure import Failure
from supervisor.core.reading.step import Activity, ReadStep, call_key
from supervisor.core.recent import Recent
from supervisor.core.text import listed, one_line


@dataclass(slots=True)
class OpenFailure:
    mark: str
    failure: Failure
    first_turn: int
    predates_edits: bool
    last_turn: int = 0
    previous_turn: int = 0
    """When it was seen before that, or 0."""
    restarted: int = 0
    count: int = 0
    """Turns in which it came since it was last cleared or restarted."""
    command: str = ""
    checks: list[tuple[Check, ...]] = field(default_factory=list)
    showing: bool = True
    """It was there when its check last ran."""
    returns: int = 0
    """How often it went away and came back."""
    same_line: bool = True

    @property
    def name(self) -> str:
        return self.failure.name_of(self.mark)


@dataclass(frozen=True, slots=True)
class Score:
    """How a failing check stood."""

    lowest: int
    passed: int
    failure: Failure
    call: int
    turn: int


class Ledger:
    def __init__(self, forget_after: int, ignored: Container[str]) -> None:
        self.open: Recent[str, OpenFailure] = Recent(200)
        self._forget_after = forget_after
        self._ignored = ignored
        self._scores: Recent[tuple[Check, ...], Score] = Recent(50)
        self._fixed_tests: Recent[str, OpenFailure] = Recent(200)
        self._green: Recent[tuple[Check, ...], None] = Recent(100)
        self._turn = 0
        self._last_edit = 0

    def begin_turn(self, turn: int) -> None:
        self._turn = turn
        for entries in (self.open, self._fixed_tests):
            for mark in [mark for mark, entry in entries.items() if self._is_over(entry)]:
                del entries[mark]

    def note_edit(self) -> None:
        self._last_edit = self._turn

    def clear(self) -> None:
        self.open.clear()
        self._scores.clear()
        self._fixed_tests.clear()

    def worst(self) -> OpenFailure | None:
        """The failure that has come most often, and of those the latest."""
        entries = (entry for entry in self.open.values() if entry.mark not in self._ignored)
        return max(entries, key=lambda entry: (entry.count, entry.last_turn), default=None)

    def dug_into(self) -> OpenFailure | None:
        """A failure that has recurred, and that nothing has been done about since."""
        for entry in reversed(self.open.values()):
            if entry.previous_turn and entry.showing and entry.last_turn >= self._last_edit:
                return entry
        return None

    def still_failing(self) -> OpenFailure | None:
        """A test that failed after the last edit."""
        entries = (entry for entry in self.open.values() if entry.failure.tests and entry.showing)
        return next((entry for entry in entries if entry.last_turn >= self._last_edit), None)

    def record_failure(self, read: ReadStep, failure: Failure) -> tuple[list[OpenFailure], str]:
        """The entries that it counts for, and the ground gained, if any."""
        gain = self._compare(read, failure)
        return [self._count(mark, read, failure) for mark in failure.marks if mark not in self._ignored], gain

    def record_success(self, read: ReadStep) -> str:
        """The ground gained, if any."""
        fixed = [entry for entry in self.open.values() if _settles(read, entry)]
        for entry in fixed:
            self._close(entry)
        self._scores.pop(read.checks, None)
        if read.passed_tests and read.checks not in self._green:
            self._green[read.checks] = None
            self._excuse_old_tests()
        gains = [entry for entry in fixed if not entry.failure.edited_file]
        if not gains or (read.activity is not Activity.RUN and not read.shell.checks and not gains[0].previous_turn):
            return ""
        self._excuse_old_tests()
        if tests := [entry.name for entry in gains if entry.failure.tests]:
            return _pass_now(tests)
        return f"{one_line(gains[0].command, 40)} works now"

    def _is_over(self, entry: OpenFailure) -> bool:
        return self._turn - max(entry.last_turn, entry.restarted) > self._forget_after or entry.mark in self._ignored

    def _count(self, mark: str, read: ReadStep, failure: Failure) -> OpenFailure:
        entry = (
            self.open.get(mark) or self._relapse(mark) or OpenFailure(mark, failure, self._turn, not self._last_edit)
        )
        if entry.last_turn != self._turn:
            entry.count, entry.previous_turn, entry.last_turn = entry.count + 1, entry.last_turn, self._turn
        entry.returns += not entry.showing
        entry.same_line = entry.same_line and entry.failure.line == failure.line
        entry.failure, entry.showing, entry.command = failure, True, (read.call.command or read.call.tool)[:400]
        if read.checks not in entry.checks:
            entry.checks = [*entry.checks[-7:], read.checks]
        self.open[mark] = entry
        return entry

    def _close(self, entry: OpenFailure) -> None:
        del self.open[entry.mark]
        if entry.failure.tests:
            entry.last_turn = self._turn
            self._fixed_tests[entry.mark] = entry

    def _relapse(self, mark: str) -> OpenFailure | None:
        """A test that fails again once another is fixed was traded for it, so its count goes on."""
        entry = self._fixed_tests.pop(mark, None)
        if entry is None or not any(other.last_turn > entry.last_turn for other in self._fixed_tests.values()):
            return None
        entry.count, entry.predates_edits, entry.showing = entry.returns + 1, False, False
        return entry

    def _compare(self, read: ReadStep, failure: Failure) -> str:
        before, call = self._scores.get(read.checks), call_key(read.call)
        if before is None or self._turn - before.turn > self._forget_after:
            self._scores[read.checks] = Score(failure.size, read.passed_tests, failure, call, self._turn)
            return ""
        gone = [self.open[mark] for mark in before.failure.marks if mark not in failure.marks and mark in self.open]
        for entry in gone:
            entry.showing = False
        if bool(failure.tests) != bool(before.failure.tests) and before.failure.tests:
            return ""  # The tests did not even run, which says nothing of how many fail.
        comparable = bool(failure.tests) == bool(before.failure.tests)
        lowest = min(before.lowest, failure.size) if comparable else failure.size
        self._scores[read.checks] = Score(lowest, max(before.passed, read.passed_tests), failure, call, self._turn)
        # With other flags and nothing changed, a shorter list is only a different view.
        if not comparable or (call != before.call and self._last_edit < before.turn):
            return ""
        return self._gain(before, failure, gone, read.passed_tests)

    def _gain(self, before: Score, failure: Failure, gone: list[OpenFailure], passed: int) -> str:
        overlaps = bool(failure.tests) or not set(failure.marks).isdisjoint(before.failure.marks)
        if failure.size < before.lowest and overlaps:
            for mark in failure.marks:
                self._restart(mark)
            return f"{'failing tests' if failure.tests else 'errors'} down from {before.lowest} to {failure.size}"
        if failure.tests and passed > before.passed > 0:
            self._excuse_old_tests()
        first_fixes = [entry for entry in gone if entry.failure.tests and not entry.returns]
        if first_fixes and failure.size < before.failure.size:
            self._excuse_old_tests()
            return _pass_now([entry.name for entry in first_fixes])
        return ""

    def _excuse_old_tests(self) -> None:
        for entry in self.open.values():
            if entry.predates_edits and entry.failure.tests and self._last_edit:
                self._restart(entry.mark)

    def _restart(self, mark: str) -> None:
        if entry := self.open.get(mark):
            entry.count = entry.last_turn = entry.previous_turn = 0
            entry.restarted = self._turn


def _pass_now(tests: list[str]) -> str:
    return f"{listed(tests, 1)} {'passes' if len(tests) == 1 else 'pass'} now"


def _settles(read: ReadStep, entry: OpenFailure) -> bool:
    """This success shows that the failure is gone."""
    if entry.failure.edited_file:
        return entry.failure.edited_file in (read.call.path, *read.shell.written) and read.activity is Activity.EDIT
    if any(any(mine.covers(failed[-1]) for mine in read.checks) for failed in entry.checks):
        return True
    if not (entry.failure.tests and read.passed_tests):
        return False
    names_it = entry.name.rpartition(".")[2] in read.call.command and " not " not in read.call.command
    return names_it or all(check.is_whole and "test" in check.runner for check in read.checks[-1:])
