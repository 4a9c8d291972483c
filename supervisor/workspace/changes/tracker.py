"""Follows the folders that a session's actors work in, says whose each change is, and has it recorded.

call ─► writes.py ─┐                  ┌─► credit.py ─► the rules
                   ├─► authorship.py ─┤
disk ─► tree.py ───┘                  └─► undo/recorder.py ─► diff and rewind
"""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from supervisor.core.events import MAIN, Call, FileChange, LostWork, Manifests, Outcome, Turn
from supervisor.core.recent import Recent
from supervisor.places import project_folders, state_folder
from supervisor.settings.schema import SnapshotSettings
from supervisor.workspace.changes.authorship import NEVER, Attribution, Authorship, Claim, Writer
from supervisor.workspace.changes.checkouts import Checkouts
from supervisor.workspace.changes.credit import Credit, Credits
from supervisor.workspace.changes.files import Change
from supervisor.workspace.changes.git_commands import GitEffect
from supervisor.workspace.changes.line_counts import SHORT_DIGEST, LineCounter
from supervisor.workspace.changes.losses import LossWatch
from supervisor.workspace.changes.tree import Tree
from supervisor.workspace.changes.writes import EDITS, writes_of
from supervisor.workspace.manifests import ManifestReader
from supervisor.workspace.repository import Repository
from supervisor.workspace.undo.kept import Kept
from supervisor.workspace.undo.log import COVERED, Cause, LoggedChange, Point, Row
from supervisor.workspace.undo.recorder import MEGABYTE, Recorder
from supervisor.workspace.versions import CLOCK_TICK_NS, SECOND_NS, is_within

# What a first call in a folder may wait for its files to be listed and saved. The rest follows in the background.
OPEN_SECONDS = 0.5
SLICE_SECONDS = 0.002
# For this long, the folders that a waiting call will write in are checked again and again.
RECHECK_NS = 10 * SECOND_NS
MAX_TREES = 32
MAX_CHANGES_A_TURN = 1_000
MAX_SAVED_AHEAD = 5_000


class FollowedTree(NamedTuple):
    tree: Tree
    manifests: ManifestReader


