"""The user's own terminal: taken over before the agent starts, and given back as it was found."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import termios
import time
import tty
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Protocol

from supervisor.terminal.tokens import QueryReply, Token, Tokenizer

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
STALL_SECONDS = 1.0
"""A terminal that takes no output for this long, as over a dead ssh link, is not waited for."""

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


class Traits:
    """What the user's terminal says about itself, so that the agent's queries get its answers."""

    def __init__(self) -> None:
        self.foreground: Rgb | None = None
        self.background: Rgb | None = None
        self.palette: dict[int, Rgb] = {}
        self.kitty_keys = False
        self.synchronised_output = False
        self.version_reply = b""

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


class Screen(Protocol):
    """What draws on the terminal. It runs on while the terminal is away."""

    def show(self) -> None: ...

    def hide(self) -> None: ...

    def note_resize(self) -> None: ...


class JobControl(Protocol):
    """The way back to the user's shell, for a process that is not that shell's job itself."""

    def suspend(self) -> None: ...

    def detach(self) -> str | None:
        """Gives the reason if it cannot be done."""


class OuterTerminal:
    """One terminal at a time, or none. Entering it takes standard input and output, if those are a terminal."""

    current: ClassVar[OuterTerminal | None] = None
    """A process has one; this is it, while entered."""

    def __init__(self, size: tuple[int, int] = (80, 24)) -> None:
        """`size` stands until a terminal gives its own."""
        self.input = self.output = -1
        self.settings: TtySettings | None = None
        """The user's own, which the agent inherits."""
        self.is_ours = False
        """False while there is no terminal, or the shell has it."""
        self.traits = Traits()
        self.tokenizer = Tokenizer()
        self.typed_ahead: list[Token] = []
        self.queue: Callable[[bytes], None] | None = None
        """While our screen is up, this is the way out, so that nothing lands in the middle of a frame."""
        self.screen: Screen | None = None
        self.job_control: JobControl | None = None
        self._size = size
        self._undo: list[str] = []
        self._unwritten = bytearray()
        self._had_screen = False
        self._answers_due = 0.0

    def __enter__(self) -> OuterTerminal:
        OuterTerminal.current = self
        if os.isatty(STDIN) and os.isatty(STDOUT):
            reopen_by_real_name()
            self.take(STDIN, STDOUT)
        return self

    def __exit__(self, *_: object) -> None:
        OuterTerminal.current = None
        if unwritten := self.give_back():
            with contextlib.suppress(OSError):
                os.write(STDOUT, unwritten)

    def take(self, keyboard: int, display: int) -> None:
        """Takes over the terminal of these descriptors, which stay the caller's, and asks it about itself."""
        self.settings = termios.tcgetattr(keyboard)
        self.input = _open_without_blocking(keyboard, os.O_RDONLY)
        self.output = _open_without_blocking(display, os.O_WRONLY)
        self.traits = Traits()
        self.tokenizer = Tokenizer()
        self.make_raw()
        # Apple's Terminal prints pieces of the queries that it does not know.
        features = "" if os.environ.get("TERM_PROGRAM") == "Apple_Terminal" else FEATURE_QUERIES
        self.write(COLOUR_QUERIES + features + LAST_QUERY)
        self._answers_due = time.monotonic() + ANSWER_TIMEOUT

    def give_back(self) -> bytes:
        """Restores the terminal and closes it. Its size and traits stay. Returns the output that it has yet to get."""
        if self.output < 0:
            return b""
        self.collect_answers()  # Or they would be typed into the shell.
        self.restore()
        self._size = self.size
        os.close(self.input)
        os.close(self.output)
        self.input = self.output = -1
        self.settings = None
        self.typed_ahead.clear()
        return self.take_unwritten()

    @property
    def size(self) -> tuple[int, int]:
        return size_of(self.output, self._size)

    @property
    def is_gone(self) -> bool:
        return not os.isatty(self.input)

    def collect_answers(self) -> Traits:
        """Reads the answers to the opening queries, which have usually long arrived. Keys go to `typed_ahead`."""
        while self._answers_due:
            patience = max(self._answers_due - time.monotonic(), 0)
            data = self.read() if select.select([self.input], [], [], patience)[0] else None
            if not data or not patience:
                self._answers_due = 0.0
            for token in self.tokenizer.feed(data or b""):
                self._sort_early(token)
        return self.traits

    def _sort_early(self, token: Token) -> None:
        if not isinstance(token, QueryReply):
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
            termios.tcsetattr(self.input, termios.TCSANOW, raw)
        self.is_ours = True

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
        if self.screen is not None:
            self.screen.hide()
        self.leave_screen()
        if self.is_ours and self.settings is not None:
            # Mouse reports that are still unread would be junk in the shell. Dropping them waits for the output.
            drops_input = self._had_screen and not self._unwritten
            restore_settings(self.input, self.settings, termios.TCSAFLUSH if drops_input else termios.TCSANOW)
        self.is_ours = False

    def read(self) -> bytes | None:
        """None once the terminal is gone."""
        try:
            return os.read(self.input, 1 << 16) or None
        except BlockingIOError:
            return b""
        except OSError:
            return None

    def write(self, data: str | bytes) -> None:
        """What a stalled terminal does not take is kept for the next write, or for `take_unwritten`."""
        if self.output < 0:
            return
        patience = 0 if self._unwritten else STALL_SECONDS
        self._unwritten += data.encode() if isinstance(data, str) else data
        try:
            while self._unwritten and select.select([], [self.output], [], patience)[1]:
                with contextlib.suppress(BlockingIOError):
                    del self._unwritten[: os.write(self.output, self._unwritten)]
        except OSError:
            self._unwritten.clear()

    def take_unwritten(self) -> bytes:
        unwritten, self._unwritten = self._unwritten, bytearray()
        return bytes(unwritten)


def size_of(fd: int, otherwise: tuple[int, int] = (80, 24)) -> tuple[int, int]:
    try:
        columns, rows = os.get_terminal_size(fd)
    except OSError:
        return otherwise
    return columns or otherwise[0], rows or otherwise[1]


def in_foreground() -> bool:
    """Whether the shell has given its terminal to this process's job."""
    try:
        return os.tcgetpgrp(STDIN) == os.getpgrp()
    except OSError:
        return True


def stop_our_job() -> None:
    """Returns on `fg` or `bg`; at once if no shell is there to give either."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.killpg(0, signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)


def restore_settings(fd: int, settings: TtySettings, when: int = termios.TCSANOW) -> None:
    with contextlib.suppress(termios.error):
        # With signals back on, the user's shell has set the terminal up for itself already.
        if not termios.tcgetattr(fd)[tty.LFLAG] & termios.ISIG:
            termios.tcsetattr(fd, when, settings)


def reopen_by_real_name() -> None:
    """After `</dev/tty` or `xargs -o` a stream is of that alias, which macOS's kqueue refuses to watch."""
    for fd in (STDIN, STDOUT):
        with contextlib.suppress(OSError):
            if os.fstat(fd).st_rdev != Path("/dev/tty").stat().st_rdev:
                continue
            import psutil  # Slow to import, and seldom needed this early.

            if name := psutil.Process().terminal():
                device = os.open(name, os.O_RDWR | os.O_NOCTTY)
                os.dup2(device, fd)
                os.close(device)


def _open_without_blocking(fd: int, access: int) -> int:
    """Opens the terminal afresh, because the flag on the descriptor itself would be the shell's as well."""
    with contextlib.suppress(OSError):
        return os.open(os.ttyname(fd), access | os.O_NOCTTY | os.O_NONBLOCK)
    return os.dup(fd)
