"""A journal or a transcript, judged by the same core as a live session, to step through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from supervisor.core import events
from supervisor.core.events import Command, Event
from supervisor.core.status import Status
from supervisor.core.verdicts import Hold, Impasse, Nudge, Verdict
from supervisor.session.events import SessionEvent
from supervisor.session.feed import FEED_LENGTH, Feed
from supervisor.session.view import FeedEntry, Role, Snapshot, State

FINDINGS = (Nudge, Hold, Impasse)
# A position ends with one of these, or with a finding.
MILESTONES = (events.Turn, events.Stop, events.UserMessage, events.MachinePrompt, events.AgentAnswer, Command)
UNSHOWN = (events.CallRequest, events.Usage, events.Manifests, SessionEvent)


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

    def __init__(self, about: Snapshot, history: Iterable[Judged], feed: Feed) -> None:
        self.position = 0
        self.entries: list[FeedEntry] = []
        self._positions = list(self._group(history, feed))
        self._positions = self._positions or [Position((), about.status, 0, about.started_at, False)]
        self._about = replace(about, started_at=about.started_at or self._positions[0].at)
        self._subscribers: list[Callable[[], None]] = []

    @property
    def length(self) -> int:
        return len(self._positions)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._about.warnings

    def warn(self, text: str) -> None:
        self._about = replace(self._about, warnings=tuple(dict.fromkeys((*self._about.warnings, text))))

    def seek(self, position: int) -> None:
        self.position = max(0, min(position, self.length - 1))
        for changed in self._subscribers:
            changed()

    def seek_finding(self, direction: int) -> None:
        onward = range(self.position + direction, self.length if direction > 0 else -1, direction)
        self.seek(next((number for number in onward if self._positions[number].is_finding), self.position))

    def current(self) -> tuple[Event, ...]:
        return self._positions[self.position].events

    def snapshot(self) -> Snapshot:
        now = self._positions[self.position]
        feed = tuple(self.entries[max(now.feed_length - FEED_LENGTH, 0) : now.feed_length])
        return replace(self._about, state=self._state(now), status=now.status, feed=feed, ended_at=now.at)

    def subscribe(self, changed: Callable[[], None]) -> None:
        self._subscribers.append(changed)

    def submit(self, command: Command) -> str | None:
        return "This is a replay: nothing can be changed."

    def stop_agent(self) -> None:
        """There is none."""

    def degrade(self, part: str, error: BaseException) -> None:
        self.warn(f"degraded: {part}")

    def _state(self, now: Position) -> State:
        if now.status.hold:
            return State.HELD
        if self.position == self.length - 1:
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
