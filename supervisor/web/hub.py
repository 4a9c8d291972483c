"""Follows the sessions for the open pages, and turns them into server-sent events.

However many pages are open, a session has one watcher and one poller, and with no page open it has neither. Only the
latest of each message is kept, so a page that stalls holds up nobody and is sent the present once it reads on.
"""

import asyncio
import contextlib
import json
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace

from supervisor.client.connection import GoneError, RemoteError
from supervisor.client.inbox import EndedSession, Inbox, read_ended
from supervisor.client.protocol import Address, home_addresses
from supervisor.client.remote_session import RemoteSession, in_thread
from supervisor.journal import store
from supervisor.masking import Masker
from supervisor.view.feed import FEED_LENGTH
from supervisor.view.rows import rows_of, tally
from supervisor.view.snapshot import Role, Snapshot
from supervisor.web import content
from supervisor.web.screen import screen_content

SOURCE = "the web page"
BOARD_SECONDS = 0.5
SCREEN_SECONDS = 0.25
RETRY_SECONDS = 1.0
BEAT_SECONDS = 3.0
"""A page that hears nothing for several of these connects again."""
ENDED = "This session has ended."
UNKNOWN = "No session with this ID is live here, and none has left a journal."


def event(name: str, value: object) -> bytes:
    return f"event: {name}\ndata: {json.dumps(value, separators=(',', ':'))}\n\n".encode()


def ids_beginning(prefix: str) -> list[str]:
    """Gives the whole IDs, of live and of ended sessions, that a short one may stand for."""
    known = {*(address.id for address in home_addresses()), *store.recorded_sessions()}
    return [prefix] if prefix in known else sorted(each for each in known if each.startswith(prefix))


class Topic:
    """The latest messages on one subject, kept up to date while anyone listens."""

    def __init__(self) -> None:
        self.messages: dict[str, bytes] = {}
        self.listeners: set[asyncio.Event] = set()
        self._following: asyncio.Task[None] | None = None

    async def follow(self) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def heard_by(self, news: asyncio.Event) -> Iterator[None]:
        self.listeners.add(news)
        if not self._following:
            self._following = asyncio.create_task(self.follow())
            self._following.add_done_callback(lambda _: self.wake())
        try:
            yield
        finally:
            self.listeners.discard(news)
            if not self.listeners:
                self._following.cancel()
                self._following = None
                self.forget()

    def forget(self) -> None:
        """Drops what is no longer kept up to date."""
        self.messages.clear()

    def check(self) -> None:
        """Raises whatever ended `follow`, so that no page goes on showing the past as live."""
        if self._following and self._following.done():
            self._following.result()

    def publish(self, name: str, value: object) -> None:
        if (message := event(name, value)) != self.messages.get(name):
            self.messages[name] = message
            self.wake()

    def wake(self) -> None:
        for news in self.listeners:
            news.set()


class BoardTopic(Topic):
    """A row for each live session, the neediest first, and for each that ended within a day."""

    def __init__(self, masker_for: Callable[[Address | None], Masker]) -> None:
        super().__init__()
        self._masker_for = masker_for
        self._cleaners: dict[Address | None, content.Clean] = {}
        self._sessions: list[Snapshot] = []
        self._rows: list[content.Json] | None = None

    async def follow(self) -> None:
        inbox: Inbox = Inbox(lambda: self._show(inbox), BOARD_SECONDS)
        await inbox.follow()

    def _show(self, inbox: Inbox) -> None:
        self._sessions = sessions = inbox.snapshots
        addresses = [inbox.address_of(session.id) for session in sessions]
        self._cleaners = {
            address: self._cleaners.get(address) or content.cleaner(self._masker_for(address))
            for address in set(addresses)
        }
        cleaners = [self._cleaners[address] for address in addresses]
        rows = list(map(content.board_row, sessions, rows_of(sessions), cleaners))
        if rows != self._rows:
            self._rows = rows
            self.wake()

    def messages_for(self, may_see: Callable[[str], bool]) -> dict[str, bytes]:
        """Gives the board with only the sessions that a page may see, once they have been listed."""
        if self._rows is None:
            return {}
        rows = [row for row in self._rows if may_see(row["id"])]
        summary = " · ".join(tally([session for session in self._sessions if may_see(session.id)]))
        return {"board": event("board", {"rows": rows, "summary": summary})}

    def forget(self) -> None:
        self._rows = None


