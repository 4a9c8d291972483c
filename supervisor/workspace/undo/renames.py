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


def follow_renames(
    changes: Sequence[LoggedChange], by_rewinds: Sequence[Move]
) -> tuple[list[Rename], list[LoggedChange]]:
    """Gives the renames that still stand, the newest first, and the other changes under their present paths."""
    events: list[Rename | Move] = [*_candidates(changes), *by_rewinds]
    followed: list[Rename | Move] = []
    standing: list[Rename] = []
    for event in sorted(events, key=lambda each: each.at, reverse=True):
        if isinstance(event, Rename):
            present = moved(event.new, [(each.old, each.new) for each in followed])
            if not _is_at(present, event):
                continue
            # A rewind may have moved it back. It stands if taking back the later ones leaves it where it put it.
            if moved(present, [(each.new, each.old) for each in standing]) == event.new:
                standing.append(event)
        followed.insert(0, event)
    joined = list(changes)
    for event in followed:
        joined = _joined(joined, event) if isinstance(event, Rename) else [_carried(each, event) for each in joined]
    return _without_round_trips(standing), joined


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
        status, folder = restoring.status_of(rename.creation.root, path), rename.creation.after
        return bool(status and folder and os.path.isdir(path) and str(status.st_ino) == folder.digest)
    return False
