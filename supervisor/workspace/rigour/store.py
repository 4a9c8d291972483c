"""`.rigour/state.json`: locked while it is used, replaced whole, and never overwritten when corrupt."""

import fcntl
import json
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from supervisor.workspace.places import exists
from supervisor.workspace.text import read_text

FOLDER = ".rigour"
HISTORY = "failureHistory"
MAX_STATE_BYTES = 50_000_000
LOCK_SECONDS = 10.0
LOCK_POLL_SECONDS = 0.005

History = dict[str, dict[str, Any]]


class StateError(Exception):
    """The state cannot be read or written. The message names the file and the cause."""


class StateStore:
    def __init__(self, project: Path) -> None:
        self.path = project / FOLDER / "state.json"
        self.problems: list[str] = []

    @contextmanager
    def history(self, create: bool = False) -> Iterator[History]:
        """The failure history, saved afterwards if it was changed. Every other key of the file is kept."""
        if not create and not exists(self.path):
            yield {}
            return
        try:
            self._make_folder()
            with self._locked():
                document = self._load()
                before = json.dumps(document)
                yield document[HISTORY]
                if json.dumps(document) != before:
                    self._save(document)
        except OSError as error:
            raise StateError(f"{self.path} cannot be used: {error.strerror}") from None

    def _make_folder(self) -> None:
        try:
            self.path.parent.mkdir()
        except FileExistsError:
            return
        (self.path.parent / ".gitignore").write_text("*\n")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The folder is what is locked, because the file is replaced and a lock file would be litter."""
        folder = os.open(self.path.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            deadline = time.monotonic() + LOCK_SECONDS
            while not _try_lock(folder):
                if time.monotonic() > deadline:
                    raise StateError(f"{self.path} has been locked by another process for {LOCK_SECONDS:g} seconds")
                time.sleep(LOCK_POLL_SECONDS)
            yield
        finally:
            os.close(folder)

    def _load(self) -> dict[str, Any]:
        try:
            return _parse(read_text(self.path, MAX_STATE_BYTES))
        except FileNotFoundError:
            pass
        except (ValueError, RecursionError) as error:
            names = (self.path.with_name(f"state.corrupt-{number}.json") for number in count(1))
            aside = self.path.rename(next(path for path in names if not exists(path)))
            self.problems.append(f"{self.path} is corrupt ({error}). It is now {aside.name}; counting starts afresh.")
        return {HISTORY: {}}

    def _save(self, document: dict[str, Any]) -> None:
        descriptor, name = tempfile.mkstemp(dir=self.path.parent, prefix=".state-")
        try:
            with os.fdopen(descriptor, "w") as file:
                os.fchmod(descriptor, stat.S_IMODE(self.path.stat().st_mode) if exists(self.path) else 0o644)
                file.write(json.dumps(document, indent=2) + "\n")
                file.flush()
                os.fsync(descriptor)
            Path(name).replace(self.path)
        finally:
            Path(name).unlink(missing_ok=True)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _parse(text: str) -> dict[str, Any]:
    document = json.loads(text)
    if not isinstance(document, dict):
        raise ValueError("the top level is not an object")
    if document.get(HISTORY) is None:
        document[HISTORY] = {}
    if not isinstance(document[HISTORY], dict):
        raise ValueError(f"{HISTORY} is not an object")
    for category, record in document[HISTORY].items():
        failures = record.get("count") if isinstance(record, dict) else None
        if isinstance(failures, bool) or not isinstance(failures, int | float) or failures < 0 or failures % 1:
            raise ValueError(f"the count of {json.dumps(category[:60])} is not a whole number")
    return document
