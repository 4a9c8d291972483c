"""Has git make the diffs of a rewind's steps. They are the files' own text, so mask them before they are shown."""

import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby

from supervisor.text import decode
from supervisor.workspace.undo.steps import Action, UndoStep
from supervisor.workspace.undo.store import Store
from supervisor.workspace.versions import Version, is_folder

# The place before "diff --git a/app.py b/app.py"
START_OF_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)


def unified(store: Store, steps: Sequence[UndoStep]) -> str:
    with _comparison(store, steps) as compare:
        return decode(compare("-p", "-M"))


def patch(store: Store, steps: Sequence[UndoStep]) -> bytes:
    """Gives an exact diff, to be applied. It has binary files, and no renames, which `patch` can misread."""
    with _comparison(store, steps) as compare:
        return compare("-p", "--binary")


def by_name(store: Store, steps: Sequence[UndoStep]) -> dict[str, str]:
    """Gives each file's own diff."""
    with _comparison(store, steps) as compare:
        paths, text = compare("-z", "--name-only").split(b"\0"), decode(compare("-p"))
    # A file that became a link has two parts with one heading.
    parts = groupby(START_OF_FILE.split(text)[1:], key=lambda part: part.partition("\n")[0])
    names = {os.fsencode(step.name.lstrip("/")): step.name for step in steps}
    return {names[path]: "".join(same) for path, (_, same) in zip(paths, parts, strict=False)}


@contextmanager
def _comparison(store: Store, steps: Sequence[UndoStep]) -> Iterator[Callable[..., bytes]]:
    """Gives a function that runs `git diff-tree`. Its two trees are made outside the store, which is only read."""
    files = [step for step in steps if not (step.entries or is_folder(step.path) or step.action is Action.NOT_COVERED)]
    saved = store.saved_among(version.digest for step in files for version in (step.before, step.after) if version)
    files = [step for step in files if all(each.digest in saved for each in (step.before, step.after) if each)]
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(store.objects, f"{folder}/saved")
        variables = {"GIT_OBJECT_DIRECTORY": folder, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f"{folder}/saved"}

        def tree(side: str, versions: Mapping[str, Version | None]) -> str:
            with_index = {**variables, "GIT_INDEX_FILE": f"{folder}/{side}"}
            store.git("update-index", "-z", "--index-info", feed=_index_entries(versions), variables=with_index)
            return store.git("write-tree", variables=with_index).decode().strip()

        before = tree("before", {step.name: step.before for step in files})
        after = tree("after", {step.name: step.after for step in files})
        yield lambda *options: store.git("diff-tree", "-r", *options, before, after, variables=variables)


def _index_entries(versions: Mapping[str, Version | None]) -> bytes:
    return b"".join(
        b"%o %b\t%b\0" % (_git_mode(version.mode), version.digest.encode(), os.fsencode(name.lstrip("/")))
        for name, version in versions.items()
        if version
    )


def _git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)
