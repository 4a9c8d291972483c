"""Finding transcripts, and opening one of any format. The content decides the format, never the name."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from supervisor.core.events import Event, Outcome, Turn
from supervisor.core.patterns import pattern
from supervisor.transcripts import opencode, opencode_database
from supervisor.transcripts.errors import DamageError, FormatError, LimitError, TranscriptError, UnknownCallsError
from supervisor.transcripts.fields import Row, as_row, as_text
from supervisor.transcripts.formats import Reader, format_of
from supervisor.transcripts.lines import (
    JOURNAL_TYPE,
    LARGEST_FILE,
    MB,
    LineRows,
    Lines,
    document_rows,
    looks_like_json,
    parse_line,
)
from supervisor.transcripts.opencode_database import is_database, session_paths

PLAIN_TEXT = "text"
HARNESS_STATE = "harness-state"

_HEAD_LINES = 100
_ROWS_AS_PROOF = 3
_HEAD_SIZE = 8 * MB
_KEPT_TEXT = 200_000
_DEEPEST_CALL = 6
# A type or a key such as "tool_use", "toolCalls", "tool-invocation" or "functionCall"
_CALL_NAME = pattern(r"(?:tool|function)[-_.]?(?:call|use|invocation|request)s?\Z", re.IGNORECASE)
# Keys that only a call or its result has, whatever its type is called.
_CALL_KEYS = ("toolCallId", "tool_call_id", "callID", "call_id", "tool_id", "aggregated_output")

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".traj", "opencode.db")
_FOREIGN_FOLDERS = (".git", "node_modules", ".venv")


class Transcript:
    """A file's format and its events. Read `events` once; that may raise a TranscriptError."""

    def __init__(self) -> None:
        self.format = PLAIN_TEXT
        self.events: Iterator[Event] = iter(())
        self.text = ""
        """The end of a plain text, which has no events."""
        self.state: Row = {}
        """An outer harness's state, which has none either."""
        self.folder = ""
        """Where the agent worked, if a row that has been read says so."""
        self._lines: Lines | None = None
        self._line_rows = LineRows(())
        self._mentions_calls = False
        self._turns = 0
        self._has_results = False

    @property
    def skipped(self) -> int:
        """The lines so far that did not parse."""
        return self._line_rows.skipped + bool(self._lines and self._lines.cut_short)

    @property
    def lacks_results(self) -> bool:
        """The calls so far have no results, so that a failure could not show. The last may only be running still."""
        return self._turns > 1 and not self._has_results

    def read_stream(self, stream: io.BufferedReader) -> None:
        """Reads as far as it takes to know the format."""
        self._lines = Lines(stream)
        self._recognise(iter(self._lines))

    def read_rows(self, format: str, reader: Reader, rows: Iterator[Row]) -> None:
        self.format = format
        self.events = self._counted(reader(self._watched(rows)))

    def _watched(self, rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            if not self.folder:
                self.folder = _folder_in(row)
            if not (self._turns or self._mentions_calls):
                self._mentions_calls = _mentions_call(row)
            yield row

    def _counted(self, events: Iterator[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Turn):
                self._turns += 1
                self._has_results |= any(step.outcome is not Outcome.UNANSWERED for step in event.steps)
            yield event
        if self._mentions_calls and not self._turns:
            raise UnknownCallsError("it has tool calls, but in a form that is not known")

    def _recognise(self, rest: Iterator[str]) -> None:
        blank, head = _head(rest)
        lines = chain(("\n" for _ in range(blank)), head, rest)
        filled = [(number, line) for number, line in enumerate(head, blank + 1) if line.strip()]
        if _is_json_lines(filled):
            self._line_rows = LineRows(lines)
            self._choose_format(iter(self._line_rows))
        elif looks_like_json("".join(_without_asides(line[:200] for _, line in filled))):
            self._choose_format(document_rows(_without_asides(lines)))
        elif _is_binary("".join(line[:1000] for line in head)):
            raise DamageError("it is not text")
        else:
            self.text = _end_of_text(lines)

    def _choose_format(self, rows: Iterator[Row]) -> None:
        for row in rows:
            if found := format_of(row):
                self.read_rows(found.name, found.events, chain([row], rows))
                return
            if row.get("type") == JOURNAL_TYPE:
                raise FormatError("it is a supervised session's journal, which `supervise replay` and `report` read")
            if "taskHistory" in row:
                self.format, self.state = HARNESS_STATE, row
                return
        raise FormatError("it is JSON, but not in a known transcript format")


@contextmanager
def open_transcript(path: Path) -> Iterator[Transcript]:
    """A file, or a session in opencode's database. Raises a TranscriptError."""
    if session := opencode_database.split_session(path):
        with opencode_database.session_messages(*session) as messages:
            transcript = Transcript()
            transcript.read_rows("opencode", opencode.message_events, messages)
            yield transcript
        return
    try:
        stream = path.open("rb")
    except (OSError, ValueError) as error:
        raise TranscriptError(getattr(error, "strerror", None) or str(error)) from error
    with stream:
        if os.fstat(stream.fileno()).st_size > LARGEST_FILE:
            raise LimitError(f"the file is larger than the limit of {LARGEST_FILE // MB} MB")
        with stream_transcript(stream) as transcript:
            yield transcript


@contextmanager
def stream_transcript(stream: io.RawIOBase | io.BufferedIOBase) -> Iterator[Transcript]:
    """Takes the stream over, and may close it."""
    try:
        transcript = Transcript()
        transcript.read_stream(stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream))
        yield transcript
    except MemoryError:
        raise LimitError("there is not enough memory to read it") from None


def _folder_in(row: Row) -> str:
    """Gives the working folder as Claude Code, Codex or an opencode export names it."""
    return as_text(row.get("cwd") or as_row(row.get("payload")).get("cwd") or as_row(row.get("info")).get("directory"))


def _mentions_call(value: object, depth: int = 0) -> bool:
    """Whether a row has anything like a tool call in it, in whatever format."""
    if depth > _DEEPEST_CALL:
        return False
    if isinstance(value, list):
        return any(_mentions_call(item, depth + 1) for item in value)
    if not isinstance(value, dict):
        return False
    if any(map(value.get, _CALL_KEYS)):
        return True
    names = [
        as_text(value.get("type")),
        *(key for key, inner in value.items() if inner and isinstance(inner, (dict, list))),
    ]
    return any(map(_CALL_NAME.match, names)) or _mentions_call(list(value.values()), depth)


def _head(lines: Iterator[str]) -> tuple[int, list[str]]:
    """The number of blank lines at the start, and the first lines after them."""
    blank, size, filled = 0, 0, 0
    head: list[str] = []
    for line in lines:
        if line.isspace() and not head:
            blank += 1
            continue
        head.append(line)
        size, filled = size + len(line), filled + (not line.isspace())
        if filled >= _HEAD_LINES or (size > _HEAD_SIZE and filled > 1):
            break
    return blank, head


def _is_json_lines(head: list[tuple[int, str]]) -> bool:
    """Warnings or a cut row may come before the rows; but prose that quotes a row or two is still prose."""
    if not head:
        return False
    first_number, first_line = head[0]
    if looks_like_json(first_line) and parse_line(first_line, first_number) is not None:
        return True
    values = (parse_line(line, number) for number, line in head[1:] if line.startswith("{"))
    rows = sum(isinstance(value, dict) and format_of(value) is not None for value in values)
    return rows >= _ROWS_AS_PROOF or 2 * rows >= len(head)


def _without_asides(lines: Iterable[str]) -> Iterator[str]:
    """A document may have been pasted with its Markdown fence, or given a comment."""
    return ("\n" if line.startswith(("```", "//")) else line for line in lines)


def _is_binary(start: str) -> bool:
    """A stray NUL is not enough: captured terminal output has them."""
    return "\0" in start and start.count("\0") + start.count("\ufffd") > len(start) / 10


def _end_of_text(lines: Iterable[str]) -> str:
    kept: list[str] = []
    size = 0
    for line in lines:
        kept.append(line)
        size += len(line)
        if size > 2 * _KEPT_TEXT:
            kept, size = ["".join(kept)[-_KEPT_TEXT:]], _KEPT_TEXT
    return "".join(kept)[-_KEPT_TEXT:]


def history_paths(environment: Mapping[str, str]) -> list[Path]:
    """Where the agents keep their sessions. They need not exist."""
    home = Path(environment.get("HOME") or Path.home())
    claude = Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    codex = Path(environment.get("CODEX_HOME") or home / ".codex")
    gemini = Path(environment.get("GEMINI_CLI_HOME") or home) / ".gemini" / "tmp"
    data = Path(environment.get("XDG_DATA_HOME") or home / ".local" / "share")
    chats = sorted(gemini.glob("*/chats")) or [gemini / "*" / "chats"]
    return [
        claude / "projects",
        codex / "sessions",
        codex / "archived_sessions",
        *chats,
        data / "opencode" / "opencode.db",
    ]


def transcripts_in(path: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """A file itself, the sessions of a database, or all of those in a folder."""
    files = _files_under(path, on_error) if os.path.isdir(path) else [path]  # noqa: PTH112 (this never raises)
    return [transcript for file in files for transcript in _sessions_in(file)]


def _sessions_in(file: Path) -> list[Path]:
    # A database that cannot be listed is reported when it is opened.
    with suppress(TranscriptError):
        if is_database(file):
            return session_paths(file)
    return [file]


def _files_under(folder: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """The files whose names could be a transcript's. Links to folders are not followed."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [name for name in folders if name not in _FOREIGN_FOLDERS]
        found += (
            Path(parent, name) for name in names if name.removesuffix(".gz").removesuffix(".zst").endswith(_SUFFIXES)
        )
    return sorted(filter(os.path.isfile, found))
