"""Splits what the user's terminal sends into keys, pastes, mouse events and replies, however the reads fall."""

from __future__ import annotations

import re
from typing import NamedTuple

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
MAX_PASTE = 32 << 20
"""A longer paste is handed on in pieces."""


class Key(NamedTuple):
    """One control key or chord, as it was encoded."""

    data: bytes


class Text(NamedTuple):
    """A run of printable characters."""

    data: bytes


class Paste(NamedTuple):
    """The pasted bytes, without their brackets."""

    data: bytes


class Reply(NamedTuple):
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


Token = Key | Text | Paste | Reply | Focus | Mouse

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
        data, self._unfinished, position = self._unfinished + data, b"", 0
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
            return Reply(data)
    return Key(data)
