"""Reads, writes and removes one file or folder under a root, without ever following a link on the way to it."""

import errno
import os
import stat
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from supervisor.workspace.versions import (
    UNREADABLE,
    Owner,
    Version,
    is_folder,
    is_spelled_so,
    owner_from,
    read_version,
)

MAX_BYTES = 100_000_000
DRAFT = ".supervise-rewind.tmp"
OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def status_of(root: str, path: str) -> os.stat_result | None:
    """Gives None for what lies behind a link, or is spelled otherwise on the disk. Raises OSError."""
    try:
        with _parent(root, path) as folder:
            status = os.lstat(Path(path).name, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    return status if is_spelled_so(path.rstrip("/")) else None


def read(root: str, path: str) -> tuple[Version | None, bytes | None]:
    """A folder counts as no file, and a file as no folder. Only its mode tells one folder from another here."""
    with suppress(OSError):
        status = status_of(root, path)
        if not status or stat.S_ISDIR(status.st_mode) != is_folder(path):
            return None, None
        if is_folder(path):
            return Version(status.st_mode, ""), None
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            with _parent(root, path) as folder:
                return read_version(Path(path).name, status, MAX_BYTES, folder)
    return Version(0, "", UNREADABLE), None


def write(root: str, path: str, mode: int, content: bytes, owner: Owner | None) -> None:
    """Replaces the file, or folders that hold no file, in one step."""
    name = Path(path).name
    with _parent(root, path, create=True) as folder:
        with suppress(FileNotFoundError):
            os.unlink(DRAFT, dir_fd=folder)
        try:
            _write_draft(folder, mode, content, owner or owner_from(os.fstat(folder)))
            with suppress(FileNotFoundError):
                if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                    _remove_empty_folders(name, folder)
            os.replace(DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(DRAFT, dir_fd=folder)


def write_folder(root: str, path: str, mode: int, owner: Owner | None) -> None:
    """Makes the folder if it is missing, and gives it this mode and owner."""
    with _parent(root, f"{path}file", create=True) as folder:
        if owner:
            _give(folder, owner)
        os.fchmod(folder, stat.S_IMODE(mode))


def remove(root: str, path: str) -> None:
    """Removes a file, or a folder that is empty."""
    with _parent(root, path) as folder:
        (os.rmdir if is_folder(path) else os.unlink)(Path(path).name, dir_fd=folder)


def rename_folder(root: str, path: str, new_path: str) -> None:
    with _parent(root, path) as parent, _parent(root, new_path, create=True) as new_parent:
        os.rename(Path(path).name, Path(new_path).name, src_dir_fd=parent, dst_dir_fd=new_parent)


def remove_draft(root: str, path: str) -> None:
    """Removes the draft that a kill may have left while this file was written."""
    with suppress(OSError), _parent(root, path) as folder:
        os.unlink(DRAFT, dir_fd=folder)


def obstacle(root: str, path: str, removed: Container[str]) -> str:
    """Says why a file could not be written even once the `removed` files are gone, if there is a reason."""
    if not Path(root).is_dir():
        return "its worktree is gone"
    parts = Path(path).relative_to(root).parts
    for each in (Path(root, *parts[:depth]) for depth in range(1, len(parts))):
        if each.is_symlink() or not each.is_dir():
            is_taken = os.path.lexists(each) and str(each) not in removed
            return "a file or a link stands where its folder was" if is_taken else ""
    if os.path.lexists(path) and not is_spelled_so(path) and _other_spelling(path) not in removed:
        return "a file whose name differs only in case stands in its place"
    if Path(path).is_symlink():
        return ""
    for parent, folders, files in os.walk(path):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        if any(f"{parent}/{name}" not in removed for name in (*files, *links)):
            return "a folder with other files stands in its place"
    return ""


def _other_spelling(path: str) -> str:
    status = os.lstat(path)
    with os.scandir(os.path.dirname(path)) as entries:
        return next((each.path for each in entries if os.path.samestat(os.lstat(each.path), status)), "")


@contextmanager
def _parent(root: str, path: str, *, create: bool = False) -> Iterator[int]:
    """Gives a descriptor of the folder that holds `path`."""
    parts = Path(path).relative_to(root).parts
    if ".." in parts or ".git" in parts:
        raise PermissionError(0, "it is not one of the project's files")
    folder = os.open(root, OPEN_FOLDER)
    try:
        for part in parts[:-1]:
            if create:
                _make_folder(part, folder)
            outer, folder = folder, os.open(part, OPEN_FOLDER, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def _make_folder(name: str, parent: int) -> None:
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
        with suppress(OSError):
            os.chown(name, *owner_from(os.fstat(parent)), dir_fd=parent, follow_symlinks=False)


def _give(descriptor: int, owner: Owner) -> None:
    with suppress(OSError):  # Only root can give a file away, and only root would have taken it.
        os.fchown(descriptor, *owner)


def _write_draft(folder: int, mode: int, content: bytes, owner: Owner) -> None:
    if stat.S_ISLNK(mode):
        os.symlink(os.fsdecode(content), DRAFT, dir_fd=folder)
        with suppress(OSError):
            os.chown(DRAFT, *owner, dir_fd=folder, follow_symlinks=False)
        return
    with os.fdopen(os.open(DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
        file.write(content)
        file.flush()
        _give(file.fileno(), owner)
        os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.fsync(file.fileno())


def _remove_empty_folders(name: str, folder: int) -> None:
    for _, folders, _, parent in os.fwalk(name, topdown=False, dir_fd=folder):
        for each in folders:
            os.rmdir(each, dir_fd=parent)
    os.rmdir(name, dir_fd=folder)
