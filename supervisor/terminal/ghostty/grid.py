"""Places in the emulator's grid, and the text between them. Rows count from the top of the scrollback."""

from __future__ import annotations

from typing import Any

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.library import check, ffi, filled, lib, sized, taking_flat

Point = tuple[int, int]

find_cell = taking_flat("ghostty_terminal_grid_ref", "GhosttyTerminal", "FlatPoint", "GhosttyGridRef*")
_track = taking_flat("ghostty_terminal_grid_ref_track", "GhosttyTerminal", "FlatPoint", "GhosttyTrackedGridRef*")


class Mark:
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
    options.unwrap, options.trim, options.selection = True, True, selection
    return filled(lib.ghostty_terminal_selection_format_buf, emulator.handle, options[0]).decode(errors="replace")


def drawing_state(emulator: Emulator) -> tuple[bytes, bytes]:
    """The sequences that recreate the modes, and those for the margins, the cursor, its style and the charsets."""
    corner = span(emulator, (0, 0), (0, 0))
    content = _format(emulator, corner, [], [])
    modes = _format(emulator, corner, ["modes"], []).removesuffix(content)
    rest = _format(emulator, corner, ["scrolling_region"], ["cursor", "style", "hyperlink", "charsets"])
    return modes, rest.removeprefix(content)


def _format(emulator: Emulator, selection: Any, extras: list[str], screen_extras: list[str]) -> bytes:
    options, formatter = sized("GhosttyFormatterTerminalOptions"), ffi.new("GhosttyFormatter*")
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
