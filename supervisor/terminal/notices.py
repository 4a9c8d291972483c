"""Our own titles, notifications and clipboard writes. Their text may come from an agent, so it is cleaned first."""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess
import threading
from collections.abc import Mapping

from supervisor.terminal.relay import through_tmux

# Control characters, and those that reverse the text's direction: "\x1b", "\u202e"
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_LONGEST = 256


def title(text: str) -> str:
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
    return _UNSAFE.sub(" ", text[:_LONGEST]).strip()
