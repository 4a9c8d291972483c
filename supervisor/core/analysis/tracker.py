"""Tracks one actor's open failures: how many attempts each has survived, and what clears it.

An attempt is a change followed by a check, or a retry with nothing changed. Seeing the same result again is none.
"""

from typing import NamedTuple

from supervisor.core.analysis.commands import Check
from supervisor.core.analysis.failure import Failure
from supervisor.core.analysis.fingerprint import without_noise
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.analysis.switches import Exemption, Sign, Switches
from supervisor.core.events import CallKind
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent
from supervisor.core.text import file_name, listed

MOST_FAILURES = 30
MOST_SECOND_LOOKS = 3
SHARED_OF_SMALLER = 0.75
SHARED_OF_BOTH = 0.3
"""Two failures are the same when they share these parts of the smaller one's errors or tests, and of both together."""
RUN_SIGNS = (Sign.ERROR_FLAG, Sign.PRINTED_ERROR)
UNNAMED_FILE = ""
"""This is the path of a change that shows no file: a script's write, an install, a restart, a subagent's work."""
# What comes before a command and shows nothing more of its error: "sleep 5 && ", "# Try again\n"
PREAMBLE = pattern(r"^(?:#.*\n|sleep \S+ ?(?:&&|;|\n) ?)+")


class TrackedFailure(NamedTuple):
    """Holds the counts of a failure that has come and has not cleared."""

    failure: Failure
    source: StepAnalysis
    """This step showed it last."""
    subjects: tuple[str, ...]
    """It first came with these tests or errors."""
    predates_edits: bool
    """It was there before the agent had changed anything."""
    fewest: int
    """This is the fewest failing tests or errors that it has had."""
    first_changes: int
    """The agent had made this many changes when it first showed."""
    last_turn: int = 0
    previous_turn: int = 0
    """This is the turn of the sighting before the last."""
    changes: int = 0
    """The agent had made this many changes when it last showed."""
    attempts: int = 0
    sightings: int = 0
    """This many turns have met it, whether they were attempts or not. Turns that only waited do not count."""
    is_aside: bool = False
    """It last came from a side tool that cannot run, and does not stand in the way of the work."""
    is_attempt: bool = True
    """The turn that last showed it was an attempt."""
    same_error: bool = True
    """Its error has been known, and worded alike, each time."""
    checks: frozenset[Check] = frozenset()
    """These checks have shown it."""
    calls: frozenset[int] = frozenset()
    """The calls with these keys have shown it since the last change."""

    @property
    def check(self) -> Check | None:
        return self.source.check

    def restarted(self) -> "TrackedFailure":
        return self._replace(attempts=0, sightings=0)


