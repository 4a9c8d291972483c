"""Turns one row of the emulator's raw cells into the string that draws it (see `rows`).

This is the hot path. A row of ordinary cells is read as one big integer and masked, with no Python step per cell.
"""

import re
import struct
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.grid import cell_at, find_cell
from supervisor.terminal.ghostty.library import ffi, filled, lib, owned, sized
from supervisor.terminal.rows import PLAIN, attributes

# GhosttyStyle: its size; three colours, each a kind and up to three bytes; eight flags; the kind of underline.
STYLE_LAYOUT = struct.Struct("8x" + "B7x3s5x" * 3 + "8?i4x")
_FLAG_CODES = ("1", "3", "2", "5", "7", "8", "9", "53")
PALETTE, RGB = 1, 2
_FOREGROUND, _BACKGROUND = 30, 40

# One of the first 16 colours in its long form, which not every terminal knows: ESC[38;5;1m
_BASIC_COLOUR = re.compile(r"\x1b\[([34])8;5;(\d|1[0-5])m")
_UNDERLINE_COLOUR = "\x1b[58;"

# The lowest bit of each field of a 64-bit cell. A test compares them with the library's own description.
CONTENT_BIT, STYLE_BIT, WIDTH_BIT, LINK_BIT = 2, 26, 42, 45
_KIND, _CODEPOINT, _STYLE = 0b11, 0x1FFFFF, 0xFFFF
_UNUSUAL = _KIND | 0b11 << WIDTH_BIT | 1 << LINK_BIT
_CLUSTER, _WIDE, _WIDE_TAIL = 1, 1, 2
_CJK = range(0x2E80, 0x10000)
_END_LINK = "\x1b]8;;\x1b\\"
_URL_CHARACTERS = bytes(range(0x21, 0x7F))

# One character, repeated: "aaa"
_SAME = re.compile(r"((.)\2*)", re.DOTALL)
# The emulator stores these if a program prints them, and a terminal might obey them: "\x9b"
_CONTROLS = re.compile("[\x01-\x1f\x7f-\x9f]")


@lru_cache(maxsize=4096)
def style_sequence(style: bytes) -> str:
    text_kind, text, ground_kind, ground, line_kind, line, *flags, underline = STYLE_LAYOUT.unpack(style)
    codes = ["0", *(code for code, is_set in zip(_FLAG_CODES, flags, strict=True) if is_set)]
    if underline:
        codes.append("4" if underline == 1 else f"4:{underline}")
    if text_kind:
        codes.append(colour_code(_FOREGROUND, text_kind, text))
    if ground_kind:
        codes.append(colour_code(_BACKGROUND, ground_kind, ground))
    if line_kind:
        codes.append(f"58:5:{line[0]}" if line_kind == PALETTE else f"58:2::{line[0]}:{line[1]}:{line[2]}")
    return f"\x1b[{';'.join(codes)}m"


def background_sequence(kind: int, value: bytes) -> str:
    return f"\x1b[0;{colour_code(_BACKGROUND, kind, value)}m"


def colour_code(base: int, kind: int, value: bytes) -> str:
    if kind == RGB:
        return f"{base + 8};2;{value[0]};{value[1]};{value[2]}"
    index = value[0]
    if index < 16:
        return str(base + index if index < 8 else base + 52 + index)
    return f"{base + 8};5;{index}"


class RowFormatter:
    """Only for rows with a character in every cell: the library styles gaps like their neighbours, and drops links."""

    def __init__(self, emulator: Emulator) -> None:
        self._terminal = emulator.handle
        self._point = ffi.new("FlatPoint*", [lib.GHOSTTY_POINT_TAG_VIEWPORT])
        self._span = sized("GhosttySelection")
        self._first = ffi.addressof(self._span, "start")
        self._last = ffi.addressof(self._span, "end")
        self._options = sized("GhosttyFormatterTerminalOptions")
        self._options.emit = lib.GHOSTTY_FORMATTER_FORMAT_VT
        self._options.selection = self._span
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


