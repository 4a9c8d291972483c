"""A journal or a transcript, judged by the same core as a live session, to step through."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from supervisor.core import events
from supervisor.core.events import Command, Event
from supervisor.core.status import Status
from supervisor.core.verdicts import Hold, Impasse, Nudge, Verdict
from supervisor.session.events import SessionEvent
from supervisor.session.feed import FEED_LENGTH, Feed
from supervisor.session.view import FeedEntry, Role, Snapshot, State
from supervisor.transcripts.errors import TranscriptError

FINDINGS = (Nudge, Hold, Impasse)
# A position ends with one of these, or with a finding.
MILESTONES = (events.Turn, events.Stop, events.UserMessage, events.MachinePrompt, events.AgentAnswer, Command)
UNSHOWN = (events.CallRequest, events.Usage, events.Manifests, SessionEvent)
STILL_READING = "still reading: the end is not in reach yet"
FIRST_PAINT_SECONDS, SLICE_SECONDS, PAUSE_SECONDS = 0.5, 0.02, 0.005


@dataclass(frozen=True, slots=True)
class Judged:
    event: Event
    verdicts: Sequence[Verdict]
    status: Callable[[], Status]
    """Good only until the next event is judged."""


@dataclass(frozen=True, slots=True)
class Position:
    events: tuple[Event, ...]
    status: Status
    feed_length: int
    at: float
    is_finding: bool


class Replay:
    role = Role.REPLAY
    terminal = None

    def __init__(
        self, about: Snapshot, history: Iterable[Judged], feed: Feed, doubts: Callable[[], Iterable[str]]
    ) -> None:
        """Reads only the first position. `doubts` gives the warnings about what has been read so far."""
        self.position = 0
        self.entries: list[FeedEntry] = []
        self._unread = self._group(history, feed)
        self._is_read = False
        self._positions = [next(self._unread, Position((), about.status, 0, about.started_at, False))]
        self._about = replace(about, started_at=about.started_at or self._positions[0].at)
        self._doubts = doubts
        self._faults: dict[str, str] = {}
        self._subscribers: list[Callable[[], None]] = []

    @property
    def length(self) -> int:
        """Grows until all is read."""
        return len(self._positions)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(filter(None, ["" if self._is_read else STILL_READING, *self._doubts(), *self._faults.values()]))

    def read_for(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        try:
            for position in self._unread:
                self._positions.append(position)
                if time.monotonic() >= until:
                    return
        except TranscriptError as error:
            self._faults["reading"] = f"the rest could not be read: {error}"
        self._is_read = True

    async def read_the_rest(self) -> None:
        """In slices, between which the screen answers keys."""
        await asyncio.sleep(FIRST_PAINT_SECONDS)
        while not self._is_read:
            await asyncio.sleep(PAUSE_SECONDS)
            self.read_for(SLICE_SECONDS)
        self._changed()

    def seek(self, position: int) -> None:
        self.position = max(0, min(position, self.length - 1))
        self._changed()

    def seek_finding(self, direction: int) -> None:
        onward = range(self.position + direction, self.length if direction > 0 else -1, direction)
        self.seek(next((number for number in onward if self._positions[number].is_finding), self.position))

    def current(self) -> tuple[Event, ...]:
        return self._positions[self.position].events

    def snapshot(self) -> Snapshot:
        now = self._positions[self.position]
        feed = tuple(self.entries[max(now.feed_length - FEED_LENGTH, 0) : now.feed_length])
        state, warnings = self._state(now), self.warnings
        return replace(self._about, state=state, status=now.status, feed=feed, warnings=warnings, ended_at=now.at)

    def subscribe(self, changed: Callable[[], None]) -> None:
        self._subscribers.append(changed)

    def submit(self, command: Command) -> str | None:
        return "This is a replay: nothing can be changed."

    def stop_agent(self) -> None:
        """There is none."""

    def degrade(self, part: str, error: BaseException) -> None:
        self._faults[part] = f"degraded: {part} ({error!r})"

    def _changed(self) -> None:
        for changed in self._subscribers:
            changed()

    def _state(self, now: Position) -> State:
        if now.status.hold:
            return State.HELD
        if self._is_read and self.position == self.length - 1:
            return State.ENDED
        return State.WAITING if now.events and isinstance(now.events[-1], events.Stop) else State.WORKING

    def _group(self, history: Iterable[Judged], feed: Feed) -> Iterator[Position]:
        shown: list[Event] = []
        at, last, feed_length = 0.0, None, 0
        for last in history:
            event, at = last.event, last.event.at or at
            self._add_entries(feed, last)
            is_finding = any(isinstance(verdict, FINDINGS) for verdict in last.verdicts)
            if is_finding or not isinstance(event, UNSHOWN):
                shown.append(event)
            if is_finding or isinstance(event, MILESTONES):
                yield Position(tuple(shown), last.status(), len(self.entries), at, is_finding)
                shown, feed_length = [], len(self.entries)
        if last and (shown or len(self.entries) > feed_length):
            yield Position(tuple(shown), last.status(), len(self.entries), at, False)

    def _add_entries(self, feed: Feed, judged: Judged) -> None:
        feed.record(judged.event, judged.verdicts)
        recent = feed.entries
        if recent and (added := recent[-1].number - len(self.entries)):
            self.entries += recent[-added:]
