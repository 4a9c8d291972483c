"""Places in the emulator's grid, the text between them, and the user's selection."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.library import check, ffi, filled, lib, sized, taking_flat

Point = tuple[int, int]

find_cell = taking_flat("ghostty_terminal_grid_ref", "GhosttyTerminal", "FlatPoint", "GhosttyGridRef*")
_track = taking_flat("ghostty_terminal_grid_ref_track", "GhosttyTerminal", "FlatPoint", "GhosttyTrackedGridRef*")


class TrackedCell:
    """Stays with its cell through scrolling and reflow."""

    def __init__(self, emulator: Emulator, point: Point) -> None:
        out = ffi.new("GhosttyTrackedGridRef*")
        check(_track(emulator.handle, _flat(point, lib.GHOSTTY_POINT_TAG_SCREEN), out))
        self._handle = ffi.gc(out[0], lib.ghostty_tracked_grid_ref_free)
        self._emulator = emulator

    @property
    def point(self) -> Point | None:
        """None once the cell has been dropped from the scrollback."""
        found = ffi.new("GhosttyPointCoordinate*")
        if lib.ghostty_tracked_grid_ref_point(self._handle, lib.GHOSTTY_POINT_TAG_SCREEN, found):
            return None
        return found.x, found.y


def cell_at(emulator: Emulator, point: Point, *, in_viewport: bool = False) -> Any:
    """A reference that holds only until the emulator next changes."""
    cell = ffi.new("GhosttyGridRef*", [ffi.sizeof("GhosttyGridRef")])
    origin = lib.GHOSTTY_POINT_TAG_VIEWPORT if in_viewport else lib.GHOSTTY_POINT_TAG_SCREEN
    check(find_cell(emulator.handle, _flat(point, origin), cell))
    return cell


def wraps(emulator: Emulator, y: int) -> bool:
    """Whether the row's line goes on in the next row."""
    row, wrapped = ffi.new("GhosttyRow*"), ffi.new("bool*")
    lib.ghostty_grid_ref_row(cell_at(emulator, (0, y)), row)
    lib.ghostty_row_get(row[0], lib.GHOSTTY_ROW_DATA_WRAP, wrapped)
    return bool(wrapped[0])


def span(emulator: Emulator, start: Point, end: Point) -> Any:
    selection = sized("GhosttySelection")
    first, last = cell_at(emulator, start), cell_at(emulator, end)
    selection.start, selection.end = first[0], last[0]
    return selection


def text_of(emulator: Emulator, selection: Any) -> str:
    """Soft wraps are joined, and blanks at the ends of lines dropped."""
    options = sized("GhosttyTerminalSelectionFormatOptions")
    options.unwrap = True
    options.trim = True
    options.selection = selection
    return filled(lib.ghostty_terminal_selection_format_buf, emulator.handle, options[0]).decode(errors="replace")


def drawing_state(emulator: Emulator) -> tuple[bytes, bytes]:
    """The sequences that recreate the modes, and those for the margins, the cursor, its style and the charsets."""
    corner = span(emulator, (0, 0), (0, 0))
    content = _format(emulator, corner, [], [])
    modes = _format(emulator, corner, ["modes"], []).removesuffix(content)
    rest = _format(emulator, corner, ["scrolling_region"], ["cursor", "style", "hyperlink", "charsets"])
    return modes, rest.removeprefix(content)


def _format(emulator: Emulator, selection: Any, extras: list[str], screen_extras: list[str]) -> bytes:
    options = sized("GhosttyFormatterTerminalOptions")
    formatter = ffi.new("GhosttyFormatter*")
    options.emit, options.selection = lib.GHOSTTY_FORMATTER_FORMAT_VT, selection
    for group, names in ((options.extra, extras), (options.extra.screen, screen_extras)):
        for name in names:
            setattr(group, name, True)
    check(lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, emulator.handle, options[0]))
    try:
        return filled(lib.ghostty_formatter_format_buf, formatter[0])
    finally:
        lib.ghostty_formatter_free(formatter[0])


def _flat(point: Point, origin: int) -> Any:
    return ffi.new("FlatPoint*", {"tag": origin, "x": point[0], "y": point[1]})[0]


class Unit(Enum):
    """What one, two or three clicks select."""

    CELL = 1
    WORD = 2
    LINE = 3


class Selection:
    """The text that the user has selected in the pane."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._anchor: TrackedCell | None = None
        self._on_alternate_screen = False
        self._unit = Unit.CELL
        self.active = False

    def begin(self, point: Point, unit: Unit) -> None:
        """A word or a line is selected at once; cells only when the selection is extended."""
        self.clear()
        self._anchor, self._unit = TrackedCell(self._emulator, point), unit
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