class ChangeTracker:
    """The disk's side of a live session. It is for one thread, and its times are nanoseconds since the epoch."""

    def __init__(self, root: Path, session_id: str, settings: SnapshotSettings) -> None:
        self._root = str(root.resolve())
        self._max_bytes = settings.max_file_mb * MEGABYTE
        self._recorder = Recorder(session_id, self._root, settings) if settings.enabled else None
        self._kept = Kept(session_id)
        self._authorship = Authorship()
        self._credits = Credits()
        self._lines = LineCounter(self._recorder.load if self._recorder else lambda digests: {})
        self._checkouts = Checkouts(self._record)
        self._losses = LossWatch(session_id, self._root, self._load)
        self._point_times: list[int] = []
        self._followed: dict[str, FollowedTree] = {}
        self._skipped = {str(state_folder().resolve())}
        self._folders: Recent[str, tuple[str, str]] = Recent()
        """Maps each actor to its working folder, and to the root of the tree that holds that."""
        self._announced: Recent[tuple[str, str], None] = Recent(2_000)
        self._told: Manifests | None = None
        self._turn_ended_at = self._resumed_at = self._complete_at = time.time_ns()
        self._follow(self._root)
        self._add_point(self._resumed_at - CLOCK_TICK_NS, Cause.START)

    @property
    def undo_is_on(self) -> bool:
        return self._recorder is not None and not self._recorder.is_off

    @property
    def has_changes(self) -> bool:
        """Says whether undo is on, and has recorded anything that a diff could show."""
        return self._recorder is not None and self._recorder.has_changes and self.undo_is_on

    def problems(self) -> set[str]:
        problems = {problem for each in self._followed.values() for problem in each.manifests.problems}
        return problems | {self._recorder.problem} - {""} if self._recorder else problems

    def work(self) -> bool:
        """Does a slice of what can wait, and says whether more is left."""
        saving = bool(self._recorder and self._recorder.wants_baseline)
        if self._recorder and self._recorder.is_behind:
            time.sleep(SLICE_SECONDS)
            return True
        # A home folder is no project, so only files that a call names are saved ahead there.
        return any(tree.work(SLICE_SECONDS, read=saving and not _holds_home(tree)) for tree in self._trees())

    def close(self) -> None:
        for actor in {MAIN, *self._authorship.actors()}:
            self.cut_short(actor, time.time_ns())
        for tree in self._trees():
            tree.close()
        if self._recorder:
            self._recorder.close()

    # Folders.

    def enter(self, actor: str, folder: str) -> None:
        """The actor works in this folder from now on."""
        folder = os.path.realpath(folder)
        if not Path(folder).is_dir():
            return
        root = self._root_for(folder)
        if root not in self._followed:
            self._follow(root)
        self._folders[actor] = folder, root

    def manifests(self, actor: str) -> Manifests | None:
        """Gives those of the actor's tree, unless they are what was given last."""
        manifests = self._followed[self._place(actor)[1]].manifests.read()
        told, self._told = self._told, manifests
        return None if manifests == told else manifests

    def _place(self, actor: str) -> tuple[str, str]:
        places = (self._folders.get(each) for each in (actor, MAIN))
        return next((place for place in places if place and place[1] in self._followed), (self._root, self._root))

    def _root_for(self, folder: str) -> str:
        tree = self._tree_around(folder)
        if not is_within(folder, tree.root):
            return folder
        checkout = project_folders(Path(folder))[-1]
        is_nested = is_within(str(checkout), tree.root) and (checkout / ".git").exists()
        self._look()
        return str(checkout) if is_nested and not tree.follows(str(checkout)) else tree.root

    def _follow(self, root: str) -> None:
        others = [each for each in self._followed if each != self._root]
        gone = [each for each in others if not Path(each).is_dir()]
        for old in gone or others[: max(0, len(others) + 1 - MAX_TREES)]:
            self._followed.pop(old).tree.close()
            self._skipped.discard(old)
        manifests = ManifestReader(Path(root))
        tree = Tree(Path(root), self._max_bytes, on_file=manifests.add, on_content=self._save, skipped=self._skipped)
        self._followed[root] = FollowedTree(tree, manifests)
        self._skipped.add(root)
        tree.work(OPEN_SECONDS, read=not _holds_home(tree))
        manifests.take_baseline(is_launch=root == self._root)

    def _trees(self) -> list[Tree]:
        """Gives the newest first, since that is where the work is."""
        return [each.tree for each in reversed(self._followed.values())]

    def _tree_around(self, path: str) -> Tree:
        """Gives the nearest tree that holds this path, or else the launch's."""
        holders = (tree for tree in self._trees() if is_within(path, tree.root))
        return max(holders, key=lambda tree: len(tree.root), default=self._followed[self._root].tree)

    def _repositories(self) -> list[Repository]:
        return [repository for tree in self._trees() for repository in tree.repositories()]

    # Calls and turns.

    def begin_call(self, call: Call, actor: str, *, wait: bool = False) -> tuple[FileChange, ...]:
        """Gives what changed since the actor's last turn. With `wait`, nothing is left to be found later."""
        now = time.time_ns()
        self._announced[actor, call.id] = None
        self._authorship.end_hooks(actor, now)
        writer = self._writer_for(call, actor, now)
        if writer and writer.checkout and writer.writes.git & GitEffect.DISCARDS:
            self._check(writer.checkout.repository.uncommitted()[:MAX_SAVED_AHEAD])
        if writer or call.script:
            self._look([writer] if writer else [], wait=wait)
        if writer:
            self._authorship.begin(writer)
        return self._summary(self._credits.peek(actor, self._authorship.undecided))

    def postpone_call(self, call: Call, actor: str) -> None:
        """The call waits for a hold to end."""
        for writer in self._authorship.running():
            if (writer.actor, writer.call_id) == (actor, call.id):
                writer.start = NEVER

    def end_call(self, call_id: str, at: int) -> None:
        for writer in self._authorship.running():
            if writer.call_id == call_id:
                writer.end = at
                self._checkouts.close(writer)
                self._look([writer])

    def poll(self, *, awaits_permission: bool = False) -> None:
        """Looks while the agent works or asks, so that someone's save is not taken for part of a call's write."""
        running = self._authorship.running()
        for writer in running:
            writer.asked_permission |= awaits_permission
        recent = [writer for writer in running if writer.start > time.time_ns() - RECHECK_NS]
        has_no_hooks = not self._announced
        if has_no_hooks or any(writer.writes.only_writes for writer in recent):
            self._look(recent)
        elif running and all(tree.is_notified for tree in self._trees()):
            self._look()
        self._check(_named_by(running))

    def end_turn(self, turn: Turn, now: int, *, wait: bool = False) -> tuple[FileChange, ...] | None:
        """Gives the actor's own changes. None means that there are none so far, and some may still be found."""
        since = max(self._turn_ended_at, self._resumed_at)
        self._turn_ended_at = now
        for step in turn.steps:
            has_failed = step.call.kind in EDITS and step.outcome is Outcome.ERROR
            if (turn.actor, step.call.id) not in self._announced and not has_failed:
                self._begin_unannounced(step.call, turn.actor, since)
        unseen = self._authorship.running()
        writers = self._authorship.end_turn(turn.actor, turn.steps, now)
        if writers or wait:
            self._look([each for each in writers if each in unseen or each.writes.is_edit], wait=wait)
        self._finish(writers, now)
        changes = self._with_lines(self._credits.take(turn.actor))
        return changes if changes or self._is_complete() else None

    def take_losses(self) -> list[LostWork]:
        found, self._losses.found = self._losses.found, []
        return found

    def cut_short(self, actor: str, at: int) -> None:
        """No turn will come for the calls that the actor has made."""
        writers = self._authorship.end_turn(actor, None, at)
        if self._authorship.has_writers:
            self._look(wait=actor == MAIN)
            self._finish(writers, at)

    def _writer_for(self, call: Call, actor: str, start: int) -> Writer | None:
        folder, root = self._place(actor)
        if not (writes := writes_of(call, folder, root)):
            return None
        writer = Writer(actor, call.id, root, writes, self._checkouts.open(writes, folder), start)
        for path in writer.fingerprints:
            if self._tree_around(path).covers(path):
                writer.fingerprints[path] = COVERED
        return writer

    def _begin_unannounced(self, call: Call, actor: str, since: int) -> None:
        if writer := self._writer_for(call, actor, since):
            writer.announced = False
            self._authorship.begin(writer)

    def _finish(self, writers: Sequence[Writer], at: int) -> None:
        for writer in writers:
            self._checkouts.close(writer)
        self._decide()
        if writers:
            self._follow_branch(at, is_new=any(writer.branched_in_place for writer in writers))

    # Holds and restore points.

    def settle(self, at: int) -> str:
        """Completes the snapshots for the person who is about to look at them. Gives the reason if it could not."""
        self._authorship.close_ended(at)
        self._look(wait=True)
        self._decide()
        return self._recorder.flush() if self._recorder else ""

    def release(self, at: int) -> None:
        self._authorship.resume(at)
        self._resume(at)

    def mark_message(self, at: int, summary: str = "") -> None:
        self._resume(at)
        self._add_point(at, Cause.MESSAGE, summary)
        self._lines.mark_message()

    def mark_progress(self, summary: str, at: int) -> None:
        """`at` is when that turn ended."""
        self._add_point(at, Cause.PROGRESS, summary)

    def _resume(self, at: int) -> None:
        self._resumed_at = at
        self._look(self._authorship.running())
        for tree in self._trees():
            tree.scan()  # Notifications miss what another machine writes to a shared folder.

    def _follow_branch(self, at: int, *, is_new: bool) -> None:
        """A change of branch is a restore point, since a rewind does not reach back past it."""
        branch = self._checkouts.new_branch(self._repositories())
        if branch is not None:
            self._add_point(at, Cause.NEW_BRANCH if is_new else Cause.CHECKOUT, branch)

    def _add_point(self, at: int, cause: Cause, summary: str = "") -> None:
        self._point_times.append(at)
        self._record(Point(at, cause, summary, self._checkouts.heads(self._repositories())))

    # Changes.

    def _is_complete(self) -> bool:
        return all(tree.complete for tree in self._trees())

    def _look(self, writers: Sequence[Writer] = (), *, wait: bool = False) -> None:
        """Finds what has changed. What these calls are there to write is looked at in any case."""
        began, named, folders = time.time_ns(), _named_by(writers), _folders_of(writers)
        for tree in self._trees():
            own_folders = [] if _holds_home(tree) else [path for path in folders if self._tree_around(path) is tree]
            tree.look([path for path in named if self._tree_around(path) is tree], own_folders, wait=wait)
        self._collect()
        if self._is_complete():
            self._complete_at = began

    def _check(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._tree_around(path).check(path)
        self._collect()

    def _collect(self) -> None:
        changes = [change for tree in self._trees() for change in tree.take_changes()]
        if changes:
            with suppress(OSError, ValueError):
                rewinds = self._kept.writes(since=self._complete_at)
                changes = [
                    change
                    for change in changes
                    if not (rewinds.explain(change.path, change.after) or rewinds.moved_with_folder(change.path))
                ]
        self._authorship.undecided += changes

    def _decide(self) -> None:
        attributions = self._authorship.decide()
        self._credits.add(attributions)
        if attributions:
            earliest = min((each.change.at for each in attributions if each.writers), default=NEVER)
            self._losses.add(attributions, point=sum(at < earliest for at in self._point_times))
        while self._checkouts.dropped_stashes:
            self._losses.add_dropped_stash(*self._checkouts.dropped_stashes.pop())
        for attribution in attributions:
            if attribution.doubt is not None:
                self._record(_logged(attribution))
        self._authorship.forget_before(self._complete_at)

    def _summary(self, changes: list[Change]) -> tuple[FileChange, ...]:
        """Gives one change for each file whose content is not what it was."""
        first = {change.path: change for change in reversed(changes)}
        summary = []
        for path, last in sorted({change.path: change for change in changes}.items()):
            before, after = (
                version.digest[:SHORT_DIGEST] if version else "" for version in (first[path].before, last.after)
            )
            if before != after or bool(first[path].before) != bool(last.after):
                summary.append(FileChange(path.removeprefix(self._root + "/"), after, before, last.crlf))
        return tuple(summary[:MAX_CHANGES_A_TURN])

    def _with_lines(self, credited: list[Credit]) -> tuple[FileChange, ...]:
        """Sums up an actor's changes, with the lines of those that are certainly its own."""
        summary = self._summary([credit.change for credit in credited])
        lines = self._lines.count_own(credited)
        own = {credit.change.path for credit in credited if credit.is_certain or credit.is_edit}
        paths = {change.path: os.path.join(self._root, change.path) for change in summary}
        return tuple(
            replace(change, is_unsure=paths[change.path] not in own, lines_since=lines.get(paths[change.path], {}))
            for change in summary
        )

    def measure(self, names: Iterable[str]) -> tuple[FileChange, ...]:
        """Says what the files and folders that a rewind has put back hold now."""
        measured = self._lines.measure([os.path.join(self._root, name) for name in names], self._max_bytes)
        return tuple(replace(change, path=change.path.removeprefix(self._root + "/")) for change in measured)

    def _save(self, digest: str, content: bytes) -> None:
        self._lines.add_content(digest, content)
        if self._recorder:
            self._recorder.add_content(digest, content)

    def _load(self, digest: str) -> bytes:
        return self._recorder.load([digest]).get(digest, b"") if self._recorder else b""

    def _record(self, row: Row) -> None:
        if self._recorder:
            self._recorder.add_row(row)


def _logged(attribution: Attribution) -> LoggedChange:
    change, writer = attribution.change, attribution.writers[0]
    return LoggedChange(
        at=change.at,
        call=writer.call_id,
        root=change.root,
        path=change.path,
        before=change.before,
        after=change.after,
        doubt=attribution.doubt or "",
        named=attribution.claim is Claim.NAMES_IT,
        owner=change.owner,
        ignored=change.ignored,
        moved_in=change.moved_in or (writer.writes.moves_unknown and change.after is not None),
        stashed=bool(writer.writes.git & GitEffect.STASHES),
        sources={path: writer.fingerprints[path] for path in writer.sources_of(change)},
    )


def _named_by(writers: Sequence[Writer]) -> list[str]:
    """Lists what to read at once: the files to be edited, and what a command writes inside its own tree."""
    return [
        path.rstrip("/")
        for writer in writers
        for path in writer.writes.targets
        if writer.writes.is_edit or is_within(path, writer.root)
    ]


def _folders_of(writers: Sequence[Writer]) -> list[str]:
    swept = [folder for writer in writers if writer.writes.only_writes for folder in writer.writes.sweeps]
    return [*swept, *filter(os.path.isdir, _named_by(writers))]


def _holds_home(tree: Tree) -> bool:
    return is_within(os.path.realpath(os.path.expanduser("~")), tree.root)
