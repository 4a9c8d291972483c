"""A live session's control socket: it answers requests, and sends the screen and the counters to watchers."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from supervisor.agents.keyboard import as_plain_words
from supervisor.client.peers import is_gone, may_be_the_agents, peer_pid
from supervisor.client.protocol import (
    LONGEST_REQUEST,
    PROTOCOL,
    SCREEN_SIZE,
    Address,
    Frame,
    answer_frame,
    frame,
    json_frame,
    new_address,
    restart_advice,
)
from supervisor.core.events import DEFAULT_POINT, Command, Direction, NeverHold
from supervisor.core.hold import NOT_HELD, OLD_HOLD
from supervisor.core.text import one_line
from supervisor.errors import UserError
from supervisor.host.need_poster import NeedPoster
from supervisor.session.session import Session
from supervisor.text import printable, printable_line
from supervisor.view.events import EVENT_TYPES, from_json, from_named_json, to_json
from supervisor.view.snapshot import Reply, RewindRequest, Suggestion

if TYPE_CHECKING:
    from supervisor.host.attachments import Attachments

PART = "the control socket"
REQUEST_SECONDS = 10.0
FRESH_START_SECONDS = 12.0
"""This is less than a client waits."""
STILL_STARTING = "The fresh start is still under way. If it fails, the agent is held again."
TOUCH_SECONDS = 3600.0
LONGEST_SUGGESTION = 2000
LONGEST_REPLY = 20_000
LONGEST_SOURCE = 40
COMMANDS = {name: kind for name, kind in EVENT_TYPES.items() if issubclass(kind, Command)}
REFUSED = (
    "Refused: this command was started by the agent, or cannot be told apart from one that was. "
    "Only a person may hold, release, reply to, rewind, attach to or stop a session, from a terminal of their own."
)

Answer = dict[str, Any]


@contextlib.asynccontextmanager
async def control_socket(session: Session, attachments: Attachments | None = None) -> AsyncIterator[None]:
    """Serves the session's socket. Raises OSError if the socket cannot be opened."""
    address = new_address(session.plan.id)
    connections = _Connections(session, attachments, address)
    try:
        server = await asyncio.start_unix_server(connections.accept, sock=_bound(address), limit=LONGEST_REQUEST)
        touching = asyncio.create_task(_keep_fresh(address))
        poster = NeedPoster(session, address)
        try:
            yield
        finally:
            poster.close()
            touching.cancel()
            server.close()
            await connections.close()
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


@dataclass(frozen=True, slots=True)
class _Request:
    """Holds what a client asked, the connection that it asked on, and what a handler answers from."""

    session: Session
    attachments: Attachments | None
    broadcaster: Broadcaster
    fields: dict[str, Any]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @property
    def peer(self) -> int:
        return peer_pid(self.writer.get_extra_info("socket"))


class _Connections:
    """Serves each connection to the control socket. A UserError on the way becomes the client's answer."""

    def __init__(self, session: Session, attachments: Attachments | None, address: Address) -> None:
        self._session = session
        self._attachments = attachments
        self._address = address
        self._broadcaster = Broadcaster(session)
        self._tasks: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        self._broadcaster.flush()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            answer = await self._answer(reader, writer)
            if answer is not None:
                writer.transport.set_write_buffer_limits(high=0)
                writer.write(answer_frame(**answer))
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
            fields = await _read_fields(reader)
            if fields.get("protocol") != PROTOCOL:
                raise UserError(restart_advice(self._address))
            return await _dispatch(
                _Request(self._session, self._attachments, self._broadcaster, fields, reader, writer)
            )
        except UserError as error:
            return {"error": str(error)}


async def _read_fields(reader: asyncio.StreamReader) -> dict[str, Any]:
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            fields = json.loads(await reader.readuntil())
    except asyncio.LimitOverrunError:
        raise UserError(f"The request is longer than the limit of {LONGEST_REQUEST >> 20} MB.") from None
    except (asyncio.IncompleteReadError, ValueError, RecursionError):
        raise UserError("The request is not one line of JSON.") from None
    if not isinstance(fields, dict):
        raise UserError("The request is not a JSON object.")
    return fields


