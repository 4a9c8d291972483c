"""A user's terminal: a real pseudo-terminal with an emulator on its far end."""

import contextlib
import os
import select
import subprocess
import sys
import threading
from pathlib import Path

import psutil
from pyghostty import Terminal

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.ui.first_frames import STARTING
from tests.support import starting
from tests.support.waiting import wait_until

SUPERVISE = starting.SUPERVISE
SUPERVISE_WITHOUT_INOTIFY = [
    sys.executable,
    "-c",
    "from supervisor.workspace.changes import notifications as n; n.OUR_SHARE = 0\nfrom supervisor import __main__",
]
"""Scans the project, as on a Mac."""


def scratch_environment(home, **extra):
    """A cleared environment whose home and temporary folder are the test's own."""
    temporary = Path(home) / "tmp"
    temporary.mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "TERM": "xterm-256color",
        "COLORTERM": "truecolor",
        "LANG": starting.LOCALE,
        **extra,
    }


class OuterTerminal:
    def __init__(self, argv, *, env, cwd, size=(160, 48)):
        columns, rows = size
        self.emulator = Terminal(columns, rows)
        self.received = bytearray()
        self.lock = threading.RLock()
        argv = [str(part) for part in argv]
        self.child = starting.in_terminal(argv, (rows, columns), env=env, cwd=str(cwd))
        self.pid = self.child.pid
        self.emulator.on_reply(self.send)
        self._closing = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):
            while not self._closing:
                if select.select([self.child.child_fd], [], [], 0.05)[0]:
                    if not (data := os.read(self.child.child_fd, 65536)):
                        return
                    with self.lock:
                        self.received += data
                        self.emulator.feed(data)

    def send(self, data):
        remaining = memoryview(data.encode() if isinstance(data, str) else data)
        while remaining:
            remaining = remaining[os.write(self.child.child_fd, remaining) :]

    def resize(self, columns, rows):
        with self.lock:
            self.emulator.resize(columns, rows)
        self.child.setwinsize(rows, columns)

    def text(self):
        with self.lock:
            return self.emulator.text()

    def bells(self):
        """How often the bell rang. The same byte ends a title or a notification, and is silent there."""
        counting = Emulator(self.emulator.size, on_reply=lambda _: None)
        with self.lock:
            counting.feed(bytes(self.received))
        return counting.bells

    def wait_for(self, text, timeout=60.0):
        """An agent's first words show before its session can be reached, so this waits for our header too."""

        def shows():
            screen = self.text()
            return text in screen and not screen.lstrip().startswith(STARTING)

        wait_until(shows, lambda: f"{text!r} on this screen:\n{self.text()}", timeout)

    def wait_gone(self, text, timeout=60.0):
        wait_until(lambda: text not in self.text(), lambda: f"{text!r} to leave this screen:\n{self.text()}", timeout)

    def wait_exit(self, timeout=60.0):
        """The exit status, or minus the signal."""
        wait_until(lambda: not self.child.isalive(), lambda: f"the exit, at this screen:\n{self.text()}", timeout)
        self._reader.join(5)
        return self.child.exitstatus if self.child.signalstatus is None else -self.child.signalstatus

    def device(self):
        """The terminal's path. psutil lists the terminals once, and so misses any that a later test opens."""
        return "/dev/" + subprocess.check_output(["ps", "-o", "tty=", "-p", str(self.pid)], text=True).strip()

    def descendants(self):
        try:
            return psutil.Process(self.pid).children(recursive=True)
        except psutil.NoSuchProcess:
            return []

    def hang_up(self):
        """As when the window is closed, or the ssh link is lost."""
        self.stop_reading()
        self.child.ptyproc.fileobj.close()

    def stop_reading(self):
        self._closing = True
        self._reader.join()

    def close(self):
        started = self.descendants() if self.child.isalive() else []
        self.stop_reading()
        self.child.close(force=True)
        for process in started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
