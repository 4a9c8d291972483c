"""Reading fields of JSON that someone else wrote: a value of the wrong type reads as an empty one."""

import json
import shlex
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

Row = Mapping[str, Any]

LARGEST_NUMBER = 1e15
_LONGEST_SPLIT_COMMAND = 100_000


def as_row(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def as_rows(value: object) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    """The string, with any lone surrogate replaced so that it can be encoded."""
    if not isinstance(value, str):
        return ""
    try:
        if not value.isascii():
            value.encode()
    except UnicodeEncodeError:
        return value.encode(errors="replace").decode()
    return value


def as_id(value: object) -> str:
    return str(value) if isinstance(value, int) else as_text(value)


def as_number(value: object) -> float:
    return float(value) if isinstance(value, (int, float)) and abs(value) < LARGEST_NUMBER else 0.0


def as_count(value: object) -> int:
    """A whole number from 0 up. Models sometimes quote them."""
    if type(value) is int:
        return value if 0 <= value < LARGEST_NUMBER else 0
    if isinstance(value, str) and value.isdecimal() and len(value) < 15:
        return int(value)
    return max(int(as_number(value)), 0)


def as_time(value: object) -> float:
    """Seconds since the epoch, from a number or an ISO 8601 time; 0 from anything else."""
    if not isinstance(value, str):
        return as_number(value)
    try:
        moment = datetime.fromisoformat(value)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return 0.0


def as_arguments(value: object) -> Row:
    """A call's arguments, from an object, its JSON, or the raw input of a free-form tool."""
    if isinstance(value, str):
        return embedded_object(value) or ({} if value.strip() in ("", "{}") else {"input": value})
    return as_row(value)


def embedded_object(text: str) -> Row:
    """The JSON object that a string holds, if it holds one."""
    if not text.lstrip().startswith("{"):
        return {}
    try:
        return as_row(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def as_blocks(content: object) -> list[Row]:
    """Gives the blocks of a message, in which a plain string is one block of text."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_rows(content)


def content_text(content: object) -> str:
    """The text of a message or a result, which is a string, a block or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_block_text, content)))
    return _block_text(content)


def _block_text(block: object) -> str:
    if not isinstance(block, dict):
        return as_text(block)
    if block.get("type") in ("image", "input_image", "image_url"):
        return f"[image {_checksum(block)}]"
    return as_text(block.get("text") or block.get("tool_name"))


def _checksum(image: Row) -> int:
    """So that two screenshots are the same result only if they are the same. It is too short to be taken for an id."""
    data = as_row(image.get("source")).get("data") or image.get("data") or image.get("image_url")
    return zlib.crc32(as_text(data).encode()) % 10**8


def without_element(text: str, tag: str) -> str:
    """The text without any `<tag>...</tag>`."""
    opening, closing = f"<{tag}>", f"</{tag}>"
    if opening not in text:
        return text
    kept, position = [], 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start)) >= 0:
        kept.append(text[position:start])
        position = end + len(closing)
    return "".join([*kept, text[position:]])


def element_text(text: str, tag: str) -> str:
    """What the first `<tag>...</tag>` holds."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def shell_words(command: str) -> list[str]:
    """The words of a command, or none if it does not parse."""
    try:
        # shlex takes quadratic time on one long word.
        return shlex.split(command) if len(command) <= _LONGEST_SPLIT_COMMAND else []
    except ValueError:
        return []
