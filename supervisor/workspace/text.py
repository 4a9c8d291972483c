"""Reads the user's files as people really save them."""

import errno
import json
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
    """UTF-8, or the UTF-16 that PowerShell's `pip freeze >` writes. Every line end becomes a line feed."""
    content = read_bytes(path, limit)
    text = content.decode(json.detect_encoding(content), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
