"""Writes to a descriptor without ever blocking the event loop."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable


class Outbox:
    """Writes at once if it can, and keeps the rest in order. If the far end is gone, the bytes are dropped."""

    def __init__(self, fd: int, on_drained: Callable[[], None] = lambda: None) -> None:
        self._fd = fd
        self._on_drained = on_drained
        self._loop: asyncio.AbstractEventLoop | None = None
        self.backlog = bytearray()

    def write(self, data: bytes) -> None:
        if self.backlog:
            self.backlog += data
        elif (written := self._write_some(data)) < len(data):
            self.backlog += data[written:]
            self._loop = asyncio.get_running_loop()
            self._loop.add_writer(self._fd, self._write_backlog)

    def close(self) -> bytes:
        """Returns what was not written."""
        unwritten = bytes(self.backlog)
        self.backlog.clear()
        self._stop_waiting()
        self._fd = -1
        return unwritten

    def _write_backlog(self) -> None:
        del self.backlog[: self._write_some(self.backlog)]
        if not self.backlog:
            self._stop_waiting()
            self._on_drained()

    def _stop_waiting(self) -> None:
        if self._loop is not None:
            self._loop.remove_writer(self._fd)
            self._loop = None

    def _write_some(self, data: bytes | bytearray) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)
