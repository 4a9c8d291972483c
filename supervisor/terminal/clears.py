"""Tells a program that clears the screen to run again from one that clears it to repaint."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from supervisor.terminal.terminal import Size, Terminal

REPAINT_SECONDS = 0.15
"""A repaint follows its clearing of the screen at once. What comes later had to be worked out again."""
ANSWER_TO_A_RESIZE_SECONDS = 3.0
"""A program waits for a resize to settle, clears the screen and prints all again, wrapped past recognition."""
REPRINT_SECONDS = 1.0

_BRACKETED_PASTE = 2004
_WIPES = (b"\x1b[3J", b"\x1bc")
_CLEARS = (*_WIPES, b"\x1b[2J", b"\x1b[H\x1b[J", b"\x1b[1;1H\x1b[J")
_TAIL_BYTES = max(map(len, _CLEARS)) - 1
_ANY_CLEAR = re.compile(b"|".join(map(re.escape, _CLEARS)))


@dataclass(slots=True)
class News:
    """What clearing the screen has meant since the last read."""

    cleared: bool = False
    wiped: bool = False
    """The scrollback went too."""
    may_reprint: bool = False
    """This is how inline agents begin to print their whole history again."""
    answers_a_resize: bool = False
    runs_again: bool = False
    """Output has come too long after the latest clearing to be a repaint."""


class Clears:
    """Watches the bytes, since a screen that was cleared and filled again looks untouched."""

    def __init__(self, terminal: Terminal, clock: Callable[[], float]) -> None:
        self._terminal = terminal
        self._clock = clock
        self._news = News()
        self._tail = b""
        self._cleared_at = math.inf
        self._resized_at = self._reprints_until = -math.inf
        terminal.on_output(self._note_output)
        terminal.on_resize(self._note_resize)

    def take(self) -> News:
        news, self._news = self._news, News()
        return news

    def _note_resize(self, size: Size) -> None:
        self._resized_at = self._clock()

    def _note_output(self, data: bytes) -> None:
        now, news = self._clock(), self._news
        clears = self._clears_in(data)
        if any(each in _WIPES for each in clears):
            news.wiped = news.may_reprint = True
        if self._terminal.alternate_screen:
            return
        if clears:
            self._note_clear(now)
        elif now - self._cleared_at >= REPAINT_SECONDS and not self._is_an_interface:
            news.runs_again, self._cleared_at = True, math.inf
        news.answers_a_resize |= now < self._reprints_until

    def _note_clear(self, now: float) -> None:
        self._cleared_at, self._news.cleared, self._news.runs_again = now, True, False
        self._news.may_reprint |= self._is_an_interface
        if now - self._resized_at < ANSWER_TO_A_RESIZE_SECONDS:
            self._resized_at, self._reprints_until = -math.inf, now + REPRINT_SECONDS

    @property
    def _is_an_interface(self) -> bool:
        """A program that reads keys may take its time over a repaint. A shell turns this mode off for a command."""
        return self._terminal.mode(_BRACKETED_PASTE)

    def _clears_in(self, data: bytes) -> list[bytes]:
        """One may have begun in the output before."""
        seen, joined = len(self._tail), self._tail + data
        self._tail = joined[-_TAIL_BYTES:]
        return [found[0] for found in _ANY_CLEAR.finditer(joined) if found.end() > seen]
