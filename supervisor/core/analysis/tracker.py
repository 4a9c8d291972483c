"""One actor's open failures: how many attempts each has survived, and what clears it.

An attempt is a change followed by a check, or a retry with nothing changed. Seeing the same result again is none.
"""

from typing import NamedTuple

from supervisor.core.analysis.commands import Check
from supervisor.core.analysis.failure import Failure
from supervisor.core.analysis.fingerprint import without_noise
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.analysis.switches import Exemption, Switches
from supervisor.core.events import CallKind
from supervisor.core.recent import Recent
from supervisor.core.text import file_name, listed

MOST_FAILURES = 30
SHARED = 0.75
"""Two failures are the same when they share this much of the smaller one."""


class TrackedFailure(NamedTuple):
    """A failure that has come and has not cleared."""

    failure: Failure
    source: StepAnalysis
    """The step that last showed it."""
    subjects: tuple[str, ...]
    """Those that it first came with."""
    predates_edits: bool
    fewest: int
    """The smallest that it has been."""
    last_turn: int = 0
    previous_turn: int = 0
    """That of the sighting before the last."""
    changes: int = 0
    """How many changes had been made when it last showed."""
    attempts: int = 0
    sightings: int = 0
    """The turns that have met it, attempts or not, but for those that only waited."""
    is_attempt: bool = True
    """Its latest showing was one."""
    same_error: bool = True
    """Its error has been known, and worded alike, each time."""
    checks: frozenset[Check] = frozenset()
    calls: frozenset[int] = frozenset()
    """Those that have shown it since the last change."""

    @property
    def check(self) -> Check | None:
        return self.source.check


