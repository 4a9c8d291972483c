"""Words times and folders, and writes our own words to a stream whose reader may be slow or gone."""

import contextlib
import os
import select
import sys
import time
from typing import TextIO

from supervisor.errors import UserError
from supervisor.text import printable_line

USER_ERROR_STATUS = 2


def write_all(descriptor: int, data: bytes) -> None:
    """Waits for room, since a program that shares the stream may have made it non-blocking."""
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def say(text: str, stream: TextIO | None = None) -> None:
    """Writes a line, to standard error by default. What `print` fails to write would make the exit status 120."""
    stream = stream or sys.stderr
    with contextlib.suppress(OSError):
        write_all(stream.fileno(), f"{text}\n".encode(stream.encoding, "replace"))


def error_line(error: UserError) -> str:
    """Words an error that the user can put right. We then exit with `USER_ERROR_STATUS`."""
    return f"Error: {printable_line(str(error))}"


def duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def moment(at: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(at)) if at else "unknown"
    except (OverflowError, ValueError, OSError):
        return "unknown"


def from_home(folder: str) -> str:
    """Writes the home folder at the start of a path as "~"."""
    home = os.path.expanduser("~")  # noqa: PTH111 (never raises)
    return "~" + folder.removeprefix(home) if f"{folder}/".startswith(f"{home}/") else folder
