"""Lines to rows of JSON. JSON Lines are streamed; a JSON document is read whole, and a list gives its items."""

import json
from collections.abc import Iterable, Iterator

from supervisor.core.patterns import pattern
from supervisor.transcripts.errors import DamageError, LimitError
from supervisor.transcripts.fields import Row
from supervisor.transcripts.lines import MB

LARGEST_DOCUMENT = 256 * MB
MOST_CONTAINERS = 5_000_000
"""Opening brackets in one line or document. Each `[]` takes twenty times its size once parsed."""

# '{"type"', '[ {' or '[]', but not '[12:01] error' or '{name}'
_JSON_START = pattern(r'\{\s*+(?:["}]|\Z)|\[\s*+(?:[\[{\]]|\Z)')
# What may lie between two documents: "\n\n"
_GAP = pattern(r"[\s\ufeff]*+")
_DECODER = json.JSONDecoder(strict=False)


class LineRows:
    """The rows of JSON Lines, to be read once. A line that is neither blank nor a row is skipped."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self.skipped = 0

    def __iter__(self) -> Iterator[Row]:
        for number, line in enumerate(self._lines, 1):
            value = parse_line(line, number)
            if isinstance(value, dict):
                yield value
            elif rows := _rows_of(value):
                yield from rows
            elif value != [] and line.strip().strip("\ufeff"):
                self.skipped += 1


def looks_like_json(text: str) -> bool:
    return _JSON_START.match(text.lstrip()) is not None


def parse_line(line: str, number: int) -> object:
    """The object or list on the line, or None."""
    if line[:1] != "{":
        line = line.lstrip("\ufeff\0 \t")
        if not line.startswith(("{", "[")):
            return None
    try:
        if len(line) > MOST_CONTAINERS:
            _check_containers(line, f"line {number}")
        value, end = _DECODER.raw_decode(line)
    except ValueError:
        return None
    except RecursionError:
        raise LimitError(f"line {number} is nested too deeply") from None
    return None if line[end:].strip() else value


def document_rows(lines: Iterable[str]) -> Iterator[Row]:
    """The rows of one document, or of several in a row, as `jq` prints them."""
    text = _joined(lines)
    _check_containers(text, "the document")
    position = _after_gap(text, 0)
    while position < len(text):
        value, position = _document_at(text, position)
        yield from _rows_of(value)
        position = _after_gap(text, position)


def _joined(lines: Iterable[str]) -> str:
    parts, size = [], 0
    for line in lines:
        parts.append(line)
        size += len(line)
        if size > LARGEST_DOCUMENT:
            raise LimitError(f"the JSON document is larger than the limit of {LARGEST_DOCUMENT // MB} MB")
    return "".join(parts)


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _document_at(text: str, position: int) -> tuple[object, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except ValueError as error:
        raise DamageError(f"broken JSON: {error}") from None
    except RecursionError:
        raise LimitError("the document is nested too deeply") from None


def _check_containers(text: str, what: str) -> None:
    if text.count("[") + text.count("{") > MOST_CONTAINERS:
        raise LimitError(f"{what} has more lists and objects than the limit of {MOST_CONTAINERS:,}")


def _rows_of(value: object) -> list[Row]:
    items = value if isinstance(value, list) else [value]
    # Early OpenHands logs are lists of [action, observation] pairs.
    return [row for item in items for row in (item if isinstance(item, list) else [item]) if isinstance(row, dict)]
