"""The selected text. It stays on its cells while they scroll."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.grid import Mark, Point, cell_at, span, text_of
from supervisor.terminal.ghostty.library import ffi, lib, sized


class Unit(Enum):
    CELL = 1
    WORD = 2
    LINE = 3


class Selection:
    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._anchor: Mark | None = None
        self._on_alternate_screen = False
        self._unit = Unit.CELL
        self.active = False

    def begin(self, point: Point, unit: Unit) -> None:
        """A word or a line is selected at once; cells only when the selection is extended."""
        self.clear()
        self._anchor, self._unit = Mark(self._emulator, point), unit
        self._on_alternate_screen = self._emulator.alternate_screen
        if unit is not Unit.CELL:
            self.extend(point)

    def extend(self, point: Point) -> None:
        anchor = self._anchor.point if self._anchor else None
        if anchor is None or self._on_alternate_screen != self._emulator.alternate_screen:
            return
        first, last = (self._around(end) for end in sorted((anchor, point), key=lambda end: end[::-1]))
        first.end = last.end
        self._show(first)

    def clear(self) -> None:
        self._anchor = None
        if self.active:
            self._show(ffi.NULL)

    def text(self) -> str:
        current = self._current()
        return "" if current is None else text_of(self._emulator, current)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """The emulator must not be fed meanwhile."""
        if (current := self._current()) is not None:
            self._show(ffi.NULL)
        yield
        if current is not None:
            self._show(current)

    def _current(self) -> Any:
        if not self.active:  # The screen that is not on show may still hold an old one.
            return None
        selection = sized("GhosttySelection")
        missing = lib.ghostty_terminal_get(self._emulator.handle, lib.GHOSTTY_TERMINAL_DATA_SELECTION, selection)
        return None if missing else selection

    def _show(self, selection: Any) -> None:
        self._emulator.set("SELECTION", selection)
        self.active = selection != ffi.NULL

    def _around(self, point: Point) -> Any:
        selection = span(self._emulator, point, point)
        if self._unit is not Unit.CELL:
            is_word = self._unit is Unit.WORD
            options = sized("GhosttyTerminalSelectWordOptions" if is_word else "GhosttyTerminalSelectLineOptions")
            options.ref = cell_at(self._emulator, point)[0]
            select = lib.ghostty_terminal_select_word if is_word else lib.ghostty_terminal_select_line
            select(self._emulator.handle, options, selection)
        return selection
