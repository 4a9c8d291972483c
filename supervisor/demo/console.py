"""The scripted agent's interface: a scrolling conversation above a prompt box."""

import codecs
import contextlib
import os
import re
import shutil
import sys
import termios
import textwrap
import threading
import tty
from collections.abc import Iterator

KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b.|.", re.S)
r"""One key or one escape sequence: "a", "\x1b[A"."""

PLAIN, BOLD, FAINT, RED, GREEN, YELLOW = "0", "1", "2", "31", "32", "33"
LEAVE_KEYS = ("\x03", "\x04")


class Console:
    """Prints the conversation, and reads prompts from the keyboard."""

    def __init__(self) -> None:
        self.interactive = os.isatty(0) and os.isatty(1)
        self._draft = self._stash = ""
        self._box_is_drawn = False
        self._drawing = threading.RLock()

    def print(self, text: str, style: str = PLAIN, mark: str = " ") -> None:
        """`mark` stands before the first line, and the others are indented to match."""
        width = max(10, shutil.get_terminal_size().columns - len(mark) - 2)
        lines = [part for line in text.split("\n") for part in textwrap.wrap(line, width) or [""]]
        block = f"{mark} " + f"\n{' ' * len(mark)} ".join(lines)
        self._draw(f"\x1b[{style}m{block}\x1b[m\n" if self.interactive else f"{block}\n")

    def prompts(self) -> Iterator[str]:
        """What the user submits, until they leave."""
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        with _raw_keys():
            self._draw("")
            while data := os.read(0, 4096):
                for key in KEY.findall(decode(data)):
                    if key in LEAVE_KEYS:
                        return
                    if submitted := self._press(key):
                        yield submitted
                self._draw("")

    def close(self) -> None:
        self._draw("", with_box=False)
        self._drawing.acquire()

    def _press(self, key: str) -> str:
        if key == "\r":
            submitted = self._draft.strip()
            self._draft = self._stash
            self._stash = ""
            return submitted
        if key == "\x13":
            self._draft, self._stash = self._stash, self._draft
        elif key == "\x7f":
            self._draft = self._draft[:-1]
        elif key == "\x1b\r":
            self._draft += "\n"
        elif key.isprintable():
            self._draft += key
        return ""

    def _draw(self, text: str, *, with_box: bool = True) -> None:
        with self._drawing:
            erase = "\r\x1b[A\x1b[J" if self._box_is_drawn else ""
            self._box_is_drawn = with_box and self.interactive
            sys.stdout.write(erase + text + (self._box() if self._box_is_drawn else ""))
            sys.stdout.flush()

    def _box(self) -> str:
        columns = shutil.get_terminal_size().columns
        rule = f"\x1b[{FAINT}m{'─' * (columns - 1)}\x1b[m"
        shown = self._draft.replace("\n", " ")[-max(1, columns - 4) :]
        return f"{rule}\n\n{rule}\r\x1b[A❯ {shown}"


@contextlib.contextmanager
def _raw_keys() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    settings = termios.tcgetattr(0)
    settings[tty.OFLAG] = saved[tty.OFLAG]
    termios.tcsetattr(0, termios.TCSANOW, settings)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, saved)
