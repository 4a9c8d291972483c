"""Two small clocks: one spaces repaints out, the other waits for the user's typing to pause."""

import asyncio
from collections.abc import Callable

REPAINT_SECONDS = 0.2
PAUSE_SECONDS = 0.4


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
