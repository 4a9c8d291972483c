"""Attaches to a live session or stops it, whichever release of supervise runs it."""

import contextlib
import json
import signal
import socket
import time

import psutil

from supervisor.client.connection import RemoteError, ask, connect, gone, not_answering, own_address
from supervisor.client.peers import peer_pid
from supervisor.client.protocol import FRAME_HEAD, Address, request_line
from supervisor.client.terminal_client import HANDLED_SIGNALS, VERSIONS, Exit, TerminalClient, terminal_variables
from supervisor.terminal.outer import STDIN, STDOUT

UNKNOWN_REQUEST = "The session does not know this request."
"""How the first release begins its answer to `attach` and `stop`."""
STOP_SECONDS = 60.0
POLL_SECONDS = 0.05


def lend_terminal(address: Address) -> Exit:
    """Returns once the session lets the terminal go. Raises RemoteError."""
    with connect(address) as connection, contextlib.ExitStack() as handlers:
        for number in HANDLED_SIGNALS:  # The board goes on afterwards.
            handlers.callback(signal.signal, number, signal.getsignal(number))
        client = TerminalClient(connection)
        _hand_over(connection, address)
        connection.settimeout(None)
        ending = client.wait()
    if ending is None:
        raise RemoteError(f"Session {address.id} was killed, which ends its agent.")
    return ending


def _hand_over(connection: socket.socket, address: Address) -> None:
    try:
        connection.sendall(request_line("attach", versions=VERSIONS, variables=terminal_variables()))
        with connection.makefile("rb") as replies:
            _, length = FRAME_HEAD.unpack(replies.read(FRAME_HEAD.size).ljust(FRAME_HEAD.size, b"\0"))
            problem = json.loads(replies.read(length)).get("error")
        if not problem:
            socket.send_fds(connection, [b"\n"], [STDIN, STDOUT])
            return
    except TimeoutError:
        raise not_answering(address) from None
    except (OSError, ValueError):
        raise gone(address) from None
    if problem.startswith(UNKNOWN_REQUEST):
        problem = (
            f"Session {address.id} was started by an earlier supervise, which cannot leave its terminal. "
            "From here, watch, hold, release and stop still work."
        )
    raise RemoteError(problem)


def stop_session(address: Address) -> None:
    """Returns once the session is gone. Raises RemoteError."""
    try:
        ask(address, request_line("stop"))
    except RemoteError as error:
        if not str(error).startswith(UNKNOWN_REQUEST):
            raise
        _stop_by_signal(address)
    deadline = time.monotonic() + STOP_SECONDS
    while _is_running(address.pid):
        if time.monotonic() > deadline:
            raise RemoteError(f"Session {address.id} was told to stop, but its process {address.pid} is still there.")
        time.sleep(POLL_SECONDS)


def _stop_by_signal(address: Address) -> None:
    """An earlier release ends in good order on SIGTERM, but cannot ask who sent it."""
    if own_address() == address:
        raise RemoteError("Refused: this command was started by the agent. Only a person may stop a session.")
    with connect(address) as connection:
        if peer_pid(connection) != address.pid:
            raise RemoteError(f"Session {address.id} is of an earlier supervise, in another container. Quit it there.")
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(address.pid).send_signal(signal.SIGTERM)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
