"""The part of the grid that is on show: the live screen, or a stretch of the scrollback."""

from collections.abc import Iterator
from contextlib import contextmanager

from supervisor.terminal.ghostty.cells import RowReader
from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.grid import Point, Selection
from supervisor.terminal.ghostty.library import ffi, lib, owned, sized, taking_flat

_scroll = taking_flat("ghostty_terminal_scroll_viewport", "GhosttyTerminal", "FlatScroll", returns="void")


class Viewport:
    """Once scrolled back it stays on the same lines while output arrives."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self.selection = Selection(emulator)
        self.cursor: Point | None = None
        """As of the last `rows`; None when hidden or scrolled out of view."""
        self._state = owned("GhosttyRenderState", lib.ghostty_render_state_new, lib.ghostty_render_state_free)
        self._iterator = owned(
            "GhosttyRenderStateRowIterator",
            lib.ghostty_render_state_row_iterator_new,
            lib.ghostty_render_state_row_iterator_free,
        )
        self._iterator_out = ffi.new("GhosttyRenderStateRowIterator*", self._iterator)
        self._reader = RowReader(emulator, self._iterator)
        self._rows: list[str] = []
        self._y = ffi.new("uint16_t*")
        self._cursor = sized("GhosttyRenderStateCursor")
        self._selected = sized("GhosttyRenderStateRowSelection")
        self._scrollbar = ffi.new("GhosttyTerminalScrollbar*")

    def rows(self) -> list[str]:
        """Only the rows that changed since the last call are read again."""
        state, y = self._state, self._y
        if len(self._rows) != (height := self._emulator.size[1]):
            self._rows = [""] * height
        lib.ghostty_render_state_update(state, self._emulator.handle)
        lib.ghostty_render_state_get(state, lib.GHOSTTY_RENDER_STATE_DATA_ROW_ITERATOR, self._iterator_out)
        while lib.ghostty_render_state_row_iterator_next_dirty(self._iterator, y):
            self._rows[y[0]] = self._reader.read(y[0], self._selected_columns() if self.selection.active else None)
        lib.ghostty_render_state_clean(state)
        lib.ghostty_render_state_get(state, lib.GHOSTTY_RENDER_STATE_DATA_CURSOR, cursor := self._cursor)
        self.cursor = (cursor.viewport_x, cursor.viewport_y) if cursor.visible and cursor.viewport_has_value else None
        return self._rows.copy()

    @property
    def top(self) -> int:
        lib.ghostty_terminal_get(self._emulator.handle, lib.GHOSTTY_TERMINAL_DATA_SCROLLBAR, self._scrollbar)
        return int(self._scrollbar.offset)

    @property
    def lines_back(self) -> int:
        return self._emulator.scrollback_rows - self.top

    def scroll(self, lines: int) -> None:
        """Negative is back in time."""
        self._move(lib.GHOSTTY_SCROLL_VIEWPORT_DELTA, lines)

    def scroll_to_live(self) -> None:
        self._move(lib.GHOSTTY_SCROLL_VIEWPORT_BOTTOM)

    def live_rows(self) -> list[str]:
        with self._looking_elsewhere():
            self.scroll_to_live()
            return self.rows()

    def all_rows(self) -> list[str]:
        """The scrollback, then the live screen."""
        rows: list[str] = []
        with self._looking_elsewhere():
            while len(rows) < self._emulator.scrollback_rows + self._emulator.size[1]:
                self._move(lib.GHOSTTY_SCROLL_VIEWPORT_ROW, len(rows))
                rows[self.top :] = self.rows()
        return rows

    @contextmanager
    def _looking_elsewhere(self) -> Iterator[None]:
        top, was_live = self.top, not self.lines_back
        with self.selection.hidden():
            yield
        self._move(lib.GHOSTTY_SCROLL_VIEWPORT_BOTTOM if was_live else lib.GHOSTTY_SCROLL_VIEWPORT_ROW, top)

    def _move(self, how: int, amount: int = 0) -> None:
        _scroll(self._emulator.handle, ffi.new("FlatScroll*", [how, amount])[0])

    def _selected_columns(self) -> range | None:
        wanted = lib.GHOSTTY_RENDER_STATE_ROW_DATA_SELECTION
        if lib.ghostty_render_state_row_get(self._iterator, wanted, self._selected):
            return None
        return range(self._selected.start_x, self._selected.end_x + 1)
