"""Compares files with what was last known of them, for `tree.py`, which says which folders there are.

Two writes between two checks of a file look like one. So each change says when its file was last seen unchanged.
"""

import heapq
import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from supervisor.workspace import versions
from supervisor.workspace.changes.ignoring import IgnoreRules
from supervisor.workspace.versions import FolderListing, Owner, Stamp, Version, owner_from, stamp_from, stamp_of

MAX_NAMED = 500
BLOCK_BYTES = 4096
READINGS = 4


@dataclass(frozen=True, slots=True)
class Change:
    """One file or folder that differs from when it was last seen. Times are nanoseconds since the epoch."""

    root: str
    path: str
    before: Version | None
    after: Version | None
    seen_at: int
    """At this time it was still as in `before`."""
    at: int
    """At this time it was last written."""
    owner: Owner | None = None
    """This is who owned it before."""
    ignored: bool = False
    crlf: bool = False
    moved_in: bool = False
    """Its content is older than this change: it was moved or unpacked from somewhere."""


class SeenFile(NamedTuple):
    stamp: int
    """This is a hash of the stamp, which takes far less memory."""
    version: Version
    owner: Owner
    settled: bool = True


@dataclass(slots=True)
class Folder:
    rules: IgnoreRules
    checked_at: int
    """Its files were as we know them at this time. At the first listing, a file that is newer is a change."""
    weight: int = 1
    """This grows with the number of folders beside it and beside its parents. Light ones are listed first."""
    appeared_at: int = 0
    """This is set if it was made or moved here while we watched, so that all that it holds is new."""
    version: Version | None = None
    """This is None until it is listed."""
    owner: Owner | None = None
    stamp: Stamp | None = None
    ignore_stamp: Stamp | None = None
    has_new_rules: bool = False
    files: dict[str, SeenFile] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)


