"""Reads the state of one file or folder. Paths are strings, since a Path for each file costs more than its stat."""

import hashlib
import os
import stat
import time
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

Stamp = tuple[int, int, int, int]
"""Holds a file's change time, modification time, size and inode. If these are equal, so is its content."""
Owner = tuple[int, int]
"""Holds a user's id and a group's."""

SECOND_NS = 1_000_000_000
# File systems keep coarse times, so two writes this close together may leave one stamp.
SETTLE_NS = 2 * SECOND_NS
# A file's time comes from a clock that may lag ours by a tick.
CLOCK_TICK_NS = 10_000_000

IGNORED = "it is ignored, or outside the project"
TOO_LARGE = "it is too large"
UNREADABLE = "it could not be read"
NOT_YET_READ = "it changed before its earlier content was saved"


class Version(NamedTuple):
    """One state of a file, a link or a folder. Where a version is optional, None means that nothing is there."""

    mode: int
    digest: str
    """This is git's id for the content. Content that was not read has a digest of its stamp, and a folder its inode."""
    unread: str = ""
    """This says why the content was not read, if it was not."""

    @property
    def has_content(self) -> bool:
        return not self.unread and not stat.S_ISDIR(self.mode)


class FolderListing(NamedTuple):
    """The names in a folder. A link counts as a file, and `.git` is left out."""

    files: set[str]
    folders: set[str]
    is_checkout: bool


def is_folder(path: str) -> bool:
    """Says whether a change's path is a folder's. Those end in a slash, as a file can take a folder's place."""
    return path.endswith("/")


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def stamp_from(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def stamp_of(path: str) -> Stamp | None:
    try:
        return stamp_from(os.stat(path))
    except (OSError, ValueError):
        return None


def fingerprint_of(path: str) -> str:
    """Gives a text that stays the same for as long as a file keeps its content, or a folder exists."""
    if os.path.isdir(path):
        return "folder"
    stamp = stamp_of(path)
    return str(stamp[1:]) if stamp else ""


def is_settled(stamp: Stamp) -> bool:
    return abs(time.time_ns() - stamp[0]) > SETTLE_NS


def owner_from(status: os.stat_result) -> Owner:
    return _shared_owner(status.st_uid, status.st_gid)


@lru_cache(maxsize=64)
def _shared_owner(user: int, group: int) -> Owner:
    """Gives the same tuple each time, which saves one for every file of a project."""
    return user, group


def file_status(path: str) -> os.stat_result | None:
    """Gives the status of a file or of a link itself, and None for anything else. Raises OSError."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None


def is_spelled_so(path: str) -> bool:
    """Says whether an existing file has exactly this name. A Mac's disk also answers to other cases and accents."""
    parent, name = os.path.split(path)
    if name.isascii() and (name.swapcase() == name or not os.path.lexists(f"{parent}/{name.swapcase()}")):
        return True
    try:
        return name in _names_in(parent, stamp_of(parent)) or name in os.listdir(parent)
    except OSError:
        return False


@lru_cache(maxsize=8)
def _names_in(folder: str, stamp: Stamp | None) -> frozenset[str]:
    """Lists a folder once for as long as it keeps this stamp."""
    return frozenset(os.listdir(folder))


def list_folder(path: str) -> FolderListing:
    """Raises OSError if the folder cannot be listed."""
    files: set[str] = set()
    folders: set[str] = set()
    with os.scandir(path) as scan:
        for entry in scan:
            (folders if entry.is_dir(follow_symlinks=False) else files).add(entry.name)
    is_checkout = ".git" in files or ".git" in folders
    return FolderListing(files - {".git"}, folders - {".git"}, is_checkout)


def digest_of(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def folder_version(status: os.stat_result) -> Version:
    return Version(status.st_mode, str(status.st_ino))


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
            return Version(status.st_mode, digest_of(content)), content
    return unread_version(status, UNREADABLE), None


def _content(path: str, status: os.stat_result, folder: int | None) -> bytes:
    if stat.S_ISLNK(status.st_mode):
        return os.fsencode(os.readlink(path, dir_fd=folder))
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
        return file.read(status.st_size)
