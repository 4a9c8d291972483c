"""What is said to the user's terminal rather than to the screen: titles, notifications and clipboard writes.

The agent's are found in its output and passed on. Our own may quote an agent, so their text is cleaned first.
"""

import contextlib
import re
import shutil
import subprocess
import threading
from collections.abc import Mapping

from supervisor.text import replace_unprintable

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
# ESC]7501;state=blocked:app=codex:kind=permission
_PROGRAM_STATUS = re.compile(rb"\x1b\]7501;(state=.*)")
_TMUX_START = b"\x1bPtmux;\x1b"

_LONGEST = 256


class Passthrough:
    """Passes on clipboard writes, notifications, progress, the working directory and the cursor's colour."""

    def __init__(self) -> None:
        self.modify_other_keys = 0
        self.cursor_shape = 0
        self.program_status: dict[str, str] = {}
        """What the agent last said of itself with OSC 7501: {"state": "blocked", "kind": "permission"}."""
        self._tail = b""
        self._string: bytearray | None = None

    def scan(self, data: bytes) -> list[bytes]:
        """Returns the sequences that `data` completes, ready to write to the user's terminal."""
        found: list[bytes] = []
        data = self._tail + data
        self._tail = b""
        position = 0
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
                if status := _PROGRAM_STATUS.search(self._string, 0, _LONGEST):
                    pairs = status[1].decode(errors="replace").split(":")
                    self.program_status = dict(pair.partition("=")[::2] for pair in pairs)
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


def title_sequence(text: str) -> str:
    return f"\x1b]0;{_clean(text)}\x07"


def notification(heading: str, body: str, env: Mapping[str, str], version_reply: bytes = b"") -> str:
    """In the one dialect that this terminal knows, since some know several and would show it twice."""
    heading, body = _clean(heading).replace(";", ","), _clean(body)
    clues = " ".join(env.get(name, "") for name in ("TERM", "TERM_PROGRAM", "LC_TERMINAL")).lower()
    clues += version_reply.decode(errors="replace").lower()
    if "kitty" in clues or "KITTY_WINDOW_ID" in env:
        sequence = f"\x1b]99;i=supervise:d=0;{heading}\x1b\\\x1b]99;i=supervise:p=body;{body}\x1b\\"
    elif "iterm" in clues:
        # A leading number would be read as a command.
        sequence = f"\x1b]9;{' ' if heading[:1].isdigit() else ''}{heading}: {body}\x07"
    else:
        sequence = f"\x1b]777;notify;{heading};{body}\x07"
    return through_tmux(sequence.encode()).decode() if "TMUX" in env else sequence


def copy_with_command(text: str, env: Mapping[str, str]) -> None:
    """For terminals that ignore OSC 52: tmux by default, Apple's Terminal, and GNOME's."""
    command = _copy_command(env)
    if command and shutil.which(command[0]):
        threading.Thread(target=_run, args=(command, text), daemon=True).start()


def _copy_command(env: Mapping[str, str]) -> list[str]:
    if "TMUX" in env:
        return ["tmux", "load-buffer", "-w", "-"]
    if env.get("TERM_PROGRAM") == "Apple_Terminal":
        return ["pbcopy"]
    if "VTE_VERSION" in env and "SSH_TTY" not in env:
        return ["wl-copy"] if "WAYLAND_DISPLAY" in env else ["xclip", "-selection", "clipboard"]
    return []


def _run(command: list[str], text: str) -> None:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        quiet = subprocess.DEVNULL
        subprocess.run(command, input=text.encode(errors="replace"), stdout=quiet, stderr=quiet, timeout=5, check=False)


def _clean(text: str) -> str:
    return replace_unprintable(text[:_LONGEST], " ").strip()
