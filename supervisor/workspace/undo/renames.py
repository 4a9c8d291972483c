"""Finds the folders that the agent renamed, so that each goes back whole, with the ignored files inside it.

The log shows a rename as the deletion of every file and its creation elsewhere. Here those pairs are joined, and all
earlier rows are given the paths that their files have now. The rest of the plan then works as if nothing had moved.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from supervisor.workspace.undo import restoring
from supervisor.workspace.undo.log import LoggedChange
from supervisor.workspace.undo.steps import moved
from supervisor.workspace.versions import is_folder, is_within


class Rename(NamedTuple):
    removal: LoggedChange
    creation: LoggedChange

    @property
    def paths(self) -> tuple[str, str]:
        return self.removal.path, self.creation.path


def follow_renames(changes: Sequence[LoggedChange]) -> tuple[list[Rename], list[LoggedChange]]:
    """Gives the renames that still stand, the newest first, and the other changes under their present paths."""
    renames: list[Rename] = []
    for rename in reversed(_candidates(changes)):
        present = moved(rename.creation.path, [each.paths for each in reversed(renames)])
        if rename.creation.after and _inode_of(rename.creation.root, present) == rename.creation.after.digest:
            renames.append(rename)
    joined = list(changes)
    for rename in reversed(renames):
        joined = _joined(joined, rename)
    return renames, joined


def _candidates(changes: Sequence[LoggedChange]) -> list[Rename]:
    """A call renamed a folder if it removed one and made one with the same inode, and a file's name is in both."""
    folders = [change for change in changes if is_folder(change.path)]
    removals = {(each.call, each.before.digest): each for each in folders if each.before and not each.after}
    deleted = {(change.call, change.path) for change in changes if not change.after}
    renames: list[Rename] = []
    for creation in sorted(folders, key=lambda each: each.path.count("/")):
        removal = (
            removals.get((creation.call, creation.after.digest)) if creation.after and not creation.before else None
        )
        if not removal or removal.path == creation.path or removal.root != creation.root:
            continue
        if any(
            each.creation.call == creation.call and is_within(creation.path, each.creation.path) for each in renames
        ):
            continue
        inside = (each.path for each in changes if each.call == creation.call and not is_folder(each.path))
        back = [(creation.path, removal.path)]
        if any(is_within(path, creation.path) and (creation.call, moved(path, back)) in deleted for path in inside):
            renames.append(Rename(removal, creation))
    return sorted(renames, key=lambda rename: rename.creation.at)


def _joined(changes: Sequence[LoggedChange], rename: Rename) -> list[LoggedChange]:
    (old, new), call = rename.paths, rename.creation.call
    own = [change for change in changes if change.call == call]
    arrivals = {each.path: each for each in reversed(own) if is_within(each.path, new) and not each.before}
    departures = {moved(each.path, [(old, new)]): each for each in own if is_within(each.path, old) and not each.after}
    joined = []
    for change in changes:
        path = moved(change.path, [(old, new)])
        if departures.get(path) is change:
            if path not in arrivals:
                joined.append(replace(change, path=path))
        elif arrivals.get(path) is change and path in departures:
            departure = departures[path]
            doubt = change.doubt or departure.doubt
            joined.append(replace(departure, at=change.at, path=path, after=change.after, doubt=doubt))
        elif change.at <= rename.removal.at:
            sources = {moved(source, [(old, new)]): each for source, each in change.sources.items()}
            joined.append(replace(change, path=path, sources=sources))
        else:
            joined.append(change)
    return joined


def _inode_of(root: str, path: str) -> str:
    with suppress(OSError):
        if status := restoring.status_of(root, path):
            return str(status.st_ino) if os.path.isdir(path) else ""
    return ""
