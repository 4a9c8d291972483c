"""The user's own terminal: taken over before the agent starts, and given back as it was found."""

from __future__ import annotations

import contextlib
import os
import re
import select
import termios
import time
import tty
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from supervisor.terminal.tokens import Reply, Token, Tokenizer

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

TtySettings = list[Any]
STDIN, STDOUT = 0, 1
ANSWER_TIMEOUT = 0.6

# Save the title; alternate screen; no cursor or wrapping; mouse, focus and paste reports.
_ENTER_SCREEN = (
    "\x1b[22;0t\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1002h\x1b[?1003h\x1b[?1006h\x1b[?1004h\x1b[?2004h"
)
_LEAVE_SCREEN = (
    "\x1b[?2026l\x1b[?2004l\x1b[?1004l\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l"
    "\x1b[0m\x1b[?7h\x1b[?1049l\x1b[?25h\x1b[23;0t"
)
RESET = "\x18\x1b[<u\x1b[>4m\x1b[?1l\x1b>\x1b[0 q\x1b[?2031l\x1b]8;;\x1b\\\x1b]112\x07" + _LEAVE_SCREEN
"""Undoes whatever a session may have set, for another process to write if this one is killed."""
_LASTING = {b"\x1b]12;": "\x1b]112\x07", b"\x1b]9;4;": "\x1b]9;4;0\x07"}
"""The cursor's colour and a progress bar, each with what undoes it."""


@dataclass(slots=True)
class Traits:
    """What the user's terminal says about itself, so that the agent's queries get its answers."""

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


class OuterTerminal:
    """Does nothing when standard input and output are not a terminal."""

    current: ClassVar[OuterTerminal | None] = None
    """A process has one terminal; this is it, while entered."""

    def __init__(self) -> None:
        self.settings: TtySettings | None = None
        """The user's own, which the agent inherits."""
        self.traits = Traits()
        self.tokenizer = Tokenizer()
        self.typed_ahead: list[Token] = []
        self.queue: Callable[[bytes], None] | None = None
        """While our screen is up, this is the way out, so that nothing lands in the middle of a frame."""
        self._undo: list[str] = []
        self._raw = self._had_screen = False
        self._answers_due = 0.0

    def __enter__(self) -> OuterTerminal:
        OuterTerminal.current = self
        if os.isatty(STDIN) and os.isatty(STDOUT):
            _reopen_by_real_name(STDIN)
            _reopen_by_real_name(STDOUT)
            self.settings = termios.tcgetattr(STDIN)
            self.make_raw()
            # Apple's Terminal prints pieces of the queries that it does not know.
            features = "" if os.environ.get("TERM_PROGRAM") == "Apple_Terminal" else FEATURE_QUERIES
            self.write(COLOUR_QUERIES + features + LAST_QUERY)
            self._answers_due = time.monotonic() + ANSWER_TIMEOUT
        return self

    def __exit__(self, *_: object) -> None:
        OuterTerminal.current = None
        self.collect_answers()  # Or they would be typed into the shell.
        self.restore()

    @property
    def size(self) -> tuple[int, int]:
        try:
            columns, rows = os.get_terminal_size(STDOUT)
        except OSError:
            columns = rows = 0
        return columns or 80, rows or 24

    @property
    def in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(STDIN) == os.getpgrp()
        except OSError:
            return True

    def collect_answers(self) -> Traits:
        """Reads the answers to the opening queries, which have usually long arrived. Keys go to `typed_ahead`."""
        while self._answers_due:
            patience = max(self._answers_due - time.monotonic(), 0)
            data = self.read() if select.select([STDIN], [], [], patience)[0] else b""
            if not data or not patience:
                self._answers_due = 0.0
            for token in self.tokenizer.feed(data):
                self._sort_early(token)
        return self.traits

    def _sort_early(self, token: Token) -> None:
        if not isinstance(token, Reply):
            self.typed_ahead.append(token)
        elif answers_last_query(token.data):
            self._answers_due = 0.0
        else:
            self.traits.learn(token.data)

    def make_raw(self) -> None:
        """Every key arrives as its bytes. Output processing stays on, so that messages still print properly."""
        if self.settings is None:
            return
        raw: TtySettings = [*self.settings[: tty.CC], list(self.settings[tty.CC])]
        raw[tty.IFLAG] &= ~(termios.IXON | termios.ICRNL | termios.INLCR | termios.IGNCR | termios.ISTRIP)
        raw[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
        raw[tty.CC][termios.VMIN], raw[tty.CC][termios.VTIME] = 1, 0
        with contextlib.suppress(termios.error):
            termios.tcsetattr(STDIN, termios.TCSANOW, raw)
        self._raw = True

    def enter_screen(self) -> None:
        self._had_screen = True
        self.write(_ENTER_SCREEN)
        self.undo_later(_LEAVE_SCREEN)

    def pass_on(self, sequence: bytes) -> None:
        """What the agent says to the terminal itself goes out at once, whether or not our screen is up."""
        for start, undo in _LASTING.items():
            if sequence.startswith(start):
                self.undo_later(undo)
        (self.queue or self.write)(sequence)

    def undo_later(self, sequence: str) -> None:
        """Has `leave_screen` write this, for a change that not every session makes."""
        if sequence not in self._undo:
            self._undo.append(sequence)

    def leave_screen(self) -> None:
        undo, self._undo = self._undo, []
        self.write("".join(reversed(undo)))

    def restore(self) -> None:
        self.leave_screen()
        if self._raw and self.settings is not None:
            self._raw = False
            with contextlib.suppress(termios.error):
                # Mouse reports that are still unread would be junk in the shell.
                termios.tcsetattr(STDIN, termios.TCSAFLUSH if self._had_screen else termios.TCSANOW, self.settings)

    def read(self) -> bytes:
        """Empty once the terminal is gone."""
        try:
            return os.read(STDIN, 1 << 16)
        except OSError:
            return b""

    def write(self, data: str | bytes) -> None:
        remaining = memoryview(data.encode() if isinstance(data, str) else data)
        with contextlib.suppress(OSError):
            while remaining:
                remaining = remaining[os.write(STDOUT, remaining) :]


def _reopen_by_real_name(fd: int) -> None:
    """After `</dev/tty` or `xargs -o` the descriptor is of that alias, which macOS's kqueue refuses to watch."""
    with contextlib.suppress(OSError):
        if os.fstat(fd).st_rdev != Path("/dev/tty").stat().st_rdev:
            return
        import psutil  # Slow to import, and seldom needed this early.

        if name := psutil.Process().terminal():
            device = os.open(name, os.O_RDWR | os.O_NOCTTY)
            os.dup2(device, fd)
            os.close(device)
