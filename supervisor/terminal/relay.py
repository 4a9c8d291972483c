"""Finds what the agent says to the user's terminal rather than to the screen, however the reads fall."""

from __future__ import annotations

import re

MAX_SEQUENCE = 8 << 20
"""A longer clipboard write or notification is dropped."""

_START = re.compile(
    rb"""\x1b(?:
        \[(?: >4(?:;(?P<other_keys>\d))?m     # ESC[>4;2m
            | (?P<cursor_shape>\d?)\ q )      # ESC[5 q
      | (?P<string>                           # ESC]52;c;aGk= BEL, bare or wrapped for tmux
            (?:Ptmux;\x1b\x1b)? \] (?:(?:7|9|12|52|99|777|7501);|112) )
    )""",
    re.VERBOSE,
)
_LONGEST_START = len(b"\x1bPtmux;\x1b\x1b]7501;")
# The control byte that ends a string, or abandons it.
_CONTROL = re.compile(rb"[\x07\x18\x1a\x1b]")
# ESC]52;c;? would read the clipboard; ESC]99;i=1:p=?; asks what notifications can do.
_QUERY = re.compile(rb"(?:52;\w*;|12;|7501;)\?|99;[^;]*p=\?")
_TMUX_START = b"\x1bPtmux;\x1b"


class Relay:
    """Passes on clipboard writes, notifications, progress, the working directory and the cursor's colour."""

    def __init__(self) -> None:
        self.modify_other_keys = 0
        self.cursor_shape = 0
        self._tail = b""
        self._string: bytearray | None = None

    def scan(self, data: bytes) -> list[bytes]:
        """Returns the sequences that `data` completes, ready to write to the user's terminal."""
        found: list[bytes] = []
        data, self._tail, position = self._tail + data, b"", 0
        while True:
            if self._string is not None:
                position = self._read_string(data, position, found)
            if self._string is not None:
                return found
            if not (start := _START.search(data, position)):
                break
            self._note(start)
            position = start.end()
        if (escape := data.find(b"\x1b", max(position, len(data) - _LONGEST_START))) >= 0:
            self._tail = data[escape:]
        return found

    def _note(self, start: re.Match[bytes]) -> None:
        if start["string"]:
            self._string = bytearray(start[0])
        elif start["cursor_shape"] is not None:
            self.cursor_shape = int(start["cursor_shape"] or 0)
        else:
            self.modify_other_keys = int(start["other_keys"] or 0)

    def _read_string(self, data: bytes, position: int, found: list[bytes]) -> int:
        assert self._string is not None
        control = _CONTROL.search(data, position)
        end = control.start() if control else len(data)
        self._string += data[position:end]
        if len(self._string) > MAX_SEQUENCE:
            self._string = None
        elif control:
            if control[0] in b"\x07\x1b":
                found += _finished(bytes(self._string), control[0])
            self._string = None
        return end


def _finished(string: bytes, ended_by: bytes) -> list[bytes]:
    string = string.decode(errors="replace").encode()
    bare = string.removeprefix(_TMUX_START)
    if _QUERY.match(bare, 2):
        return []
    sequence = bare + (b"\x07" if ended_by == b"\x07" else b"\x1b\\")
    return [sequence if bare == string else through_tmux(sequence)]


def through_tmux(sequence: bytes) -> bytes:
    """Wraps a sequence so that tmux hands it to the terminal around it."""
    return b"\x1bPtmux;" + sequence.replace(b"\x1b", b"\x1b\x1b") + b"\x1b\\"
