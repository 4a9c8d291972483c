"""Our own words on standard output and error, whose reader may be slow or gone."""

import contextlib
import os
import select
import sys
from typing import TextIO


def write_all(descriptor: int, data: bytes) -> None:
    """Waits for room, since a program that shares the stream may have made it non-blocking."""
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def say(text: str, stream: TextIO | None = None) -> None:
    """A line, on standard error by default. What `print` fails to write stays buffered, and makes the status 120."""
    stream = stream or sys.stderr
    with contextlib.suppress(OSError):
        write_all(stream.fileno(), f"{text}\n".encode(stream.encoding, "replace"))
