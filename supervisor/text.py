"""Turns bytes into text, and text into what is safe to show. It does no I/O, so the core may use it too."""

import re
from collections.abc import Callable

ENCODING = "utf-8-sig"
NOT_UTF_8 = "it looks like UTF-16, and only UTF-8 is read (convert it with: iconv -f UTF-16 -t UTF-8)"

# What steers a terminal or reorders a line: ESC, a right-to-left override, half of a surrogate pair
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(content: bytes | bytearray) -> str:
    """Reads UTF-8, with or without a byte order mark."""
    return content.decode(ENCODING, errors="replace")


def is_utf_16(start: bytes) -> bool:
    """Says whether a file begins as UTF-16 does. Read as UTF-8, it would be nonsense and give no error."""
    return start.startswith((b"\xff\xfe", b"\xfe\xff")) or start[:4].count(0) == 2


def replace_unprintable(text: str, replacement: str | Callable[[str], str], keep: str = "") -> str:
    """Replaces each unprintable character that is not in `keep`."""

    def replaced(found: re.Match[str]) -> str:
        if found[0] in keep:
            return found[0]
        return replacement if isinstance(replacement, str) else replacement(found[0])

    return UNPRINTABLE.sub(replaced, text)


def printable(text: str) -> str:
    """Makes text safe to print. Line breaks and tabs are kept."""
    return replace_unprintable(text.replace("\r\n", "\n"), "\ufffd", keep="\n\t")


def printable_line(text: str) -> str:
    """Makes text safe to print on one line."""
    return printable(text).replace("\n", " ").replace("\t", " ")
