"""A journal or a transcript, judged by the same core as a live session, to step through."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from supervisor.core import events
from supervisor.core.engine import Engine
from supervisor.core.events import Command, Event
from supervisor.core.limits import Limits
from supervisor.core.records import record
from supervisor.core.status import Status
from supervisor.core.text import counted
from supervisor.core.verdicts import Flag, Hold, Impasse, Nudge, Release, TurnVerdict, Verdict
from supervisor.journal.format import Journal, Row
from supervisor.journal.receipts import follow_transcript
from supervisor.transcripts.errors import FormatError, TranscriptError
from supervisor.transcripts.open import HARNESS_STATE, PLAIN_TEXT, Transcript, open_transcript
from supervisor.transcripts.prices import with_prices
from supervisor.view.events import SessionEvent
from supervisor.view.feed import Feed, worth_keeping
from supervisor.view.snapshot import FeedEntry, Role, Snapshot, State

FINDINGS = (Nudge, Hold, Impasse, Flag)
# A position ends with one of these, or with a finding.
MILESTONES = (events.Turn, events.Stop, events.UserMessage, events.MachinePrompt, events.AgentAnswer, Command)
UNSHOWN = (
    events.CallRequest,
    events.Usage,
    events.WorkTime,
    events.EarlierRounds,
    events.Manifests,
    events.Abilities,
    events.EarlierHold,
    events.OpinionSwitch,
    events.NeverHoldRules,
    SessionEvent,
)
STILL_READING = "still reading: the end is not in reach yet"
FIRST_PAINT_SECONDS = 0.5
SLICE_SECONDS = 0.02
PAUSE_SECONDS = 0.005


@record
class Judged:
    event: Event
    verdicts: Sequence[Verdict]
    status: Callable[[], Status]
    """This is good only until the next event is judged."""
    goal: str


@record
class ReplayPosition:
    """One stop of a replay: the events since the last, and the panels as they then stood."""

    events: tuple[Event, ...]
    status: Status
    feed_length: int
    at: float
    findings: tuple[Verdict, ...] = ()
    step: int = 0
    """This is numbered as in `audit`."""
    goal: str = ""


class Replay:
    """A SessionView of the past, with a position that the user moves."""

    role = Role.REPLAY
    terminal = None

    def __init__(
        self,
        about: Snapshot,
        history: Iterable[Judged],
        feed: Feed,
        doubts: Callable[[], Iterable[str]],
        folder: Callable[[], str],
    ) -> None:
        """Reads only the first position. `doubts` gives the warnings about what has been read so far."""
        self.position = 0
        self.entries: list[FeedEntry] = []
        self._unread = self._group(history, feed)
        self._is_read = False
        self._positions = [next(self._unread, ReplayPosition((), about.status, 0, about.started_at))]
        self.folder = folder
        """Gives the folder that the agent worked in, as far as what has been read says."""
        self._about = replace(about, started_at=about.started_at or self._positions[0].at)
        self._doubts = doubts
        self._faults: dict[str, str] = {}
        self._subscribers: list[Callable[[], None]] = []

    @property
    def length(self) -> int:
        """Counts the positions, which grow until all is read."""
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
        except MemoryError:
            self._faults["reading"] = "the rest could not be read: there is not enough memory"
        except TranscriptError as error:
            self._faults["reading"] = f"the rest could not be read: {error}"
        self._is_read = True

    async def read_the_rest(self) -> None:
        """Reads in slices, between which the screen answers keys."""
        await asyncio.sleep(FIRST_PAINT_SECONDS)
        while not self._is_read:
            await asyncio.sleep(PAUSE_SECONDS)
            self.read_for(SLICE_SECONDS)
        self._changed()

    def seek(self, position: int) -> None:
        self.position = max(0, min(position, self.length - 1))
        self._changed()

    def seek_step(self, step: int) -> bool:
        """Goes to the step's last finding, or else to the step itself. Says whether the session has that step."""
        while not self._is_read and self._positions[-1].step <= step:
            self.read_for(SLICE_SECONDS)
        reached = [number for number, each in enumerate(self._positions) if each.step >= step]
        findings = [n for n in reached if self._positions[n].findings and self._positions[n].step == step]
        if reached:
            self.seek(findings[-1] if findings else reached[0])
        return bool(reached)

    def seek_finding(self, direction: int) -> None:
        onward = range(self.position + direction, self.length if direction > 0 else -1, direction)
        self.seek(next((number for number in onward if self._positions[number].findings), self.position))

    def current(self) -> tuple[Event, ...]:
        return tuple(_with_short_paths(event, self.folder()) for event in self._positions[self.position].events)

    @property
    def step(self) -> int:
        return self._positions[self.position].step

    def findings(self) -> tuple[Verdict, ...]:
        return self._positions[self.position].findings

    def snapshot(self) -> Snapshot:
        now = self._positions[self.position]
        feed = worth_keeping(self.entries[: now.feed_length])
        about = replace(self._about, state=self._state(now), warnings=self.warnings)
        return replace(about, status=now.status, goal=now.goal, feed=feed, ended_at=now.at)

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

    def _state(self, now: ReplayPosition) -> State:
        if now.status.hold:
            return State.HELD
        if self._is_read and self.position == self.length - 1:
            return State.ENDED
        return State.WAITING if now.events and isinstance(now.events[-1], events.Stop) else State.WORKING

    def _group(self, history: Iterable[Judged], feed: Feed) -> Iterator[ReplayPosition]:
        shown: list[Event] = []
        at = 0.0
        last = None
        feed_length = 0
        step = 0
        for last in history:
            event, at = last.event, last.event.at or at
            self._add_entries(feed, last)
            step = max((verdict.step for verdict in last.verdicts), default=step)
            findings = tuple(verdict for verdict in last.verdicts if isinstance(verdict, FINDINGS))
            if findings or not isinstance(event, UNSHOWN):
                shown.append(event)
            if findings or isinstance(event, MILESTONES):
                yield ReplayPosition(tuple(shown), last.status(), len(self.entries), at, findings, step, last.goal)
                shown, feed_length = [], len(self.entries)
        if last and (shown or len(self.entries) > feed_length):
            yield ReplayPosition(tuple(shown), last.status(), len(self.entries), at, (), step, last.goal)

    def _add_entries(self, feed: Feed, judged: Judged) -> None:
        feed.record(judged.event, judged.verdicts)
        recent = feed.entries
        if recent and (added := recent[-1].number - len(self.entries)):
            self.entries += recent[-added:]


