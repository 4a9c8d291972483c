"""Bytes to lines of text, and lines to rows of JSON, within size limits.

The compression, a byte order mark and the line ends make no difference. JSON Lines are streamed; a JSON document is
read whole, and a list gives its items.
"""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from supervisor.core.patterns import pattern
from supervisor.text import ENCODING, NOT_UTF_8, is_utf_16
from supervisor.transcripts.errors import BrokenJsonError, DamageError, FormatError, LimitError, TranscriptError
from supervisor.transcripts.fields import Row

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MB = 1024 * 1024
LARGEST_FILE = 1024 * MB
LONGEST_LINE = 64 * MB
MOST_LINES = 5_000_000
JOURNAL_TYPE = "supervise_journal"
"""The first row of one of our own journals has this type."""

_GZIP_MARK = b"\x1f\x8b"
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"

LARGEST_DOCUMENT = 256 * MB
MOST_CONTAINERS = 5_000_000
"""Opening brackets in one line or document. Each `[]` takes twenty times its size once parsed."""

# '{"type"', '[ {' or '[]', but not '[12:01] error' or '{name}'
_JSON_START = pattern(r'\{\s*+(?:["}]|\Z)|\[\s*+(?:[\[{\]]|\Z)')
# What may lie between two documents: "\n\n"
_GAP = pattern(r"[\s\ufeff]*+")
_DECODER = json.JSONDecoder(strict=False)


class Lines:
    """The lines of a stream, to be read once."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self.number = 0
        self.cut_short = False
        """The compressed data ended early, as it does while the file is still being written."""

    def __iter__(self) -> Iterator[str]:
        try:
            yield from self._read(_decoded(self._stream))
        except EOFError:
            self.cut_short = True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise DamageError(f"damaged gzip data ({error})") from error
        except zstd.ZstdError as error:
            raise DamageError(f"damaged zstd data ({error})") from error
        except OSError as error:
            raise TranscriptError(error.strerror or str(error)) from error

    def _read(self, text: io.TextIOWrapper) -> Iterator[str]:
        size = 0
        while line := text.readline(LONGEST_LINE + 1):
            self.number += 1
            size += len(line)
            if len(line) > LONGEST_LINE:
                raise LimitError(f"line {self.number} is longer than the limit of {LONGEST_LINE // MB} MB")
            if size > LARGEST_FILE:
                raise LimitError(f"the content is larger than the limit of {LARGEST_FILE // MB} MB")
            if self.number > MOST_LINES:
                raise LimitError(f"there are more lines than the limit of {MOST_LINES:,}")
            yield line


def _decoded(stream: io.BufferedReader) -> io.TextIOWrapper:
    content: io.BufferedReader | gzip.GzipFile | zstd.ZstdFile = stream
    if stream.peek(4).startswith(_GZIP_MARK):
        content = gzip.GzipFile(fileobj=stream)
    elif stream.peek(4).startswith(_ZSTD_MARK):
        content = zstd.ZstdFile(stream)
    if is_utf_16(content.peek(4)):
        raise FormatError(NOT_UTF_8)
    return io.TextIOWrapper(content, ENCODING, errors="replace")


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
        return _value_of(line)
    except ValueError:
        return None
    except RecursionError:
        raise LimitError(f"line {number} is nested too deeply") from None


@cache
def _quick_decoder() -> Callable[[str], object]:
    import msgspec.json  # A launch does not need it.

    return msgspec.json.Decoder().decode


def _value_of(line: str) -> object:
    try:
        return _quick_decoder()(line)
    except ValueError:
        # Agents also log what is not strictly JSON: NaN, half of a surrogate pair, a control character in a string.
        value, end = _DECODER.raw_decode(line)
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
        raise BrokenJsonError(f"broken JSON: {error}", text) from None
    except RecursionError:
        raise LimitError("the document is nested too deeply") from None


def _check_containers(text: str, what: str) -> None:
    if text.count("[") + text.count("{") > MOST_CONTAINERS:
        raise LimitError(f"{what} has more lists and objects than the limit of {MOST_CONTAINERS:,}")


def _rows_of(value: object) -> list[Row]:
    items = value if isinstance(value, list) else [value]
    # Early OpenHands logs are lists of [action, observation] pairs.
    return [row for item in items for row in (item if isinstance(item, list) else [item]) if isinstance(row, dict)]
