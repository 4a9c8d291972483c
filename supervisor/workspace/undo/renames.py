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
from supervisor.workspace.undo.steps import Move, moved
from supervisor.workspace.versions import is_folder, is_within


class Rename(NamedTuple):
    removal: LoggedChange
    creation: LoggedChange

    @property
    def at(self) -> int:
        return self.creation.at

    @property
    def old(self) -> str:
        return self.removal.path

    @property
    def new(self) -> str:
        return self.creation.path

    @property
    def inode(self) -> str:
        return self.creation.after.digest if self.creation.after else ""

    def includes(self, change: LoggedChange) -> bool:
        """Says whether a change is a departure from the old name, or an arrival at the new one."""
        return change.call == self.creation.call and is_within(change.path, self.new if change.after else self.old)


class FollowedRenames(NamedTuple):
    renames: list[Rename]
    """These still stand, and can go back whole. The newest is first."""
    split: list[Rename]
    """These share a name with another folder, so their files go back one by one."""
    changes: list[LoggedChange]
    """These are the other changes, under their present paths."""


def follow_renames(changes: Sequence[LoggedChange], by_rewinds: Sequence[Move]) -> FollowedRenames:
    candidates = _candidates(changes)
    whole = _without_clashes(candidates, changes)
    events: list[Rename | Move] = [*whole, *by_rewinds]
    events.sort(key=lambda each: each.at)
    followed: list[Rename | Move] = []
    standing: list[Rename] = []
    for event in reversed(events):
        if isinstance(event, Rename):
            present = moved(event.new, [(each.old, each.new) for each in followed])
            if not _is_at(present, event):
                continue
            # A rewind may have moved it back. It stands if taking back the later ones leaves it where it put it.
            if moved(present, [(each.new, each.old) for each in standing]) == event.new:
                standing.append(event)
        followed.insert(0, event)
    split = [each for each in candidates if each not in whole and _is_at(each.new, each)]
    return FollowedRenames(_without_round_trips(standing), split, _under_present_paths(changes, followed))


def _under_present_paths(changes: Sequence[LoggedChange], events: Sequence[Rename | Move]) -> list[LoggedChange]:
    """A rewind's move counts only where we follow the rename that it took back."""
    names = [{event.old, event.new} for event in events if isinstance(event, Rename)]
    result = list(changes)
    for event in events:
        if isinstance(event, Rename):
            result = _joined(result, event)
        elif {event.old, event.new} in names:
            result = [_carried(change, event) for change in result]
    return result


def _without_clashes(renames: list[Rename], changes: Sequence[LoggedChange]) -> list[Rename]:
    """Leaves out a rename onto a folder that was deleted, and one whose old name the agent gave to a new folder.

    In either case two folders have to go back through one name. Leaving one out can make another clash.
    """
    folders = [each for each in changes if is_folder(each.path) and not any(one.includes(each) for one in renames)]
    deleted = {each.path for each in folders if not each.after}
    created = {each.path for each in folders if not each.before and os.path.isdir(each.path)}
    remaining = [
        rename
        for rename in renames
        if rename.new not in deleted
        and not (rename.old in created and _is_taken_by_another(rename))
        and not any(_is_circular(rename, other) for other in renames)
    ]
    return renames if remaining == renames else _without_clashes(remaining, changes)


def _is_taken_by_another(rename: Rename) -> bool:
    """The folder itself is at its old name if it was moved back, or if the disk ignores the case of the new one."""
    return str(os.stat(rename.old).st_ino) != rename.inode


def _is_circular(one: Rename, other: Rename) -> bool:
    """Says whether one call swapped two folders, by way of a name that we never saw."""
    return one.creation.call == other.creation.call and (one.old, one.new) == (other.new, other.old)


def _without_round_trips(renames: Sequence[Rename]) -> list[Rename]:
    remaining: list[Rename] = []
    for rename in renames:
        if remaining and (remaining[-1].old, remaining[-1].new) == (rename.new, rename.old):
            remaining.pop()
        else:
            remaining.append(rename)
    return remaining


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
    return renames


def _joined(changes: Sequence[LoggedChange], rename: Rename) -> list[LoggedChange]:
    old, new, call = rename.old, rename.new, rename.creation.call
    own = [change for change in changes if change.call == call]
    arrivals = {each.path: each for each in reversed(own) if is_within(each.path, new) and not each.before}
    departures = {moved(each.path, [(old, new)]): each for each in own if is_within(each.path, old) and not each.after}
    known = {each.before.digest for each in changes if each.before}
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
        elif arrivals.get(path) is change and change.moved_in and change.after and change.after.digest not in known:
            continue  # It was ignored under the old name, and goes back with its folder.
        else:
            joined.append(_carried(change, Move(rename.removal.at, old, new)))
    return joined


def _carried(change: LoggedChange, move: Move) -> LoggedChange:
    """Gives a change with the paths that it has after this move, if it came before that."""
    if change.at > move.at:
        return change
    paths = [(move.old, move.new)]
    sources = {moved(source, paths): fingerprint for source, fingerprint in change.sources.items()}
    return replace(change, path=moved(change.path, paths), sources=sources)


def _is_at(path: str, rename: Rename) -> bool:
    """Says whether the very folder that was renamed is at this path now."""
    with suppress(OSError):
        status = restoring.status_of(rename.creation.root, path)
        return bool(status and os.path.isdir(path) and str(status.st_ino) == rename.inode)
    return False