class FailureTracker:
    """Is told of every change, failure and success, in order."""

    def __init__(self, forget_after: int, switches: Switches) -> None:
        self.open: list[TrackedFailure] = []
        """The latest last."""
        self._forget_after = forget_after
        self._exempt = switches.exempt
        self._turn = 0
        self._changes = 0
        self._last_change: Recent[str, int] = Recent(500)
        self._most_passed: Recent[Check | None, int] = Recent(100)

    def begin_turn(self, turn: int) -> None:
        self._turn = turn
        self.open = self.open[-MOST_FAILURES:]
        for index, each in enumerate(self.open):
            if turn - each.last_turn == self._forget_after + 1:
                self.open[index] = each._replace(attempts=0, sightings=0)

    def note_change(self, path: str) -> None:
        self._changes += 1
        self._last_change[file_name(path)] = self._changes

    def restart(self) -> None:
        """Nothing counts any more, but what fails is still known, so that a fix shows as progress."""
        self.open = [each._replace(attempts=0, sightings=0) for each in self.open]

    def worst(self) -> TrackedFailure | None:
        """The failure with the most attempts, and of those the latest."""
        return max(self.open, key=lambda each: (each.attempts, each.sightings, each.last_turn), default=None)

    def recent(self) -> list[TrackedFailure]:
        return [each for each in self.open if self._turn - each.last_turn <= self._forget_after]

    def untouched(self) -> list[TrackedFailure]:
        """The failures that have shown since the last change, the latest first."""
        return [each for each in reversed(self.open) if each.changes == self._changes and each.attempts]

    def failing_test(self) -> TrackedFailure | None:
        return next((each for each in self.untouched() if each.failure.tests), None)

    def record_failure(self, step: StepAnalysis, failure: Failure) -> tuple[TrackedFailure, str]:
        """The failure as it now stands, and the ground gained, if any."""
        earlier = next((each for each in reversed(self.open) if self._is_same(each, failure)), None)
        last_run = next((each for each in reversed(self.open) if each.check == step.check), None)
        gain = ""
        if last_run and self._has_shrunk(last_run, step, failure) and step.passed >= last_run.source.passed:
            gain = f"{'failing tests' if failure.tests else 'errors'} down from {last_run.fewest} to {failure.size}"
            self.open.remove(last_run)
        if earlier in self.open:
            self.open.remove(earlier)
        if earlier is None or self._gains_ground(earlier, step, failure):
            predates_edits = earlier.predates_edits if earlier else not self._changes
            earlier = TrackedFailure(failure, step, failure.subjects, predates_edits, fewest=failure.size)
        self.open.append(self._counted(earlier, step, failure))
        return self.open[-1], gain

    def record_success(self, step: StepAnalysis) -> list[TrackedFailure]:
        """The failures that it clears."""
        cleared = [each for each in self.open if _is_cleared(each, step)]
        self.open = [each for each in self.open if not _is_cleared(each, step)]
        if step.passed and (cleared or step.passed > self._most_passed.get(step.check, 0)):
            self._most_passed[step.check] = step.passed
            self._restart_old_failures()
        return cleared

    def _is_same(self, tracked: TrackedFailure, failure: Failure) -> bool:
        earlier = tracked.failure
        # One broken line gives another message after each attempt to mend it.
        was_mended = self._last_change.get(file_name(failure.location.path), 0) > tracked.changes
        if was_mended and failure.location.line and earlier.location == failure.location and not failure.tests:
            return True
        if not (earlier.tests and failure.tests):
            return _overlap(earlier.errors, failure.errors)
        if not _overlap(frozenset(earlier.tests), frozenset(failure.tests)):
            return False
        differs = earlier.errors and failure.errors and earlier.errors.isdisjoint(failure.errors)
        return not self._exempt(Exemption.DIFFERENT_ERROR, differs)

    def _counted(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> TrackedFailure:
        changed = self._changes > earlier.changes
        is_sighting = is_attempt = True
        if earlier.attempts and self._exempt(Exemption.ONE_BATCH, earlier.last_turn == self._turn):
            is_sighting = is_attempt = False
        elif earlier.attempts and not changed:
            is_attempt = not self._is_second_look(earlier, step, failure)
            is_same_wait = _has_paused(step) and step.check == earlier.check and not failure.tests
            is_sighting = not self._exempt(Exemption.WAITING, step.polls or is_same_wait)
        return earlier._replace(
            failure=failure._replace(lines=failure.lines or earlier.failure.lines),
            source=step,
            previous_turn=(earlier.last_turn or self._turn) if is_sighting else earlier.previous_turn,
            last_turn=self._turn,
            changes=self._changes,
            attempts=earlier.attempts + is_attempt,
            sightings=earlier.sightings + is_sighting,
            is_attempt=is_attempt or (earlier.is_attempt and earlier.last_turn == self._turn),
            same_error=earlier.same_error and _is_worded_alike(earlier.failure, failure),
            checks=earlier.checks | set(step.use.checks),
            calls=frozenset({step.key}) if changed else earlier.calls | {step.key},
        )

    def _is_second_look(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        """With nothing changed, only the same call again, or another way round the same error, is an attempt."""
        if self._exempt(Exemption.WAITING, step.polls or (_has_paused(step) and not failure.tests)):
            return True
        is_retry = step.key in earlier.calls or step.step.denied or step.call.kind is not CallKind.SHELL
        is_workaround = step.activity is not StepActivity.LOOK and not (step.use.is_checker or failure.tests)
        is_workaround &= step.check not in earlier.checks or bool(failure.edited_file)
        return self._exempt(Exemption.SECOND_LOOK, not (is_retry or is_workaround))

    def _gets_further(self, earlier: TrackedFailure, failure: Failure) -> bool:
        before, now = earlier.failure.location, failure.location
        was_edited = self._last_change.get(file_name(before.path), 0) > earlier.changes
        if now.path == before.path:
            is_further = now.line > before.line and not was_edited and self._last_change.get("", 0) <= earlier.changes
        else:
            is_further = was_edited and bool(now.path) and earlier.source.use.is_checker and not failure.tests
        return self._exempt(Exemption.GETS_FURTHER, is_further and self._changes > earlier.changes)

    def _has_shrunk(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        """With nothing changed, another call's shorter list is only another view. A run that broke off has one too."""
        is_new_result = self._changes > earlier.changes or step.key == earlier.source.key
        is_comparable = is_new_result and bool(failure.tests) == bool(earlier.failure.tests)
        return self._exempt(Exemption.FEWER_FAILURES, is_comparable and failure.size < earlier.fewest)

    def _gains_ground(self, earlier: TrackedFailure, step: StepAnalysis, failure: Failure) -> bool:
        was_always_red = earlier.predates_edits and self._changes and failure.tests
        more_pass = step.check == earlier.check and step.passed > earlier.source.passed > 0
        fewer_fail = set(failure.tests) < set(earlier.failure.tests)
        if self._exempt(Exemption.RED_FROM_THE_START, was_always_red and (more_pass or fewer_fail)):
            return True
        return self._has_shrunk(earlier, step, failure) or self._gets_further(earlier, failure)

    def _restart_old_failures(self) -> None:
        for index, each in enumerate(self.open):
            if self._exempt(Exemption.RED_FROM_THE_START, self._changes and each.predates_edits and each.failure.tests):
                self.open[index] = each._replace(attempts=0, sightings=0)


def passes_now(cleared: list[TrackedFailure]) -> str:
    """Such as "test_add and 2 more pass now"; empty if none of them is a test."""
    tests = list(dict.fromkeys(test for each in reversed(cleared) for test in each.failure.tests))
    return f"{listed(tests, 1)} {'passes' if len(tests) == 1 else 'pass'} now" if tests else ""


def _has_paused(step: StepAnalysis) -> bool:
    return step.waits or step.use.pause > 0


def _is_worded_alike(earlier: Failure, now: Failure) -> bool:
    if earlier.lines == now.lines:
        return bool(now.lines)
    return list(map(without_noise, earlier.lines)) == list(map(without_noise, now.lines))


def _overlap(one: frozenset[str], other: frozenset[str]) -> bool:
    shared = len(one & other)
    return shared > 0 and shared >= SHARED * min(len(one), len(other)) and shared >= 0.3 * len(one | other)


def _is_cleared(tracked: TrackedFailure, success: StepAnalysis) -> bool:
    """Silence proves little: the run may have been filtered, or have broken off before the tests."""
    if tracked.failure.edited_file:
        return tracked.failure.edited_file in success.use.written
    is_same_call = success.key == tracked.source.key and success.activity is not StepActivity.WAIT
    covers = tracked.check is not None and any(check.covers(tracked.check) for check in success.use.checks)
    if tracked.failure.tests and success.step.output and (success.use.is_filtered or not is_same_call):
        is_named = f" {tracked.failure.name.rpartition('.')[2]}" in success.call.command.replace("not ", "")
        return bool(success.passed) and (covers or is_same_call or is_named)
    if not success.use.is_checker:
        covers = covers and tracked.check == success.check
    return is_same_call or (
        covers and not (success.use.is_filtered and (success.use.ends_in_search or not success.step.output))
    )
