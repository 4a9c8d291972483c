"""Moves bytes between the event loop and a terminal without blocking, and follows the child's stops and its exit."""

import asyncio
import os
import signal
import time
from collections.abc import Callable

from supervisor.terminal.child import Child

_FULL_READ = 1024
"""A read this long may have more behind it: macOS hands over no more at once."""
_BURST_SECONDS = 0.004
"""How long one burst of output may keep the user's keys waiting."""
_LAST_BURSTS = 64
"""Bounds the drain after the exit, since a grandchild may go on writing."""


class WriteQueue:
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


class ChildLink:
    """Reads the child's output and the job leader's reports on the event loop."""

    def __init__(self, child: Child, on_output: Callable[[bytes], None], on_stop: Callable[[int], None]) -> None:
        self._child = child
        self._on_output = on_output
        self._on_stop = on_stop
        self._exited = asyncio.Event()
        self._status = 128 + signal.SIGKILL
        """Stands if the job leader is killed before it can report."""
        self._loop: asyncio.AbstractEventLoop | None = None
        self.outbox = WriteQueue(child.fd)

    def start(self) -> None:
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._loop.add_reader(self._child.fd, self._read_output)
            self._loop.add_reader(self._child.reports, self._read_reports)

    async def wait(self) -> int:
        self.start()
        await self._exited.wait()
        return self._status

    def _read_output(self) -> bool:
        if not (data := self._read()):
            return False
        if len(data) >= _FULL_READ:
            chunks, deadline = [data], time.monotonic() + _BURST_SECONDS
            while len(chunks) < 32 and time.monotonic() < deadline and (data := self._read()):
                chunks.append(data)
            data = b"".join(chunks)
        self._on_output(data)
        return True

    def _read(self) -> bytes:
        try:
            if data := os.read(self._child.fd, 1 << 16):
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass
        asyncio.get_running_loop().remove_reader(self._child.fd)
        return b""

    def _read_reports(self) -> None:
        reports = os.read(self._child.reports, 4096)
        if not reports:
            self._finish()
        for line in reports.splitlines():
            what, number = line.split()
            if what == b"exited":
                self._status = int(number)
            else:
                self._drain()
                self._on_stop(int(number))
        if b"exited" in reports:
            self._finish()

    def _drain(self) -> None:
        for _ in range(_LAST_BURSTS):
            if not self._read_output():
                return

    def _finish(self) -> None:
        loop = asyncio.get_running_loop()
        loop.remove_reader(self._child.reports)
        try:
            self._drain()
        finally:
            loop.remove_reader(self._child.fd)
            self.outbox.close()
            self._child.close()
            self._exited.set()
