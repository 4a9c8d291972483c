"""The journal's lines, and reading them however they were cut or damaged. Every later release must open them."""

import contextlib
import json
import mmap
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

from supervisor import __version__
from supervisor.core.events import Command, Event
from supervisor.core.limits import Limits
from supervisor.core.records import record
from supervisor.core.status import Status
from supervisor.core.text import counted
from supervisor.core.verdicts import CommandRejected, Verdict
from supervisor.transcripts.errors import FormatError, LimitError, TranscriptError
from supervisor.transcripts.lines import JOURNAL_TYPE, LONGEST_LINE, Lines
from supervisor.view.events import (
    EVENT_TYPES,
    TYPE_NAMES,
    VERDICT_TYPES,
    JournalGap,
    from_json,
    from_named_json,
    gap_notice,
    to_json,
)
from supervisor.view.receipt import receipt_line

VERSION = 1
"""Rises only with a change that an earlier reader would misread. New types and fields are no such change."""
DECODER = json.JSONDecoder(parse_constant=lambda _: 0)
"""It reads NaN and Infinity as 0. `json.loads` would make such a decoder anew for each line."""


@dataclass(frozen=True, slots=True)
class Header:
    """A journal's first line."""

    id: str = ""
    agent: str = ""
    cwd: str = ""
    started_at: float = 0.0
    task: str | None = None
    limits: Limits = field(default_factory=Limits)
    takes_nudges: bool = True
    can_ask: bool = True
    version: int = VERSION
    written_by: str = __version__
    can_rewind: bool = False


@record
class Counters:
    held: bool = False
    intern_mode: bool = True
    turns_without_progress: int = 0
    turns: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    unpriced_models: tuple[str, ...] = ()
    uncounted: tuple[str, ...] = ()
    receipt: str = ""
    """This is the whole session's, in one line."""

    @classmethod
    def of(cls, status: Status) -> "Counters":
        return cls(
            bool(status.hold),
            status.intern_mode,
            status.since_progress.value,
            status.turns,
            status.tokens,
            status.cost_usd,
            status.unpriced_models,
            status.uncounted,
            receipt_line(status.session_receipt),
        )

    def as_totals_of(self, status: Status) -> Status:
        return replace(
            status,
            turns=self.turns,
            tokens=self.tokens,
            cost_usd=self.cost_usd,
            unpriced_models=self.unpriced_models,
            uncounted=self.uncounted,
        )


@record
class Row:
    """One event of a journal, with the verdicts that it got."""

    event: Event
    verdicts: tuple[Verdict, ...] = ()
    counters: Counters = Counters()
    """These are as they stood after the event."""
    recalled: bool = False
    """It comes from before a resume, and brought the counters back."""

    @property
    def was_rejected(self) -> bool:
        return any(isinstance(verdict, CommandRejected) for verdict in self.verdicts)

    @property
    def event_to_judge(self) -> Event:
        """Another engine may number its holds differently, so an answer that was taken goes to whichever is up."""
        if isinstance(self.event, Command) and not self.was_rejected:
            return replace(self.event, hold_id=0)
        return self.event


def only_limits(settings: Limits) -> Limits:
    """Keeps only the rules' limits. The other settings, such as the alert command, are private."""
    return Limits(**{limit.name: getattr(settings, limit.name) for limit in fields(Limits)})


def header_json(header: Header) -> dict[str, Any]:
    return {"type": JOURNAL_TYPE, "version": header.version, **to_json(header)}


def row_json(row: Row) -> dict[str, Any]:
    verdicts = [
        {"type": name, **to_json(verdict)} for verdict in row.verdicts if (name := TYPE_NAMES.get(type(verdict)))
    ]
    line = {
        "type": TYPE_NAMES[type(row.event)],
        "event": to_json(row.event),
        "verdicts": verdicts,
        "counters": to_json(row.counters),
    }
    return {**line, "recalled": True} if row.recalled else line


def parse_object(line: str) -> dict[str, Any]:
    """Gives an empty object if the line is no JSON object."""
    try:
        value = DECODER.decode(line)
    except (ValueError, RecursionError):
        return {}
    except MemoryError:
        raise LimitError(NO_MEMORY) from None
    return value if isinstance(value, dict) else {}


def parse_header(line: dict[str, Any]) -> Header:
    """Leaves a field that does not fit at its default, since the events are worth more than any field."""
    known = {}
    with contextlib.suppress(KeyError, AttributeError, TypeError):
        _unfold_rule_settings(line["limits"])
    for name in (each.name for each in fields(Header) if each.name in line):
        with contextlib.suppress(ValueError):
            known[name] = getattr(from_json(Header, {name: line[name]}), name)
    return Header(**known)


def _unfold_rule_settings(limits: dict[str, Any]) -> None:
    """Moves into their tables the limits that 0.2.0 stored apart, as {"rule_settings": {"loop.target_hold_at": 9}}."""
    for key, value in limits.pop("rule_settings").items():
        table, _, name = key.partition(".")
        limits.setdefault(table, {})[name] = value


def parse_row(line: dict[str, Any]) -> Row | None:
    """Gives None if the row is damaged, or of a type that this release does not know."""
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


HEAD_LINES = 5
TAIL_LINES = 20
NO_MEMORY = "there is not enough memory to read it"


class Journal:
    """Reads one journal. Making one, and reading it, may raise a TranscriptError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.skipped_lines = 0
        """`rows` passed over this many. They may also be of a later release's types."""
        self.lost_events = 0
        """The gaps among the rows stand for this many."""
        with contextlib.closing(self.lines()) as lines:
            head = [parse_object(line) for line in islice(lines, HEAD_LINES)]
        if not head:
            raise FormatError("it is empty")
        headers = [line for line in head if line.get("type") == JOURNAL_TYPE]
        self.is_journal = bool(headers) or any({"event", "verdicts", "counters"} <= line.keys() for line in head)
        self.header = parse_header(headers[0]) if headers else Header(id=path.parent.name)
        if self.header.version > VERSION:
            raise FormatError(f"it is a journal of version {self.header.version}, which needs a later supervise")

    @property
    def damage(self) -> str:
        """Gives a warning if `rows` has passed over any lines or come to a gap."""
        skipped = f"{counted(self.skipped_lines, 'damaged or unknown line')} skipped" if self.skipped_lines else ""
        return "; ".join(filter(None, [skipped, gap_notice(self.lost_events)]))

    def rows(self) -> Iterator[Row]:
        self.skipped_lines = self.lost_events = 0
        for line in map(parse_object, self.lines()):
            if row := parse_row(line):
                self.lost_events += row.event.events if isinstance(row.event, JournalGap) else 0
                yield row
            elif line.get("type") != JOURNAL_TYPE:
                self.skipped_lines += 1

    def last_row(self) -> Row | None:
        """Gives the last row, and reads only the end of the file for it."""
        with (
            contextlib.suppress(OSError, ValueError, MemoryError, LimitError),
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content,
        ):
            end = len(content)
            for _ in range(TAIL_LINES):
                start = max(content.rfind(b"\n", 0, end), end - LONGEST_LINE, 0)
                if row := parse_row(parse_object(content[start:end].decode(errors="replace"))):
                    return row
                end = start
        return None

    def lines(self) -> Generator[str, None, None]:
        try:
            stream = self.path.open("rb")
        except OSError as error:
            raise TranscriptError(error.strerror or str(error)) from error
        with stream:
            try:
                yield from (line for line in Lines(stream) if not line.isspace())
            except MemoryError:
                raise LimitError(NO_MEMORY) from None