class FileChecker:
    """Reads the files that may have changed, and collects the changes."""

    def __init__(
        self,
        root: str,
        folders: Mapping[str, Folder],
        max_bytes: int,
        on_file: Callable[[str], None],
        on_content: Callable[[str, bytes], None],
    ) -> None:
        self.changes: list[Change] = []
        self.count = 0
        self.complete_at = time.time_ns()
        """Every change before this time has been found."""
        self.touched: dict[str, int] = {}
        """Maps each file that waits for a check to the time when it was last seen unchanged."""
        self.touched_folders: dict[str, None] = {}
        self.named: dict[str, int] = {}
        """Maps each file that a call named to the time of its last check."""
        self.unread: list[tuple[int, str, str]] = []
        self._root, self._folders, self._max_bytes = root, folders, max_bytes
        self._on_file, self._on_content = on_file, on_content
        self._started = self.complete_at
        self._uncovered: dict[str, SeenFile | None] = {}
        """Holds the named files that are ignored, or outside the root."""

    def seen_at(self, path: str) -> int:
        folder = self._folders.get(os.path.dirname(path))
        return max(self.complete_at, folder.checked_at if folder else 0, self.named.get(path, 0))

    def touch(self, path: str) -> None:
        if path not in self.touched:
            self.touched[path] = self.seen_at(path)

    def touch_unread(self, parent: str, folder: Folder) -> None:
        for name, seen in folder.files.items():
            if seen.version.unread == versions.NOT_YET_READ:
                self.touch(os.path.join(parent, name))

    def touch_changed(self, parent: str, folder: Folder, names: Iterable[str]) -> None:
        """Only compares stamps. Reading is queued, so that a folder full of changes cannot hold up a look."""
        prefix = parent.rstrip("/") + "/"
        for name in names:
            seen = folder.files.get(name)
            with suppress(OSError):
                if seen and seen.settled and seen.stamp == hash(stamp_from(os.lstat(prefix + name))):
                    continue
            self.touch(prefix + name)

    def check_next(self) -> bool:
        """Checks one touched file, and says whether there was one."""
        if not self.touched:
            return False
        self._check(*self.touched.popitem())
        return True

    def read_next(self) -> bool:
        """Reads one file for the first time, and says whether there was one."""
        if not self.unread:
            return False
        _, parent, name = heapq.heappop(self.unread)
        seen = self._folders[parent].files.get(name) if parent in self._folders else None
        if seen and seen.version.unread == versions.NOT_YET_READ:
            self._check_now(os.path.join(parent, name))
        return True

    def check_named(self, path: str) -> None:
        self.named[path] = self.named.pop(path, 0)
        self._check_now(path)
        if len(self.named) > MAX_NAMED:
            oldest = next(iter(self.named))
            del self.named[oldest]
            self._uncovered.pop(oldest, None)

    def add_old(self, parent: str, folder: Folder, name: str, siblings: int) -> None:
        """Takes note of a file that was there before we came to its folder."""
        path = os.path.join(parent, name)
        try:
            status = versions.file_status(path)
        except OSError:
            return
        if not status:
            return
        self.count += 1
        has_changed = status.st_ctime_ns > folder.checked_at
        stamp = 0 if has_changed else hash(stamp_from(status))
        folder.files[name] = SeenFile(stamp, Version(status.st_mode, "", versions.NOT_YET_READ), owner_from(status))
        if has_changed:
            self.touch(path)
        self._on_file(path)
        # Small files in small folders are read first, so that data cannot take the room from the source.
        heapq.heappush(self.unread, (folder.weight * siblings * (status.st_size + BLOCK_BYTES), parent, name))

    def add_removal(self, path: str, version: Version, owner: Owner | None, removed_at: int) -> None:
        """Records that a file or a folder went with the folder around it."""
        seen_at = self.touched.pop(path, None) or self.seen_at(path)
        self.changes.append(Change(self._root, path, version, None, seen_at, plausible(removed_at, seen_at), owner))

    def _check_now(self, path: str) -> None:
        self.touch(path)
        self._check(path, self.touched.pop(path))

    def _check(self, path: str, seen_at: int) -> None:
        began = time.time_ns()
        parent, name = os.path.split(path)
        folder = self._folders.get(parent)
        if folder and folder.version and not _is_ignored(parent, folder, name):
            known = folder.files.pop(name, None)
            if now := self._compare(path, known, seen_at, folder):
                folder.files[name] = now
            self.count += bool(now) - bool(known)
        elif path in self.named:
            self._uncovered[path] = self._compare(path, self._uncovered.get(path), seen_at, None)
        if path in self.named:
            self.named[path] = began

    def _compare(self, path: str, known: SeenFile | None, seen_at: int, folder: Folder | None) -> SeenFile | None:
        """Reads the file, records any change, and gives what is now known. With no folder, the file is ignored."""
        try:
            reading = self._read(path)
        except (OSError, ValueError):
            return known
        before, owner = (known.version, known.owner) if known else (None, None)
        if not reading:
            if known:
                at = plausible(time_of_removal(path), seen_at)
                self.changes.append(Change(self._root, path, before, None, seen_at, at, owner, ignored=not folder))
            return None
        status, version, content = reading
        stamp = stamp_from(status)
        now = SeenFile(hash(stamp), version, owner_from(status), content is None or versions.is_settled(stamp))
        if folder and content is not None:
            self._on_content(version.digest, content)
        if folder and not known:
            self._on_file(path)
        is_first_sight = not folder and path not in self._uncovered
        if not is_first_sight and _differs(known, now):
            crlf = content is not None and b"\r\n" in content and b"\0" not in content
            # Agents often replace a file with a draft or a backup of their own, made a few calls earlier.
            is_old = status.st_mtime_ns < (self._started if known else seen_at) - versions.CLOCK_TICK_NS
            has_new_content = not before or before.digest != version.digest
            moved_in = is_old and has_new_content and not stat.S_ISLNK(status.st_mode)
            at = plausible(max(stamp[0], folder.appeared_at if folder else 0), seen_at)
            change = Change(self._root, path, before, version, seen_at, at, owner, not folder, crlf, moved_in)
            self.changes.append(change)
        return now

    def _read(self, path: str) -> tuple[os.stat_result, Version, bytes | None] | None:
        """Reads the file, if there is one. A write can overtake a reading, so one that fails is begun again."""
        reading = None
        for _ in range(READINGS):
            status = versions.file_status(path)
            if not status:
                return None
            if not versions.is_spelled_so(path):
                self.touched_folders[os.path.dirname(path)] = None  # Its listing has the name that the disk keeps.
                return None
            version, content = versions.read_version(path, status, self._max_bytes)
            reading = status, version, content
            if version.unread != versions.UNREADABLE:
                break
        return reading


def time_of_removal(path: str) -> int:
    """Gives the last change of the nearest folder that is left, which is no earlier than the removal."""
    stamps = (stamp_of(str(parent)) for parent in Path(path).parents)
    return next((stamp[0] for stamp in stamps if stamp), 0)


def plausible(file_time: int, seen_at: int) -> int:
    """A file system's clock may be coarse or another machine's, but a change came after its file was last seen."""
    return min(max(file_time, seen_at), time.time_ns())


def _is_ignored(parent: str, folder: Folder, name: str) -> bool:
    if name in folder.files and not folder.has_new_rules:
        return False
    if name not in folder.ignored and not os.path.isdir(os.path.join(parent, name)):
        folder.ignored |= folder.rules.ignored(parent, FolderListing({name}, set(), False))
    return name in folder.ignored


def _differs(known: SeenFile | None, now: SeenFile) -> bool:
    if known and (known.version.unread or now.version.unread):
        return known.stamp != now.stamp
    return not known or known.version != now.version
