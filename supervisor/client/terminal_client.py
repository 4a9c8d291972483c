"""The process that the user's shell waits for while a session has the terminal, and what it says to the session.

The session's host reads and writes the terminal itself, so no key and no output passes through here. The client
does what only the shell's own job can: it hears the terminal's signals, stops for Ctrl+Z, and exits with a status.

Each message is one line of JSON with a "type". Unknown types and fields are skipped, so either side may add some.

    To the host     resize | suspend | continued (foreground) | signal (number)
    To the client   write (output) | suspend | exit (status, reason) | print (text)
"""

import contextlib
import json
import os
import signal
import socket
import sys
import termios
from typing import Any, NamedTuple

from supervisor.processes import ENDING_SIGNALS, EndingSignals
from supervisor.terminal.outer import STDIN, STDOUT, in_foreground, reopen_by_real_name, restore_settings, stop_our_job
from supervisor.view.printing import say, write_all

TERMINAL_VARIABLES = (
    *("TERM", "TERM_PROGRAM", "LC_TERMINAL", "KITTY_WINDOW_ID", "VTE_VERSION"),
    *("TMUX", "SSH_TTY", "DISPLAY", "WAYLAND_DISPLAY", "HERDR_BIN_PATH", "HERDR_PANE_ID"),
)
"""These decide how the host notifies and copies, so it takes them from each client."""
HANDLED_SIGNALS = (*ENDING_SIGNALS, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT, signal.SIGALRM)
ENDED, DETACHED, TAKEN_OVER = "ended", "detached", "taken over"
"""These are the reasons for an exit."""
FOREGROUND_POLL_SECONDS = 0.2
OUTPUT_ENCODING = "latin-1"
"""This encoding carries any bytes in a JSON string."""


def message(kind: str, **fields: object) -> bytes:
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


def parse_message(line: bytes) -> dict[str, Any]:
    """Gives an empty message for a line that is cut off, or is no message."""
    try:
        parsed = json.loads(line)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


class Exit(NamedTuple):
    """Says how the host let a client go."""

    status: int
    reason: str


class TerminalClient:
    """Lends this process's terminal to a host, and waits until the host is done with it."""

    def __init__(self, connection: socket.socket) -> None:
        """Returns once the terminal is ours to lend: a job in the background stops here until `fg`."""
        self._connection = connection
        reopen_by_real_name()
        with contextlib.suppress(termios.error):
            termios.tcdrain(STDIN)
        self._settings = termios.tcgetattr(STDIN)

    def wait(self) -> Exit | None:
        """Gives how the host let us go, or None if it went without a word."""
        EndingSignals(lambda number: self._send("signal", number=number))
        signal.signal(signal.SIGWINCH, lambda *_: self._send("resize"))
        signal.signal(signal.SIGTSTP, lambda *_: self._send("suspend"))
        signal.signal(signal.SIGCONT, lambda *_: self._continued())
        signal.signal(signal.SIGALRM, lambda *_: self._continued())
        self._send("resize")
        try:
            ending = self._obey()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if ending is None and in_foreground():
            restore_settings(STDIN, self._settings)
        return ending

    def _obey(self) -> Exit | None:
        ending = None
        with contextlib.suppress(ConnectionError), self._connection.makefile("rb") as lines:
            for line in lines:
                match parse_message(line):
                    case {"type": "write", "output": str(output)}:
                        with contextlib.suppress(OSError):
                            write_all(STDOUT, output.encode(OUTPUT_ENCODING))
                    case {"type": "suspend"}:
                        stop_our_job()
                        self._continued()
                    case {"type": "exit", "status": int(status), "reason": str(reason)}:
                        ending = Exit(status, reason)
                    case {"type": "print", "text": str(text)}:
                        say(text, sys.stdout)
        return ending

    def _continued(self) -> None:
        """After `bg` we run, but the terminal is still the shell's, and `fg` may then come with no signal."""
        foreground = in_foreground()
        self._send("continued", foreground=foreground)
        signal.setitimer(signal.ITIMER_REAL, 0 if foreground else FOREGROUND_POLL_SECONDS)

    def _send(self, kind: str, **fields: object) -> None:
        with contextlib.suppress(OSError):
            self._connection.send(message(kind, **fields), socket.MSG_DONTWAIT)


def terminal_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in TERMINAL_VARIABLES if name in os.environ}
