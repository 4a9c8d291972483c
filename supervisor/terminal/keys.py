"""What a key means, whichever way the terminal encoded it: legacy, kitty or modifyOtherKeys."""

from __future__ import annotations

import re
from typing import NamedTuple

PAGE_UP, PAGE_DOWN = b"\x1b[5~", b"\x1b[6~"
SHIFT, CTRL = 1, 4
_LOCKS = 64 | 128
_BACKSPACE = 127
_FIRST_FUNCTION_KEY = 57344
_LEGACY = {
    (_BACKSPACE, SHIFT): "\x7f",
    (ord(" "), SHIFT): " ",
    (ord("-"), CTRL | SHIFT): "\x1f",
    (ord("6"), CTRL | SHIFT): "\x1e",
    **{(ord(key), CTRL): chr(ord(key) & 0x1F) for key in "him["},
    **{(57409 + place, 0): symbol for place, symbol in enumerate("./*-+")},  # The keypad.
}
"""Keys that newer encodings tell apart, and that fingers expect to do what they always did."""
_KEYPAD_PAGES = {57421: 5, 57422: 6}
_LOCK_AND_MODIFIER_KEYS = {*range(57358, 57361), *range(57441, 57455)}

# code:shifted:base ; modifiers:event ; text, as in ESC[92;133:3u, ESC[5~ or ESC[27;5;92~
_CSI_KEY = re.compile(
    rb"\x1b\[(\d{0,7})(?::(\d{0,7})(?::(\d{1,7}))?)?(?:;(\d{0,3})(?::(\d))?(?:;([\d:]{0,64}))?)?([u~ABCDEFHPQS])"
)


class Chord(NamedTuple):
    code: int
    modifiers: int
    """Without Caps Lock and Num Lock."""
    final: str
    released: bool = False
    text: str = ""

    def encode(self) -> str:
        """The plainest sequence for this key."""
        if self.modifiers or self.text:
            return f"\x1b[{self.code};{self.modifiers + 1}{';' if self.text else ''}{self.text}{self.final}"
        return f"\x1b[{self.code if self.final in 'u~' else ''}{self.final}"

    def as_typed(self) -> str:
        """For our own dialogs: as a legacy terminal sends it, where that says all that they need."""
        if self.final != "u" or self.text:
            return self.encode()
        if not self.modifiers and ord(" ") <= self.code < _FIRST_FUNCTION_KEY:
            return chr(self.code)
        return _LEGACY.get((self.code, self.modifiers)) or self.encode()


def parse_chord(data: bytes) -> Chord | None:
    if not (match := _CSI_KEY.fullmatch(data)):
        return None
    number, shifted, base, bits, event, text, final = (group.decode() for group in match.groups(b""))
    code, modifiers = int(number or 1), max(int(bits or 1) - 1, 0) & ~_LOCKS
    if (code, final) == (27, "~") and text.isdigit():
        code, final, text = int(text), "u", ""
        if ord(" ") < code < _BACKSPACE:
            modifiers &= ~SHIFT  # The code is the shifted one already.
    elif code in _KEYPAD_PAGES:
        code, final = _KEYPAD_PAGES[code], "~"
    elif base and modifiers & CTRL and code > 127:
        code = int(base)  # On a non-Latin layout, a chord goes by the key's place.
    elif shifted and modifiers & SHIFT:
        code, modifiers = int(shifted), modifiers & ~SHIFT
    return Chord(code, modifiers, final, event == "3", text)


def is_press(data: bytes) -> bool:
    """False for a key going up, and for Shift or Ctrl by itself."""
    chord = parse_chord(data)
    return chord is None or not (chord.released or chord.code in _LOCK_AND_MODIFIER_KEYS)


def page_direction(data: bytes) -> int:
    """-1 for PageUp and 1 for PageDown, alone or with Shift; otherwise 0."""
    chord = parse_chord(data)
    if chord is None or chord.final != "~" or chord.modifiers & ~SHIFT or chord.text:
        return 0
    return {5: -1, 6: 1}.get(chord.code, 0)


def is_shifted(data: bytes) -> bool:
    chord = parse_chord(data)
    return chord is not None and bool(chord.modifiers & SHIFT)


def is_ctrl_z(data: bytes) -> bool:
    chord = parse_chord(data)
    return data == b"\x1a" or (chord is not None and chord[:3] == (ord("z"), CTRL, "u"))
