"""One actor's open failures: how often each has come, and what clears it."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from supervisor.core.reading.checks import Check
from supervisor.core.reading.failure import Failure
from supervisor.core.reading.labels import label_of
from supervisor.core.reading.locations import diagnosed_file
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.recent import Recent
from supervisor.core.text import file_name, listed


class Standing(NamedTuple):
    """How a failing check stood when it last ran."""

    failure: Failure
    fewest_failed: int
    most_passed: int
    call: int
    turn: int


class Ledger:
    def __init__(self, forget_after: int, ignored: Container[str]) -> None:
        self.open: Recent[str, OpenFailure] = Recent(200)
        self._forget_after = forget_after
        self._ignored = ignored
        self._standings: Recent[tuple[Check, ...], Standing] = Recent(50)
        self._fixed_tests: Recent[str, OpenFailure] = Recent(200)
        self._green: Recent[tuple[Check, ...], None] = Recent(100)
        self._edited: Recent[str, int] = Recent(500)
        """The turn of each file's last change, by its name."""
        self._turn = 0
        self._last_edit = 0
        self._tests_ran = False

    def begin_turn(self, turn: int) -> None:
        self._turn = turn
        for entries in (self.open, self._fixed_tests):
            for mark in [mark for mark, entry in entries.items() if self._is_over(entry)]:
                del entries[mark]

    def note_edit(self, path: str) -> None:
        self._last_edit = self._edited[file_name(path)] = self._turn

    def note_revision(self) -> None:
        """A test that fails in another revision too is a finding, not a retry."""
        for entry in self.open.values():
            entry.restart()

    def start_afresh(self) -> None:
        """Nothing counts any more, but what fails is still known, so that a fix shows as progress."""
        for entry in list(self.open.values()):
            if entry.showing:
                entry.start_afresh()
            else:
                del self.open[entry.mark]
        for checks, standing in list(self._standings.items()):
            self._standings[checks] = standing._replace(fewest_failed=standing.failure.size)
        self._fixed_tests.clear()
        self._tests_ran = False

    def worst(self) -> OpenFailure | None:
        """The failure that has come most often, and of those the latest."""
        entries = (entry for entry in self.open.values() if entry.showing and entry.mark not in self._ignored)
        return max(entries, key=lambda entry: (entry.count, entry.last_turn), default=None)

    def dug_into(self) -> OpenFailure | None:
        """A failure that has recurred, and that nothing has been done about since."""
        return next((entry for entry in self._untouched() if entry.previous_turn and entry.retried), None)

    def still_failing(self) -> OpenFailure | None:
        """A test that has failed since the last edit."""
        return next((entry for entry in self._untouched() if entry.is_failing_test), None)

    def record_failure(self, read: ReadStep, failure: Failure) -> tuple[list[OpenFailure], str]:
        """The entries that it counts for, and the ground gained, if any."""
        gain = self._compare(read, failure)
        entries = [self._entry(mark, failure) for mark in failure.marks if mark not in self._ignored]
        for entry in entries:
            if self._has_moved_on(entry, failure):
                entry.restart()
            entry.see(read, failure, self._turn, self._last_edit)
        self._tests_ran |= bool(failure.tests)
        return entries, gain

    def record_success(self, read: ReadStep) -> str:
        """The ground gained, if any."""
        before = self._standings.pop(read.checks, None)
        if read.passed_tests and read.checks not in self._green:
            self._green[read.checks], self._tests_ran = None, True
            self._excuse(entry for entry in self.open.values() if entry.predates_edits)
            self._excuse_bystanders(self.open.values())
        elif read.commits:
            # Only what the agent saw and committed anyway: a commit of an untried fix proves nothing.
            self._excuse_bystanders(self._untouched())
        fixed = [entry for entry in self.open.values() if entry.is_settled_by(read)]
        for entry in fixed:
            self._close(entry)
        gains = [entry for entry in fixed if _was_a_blocker(entry, read)]
        if not gains:
            # Its failure is no longer counted, being old, but the check did fail and now passes.
            failure = before.failure if before and self._turn - before.turn > self._forget_after else None
            return _pass_now([failure.name_of(mark) for mark in failure.marks]) if failure and failure.tests else ""
        self._excuse_old_tests()
        tests = [entry.name for entry in gains if entry.failure.tests and entry.showing]
        return _pass_now(tests) if tests else f"{label_of(read.call, 44)} works now"

    def _untouched(self) -> Iterable[OpenFailure]:
        entries = reversed(self.open.values())
        return (entry for entry in entries if entry.showing and entry.last_turn >= self._last_edit)

    def _was_edited(self, path: str, since: int) -> bool:
        return bool(path) and self._edited.get(file_name(path), 0) >= since

    def _has_moved_on(self, entry: OpenFailure, failure: Failure) -> bool:
        """The file that it pointed at was edited, and now the same words come from a file that they have not before."""
        is_elsewhere = not failure.tests and failure.source not in ("", *entry.sources)
        return is_elsewhere and self._was_edited(entry.failure.source, entry.last_turn)

    def _cleared_a_file(self, gone: list[OpenFailure], failure: Failure, since: int) -> bool:
        """Behind `| head` the list stays as long, though the errors of an edited file have all gone."""
        files = {entry.diagnosed_file for entry in gone if not entry.returns}
        left = {diagnosed_file(line, failure.source) for line in failure.lines} if files else set()
        return any(self._was_edited(path, since) for path in files - left)

    def _excuse_bystanders(self, entries: Iterable[OpenFailure]) -> None:
        """A compiler's error in a file that was never touched does not count while other work gains ground."""
        for entry in entries:
            if (path := entry.diagnosed_file) and not self._was_edited(path, 1):
                entry.restart()

    def _is_over(self, entry: OpenFailure) -> bool:
        return self._turn - entry.last_turn > self._forget_after or entry.mark in self._ignored

    def _entry(self, mark: str, failure: Failure) -> OpenFailure:
        entry = self.open.get(mark) or self._relapse(mark)
        self.open[mark] = entry or OpenFailure(mark, failure, self._turn, not self._last_edit, not self._tests_ran)
        return self.open[mark]

    def _close(self, entry: OpenFailure) -> None:
        del self.open[entry.mark]
        if entry.failure.tests:
            entry.fixed_turn = self._turn
            self._fixed_tests[entry.mark] = entry

    def _relapse(self, mark: str) -> OpenFailure | None:
        """A test that fails again after another broke in its place was traded for it, so its count goes on."""
        entry = self._fixed_tests.pop(mark, None)
        others = (*self._fixed_tests.values(), *self.open.values())
        if entry is None or not any(
            other.failure.tests and other.last_turn >= entry.fixed_turn
            for other in others
            if other.last_turn < self._turn
        ):
            return None
        entry.count, entry.showing = entry.returns + 1, False
        entry.predates_edits = entry.in_first_run = False
        return entry

    def _compare(self, read: ReadStep, failure: Failure) -> str:
        before = self._standings.get(read.checks)
        now = Standing(failure, failure.size, read.passed_tests, read.key, self._turn)
        if before is None or self._turn - before.turn > self._forget_after:
            self._standings[read.checks] = now
            return ""
        gone = [self.open[mark] for mark in before.failure.marks if mark not in failure.marks and mark in self.open]
        for entry in gone:
            entry.showing = False
        if self._cleared_a_file(gone, failure, before.turn):
            self._excuse_bystanders(self.open.values())
        if failure.ran_tests != before.failure.ran_tests:
            # Tests that did not even run say nothing of how many fail.
            self._standings[read.checks] = now if failure.ran_tests else before
            return ""
        fewest, most = min(before.fewest_failed, failure.size), max(before.most_passed, read.passed_tests)
        self._standings[read.checks] = Standing(failure, fewest, most, read.key, self._turn)
        # With other flags and nothing changed, a shorter list is only a different view.
        return self._gain(before, now, gone) if read.key == before.call or self._last_edit >= before.turn else ""

    def _gain(self, before: Standing, now: Standing, gone: list[OpenFailure]) -> str:
        failure = now.failure
        is_related = failure.ran_tests or not set(failure.marks).isdisjoint(before.failure.marks)
        if failure.size < before.fewest_failed and is_related:
            for mark in self.open.keys() & {*failure.marks, *before.failure.marks}:
                self.open[mark].restart()
            what = "failing tests" if failure.ran_tests else "errors"
            return f"{what} down from {before.fewest_failed} to {failure.size}"
        first_fixes = [entry.name for entry in gone if entry.failure.tests and not entry.returns]
        has_fixes = bool(first_fixes) and failure.size < before.failure.size
        if has_fixes or now.most_passed > before.most_passed > 0:
            self._excuse_old_tests()
        return _pass_now(first_fixes) if has_fixes else ""

    def _excuse_old_tests(self) -> None:
        self._excuse(entry for entry in self.open.values() if entry.predates_edits or entry.in_first_run)

    def _excuse(self, entries: Iterable[OpenFailure]) -> None:
        """A test that was red from the start does not count while other checks gain ground."""
        for entry in entries:
            if entry.failure.tests and self._last_edit and not entry.returns:
                entry.restart()


def _was_a_blocker(entry: OpenFailure, success: ReadStep) -> bool:
    """An edit that applies is only provisional, and a look that works at the second go is no feat."""
    if entry.failure.edited_file:
        return False
    return success.activity is Activity.RUN or bool(success.shell.checks) or entry.previous_turn > 0


def _pass_now(tests: list[str]) -> str:
    return f"{listed(tests, 1)} {'passes' if len(tests) == 1 else 'pass'} now"
