"""Keeps the last result of each check, and counts the edits that have been made since."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from supervisor.core.receipt.checks import CheckCommand
from supervisor.core.receipt.facts import CheckKind, CheckResult, CheckRun
from supervisor.core.receipt.results import Reading

MOST_RUNS = 30
MOST_NAMED_FILES = 3


@dataclass(eq=False)
class Run:
    check: CheckCommand
    message: int
    """It began after this many messages from the user."""
    reading: Reading | None = None
    edits: dict[str, int] = field(default_factory=dict)
    digests: dict[str, str | None] = field(default_factory=dict)
    """These are what the edited files held when it ran, where that is known."""
    may_be_stale: bool = False
    was_rerun: bool = False
    facts: CheckRun | None = None
    """These are kept until the run changes, since every turn asks for them twice."""

    @property
    def has_failed(self) -> bool:
        return self.reading is not None and self.reading.result is CheckResult.FAILED

    @property
    def is_fresh(self) -> bool:
        return not self.edits and not self.may_be_stale


class Runs:
    """Holds the runs that no later run has replaced. A narrower run replaces no wider one."""

    def __init__(self) -> None:
        self.edit_count = 0
        self._runs: list[Run] = []

    def begin(self, check: CheckCommand, message: int) -> Run:
        self._runs = [run for run in self._runs if run.reading or not check.covers(run.check)]
        if len(self._runs) >= MOST_RUNS:
            self._runs.remove(next((run for run in self._runs if not run.has_failed), self._runs[0]))
        self._runs.append(Run(check, message))
        return self._runs[-1]

    def end(self, run: Run, reading: Reading | None) -> None:
        """A run with no result, or with other variables, replaces only stale ones: a fresh one still holds."""
        if run not in self._runs:
            return
        run.reading, place = reading, self._runs.index(run)
        run.facts = None
        covered = [other for other in self._runs[:place] if run.check.covers(other.check)]
        for other in covered:
            other.was_rerun, other.facts = other.has_failed and not reading, None
        alike = [other for other in covered if reading and other.check.variables == run.check.variables]
        replaced = [other for other in covered if other in alike or not other.is_fresh or not other.reading]
        self._runs = [other for other in self._runs if other not in replaced]

    def note_edit(self, path: str, before: str | None = None, after: str | None = None) -> None:
        """Counts an edit against each run. A file that is back to what a run saw has no edits since that run."""
        self.edit_count += 1
        for run in self._runs:
            run.facts = None
            run.edits[path] = run.edits.get(path, 0) + 1
            if run.digests.setdefault(path, before) == after and after is not None:
                del run.edits[path], run.digests[path]

    def note_unseen_edits(self, only_if_fresh: bool = False) -> None:
        """With `only_if_fresh`, the edits have been counted already, and only their moment is in doubt."""
        for run in self._runs:
            run.facts = None
            run.may_be_stale |= run.is_fresh or not only_if_fresh

    def checks(self, since_message: int) -> tuple[CheckRun, ...]:
        """Gives the results since that message, and those from before it that a person should still know of."""
        read = [run for run in self._runs if run.reading]
        recent = [run for run in read if run.message >= since_message]
        earlier = [run for run in read if run.message < since_message and self._still_matters(run, since_message)]
        latest = {(run.check.kind, run.has_failed): run for run in earlier}.values()
        standing = [run for run in earlier if run in latest or (run.has_failed and run.is_fresh)]
        return (*(replace(check, is_earlier=True) for check in _facts(standing)), *_facts(recent))

    def unread(self, since_message: int) -> tuple[str, ...]:
        """Gives the commands with no result, unless one is known for the same files."""
        fresh = [run.check for run in self._runs if run.reading and run.is_fresh]
        unread = [run.check for run in self._runs if not run.reading and run.message >= since_message]
        return tuple(check.shown for check in unread if not any(known.covers(check) for known in fresh))

    def _still_matters(self, run: Run, message: int) -> bool:
        """Says whether a run from before the message is still worth a line.

        A stale pass is until something else has run, and only tests can stand in for tests. A failure is until all
        checks of its kind have run again, except that an old and narrow one, which was a step in some other work,
        gives way to any later run.
        """
        later = self._runs[self._runs.index(run) + 1 :]
        if not run.has_failed:
            if run.check.kind is CheckKind.TESTS:
                later = [other for other in later if other.check.kind in (CheckKind.TESTS, CheckKind.SEVERAL)]
            return not later and bool(run.edits)
        alike = [other.check for other in later if other.check.kind is run.check.kind]
        is_old_and_narrow = run.message < message - 1 and not run.check.is_whole
        return run.is_fresh or not any(check.is_whole or is_old_and_narrow for check in alike)


def _facts(runs: Iterable[Run]) -> Iterable[CheckRun]:
    for run in runs:
        if run.reading:
            run.facts = run.facts or _facts_of(run, run.reading)
            yield run.facts


def _facts_of(run: Run, reading: Reading) -> CheckRun:
    return CheckRun(
        run.check.shown,
        run.check.kind,
        *reading,
        sum(run.edits.values()) or (None if run.may_be_stale else 0),
        run.check.name,
        may_have_more_edits=run.may_be_stale,
        edited=tuple(run.edits) if len(run.edits) <= MOST_NAMED_FILES else (),
        was_rerun=run.was_rerun,
    )
