"""Clocks that space out the repaints of the panels and of the pane, and one that waits for typing to pause."""

import asyncio
import time
from collections.abc import Callable

from supervisor.terminal.ghostty.emulator import Emulator

REPAINT_SECONDS = 0.2
PAUSE_SECONDS = 0.4

FRAME_SECONDS = 1 / 60
LONGEST_HOLD = 1.0
"""An agent that dies in the middle of a synchronised frame must not freeze the pane."""
_REST_PER_PAINT = 10
"""Painting takes no more than a tenth of the processor."""
_ECHO_PAINTS = 3
"""An echo may come in a few writes; that many paints after a key need not wait."""


class Pacer:
    """Calls back at once after a quiet spell, and once an interval however often it is asked."""

    def __init__(self, callback: Callable[[], object], interval: float = REPAINT_SECONDS) -> None:
        self._callback = callback
        self._interval = interval
        self._loop = asyncio.get_running_loop()
        self._not_before = 0.0
        self._due = False

    def request(self) -> None:
        if not self._due:
            self._due = True
            self._loop.call_at(self._not_before, self._fire)

    def _fire(self) -> None:
        self._due = False
        self._not_before = self._loop.time() + self._interval
        self._callback()


class TypingPause:
    """Calls back once no key has come for a moment."""

    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback
        self._timer: asyncio.TimerHandle | None = None

    def restart(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._callback)


class FramePacer:
    """Paints at once after a pause or a key, at a bounded rate in a flood, and never half a synchronised frame."""

    def __init__(self, paint: Callable[[], None], emulator: Emulator) -> None:
        self._paint = paint
        self._emulator = emulator
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._holding = False
        self._next_at = 0.0
        self._urgent = 0

    def expect_echo(self) -> None:
        self._urgent = _ECHO_PAINTS

    def request(self) -> None:
        if self._emulator.is_mid_frame():
            if not self._holding:
                self._wake_in(LONGEST_HOLD, self._give_up_on_frame)
                self._holding = True
        elif self._urgent or (wait := self._next_at - time.monotonic()) <= 0:
            self._paint_now()
        elif self._holding or self._timer is None:
            self._wake_in(wait, self._look_again)

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._holding = None, False

    def _wake_in(self, seconds: float, action: Callable[[], None]) -> None:
        self.cancel()
        self._timer = self._loop.call_later(seconds, action)

    def _give_up_on_frame(self) -> None:
        self._emulator.end_frame()
        self._paint_now()

    def _look_again(self) -> None:
        self._timer, self._next_at = None, 0.0
        self.request()

    def _paint_now(self) -> None:
        started, worked = time.monotonic(), time.thread_time()
        self._paint()
        self.cancel()
        self._urgent = max(self._urgent - 1, 0)
        self._next_at = started + max(FRAME_SECONDS, _REST_PER_PAINT * (time.thread_time() - worked))
