"""Cleans up if the supervisor is killed outright: ends the agent, continues what a hold stopped, restores the terminal.

While all is well the guardian is only a sleeping shell. It becomes this module when its pipe closes without a word.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import termios
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from supervisor.agents.processes import STOPPED_FILE
from supervisor.session.ipc.protocol import home_addresses

GRACE_SECONDS = 3.0
SLEEP_UNTIL_NEEDED = 'read -r word || { printf %s "$0"; exec "$@"; }'


@contextlib.contextmanager
def guarded(pid: int, folder: Path, terminal_reset: str = "", tty_settings: list[Any] | None = None) -> Iterator[None]:
    """Leaving by an exception sets the guardian to work too."""
    try:
        started_at = psutil.Process(pid).create_time()
    except psutil.Error:
        started_at = 0.0
    arguments = json.dumps([os.getpid(), pid, started_at, str(folder), tty_settings], default=ord)
    guardian = subprocess.Popen(
        ["/bin/sh", "-c", SLEEP_UNTIL_NEEDED, terminal_reset, sys.executable, "-Pm", __name__, arguments],
        stdin=subprocess.PIPE,
        stdout=None if terminal_reset else subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    try:
        yield
    except BaseException:
        guardian.communicate()
        raise
    guardian.communicate(b"done\n")


def _restore_tty(settings: list[Any]) -> None:
    # With signals back on, the user's shell has set the terminal up for itself already.
    with contextlib.suppress(termios.error):
        if not termios.tcgetattr(1)[3] & termios.ISIG:
            termios.tcsetattr(1, termios.TCSANOW, settings)


def _process(pid: int, started_at: float) -> Iterator[psutil.Process]:
    """The start time tells it from a stranger that got the same id since."""
    with contextlib.suppress(psutil.Error):
        if abs((process := psutil.Process(pid)).create_time() - started_at) < 1:
            yield process


def _stopped_processes(folder: Path) -> list[psutil.Process]:
    try:
        entries = [line.split() for line in (folder / STOPPED_FILE).read_text().splitlines()]
        return [process for pid, started_at in entries for process in _process(int(pid), float(started_at))]
    except (OSError, ValueError):
        return []


def _send(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _clean_up(supervisor: int, pid: int, started_at: float, folder: str, tty_settings: list[Any] | None) -> None:
    agent = list(_process(pid, started_at))
    _send(agent, signal.SIGTERM)
    _send(_stopped_processes(Path(folder)), signal.SIGCONT)
    if tty_settings:
        _restore_tty(tty_settings)
    os.close(1)
    _send(psutil.wait_procs(agent, GRACE_SECONDS)[1], signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)
    for address in home_addresses():
        if address.pid == supervisor:
            address.path.unlink(missing_ok=True)


if __name__ == "__main__":
    _clean_up(*json.loads(sys.argv[1]))
