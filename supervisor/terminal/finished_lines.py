"""Reads the main screen as a log: each finished line once."""

import math
import re
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from supervisor.terminal.ghostty.grid import TrackedCell, span, text_of, wraps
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

MOST_ROWS = 1_000
"""One read looks at no more than this; of a flood it gives the end."""

# What a spinner, a timer or a progress bar changes: all but the letters of "⠙ Thinking (12s)".
_NOT_LETTERS = re.compile(r"[\W\d_]+")


@dataclass(slots=True)
class ClearEffects:
    """What clearing the screen has meant since the last read."""

    cleared: bool = False
    wiped: bool = False
    """The scrollback went too."""
    may_reprint: bool = False
    """This is how inline agents begin to print their whole history again."""
    answers_a_resize: bool = False
    runs_again: bool = False
    """Output has come too long after the latest clearing to be a repaint."""


class ClearDetector:
    """Watches the bytes, since a screen that was cleared and filled again looks untouched."""

    def __init__(self, terminal: Terminal, clock: Callable[[], float]) -> None:
        self._terminal = terminal
        self._clock = clock
        self._effects = ClearEffects()
        self._tail = b""
        self._cleared_at = math.inf
        self._resized_at = self._reprints_until = -math.inf
        terminal.on_output(self._note_output)
        terminal.on_resize(self._note_resize)

    def take(self) -> ClearEffects:
        effects, self._effects = self._effects, ClearEffects()
        return effects

    def _note_resize(self, size: Size) -> None:
        self._resized_at = self._clock()

    def _note_output(self, data: bytes) -> None:
        now, effects = self._clock(), self._effects
        clears = self._clears_in(data)
        if any(each in _WIPES for each in clears):
            effects.wiped = effects.may_reprint = True
        if self._terminal.alternate_screen:
            return
        if clears:
            self._note_clear(now)
        elif now - self._cleared_at >= REPAINT_SECONDS and not self._is_an_interface:
            effects.runs_again, self._cleared_at = True, math.inf
        effects.answers_a_resize |= now < self._reprints_until

    def _note_clear(self, now: float) -> None:
        self._cleared_at = now
        self._effects.cleared = True
        self._effects.runs_again = False
        self._effects.may_reprint |= self._is_an_interface
        if now - self._resized_at < ANSWER_TO_A_RESIZE_SECONDS:
            self._resized_at = -math.inf
            self._reprints_until = now + REPRINT_SECONDS

    @property
    def _is_an_interface(self) -> bool:
        """A program that reads keys may take its time over a repaint. A shell turns this mode off for a command."""
        return self._terminal.mode(_BRACKETED_PASTE)

    def _clears_in(self, data: bytes) -> list[bytes]:
        """One may have begun in the output before."""
        seen, joined = len(self._tail), self._tail + data
        self._tail = joined[-_TAIL_BYTES:]
        return [found[0] for found in _ANY_CLEAR.finditer(joined) if found.end() > seen]


class FinishedLines:
    """Poll `read`. A line is finished once the cursor is below it; soft wraps are joined and blank lines left out.

    Programs redraw the lines that are still on the screen, so those are read again each time and compared with
    what was there before. A line that differs only in its digits and symbols is the same line, updated.
    """

    def __init__(self, terminal: Terminal, clock: Callable[[], float] = time.monotonic) -> None:
        self._emulator = terminal.emulator
        self._top: TrackedCell | None = None
        """The first line that could still be redrawn, as of the last read."""
        self._known: Counter[str] = Counter()
        """The lines from there on that were already given."""
        self._height = 0
        self._recent: deque[str] = deque(maxlen=MOST_ROWS)
        self._clears = ClearDetector(terminal, clock)
        self._live: list[str] = []
        self._changed = True
        terminal.on_output(self._note_output)

    def read(self) -> list[str]:
        if not self._changed or self._emulator.alternate_screen:
            return []
        self._changed = False
        live_top = self._emulator.scrollback_rows
        cursor = live_top + self._emulator.cursor[1]
        end = self._line_start(cursor)
        effects = self._clears.take()
        start = self._start(end, effects)
        if effects.runs_again:
            repainted = [] if effects.cleared else self._live
            self._known = Counter(map(_shape, repainted))
            self._height = len(repainted)
        settled = min(max(self._line_start(live_top), start), end)
        gone, self._live = self._lines(start, settled), self._lines(settled, end)
        new = self._not_yet_given(gone + self._live)
        self._remember(gone, self._live, new, settled)
        return [] if effects.answers_a_resize else new

    def _note_output(self, data: bytes) -> None:
        self._changed = True

    def _start(self, end: int, effects: ClearEffects) -> int:
        top = self._top.point if self._top and not effects.wiped else (0, 0)
        if effects.may_reprint:
            self._known, self._height = Counter(self._recent), len(self._recent)
        if top is None or end - top[1] > MOST_ROWS:
            self._known = self._known if effects.may_reprint else Counter()
            return self._line_start(max(end - MOST_ROWS, 0))
        return min(top[1], end)

    def _not_yet_given(self, lines: list[str]) -> list[str]:
        unmatched, new = self._known.copy(), []
        for line in lines:
            unmatched[shape := _shape(line)] -= 1
            if unmatched[shape] < 0:
                new.append(line)
        return new

    def _remember(self, gone: list[str], live: list[str], new: list[str], settled: int) -> None:
        self._recent.extend(map(_shape, new))
        height = len(gone) + len(live)
        if height > self._height or len(self._known) > 2 * MOST_ROWS:
            self._known = Counter(map(_shape, live))
        else:
            # Nothing was added, so what has vanished may be about to be drawn again.
            self._known = self._known + Counter(map(_shape, new)) - Counter(map(_shape, gone))
        self._height = max(height, self._height) - len(gone)
        self._top = TrackedCell(self._emulator, (0, settled))

    def _lines(self, start: int, end: int) -> list[str]:
        if start >= end:
            return []
        text = text_of(self._emulator, span(self._emulator, (0, start), (self._emulator.size[0] - 1, end - 1)))
        return [line.rstrip() for line in text.split("\n") if line.strip()]

    def _line_start(self, y: int) -> int:
        floor = max(y - MOST_ROWS // 4, 0)
        while y > floor and wraps(self._emulator, y - 1):
            y -= 1
        return y


def _shape(line: str) -> str:
    return _NOT_LETTERS.sub("", line[:400])
