"""Reads, writes and removes one file under a root, without ever following a link on the way to it."""

import errno
import os
import stat
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from supervisor.workspace.walking import UNREADABLE, Version, read_version

MAX_BYTES = 100_000_000
DRAFT = ".supervise-rewind.tmp"
OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def read(root: str, path: str) -> tuple[Version | None, bytes | None]:
    """A folder counts as no file, and so does whatever lies behind a link."""
    name = Path(path).name
    try:
        with _parent(root, path) as folder:
            status = os.lstat(name, dir_fd=folder)
            if stat.S_ISDIR(status.st_mode):
                return None, None
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                return read_version(name, status, MAX_BYTES, folder)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None, None
    return Version(0, "", UNREADABLE), None


def write(root: str, path: str, mode: int, content: bytes) -> None:
    """Replaces the file, or folders that hold no file, in one step."""
    name = Path(path).name
    with _parent(root, path, create=True) as folder:
        with suppress(FileNotFoundError):
            os.unlink(DRAFT, dir_fd=folder)
        try:
            _write_draft(folder, mode, content)
            with suppress(FileNotFoundError):
                if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                    _remove_empty_folders(name, folder)
            os.replace(DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(DRAFT, dir_fd=folder)


def remove(root: str, path: str, new_folder: str) -> None:
    """Also removes the folders that this leaves empty, up to `new_folder`."""
    with _parent(root, path) as folder:
        os.unlink(Path(path).name, dir_fd=folder)
    with suppress(OSError):
        for parent in Path(path).parents:
            if new_folder and parent.is_relative_to(new_folder):
                with _parent(root, str(parent)) as folder:
                    os.rmdir(parent.name, dir_fd=folder)


def remove_draft(root: str, path: str) -> None:
    """The one that a kill may have left while this file was written."""
    with suppress(OSError), _parent(root, path) as folder:
        os.unlink(DRAFT, dir_fd=folder)


def missing_folder(root: str, path: str) -> str:
    """The topmost folder that writing this file would make."""
    return next((str(each) for each in _between(root, path) if each.is_symlink() or not each.is_dir()), "")


def obstacle(root: str, path: str, removed: Container[str]) -> str:
    """Why a file could not be written even once the `removed` files are gone, if there is a reason."""
    if not Path(root).is_dir():
        return "its worktree is gone"
    if missing := missing_folder(root, path):
        is_taken = os.path.lexists(missing) and missing not in removed
        return "a file or a link stands where its folder was" if is_taken else ""
    if Path(path).is_symlink():
        return ""
    for parent, folders, files in os.walk(path):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        if any(f"{parent}/{name}" not in removed for name in (*files, *links)):
            return "a folder with other files stands in its place"
    return ""


def _between(root: str, path: str) -> list[Path]:
    parts = Path(path).relative_to(root).parts
    return [Path(root, *parts[:depth]) for depth in range(1, len(parts))]


@contextmanager
def _parent(root: str, path: str, *, create: bool = False) -> Iterator[int]:
    """A descriptor of the folder that holds `path`."""
    parts = Path(path).relative_to(root).parts
    if ".." in parts or ".git" in parts:
        raise PermissionError(0, "it is not one of the project's files")
    folder = os.open(root, OPEN_FOLDER)
    try:
        for part in parts[:-1]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            outer, folder = folder, os.open(part, OPEN_FOLDER, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def _write_draft(folder: int, mode: int, content: bytes) -> None:
    if stat.S_ISLNK(mode):
        os.symlink(os.fsdecode(content), DRAFT, dir_fd=folder)
        return
    with os.fdopen(os.open(DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.fsync(file.fileno())


def _remove_empty_folders(name: str, folder: int) -> None:
    for _, folders, _, parent in os.fwalk(name, topdown=False, dir_fd=folder):
        for each in folders:
            os.rmdir(each, dir_fd=parent)
    os.rmdir(name, dir_fd=folder)
