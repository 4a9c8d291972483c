"""Attaches to a live session, or stops it."""

import contextlib
import signal
import socket
import time

import psutil

from supervisor.client.connection import RemoteError, SessionClient
from supervisor.client.protocol import Address
from supervisor.client.terminal_client import HANDLED_SIGNALS, Exit, TerminalClient, terminal_variables
from supervisor.terminal.outer import STDIN, STDOUT

STOP_SECONDS = 60.0
POLL_SECONDS = 0.05


def lend_terminal(address: Address) -> Exit:
    """Returns once the session lets the terminal go. Raises RemoteError."""
    session = SessionClient(address)
    with session.connect() as connection, contextlib.ExitStack() as handlers:
        for number in HANDLED_SIGNALS:  # The board goes on afterwards.
            handlers.callback(signal.signal, number, signal.getsignal(number))
        client = TerminalClient(connection)
        session.ask_on(connection, "attach", variables=terminal_variables())
        with session.naming_failures():
            socket.send_fds(connection, [b"\n"], [STDIN, STDOUT])
        connection.settimeout(None)
        ending = client.wait()
    if ending is None:
        raise RemoteError(f"Session {address.id} was killed, which ends its agent.")
    return ending


def stop_session(address: Address) -> None:
    """Returns once the session is gone. Raises RemoteError."""
    SessionClient(address).stop()
    deadline = time.monotonic() + STOP_SECONDS
    while _is_running(address.pid):
        if time.monotonic() > deadline:
            raise RemoteError(f"Session {address.id} was told to stop, but its process {address.pid} is still there.")
        time.sleep(POLL_SECONDS)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
