"""Plays the shell's part in the agent's session: waits for it, and reports when it stops or exits.

The kernel discards Ctrl+Z for a process group whose parent is outside its session, so the agent cannot be the
session leader itself. This file runs as a program of its own (`job_leader.py PID FD`) and imports nothing of ours.
"""

import os
import signal
import sys


def lead(agent: int, reports: int) -> None:
    signal.signal(signal.SIGHUP, lambda *_: _hang_up(agent))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})
    while os.WIFSTOPPED(status := os.waitpid(agent, os.WUNTRACED)[1]):
        _report(reports, f"stopped {os.WSTOPSIG(status)}")
    # The report makes the supervisor close the terminal; that hang-up is not for what the agent left running.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    _take_foreground()
    code = os.waitstatus_to_exitcode(status)
    _report(reports, f"exited {code if code >= 0 else 128 - code}")


def _hang_up(agent: int) -> None:
    try:
        os.killpg(agent, signal.SIGHUP)
        os.killpg(agent, signal.SIGCONT)
    except OSError:
        return


def _take_foreground() -> None:
    """Otherwise our own exit would hang up what the agent chose to leave running."""
    try:
        os.tcsetpgrp(0, os.getpgrp())
    except OSError:
        return


def _report(reports: int, line: str) -> None:
    try:
        os.write(reports, f"{line}\n".encode())
    except OSError:
        return


def wait_until_read(reports: int) -> None:
    """Keeps the terminal open until the supervisor has read it all, and closes its end of `reports`.

    macOS discards unread output when a terminal is last closed, or when its session leader exits.
    """
    try:
        os.read(reports, 1)
    except OSError:
        return


if __name__ == "__main__":
    lead(int(sys.argv[1]), int(sys.argv[2]))
    wait_until_read(int(sys.argv[2]))
