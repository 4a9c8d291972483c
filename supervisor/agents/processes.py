"""What runs beneath the agent."""

import contextlib
import re
from pathlib import Path

import psutil

STOPPED_FILE = "stopped"
"""In the session's folder, for the guardian: a line "PID START_TIME" for each process that a hold has stopped."""

CLOCK_SLACK_SECONDS = 1.0
"""How far off the start time of a process may be."""

SHELLS = {"sh", "bash", "zsh", "dash", "fish", "ksh"}

WRAPPED_COMMAND = re.compile(r"\beval '(.{1,300}?)'(?: \\?< /dev/null)? &&", re.S)
"""The command inside an agent's shell wrapper: source snapshot.sh && eval 'npm run dev' && pwd"""


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def has_started_a_child(pid: int, since: float) -> bool:
    """Whether a process that it started after that time, such as a hook or a tool, still runs."""
    for process in descendants(pid):
        with contextlib.suppress(psutil.Error):
            if process.create_time() > since - CLOCK_SLACK_SECONDS and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def running_shells(pid: int) -> list[str]:
    """The commands of the shells that the agent started for a tool."""
    commands = []
    for process in descendants(pid):
        with contextlib.suppress(psutil.Error):
            if command := _tool_command(process):
                commands.append(" ".join(command.split())[:120])
    return list(dict.fromkeys(commands))


def _tool_command(process: psutil.Process) -> str:
    argv = process.cmdline()
    if len(argv) < 3 or Path(argv[0]).name not in SHELLS:
        return ""
    if wrapped := WRAPPED_COMMAND.search(argv[-1]):
        return wrapped[1]
    # Hooks and MCP servers also start through `sh -c`, but never as a login shell.
    return argv[-1] if {"-lc", "-l"}.intersection(argv) else ""


def last_output_at(pid: int) -> float:
    """When a process beneath the agent last wrote to an output that is a file, as tool output often is."""
    times = [0.0]
    for process in descendants(pid):
        with contextlib.suppress(psutil.Error, OSError):
            times += [Path(file.path).stat().st_mtime for file in process.open_files() if file.fd in (1, 2)]
    return max(times)
