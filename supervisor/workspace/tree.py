"""Tells what changed under one folder, and when, whether a tool or the shell changed it.

`Tree.look` is on the agent's path: it checks only what the kernel says was touched. All that grows with the size of the
tree is left to `Tree.work`, which runs in between: the first listing, the first reading of each file, and the scans
that stand in where notifications are missing or were lost.
"""

import heapq
import os
import time
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from supervisor.workspace import walking
from supervisor.workspace.ignoring import GENERATED_MARKS, GitIgnores, is_generated_file, is_generated_folder
from supervisor.workspace.notifications import Notifications
from supervisor.workspace.walking import IGNORED, NOT_YET_READ, Stamp, Version, is_settled, stamp_from, stamp_of

LOOK_SECONDS = 0.1
# Without notifications, a tree that scans faster than this is scanned at every look.
QUICK_SCAN_SECONDS = 0.02
MAX_FILES = 500_000
MAX_NAMED = 500
# Without notifications, the files that calls named last are checked at every look, however large the tree.
RECENT_NAMED = 20
BLOCK_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Change:
    root: str
    path: str
    before: Version | None
    after: Version | None
    at: int
    """When it happened, in nanoseconds since the epoch."""
    ignored: bool = False
    crlf: bool = False
    new_folder: str = ""
    """The topmost folder above it that was made while we watched."""
    moved_in: bool = False
    """Its content is older than this change: it was moved or unpacked from somewhere, or only its mode changed."""


class Seen(NamedTuple):
    stamp: int
    """A hash of the stamp, which takes far less memory."""
    version: Version
    settled: bool = True


DATA = Seen(0, Version(0, "", IGNORED))
UNKNOWN = Version(0, "", NOT_YET_READ)


@dataclass(slots=True)
class Folder:
    inherited: GitIgnores
    since: int
    """At the first listing, a file that changed after this time is a change."""
    weight: int = 1
    """Grows with the number of folders beside it and beside its parents. Light ones are listed first."""
    new_folder: str = ""
    is_new: bool = False
    """It was made while we watched, so all that it holds is new."""
    ignores: GitIgnores | None = None
    """None until it is listed."""
    ignore_stamp: Stamp | None = None
    stamp: Stamp | None = None
    inode: int = 0
    files: dict[str, Seen] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)


