"""Carries out the steps of a rewind or an undo.

Whatever is replaced is kept first, and each file is replaced in one step, so a kill at any moment loses nothing.
"""

import errno
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from supervisor.workspace.repository import Repository
from supervisor.workspace.undo import restoring
from supervisor.workspace.undo.kept import STAGED, Kept, Record
from supervisor.workspace.undo.plan import CHANGED_SINCE, NEEDS_ANOTHER, repositories_of
from supervisor.workspace.undo.steps import UndoStep, moved
from supervisor.workspace.versions import is_folder, owner_from

NOT_WRITTEN = "it could not be written"


def carry_out(
    steps: Sequence[UndoStep], contents: Mapping[str, bytes], kept: Kept, *, can_be_undone: bool
) -> tuple[list[UndoStep], Path | None]:
    """Gives each step as it went, and the place where anything that they replaced is kept.

    `contents` has what is to be written, by digest.
    """
    copies = _present_contents(steps)
    # An undo gives each file back to whoever owns it now.
    recorded = tuple(replace(step, owner=_owner_of(step), needs=(), goes_with=step.goes_with[:1]) for step in steps)
    branches = {repository.top: repository.head().branch for repository in repositories_of(steps)}
    record = Record(time.time_ns(), recorded, tuple(range(len(steps))) if can_be_undone else (), branches=branches)
    kept.add(record, copies)
    failures = _Application(steps, contents, copies).run()
    done = tuple(step for index, step in enumerate(recorded) if index not in failures)
    with suppress(OSError):  # The files have changed, so say so. A record with no end is undone like any other.
        kept.update(replace(record, steps=done, open_steps=record.open_steps[: len(done)], ended=time.time_ns()))
    results = [step.left(failures[index]) if index in failures else step for index, step in enumerate(steps)]
    return results, kept.place_of(record) if copies else None


class _Application:
    """Takes the steps in an order in which each finds its place free, and notes those that fail."""

    def __init__(self, steps: Sequence[UndoStep], contents: Mapping[str, bytes], copies: Mapping[str, object]) -> None:
        self._steps = steps
        self._contents = contents
        self._copies = copies
        self._failures: dict[int, str] = {}
        self._staying: set[str] = set()

    def run(self) -> dict[int, str]:
        """Maps the position of each step that failed to the reason."""
        numbered = list(enumerate(self._steps))
        files = [(index, step) for index, step in numbered if not (step.entries or is_folder(step.path))]
        folders = [(index, step) for index, step in numbered if is_folder(step.path) and not step.old_path]
        in_the_way = _in_the_way([step for _, step in files])
        for index, step in files:
            if step.path in in_the_way:
                self._take_file(index, step)
        self._take_folders(folders, [], is_final=False)
        # A file that took over another's content goes last, once that content is back where it was.
        for index, step in sorted(files, key=lambda each: (not each[1].before, len(each[1].needs))):
            if step.path not in in_the_way:
                self._take_file(index, step)
        renames = [
            (step.path, step.old_path) for index, step in numbered if step.old_path and self._rename(index, step)
        ]
        self._take_folders(folders, renames, is_final=True)
        self._set_indexes([(index, step) for index, step in numbered if step.entries])
        return self._failures

    def _take_file(self, index: int, step: UndoStep) -> None:
        if not self._staying.isdisjoint(step.needs):
            self._fail(index, NEEDS_ANOTHER)
        elif restoring.read(step.root, step.path)[0] != step.after or (step.after and step.name not in self._copies):
            self._fail(index, CHANGED_SINCE)
        else:
            try:
                if step.before:
                    content = self._contents[step.before.digest]
                    restoring.write(step.root, step.path, step.before.mode, content, step.owner or _owner_of(step))
                else:
                    restoring.remove(step.root, step.path)
            except OSError as error:
                self._fail(index, f"{NOT_WRITTEN}: {error.strerror}")

    def _take_folders(
        self, folders: list[tuple[int, UndoStep]], renames: list[tuple[str, str]], *, is_final: bool
    ) -> None:
        """Until the files are in, each folder stays open to us. One that still holds something is not removed."""
        for index, step in sorted(folders, key=lambda each: each[1].path, reverse=True):
            path = moved(step.path, renames)
            try:
                if step.before:
                    mode = step.before.mode if is_final else step.before.mode | stat.S_IRWXU
                    restoring.write_folder(step.root, path, mode, step.owner)
                else:
                    restoring.remove(step.root, path)
            except OSError as error:
                is_gone = not step.before and error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
                if is_final and not is_gone:
                    self._fail(index, f"{NOT_WRITTEN}: {error.strerror}")

    def _rename(self, index: int, step: UndoStep) -> bool:
        try:
            if restoring.status_of(step.root, step.old_path):
                raise FileExistsError(errno.EEXIST, "its earlier name is taken")
            restoring.rename_folder(step.root, step.path, step.old_path)
        except OSError as error:
            self._fail(index, f"{NOT_WRITTEN}: {error.strerror}")
        return index not in self._failures

    def _set_indexes(self, steps: list[tuple[int, UndoStep]]) -> None:
        for index, step in steps:
            if step.goes_with and self._staying.issuperset(step.goes_with):
                self._failures[index] = NEEDS_ANOTHER
        for top in {step.root for _, step in steps}:
            own = [(index, step) for index, step in steps if step.root == top and index not in self._failures]
            try:
                Repository(top).set_index({step.path: step.entries[0] for _, step in own})
            except OSError as error:
                self._failures.update({index: f"{NOT_WRITTEN}: {error}" for index, _ in own})

    def _fail(self, index: int, reason: str) -> None:
        self._failures[index] = reason
        self._staying.add(self._steps[index].path)


def _in_the_way(files: Sequence[UndoStep]) -> set[str]:
    """Gives the removals that make way where a file and a folder have swapped, or two spellings of one name."""
    written = {step.path.casefold() for step in files if step.before}
    folders = {str(parent) for path in written for parent in Path(path).parents}
    removed = {step.path: Path(step.path.casefold()) for step in files if not step.before}
    return {
        path
        for path, folded in removed.items()
        if str(folded) in folders or not written.isdisjoint(map(str, (folded, *folded.parents)))
    }


def _present_contents(steps: Sequence[UndoStep]) -> dict[str, tuple[int, bytes]]:
    """Maps the name of each file that is about to be replaced or removed to its mode and content."""
    copies = {}
    for step in steps:
        version, content = restoring.read(step.root, step.path)
        if step.entries:
            mode, digest = step.entries[1].split()
            is_only_staged = stat.S_ISREG(int(mode, 8)) and not (version and version.digest == digest)
            if is_only_staged:
                copies[f"{STAGED}/{step.name}"] = int(mode, 8), Repository(step.root).git("cat-file", "blob", digest)
        elif version and version == step.after and content is not None:
            copies[step.name] = version.mode, content
    return copies


def _owner_of(step: UndoStep) -> tuple[int, int] | None:
    with suppress(OSError):
        if status := restoring.status_of(step.root, step.path):
            return owner_from(status)
    return None
