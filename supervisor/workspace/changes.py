"""Follows the folders that a session's actors work in, credits each change to its author, and keeps the snapshots."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor.core.events import MAIN, Call, FileChange, Manifests, Outcome, Turn
from supervisor.core.recent import Recent
from supervisor.places import project_folders, state_folder
from supervisor.settings.schema import SnapshotSettings
from supervisor.workspace.authorship import EDITS, NEVER, Authorship, Writer, writer_for
from supervisor.workspace.manifests import ManifestReader
from supervisor.workspace.repository import head_of
from supervisor.workspace.rewind import writes_of_rewinds
from supervisor.workspace.snapshots import MEGABYTE, Recorder
from supervisor.workspace.tree import Change, Tree
from supervisor.workspace.walking import CLOCK_TICK_NS

# What a first call in a folder may wait for its files to be listed and saved. The rest follows in the background.
OPEN_SECONDS = 0.5
SLICE_SECONDS = 0.002
MAX_TREES = 32
MAX_CHANGES_A_TURN = 1_000
MAX_NAMED_A_CALL = 50


class Followed(NamedTuple):
    tree: Tree
    manifests: ManifestReader


class ChangeTracker:
    """The disk's side of a live session. For one thread; times are nanoseconds since the epoch."""

    def __init__(self, root: Path, session_id: str, settings: SnapshotSettings) -> None:
        self._root = str(root.resolve())
        self._max_bytes = settings.max_file_mb * MEGABYTE
        self._recorder = Recorder(session_id, settings) if settings.enabled else None
        self._authorship = Authorship()
        self._followed: dict[str, Followed] = {}
        self._skipped = {str(state_folder().resolve())}
        self._folders: Recent[str, tuple[str, str]] = Recent()
        """Each actor's working folder, and the root of the tree that holds it."""
        self._announced: Recent[tuple[str, str], None] = Recent(2_000)
        self._told: Manifests | None = None
        self._turn_ended_at = self._resumed_at = self._complete_at = time.time_ns()
        self._must_catch_up = False
        self._add_point(self._resumed_at - CLOCK_TICK_NS, "start")
        self._follow(self._root)

    @property
    def undo_is_on(self) -> bool:
        return self._recorder is not None and not self._recorder.has_failed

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
        """Those of the actor's tree, unless they are what was given last."""
        manifests = self._followed[self._place(actor)[1]].manifests.read()
        told, self._told = self._told, manifests
        return None if manifests == told else manifests

    def _place(self, actor: str) -> tuple[str, str]:
        places = (self._folders.get(each) for each in (actor, MAIN))
        return next((place for place in places if place and place[1] in self._followed), (self._root, self._root))

    def _root_for(self, folder: str) -> str:
        holders = [tree for tree in self._trees() if tree.contains(folder)]
        if not holders:
            return folder
        tree = max(holders, key=lambda tree: len(tree.root))
        checkout = project_folders(Path(folder))[-1]
        is_nested = tree.contains(str(checkout)) and (checkout / ".git").exists()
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
        self._followed[root] = Followed(tree, manifests)
        self._skipped.add(root)
        self._log(type="tree", root=root, head=head_of(Path(root)))
        tree.work(OPEN_SECONDS, read=not _holds_home(tree))
        manifests.take_baseline(is_launch=root == self._root)

    def _trees(self) -> list[Tree]:
        """The newest first, since that is where the work is."""
        return [each.tree for each in reversed(self._followed.values())]

    # Calls and turns.

    def begin_call(self, call: Call, actor: str, *, wait: bool = False) -> tuple[FileChange, ...]:
        """Gives what changed since the actor's last turn. With `wait`, nothing is left to be found later."""
        self._announced[actor, call.id] = None
        writer = writer_for(call, actor, *self._place(actor), time.time_ns())
        if writer or call.script:
            self._catch_up_with_user()
            self._look(_named_by([writer] if writer else []), wait=wait)
        if writer:
            writer.start -= 0 if self._is_complete() else CLOCK_TICK_NS
            self._authorship.begin(writer)
        return self._summary(self._authorship.peek(actor))

    def postpone_call(self, call: Call, actor: str) -> None:
        """The call waits for a hold to end."""
        if writer := self._authorship.running(actor, call.id):
            writer.start = NEVER

    def end_call(self, call_id: str, at: int) -> None:
        if self._authorship.end_call(call_id, at):
            self._look()

    def awaits_permission(self) -> None:
        """Looks now, so that what the user changes meanwhile is told apart from what the call will."""
        self._authorship.note_permission_prompt()
        self._look()

    def end_turn(self, turn: Turn, now: int, *, wait: bool = False) -> tuple[FileChange, ...] | None:
        """The actor's own changes. None if there are none so far, and some may still be found."""
        since = max(self._turn_ended_at, self._resumed_at)
        self._turn_ended_at = now
        for step in turn.steps:
            has_failed = step.call.kind in EDITS and step.outcome is Outcome.ERROR
            if (turn.actor, step.call.id) not in self._announced and not has_failed:
                self._begin_unannounced(step.call, turn.actor, since)
        writers = self._authorship.end_turn(turn.actor, turn.steps, now)
        if writers or wait:
            self._look(_named_by(writers), wait=wait)
        self._decide()
        changes = self._summary(self._authorship.take(turn.actor))
        return changes if changes or self._is_complete() else None

    def cut_short(self, actor: str, at: int) -> None:
        """No turn will come for the calls that the actor has made."""
        self._authorship.end_turn(actor, None, at)
        if self._authorship.has_writers:
            self._look(wait=actor == MAIN)
            self._decide()

    def _begin_unannounced(self, call: Call, actor: str, since: int) -> None:
        if writer := writer_for(call, actor, *self._place(actor), since):
            writer.announced = False
            self._authorship.begin(writer)

    # Holds and restore points.

    def settle(self, at: int) -> None:
        """Completes the snapshots, for the person who is about to look at them."""
        self._authorship.close_ended(at)
        self._look(wait=True)
        self._decide()
        if self._recorder:
            self._recorder.flush()

    def release(self, at: int) -> None:
        self._authorship.resume(at)
        self._resume(at)

    def mark_message(self, at: int) -> None:
        self._resume(at)
        self._add_point(at, "message")

    def mark_progress(self, summary: str, at: int) -> None:
        """`at` is when that turn ended."""
        self._add_point(at, "progress", summary)

    def _resume(self, at: int) -> None:
        """The user has had the tree. What they changed must be known before the agent's next call changes it again."""
        self._resumed_at, self._must_catch_up = at, True
        self._look()
        for tree in self._trees():
            tree.scan()  # Notifications miss what another machine writes to a shared folder.

    def _catch_up_with_user(self) -> None:
        if self._must_catch_up:
            for tree in self._trees():
                tree.finish_scan()
        self._must_catch_up = False

    def _add_point(self, at: int, cause: str, summary: str = "") -> None:
        heads = {root: head_of(Path(root)) for root in self._followed}
        self._log(type="point", at=at, cause=cause, summary=summary, heads=heads, folder=self._root)

    # Changes.

    def _is_complete(self) -> bool:
        return all(tree.complete for tree in self._trees())

    def _look(self, named: Iterable[str] = (), *, wait: bool = False) -> None:
        began, trees = time.time_ns(), self._trees()
        nearest_first = sorted(trees, key=lambda tree: -len(tree.root))
        launch_tree = self._followed[self._root].tree
        owners = {path: next((tree for tree in nearest_first if tree.contains(path)), launch_tree) for path in named}
        for tree in trees:
            tree.look([path for path, owner in owners.items() if owner is tree], wait=wait)
        self._authorship.undecided += self._without_rewinds([each for tree in trees for each in tree.take_changes()])
        if self._is_complete():
            self._complete_at = began

    def _without_rewinds(self, changes: list[Change]) -> list[Change]:
        if changes and self._recorder:
            with suppress(OSError, ValueError):
                ours = writes_of_rewinds(self._recorder.store, self._complete_at)
                return [change for change in changes if (change.path, change.after) not in ours]
        return changes

    def _decide(self) -> None:
        for change, writer in self._authorship.decide():
            self._log(
                type="change",
                at=change.at,
                actor=writer.actor,
                call=writer.call_id,
                root=change.root,
                path=change.path,
                before=change.before,
                after=change.after,
                ignored=change.ignored,
                new_folder=change.new_folder,
                moved_in=change.moved_in,
            )
        self._authorship.forget_before(self._complete_at)

    def _summary(self, changes: list[Change]) -> tuple[FileChange, ...]:
        """One for each file whose content is not what it was."""
        first = {change.path: change for change in reversed(changes)}
        summary = []
        for path, last in sorted({change.path: change for change in changes}.items()):
            before, after = (version.digest[:16] if version else "" for version in (first[path].before, last.after))
            if before != after or bool(first[path].before) != bool(last.after):
                summary.append(FileChange(path.removeprefix(self._root + "/"), after, before, last.crlf))
        return tuple(summary[:MAX_CHANGES_A_TURN])

    def _save(self, digest: str, content: bytes) -> None:
        if self._recorder:
            self._recorder.add_content(digest, content)

    def _log(self, **row: object) -> None:
        if self._recorder:
            self._recorder.add_row(row)


def _named_by(writers: list[Writer]) -> list[str]:
    """The files to read at once: those to be edited, and those that a command mentions inside its own tree."""
    named = []
    for writer in writers:
        inside = [path for path in writer.mentioned if path.startswith(writer.root + "/") and os.path.isfile(path)]
        named += [*writer.edited, *map(os.path.realpath, inside[:MAX_NAMED_A_CALL])]
    return named


def _holds_home(tree: Tree) -> bool:
    return tree.contains(os.path.realpath(os.path.expanduser("~")))
