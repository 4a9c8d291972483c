"""A live session's control socket: it answers requests, and sends the screen and the counters to watchers."""

import asyncio
import contextlib
import json
import os
import socket
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, cast

from supervisor.client.peers import is_gone, may_be_the_agents, peer_pid
from supervisor.client.protocol import LONGEST_REQUEST, SCREEN_SIZE, Address, Frame, frame, json_frame, new_address
from supervisor.core.events import Command, Direction, HoldRequest, NeverHold
from supervisor.core.hold import NOT_HELD, OLD_HOLD
from supervisor.core.text import one_line
from supervisor.session.session import Session
from supervisor.text import printable, printable_line
from supervisor.view.events import EVENT_TYPES, from_json, from_named_json, to_json
from supervisor.view.snapshot import DEFAULT_POINT, RewindRequest, Suggestion

PART = "the control socket"
REQUEST_SECONDS = 10.0
FRESH_START_SECONDS = 12.0
"""Less than a client waits."""
STILL_STARTING = "The fresh start is still under way. If it fails, the agent is held again."
TOUCH_SECONDS = 3600.0
LONGEST_SUGGESTION = 2000
LONGEST_SOURCE = 40
COMMANDS = {name: kind for name, kind in EVENT_TYPES.items() if issubclass(kind, Command)}
REFUSED = (
    "Refused: this command was started by the agent, or cannot be told apart from one that was. "
    "Only a person may hold, release, rewind, attach to or stop a session, from a terminal of their own."
)

Answer = dict[str, Any]


@contextlib.asynccontextmanager
async def control_socket(session: Session) -> AsyncIterator[None]:
    """Raises OSError if the socket cannot be opened."""
    address = new_address(session.plan.id)
    requests = _Requests(session)
    try:
        server = await asyncio.start_unix_server(requests.accept, sock=_bound(address), limit=LONGEST_REQUEST)
        touching = asyncio.create_task(_keep_fresh(address))
        try:
            yield
        finally:
            touching.cancel()
            server.close()
            await requests.close()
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


