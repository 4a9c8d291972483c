"""A live session as a watcher or a board sees it. Nothing here blocks the event loop."""

import asyncio
import contextlib
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import TypeVar

from supervisor.client.connection import COMMAND_SECONDS, RemoteError, SessionClient
from supervisor.client.protocol import FRAME_HEAD, SCREEN_SIZE, Address, Frame, request_line
from supervisor.core.events import DEFAULT_POINT, Command
from supervisor.terminal.terminal import Terminal
from supervisor.view.feed import worth_keeping
from supervisor.view.snapshot import (
    Brief,
    Changes,
    Reply,
    RewindRequest,
    RewindResult,
    Role,
    Snapshot,
    State,
    Suggestion,
)

NO_SCREEN = b" This run is headless, so the agent has no screen."
ONLY_WATCHING = "A watcher cannot change the session."

T = TypeVar("T")


async def in_thread(request: Callable[[], T]) -> T:
    """Makes a blocking request on a thread of its own.

    In asyncio's pool of threads, stalled sessions would delay the others, and keep the program from exiting.
    """
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def _rejection_of(request: Callable[[], object]) -> str | None:
    try:
        await in_thread(request)
    except RemoteError as error:
        return str(error)
    return None


async def mark_seen(address: Address, needs_since: float) -> str | None:
    """Tells a session that the user has looked at its finish. Gives the reason if it was turned down."""
    return await _rejection_of(lambda: SessionClient(address).mark_seen(needs_since))


class RemoteSession:
    """A SessionView of a session in another process, kept up to date over its socket."""

    def __init__(
        self, address: Address, role: Role, source: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.address = address
        self.role = role
        self._client = SessionClient(address)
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
        client = SessionClient(address)
        with client.naming_failures(), contextlib.ExitStack() as on_failure:
            reader, writer = await asyncio.open_unix_connection(sock=client.connect())
            on_failure.callback(writer.close)
            writer.write(request_line("watch"))
            session = cls(address, role, source, reader, writer)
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
        return ONLY_WATCHING

    async def answer(self, command: Command) -> str | None:
        """Sends a responder's answer to a hold. Gives the reason if it changed nothing."""
        if self.role is not Role.RESPONDER:
            return ONLY_WATCHING
        return await _rejection_of(lambda: self._client.send(replace(command, source=self._source)))

    async def suggest(self, text: str, hold_id: int, source: str = "") -> str | None:
        """Offers the owner a direction. Gives the reason if it was turned down."""
        suggestion = Suggestion(text, source or self._source, hold_id)
        return await _rejection_of(lambda: self._client.suggest(suggestion))

    async def reply(self, text: str, idle_since: float) -> str | None:
        """Sends a responder's next message to the idle agent. Gives the reason if it did not arrive."""
        if self.role is not Role.RESPONDER:
            return ONLY_WATCHING
        return await _rejection_of(lambda: self._client.reply(Reply(text, idle_since, self._source)))

    async def stop(self, hold_id: int) -> str | None:
        """A responder ends the agent, if that hold is still in force. Gives the reason if not."""
        if self.role is not Role.RESPONDER:
            return ONLY_WATCHING
        return await _rejection_of(lambda: self._client.stop(hold_id, self._source))

    async def changes(self, calls: Sequence[str] = (), since: str = DEFAULT_POINT) -> Changes:
        try:
            return await in_thread(lambda: self._client.changes(since, calls, diffs=True))
        except RemoteError as error:
            return Changes(problem=str(error))

    async def rewind(self, request: RewindRequest) -> RewindResult:
        if self.role is not Role.RESPONDER:
            return RewindResult(problem=ONLY_WATCHING)
        try:
            return await in_thread(lambda: self._client.rewind(replace(request, source=self._source)))
        except RemoteError as error:
            return RewindResult(problem=str(error))

    async def brief(self) -> Brief:
        try:
            return await in_thread(self._client.brief)
        except RemoteError as error:
            return Brief(problem=str(error))

    def stop_agent(self) -> None:
        """Does nothing, since closing a watcher leaves the agent running."""

    def degrade(self, part: str, error: BaseException) -> None:
        self._warnings[part] = f"degraded in this window: {part} ({error!r})"

    async def _take_frame(self) -> None:
        kind, length = FRAME_HEAD.unpack(await self._reader.readexactly(FRAME_HEAD.size))
        payload = await self._reader.readexactly(length)
        if kind == Frame.ANSWER:
            self._client.read_answer(payload)  # A watcher is only answered with an error, which this raises.
        elif kind == Frame.SNAPSHOT:
            self._show(self._with_earlier_feed(self._client.read(Snapshot, json.loads(payload))))
        elif kind == Frame.SCREEN:
            size = SCREEN_SIZE.unpack_from(payload)
            self.terminal = self.terminal or Terminal(size)
            self.terminal.resize(*size)
            self.terminal.feed(payload[SCREEN_SIZE.size :])
        elif kind == Frame.OUTPUT and self.terminal:
            self.terminal.feed(payload)

    def _with_earlier_feed(self, snapshot: Snapshot) -> Snapshot:
        earlier = self._snapshot.feed if self._snapshot else ()
        entries = {entry.number: entry for entry in (*earlier, *snapshot.feed)}
        return replace(snapshot, feed=worth_keeping(tuple(entries.values())))

    def _show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        for changed in self._subscribers:
            changed()
