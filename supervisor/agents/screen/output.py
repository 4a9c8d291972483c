"""Hands over a terminal's finished lines in batches. It sleeps through silence, and only samples a flood."""

from __future__ import annotations

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING

from supervisor.agents.screen.runs import ENDLESS_SECONDS, Batch
from supervisor.terminal.finished_lines import FinishedLines

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

GATHER_SECONDS = 0.04
LONGEST_GATHER_SECONDS = 0.25
CPU_SHARE = 0.01
FLOOD_BYTES = 50_000
"""In one batch."""
FLOOD_PAUSE_SECONDS = 0.25
FLOOD_SAMPLE_LINES = 100


class LineBatcher:
    """Gathers finished lines into batches, at a pace that keeps the cost of reading them low."""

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
            await self._wait_out_a_flood()

    def take(self) -> Batch:
        now = time.monotonic()
        texts = self._lines.read()
        floods = self._bytes > FLOOD_BYTES
        began_at = self._began_at if self._printed.is_set() else now
        self._printed.clear()
        self._bytes = 0
        return Batch(texts[-FLOOD_SAMPLE_LINES:] if floods else texts, began_at, now, floods)

    def charge(self, cpu_seconds: float) -> None:
        """What the last batch cost to read decides how long the next one gathers."""
        self._cost = cpu_seconds

    async def _wait_out_a_flood(self) -> None:
        seen = FLOOD_BYTES
        while self._bytes > seen and time.monotonic() - self._began_at < ENDLESS_SECONDS:
            seen = self._bytes
            await asyncio.sleep(FLOOD_PAUSE_SECONDS)

    def _note(self, data: bytes) -> None:
        self._bytes += len(data)
        if not self._printed.is_set():
            self._began_at = time.monotonic()
            self._printed.set()