def _with_short_paths(event: Event, folder: str) -> Event:
    """Names the files of a turn's calls from the folder that the agent worked in."""
    if not (folder and isinstance(event, events.Turn)):
        return event
    calls = ((step, replace(step.call, path=step.call.path.removeprefix(f"{folder}/"))) for step in event.steps)
    return replace(event, steps=tuple(replace(step, call=call) for step, call in calls))


def open_replay(path: Path, limits: Limits, seconds: float = math.inf, *, has_panels: bool = True) -> Replay:
    """Reads for at most `seconds`. `limits` are for a transcript: a journal has its own. Raises a TranscriptError.

    Without `has_panels`, each position's status is left empty, which halves the work for a caller that wants the feed.
    """
    if path.is_file() and (journal := Journal(path)).is_journal:
        replay = _of_journal(journal, has_panels)
    else:
        replay = _of_transcript(path, replace(limits, observe=False), has_panels)
    replay.read_for(seconds)
    return replay


def judge_again(rows: Iterable[Row], engine: Engine) -> Iterator[tuple[Row, Sequence[Verdict]]]:
    """Gives each row with what the core says of its event today."""
    return ((row, [] if isinstance(row.event, SessionEvent) else engine.feed(row.event_to_judge)) for row in rows)


def _of_journal(journal: Journal, has_panels: bool) -> Replay:
    header, history = journal.header, _RecordedHistory(journal, has_panels)
    mode = "observing" if header.limits.observe else ""
    about = Snapshot(header.id, header.agent, header.cwd, State.ENDED, header.started_at, mode=mode, can_ask=False)
    feed = Feed(observing=header.limits.observe)
    feed.agent_takes_nudges = header.takes_nudges
    return Replay(about, history, feed, lambda: (journal.damage, history.drift()), lambda: header.cwd)


class _RecordedHistory:
    """What happened is shown as it was recorded, even to a release whose rules have changed since."""

    def __init__(self, journal: Journal, has_panels: bool) -> None:
        self._differences = 0
        self._journal = journal
        self._has_panels = has_panels
        self._engine = Engine(journal.header.limits, keeps_receipts=has_panels, explains_turns=False)
        self._hold: Hold | None = None

    def __iter__(self) -> Iterator[Judged]:
        for row, verdicts in judge_again(self._journal.rows(), self._engine):
            self._hold = next((each for each in row.verdicts if isinstance(each, Hold)), self._hold)
            # After a gap the rules lack events, and that has a warning of its own.
            if not row.recalled and not self._journal.lost_events:
                self._differences += _gist(verdicts) != _gist(row.verdicts)
            if not row.recalled or row.verdicts:
                status = partial(self._status, row) if self._has_panels else Status
                yield Judged(row.event, row.verdicts, status, self._engine.goal)

    def drift(self) -> str:
        events = counted(self._differences, "event")
        return f"the rules now judge {events} differently: counters may be off" if self._differences else ""

    def _status(self, row: Row) -> Status:
        hold = self._hold if row.counters.held else None
        return row.counters.as_totals_of(replace(self._engine.status(), hold=hold))


def _gist(verdicts: Sequence[Verdict]) -> list[object]:
    """Gives the verdicts without their words, which masking may have changed."""
    turns = [verdict.kind for verdict in verdicts if isinstance(verdict, TurnVerdict)]
    return [*turns, *(type(verdict) for verdict in verdicts if isinstance(verdict, Nudge | Hold | Release | Flag))]


def _of_transcript(path: Path, limits: Limits, has_panels: bool) -> Replay:
    with ExitStack() as opened:
        transcript = opened.enter_context(open_transcript(path))
        if transcript.format in (PLAIN_TEXT, HARNESS_STATE):
            raise FormatError("it is neither a journal nor a transcript with steps")
        history = _with_status(transcript, limits, opened.pop_all(), has_panels)

    def doubts() -> Iterator[str]:
        if transcript.skipped:
            yield f"{counted(transcript.skipped, 'damaged line')} skipped"
        if transcript.lacks_results:
            yield "the log has no results of its calls, so a failure would not show"

    about = Snapshot(path.stem, transcript.format, str(path), State.ENDED, 0.0, mode="transcript", can_ask=False)
    return Replay(about, history, Feed(observing=True), doubts, lambda: transcript.folder)


def _with_status(transcript: Transcript, limits: Limits, source: ExitStack, has_panels: bool) -> Iterator[Judged]:
    engine = Engine(limits, keeps_receipts=has_panels)
    with source:
        for event, verdicts in follow_transcript(transcript, with_prices(transcript.events, limits.prices), engine):
            # A transcript has no commands: these are the answers that were made up to go on after each hold.
            if not isinstance(event, Command):
                yield Judged(event, verdicts, engine.status if has_panels else Status, engine.goal)
