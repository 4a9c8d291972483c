"""Splits what the user's terminal sends into keys, pastes, mouse events and replies, however the reads fall.

A key stays as its bytes. `parse_chord` says what it means in any encoding: legacy, kitty or modifyOtherKeys.
"""

import re
from typing import NamedTuple

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
MAX_PASTE = 32 << 20
"""A longer paste is handed on in pieces."""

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


class Key(NamedTuple):
    """One control key or chord, as it was encoded."""

    data: bytes


class Text(NamedTuple):
    """A run of printable characters."""

    data: bytes


class Paste(NamedTuple):
    """The pasted bytes, without their brackets."""

    data: bytes


class QueryReply(NamedTuple):
    """The terminal's answer to a query."""

    data: bytes


class Focus(NamedTuple):
    gained: bool


class Mouse(NamedTuple):
    """`code` is xterm's: the button, plus 4 Shift, 8 Alt, 16 Ctrl, 32 motion, 64 wheel. Cells count from 0."""

    code: int
    x: int
    y: int
    released: bool = False

    @property
    def button(self) -> int:
        """0 to 2 are left, middle and right; 3 is none; 64 to 67 are the wheel."""
        return self.code & 0b11000011

    @property
    def moved(self) -> bool:
        return bool(self.code & 32)

    @property
    def is_wheel(self) -> bool:
        return 64 <= self.button <= 67


Token = Key | Text | Paste | QueryReply | Focus | Mouse

_TOKEN = re.compile(
    rb"""
      (?P<text>[^\x00-\x1f\x7f]+)                                            # hello
    | \x1b\[<(?P<mouse>\d{1,3};-?\d{1,5};-?\d{1,5}[Mm])                      # ESC[<0;10;5M
    | \x1b\[M(?P<old_mouse>[\x20-\xff]{3})                                   # ESC[M *%
    | \x1b\[(?P<focus>[IO])                                                  # ESC[I
    | (?P<paste>\x1b\[200~)
    | (?P<reply>\x1b\[[?>][0-?]{0,256}[ -/]{0,2}[@-~]                        # ESC[?62;22c
        | \x1b(?:\]\d|P[>!01][|$+])[^\x00-\x1f]{0,4096}(?:\x07|\x1b\\))      # ESC]11;rgb:0/0/0 BEL
    | (?P<unfinished>(?:\x1b\x1b?(?:\[[0-?]{0,257}[ -/]{0,2}|O)?             # ESC[1;
        | \x1b\[M[\x20-\xff]{0,2}
        | \x1b(?:\]|P[>!01]?)
        | \x1b(?:\]\d|P[>!01][|$+])[^\x00-\x1f]{0,4096}\x1b?)\Z)
    | (?P<key>\x1b\[\[[A-E] | \x1b\[[0-?]{0,257}[ -/]{0,2}[@-~] | \x1bO[@-~] # ESC[1;5D
        | \x1b[\xc2-\xf4][\x80-\xbf]{0,3} | \x1b[^\x1b] | [\x00-\x1f\x7f])   # ESC b
    """,
    re.VERBOSE,
)
# The first bytes of a character whose last bytes are still to come: b"\xe6\x97"
_CUT_CHARACTER = re.compile(rb"\x1b?(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z")


class Tokenizer:
    """After `feed`, wait `patience` seconds for more input, and call `flush` if none comes."""

    def __init__(self) -> None:
        self._unfinished = b""
        self._paste: bytearray | None = None
        self._came_alone = False

    @property
    def patience(self) -> float | None:
        if self._paste is not None:
            return 5.0
        if not self._unfinished:
            return None
        if len(self._unfinished) > 2:
            return 0.5
        # Esc or an Alt chord, unless it trails other input: then a read was probably cut there.
        return 0.008 if self._came_alone and self._unfinished in (b"\x1b", b"\x1b\x1b") else 0.05

    def feed(self, data: bytes) -> list[Token]:
        tokens: list[Token] = []
        data = self._unfinished + data
        self._unfinished = b""
        position = 0
        while position < len(data):
            read = self._read_token if self._paste is None else self._read_paste
            position = read(data, position, tokens)
        self._came_alone = not tokens
        return tokens

    def flush(self) -> list[Token]:
        """Gives up on the rest of a sequence. No byte is lost."""
        data, paste = self._unfinished, self._paste
        self._unfinished, self._paste = b"", None
        if paste is not None:
            return [Paste(bytes(paste) + data)]
        if data == b"\x1b\x1b":
            return [Key(b"\x1b"), Key(b"\x1b")]
        return [Key(data)] if data else []

    def _read_token(self, data: bytes, start: int, tokens: list[Token]) -> int:
        match = _TOKEN.match(data, start)
        assert match is not None, "every byte is text or a key"
        kind, end = match.lastgroup or "", match.end()
        if kind == "paste":
            self._paste = bytearray()
        elif kind == "unfinished":
            self._unfinished = match[0]
        elif kind in ("text", "key") and end == len(data) and (cut := _cut_character(match[0])):
            self._unfinished = cut
            if whole := match[0][: -len(cut)]:
                tokens.append(Text(whole))
        else:
            tokens.append(_token(kind, match[kind]))
        return end

    def _read_paste(self, data: bytes, start: int, tokens: list[Token]) -> int:
        assert self._paste is not None
        if (end := data.find(PASTE_END, start)) >= 0:
            tokens.append(Paste(bytes(self._paste) + data[start:end]))
            self._paste = None
            return end + len(PASTE_END)
        end = max(start, len(data) - len(PASTE_END) + 1)
        self._paste += data[start:end]
        self._unfinished = data[end:]
        if len(self._paste) > MAX_PASTE:
            tokens.append(Paste(bytes(self._paste)))
            self._paste.clear()
        return len(data)


def _cut_character(data: bytes) -> bytes:
    match = _CUT_CHARACTER.search(data[-4:]) if data[-1] > 127 else None
    return match[0] if match else b""


def _token(kind: str, data: bytes) -> Token:
    match kind:
        case "text":
            return Text(data)
        case "mouse":
            code, x, y = map(int, data[:-1].split(b";"))
            return Mouse(code, x - 1, y - 1, data.endswith(b"m"))
        case "old_mouse":
            code = data[0] - 32
            released = code & 0b1100011 == 3
            return Mouse(code - 3 if released else code, data[1] - 33, data[2] - 33, released)
        case "focus":
            return Focus(data == b"I")
        case "reply":
            return QueryReply(data)
    return Key(data)


class Chord(NamedTuple):
    """A key with its modifiers, decoded."""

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
        code = int(text)
        final = "u"
        text = ""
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
