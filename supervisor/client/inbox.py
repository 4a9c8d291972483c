"""Adds the sessions that ended within a day to the live ones, and reads what an ended session's journal tells."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from supervisor.client.catalogue import as_recorded
from supervisor.client.live_list import LiveList
from supervisor.client.protocol import all_addresses, home_mark
from supervisor.client.remote_session import in_thread
from supervisor.core.events import UserMessage
from supervisor.core.receipt.facts import Receipt
from supervisor.core.text import one_line
from supervisor.core.verdicts import Hold
from supervisor.journal import store
from supervisor.journal.format import Journal, Row
from supervisor.journal.postmortem import Episode, Postmortems
from supervisor.journal.receipts import receipts_of_journal
from supervisor.transcripts.errors import TranscriptError
from supervisor.view.feed import Feed
from supervisor.view.report import Form, Item, Section
from supervisor.view.snapshot import FeedEntry, Snapshot

SCAN_SECONDS = 3.0
STARTING_SECONDS = 5.0
"""A session begins its journal before it opens its socket, and must not count as killed in between."""
ROWS_BEFORE_THE_GOAL = 50
LONGEST_GOAL = 200


class Inbox(LiveList):
    """Follows the live sessions, and those that ended or were killed within a day."""

    def __init__(self, changed: Callable[[], object], seconds: float | None = None) -> None:
        super().__init__(changed, seconds)
        self._ended: dict[tuple[str, float], Snapshot | None] = {}
        """Each is kept by its ID and the time of its journal's last change, so that it is read once."""
        self._ever_live: set[str] = set()
        self._scanned_at = 0.0

    @property
    def snapshots(self) -> list[Snapshot]:
        """Lists the neediest first, and after the live ones those that ended, from the latest."""
        live = {session.address.id: session.snapshot for session in self.sessions}
        ended = (session for session in self._ended.values() if session and session.id not in live)
        return [*live.values(), *ended]

    async def refresh(self) -> None:
        before = {session.address.id for session in self.sessions}
        await super().refresh()
        live = {session.address.id for session in self.sessions}
        self._ever_live |= live
        if before - live or time.monotonic() > self._scanned_at + SCAN_SECONDS:
            self._scanned_at = time.monotonic()
            self._ended = await in_thread(lambda: dict(self._scan(live)))

    def _scan(self, live: set[str]) -> Iterator[tuple[tuple[str, float], Snapshot | None]]:
        # One whose socket is still there is starting, ending or slow to answer, unless it was live a moment ago.
        with_socket = {address.id for address in all_addresses()} - self._ever_live
        for session_id in store.recorded_sessions():
            written_at = store.changed_at(store.journal_path(session_id))
            if written_at < time.time() - store.DAY_SECONDS:
                return
            if session_id in live or session_id in with_socket:
                continue
            key = session_id, written_at
            session = self._ended[key] if key in self._ended else _ended_session(session_id)
            if not (session and self._may_be_starting(session)):
                yield key, session

    def _may_be_starting(self, session: Snapshot) -> bool:
        is_new = session.id not in self._ever_live and time.time() < session.started_at + STARTING_SECONDS
        return is_new and session.was_killed


@dataclass(frozen=True, slots=True)
class EndedSession:
    """All that is shown of a session once it has ended."""

    snapshot: Snapshot
    receipt: Receipt
    holds: list[Section]
    """Each says what the agent was held for, and how that was answered."""


def read_ended(session_id: str) -> EndedSession | None:
    """Reads the whole journal of a session that is not live in this home, if it has one that can be read."""
    is_elsewhere = any(each.id == session_id and each.home != home_mark() for each in all_addresses())
    if is_elsewhere or session_id not in store.recorded_sessions() or not (session := _ended_session(session_id)):
        return None
    try:
        journal = Journal(store.journal_path(session_id))
        feed, holds, receipt = _read_whole(journal)
    except TranscriptError:
        return None
    session = replace(session, feed=feed, warnings=(journal.damage,) if journal.damage else ())
    return EndedSession(session, receipt, [_hold_section(number, hold) for number, hold in enumerate(holds, 1)])


def _ended_session(session_id: str) -> Snapshot | None:
    """Reads only the two ends of the journal. The first message stands for the goal."""
    if not (session := as_recorded(session_id)):
        return None
    try:
        events = [row.event for row in islice(Journal(store.journal_path(session_id)).rows(), ROWS_BEFORE_THE_GOAL)]
    except TranscriptError:
        return session
    first_message = next((event.text for event in events if isinstance(event, UserMessage)), "")
    return replace(session, goal=one_line(first_message, LONGEST_GOAL))


def _read_whole(journal: Journal) -> tuple[tuple[FeedEntry, ...], list[Episode], Receipt]:
    """Gives the feed, the holds and the session's receipt from one reading."""
    feed, found = Feed(observing=journal.header.limits.observe), Postmortems(journal.header)
    feed.agent_takes_nudges = journal.header.takes_nudges

    def follow(row: Row) -> None:
        feed.record(row.event, row.verdicts)
        found.follow(row)

    receipt = receipts_of_journal(journal, also=follow).session
    return feed.entries, [episode for episode in found.episodes if episode.holds_the_agent], receipt


def _hold_section(number: int, episode: Episode) -> Section:
    assert isinstance(episode.finding, Hold)
    lines = [
        f"{episode.ending or 'No answer was recorded'}.",
        f"The answer came from {episode.source}." if episode.source else "",
        f"The agent was told: {episode.words}" if episode.words else "",
    ]
    return Section(f"Hold {number}: {episode.finding.summary}", Form.LIST, tuple(Item(line) for line in lines if line))
