"""The retry gate's counts on disk, in `.rigour/state.json`, which Rigour's gate of the same name reads too."""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from supervisor.core.limits import Limits, RetryGateLimits
from supervisor.core.retry.categories import excerpt
from supervisor.core.retry.packet import (
    CategoryCleared,
    CategoryFailed,
    FailureCount,
    category_of,
    fails_gate,
    fix_packet,
)
from supervisor.core.verdicts import Verdict
from supervisor.errors import UserError
from supervisor.files import locked, read_text, replace_file
from supervisor.masking import Masker
from supervisor.places import exists, find_in_project
from supervisor.settings.load import RIGOUR_FILE

FOLDER = ".rigour"
HISTORY = "failureHistory"
MAX_STATE_BYTES = 50_000_000
LOCK_SECONDS = 10.0
ALL = "all"
MAX_CATEGORY_LENGTH = 100
MAX_PROBLEMS = 20

FailureHistory = dict[str, dict[str, Any]]


class StateError(UserError):
    """The state cannot be read or written. The message names the file and the cause."""


def rigour_project(start: Path) -> Path | None:
    """The nearest folder of the project that has rigour.yml or .rigour/."""
    mark = find_in_project(start, RIGOUR_FILE, FOLDER)
    return mark.parent if mark else None


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class RetryCounts:
    """One project's failure counts, for `supervise gate`, the MCP server and a live session. May raise StateError."""

    def __init__(self, folder: Path, limits: RetryGateLimits, masker: Masker | None = None) -> None:
        """A live session gives its own masker."""
        if not masker:
            masker = Masker(os.environ, folder)
            masker.search_project()
        self._masker = masker
        self._file = _StateFile(rigour_project(folder) or folder, masker)
        self._limits = limits

    def take_problems(self) -> list[str]:
        problems, self._file.problems = self._file.problems, []
        return problems

    def record(self, error: str, category: str | None = None, unless_after: str = "") -> FailureCount:
        """A given category wins over the error's own. One last counted after `unless_after` is not counted again."""
        if not error.strip():
            raise StateError("The error is empty. Pass its text.")
        category = self._masker.clean(category or "").strip() or category_of(error, self._limits)
        if category == ALL or len(category) > MAX_CATEGORY_LENGTH:
            raise StateError(f'A category has at most {MAX_CATEGORY_LENGTH} characters and is not "{ALL}".')
        with self._file.history(create=True) as history:
            record = history.setdefault(category, {"category": category, "count": 0})
            is_counted = bool(unless_after) and str(record.get("lastTimestamp", "")) > unless_after
            record["count"] = int(record["count"]) + (not is_counted)
            record["lastError"] = excerpt(self._masker.clean(error), category)
            record["lastTimestamp"] = timestamp()
            return _count(category, record)

    def clear(self, category: str) -> list[str]:
        """Gives the categories that had a count."""
        with self._file.history() as history:
            cleared = [each for each in history if category.strip() in (ALL, each)]
            for each in cleared:
                del history[each]
            return cleared

    def counts(self) -> list[FailureCount]:
        with self._file.history() as history:
            return [_count(category, record) for category, record in history.items()]

    def packet(self, failures: FailureCount, context: str = "") -> dict[str, str] | None:
        """None while the category is under its limit."""
        return fix_packet(failures, self._limits, context) if fails_gate(failures, self._limits) else None


class LiveGateState:
    """Keeps the counts on disk in step with a live session's verdicts."""

    def __init__(self, counts: RetryCounts) -> None:
        self._counts = counts
        self.problems: tuple[str, ...] = ()
        """What has gone wrong so far, each thing once."""

    @classmethod
    def for_project(cls, root: Path, limits: Limits, masker: Masker) -> "LiveGateState | None":
        """None unless the project already uses Rigour: a session leaves no files of its own in a project."""
        in_use = limits.retry_gate.enabled and rigour_project(root)
        return cls(RetryCounts(root, limits.retry_gate, masker)) if in_use else None

    def record(self, verdicts: Iterable[Verdict]) -> None:
        """Blocks on the disk, but only for the gate's own verdicts. Never raises."""
        failed = []
        try:
            for verdict in verdicts:
                if isinstance(verdict, CategoryFailed):
                    self._counts.record(verdict.error.strip() or "(no output)", verdict.category)
                elif isinstance(verdict, CategoryCleared):
                    self._counts.clear(verdict.category)
        except StateError as error:
            failed.append(str(error))
        problems = dict.fromkeys([*self.problems, *self._counts.take_problems(), *failed])
        self.problems = tuple(problems)[-MAX_PROBLEMS:]


class _StateFile:
    """Locked while it is used, replaced whole, and set aside rather than overwritten when corrupt."""

    def __init__(self, project: Path, masker: Masker) -> None:
        self._masker = masker
        self.path = project / FOLDER / "state.json"
        self.problems: list[str] = []

    @contextmanager
    def history(self, create: bool = False) -> Iterator[FailureHistory]:
        """The failure history, saved afterwards if it was changed. Every other key of the file is kept."""
        if not create and not exists(self.path):
            yield {}
            return
        try:
            self._make_folder()
            with locked(self.path.parent, LOCK_SECONDS):
                document = self._load()
                before = json.dumps(document)
                # Another program, or an earlier release, may have left a secret here.
                document[HISTORY] = self._masker.clean_json(document[HISTORY])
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
        mode = stat.S_IMODE(self.path.stat().st_mode) if exists(self.path) else 0o644
        replace_file(self.path, json.dumps(document, indent=2) + "\n", mode, durable=True)


def _count(category: str, record: dict[str, Any]) -> FailureCount:
    return FailureCount(category, int(record["count"]), str(record.get("lastError") or ""))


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