class _Requests:
    """Serves each connection to the control socket."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._broadcaster = Broadcaster(session)
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def close(self) -> None:
        self._broadcaster.flush()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if answer := await self._answer(reader, writer):
                writer.transport.set_write_buffer_limits(high=0)
                writer.write(json_frame(Frame.ANSWER, answer))
                async with asyncio.timeout(REQUEST_SECONDS):
                    await writer.drain()
        except (ConnectionError, TimeoutError):
            pass
        except Exception as error:
            self._session.degrade(PART, error)
        finally:
            writer.transport.abort()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Answer | None:
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                request = json.loads(await reader.readuntil())
        except asyncio.LimitOverrunError:
            return {"error": f"The request is longer than the limit of {LONGEST_REQUEST >> 20} MB."}
        except (asyncio.IncompleteReadError, ValueError, RecursionError):
            return {"error": "The request is not one line of JSON."}
        return await self._answer_request(request, reader, writer)

    async def _answer_request(
        self, request: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Answer | None:
        match request.get("request") if isinstance(request, dict) else None:
            case "status":
                snapshot = replace(self._session.snapshot(), feed=())
                return {"snapshot": self._session.plan.masker.clean_json(to_json(snapshot)) | {"cwd": snapshot.cwd}}
            case "impasse":
                return {"impasse": self._session.plan.masker.clean_json(to_json(self._session.impasse()))}
            case "command":
                return await self._run_command(request, peer_pid(writer.get_extra_info("socket")))
            case "suggest":
                return await self._suggest(request, peer_pid(writer.get_extra_info("socket")))
            case "changes":
                return await self._changes(request)
            case "rewind":
                return await self._rewind(request, peer_pid(writer.get_extra_info("socket")))
            case "brief":
                return await self._brief(peer_pid(writer.get_extra_info("socket")))
            case "attach":
                return await self._attach(request, writer)
            case "stop":
                return await self._stop(request, peer_pid(writer.get_extra_info("socket")))
            case "watch":
                await self._show(reader, writer)
                return None
        return {"error": "The session does not know this request. Is it run by another version of supervise?"}

    async def _run_command(self, request: dict[str, Any], peer: int) -> Answer:
        session = self._session
        try:
            command = await asyncio.to_thread(from_named_json, COMMANDS, request.get("type"), request.get("event"))
        except ValueError:
            return {"error": "The session does not know this command."}
        verb = "hold" if isinstance(command, HoldRequest) else "release"
        if await self._refuses(peer, f"ran `supervise {verb}`"):
            return {"error": REFUSED}
        if rejection := session.submit(replace(command, at=0.0, actor="", source=_shown_source(command.source))):
            return {"error": rejection}
        warning = session.never_hold_problem if isinstance(command, NeverHold) else None
        if isinstance(command, Direction) and command.fresh:
            try:
                async with asyncio.timeout(FRESH_START_SECONDS):
                    if failure := await session.fresh_start_failure():
                        return {"error": failure}
            except TimeoutError:
                warning = STILL_STARTING
        return {"held": session.snapshot().status.hold is not None, "warning": warning}

    async def _attach(self, request: dict[str, Any], writer: asyncio.StreamWriter) -> Answer | None:
        connection = writer.get_extra_info("socket")
        if await self._refuses(peer := peer_pid(connection), "ran `supervise attach`"):
            return {"error": REFUSED}
        if self._session.attachments is None:
            return {"error": "This run is headless, so it has no screen to attach to. Try: supervise watch"}
        # Descriptors come next, which a stream would drop.
        cast(asyncio.Transport, writer.transport).pause_reading()
        problem = await self._session.attachments.accept(connection.dup(), peer, request)
        return {"error": problem} if problem else None

    async def _stop(self, request: dict[str, Any], peer: int) -> Answer:
        """With a hold's id, only while that hold is in force."""
        if await self._refuses(peer, "ran `supervise stop`"):
            return {"error": REFUSED}
        hold, hold_id, source = self._session.snapshot().status.hold, request.get("hold_id"), request.get("source")
        if hold_id and not (hold and hold.id == hold_id):
            return {"error": (OLD_HOLD if hold else NOT_HELD).reason}
        self._session.note(f"ended from {_shown_source(str(source))}" if source else "ended by `supervise stop`")
        self._session.was_stopped = True
        self._session.stop_agent()
        return {"stopping": True}

    async def _suggest(self, request: dict[str, Any], peer: int) -> Answer:
        try:
            offered = await asyncio.to_thread(from_json, Suggestion, request)
        except ValueError:
            return {"error": "A suggestion has a text, a source and a hold's id."}
        text = offered.text.strip()
        if not 0 < len(text) <= LONGEST_SUGGESTION:
            return {"error": f"A suggestion has from 1 to {LONGEST_SUGGESTION:,} characters."}
        if await self._refuses(peer, "suggested a direction"):
            return {"error": REFUSED}
        rejection = self._session.suggest(Suggestion(printable(text), _shown_source(offered.source), offered.hold_id))
        return {"error": rejection} if rejection else {"held": True}

    async def _changes(self, request: dict[str, Any]) -> Answer:
        calls = request.get("calls", [])
        if not isinstance(calls, list) or not all(isinstance(call, str) for call in calls):
            return {"error": "The calls are a list of ids."}
        since, diffs = str(request.get("since", DEFAULT_POINT)), bool(request.get("diffs"))
        return {"changes": to_json(await self._session.rewinder.changes(calls, since, diffs=diffs))}

    async def _rewind(self, request: dict[str, Any], peer: int) -> Answer:
        try:
            wanted = await asyncio.to_thread(from_json, RewindRequest, request)
        except ValueError:
            return {"error": "A rewind has the names of files, or undo, and a hold's id."}
        if await self._refuses(peer, "ran `supervise rewind`"):
            return {"error": REFUSED}
        return {"result": to_json(await self._session.rewind(replace(wanted, source=_shown_source(wanted.source))))}

    async def _brief(self, peer: int) -> Answer:
        if await self._refuses(peer, "asked what a fresh start would send"):
            return {"error": REFUSED}
        return {"brief": to_json(await self._session.brief())}

    async def _refuses(self, peer: int, attempt: str) -> bool:
        """Whether the caller may be the agent. The feed then says what it tried."""
        session = self._session
        if not await asyncio.to_thread(may_be_the_agents, peer, session.pid, session.plan.id):
            return False
        # A person's command is gone too, if it gave up waiting for us.
        who = "a process that is gone" if is_gone(peer) else "the agent"
        session.note(f"refused: {who} {attempt}", warning=True)
        return True

    async def _show(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Whatever a watcher sends is thrown away: it is read only to notice when it leaves."""
        serving = asyncio.create_task(self._broadcaster.serve(writer))
        serving.add_done_callback(lambda _: writer.transport.abort())
        try:
            while await reader.read(1 << 16):
                await asyncio.sleep(0.01)
        finally:
            serving.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await serving


def _shown_source(source: str) -> str:
    """A client names itself. That of release 0.1.0 does not."""
    return printable_line(one_line(source, LONGEST_SOURCE)) or "another terminal"


TICK_SECONDS = 0.05
"""All that happens within this time goes out together, and after the owner has seen it."""
MOST_OUTPUT = 128 << 10
"""More output than this in one tick is replaced by the screen that it leads to."""
MOST_UNSENT = 256 << 10
"""A watcher this far behind is skipped, and gets the whole screen again once it has caught up."""


class Broadcaster:
    """Sends the screen and the counters to watchers, none of whom the session ever waits for."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._up_to_date: dict[asyncio.StreamWriter, asyncio.Event] = {}
        """Each with the signal that it has fallen behind."""
        self._count = 0
        self._output = bytearray()
        self._screen_is_due = self._snapshot_is_due = False
        self._last_entry = 0
        self._tick: asyncio.TimerHandle | None = None
        session.subscribe(self._on_change)
        if session.terminal:
            session.terminal.on_output(self._on_output)
            session.terminal.on_resize(self._on_resize)

    async def serve(self, watcher: asyncio.StreamWriter) -> None:
        """Runs until cancelled, or until the connection breaks."""
        watcher.transport.set_write_buffer_limits(high=MOST_UNSENT)
        self._add_to_count(1)
        try:
            while True:
                self.flush()
                watcher.write(self._screen() + self._snapshot(after=0))
                self._up_to_date[watcher] = fell_behind = asyncio.Event()
                await fell_behind.wait()
                await watcher.drain()
        finally:
            self._up_to_date.pop(watcher, None)
            self._add_to_count(-1)

    def flush(self) -> None:
        if self._tick:
            self._tick.cancel()
        update = self._update()
        self._output.clear()
        self._tick = None
        self._screen_is_due = False
        self._snapshot_is_due = False
        for watcher in list(self._up_to_date) if update else ():
            if watcher.transport.get_write_buffer_size() > MOST_UNSENT:
                self._up_to_date.pop(watcher).set()
            elif not watcher.is_closing():
                watcher.write(update)

    def _update(self) -> bytes:
        output = frame(Frame.OUTPUT, bytes(self._output)) if self._output else b""
        snapshot = self._snapshot(after=self._last_entry) if self._snapshot_is_due else b""
        return (self._screen() if self._screen_is_due else output) + snapshot

    def _screen(self) -> bytes:
        terminal = self._session.terminal
        return frame(Frame.SCREEN, SCREEN_SIZE.pack(*terminal.size) + terminal.redraw()) if terminal else b""

    def _snapshot(self, after: int) -> bytes:
        snapshot = self._session.snapshot()
        self._last_entry = snapshot.feed[-1].number if snapshot.feed else 0
        new_entries = tuple(entry for entry in snapshot.feed if entry.number > after)
        return json_frame(Frame.SNAPSHOT, to_json(replace(snapshot, feed=new_entries)))

    def _add_to_count(self, change: int) -> None:
        self._count += change
        self._session.set_watchers(self._count)

    def _on_output(self, data: bytes) -> None:
        if not self._wake() or self._screen_is_due:
            return
        if len(self._output) + len(data) > MOST_OUTPUT:
            self._screen_is_due = True
        else:
            self._output += data

    def _on_resize(self, size: tuple[int, int]) -> None:
        self._screen_is_due |= self._wake()

    def _on_change(self) -> None:
        self._snapshot_is_due |= self._wake()

    def _wake(self) -> bool:
        """Whether anyone is there to tell."""
        if self._up_to_date and not self._tick:
            self._tick = asyncio.get_running_loop().call_later(TICK_SECONDS, self.flush)
        return bool(self._up_to_date)
