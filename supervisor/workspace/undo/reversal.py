"""Works out how to undo a rewind, from its record and the files that it kept. It needs no snapshots."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from supervisor.workspace.repository import NO_FILE, Repository
from supervisor.workspace.undo import restoring
from supervisor.workspace.undo.kept import Kept, Record
from supervisor.workspace.undo.points import refusal_during_operation
from supervisor.workspace.undo.steps import ANY_STEP, Action, UndoStep, moved
from supervisor.workspace.versions import is_folder

CHANGED_AGAIN = "it has been changed since the rewind"
COPY_CHANGED = "its kept copy was changed or removed"


class Reversal:
    """The steps that are still to be taken to undo one rewind."""

    def __init__(self, kept: Kept, record: Record) -> None:
        self.place = kept.place_of(record)
        self._kept, self._record = kept, record
        recorded = {position: record.steps[position] for position in reversed(record.open_steps)}
        copies = ((step.after, kept.content(record, step)) for step in recorded.values() if step.after)
        self.contents = {version.digest: content for version, content in copies if content is not None}
        """Maps the digest of each kept copy that is intact to its content."""
        renames = [(step.path, step.old_path) for step in reversed(recorded.values()) if step.old_path]
        self._renames = [rename for rename in renames if record.ended or Path(rename[1]).is_dir()]
        tops = {step.root for step in recorded.values() if step.entries}
        self._indexes = {top: Repository(top).index() for top in tops}
        reversals = {position: self._reversal_of(step) for position, step in recorded.items()}
        self._steps = {position: step for position, step in reversals.items() if step}

    @property
    def steps(self) -> list[UndoStep]:
        """An entry of the index goes with its own file, so that nothing is staged for a file that is left."""
        files = {step.path for step in self._steps.values() if not step.entries}
        return [
            replace(step, goes_with=(step.path,)) if step.entries and step.goes_with and step.path in files else step
            for step in self._steps.values()
        ]

    def refusal(self) -> str:
        """Gives the reason and the way on, if git is no longer where the rewind left it."""
        for top, branch in self._record.branches.items():
            repository = Repository(top)
            if refusal := refusal_during_operation(repository):
                return refusal
            if branch and Path(repository.folder).is_dir() and repository.head().branch != branch:
                return f"The rewind was made on the branch {branch}. Go back first, with `git checkout {branch}`."
        return ""

    def remove_drafts(self) -> None:
        """Clears up after a rewind that was killed."""
        for step in () if self._record.ended else self._record.steps:
            restoring.remove_draft(step.root, step.path)

    def close(self, done: Iterable[UndoStep]) -> None:
        """Records what has been undone. The rest stays open, so that it can be tried again."""
        finished = {(step.path, step.entries) for step in done}
        left = {position: step for position, step in self._steps.items() if (step.path, step.entries) not in finished}
        is_open = any(not step.goes_with for step in left.values())
        self._kept.update(replace(self._record, open_steps=tuple(sorted(left)) if is_open else ()))

    def _reversal_of(self, step: UndoStep) -> UndoStep | None:
        """Gives None if it already is as the rewind found it."""
        if step.old_path:
            was_renamed = (step.path, step.old_path) in self._renames
            return replace(step, name=step.old_name, path=step.old_path, old_path=step.path) if was_renamed else None
        along = (ANY_STEP,) if step.goes_with else ()
        if step.entries:
            entry, rewound = self._indexes[step.root].get(step.path), step.entries[0]
            is_as_rewound = entry == rewound if entry else rewound.startswith(NO_FILE)
            return replace(step, entries=step.entries[::-1], goes_with=along) if is_as_rewound else None
        path = moved(step.path, self._renames)
        present = restoring.read(step.root, path)[0]
        if present == step.after:
            return None
        reversal = replace(step, path=path, before=step.after, after=present, goes_with=along).picked()
        if is_folder(path):
            return reversal
        if step.after and step.after.digest not in self.contents:
            return reversal.left(COPY_CHANGED)
        return reversal if present == step.before else reversal.left(CHANGED_AGAIN, Action.UNSURE)
