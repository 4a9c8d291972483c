"""Has the library draw a styled row, which is several times quicker than asking it for each style."""

from __future__ import annotations

import re

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.grid import find_cell
from supervisor.terminal.ghostty.library import ffi, lib, sized
from supervisor.terminal.ghostty.styles import PALETTE, colour_code
from supervisor.terminal.rows import PLAIN

# One of the first 16 colours in its long form, which not every terminal knows: ESC[38;5;1m
_BASIC_COLOUR = re.compile(r"\x1b\[([34])8;5;(\d|1[0-5])m")
_UNDERLINE_COLOUR = "\x1b[58;"


class RowFormatter:
    """Only for rows with a character in every cell: the library styles gaps like their neighbours, and drops links."""

    def __init__(self, emulator: Emulator) -> None:
        self._terminal = emulator.handle
        self._point = ffi.new("FlatPoint*", [lib.GHOSTTY_POINT_TAG_VIEWPORT])
        self._span = sized("GhosttySelection")
        self._first, self._last = ffi.addressof(self._span, "start"), ffi.addressof(self._span, "end")
        self._options = sized("GhosttyFormatterTerminalOptions")
        self._options.emit, self._options.selection = lib.GHOSTTY_FORMATTER_FORMAT_VT, self._span
        self._formatter = ffi.new("GhosttyFormatter*")
        self._buffer, self._length = ffi.new("uint8_t[16384]"), ffi.new("size_t*")
        self._bytes = ffi.buffer(self._buffer)

    def draw(self, y: int, cells: int) -> str | None:
        """The first `cells` of a row of the viewport, or None if this way will not do."""
        self._point.y = y
        if find_cell(self._terminal, self._point[0], self._first):
            return None
        self._last[0] = self._first[0]
        self._last.x = cells - 1
        if lib.ghostty_formatter_terminal_new(ffi.NULL, self._formatter, self._terminal, self._options[0]):
            return None
        failed = lib.ghostty_formatter_format_buf(self._formatter[0], self._buffer, len(self._buffer), self._length)
        lib.ghostty_formatter_free(self._formatter[0])
        return None if failed else _tidied(self._bytes[: self._length[0]].decode())


def _tidied(row: str) -> str | None:
    if _UNDERLINE_COLOUR in row:
        return None  # A terminal that does not know this form takes its numbers for other styles.
    if "8;5;" in row:
        row = _BASIC_COLOUR.sub(_short_form, row)
    return row.replace(f"{PLAIN}\x1b[", "\x1b[0;")


def _short_form(colour: re.Match[str]) -> str:
    return f"\x1b[{colour_code(int(colour[1]) * 10, PALETTE, bytes([int(colour[2])]))}m"
