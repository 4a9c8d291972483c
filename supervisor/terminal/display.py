"""The way out to the user's terminal while our screen is up."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable

from supervisor.terminal.mirror import Mirror
from supervisor.terminal.outbox import Outbox
from supervisor.terminal.outer import STDOUT, OuterTerminal

Point = tuple[int, int]
_SHOW_CURSOR, _HIDE_CURSOR = "\x1b[?25h", "\x1b[?25l"
_MAX_BACKLOG = 16 << 20
"""A terminal this far behind gets no more bells, notifications or clipboard writes."""


class Display:
    """A slow link never blocks the loop: `is_behind` says to skip frames, and `on_caught_up` to draw again."""

    def __init__(self, outer: OuterTerminal, on_caught_up: Callable[[], None]) -> None:
        self._outer = outer
        self._fd = _open_without_blocking()
        self._outbox = Outbox(self._fd, on_caught_up)
        self._cursor_shown = False
        self.mirror = Mirror(outer)
        outer.enter_screen()
        outer.queue = self._pass_on

    @property
    def is_behind(self) -> bool:
        return bool(self._outbox.backlog)

    def write(self, text: str) -> None:
        if text:
            self._outbox.write(text.encode(errors="replace"))

    def draw(self, text: str, cursor: Point | None, *, is_small: bool = False) -> None:
        """Draws a frame and leaves the real cursor at `cursor`, or hidden, with no flicker in between."""
        synchronised = not is_small and self._outer.traits.synchronised_output
        if self._cursor_shown and (cursor is None or not (is_small or synchronised)):
            text, self._cursor_shown = _HIDE_CURSOR + text, False
        if cursor is not None:
            text += f"\x1b[{cursor[1] + 1};{cursor[0] + 1}H{'' if self._cursor_shown else _SHOW_CURSOR}"
            self._cursor_shown = True
        self.write(f"\x1b[?2026h{text}\x1b[?2026l" if synchronised else text)

    def close(self) -> None:
        self._outer.queue = None
        self._outer.write(self._outbox.close())
        os.close(self._fd)
        self._outer.leave_screen()

    def _pass_on(self, sequence: bytes) -> None:
        if len(self._outbox.backlog) < _MAX_BACKLOG:
            self._outbox.write(sequence)


def _open_without_blocking() -> int:
    """Opens the terminal afresh, because the flag on standard output itself would be the shell's as well."""
    with contextlib.suppress(OSError):
        return os.open(os.ttyname(STDOUT), os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
    return os.dup(STDOUT)
