"""The host's side of attach and detach: which terminal shows the session, and what happens when it is lost."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import socket
import termios
from typing import TYPE_CHECKING, Any

import psutil

from supervisor.client.protocol import all_addresses, answer_frame
from supervisor.client.terminal_client import (
    DETACHED,
    ENDED,
    OUTPUT_ENCODING,
    TAKEN_OVER,
    TERMINAL_VARIABLES,
    message,
    parse_message,
)
from supervisor.host.guardian import screen_guarded
from supervisor.processes import ENDING_SIGNALS
from supervisor.terminal.outer import RESET, OuterTerminal

if TYPE_CHECKING:
    from supervisor.session.session import Session

CHECK_SECONDS = 1.0
HANDOVER_SECONDS = 10.0
SEND_SECONDS = 2.0
UNREACHABLE = "The session has no control socket, so nothing could attach to it again."


class Attachment:
    """The connection to one client, for as long as the session has that client's terminal."""

    def __init__(self, connection: socket.socket, pid: int, terminal: int) -> None:
        self.connection = connection
        self._pid = pid
        self._unread = b""
        self._guard = contextlib.ExitStack()
        self._guard.enter_context(screen_guarded(terminal, RESET, connection.fileno()))
        connection.settimeout(SEND_SECONDS)

    @property
    def is_stopped(self) -> bool:
        try:
            return psutil.Process(self._pid).status() == psutil.STATUS_STOPPED
        except psutil.Error:
            return False

    def receive(self) -> list[dict[str, Any]] | None:
        """Gives the messages that have come, or None once the client is gone."""
        try:
            data = self.connection.recv(1 << 16)
        except OSError:
            return None
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [parse_message(line) for line in lines] if data else None

    def send(self, kind: str, **fields: object) -> None:
        with contextlib.suppress(OSError):
            self.connection.sendall(message(kind, **fields))

    def close(self) -> None:
        self._guard.close()
        self.connection.close()


class Attachments:
    """Gives the session one client's terminal at a time. The screen runs on with none, and is drawn on the next."""

    def __init__(self, outer: OuterTerminal, session_id: str) -> None:
        self._outer = outer
        self._session_id = session_id
        self._persists = False
        """Losing the terminal detaches. For the first terminal, the settings say whether it does."""
        self._current: Attachment | None = None
        self._session: Session
        self._loop: asyncio.AbstractEventLoop
        self._check: asyncio.TimerHandle | None = None
        outer.job_control = self

    @property
    def is_detached(self) -> bool:
        return self._current is None

    @property
    def is_reachable(self) -> bool:
        return any(address.id == self._session_id for address in all_addresses())

    def begin_with(self, connection: socket.socket, pid: int) -> None:
        """Starts with the client whose terminal has just been taken."""
        self._current = Attachment(connection, pid, self._outer.output)

    def serve(self, session: Session) -> None:
        """Begins to act on what clients say, on the running loop."""
        self._session = session
        self._persists = session.plan.settings.persist
        self._loop = asyncio.get_running_loop()
        self._listen()

    async def accept(self, connection: socket.socket, pid: int, request: dict[str, Any]) -> str | None:
        """Takes the terminal of a client that asked to attach. Closes `connection` and gives the reason if not."""
        with contextlib.ExitStack() as unless_kept, contextlib.ExitStack() as descriptors:
            unless_kept.enter_context(connection)
            connection.sendall(answer_frame())
            async with asyncio.timeout(HANDOVER_SECONDS):
                await _readable(connection)
            received = socket.recv_fds(connection, 1, 2)[1]
            for fd in received:
                descriptors.callback(os.close, fd)
            if len(received) != 2 or not all(map(os.isatty, received)):
                return "No terminal came with the request."
            self._let_go(TAKEN_OVER, 0, f"supervise: session {self._session_id} was attached from another terminal.")
            _use_variables(request.get("variables"))
            try:
                self._outer.take(*received)
            except termios.error:
                return "The terminal is gone."
            unless_kept.pop_all()
        self._persists = True
        self.begin_with(connection, pid)
        self._listen()
        self._outer.collect_answers()
        if self._session.terminal:
            self._session.terminal.colours_changed()
        self._resume_agent()
        self._show()
        self._session.note("attached")
        return None

    def detach(self, status: int = 0) -> str | None:
        """Lets the terminal go and runs on. Gives the reason if that cannot be done."""
        if not self.is_reachable:
            return UNREACHABLE
        self._let_go(DETACHED, status, f"supervise: detached. To come back: supervise attach {self._session_id}")
        self._resume_agent()
        self._session.note("detached")
        return None

    def suspend(self) -> None:
        """Gives the terminal back to the shell, and has the client stop until `fg`."""
        if self._current is None or not self._outer.is_ours:
            self._resume_agent()
            return
        self._outer.restore()
        self._current.send("write", output=self._outer.take_unwritten().decode(OUTPUT_ENCODING))
        self._current.send("suspend")

    def end(self, status: int, last_words: str) -> None:
        """The session is over. An attached client prints the words, and exits with the status."""
        self._let_go(ENDED, status, last_words)

    def _listen(self) -> None:
        if self._current:
            self._loop.add_reader(self._current.connection, self._read, self._current)
            self._check = self._loop.call_later(CHECK_SECONDS, self._check_terminal, self._current)

    def _read(self, client: Attachment) -> None:
        if (messages := client.receive()) is None:
            self._lose_terminal(signal.SIGTERM)
            self._let_go(DETACHED, 0, "")
            return
        for each in messages:
            if client is self._current:
                self._obey(each)

    def _obey(self, said: dict[str, Any]) -> None:
        match said:
            case {"type": "resize"} if self._outer.screen:
                self._outer.screen.note_resize()
            case {"type": "suspend"}:
                self.suspend()
            case {"type": "continued", "foreground": bool(foreground)}:
                if foreground:
                    self._outer.make_raw()
                    self._show()
                self._resume_agent()
            case {"type": "signal", "number": int(number)} if number in ENDING_SIGNALS:
                self._lose_terminal(signal.Signals(number))

    def _check_terminal(self, client: Attachment) -> None:
        """No SIGHUP comes if it is ignored or the shell traps it, and a client cannot tell us of a SIGSTOP."""
        self._check = self._loop.call_later(CHECK_SECONDS, self._check_terminal, client)
        if self._outer.is_gone:
            self._lose_terminal(signal.SIGTERM)
        elif self._outer.is_ours and client.is_stopped:
            self._outer.restore()  # Or we would take keys from the shell.

    def _lose_terminal(self, number: signal.Signals) -> None:
        if self._persists and self.is_reachable:
            self.detach(128 + number)
        else:
            self._session.stop_agent(number)

    def _let_go(self, reason: str, status: int, words: str) -> None:
        client, self._current = self._current, None
        if client is None:
            return
        if self._check:
            self._check.cancel()
            self._loop.remove_reader(client.connection)
        unwritten = self._outer.give_back()
        client.send("exit", status=status, reason=reason)
        client.send("write", output=unwritten.decode(OUTPUT_ENCODING))
        client.send("print", text=words)
        client.close()

    def _show(self) -> None:
        if self._outer.screen:
            self._outer.screen.show()

    def _resume_agent(self) -> None:
        if self._session.terminal:
            self._session.terminal.resume_if_suspended()


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)


def _use_variables(variables: object) -> None:
    """The agent's environment is a copy, and stays as it was at the launch."""
    for name in TERMINAL_VARIABLES:
        os.environ.pop(name, None)
        if isinstance(variables, dict) and isinstance(value := variables.get(name), str):
            os.environ[name] = value
