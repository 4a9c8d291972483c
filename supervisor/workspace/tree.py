"""Tells what changed in the working tree, whether a tool or the shell changed it."""

import hashlib
import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from supervisor.core.events import FileChange
from supervisor.workspace.text import MAX_BYTES, read_bytes
from supervisor.workspace.walking import Stamp, Walker, is_settled, stamp_of

PRIME_SECONDS = 1.0
SCAN_SECONDS = 0.1
MAX_RECENT = 500
# A file's time comes from a clock that may lag ours by a tick.
CLOCK_TICK_NS = 20_000_000


class Sighting(NamedTuple):
    stamp: Stamp
    digest: str = ""
    """Empty where there was no time to read the file."""
    crlf: bool = False
    settled: bool = True


class TreeWatcher:
    """Safe to call from any thread. A call stops at its time budget, and the next goes on from there."""

    def __init__(self, root: Path, scan_seconds: float = SCAN_SECONDS) -> None:
        self._root = root.resolve()
        self._prefix = str(self._root).rstrip("/") + "/"
        self._scan_seconds = scan_seconds
        self._walker = Walker(self._root)
        self._lock = threading.Lock()
        self._seen: dict[str, Sighting] = {}
        self._recent: dict[str, None] = {}
        """Files that are being worked on. They are looked at every time, however large the tree."""
        self._started_ns = time.time_ns() - CLOCK_TICK_NS
        self._primed = False
        self._baseline_complete = False

    @property
    def complete(self) -> bool:
        """Whether the last call saw the whole tree."""
        return self._walker.complete

    def prime(self) -> None:
        """Takes the baseline: every file's stamp, then as many digests as there is time for."""
        with self._lock:
            deadline = time.monotonic() + PRIME_SECONDS
            stamps = {path: stamp for path in self._walker.walk(deadline) if (stamp := stamp_of(path))}
            for path, stamp in stamps.items():
                self._seen[path] = _sight(path, stamp) if time.monotonic() < deadline else Sighting(stamp)
            self._primed, self._baseline_complete = True, self._walker.complete

    def note(self, paths: Iterable[str]) -> None:
        """Remembers these files' contents just before an edit. A change that is not yet reported still will be."""
        with self._lock:
            for path in self._resolved(paths):
                known, stamp = self._seen.get(path), stamp_of(path)
                if stamp and (known is None or (known.stamp == stamp and not known.digest)):
                    self._seen[path] = _sight(path, stamp)
                self._keep_recent(path)

    def changes(self, hints: Iterable[str] = ()) -> tuple[FileChange, ...]:
        """What changed since the last call. `hints` are looked at even if ignored or outside the root."""
        if not self._primed:
            self.prime()
        with self._lock:
            deadline = time.monotonic() + self._scan_seconds
            for path in self._resolved(hints):
                self._keep_recent(path)
            found = {path: change for path in self._recent if (change := self._look(path, deadline=None))}
            for path in self._walker.walk(deadline):
                if path not in self._recent and (change := self._look(path, deadline)):
                    found[path] = change
            found |= self._departures()
            for path in list(found)[: MAX_RECENT // 10]:
                self._keep_recent(path)
            return tuple(found[path] for path in sorted(found))

    def _look(self, path: str, deadline: float | None) -> FileChange | None:
        known, stamp = self._seen.get(path), stamp_of(path)
        if known and known.stamp == stamp and known.settled:
            return None
        if stamp is None:
            return self._change(path, None, self._seen.pop(path)) if known else None
        late = deadline is not None and time.monotonic() > deadline
        if known and known.stamp == stamp and late:
            return None
        if not known and stamp[0] < self._started_ns and (deadline is None or not self._baseline_complete):
            self._seen[path] = Sighting(stamp)  # It was there before we started; we had not come to it.
            return None
        now = self._seen[path] = Sighting(stamp) if late else _sight(path, stamp)
        return None if known and now.digest and now.digest == known.digest else self._change(path, now, known)

    def _departures(self) -> dict[str, FileChange]:
        paths = [path for path in self._walker.take_departed() if path in self._seen and path not in self._recent]
        last_seen = {path: self._seen.pop(path) for path in paths}
        return {path: self._change(path, None, known) for path, known in last_seen.items() if not stamp_of(path)}

    def _change(self, path: str, now: Sighting | None, before: Sighting | None) -> FileChange:
        shown = path[len(self._prefix) :] if path.startswith(self._prefix) else path
        digest = (now.digest or _digest(repr(now.stamp).encode())) if now else ""
        return FileChange(shown, digest, before.digest if before else "", crlf=bool(now and now.crlf))

    def _resolved(self, paths: Iterable[str]) -> list[str]:
        resolved = (os.path.realpath(self._root / path) for path in paths if path and "\0" not in path)
        return [path for path in resolved if not os.path.isdir(path)]  # noqa: PTH112

    def _keep_recent(self, path: str) -> None:
        self._recent.pop(path, None)
        self._recent[path] = None
        if len(self._recent) > MAX_RECENT:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
            if not self._walker.covers(oldest):
                self._seen.pop(oldest, None)


def _sight(path: str, stamp: Stamp) -> Sighting:
    """A file that is huge, unreadable or not a regular file is known by its stamp alone."""
    if stamp[2] > MAX_BYTES:
        return Sighting(stamp)
    try:
        content = read_bytes(path)
    except OSError:
        return Sighting(stamp)
    return Sighting(stamp, _digest(content), b"\r\n" in content and b"\0" not in content, is_settled(stamp))


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()
