"""The retry gate of one project, as `supervise gate`, the MCP server and a live session use it."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from supervisor.core.limits import RetryGateLimits
from supervisor.core.retry.categories import excerpt
from supervisor.core.retry.packet import FailureCount, category_of, fails_gate, fix_packet
from supervisor.workspace.places import find_in_project
from supervisor.workspace.rigour.store import FOLDER, StateError, StateStore
from supervisor.workspace.settings import RIGOUR_FILE

ALL = "all"
MAX_CATEGORY_LENGTH = 100


def rigour_project(start: Path) -> Path | None:
    """The nearest folder of the project that has rigour.yml or .rigour/."""
    mark = find_in_project(start, RIGOUR_FILE, FOLDER)
    return mark.parent if mark else None


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Gate:
    """Every method may raise StateError."""

    def __init__(self, folder: Path, limits: RetryGateLimits) -> None:
        self._store = StateStore(rigour_project(folder) or folder)
        self._limits = limits

    def take_problems(self) -> list[str]:
        problems, self._store.problems = self._store.problems, []
        return problems

    def record(self, error: str, category: str | None = None, unless_after: str = "") -> FailureCount:
        """A given category wins over the error's own. One last counted after `unless_after` is not counted again."""
        if not error.strip():
            raise StateError("The error is empty. Pass its text.")
        category = (category or "").strip() or category_of(error, self._limits)
        if category == ALL or len(category) > MAX_CATEGORY_LENGTH:
            raise StateError(f'A category has at most {MAX_CATEGORY_LENGTH} characters and is not "{ALL}".')
        with self._store.history(create=True) as history:
            record = history.setdefault(category, {"category": category, "count": 0})
            is_counted = bool(unless_after) and str(record.get("lastTimestamp", "")) > unless_after
            record["count"] = int(record["count"]) + (not is_counted)
            record["lastError"] = excerpt(error, category)
            record["lastTimestamp"] = timestamp()
            return _count(category, record)

    def clear(self, category: str) -> list[str]:
        """Gives the categories that had a count."""
        with self._store.history() as history:
            cleared = [each for each in history if category.strip() in (ALL, each)]
            for each in cleared:
                del history[each]
            return cleared

    def counts(self) -> list[FailureCount]:
        with self._store.history() as history:
            return [_count(category, record) for category, record in history.items()]

    def packet(self, failures: FailureCount, context: str = "") -> dict[str, str] | None:
        """None while the category is under its limit."""
        return fix_packet(failures, self._limits, context) if fails_gate(failures, self._limits) else None


def _count(category: str, record: dict[str, Any]) -> FailureCount:
    return FailureCount(category, int(record["count"]), str(record.get("lastError") or ""))
