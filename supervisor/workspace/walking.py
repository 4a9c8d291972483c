"""Reads one folder or one file of a project. Paths are strings: a Path for each file would cost more than its stat."""

import hashlib
import os
import stat
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

Stamp = tuple[int, int, int, int]
"""Change time, modification time, size and inode: if these are equal, so is the content."""

# More files than this with one extension in one folder are data.
MAX_ALIKE = 5_000
# File systems keep coarse times, so two writes this close together may leave one stamp.
SETTLE_NS = 2_000_000_000
# A file's time comes from a clock that may lag ours by a tick.
CLOCK_TICK_NS = 10_000_000

IGNORED = "it is ignored, or outside the project"
TOO_LARGE = "it is too large"
UNREADABLE = "it could not be read"
NOT_YET_READ = "it changed before its earlier content was saved"


class Version(NamedTuple):
    """One state of a file or a link. Where a version is optional, None means that there is no such file."""

    mode: int
    digest: str
    """The id that git gives this content. For content that was not read, a digest of the file's stamp."""
    unread: str = ""
    """Why the content was not read, if it was not."""


class Entries(NamedTuple):
    files: set[str]
    folders: set[str]
    data: set[str]
    """Those of the files that are too many to follow."""
    is_worktree: bool


def stamp_from(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def stamp_of(path: str) -> Stamp | None:
    try:
        return stamp_from(os.stat(path))
    except (OSError, ValueError):
        return None


def is_settled(stamp: Stamp) -> bool:
    return abs(time.time_ns() - stamp[0]) > SETTLE_NS


def file_status(path: str) -> os.stat_result | None:
    """The status of a file or of a link itself; None for anything else. Raises OSError if there is no telling."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None


def list_folder(path: str) -> Entries:
    """A link counts as a file, and `.git` is left out. Raises OSError."""
    files: set[str] = set()
    folders: set[str] = set()
    with os.scandir(path) as scan:
        for entry in scan:
            (folders if entry.is_dir(follow_symlinks=False) else files).add(entry.name)
    is_worktree = ".git" in files
    files.discard(".git")
    folders.discard(".git")
    return Entries(files, folders, _data_among(files), is_worktree)


def _data_among(names: set[str]) -> set[str]:
    if len(names) <= MAX_ALIKE:
        return set()
    extensions = {name: name.rpartition(".")[2] if "." in name else "" for name in names}
    counts = Counter(extensions.values())
    return {name for name, extension in extensions.items() if counts[extension] > MAX_ALIKE}


def unread_version(status: os.stat_result, why: str) -> Version:
    return Version(status.st_mode, f"{hash(stamp_from(status)):x}", why)


def read_version(
    path: str, status: os.stat_result, max_bytes: int, folder: int | None = None
) -> tuple[Version, bytes | None]:
    """Reads the file that has this status, or a link's target. `folder` is a descriptor that `path` is relative to."""
    if status.st_size > max_bytes:
        return unread_version(status, TOO_LARGE), None
    with suppress(OSError):
        content = _content(path, status, folder)
        if stamp_from(os.lstat(path, dir_fd=folder)) == stamp_from(status):
            digest = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
            return Version(status.st_mode, digest), content
    return unread_version(status, UNREADABLE), None


def _content(path: str, status: os.stat_result, folder: int | None) -> bytes:
    if stat.S_ISLNK(status.st_mode):
        return os.fsencode(os.readlink(path, dir_fd=folder))
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
        return file.read(status.st_size)
