"""Turns one row of the emulator's raw cells into the string that draws it (see `rows`).

This is the hot path. A row of ordinary cells is read as one big integer and masked, with no Python step per cell.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.formatter import RowFormatter
from supervisor.terminal.ghostty.grid import cell_at
from supervisor.terminal.ghostty.library import ffi, filled, lib, owned, sized
from supervisor.terminal.ghostty.styles import background_sequence, style_sequence
from supervisor.terminal.rows import PLAIN, attributes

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
        parts, sequences, style, link = [], {0: PLAIN}, PLAIN, ""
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
