"""Reads the main screen as a log: each finished line once."""

from __future__ import annotations

import re
import time
from collections import Counter, deque
from collections.abc import Callable

from supervisor.terminal.clears import Clears, News
from supervisor.terminal.ghostty.grid import Mark, span, text_of, wraps
from supervisor.terminal.terminal import Terminal

MOST_ROWS = 1_000
"""One read looks at no more than this; of a flood it gives the end."""

# What a spinner, a timer or a progress bar changes: all but the letters of "⠙ Thinking (12s)".
_NOT_LETTERS = re.compile(r"[\W\d_]+")


class FinishedLines:
    """Poll `read`. A line is finished once the cursor is below it; soft wraps are joined and blank lines left out.

    Programs redraw the lines that are still on the screen, so those are read again each time and compared with
    what was there before. A line that differs only in its digits and symbols is the same line, updated.
    """

    def __init__(self, terminal: Terminal, clock: Callable[[], float] = time.monotonic) -> None:
        self._emulator = terminal.emulator
        self._top: Mark | None = None
        """The first line that could still be redrawn, as of the last read."""
        self._known: Counter[str] = Counter()
        """The lines from there on that were already given."""
        self._height = 0
        self._recent: deque[str] = deque(maxlen=MOST_ROWS)
        self._clears = Clears(terminal, clock)
        self._live: list[str] = []
        self._changed = True
        terminal.on_output(self._note_output)

    def read(self, *, final: bool = False) -> list[str]:
        """`final` also gives the line that the cursor is on, for a program that has ended."""
        if not (self._changed or final) or self._emulator.alternate_screen:
            return []
        self._changed = False
        live_top = self._emulator.scrollback_rows
        cursor = live_top + self._emulator.cursor[1]
        end = cursor + 1 if final else self._line_start(cursor)
        news = self._clears.take()
        start = self._start(end, news)
        if news.runs_again:
            repainted = [] if news.cleared else self._live
            self._known, self._height = Counter(map(_shape, repainted)), len(repainted)
        settled = min(max(self._line_start(live_top), start), end)
        gone, self._live = self._lines(start, settled), self._lines(settled, end)
        new = self._not_yet_given(gone + self._live)
        self._remember(gone, self._live, new, settled)
        return [] if news.answers_a_resize else new

    def _note_output(self, data: bytes) -> None:
        self._changed = True

    def _start(self, end: int, news: News) -> int:
        top = self._top.point if self._top and not news.wiped else (0, 0)
        if news.may_reprint:
            self._known, self._height = Counter(self._recent), len(self._recent)
        if top is None or end - top[1] > MOST_ROWS:
            self._known = self._known if news.may_reprint else Counter()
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
        self._top = Mark(self._emulator, (0, settled))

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
