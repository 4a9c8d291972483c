"""Compares what two emulators show, cell for cell."""

import json

from pyghostty import ffi, lib


def cell(emulator, x, y):
    """Its text, style and link. An erased cell equals a space of the same background."""
    reference, raw, length = emulator.ref(x, y), ffi.new("GhosttyCell*"), ffi.new("size_t*")
    codepoints, link, kind = ffi.new("uint32_t[32]"), ffi.new("uint8_t[2048]"), ffi.new("int*")
    style = emulator.style(x, y)
    lib.ghostty_grid_ref_cell(reference, raw)
    lib.ghostty_cell_get(raw[0], lib.GHOSTTY_CELL_DATA_CONTENT_TAG, kind)
    if kind[0] == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
        lib.ghostty_cell_get(raw[0], lib.GHOSTTY_CELL_DATA_COLOR_PALETTE, link)
        style["bg"] = ("palette", link[0])
    elif kind[0] == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
        lib.ghostty_cell_get(raw[0], lib.GHOSTTY_CELL_DATA_COLOR_RGB, link)
        style["bg"] = ("rgb", tuple(link[0:3]))
    lib.ghostty_grid_ref_graphemes(reference, codepoints, 32, length)
    text = "".join(map(chr, codepoints[0 : length[0]])) or " "
    lib.ghostty_grid_ref_hyperlink_uri(reference, link, 2048, length)
    return text, style, bytes(link[0 : length[0]])


def differences(direct, outer, left, top):
    columns, rows = direct.size
    pairs = ((x, y, cell(direct, x, y), cell(outer, x + left, y + top)) for y in range(rows) for x in range(columns))
    found = [pair for pair in pairs if pair[2] != pair[3]]
    cursors = [
        (emulator.cursor[0] - x, emulator.cursor[1] - y) if emulator.mode(25) else None
        for emulator, x, y in ((direct, 0, 0), (outer, left, top))
    ]
    return found if cursors[0] == cursors[1] else [*found, ("cursor", *cursors)]


def read_cast(path):
    """An asciicast's size and its pieces of output."""
    header, *events = map(json.loads, path.read_text().splitlines())
    return (header["width"], header["height"]), [data.encode() for _, kind, data in events if kind == "o"]