class Tree:
    """What is known of each file under a root. For one thread."""

    def __init__(
        self,
        root: Path,
        max_bytes: int,
        *,
        on_file: Callable[[str], None] = lambda path: None,
        on_content: Callable[[str, bytes], None] = lambda digest, content: None,
        skipped: Container[str] = (),
    ) -> None:
        """`on_file` hears of each file found and `on_content` of each content read, unless the file is ignored."""
        self.root = str(root.resolve())
        self._max_bytes, self._on_file, self._on_content, self._skipped = max_bytes, on_file, on_content, skipped
        self._started = self._complete_at = time.time_ns()
        self._folders = {self.root: Folder(GitIgnores.above(Path(self.root)), self._started)}
        self._file_count = 0
        self._changes: list[Change] = []
        self._named: dict[str, None] = {}
        self._outside: dict[str, Seen | None] = {}
        """Files that a call named and that lie in no folder of ours."""
        self._touched_folders: dict[str, None] = {}
        self._touched_files: dict[str, None] = {}
        self._unlisted = [(1, self.root)]
        self._unscanned: dict[str, None] = {}
        self._unread: list[tuple[int, str, str]] = []
        self._scan_is_quick = True
        self._notifications: Notifications | None = None
        with suppress(OSError):
            self._notifications = Notifications()
        self._missed_some = False

    @property
    def complete(self) -> bool:
        """Whether every change up to the last look has been found."""
        is_behind = self._unscanned and (self._missed_some or not self._notifications)
        return not (self._touched_folders or self._touched_files or self._unlisted or is_behind)

    def contains(self, path: str) -> bool:
        return f"{path}/".startswith(self.root.rstrip("/") + "/")

    def follows(self, folder: str) -> bool:
        self._list_down_to(folder)
        return folder in self._folders

    def look(self, named: Iterable[str] = (), *, wait: bool = False) -> None:
        """Finds the changes so far, or with a large backlog and no `wait` the first of them.

        `named` files are read now, even if they are ignored or outside the root.
        """
        began = time.time_ns()
        self._read_notifications()
        for path in named:
            self._name(path)
        if not self._notifications:
            self._touched_files.update(dict.fromkeys(list(self._named)[-RECENT_NAMED:]))
            self.scan()
        self._run(self._check_touched, LOOK_SECONDS)
        if not self._notifications and self._scan_is_quick:
            self._run(self._catch_up, QUICK_SCAN_SECONDS)
            self._scan_is_quick = self.complete or bool(self._unlisted)
        while wait and not self.complete:
            self._catch_up()
        if self.complete:
            self._complete_at, self._missed_some = began, False

    def scan(self) -> None:
        """Has every folder checked again, by later calls of `work`."""
        self._unscanned.update(dict.fromkeys(self._folders))

    def finish_scan(self) -> None:
        """Completes the scan under way, if it is the only way to learn of changes."""
        while not self._notifications and self._catch_up():
            pass

    def work(self, seconds: float, *, read: bool = True) -> bool:
        """Does some of what can wait, and says whether more is left. With `read`, that includes first readings."""
        return self._run(lambda: self._catch_up() or (read and self._read_next()), seconds)

    def take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def close(self) -> None:
        if self._notifications:
            self._notifications.close()
        self._notifications = None

    # The queues. Each step says whether there was anything to do.

    def _run(self, step: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while step():
            if time.monotonic() > deadline:
                return True
        return False

    def _check_touched(self) -> bool:
        if self._touched_folders:
            self._check_folder(self._touched_folders.popitem()[0])
        elif self._touched_files:
            self._check_file(self._touched_files.popitem()[0])
        else:
            return False
        return True

    def _catch_up(self) -> bool:
        if self._check_touched():
            return True
        if self._unlisted:
            self._check_folder(heapq.heappop(self._unlisted)[1])
        elif self._unscanned:
            self._check_folder(next(iter(self._unscanned)))
        else:
            return False
        return True

    def _read_next(self) -> bool:
        if not self._unread:
            return False
        _, folder, name = heapq.heappop(self._unread)
        seen = self._folders[folder].files.get(name) if folder in self._folders else None
        if seen and seen.version.unread == NOT_YET_READ:
            self._check_file(os.path.join(folder, name))
        return True

    def _read_notifications(self) -> None:
        for notification in self._notifications.read() if self._notifications else ():
            if notification is None:
                self._missed_some = True
                self.scan()
                continue
            folder, name, is_folder = notification
            path = os.path.join(folder, name)
            if is_folder:
                self._touched_folders.update({path: None, folder: None})
            elif name == ".gitignore" or name in GENERATED_MARKS:
                self._touched_folders[folder] = self._touched_files[path] = None
            elif name != ".git":
                self._touched_files[path] = None

    def _name(self, path: str) -> None:
        if ".git" in path.split("/"):
            return
        self._list_down_to(os.path.dirname(path))
        self._named.pop(path, None)
        self._named[path] = self._touched_files[path] = None
        if len(self._named) > MAX_NAMED:
            oldest = next(iter(self._named))
            del self._named[oldest]
            self._outside.pop(oldest, None)

    def _list_down_to(self, path: str) -> None:
        """Lists those of the folders above a file that we had not come to, or that are new."""
        for each in reversed((Path(path), *Path(path).parents)):
            parent = self._folders.get(str(each.parent))
            if parent and each.name not in parent.folders and os.path.isdir(each):
                self._check_folder(str(each.parent))
            if str(each) in self._folders and self._folders[str(each)].ignores is None:
                self._check_folder(str(each))

    # Folders.

    def _check_folder(self, path: str) -> None:
        self._unscanned.pop(path, None)
        if not (folder := self._folders.get(path)):
            return
        if not os.path.isdir(path) or os.path.realpath(path) != path:
            self._drop(path, deleted=True)
            return
        stamp, ignore_stamp = stamp_of(path), stamp_of(f"{path}/.gitignore")
        if stamp and (stamp, ignore_stamp) == (folder.stamp, folder.ignore_stamp):
            self._check_files(path, folder, folder.files)
            return
        self._watch(path)
        try:
            entries = walking.list_folder(path)
        except OSError:
            entries = None
        is_generated = entries and path != self.root and not GENERATED_MARKS.isdisjoint(entries.files | entries.folders)
        if not stamp or not entries or is_generated:
            self._drop(path, deleted=False)
            return
        self._take_listing(path, folder, entries, stamp, ignore_stamp)

    def _take_listing(
        self, path: str, folder: Folder, entries: walking.Entries, stamp: Stamp, ignore_stamp: Stamp | None
    ) -> None:
        is_first = folder.ignores is None
        if is_first and folder.is_new and entries.is_worktree:  # A checkout is nobody's edit.
            folder.is_new, folder.since = False, time.time_ns()
        ignores = folder.ignores
        if ignores is None or folder.stamp is None or ignore_stamp != folder.ignore_stamp:
            ignores = folder.inherited.plus(Path(path), Path(path, ".gitignore"))
        was_replaced = not is_first and folder.inode != stamp[3]
        folder.ignores, folder.ignore_stamp, folder.inode = ignores, ignore_stamp, stamp[3]
        folder.stamp = stamp if is_settled(stamp) else None
        folder.files.update(dict.fromkeys(entries.data - folder.files.keys(), DATA))
        if is_first and not folder.is_new:
            for name in entries.files - entries.data:
                self._add_old_file(path, folder, name, len(entries.files))
        else:
            self._check_files(path, folder, entries.files | folder.files.keys())
        for name in folder.folders - entries.folders:
            self._drop(os.path.join(path, name), deleted=True)
        known, folder.folders = folder.folders, entries.folders
        for name in entries.folders:
            is_new = folder.is_new if is_first else name not in known
            since = folder.since if is_first else time.time_ns()
            child = Folder(ignores, since, folder.weight * (len(entries.folders) + 1), folder.new_folder, is_new)
            self._offer_folder(os.path.join(path, name), child, was_replaced)

    def _offer_folder(self, path: str, folder: Folder, was_replaced: bool) -> None:
        if path in self._skipped or is_generated_folder(path) or folder.inherited.match(f"{path}/"):
            self._drop(path, deleted=False)
        elif known := self._folders.get(path):
            if was_replaced or known.inherited != folder.inherited:
                known.inherited, known.stamp = folder.inherited, None
                self._touched_folders[path] = None
        elif self._file_count < MAX_FILES:
            self._folders[path] = folder
            if folder.is_new:
                folder.new_folder = folder.new_folder or path
                self._touched_folders[path] = None
            else:
                heapq.heappush(self._unlisted, (folder.weight, path))

    def _drop(self, top: str, *, deleted: bool) -> None:
        paths = [top]
        for path in paths:
            if not (folder := self._folders.pop(path, None)):
                continue
            paths += [os.path.join(path, name) for name in folder.folders]
            files = {name: seen for name, seen in folder.files.items() if seen is not DATA}
            self._file_count -= len(files)
            at = self._time_of_removal(path) if deleted else 0
            for name, seen in files.items() if deleted else ():
                file = os.path.join(path, name)
                self._changes.append(Change(self.root, file, seen.version, None, at, _is_ignored(file, folder)))
        if deleted and (parent := self._folders.get(os.path.dirname(top))):
            parent.folders.discard(os.path.basename(top))

    def _watch(self, path: str) -> None:
        try:
            if self._notifications:
                self._notifications.watch(path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass  # Listing it fails too.
        except OSError:
            self.close()
            self.scan()

    # Files.

    def _add_old_file(self, parent: str, folder: Folder, name: str, siblings: int) -> None:
        path = os.path.join(parent, name)
        try:
            status = walking.file_status(path)
        except OSError:
            folder.files[name] = DATA
            return
        if not status:
            return
        self._file_count += 1
        ignored = _is_ignored(path, folder)
        if status.st_ctime_ns > folder.since:
            folder.files[name] = Seen(0, UNKNOWN)
            self._touched_files[path] = None
        else:
            version = Version(status.st_mode, "", IGNORED if ignored else NOT_YET_READ)
            folder.files[name] = Seen(hash(stamp_from(status)), version)
        if not ignored:
            self._on_file(path)
            # Small files in small folders are read first, so that data cannot take the room from the source.
            heapq.heappush(self._unread, (folder.weight * siblings * (status.st_size + BLOCK_BYTES), parent, name))

    def _check_files(self, parent: str, folder: Folder, names: Iterable[str]) -> None:
        """Only compares stamps. Reading is queued, so that a folder full of changes cannot hold up a look."""
        prefix = parent.rstrip("/") + "/"
        for name in names:
            seen = folder.files.get(name)
            if seen is DATA:
                continue
            with suppress(OSError):
                if seen and seen.settled and seen.stamp == hash(stamp_from(os.lstat(prefix + name))):
                    continue
            self._touched_files[prefix + name] = None

    def _check_file(self, path: str) -> None:
        parent, name = os.path.split(path)
        folder = self._folders.get(parent)
        if folder and folder.ignores:
            self._outside.pop(path, None)
            known = folder.files.get(name)
            now = self._compare(path, known, folder)
            if now:
                folder.files[name] = now
            else:
                folder.files.pop(name, None)
            self._file_count += bool(now) - bool(known)
        elif path in self._outside:
            self._outside[path] = self._compare(path, self._outside[path], None)
        elif path in self._named:
            self._outside[path] = self._compare(path, None, None, report=False)

    def _compare(self, path: str, known: Seen | None, folder: Folder | None, *, report: bool = True) -> Seen | None:
        """Reads the file, records a change if there is one, and gives what is now known."""
        try:
            status = walking.file_status(path)
        except (OSError, ValueError):
            return known
        ignored = _is_ignored(path, folder)
        before = known.version if known else None
        if not status:
            if known:
                self._changes.append(Change(self.root, path, before, None, self._time_of_removal(path), ignored))
            return None
        version, content = self._read(path, status, ignored)
        stamp = stamp_from(status)
        now = Seen(hash(stamp), version, content is None or is_settled(stamp))
        if not known and not ignored:
            self._on_file(path)
        if known and (known.version.unread or version.unread):
            is_same = known.stamp == now.stamp or (known is DATA and stamp[0] < self._started)
        else:
            is_same = before == version
        if report and not is_same:
            crlf = content is not None and b"\r\n" in content and b"\0" not in content
            # Agents often replace a file with a draft or a backup of their own, made a few calls earlier.
            moved_in = status.st_mtime_ns < (self._started if known else self._complete_at) - walking.CLOCK_TICK_NS
            new_folder = folder.new_folder if folder else ""
            # A file that came in a renamed folder keeps its old times, so it goes by the folder's.
            came_with_folder = new_folder and stamp[0] < self._complete_at
            at = self._plausible(((came_with_folder and stamp_of(new_folder)) or stamp)[0])
            self._changes.append(Change(self.root, path, before, version, at, ignored, crlf, new_folder, moved_in))
        return now

    def _read(self, path: str, status: os.stat_result, ignored: bool) -> tuple[Version, bytes | None]:
        if ignored and path not in self._named:
            return walking.unread_version(status, IGNORED), None
        version, content = walking.read_version(path, status, self._max_bytes)
        if content is not None and not ignored:
            self._on_content(version.digest, content)
        return version, content

    def _time_of_removal(self, path: str) -> int:
        stamps = (stamp_of(str(parent)) for parent in Path(path).parents)
        return self._plausible(next((stamp[0] for stamp in stamps if stamp), 0))

    def _plausible(self, file_time: int) -> int:
        """A file system's clock may be coarse or another machine's, but a change came after the last complete look."""
        return min(max(file_time, self._complete_at), time.time_ns())


def _is_ignored(path: str, folder: Folder | None) -> bool:
    if not folder or not folder.ignores:
        return True
    return is_generated_file(path.rpartition("/")[2]) or folder.ignores.match(path)
