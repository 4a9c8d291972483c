"""Keeps the contents that a session's files have had, and a log of which changes were the agent's.

A store is the folder `snapshots/v1/<session id>` in our state folder:

    git/        a bare repository that holds only objects; nothing refers to them, so it is only ever deleted whole
    log.jsonl   the agent's changes and the restore points, written by the session alone
    rewinds/    one file for each rewind that can be undone, written while the store's folder is locked
    live        locked while the session runs
    off         why undo is off, if it is
"""

import fcntl
import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from supervisor.files import locked, make_folder
from supervisor.places import state_folder
from supervisor.settings.schema import SnapshotSettings

Row = dict[str, Any]

MEGABYTE = 1_000_000
DAY_SECONDS = 86_400
GIT_SECONDS = 120
BATCH_BYTES = 8 * MEGABYTE
# Changes that come close together share one run of git.
GATHER_SECONDS = 0.25
GIT_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.compression": "1",
    "core.quotePath": "false",
    "core.protectNTFS": "false",
    "core.protectHFS": "false",
    "core.ignoreCase": "false",
    "core.precomposeUnicode": "false",
}


class SnapshotError(Exception):
    """The snapshots cannot be used. The message says why, for the user."""


def stores_folder() -> Path:
    return state_folder() / "snapshots" / "v1"


def stored_sessions() -> list[str]:
    return [log.parent.name for log in stores_folder().glob("*/log.jsonl")]


