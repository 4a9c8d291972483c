"""Reads files as people really save them, and writes ours privately and so that no reader finds half of one."""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from supervisor.text import NOT_UTF_8, decode, is_utf_16

MAX_BYTES = 2_000_000
LOCK_SECONDS = 5.0
LOCK_POLL_SECONDS = 0.005


def read_bytes(path: Path | str, limit: int = MAX_BYTES) -> bytes:
    """Raises OSError for anything but a regular file of a sane size, so a FIFO or a device cannot hang us."""
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
        raise OSError(errno.EINVAL, "not a regular file")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise OSError(errno.EFBIG, f"larger than {limit:,} bytes")
    return content


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Reads a UTF-8 file, in which every line end becomes a line feed. Raises OSError."""
    content = read_bytes(path, limit)
    if is_utf_16(content):
        raise OSError(errno.EILSEQ, NOT_UTF_8)
    return decode(content).replace("\r\n", "\n").replace("\r", "\n")


def make_folder(folder: Path) -> Path:
    """Unlike `mkdir(parents=True)`, this makes the missing parents private too."""
    if not folder.parent.is_dir():
        make_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def replace_file(path: Path, content: str | bytes, mode: int = 0o600, *, durable: bool = False) -> None:
    """A reader finds the old content or the new, never a part. With `durable`, so it does after a power cut."""
    draft = make_folder(path.parent) / f".{path.name[:50]}.{os.urandom(4).hex()}"
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Keeps other writers out, or raises TimeoutError. A file that gets replaced cannot itself carry the lock."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        deadline = time.monotonic() + seconds
        while not try_lock(descriptor):
            if time.monotonic() > deadline:
                raise TimeoutError(errno.ETIMEDOUT, f"it has been locked by another process for {seconds:g} seconds")
            time.sleep(LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class AppendOnlyFile:
    """Has no buffer, so whatever was written outlives a SIGKILL."""

    def __init__(self, path: Path) -> None:
        make_folder(path.parent)
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)

    def write(self, text: str) -> None:
        remaining = memoryview(text.encode(errors="replace"))
        while remaining:
            remaining = remaining[os.write(self._descriptor, remaining) :]

    def write_lines(self, lines: str) -> None:
        """Writes all of them or none. They begin on a line of their own, even if a kill has cut the last one short."""
        size = os.fstat(self._descriptor).st_size
        is_cut = size > 0 and os.pread(self._descriptor, 1, size - 1) != b"\n"
        try:
            self.write(f"\n{lines}" if is_cut else lines)
        except OSError:
            os.ftruncate(self._descriptor, size)
            raise

    def __enter__(self) -> "AppendOnlyFile":
        return self

    def __exit__(self, *_: object) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        os.close(descriptor)
