"""The host program in a user's terminal, with the puppet in its pane."""

import itertools
import os
import sys
from pathlib import Path

from tests.support.outer_terminal import OuterTerminal, scratch_environment
from tests.support.waiting import wait_until

HOST = [sys.executable, str(Path(__file__).with_name("host.py"))]
PUPPET = [sys.executable, "-IS", str(Path(__file__).with_name("puppet.py"))]
LEFT, TOP, RIGHT = 2, 1, 18
HOTKEY = b"\x1c"


def hosted(folder, *command, size=(100, 25), **env):
    return OuterTerminal([*HOST, *command], env=scratch_environment(folder, **env), cwd=folder, size=size)


def mouse(code, x, y, final="M"):
    """A report for a cell of the pane, counted from 0."""
    return f"\x1b[<{code};{x + LEFT + 1};{y + TOP + 1}{final}".encode()


class Stage:
    def __init__(self, folder, size=(100, 25), **env):
        os.mkfifo(folder / "say")
        self._heard = folder / "heard"
        self._heard.touch()
        self._read = 0
        self._numbers = itertools.count()
        self.outer = hosted(folder, *PUPPET, size=size, **env)
        self.outer.wait_for("ready")
        self._say = (folder / "say").open("wb")
        self.send, self.wait_for, self.text = self.outer.send, self.outer.wait_for, self.outer.text

    def say(self, data):
        self._say.write(data.encode() if isinstance(data, str) else data)
        self._say.flush()

    def say_and_settle(self, data):
        """Returns once the pane has drawn it: the title is brought up to date after the rows."""
        title = f"settled {next(self._numbers)}"
        self.say(data)
        self.say(f"\x1b]2;{title}\a")
        self.wait_sent(f"{title}\a".encode())

    def wait_sent(self, data):
        wait_until(lambda: data in self.outer.received, lambda: f"{data!r} in {self.outer.received[-600:]!r}", 20)

    def expect(self, data):
        """The agent's next input is exactly this."""
        wait_until(lambda: len(self._unread()) >= len(data), lambda: f"{data[:99]!r}, not {self._unread()[:99]!r}", 20)
        assert self._unread() == data
        self._read += len(data)

    def emulator(self, question):
        with self.outer.lock:
            return question(self.outer.emulator)

    def wait_emulator(self, question, answer):
        wait_until(
            lambda: self.emulator(question) == answer, lambda: f"{answer!r}, not {self.emulator(question)!r}", 20
        )

    def _unread(self):
        return self._heard.read_bytes()[self._read :]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._say.close()
        self.outer.close()
