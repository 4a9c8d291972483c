"""Reads the user's files as people really save them."""

import codecs
import errno
import os
import stat
from pathlib import Path

MAX_BYTES = 2_000_000


def read_bytes(path: Path | str, limit: int = MAX_BYTES) -> bytes:
    """Raises OSError for anything but a regular file of a sane size, so a FIFO or a device cannot hang us."""
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
        raise OSError(errno.EINVAL, "not a regular file")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise OSError(errno.EFBIG, f"larger than {limit:,} bytes")
    return content


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit))


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 with a byte order mark, or else Windows-1252; every line end becomes a line feed."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", errors="replace")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
