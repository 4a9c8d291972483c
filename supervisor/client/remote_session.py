"""A live session as a watcher or a board sees it. Nothing here blocks the event loop."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from supervisor.client import connection as client
from supervisor.client.connection import COMMAND_SECONDS, REWIND_SECONDS, RemoteError
from supervisor.client.protocol import FRAME_HEAD, SCREEN_SIZE, Address, Frame, request_line
from supervisor.core.events import Command
from supervisor.terminal.terminal import Terminal
from supervisor.view.events import from_json, to_json
from supervisor.view.feed import FEED_LENGTH
from supervisor.view.snapshot import DEFAULT_POINT, Brief, Changes, RewindRequest, RewindResult, Role, Snapshot, State

NO_SCREEN = b" This run is headless, so the agent has no screen."


async def fetch_snapshot(address: Address) -> Snapshot:
    """Without its feed. Raises RemoteError."""
    answer = await _ask(address, request_line("status"), client.STATUS_SECONDS)
    return client.read_snapshot(address, answer.get("snapshot"))


async def _ask(address: Address, request: bytes, seconds: float) -> dict[str, Any]:
    with client.exchanging(address, request):
        reader, writer = await asyncio.open_unix_connection(sock=client.connect(address))
        with contextlib.closing(writer):
            writer.write(request)
            async with asyncio.timeout(seconds):
                return client.answer_in(await reader.read())


class RemoteSession:
    """A SessionView of a session in another process, kept up to date over its socket."""

    def __init__(
        self, address: Address, role: Role, source: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.address = address
        self.role = role
        self._source = source
        self.terminal: Terminal | None = None
        self._reader, self._writer = reader, writer
        self._snapshot: Snapshot | None = None
        self._subscribers: list[Callable[[], None]] = []
        self._warnings: dict[str, str] = {}

    @classmethod
    async def join(cls, address: Address, role: Role = Role.WATCHER, source: str = "a watcher") -> "RemoteSession":
        """Returns once it has the current screen and counters. Raises RemoteError.

        `source` names this client in the session's feed.
        """
        request = request_line("watch")
        with client.exchanging(address, request), contextlib.ExitStack() as on_failure:
            session = cls(address, role, source, *await asyncio.open_unix_connection(sock=client.connect(address)))
            on_failure.callback(session._writer.close)
            session._writer.write(request)
            while session._snapshot is None:
                async with asyncio.timeout(COMMAND_SECONDS):
                    await session._take_frame()
            on_failure.pop_all()
        if session.terminal is None:
            session.terminal = Terminal((len(NO_SCREEN) + 1, 1))
            session.terminal.feed(NO_SCREEN)
        return session

    async def follow(self) -> None:
        """Runs until the session is gone, or until cancelled. Either way the screen then closes."""
        try:
            with contextlib.suppress(OSError, EOFError, RemoteError):
                while True:
                    await self._take_frame()
        finally:
            self._writer.close()
            self._show(replace(self.snapshot(), state=State.ENDED))

    def snapshot(self) -> Snapshot:
        assert self._snapshot is not None
        return replace(self._snapshot, warnings=(*self._snapshot.warnings, *self._warnings.values()))

    def subscribe(self, changed: Callable[[], None]) -> None:
        self._subscribers.append(changed)

    def submit(self, command: Command) -> str | None:
        return "A watcher cannot change the session."

    async def answer(self, command: Command) -> str | None:
        """Sends a responder's answer to a hold. Gives the reason if it changed nothing."""
        if self.role is not Role.RESPONDER:
            return self.submit(command)
        return await self._send(client.command_request(replace(command, source=self._source)))

    async def suggest(self, text: str, hold_id: int, source: str = "") -> str | None:
        """Offers the owner a direction. Gives the reason if it was turned down."""
        return await self._send(request_line("suggest", text=text, hold_id=hold_id, source=source or self._source))

    async def stop(self, hold_id: int) -> str | None:
        """A responder ends the agent, if that hold is still in force. Gives the reason if not."""
        if self.role is not Role.RESPONDER:
            return "A watcher cannot change the session."
        return await self._send(request_line("stop", hold_id=hold_id, source=self._source))

    async def changes(self, calls: Sequence[str] = (), since: str = DEFAULT_POINT) -> Changes:
        try:
            answer = await _ask(
                self.address, request_line("changes", calls=calls, since=since, diffs=True), REWIND_SECONDS
            )
        except RemoteError as error:
            return Changes(problem=str(error))
        return from_json(Changes, answer["changes"])

    async def rewind(self, request: RewindRequest) -> RewindResult:
        if self.role is not Role.RESPONDER:
            return RewindResult(problem="A watcher cannot change the session.")
        line = request_line("rewind", **to_json(replace(request, source=self._source)))
        try:
            answer = await _ask(self.address, line, REWIND_SECONDS)
        except RemoteError as error:
            return RewindResult(problem=str(error))
        return from_json(RewindResult, answer["result"])

    async def brief(self) -> Brief:
        try:
            answer = await _ask(self.address, request_line("brief"), REWIND_SECONDS)
        except RemoteError as error:
            return Brief(problem=str(error))
        return from_json(Brief, answer["brief"])

    async def _send(self, request: bytes) -> str | None:
        try:
            await _ask(self.address, request, COMMAND_SECONDS)
        except RemoteError as error:
            return str(error)
        return None

    def stop_agent(self) -> None:
        """A watcher cannot."""

    def degrade(self, part: str, error: BaseException) -> None:
        self._warnings[part] = f"degraded in this window: {part} ({error!r})"

    async def _take_frame(self) -> None:
        kind, length = FRAME_HEAD.unpack(await self._reader.readexactly(FRAME_HEAD.size))
        payload = await self._reader.readexactly(length)
        if kind == Frame.SNAPSHOT:
            self._show(self._with_earlier_feed(client.read_snapshot(self.address, json.loads(payload))))
        elif kind == Frame.SCREEN:
            size = SCREEN_SIZE.unpack_from(payload)
            self.terminal = self.terminal or Terminal(size)
            self.terminal.resize(*size)
            self.terminal.feed(payload[SCREEN_SIZE.size :])
        elif kind == Frame.OUTPUT and self.terminal:
            self.terminal.feed(payload)

    def _with_earlier_feed(self, snapshot: Snapshot) -> Snapshot:
        entries = {entry.number: entry for entry in (*(self._snapshot.feed if self._snapshot else ()), *snapshot.feed)}
        return replace(snapshot, feed=tuple(entries.values())[-FEED_LENGTH:])

    def _show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        for changed in self._subscribers:
            changed()
