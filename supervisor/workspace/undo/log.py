"""The rows of a session's change log, which is one JSON object a line.

The log holds the agent's changes and the unsure ones. Someone else's change has no row: it shows as a break, where one
row's `after` is not the next row's `before`. Times are nanoseconds since the epoch.
"""

import json
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from supervisor.workspace.repository import Head
from supervisor.workspace.versions import Owner, Version, is_within

COVERED = "covered"
"""Stands for the fingerprint of a source whose own changes are followed."""
UNKNOWN_BRANCH = "?"
"""Stands for the branch in a log of version 1, which has only the commit. Git allows no such name."""


class Cause(StrEnum):
    """Says what made a restore point."""

    START = "start"
    MESSAGE = "message"
    PROGRESS = "progress"
    CHECKOUT = "checkout"
    NEW_BRANCH = "branch"


@dataclass(frozen=True)
class Opening:
    """The first row, which names the session's folder."""

    at: int
    folder: str


@dataclass(frozen=True)
class Point:
    at: int
    cause: Cause
    summary: str
    heads: Mapping[str, Head]
    """Maps the top folder of each checkout to its HEAD."""


@dataclass(frozen=True)
class LoggedChange:
    at: int
    call: str
    root: str
    path: str
    before: Version | None
    after: Version | None
    doubt: str = ""
    """This says why the change is unsure. It is empty for the agent's."""
    named: bool = False
    """The call names this file as written."""
    owner: Owner | None = None
    ignored: bool = False
    moved_in: bool = False
    """The content may have been moved here from a place that the call does not show."""
    stashed: bool = False
    sources: Mapping[str, str] = field(default_factory=dict)
    """Maps each older path that the content may have come from to its fingerprint before the call."""


@dataclass(frozen=True)
class Staging:
    """The agent changed one path's entry in a repository's index. An entry is a "MODE ID"."""

    at: int
    top: str
    path: str
    before: str
    after: str


@dataclass(frozen=True)
class DroppedStash:
    at: int
    commit: str


@dataclass(frozen=True)
class Gap:
    """Nothing could be written from `since` until `at`, so some contents of that time may be missing."""

    at: int
    since: int
    cause: str


Row = Opening | Point | LoggedChange | Staging | DroppedStash | Gap
ROW_TYPES: dict[str, type[Row]] = {
    "opening": Opening,
    "point": Point,
    "change": LoggedChange,
    "staging": Staging,
    "dropped_stash": DroppedStash,
    "gap": Gap,
}
TYPE_NAMES = {kind: name for name, kind in ROW_TYPES.items()}


def line_of(row: Row) -> bytes:
    return json.dumps({"type": TYPE_NAMES[type(row)], **vars(row)}).encode() + b"\n"


def read_log(path: Path, version: int) -> list[Row]:
    """A line that is cut short, as by a kill, is skipped."""
    rows: list[Row] = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            values = json.loads(line)
            rows += _upgraded(values) if version == 1 else [_row_from(values)]
    return rows


def version_from(value: list[Any] | None) -> Version | None:
    return Version(*value) if value else None


def _row_from(values: dict[str, Any]) -> Row:
    kind = ROW_TYPES[values.pop("type")]
    if kind is Point:
        values["cause"] = Cause(values["cause"])
        values["heads"] = {top: Head(*head) for top, head in values["heads"].items()}
    elif kind is LoggedChange:
        values["before"], values["after"] = version_from(values["before"]), version_from(values["after"])
    values["at"] = int(values["at"])
    return kind(**values)


def _upgraded(values: dict[str, Any]) -> Iterator[Row]:
    """Reads a row of version 1, which took every change that it logged for the agent's."""
    if values["type"] == "point":
        heads = {root: Head(UNKNOWN_BRANCH, commit) for root, commit in values["heads"].items()}
        if values["cause"] == Cause.START:
            yield Opening(values["at"], values["folder"])
        yield Point(int(values["at"]), Cause(values["cause"]), values["summary"], heads)
    elif values["type"] == "tree":  # It stood after the first point, and held that point's HEAD.
        yield Point(0, Cause.NEW_BRANCH, "", {values["root"]: Head(UNKNOWN_BRANCH, values["head"])})
    else:
        at, call, root, path = int(values["at"]), values["call"], values["root"], values["path"]
        for folder in map(str, Path(path).parents):
            if values["new_folder"] and is_within(folder, values["new_folder"]):
                yield LoggedChange(at, call, root, f"{folder}/", None, Version(stat.S_IFDIR | 0o755, ""))
        before, after = version_from(values["before"]), version_from(values["after"])
        yield LoggedChange(at, call, root, path, before, after, ignored=values["ignored"], moved_in=values["moved_in"])
