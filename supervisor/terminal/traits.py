"""What the user's terminal says about itself, so that the agent's queries get its answers."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

Rgb = tuple[int, int, int]

COLOUR_QUERIES = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\" + "".join(f"\x1b]4;{index};?\x1b\\" for index in range(16))
FEATURE_QUERIES = "\x1b[?u\x1b[>q\x1b[?2026$p"
LAST_QUERY = "\x1b[c"
"""Every terminal answers this one, and in order: no other answer is still to come."""

# ESC]11;rgb:1e1e/1e1e/2e2e or ESC]4;1;rgb:cc/00/00
_COLOUR = re.compile(rb"\x1b\](10|11|4;\d{1,2});rgba?:([0-9a-f]{1,4})/([0-9a-f]{1,4})/([0-9a-f]{1,4})", re.IGNORECASE)
# ESC[?0u
KITTY_KEYS_REPLY = re.compile(rb"\x1b\[\?\d+u")
VERSION_REPLY_START = b"\x1bP>|"


@dataclass(slots=True)
class Traits:
    foreground: Rgb | None = None
    background: Rgb | None = None
    palette: dict[int, Rgb] = field(default_factory=dict)
    kitty_keys: bool = False
    synchronised_output: bool = False
    version_reply: bytes = b""

    def learn(self, reply: bytes) -> None:
        if colour := _COLOUR.match(reply):
            red, green, blue = (int(part, 16) * 255 // (16 ** len(part) - 1) for part in colour.groups()[1:])
            self._learn_colour(colour[1], (red, green, blue))
        elif KITTY_KEYS_REPLY.fullmatch(reply):
            self.kitty_keys = True
        elif reply in (b"\x1b[?2026;1$y", b"\x1b[?2026;2$y"):
            self.synchronised_output = True
        elif reply.startswith(VERSION_REPLY_START):
            self.version_reply = reply

    @property
    def is_dark(self) -> bool | None:
        if self.background is None:
            return None
        red, green, blue = self.background
        return 0.299 * red + 0.587 * green + 0.114 * blue < 128

    def _learn_colour(self, which: bytes, colour: Rgb) -> None:
        if which == b"10":
            self.foreground = colour
        elif which == b"11":
            self.background = colour
        else:
            self.palette[int(which[2:])] = colour


def answers_last_query(reply: bytes) -> bool:
    return reply.startswith(b"\x1b[?") and reply.endswith(b"c")