class Store:
    """One session's snapshots, for any process. Its methods raise SnapshotError or OSError."""

    def __init__(self, session_id: str) -> None:
        if not session_id.isalnum():
            raise SnapshotError(f"{session_id!r} is not a session's id")
        self.folder = stores_folder() / session_id
        self.log = self.folder / "log.jsonl"
        self._git_folder = self.folder / "git"

    def git(self, *arguments: str, feed: bytes = b"", index: Path | None = None, durable: bool = False) -> bytes:
        """Runs git on the store alone: it sees no work tree, and no configuration but ours."""
        environment = {
            "PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
            "HOME": str(self.folder),
            "GIT_DIR": str(self._git_folder),
            "GIT_INDEX_FILE": str(index or self._git_folder / "index"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_DEFAULT_HASH": "sha1",
        }
        settings = {**GIT_SETTINGS, "core.fsync": "objects" if durable else "none"}
        options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
        try:
            done = subprocess.run(
                ["git", *options, *arguments],
                input=feed,
                capture_output=True,
                env=environment,
                cwd=self.folder,
                timeout=GIT_SECONDS,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            cause = "git is not installed" if self.folder.is_dir() else "the snapshots were deleted"
            raise SnapshotError(cause) from error
        except subprocess.TimeoutExpired as error:
            raise SnapshotError("git does not answer") from error
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise SnapshotError(f"git {arguments[0]} failed: {cause}")
        return done.stdout

    def save(self, contents: Iterable[bytes], *, durable: bool = False) -> None:
        stream = b"".join(b"blob\ndata %d\n%b\n" % (len(content), content) for content in contents)
        if stream:
            self.git("fast-import", "--quiet", "--depth=0", feed=stream, durable=durable)

    def load(self, digests: Iterable[str]) -> dict[str, bytes]:
        wanted = sorted(set(digests))
        output = self.git("cat-file", "--batch", feed="".join(f"{digest}\n" for digest in wanted).encode())
        contents, start = {}, 0
        for digest in wanted:
            end = output.index(b"\n", start) + 1
            size = output[start:end].split()[-1]
            if not size.isdigit():
                raise SnapshotError("a saved file is missing from the snapshots")
            contents[digest], start = output[end : end + int(size)], end + int(size) + 1
        return contents

    def saved_among(self, digests: Iterable[str]) -> set[str]:
        output = self.git("cat-file", "--batch-check", feed="".join(f"{digest}\n" for digest in digests).encode())
        return {line.split()[0] for line in output.decode().splitlines() if " blob " in line}

    def rows(self) -> list[Row]:
        """A line that is cut short, as by a kill, is skipped."""
        rows = []
        for line in self.log.read_bytes().splitlines():
            with suppress(ValueError):
                rows.append(json.loads(line))
        return [row for row in rows if isinstance(row, dict)]

    def rewinds(self) -> list[Path]:
        """The records of the rewinds so far, the oldest first."""
        return sorted((self.folder / "rewinds").glob("*.json"))


class Recorder:
    """Writes a live session's store on a thread of its own. A row is written after the contents that came before it."""

    def __init__(self, session_id: str, settings: SnapshotSettings) -> None:
        self.store = Store(session_id)
        self.problem = ""
        """Why undo is off or stops short, once it does."""
        self._settings = settings
        self._room = settings.max_session_mb * MEGABYTE
        self._thread = ThreadPoolExecutor(1, "snapshots")
        self._lock, self._hurry = threading.Lock(), threading.Event()
        self._contents: list[bytes] = []
        self._rows: list[Row] = []
        self._waiting_bytes = 0
        self._saved: set[int] = set()
        self._failed = self._flushing = False
        self._live: int | None = None
        self._thread.submit(self._open)

    @property
    def wants_baseline(self) -> bool:
        """Half of the room is kept for what changes."""
        return not self._failed and self._room > self._settings.max_session_mb * MEGABYTE / 2

    @property
    def has_failed(self) -> bool:
        return self._failed

    @property
    def is_behind(self) -> bool:
        return self._waiting_bytes > BATCH_BYTES

    def add_content(self, digest: str, content: bytes) -> None:
        if hash(digest) in self._saved or self._failed:
            return
        if len(content) > self._room:
            self.problem = "Undo does not cover later changes: the snapshots have reached snapshots.max_session_mb"
            return
        self._saved.add(hash(digest))
        self._room -= len(content)
        with self._lock:
            self._schedule()
            self._contents.append(content)
            self._waiting_bytes += len(content)
        if self.is_behind:
            self._hurry.set()

    def add_row(self, row: Mapping[str, object]) -> None:
        with self._lock:
            self._schedule()
            self._rows.append(dict(row))

    def flush(self) -> None:
        """Returns once all that was added can be read by another process."""
        self._flushing = True
        self._hurry.set()
        self._thread.submit(self._hurry.clear).result()
        self._flushing = False

    def close(self) -> None:
        """A session in which the agent changed nothing leaves no store."""
        self.flush()
        self._thread.shutdown()
        with suppress(OSError):
            if not any(row["type"] == "change" for row in self.store.rows()):
                shutil.rmtree(self.store.folder)
        if self._live is not None:
            os.close(self._live)

    def _schedule(self) -> None:
        if not self._contents and not self._rows:
            self._thread.submit(self._write)

    def _open(self) -> None:
        with self._failing_softly():
            self._live = os.open(make_folder(self.store.folder) / "live", os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._live, fcntl.LOCK_EX)
            self.store.git("init", "--quiet", "--bare", "--template=")
            self.store.log.touch(0o600)
            prune(self._settings)

    def _write(self) -> None:
        self._hurry.wait(0 if self._flushing else GATHER_SECONDS)
        self._hurry.clear()
        with self._lock:
            contents, rows = self._contents, self._rows
            self._contents, self._rows, self._waiting_bytes = [], [], 0
        if not self._failed:
            with self._failing_softly():
                self.store.save(contents)
                self._append(rows)

    def _append(self, rows: list[Row]) -> None:
        with self.store.log.open("a", encoding="ascii") as log:
            log.writelines(json.dumps(row) + "\n" for row in rows)

    @contextmanager
    def _failing_softly(self) -> Iterator[None]:
        """A log that stops early would give an old restore point, so it is marked as unusable."""
        try:
            yield
        except (SnapshotError, OSError) as error:
            self._failed, self.problem = True, f"Undo is off: {error}"
            with suppress(OSError):
                self.store.log.unlink(missing_ok=True)
                (self.store.folder / "off").write_text(str(error), errors="replace")


def prune(settings: SnapshotSettings) -> None:
    """Deletes whole stores that are too old, and then the oldest until the rest fit. A store in use stays."""
    stores = []
    for folder in stores_folder().iterdir():
        with suppress(OSError):  # Another session is pruning too.
            files = [path.stat() for path in (folder, *folder.rglob("*"))]
            stores.append((max(each.st_mtime for each in files), sum(each.st_size for each in files), folder))
    oldest_kept = time.time() - settings.keep_days * DAY_SECONDS
    room = settings.max_total_mb * MEGABYTE
    for used_at, size, folder in sorted(stores, reverse=True):
        room -= size
        if used_at < oldest_kept or room < 0:
            with suppress(OSError), locked(folder, seconds=0), (folder / "live").open("a") as live:
                fcntl.flock(live, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