async def _dispatch(request: _Request) -> Answer | None:
    handler = HANDLERS.get(str(request.fields.get("verb")))
    if handler is None:
        raise UserError("The session does not know this request.")
    if handler.forbidden_to_the_agent:
        await _require_a_person(request.session, request.peer, handler.forbidden_to_the_agent)
    return await handler.answer(request)


async def _require_a_person(session: Session, peer: int, attempt: str) -> None:
    """Refuses a caller that may be the agent, and notes in the feed what it tried."""
    if await asyncio.to_thread(may_be_the_agents, peer, session.pid, session.plan.id):
        # A person's command is gone too, if it gave up waiting for us.
        who = "a process that is gone" if is_gone(peer) else "the agent"
        session.note(f"refused: {who} {attempt}", warning=True)
        raise UserError(REFUSED)


async def _status(request: _Request) -> Answer:
    snapshot = replace(request.session.snapshot(), feed=())
    masked = request.session.plan.masker.clean_json(to_json(snapshot))
    return {"snapshot": masked | {"cwd": snapshot.cwd}}


async def _impasse(request: _Request) -> Answer:
    return {"impasse": request.session.plan.masker.clean_json(to_json(request.session.impasse()))}


async def _changes(request: _Request) -> Answer:
    calls = request.fields.get("calls", [])
    if not isinstance(calls, list) or not all(isinstance(call, str) for call in calls):
        raise UserError("The calls are a list of ids.")
    since = str(request.fields.get("since", DEFAULT_POINT))
    diffs = bool(request.fields.get("diffs"))
    return {"changes": to_json(await request.session.rewinder.changes(calls, since, diffs=diffs))}


async def _watch(request: _Request) -> None:
    """Shows the session until the watcher leaves. What a watcher sends is read only to notice that."""
    serving = asyncio.create_task(request.broadcaster.serve(request.writer))
    serving.add_done_callback(lambda _: request.writer.transport.abort())
    try:
        while await request.reader.read(1 << 16):
            await asyncio.sleep(0.01)
    finally:
        serving.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await serving


async def _command(request: _Request) -> Answer:
    session, fields = request.session, request.fields
    try:
        command = await asyncio.to_thread(from_named_json, COMMANDS, fields.get("type"), fields.get("event"))
    except ValueError:
        raise UserError("The session does not know this command.") from None
    if rejection := session.submit(replace(command, at=0.0, actor="", source=_shown_source(command.source))):
        raise UserError(rejection)
    warning = None
    if isinstance(command, NeverHold):
        warning = session.never_hold.problem
    elif isinstance(command, Direction) and command.fresh:
        warning = await _wait_for_fresh_start(session)
    return {"held": session.snapshot().status.hold is not None, "warning": warning}


async def _wait_for_fresh_start(session: Session) -> str | None:
    """Raises UserError if the fresh start fails, and gives a warning if it takes too long to tell."""
    try:
        async with asyncio.timeout(FRESH_START_SECONDS):
            failure = await session.fresh_start_failure()
    except TimeoutError:
        return STILL_STARTING
    if failure:
        raise UserError(failure)
    return None


async def _suggest(request: _Request) -> Answer:
    try:
        offered = await asyncio.to_thread(from_json, Suggestion, request.fields)
    except ValueError:
        raise UserError("A suggestion has a text, a source and a hold's id.") from None
    text = offered.text.strip()
    if not 0 < len(text) <= LONGEST_SUGGESTION:
        raise UserError(f"A suggestion has from 1 to {LONGEST_SUGGESTION:,} characters.")
    suggestion = Suggestion(printable(text), _shown_source(offered.source), offered.hold_id)
    if rejection := request.session.reporter.suggest(suggestion):
        raise UserError(rejection)
    return {}


