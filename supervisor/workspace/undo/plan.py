"""Works out what a rewind would do, from the log and from what is on the disk now. Nothing is written here.

A file goes back along the agent's latest changes to it, for as long as each begins where the one before it ended and
the last ends in what is there now. A break is someone else's change, and the way back stops there.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from supervisor.workspace.repository import Repository
from supervisor.workspace.undo import restoring
from supervisor.workspace.undo.kept import RewindWrites
from supervisor.workspace.undo.log import COVERED, LoggedChange
from supervisor.workspace.undo.renames import Rename
from supervisor.workspace.undo.steps import Action, UndoStep, name_in
from supervisor.workspace.versions import IGNORED, SECOND_NS, Version, digest_of, fingerprint_of, is_folder, is_within

CHANGED_SINCE = "someone else, or git, has changed it since"
FOLDER_GONE = "its project folder is gone"
AS_LAST_SAVED = "as it was after a change that may not be the agent's"
ONLY_COPY = "it may be the only copy of something older"
NEEDS_ANOTHER = "it took over the content of a file that is not put back"
NOT_SAVED = "the snapshots had no room for its earlier content"
NAME_TAKEN = "its earlier name is taken"
SPLIT = "two folders have had one name, so only the listed files go back, and ignored ones stay here"
TWO_SESSIONS = "another session's agent was writing files at the same time"
# Two sessions that see one write give it times that are no further apart than this.
SAME_WRITE_NS = 5 * SECOND_NS
EMPTY_DIGEST = digest_of(b"")


def without_other_sessions(changes: Iterable[LoggedChange], theirs: Iterable[LoggedChange]) -> list[LoggedChange]:
    """Where two sessions logged one change, it belongs to the one with the better evidence."""
    rivals = defaultdict(list)
    for change in theirs:
        if not change.doubt:
            rivals[change.path, change.after].append(change)
    ours = []
    for change in changes:
        same = [
            each for each in rivals.get((change.path, change.after), ()) if abs(each.at - change.at) < SAME_WRITE_NS
        ]
        is_named_by_them = any(each.named for each in same)
        if not same or (change.named and not change.doubt and not is_named_by_them):
            ours.append(change)
        elif not change.doubt and change.named == is_named_by_them:
            ours.append(replace(change, doubt=TWO_SESSIONS))
    return ours


class Planner:
    """Makes the steps for the changes since one restore point."""

    def __init__(
        self, folder: str, changes: Iterable[LoggedChange], saved_among: Callable[[set[str]], set[str]]
    ) -> None:
        """`folder` is the session's, which names are relative to."""
        self._folder = folder
        self._chains: dict[str, list[LoggedChange]] = defaultdict(list)
        self._holders: dict[str, list[LoggedChange]] = defaultdict(list)
        """Maps each content to the changes that replaced it."""
        for change in changes:
            self._chains[change.path].append(change)
            if change.before and change.before.has_content and not change.ignored:
                self._holders[change.before.digest].append(change)
        self._saved = saved_among(set(self._holders))

    def net_steps(self) -> list[UndoStep]:
        """Describes the logged changes to files as they were made, whatever has become of them since."""
        steps = (self._step_for(chain) for path, chain in sorted(self._chains.items()) if not is_folder(path))
        return [step for step in steps if step.before != step.after]

    def steps(self, rewinds: RewindWrites, renames: Sequence[Rename] = ()) -> list[UndoStep]:
        """Gives the files by name, then the renamed folders with the newest first, and then the other folders."""
        chains = sorted(self._chains.items())
        files = [step for path, chain in chains if not is_folder(path) and (step := self._file_step(chain, rewinds))]
        restored = {step.path for step in files if step.before and step.action is not Action.NOT_COVERED}
        steps = [*(self._with_origins(step, restored) for step in files), *self._rename_steps(renames)]
        inside: dict[str, list[str]] = defaultdict(list)
        for step in steps:
            for parent in {*Path(step.path).parents, *Path(step.old_path).parents}:
                inside[f"{parent}/"].append(step.path)
        folders = (self._folder_step(chain, inside[path]) for path, chain in chains if is_folder(path))
        return [*steps, *filter(None, folders)]

    def left_behind(self, split: Sequence[Rename]) -> Iterable[UndoStep]:
        """Names each renamed folder that cannot go back whole, if it holds a file that the log does not know."""
        for rename in split:
            paths = (os.path.join(parent, name) for parent, _, names in os.walk(rename.new) for name in names)
            if any(path not in self._chains for path in paths):
                name = name_in(self._folder, rename.new)
                step = UndoStep(name, rename.creation.root, rename.new, None, None, Action.LEAVE, old_path=rename.old)
                yield step.left(SPLIT)

    def _file_step(self, chain: list[LoggedChange], rewinds: RewindWrites) -> UndoStep | None:
        last = chain[-1]
        if last.ignored or (last.after and last.after.unread):
            step = self._step_for(chain)
            return step if step.before != step.after else None
        present = restoring.read(last.root, last.path)[0]
        run = _run_that_ends_in(present, chain, rewinds)
        if not run:
            own = [change for change in chain if not change.doubt]
            if not os.path.isdir(last.root):
                return self._overtaken(own, FOLDER_GONE)
            is_put_back = rewinds.explain(last.path, present) or present in (change.before for change in chain)
            return None if is_put_back else self._overtaken(own, CHANGED_SINCE)
        certain = list(takewhile(lambda change: not change.doubt, run))
        taken = certain if certain and certain[-1].before != present else run
        step = self._step_for(taken[::-1])
        if step.before == step.after:
            return None
        stops_short = step.action is Action.RESTORE and step.before != chain[0].before
        return replace(step, reason=AS_LAST_SAVED) if stops_short else step

    def _overtaken(self, changes: Sequence[LoggedChange], reason: str) -> UndoStep | None:
        """Describes the agent's changes to a file that is no longer as the agent left it."""
        is_change = changes and changes[0].before != changes[-1].after
        return self._step_for(changes).left(reason) if is_change else None

    def _step_for(self, changes: Sequence[LoggedChange]) -> UndoStep:
        first, last = changes[0], changes[-1]
        before, after = first.before, last.after
        step = UndoStep(name_in(self._folder, last.path), last.root, last.path, before, after, Action.LEAVE).picked()
        step = replace(step, owner=first.owner)
        unread = [version.unread for version in (before, after) if version and version.unread]
        if first.ignored or last.ignored:
            return step.left(IGNORED, Action.NOT_COVERED)
        if unread:
            return step.left(unread[0], Action.NOT_COVERED)
        if before and before.has_content and before.digest not in self._saved:
            return step.left(NOT_SAVED, Action.NOT_COVERED)
        doubts = [change.doubt for change in changes if change.doubt]
        return step.left(doubts[-1], Action.UNSURE) if doubts else step

    def _with_origins(self, step: UndoStep, restored: Collection[str]) -> UndoStep:
        """A file that took over older content goes only if that content goes back to where it was."""
        if not step.after or not (step.can_rewind or step.action is Action.UNSURE):
            return step
        origins = self._lost_origins(step.path, restored, visited=set())
        if origins is not None:
            return replace(step, needs=tuple(sorted(origins - {step.path})))
        # Where it also replaced something, either choice takes content out of the tree, so the choice is the user's.
        return step.left(ONLY_COPY, Action.UNSURE if step.before else Action.LEAVE)

    def _lost_origins(self, path: str, restored: Collection[str], visited: set[str]) -> set[str] | None:
        """Gives the files whose earlier content may now be only at this path, or None if one cannot be put back."""
        visited.add(path)
        origins: set[str] = set()
        for change in self._chains[path]:
            holders = self._earlier_holders(change)
            if holders:
                origins |= {each for each in holders - {path} if change.moved_in or self._was_deleted(each)}
            elif change.moved_in:
                return None
            else:
                origins |= {source for source, earlier in change.sources.items() if self._is_lost(source, earlier)}
        needed = {origin for origin in origins if origin in restored}
        for origin in origins - visited:
            chain = self._chains.get(origin)
            if not chain or chain[0].ignored:
                return None
            if (
                chain[0].before
                and origin not in restored
                and restoring.read(chain[0].root, origin)[0] != chain[0].before
            ):
                return None
            if (further := self._lost_origins(origin, restored, visited)) is None:
                return None
            needed |= further
        return needed

    def _earlier_holders(self, change: LoggedChange) -> set[str]:
        """Gives the covered files that had this change's new content before it did."""
        if not change.after or (change.after.digest == EMPTY_DIGEST and not change.moved_in):
            return set()
        holders = self._holders.get(change.after.digest, ())
        # The two halves of a move get their times from different places, so within one call either may be first.
        return {
            each.path
            for each in holders
            if each.at < change.at or (each.call == change.call and each.path != change.path)
        }

    def _was_deleted(self, path: str) -> bool:
        return any(not change.after for change in self._chains[path])

    def _is_lost(self, source: str, fingerprint: str) -> bool:
        if fingerprint == COVERED:
            return source in self._chains or not os.path.lexists(source)
        return fingerprint_of(source) != fingerprint

    def _rename_steps(self, renames: Sequence[Rename]) -> Iterable[UndoStep]:
        for index, (removal, creation) in enumerate(renames):
            name = name_in(self._folder, creation.path)
            step = UndoStep(name, creation.root, creation.path, None, None, Action.MOVE_BACK, old_path=removal.path)
            is_freed_first = any(is_within(removal.path, later.new) for later in renames[:index])
            if not is_freed_first and _is_taken(removal.root, removal.path):
                yield step.left(NAME_TAKEN)
            elif doubt := creation.doubt or removal.doubt:
                yield step.left(doubt, Action.UNSURE)
            else:
                yield step

    def _folder_step(self, chain: list[LoggedChange], inside: Sequence[str]) -> UndoStep | None:
        """A folder that was made or removed goes with the files in it. It is listed only if it has none."""
        first, last = chain[0], chain[-1]
        before, after = (Version(each.mode, "") if each else None for each in (first.before, last.after))
        present = restoring.read(last.root, last.path)[0]
        if present == before or (present != after and not (before and inside and not present)):
            return None
        step = replace(self._step_for(chain), before=before, after=present)
        if inside and not (before and present):
            return replace(step.picked(), goes_with=tuple(inside))
        holds_files = not before and any(files for _, _, files in os.walk(last.path))
        return step if step.can_rewind and not holds_files else None


