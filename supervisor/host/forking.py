"""Splits the process that the shell started into the session's host and its client, which stays the shell's job."""

import os
import socket
import sys
from typing import NamedTuple

from supervisor.client.terminal_client import ENDED, TerminalClient
from supervisor.errors import UserError
from supervisor.terminal.outer import STDOUT
from supervisor.view.printing import say

STDERR = 2
STARTED = b"started"


class Launcher(NamedTuple):
    """The process that the shell started, as the host knows it."""

    session_id: str
    connection: socket.socket
    pid: int
    lends_terminal: bool


def fork_host(session_id: str, detach: bool) -> Launcher:
    """Returns only in the host. The launching process exits when the session ends or lets it go."""
    launcher_end, host_end = socket.socketpair()
    client = None if detach else TerminalClient(launcher_end)
    launcher = Launcher(session_id, host_end, os.getpid(), lends_terminal=not detach)
    try:
        host = os.fork()
    except OSError as error:
        raise UserError(f"The session could not be started: {error.strerror}.") from None
    if not host:
        os.setsid()
        launcher_end.close()
        if detach:
            os.environ.setdefault("TERM", "xterm-256color")
        return launcher
    try:
        host_end.close()
        os._exit(_wait_attached(client, host) if client else _wait_until_started(launcher_end, host, session_id))
    finally:
        os._exit(1)  # Unwinding would remove temporary folders that are the host's now.


def _wait_attached(client: TerminalClient, host: int) -> int:
    ending = client.wait()
    return ending.status if ending and ending.reason != ENDED else _exit_status_of(host)


def _wait_until_started(connection: socket.socket, host: int, session_id: str) -> int:
    if connection.recv(len(STARTED)) != STARTED:
        return _exit_status_of(host)
    say(session_id, sys.stdout)
    if os.isatty(STDOUT):
        say(f"supervise: started detached. To see it: supervise attach {session_id}")
    return 0


def _exit_status_of(host: int) -> int:
    code = os.waitstatus_to_exitcode(os.waitpid(host, 0)[1])
    if code < 0:
        say(f"supervise: the session was killed by signal {-code}, which ends the agent.")
    return code if code >= 0 else 128 - code


def close_streams(*streams: int) -> None:
    """A stream that we kept open would keep an ssh login, or a reader of the ID, waiting for us."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in streams:
        os.dup2(nowhere, stream)
    os.close(nowhere)