async def _reply(request: _Request) -> Answer:
    try:
        reply = await asyncio.to_thread(from_json, Reply, request.fields)
    except ValueError:
        raise UserError("A reply has a text, and the moment since which the agent is idle.") from None
    if not as_plain_words(reply.text) or len(reply.text) > LONGEST_REPLY:
        raise UserError(f"A message has from 1 to {LONGEST_REPLY:,} characters.")
    if problem := await request.session.replies.send(replace(reply, source=_shown_source(reply.source))):
        raise UserError(problem)
    return {}


async def _seen(request: _Request) -> Answer:
    """Marks a finish as seen, unless the agent has finished again since the client looked."""
    session = request.session
    if request.fields.get("needs_since") == session.state.need()[1]:
        session.state.mark_seen()
        session.reporter.changed()
    return {}


async def _rewind(request: _Request) -> Answer:
    try:
        wanted = await asyncio.to_thread(from_json, RewindRequest, request.fields)
    except ValueError:
        raise UserError("A rewind has the names of files, or undo, and a hold's id.") from None
    return {"result": to_json(await request.session.rewind(replace(wanted, source=_shown_source(wanted.source))))}


async def _brief(request: _Request) -> Answer:
    return {"brief": to_json(await request.session.brief())}


async def _attach(request: _Request) -> None:
    attachments = request.attachments
    if attachments is None:
        raise UserError("This run is headless, so it has no screen to attach to. Try: supervise watch")
    request.session.state.mark_seen()
    # Descriptors come next, which a stream would drop.
    cast(asyncio.Transport, request.writer.transport).pause_reading()
    connection = request.writer.get_extra_info("socket").dup()
    if problem := await attachments.accept(connection, request.peer, request.fields):
        raise UserError(problem)


async def _stop(request: _Request) -> Answer:
    """Ends the agent. With a hold's id, it does so only while that hold is in force."""
    session = request.session
    hold = session.snapshot().status.hold
    if hold_id := request.fields.get("hold_id"):
        if hold is None:
            raise UserError(NOT_HELD.reason)
        if hold.id != hold_id:
            raise UserError(OLD_HOLD.reason)
    source = request.fields.get("source")
    session.note(f"ended from {_shown_source(str(source))}" if source else "ended by `supervise stop`")
    session.was_stopped = True
    session.stop_agent()
    return {}


def _shown_source(source: str) -> str:
    """Makes the name that a client gives itself fit for the feed."""
    return printable_line(one_line(source, LONGEST_SOURCE))


class _Handler(NamedTuple):
    answer: Callable[[_Request], Awaitable[Answer | None]]
    """Gives the answer, or None if it has used the connection in a way of its own."""
    forbidden_to_the_agent: str | None
    """Says, for the feed, what the agent tried. With None, anyone may ask."""


HANDLERS = {
    "status": _Handler(_status, None),
    "impasse": _Handler(_impasse, None),
    "changes": _Handler(_changes, None),
    "watch": _Handler(_watch, None),
    "hold": _Handler(_command, "ran `supervise hold`"),
    "release": _Handler(_command, "ran `supervise release`"),
    "suggest": _Handler(_suggest, "suggested a direction"),
    "reply": _Handler(_reply, "sent itself a message"),
    "seen": _Handler(_seen, "marked its own work as seen"),
    "rewind": _Handler(_rewind, "ran `supervise rewind`"),
    "brief": _Handler(_brief, "asked what a fresh start would send"),
    "attach": _Handler(_attach, "ran `supervise attach`"),
    "stop": _Handler(_stop, "ran `supervise stop`"),
}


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
        """Maps each watcher to the signal that it has fallen behind."""
        self._count = 0
        self._output = bytearray()
        self._screen_is_due = False
        self._snapshot_is_due = False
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
        """Schedules the next update, and says whether anyone is there to get it."""
        if self._up_to_date and not self._tick:
            self._tick = asyncio.get_running_loop().call_later(TICK_SECONDS, self.flush)
        return bool(self._up_to_date)