class FailureTracker:
    """Counts the attempts at each failure. It must be told of every change, failure and success, in order."""

    def __init__(self, forget_after: int, switches: Switches) -> None:
        self.open: list[TrackedFailure] = []
        """The failure that showed last comes last."""
        self._forget_after = forget_after
        self._exempt = switches.exempt
        self._turn = 0
        self._changes = 0
        self._last_pass = 0
        """This is the latest turn in which a check passed."""
        self._last_change: Recent[str, int] = Recent(500)
        """It maps a file's name to the number of the latest change to it."""
        self._most_passed: Recent[Check | None, int] = Recent(100)

    def begin_turn(self, turn: int) -> None:
        self._turn = turn
        self.open = self.open[-MOST_FAILURES:]
        for index, each in enumerate(self.open):
            if turn - each.last_turn == self._forget_after + 1:
                self.open[index] = each.restarted()

    def note_change(self, path: str) -> None:
        self._changes += 1
        self._last_change[file_name(path)] = self._changes

    def restart(self) -> None:
        """Sets every count to zero. What fails is still known, so that a fix shows as progress."""
        self.open = [each.restarted() for each in self.open]

    def worst(self) -> TrackedFailure | None:
        """Gives the failure with the most attempts, and of those the latest."""
        return max(self.open, key=lambda each: (each.attempts, each.sightings, each.last_turn), default=None)

    def recent(self) -> list[TrackedFailure]:
        """Lists the failures that have shown too lately to be forgotten."""
        return [each for each in self.open if self._turn - each.last_turn <= self._forget_after]

    def untouched(self) -> list[TrackedFailure]:
        """Lists the failures that have shown since the last change, the latest first."""
        return [each for each in reversed(self.open) if each.changes == self._changes and each.attempts]

    def failing_test(self) -> TrackedFailure | None:
        """Gives the latest failure of a test, if nothing has changed since."""
        return next((each for each in self.untouched() if each.failure.tests), None)

    def record_failure(self, step: StepAnalysis, failure: Failure) -> tuple[TrackedFailure, str]:
        """Counts a failure. Gives it as it now stands, with words for the progress if less fails than before."""
        earlier = next((each for each in reversed(self.open) if self._is_same(each, step, failure)), None)
        last_run = next((each for each in reversed(self.open) if each.check == step.check), None)
        progress = ""
        if last_run and self._has_shrunk(last_run, step, failure) and step.passed >= last_run.source.passed:
            counted = "failing tests" if failure.tests else "errors"
            progress = f"{counted} down from {last_run.fewest} to {failure.size}"
            self.open.remove(last_run)
        if earlier in self.open:
            self.open.remove(earlier)
        is_aside = earlier is not None and self._exempt(Exemption.SIDE_TOOL, self._is_aside(earlier, step, failure))
        if earlier is None or is_aside or self._gains_ground(earlier, step, failure):
            predates_edits = earlier.predates_edits if earlier else not self._changes
            earlier = TrackedFailure(failure, step, failure.subjects, predates_edits, failure.size, self._changes)
        self.open.append(self._counted(earlier, step, failure)._replace(is_aside=is_aside))
        return self.open[-1], progress

    def record_success(self, step: StepAnalysis) -> list[TrackedFailure]:
        """Closes the failures that a successful step clears, and gives them."""
        if step.passes:
            self._last_pass = self._turn
        cleared = [each for each in self.open if _is_cleared(each, step)]
        if cleared:
            self.open = [each for each in self.open if not _is_cleared(each, step)]
        passes_more = step.passed > self._most_passed.get(step.check, 0)
        if passes_more or (step.passed and cleared):
            self._most_passed[step.check] = step.passed
            self._restart_old_failures()
        return cleared

    def was_edited_for(self, tracked: TrackedFailure, path: str) -> bool:
        """Says whether the file has changed since the failure first showed."""
        return self._last_change.get(file_name(path), 0) > tracked.first_changes

    def _changed_since(self, tracked: TrackedFailure) -> bool:
        return self._changes > tracked.changes

    def _edited_since(self, tracked: TrackedFailure, path: str) -> bool:
        return self._last_change.get(file_name(path), 0) > tracked.changes

    def _was_always_red(self, tracked: TrackedFailure) -> bool:
        """Says whether the agent has changed something, and the failure was there before it had."""
        return tracked.predates_edits and self._changes > 0

    def _is_aside(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        """Says whether the changes since a program last could not run were other work, and no attempt to mend it."""
        if step.use.is_checker or failure.sign not in RUN_SIGNS or not self._changed_since(earlier):
            return False
        other_work_passed = self._last_pass > earlier.last_turn
        has_other_subject = step.check != earlier.check and not self._edited_since(earlier, UNNAMED_FILE)
        return (other_work_passed or has_other_subject) and failure.cannot_run

    def _is_same(self, tracked: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        earlier = tracked.failure
        is_same_line = failure.location.line and failure.location == earlier.location
        if is_same_line and not failure.tests and self._edited_since(tracked, failure.location.path):
            return True  # One broken line gives another message after each attempt to mend it.
        is_other_view = step.check == tracked.check and step.use.filters != tracked.source.use.filters
        if not (earlier.tests and failure.tests):
            return _overlap(earlier.errors, failure.errors, is_other_view)
        if not _overlap(frozenset(earlier.tests), frozenset(failure.tests), is_other_view):
            return False
        if not (earlier.errors and failure.errors):
            return True  # The tests are the same, and there are no errors to compare.
        return not self._exempt(Exemption.DIFFERENT_ERROR, earlier.errors.isdisjoint(failure.errors))

    def _counted(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> TrackedFailure:
        """Gives the tracked failure after one more showing."""
        is_sighting, is_attempt = self._counts_as(earlier, step, failure)
        previous_turn = earlier.previous_turn
        if is_sighting:
            previous_turn = earlier.last_turn or self._turn
        attempted_this_turn = earlier.is_attempt and earlier.last_turn == self._turn
        earlier_calls = frozenset() if self._changed_since(earlier) else earlier.calls
        return earlier._replace(
            failure=failure._replace(lines=failure.lines or earlier.failure.lines),
            source=step,
            previous_turn=previous_turn,
            last_turn=self._turn,
            changes=self._changes,
            attempts=earlier.attempts + is_attempt,
            sightings=earlier.sightings + is_sighting,
            is_attempt=is_attempt or attempted_this_turn,
            same_error=earlier.same_error and _is_worded_alike(earlier.failure, failure),
            checks=earlier.checks | set(step.use.checks),
            calls=earlier_calls | {step.key},
        )

    def _counts_as(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> tuple[bool, bool]:
        """Says whether this showing of a failure is a sighting, and whether it is an attempt."""
        if not earlier.attempts:
            return True, True
        if self._exempt(Exemption.ONE_BATCH, earlier.last_turn == self._turn):
            return False, False
        if self._changed_since(earlier):
            return True, True
        if self._exempt(Exemption.WAITING, step.polls):
            return False, False
        has_paused = step.waits or step.use.pause > 0
        if self._exempt(Exemption.WAITING, has_paused and not failure.tests):
            return step.check != earlier.check, False
        may_look = earlier.sightings - earlier.attempts < MOST_SECOND_LOOKS
        return True, not self._exempt(Exemption.SECOND_LOOK, may_look and _is_second_look(earlier, step, failure))

    def _gains_ground(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        """Says whether the agent has come closer to a fix, so that the count starts again."""
        if failure.tests and self._was_always_red(earlier):
            more_pass = step.check == earlier.check and step.passed > earlier.source.passed > 0
            fewer_fail = set(failure.tests) < set(earlier.failure.tests) and not _may_hide_some(earlier, step)
            if self._exempt(Exemption.RED_FROM_THE_START, more_pass or fewer_fail):
                return True
        if self._has_shrunk(earlier, step, failure):
            return True
        return self._exempt(Exemption.GETS_FURTHER, self._gets_further(earlier, step, failure))

    def _has_shrunk(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        """Says whether fewer tests fail, or fewer errors come, than ever before."""
        if not self._changed_since(earlier) and step.key != earlier.source.key:
            return False  # With nothing changed, another call's shorter list is only another view.
        if bool(failure.tests) != bool(earlier.failure.tests):
            return False  # A run that broke off before its tests has a short list too.
        if not failure.is_total and _may_hide_some(earlier, step):
            return False
        return self._exempt(Exemption.FEWER_FAILURES, failure.size < earlier.fewest)

    def _gets_further(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        """Says whether a change has let the run get past the place where it failed."""
        if not self._changed_since(earlier) or _may_hide_some(earlier, step):
            return False
        before, now = earlier.failure.location, failure.location
        if now.path == before.path:
            lines_may_have_moved = self._edited_since(earlier, before.path) or self._edited_since(earlier, UNNAMED_FILE)
            return now.line > before.line and not lines_may_have_moved
        if failure.tests or not now.path:
            return False
        # A compiler or a linter has gone on from the mended file to the next.
        return earlier.source.use.is_checker and self._edited_since(earlier, before.path)

    def _restart_old_failures(self) -> None:
        """Restarts the counts of the tests that have failed from the start, since other tests are gaining ground."""
        for index, each in enumerate(self.open):
            if self._exempt(Exemption.RED_FROM_THE_START, each.failure.tests and self._was_always_red(each)):
                self.open[index] = each.restarted()


def passes_now(cleared: list[TrackedFailure]) -> str:
    """Words the cleared tests, as in "test_add and 2 more pass now". The result is empty if there are none."""
    tests = list(dict.fromkeys(test for each in reversed(cleared) for test in each.failure.tests))
    if not tests:
        return ""
    verb = "passes" if len(tests) == 1 else "pass"
    return f"{listed(tests, 1)} {verb} now"


def _is_second_look(earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
    """Says whether a step, with nothing changed, only reads an error again and makes no attempt at it."""
    if step.key in earlier.calls or step.step.denied or step.call.kind is not CallKind.SHELL:
        return False  # It is a plain retry.
    if PREAMBLE.sub("", step.call.command) == PREAMBLE.sub("", earlier.source.call.command):
        return False  # So is this.
    if step.activity is StepActivity.LOOK or step.use.is_checker or failure.tests:
        return True  # It reads the same error another way.
    if failure.edited_file:
        return False  # It is another way to make the edit.
    return step.check in earlier.checks  # A check that is new is a way round the error, and so an attempt.


def _may_hide_some(earlier: TrackedFailure, step: StepAnalysis) -> bool:
    """Says whether a step's filters may leave out errors that the earlier step showed, as a shorter `| tail` does."""
    if step.use.filters == earlier.source.use.filters:
        return False
    added = set(step.use.filters) - set(earlier.source.use.filters)
    return any(not each.startswith(("head", "tail")) for each in added) or step.use.cuts(step.step.output)


def _is_worded_alike(earlier: Failure, now: Failure) -> bool:
    if earlier.lines == now.lines:
        return bool(now.lines)
    return list(map(without_noise, earlier.lines)) == list(map(without_noise, now.lines))


def _overlap(one: frozenset[str], other: frozenset[str], is_other_view: bool) -> bool:
    """Says whether two sets of errors or tests are much the same. Through another filter, one may be far smaller."""
    shared = len(one & other)
    if not shared or shared < SHARED_OF_SMALLER * min(len(one), len(other)):
        return False
    return is_other_view or shared >= SHARED_OF_BOTH * len(one | other)


def _is_cleared(tracked: TrackedFailure, success: StepAnalysis) -> bool:
    """Says whether a successful step shows that the failure is gone."""
    use, output = success.use, success.step.output
    if tracked.failure.edited_file:
        return tracked.failure.edited_file in use.written
    if tracked.failure.sign is Sign.HTTP_STATUS and success.address and success.address == tracked.source.address:
        return True
    is_same_call = success.key == tracked.source.key and success.activity is not StepActivity.WAIT
    if is_same_call and not use.is_filtered:
        return True  # Its exit status is its own.
    if tracked.failure.tests and output:
        if not success.passed:
            return False  # The run may have been filtered, or have broken off before the tests.
        return is_same_call or _covers(success, tracked) or _names_the_test(success, tracked)
    if is_same_call:
        return True
    if use.ends_in_search or (use.is_filtered and not output):
        return False  # The filter may have hidden the error.
    if not use.is_checker and not success.passed and _may_hide_some(tracked, success):
        return False  # A checker ends on its verdict, but another program may print its error anywhere.
    if use.is_checker:
        return _covers(success, tracked)
    return tracked.check is not None and tracked.check == success.check


def _covers(success: StepAnalysis, tracked: TrackedFailure) -> bool:
    failed_check = tracked.check
    return failed_check is not None and any(check.covers(failed_check) for check in success.use.checks)


def _names_the_test(success: StepAnalysis, tracked: TrackedFailure) -> bool:
    """Says whether the command has the test's name as a word of its own, as `pytest -k test_add` does."""
    test = tracked.failure.name.rpartition(".")[2]
    return f" {test}" in success.call.command.replace("not ", "")