def repositories_of(steps: Iterable[UndoStep]) -> list[Repository]:
    """Lists the checkouts that hold these paths."""
    found = map(Repository.around, {os.path.dirname(step.path.rstrip("/")) for step in steps})
    return list({repository.top: repository for repository in found if repository}.values())


def with_obstacles(steps: Sequence[UndoStep], staying: Collection[str] = ()) -> list[UndoStep]:
    """A file that stays can keep others from moving, so this repeats until no more do."""
    removed = {step.path for step in steps if step.action is Action.REMOVE}
    all_staying = {*staying, *(step.path for step in steps if not step.can_rewind)}
    checked = []
    for step in steps:
        reason = ""
        if step.action is Action.RESTORE and not is_folder(step.path):
            reason = restoring.obstacle(step.root, step.path, removed)
        if step.can_rewind and not all_staying.isdisjoint(step.needs):
            reason = NEEDS_ANOTHER
        checked.append(step.left(reason) if reason else step)
    return checked if checked == list(steps) else with_obstacles(checked, staying)


def _run_that_ends_in(version: Version | None, chain: list[LoggedChange], rewinds: RewindWrites) -> list[LoggedChange]:
    """Gives the changes that led to this version with no break, the newest first."""
    run = []
    for change in reversed(chain):
        was_popped = change.stashed and change.before == version
        if change.after == version:
            run.append(change)
            version = change.before
        elif not was_popped and not rewinds.explain(change.path, version):
            break
    return run


def _is_taken(root: str, path: str) -> bool:
    try:
        return restoring.status_of(root, path) is not None
    except OSError:
        return True
