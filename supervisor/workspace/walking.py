"""Walks a project's own files, a bounded piece at a time, listing again only the folders that changed."""

import os
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from supervisor.workspace.ignoring import GENERATED_MARKS, GitIgnores, is_generated_file, is_generated_folder

Stamp = tuple[int, int, int, int]
"""Change time, modification time, size and inode: if these are equal, so is the content."""

MAX_ENTRIES = 100_000
MAX_FOLDER_ENTRIES = 5_000
# File systems keep coarse times, so two writes this close together may leave one stamp.
SETTLE_NS = 2_000_000_000
# Listing these under a home folder makes macOS ask the user for access.
PRIVATE_HOME_FOLDERS = ("Library", "Desktop", "Documents", "Downloads", "Pictures", "Movies", "Music")


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def is_settled(stamp: Stamp) -> bool:
    return abs(time.time_ns() - stamp[0]) > SETTLE_NS


@dataclass(frozen=True, slots=True)
class Listing:
    stamp: Stamp | None = None
    """None where the folder must be listed again next time."""
    ignore_stamp: Stamp | None = None
    inherited: GitIgnores | None = None
    ignores: GitIgnores = GitIgnores()  # noqa: RUF009
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    cut: bool = False

    @property
    def size(self) -> int:
        return len(self.files) + len(self.folders)


class Walker:
    """Paths are absolute strings: making a Path for each file would cost more than its stat call."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._ignores: GitIgnores | None = None
        self._private = {os.path.expanduser(f"~/{name}") for name in PRIVATE_HOME_FOLDERS}  # noqa: PTH111
        self._listings: dict[str, Listing] = {}
        self._entries = 0
        self._pending: deque[tuple[str, GitIgnores]] = deque()
        self._departed: list[str] = []
        self.complete = True

    def walk(self, deadline: float) -> Iterator[str]:
        """Every file, shallow ones first. What the last walk had no time for comes before the rest."""
        yield from self._drain(deadline)
        self.complete = not self._pending
        if self.complete:
            self._ignores = self._ignores or GitIgnores.above(self._root)
            self._pending.append((str(self._root), self._ignores))
            yield from self._drain(deadline)

    def covers(self, path: str) -> bool:
        listing = self._listings.get(path.rpartition("/")[0])
        return listing is not None and path in listing.files

    def take_departed(self) -> list[str]:
        """The files that earlier walks gave and that are now deleted or ignored."""
        departed, self._departed = self._departed, []
        return departed

    def _drain(self, deadline: float) -> Iterator[str]:
        while self._pending and time.monotonic() < deadline:
            listing = self._listing(*self._pending.popleft())
            self._pending.extend((folder, listing.ignores) for folder in listing.folders)
            self.complete &= not listing.cut
            yield from listing.files
        self.complete &= not self._pending

    def _listing(self, folder: str, inherited: GitIgnores) -> Listing:
        old = self._listings.get(folder) or Listing()
        stamp, ignore_stamp = stamp_of(folder), stamp_of(f"{folder}/.gitignore")
        same_ignores = old.inherited is inherited and old.ignore_stamp == ignore_stamp
        if same_ignores and stamp and old.stamp == stamp:
            return old
        ignores = old.ignores if same_ignores else inherited.plus(Path(folder), Path(folder, ".gitignore"))
        room = MAX_ENTRIES - self._entries + old.size
        files, folders, cut = self._list(
            folder, ignores, room, known={*old.files, *old.folders} if same_ignores else ()
        )
        new = Listing(
            stamp if stamp and is_settled(stamp) else None, ignore_stamp, inherited, ignores, files, folders, cut
        )
        self._replace(folder, old, new)
        return new

    def _list(
        self, folder: str, ignores: GitIgnores, room: int, known: set[str] | tuple[()]
    ) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
        try:
            with os.scandir(folder) as scan:
                entries = list(islice(scan, MAX_FOLDER_ENTRIES))
            if folder != str(self._root) and any(entry.name in GENERATED_MARKS for entry in entries):
                return (), (), False
            kept = [entry for entry in entries if entry.path in known or self._is_watched(entry, ignores)]
            files = tuple(entry.path for entry in kept[:room] if entry.is_file(follow_symlinks=False))
            folders = tuple(entry.path for entry in kept[:room] if entry.is_dir(follow_symlinks=False))
        except OSError:
            return (), (), False
        return files, folders, len(kept) > room or len(entries) == MAX_FOLDER_ENTRIES

    def _is_watched(self, entry: os.DirEntry[str], ignores: GitIgnores) -> bool:
        if entry.is_dir(follow_symlinks=False):
            return not (
                is_generated_folder(entry.path) or entry.path in self._private or ignores.match(f"{entry.path}/")
            )
        return not (is_generated_file(entry.name) or ignores.match(entry.path))

    def _replace(self, folder: str, old: Listing, new: Listing) -> None:
        self._listings[folder] = new
        self._entries += new.size - old.size
        self._departed += set(old.files).difference(new.files)
        gone = list(set(old.folders).difference(new.folders))
        while gone:
            listing = self._listings.pop(gone.pop(), None) or Listing()
            self._entries -= listing.size
            self._departed += listing.files
            gone += listing.folders
