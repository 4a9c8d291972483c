"""Hands over a terminal's finished lines in batches. It sleeps through silence, and paces itself in a flood."""

from __future__ import annotations

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING

from supervisor.agents.screen.runs import Batch
from supervisor.terminal.finished_lines import FinishedLines

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

GATHER_SECONDS = 0.04
LONGEST_GATHER_SECONDS = 0.5
CPU_SHARE = 0.02
FLOOD_BYTES_A_SECOND = 200_000
FLOOD_BYTES = 16_000


class Output:
    def __init__(self, terminal: Terminal) -> None:
        self._lines = FinishedLines(terminal)
        self._printed = asyncio.Event()
        self._began_at = 0.0
        self._bytes = 0
        self._cost = 0.0
        self.close = terminal.on_output(self._note)
        self._note(b"")

    async def wait(self, until: float | None) -> None:
        """For output, or for that time by `time.monotonic`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if until is None else max(until - time.monotonic(), 0)):
                await self._printed.wait()
        if self._printed.is_set():
            await asyncio.sleep(min(max(self._cost / CPU_SHARE, GATHER_SECONDS), LONGEST_GATHER_SECONDS))

    def take(self) -> Batch:
        now = time.monotonic()
        began_at = self._began_at if self._printed.is_set() else now
        floods = self._bytes > max(FLOOD_BYTES, FLOOD_BYTES_A_SECOND * (now - began_at))
        self._printed.clear()
        self._bytes = 0
        return Batch(self._lines.read(), began_at, now, floods)

    def charge(self, cpu_seconds: float) -> None:
        """What the last batch cost to read decides how long the next one gathers."""
        self._cost = cpu_seconds

    def _note(self, data: bytes) -> None:
        self._bytes += len(data)
        if not self._printed.is_set():
            self._began_at = time.monotonic()
            self._printed.set()