class SessionTopic(Topic):
    """One session's state, feed and screen, or its record once it has ended."""

    def __init__(self, session_id: str, address: Address | None, masker: Masker) -> None:
        super().__init__()
        self.clean = content.cleaner(masker)
        self.remote: RemoteSession | None = None
        self.problem = ""
        """Why there is no `remote`."""
        self._id = session_id
        self._address = address
        self.masker = masker
        self._feed: deque[tuple[int, object]] = deque(maxlen=FEED_LENGTH)
        self._folded: list[content.Json] = []

    async def follow(self) -> None:
        while self._address:
            try:
                await self._follow_live(await RemoteSession.join(self._address, Role.RESPONDER, SOURCE))
            except GoneError:
                break
            except RemoteError as error:
                self.problem = str(error)
                self.publish("session", {"problem": self.problem})
            await asyncio.sleep(RETRY_SECONDS)
        self.problem = ENDED
        self.wake()
        await self._show_ended()

    async def _follow_live(self, remote: RemoteSession) -> None:
        self.remote = remote
        remote.subscribe(lambda: self._show(remote.snapshot()))
        self._show(remote.snapshot())
        drawing = asyncio.create_task(self._draw_screens(remote))
        try:
            await remote.follow()
        finally:
            drawing.cancel()
            self.remote, self.problem = None, ENDED
        self._draw_screen(remote)

    async def _show_ended(self) -> None:
        if ended := await in_thread(lambda: read_ended(self._id)):
            # Only a live session can be asked what a turn printed and changed.
            feed = tuple(replace(entry, output="", calls=()) for entry in ended.snapshot.feed)
            self._show(replace(ended.snapshot, feed=() if self._feed else feed), ended)
        elif "session" not in self.messages:
            self.publish("session", {"problem": UNKNOWN})

    def feed_after(self, number: int) -> tuple[int, bytes]:
        """The entries that follow the numbered one, as a message if there are any, and the last one's number."""
        entries = [entry for each, entry in self._feed if each > number]
        if not entries:
            return number, b""
        return self._feed[-1][0], event("feed", {"entries": entries, "folded": self._folded})

    def _show(self, snapshot: Snapshot, ended: EndedSession | None = None) -> None:
        last = self._feed[-1][0] if self._feed else 0
        if fresh := [entry for entry in snapshot.feed if entry.number > last]:
            self._feed.extend((entry.number, content.feed_line(entry, self.clean)) for entry in fresh)
            self._folded = content.folded_feed(snapshot.feed, self.clean)
        self.publish("session", content.session_page(snapshot, self.clean, ended))
        self.wake()

    async def _draw_screens(self, remote: RemoteSession) -> None:
        assert remote.terminal
        changed = asyncio.Event()
        remote.terminal.on_change(changed.set)
        while True:
            changed.clear()
            self._draw_screen(remote)
            await asyncio.sleep(SCREEN_SECONDS)
            await changed.wait()

    def _draw_screen(self, remote: RemoteSession) -> None:
        if terminal := remote.terminal:
            self.publish("screen", screen_content(terminal.viewport.rows(), terminal.size[0], self.masker))


class Hub:
    """The board and the sessions, for any number of pages."""

    def __init__(self, own_secrets: Sequence[str]) -> None:
        """`own_secrets` are masked too, should an agent print one."""
        self._own_secrets = own_secrets
        self._board = BoardTopic(self._masker_for)
        self._sessions: dict[str, SessionTopic] = {}

    async def events(self, session_id: str, may_see: Callable[[str], bool]) -> AsyncGenerator[bytes]:
        """For one page: the board, and the session if one is named. It yields at least every `BEAT_SECONDS`."""
        news = asyncio.Event()
        sent: dict[str, bytes] = {}
        last_entry = 0
        with self._board.heard_by(news), self._session(session_id, news) as session:
            while True:
                news.clear()
                for topic in filter(None, (self._board, session)):
                    topic.check()
                latest = self._board.messages_for(may_see) | (session.messages if session else {})
                due = b"".join(message for name, message in latest.items() if sent.get(name) != message)
                sent = latest
                last_entry, entries = session.feed_after(last_entry) if session else (0, b"")
                yield due + entries or event("beat", None)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(BEAT_SECONDS):
                        await news.wait()

    @contextlib.asynccontextmanager
    async def joined(self, session_id: str) -> AsyncIterator[tuple[RemoteSession, content.Clean]]:
        """For one request. Raises RemoteError."""
        news = asyncio.Event()
        with self._session(session_id, news) as session:
            if not session:
                raise GoneError(UNKNOWN)
            while not (session.remote or session.problem):
                await news.wait()
                news.clear()
                session.check()
            if not session.remote:
                raise RemoteError(session.problem)
            yield session.remote, session.clean

    def masker_of(self, session_id: str) -> Masker:
        """Gives the masker of a session that is `joined`."""
        return self._sessions[session_id].masker

    @contextlib.contextmanager
    def _session(self, session_id: str, news: asyncio.Event) -> Iterator[SessionTopic | None]:
        session = self._sessions.get(session_id)
        if session_id and not session:
            address = next((each for each in home_addresses() if each.id == session_id), None)
            session = self._sessions[session_id] = SessionTopic(session_id, address, self._masker_for(address))
        try:
            with session.heard_by(news) if session else contextlib.nullcontext():
                yield session
        finally:
            if session and not session.listeners:
                del self._sessions[session_id]

    def _masker_for(self, address: Address | None) -> Masker:
        return content.masker_for(address.pid if address else None, self._own_secrets)
