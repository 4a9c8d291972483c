"""Turns the emulator's styles into SGR sequences. Palette colours stay indices: the user's terminal resolves them."""

from __future__ import annotations

import struct
from functools import lru_cache

# GhosttyStyle: its size; three colours, each a kind and up to three bytes; eight flags; the kind of underline.
STYLE_LAYOUT = struct.Struct("8x" + "B7x3s5x" * 3 + "8?i4x")
_FLAG_CODES = ("1", "3", "2", "5", "7", "8", "9", "53")
PALETTE, RGB = 1, 2
_FOREGROUND, _BACKGROUND = 30, 40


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