class RowReader:
    """Reads the row that `iterator` is on."""

    def __init__(self, emulator: Emulator, iterator: Any) -> None:
        self._emulator = emulator
        self._iterator = iterator
        self._formatter = RowFormatter(emulator)
        self._cells = owned(
            "GhosttyRenderStateRowCells",
            lib.ghostty_render_state_row_cells_new,
            lib.ghostty_render_state_row_cells_free,
        )
        self._cells_out = ffi.new("GhosttyRenderStateRowCells*", self._cells)
        self._raw = ffi.new("GhosttyCellsView*")
        self._style = sized("GhosttyStyle")
        self._style_bytes = ffi.buffer(self._style)
        self._utf8 = ffi.new("uint8_t[512]")
        self._cluster = ffi.new("GhosttyBuffer*", [self._utf8, len(self._utf8), 0])

    def read(self, y: int, selected: range | None) -> str:
        lib.ghostty_render_state_row_get(self._iterator, lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS_RAW, self._raw)
        width = self._raw.len
        raw = ffi.buffer(self._raw.ptr, width * 8)[:].rstrip(b"\0")
        used, cells = (len(raw) + 7) // 8, int.from_bytes(raw, "little")
        unusual, codepoints, styles = _masks(width)
        if selected or cells & unusual:
            used = max(used, selected.stop) if selected else used
            row = self._cell_by_cell(y, ffi.unpack(self._raw.ptr, used), selected or range(0))
        else:
            row = self._ordinary(y, _characters(cells >> CONTENT_BIT & codepoints, used), cells & styles)
        return f"{row}\x1b[{width - used}X" if used < width else row

    def _ordinary(self, y: int, text: str, styles: int) -> str:
        if not text.isprintable():
            text = _CONTROLS.sub(" ", text.replace("\0", " "))
        elif styles and (row := self._formatter.draw(y, len(text))):
            return row
        return self._styled(text, _characters(styles >> STYLE_BIT, len(text))) if styles else text

    def _styled(self, text: str, style_ids: str) -> str:
        self._load_cells()
        parts: list[str] = []
        sequences, x = {"\0": PLAIN}, 0
        for run, style_id in _SAME.findall(style_ids):
            if (sequence := sequences.get(style_id)) is None:
                sequence = sequences[style_id] = self._style_at(x)
            end = x + len(run)
            parts += (sequence, text[x:end])
            x = end
        parts.append(PLAIN)
        return "".join(parts)

    def _cell_by_cell(self, y: int, cells: list[int], selected: range) -> str:
        self._load_cells()
        parts = []
        sequences = {0: PLAIN}
        style = PLAIN
        link = ""
        for x, cell in enumerate(cells):
            if cell >> WIDTH_BIT & 0b11 == _WIDE_TAIL:
                continue
            wanted = self._style_of(x, cell, sequences)
            if x in selected:
                wanted = _inverted(wanted)
            if wanted != style:
                parts.append(style := wanted)
            if (url := self._link_at(x, y) if cell >> LINK_BIT & 1 else "") != link:
                parts.append(f"\x1b]8;;{(link := url)}\x1b\\")
            parts.append(self._text_of(x, cell))
        return "".join(parts) + (_END_LINK if link else "") + (PLAIN if style != PLAIN else "")

    def _style_of(self, x: int, cell: int, known: dict[int, str]) -> str:
        is_blank_with_colour = cell & _KIND > _CLUSTER
        key = -(cell & (1 << STYLE_BIT) - 1) if is_blank_with_colour else cell >> STYLE_BIT & _STYLE
        if key not in known:
            colour = (cell >> CONTENT_BIT & 0xFFFFFF).to_bytes(3, "little")
            known[key] = background_sequence((cell & _KIND) - 1, colour) if is_blank_with_colour else self._style_at(x)
        return known[key]

    def _text_of(self, x: int, cell: int) -> str:
        kind, codepoint = cell & _KIND, cell >> CONTENT_BIT & _CODEPOINT
        if kind > _CLUSTER or codepoint < 0x20 or 0x7F <= codepoint < 0xA0:
            return " "
        is_wide = cell >> WIDTH_BIT & 0b11 == _WIDE
        if kind != _CLUSTER and (not is_wide or codepoint in _CJK):
            return chr(codepoint)
        text = self._cluster_at(x) if kind == _CLUSTER else ""
        return f"\x1b[{1 + is_wide}X{text or chr(codepoint)}\x1b[{x + 2 + is_wide}G"

    def _load_cells(self) -> None:
        lib.ghostty_render_state_row_get(self._iterator, lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS, self._cells_out)

    def _style_at(self, x: int) -> str:
        lib.ghostty_render_state_row_cells_select(self._cells, x)
        lib.ghostty_render_state_row_cells_get(self._cells, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_STYLE, self._style)
        return style_sequence(self._style_bytes[:])

    def _cluster_at(self, x: int) -> str:
        lib.ghostty_render_state_row_cells_select(self._cells, x)
        wanted = lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_GRAPHEMES_UTF8
        if lib.ghostty_render_state_row_cells_get(self._cells, wanted, self._cluster):
            return ""
        return _CONTROLS.sub("", ffi.buffer(self._utf8, self._cluster.len)[:].decode(errors="replace"))

    def _link_at(self, x: int, y: int) -> str:
        url = filled(lib.ghostty_grid_ref_hyperlink_uri, cell_at(self._emulator, (x, y), in_viewport=True))
        return quote(url, _URL_CHARACTERS)


@lru_cache(maxsize=4)
def _masks(width: int) -> tuple[int, ...]:
    return tuple(
        int.from_bytes(mask.to_bytes(8, "little") * width, "little")
        for mask in (_UNUSUAL, _CODEPOINT, _STYLE << STYLE_BIT)
    )


def _characters(values: int, count: int) -> str:
    """One character for each 64 bits."""
    return values.to_bytes(count * 8, "little").decode("utf-32-le", "surrogatepass")[::2]


@lru_cache(maxsize=256)
def _inverted(sequence: str) -> str:
    groups = list(attributes(sequence[2:-1]))
    groups = [group for group in groups if group != ["7"]] if ["7"] in groups else [*groups, ["7"]]
    return f"\x1b[{';'.join(code for group in groups for code in group)}m"
