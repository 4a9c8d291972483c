"""A live session as a watcher's screen sees it."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from dataclasses import replace

from supervisor.core.events import Command
from supervisor.session.events import from_json
from supervisor.session.ipc.client import COMMAND_SECONDS, connect, gone, not_answering, of_another_version
from supervisor.session.ipc.protocol import FRAME_HEAD, SCREEN_SIZE, Address, Frame, request_line
from supervisor.session.outputs import FEED_LENGTH
from supervisor.session.view import Role, Snapshot, State
from supervisor.terminal.terminal import Terminal

NO_SCREEN = b" This run is headless, so the agent has no screen."


class RemoteSession:
    """A read-only SessionView of a session in another process, kept up to date over its socket."""

    role = Role.WATCHER

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.terminal: Terminal | None = None
        self._reader, self._writer = reader, writer
        self._snapshot: Snapshot | None = None
        self._subscribers: list[Callable[[], None]] = []
        self._warnings: dict[str, str] = {}

    @classmethod
    async def join(cls, address: Address) -> "RemoteSession":
        """Returns once it has the current screen and counters. Raises RemoteError."""
        session = cls(*await asyncio.open_unix_connection(sock=connect(address)))
        session._writer.write(request_line("watch"))
        try:
            while session._snapshot is None:
                await asyncio.wait_for(session._take_frame(), COMMAND_SECONDS)
        except TimeoutError:
            raise not_answering(address) from None
        except (OSError, EOFError):
            raise gone(address) from None
        except ValueError:
            raise of_another_version(address) from None
        if session.terminal is None:
            session.terminal = Terminal((len(NO_SCREEN) + 1, 1))
            session.terminal.feed(NO_SCREEN)
        return session

    async def follow(self) -> None:
        """Runs until the session is gone, or until cancelled. Either way the screen then closes."""
        try:
            with contextlib.suppress(OSError, EOFError):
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

    def stop_agent(self) -> None:
        """A watcher cannot."""

    def degrade(self, part: str, error: BaseException) -> None:
        self._warnings[part] = f"degraded in this window: {part} ({error!r})"

    async def _take_frame(self) -> None:
        kind, length = FRAME_HEAD.unpack(await self._reader.readexactly(FRAME_HEAD.size))
        payload = await self._reader.readexactly(length)
        if kind == Frame.SNAPSHOT:
            self._show(self._with_earlier_feed(from_json(Snapshot, json.loads(payload))))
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
