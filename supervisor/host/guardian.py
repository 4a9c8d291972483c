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
from collections.abc import Iterator
from pathlib import Path

import psutil

from supervisor.agents.processes import STOPPED_FILE
from supervisor.client.protocol import home_addresses

GRACE_SECONDS = 3.0
SLEEP_UNTIL_NEEDED = 'read -r word || "$@"'


@contextlib.contextmanager
def guarded(pid: int, folder: Path) -> Iterator[None]:
    """Leaving by an exception sets the guardian to work too."""
    try:
        started_at = psutil.Process(pid).create_time()
    except psutil.Error:
        started_at = 0.0
    arguments = json.dumps([os.getpid(), pid, started_at, str(folder)])
    with _in_case_we_die([sys.executable, "-Pm", __name__, arguments], subprocess.DEVNULL):
        yield


def screen_guarded(terminal: int, reset: str, client: int) -> contextlib.AbstractContextManager[None]:
    """Writes `reset` to the terminal if we are killed. The client's connection stays open until that is done."""
    return _in_case_we_die(["printf", "%s", reset], terminal, client)


@contextlib.contextmanager
def _in_case_we_die(command: list[str], output: int, *kept_open: int) -> Iterator[None]:
    guardian = subprocess.Popen(
        ["/bin/sh", "-c", SLEEP_UNTIL_NEEDED, "sh", *command],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
        pass_fds=kept_open,
    )
    try:
        yield
    except BaseException:
        guardian.communicate()
        raise
    guardian.communicate(b"done\n")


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


def _clean_up(supervisor: int, pid: int, started_at: float, folder: str) -> None:
    agent = list(_process(pid, started_at))
    _send(agent, signal.SIGTERM)
    _send(_stopped_processes(Path(folder)), signal.SIGCONT)
    _send(psutil.wait_procs(agent, GRACE_SECONDS)[1], signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)
    for address in home_addresses():
        if address.pid == supervisor:
            address.need_path.unlink(missing_ok=True)
            address.path.unlink(missing_ok=True)


if __name__ == "__main__":
    _clean_up(*json.loads(sys.argv[1]))
