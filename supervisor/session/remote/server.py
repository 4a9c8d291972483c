"""A live session's control socket."""

import asyncio
import contextlib
import json
import os
import socket
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from supervisor.core.events import AskAgent, Command, HoldRequest
from supervisor.session.codec import EVENT_TYPES, from_named_json, to_json
from supervisor.session.remote.addresses import Address, new_address
from supervisor.session.remote.audience import Audience
from supervisor.session.remote.peers import is_gone, may_be_the_agents, peer_pid
from supervisor.session.remote.protocol import LONGEST_REQUEST, Frame, json_frame
from supervisor.session.session import Session

PART = "the control socket"
REQUEST_SECONDS = 10.0
TOUCH_SECONDS = 3600.0
COMMANDS = {name: kind for name, kind in EVENT_TYPES.items() if issubclass(kind, Command) and kind is not AskAgent}
REFUSED = (
    "Refused: this command was started by the agent, or cannot be told apart from one that was. "
    "Only a person may hold or release a session, from a terminal of their own."
)

Answer = dict[str, Any]


@contextlib.asynccontextmanager
async def control_socket(session: Session) -> AsyncIterator[None]:
    """Raises OSError if the socket cannot be opened."""
    address = new_address(session.plan.id)
    control = _Control(session)
    try:
        server = await asyncio.start_unix_server(control.accept, sock=_bound(address), limit=LONGEST_REQUEST)
        touching = asyncio.create_task(_keep_fresh(address))
        try:
            yield
        finally:
            touching.cancel()
            server.close()
            await control.close()
    finally:
        with contextlib.suppress(OSError):
            address.path.unlink()


def _bound(address: Address) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(address.path))
        address.path.chmod(0o600)
    except OSError:
        listener.close()
        raise
    return listener


async def _keep_fresh(address: Address) -> None:
    """Both Linux and macOS delete what has lain untouched in /tmp for some days."""
    while True:
        await asyncio.sleep(TOUCH_SECONDS)
        with contextlib.suppress(OSError):
            os.utime(address.path)


class _Control:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._audience = Audience(session)
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def close(self) -> None:
        self._audience.flush()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if answer := await self._answer(reader, writer):
                writer.transport.set_write_buffer_limits(high=0)
                writer.write(json_frame(Frame.ANSWER, answer))
                await asyncio.wait_for(writer.drain(), REQUEST_SECONDS)
        except (ConnectionError, TimeoutError):
            pass
        except Exception as error:
            self._session.degrade(PART, error)
        finally:
            writer.transport.abort()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Answer | None:
        try:
            request = json.loads(await asyncio.wait_for(reader.readuntil(), REQUEST_SECONDS))
        except asyncio.LimitOverrunError:
            return {"error": f"The request is longer than the limit of {LONGEST_REQUEST >> 20} MB."}
        except (asyncio.IncompleteReadError, ValueError, RecursionError):
            return {"error": "The request is not one line of JSON."}
        match request.get("request") if isinstance(request, dict) else None:
            case "status":
                return {"snapshot": to_json(replace(self._session.snapshot(), feed=()))}
            case "impasse":
                return {"impasse": to_json(self._session.impasse())}
            case "command":
                return await self._obey(request, peer_pid(writer.get_extra_info("socket")))
            case "watch":
                await self._show(reader, writer)
                return None
        return {"error": "The session does not know this request. Is it run by another version of supervise?"}

    async def _obey(self, request: dict[str, Any], peer: int) -> Answer:
        session = self._session
        try:
            command = await asyncio.to_thread(from_named_json, COMMANDS, request.get("type"), request.get("event"))
        except ValueError:
            return {"error": "The session does not know this command."}
        if await asyncio.to_thread(may_be_the_agents, peer, session.pid, session.plan.id):
            verb = "hold" if isinstance(command, HoldRequest) else "release"
            # A person's command is gone too, if it gave up waiting for us.
            who = "a process that is gone" if is_gone(peer) else "the agent"
            session.note(f"refused: {who} ran `supervise {verb}`", warning=True)
            return {"error": REFUSED}
        if rejection := session.submit(replace(command, at=0.0, actor="")):
            return {"error": rejection}
        return {"held": session.snapshot().status.hold is not None}

    async def _show(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Whatever a watcher sends is thrown away: it is read only to notice when it leaves."""
        serving = asyncio.create_task(self._audience.serve(writer))
        serving.add_done_callback(lambda _: writer.transport.abort())
        try:
            while await reader.read(1 << 16):
                await asyncio.sleep(0.01)
        finally:
            serving.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await serving
