"""Tells whether the process at the other end of a socket is the agent's. This stops accidents, and is no sandbox."""

import contextlib
import os
import socket
import struct
import sys
from typing import Protocol

import psutil

from supervisor.agents.starter import SESSION_VARIABLE

MACOS_SOL_LOCAL, MACOS_LOCAL_PEERPID = 0, 2
LINUX_CREDENTIALS = struct.Struct("iII")


class Connection(Protocol):
    def getsockopt(self, level: int, option: int, length: int, /) -> bytes: ...


def peer_pid(connection: Connection) -> int:
    """Gives the id of the process at the other end, or 0 where the system does not say, as across containers."""
    with contextlib.suppress(OSError):
        if sys.platform == "darwin":
            return int.from_bytes(connection.getsockopt(MACOS_SOL_LOCAL, MACOS_LOCAL_PEERPID, 4), sys.byteorder)
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, LINUX_CREDENTIALS.size)
        return int(LINUX_CREDENTIALS.unpack(credentials)[0])
    return 0


def may_be_the_agents(pid: int, agent_pid: int, session_id: str) -> bool:
    """Says whether the agent may have started a process. One that cannot be traced counts as the agent's."""
    if not (processes := lineage(pid)) or _has_no_origin(pid):
        return True
    terminal_session = _terminal_session(agent_pid)
    # A headless agent shares its terminal session with the user's shell.
    is_agents_alone = terminal_session not in (0, os.getsid(0))
    return any(
        process.pid == agent_pid
        or (is_agents_alone and _terminal_session(process.pid) == terminal_session)
        or _environment(process).get(SESSION_VARIABLE) == session_id
        for process in processes
    )


def runs_under(pid: int, supervisor_pid: int, session_id: str) -> bool:
    """Says whether a session started the process, as far as can be told from outside that session."""
    return any(
        process.pid == supervisor_pid or _environment(process).get(SESSION_VARIABLE) == session_id
        for process in lineage(pid)
    )


def is_gone(pid: int) -> bool:
    return pid > 0 and not psutil.pid_exists(pid)


def lineage(pid: int) -> list[psutil.Process]:
    """Lists the process and its ancestors, nearest first. An orphan's go on with its terminal session's leader."""
    processes = _with_parents(pid)
    leaders = dict.fromkeys(_terminal_session(process.pid) for process in processes)
    others = [leader for leader in leaders if all(process.pid != leader for process in processes)]
    return [*processes, *(process for leader in others for process in _with_parents(leader))]


def _has_no_origin(pid: int) -> bool:
    """It was orphaned, has no terminal, and has a cleared environment. No person's command looks like that."""
    with contextlib.suppress(psutil.Error):
        for process in _with_parents(pid):
            if process.pid == 1 or process.name() == "systemd":
                return _terminal_session(process.pid) != _terminal_session(pid)
            if "HOME" in _environment(process) or _has_terminal(process) or process.uids().real != os.getuid():
                return False
    return False


def _has_terminal(process: psutil.Process) -> bool:
    """psutil lists the terminals only once, and so would not know one that was opened since."""
    terminals = sys.modules["psutil._psposix"].get_terminal_map
    if hasattr(terminals, "cache_clear"):
        terminals.cache_clear()
    return process.terminal() is not None


def _with_parents(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        if pid > 0:
            process = psutil.Process(pid)
            return [process, *process.parents()]
    return []


def _terminal_session(pid: int) -> int:
    try:
        return os.getsid(pid)
    except OSError:
        return 0


def _environment(process: psutil.Process) -> dict[str, str]:
    try:
        return process.environ()
    except (psutil.Error, OSError):
        return {}
