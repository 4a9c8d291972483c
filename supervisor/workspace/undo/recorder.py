"""Writes a live session's change log and contents, and prunes what earlier sessions left."""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from supervisor.files import make_folder
from supervisor.settings.schema import SnapshotSettings
from supervisor.workspace.undo.kept import Kept
from supervisor.workspace.undo.log import Gap, Opening, Point, Row, line_of
from supervisor.workspace.undo.store import SnapshotError, Store, if_unused, stores_folder

MEGABYTE = 1_000_000
DAY_SECONDS = 86_400
BATCH_BYTES = 8 * MEGABYTE
# While the disk is full, this much waits in memory for another try.
MAX_WAITING_BYTES = 64 * MEGABYTE
# Changes that come close together share one run of git.
GATHER_SECONDS = 0.25
NO_GIT = "Undo is off: git is not installed"
NO_ROOM = "Undo does not cover later changes: the snapshots have reached snapshots.max_session_mb"


class Recorder:
    """Writes on a thread of its own. What cannot be written waits, and the log then marks that time as a gap."""

    def __init__(self, session_id: str, root: str, settings: SnapshotSettings) -> None:
        self.is_off = shutil.which("git") is None
        self.problem = NO_GIT if self.is_off else ""
        """This says why undo is off or stops short, once it does."""
        self._store = Store.of_project(root)
        self._log_path = self._store.log_of(session_id)
        self._settings = settings
        self._room = settings.max_session_mb * MEGABYTE
        self._thread = ThreadPoolExecutor(1, "snapshots")
        self._lock, self._hurry = threading.Lock(), threading.Event()
        self._contents: dict[str, bytes] = {}
        self._unwritten = bytearray()
        self._waiting_bytes = 0
        self._saved: set[int] = set()
        self._is_scheduled = self._is_flushing = False
        self.has_changes = False
        self._gap: Gap | None = None
        self._folder: int | None = None
        self._log: int | None = None
        self.add_row(Opening(time.time_ns(), root))

    @property
    def wants_baseline(self) -> bool:
        """Half of the room is kept for what changes."""
        return not (self.is_off or self._gap) and self._room > self._settings.max_session_mb * MEGABYTE / 2

    @property
    def is_behind(self) -> bool:
        return self._waiting_bytes > BATCH_BYTES and not self._gap

    def add_content(self, digest: str, content: bytes) -> None:
        if hash(digest) in self._saved or self.is_off or (self._gap and self._waiting_bytes > MAX_WAITING_BYTES):
            return
        if len(content) > self._room:
            self.problem = NO_ROOM
            return
        self._saved.add(hash(digest))
        self._room -= len(content)
        with self._lock:
            self._contents[digest] = content
            self._waiting_bytes += len(content)
            self._schedule()
        if self.is_behind:
            self._hurry.set()

    def load(self, digests: Iterable[str]) -> dict[str, bytes]:
        """Gives those of these contents that have been saved."""
        saved = [digest for digest in digests if hash(digest) in self._saved]
        with self._lock:
            contents = {digest: self._contents[digest] for digest in saved if digest in self._contents}
        if stored := [digest for digest in saved if digest not in contents]:
            with suppress(OSError, SnapshotError):
                contents |= self._store.load(stored)
        return contents

    def add_row(self, row: Row) -> None:
        self.has_changes |= not isinstance(row, Opening | Point)
        if not self.is_off:
            with self._lock:
                self._unwritten += line_of(row)
                self._schedule()

    def flush(self) -> str:
        """Returns once all that was added can be read by another process. Gives the reason if it cannot."""
        if self.is_off:
            return NO_GIT
        self._is_flushing = True
        self._hurry.set()
        self._thread.submit(self._write).result()
        self._is_flushing = False
        return self.problem if self._gap else ""

    def close(self) -> None:
        """A session in which the agent changed nothing leaves no log."""
        self.flush()
        self._thread.shutdown()
        if self._gap and self._log is not None:  # The rows alone may fit, and they lead to the contents saved earlier.
            with suppress(OSError):
                self._append(self._log, len(self._unwritten))
        for descriptor in (self._log, self._folder):
            if descriptor is not None:
                os.close(descriptor)
        with suppress(OSError, SnapshotError):
            if not self.has_changes:
                self._log_path.unlink(missing_ok=True)
            self._store.drop_unused()

    def _schedule(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._thread.submit(self._write)

    def _write(self) -> None:
        self._hurry.wait(0 if self._is_flushing or self._folder is None else GATHER_SECONDS)
        self._hurry.clear()
        with self._lock:
            self._is_scheduled = False
            contents, length = dict(self._contents), len(self._unwritten)
        try:
            log = self._open() if self._log is None else self._log
            self._save(contents)  # A row is written after the contents that came before it.
            self._append(log, length)
        except OSError as error:
            cause = error.strerror or str(error)
            self._gap = self._gap or Gap(0, time.time_ns(), cause)
            self.problem = f"The snapshots cannot be written just now: {cause}"

    def _open(self) -> int:
        # Another session may delete the folder as it ends, between our making it and our locking it.
        while self._folder is None or not os.fstat(self._folder).st_nlink or not self._store.folder.is_dir():
            if self._folder is not None:
                os.close(self._folder)
                self._folder = None
            self._folder = os.open(make_folder(self._store.folder), os.O_RDONLY)
            fcntl.flock(self._folder, fcntl.LOCK_SH)
        for name in ("objects/pack", "refs"):  # Two runs of `git init` at once would fail on each other's locks.
            make_folder(self._store.folder / "git" / name)
        with (self._store.folder / "git/HEAD").open("a") as head:
            head.write("" if head.tell() else "ref: refs/heads/none\n")
        self._log = os.open(self._log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        fcntl.flock(self._log, fcntl.LOCK_SH)
        prune(self._settings)
        return self._log

    def _save(self, contents: dict[str, bytes]) -> None:
        self._store.save(contents)
        with self._lock:
            for digest in contents:
                self._waiting_bytes -= len(self._contents.pop(digest))

    def _append(self, log: int, length: int) -> None:
        """Writes the first `length` bytes that wait. A write that is cut short goes on where it stopped."""
        while length:
            with self._lock:
                waiting = bytes(self._unwritten[:length])
            written = os.write(log, waiting)
            with self._lock:
                del self._unwritten[:written]
            length -= written
        if gap := self._gap:
            self._gap, self.problem = None, ""
            mark = line_of(Gap(time.time_ns(), gap.since, gap.cause))
            with self._lock:
                self._unwritten[:0] = mark
            self._append(log, len(mark))


def prune(settings: SnapshotSettings) -> None:
    """Deletes the logs that are too old, and then the oldest stores until the rest fit. What is in use stays."""
    oldest_kept = time.time() - settings.keep_days * DAY_SECONDS
    stores = []
    for store in [Store(folder) for version in (1, 2) for folder in stores_folder(version).glob("*")]:
        with suppress(OSError, ValueError, SnapshotError):  # Another session is pruning too.
            if store.version == 2 and _delete_old_logs(store, oldest_kept):
                store.drop_unused()
            used_at = max(path.stat().st_mtime for path in store.logs() or [store.folder])
            stores.append((used_at, sum(path.stat().st_size for path in store.folder.rglob("*")), store.folder))
    room = settings.max_total_mb * MEGABYTE
    for used_at, size, folder in sorted(stores, reverse=True):
        room -= size
        if used_at < oldest_kept or room < 0:
            with suppress(OSError, ValueError, SnapshotError):
                _delete(Store(folder))


def _delete_old_logs(store: Store, oldest_kept: float) -> bool:
    old = [log for log in store.logs() if log.stat().st_mtime < oldest_kept]
    for log in old:
        with if_unused(log) as is_unused:
            if is_unused:
                log.unlink()
    return bool(old)


def _delete(store: Store) -> None:
    old_lock = Path(store.folder, "live")
    with if_unused(old_lock if old_lock.exists() else store.folder) as is_unused:
        if is_unused:
            Kept(store.folder.name).adopt(store)
            shutil.rmtree(store.folder)
