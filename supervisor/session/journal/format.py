"""The journal's lines. Every later release must open what this one writes."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from supervisor import __version__
from supervisor.core.events import Event
from supervisor.core.limits import Limits
from supervisor.core.status import Status
from supervisor.core.verdicts import Verdict
from supervisor.session.codec import EVENT_TYPES, TYPE_NAMES, VERDICT_TYPES, from_json, from_named_json, to_json

HEADER_TYPE = "supervise_journal"
VERSION = 1
"""Rises only with a change that an earlier reader would misread. New types and fields are no such change."""


@dataclass(frozen=True, slots=True)
class Header:
    id: str = ""
    agent: str = ""
    cwd: str = ""
    started_at: float = 0.0
    task: str | None = None
    limits: Limits = field(default_factory=Limits)
    takes_nudges: bool = True
    version: int = VERSION
    written_by: str = __version__


@dataclass(frozen=True, slots=True)
class Counters:
    held: bool = False
    intern_mode: bool = True
    turns_without_progress: int = 0
    turns: int = 0
    tokens: int = 0

    @classmethod
    def of(cls, status: Status) -> "Counters":
        return cls(bool(status.hold), status.intern_mode, status.since_progress.value, status.turns, status.tokens)


@dataclass(frozen=True, slots=True)
class Row:
    event: Event
    verdicts: tuple[Verdict, ...] = ()
    counters: Counters = Counters()
    """As they stood after the event."""
    recalled: bool = False
    """It comes from before a resume, and brought the counters back."""


def only_limits(settings: Limits) -> Limits:
    """The other settings, such as the alert command, are private."""
    return Limits(**{limit.name: getattr(settings, limit.name) for limit in fields(Limits)})


def header_line(header: Header, clean: Callable[[str], str]) -> str:
    return _line({"type": HEADER_TYPE, "version": header.version, **to_json(header, clean)})


def row_line(row: Row, clean: Callable[[str], str]) -> str:
    verdicts = [
        {"type": name, **to_json(verdict, clean)} for verdict in row.verdicts if (name := TYPE_NAMES.get(type(verdict)))
    ]
    line = {
        "type": TYPE_NAMES[type(row.event)],
        "event": to_json(row.event, clean),
        "verdicts": verdicts,
        "counters": to_json(row.counters),
    }
    return _line({**line, "recalled": True} if row.recalled else line)


def parse_object(line: str) -> dict[str, Any]:
    """Empty if the line is no JSON object."""
    try:
        value = json.loads(line, parse_constant=lambda _: 0)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def parse_header(line: dict[str, Any]) -> Header:
    """A field that does not fit is left at its default: the events are worth more than any of them."""
    known = {}
    for name in (each.name for each in fields(Header) if each.name in line):
        with contextlib.suppress(ValueError):
            known[name] = getattr(from_json(Header, {name: line[name]}), name)
    return Header(**known)


def parse_row(line: dict[str, Any]) -> Row | None:
    """None if it is damaged, or of a type that this release does not know."""
    try:
        event = from_named_json(EVENT_TYPES, line.get("type"), line.get("event"))
        counters = from_json(Counters, line.get("counters", {}))
    except ValueError:
        return None
    return Row(event, tuple(_verdicts(line.get("verdicts"))), counters, line.get("recalled") is True)


def _verdicts(values: object) -> Iterator[Verdict]:
    for value in values if isinstance(values, list) else ():
        if isinstance(value, dict):
            with contextlib.suppress(ValueError):
                yield from_named_json(VERDICT_TYPES, value.get("type"), value)


def _line(value: dict[str, Any]) -> str:
    return json.dumps(value, separators=(",", ":")) + "\n"
