"""Makes a replay out of a journal or a transcript."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from supervisor.core.engine import Engine
from supervisor.core.events import Command, Event
from supervisor.core.limits import Limits
from supervisor.core.status import Status
from supervisor.core.verdicts import Hold, Nudge, Release, TurnVerdict, Verdict
from supervisor.session.events import SessionEvent
from supervisor.session.feed import Feed
from supervisor.session.journal.format import Row
from supervisor.session.journal.reader import Journal
from supervisor.session.replay import Judged, Replay
from supervisor.session.view import Snapshot, State
from supervisor.session.wording import counted
from supervisor.transcripts.audit import judge_events
from supervisor.transcripts.errors import FormatError
from supervisor.transcripts.reading import HARNESS_STATE, PLAIN_TEXT, open_transcript


def open_replay(path: Path, limits: Limits, seconds: float = math.inf) -> Replay:
    """Reads for at most `seconds`. `limits` are for a transcript: a journal has its own. Raises a TranscriptError."""
    if path.is_file() and (journal := Journal(path)).is_journal:
        replay = _of_journal(journal)
    else:
        replay = _of_transcript(path, replace(limits, observe=False))
    replay.read_for(seconds)
    return replay


def judge_again(rows: Iterable[Row], judge: Engine) -> Iterator[tuple[Row, Sequence[Verdict]]]:
    """Each row, with what the core says of its event today."""
    return ((row, [] if isinstance(row.event, SessionEvent) else judge.feed(row.event)) for row in rows)


def _of_journal(journal: Journal) -> Replay:
    header, history = journal.header, _RecordedHistory(journal)
    mode = "observing" if header.limits.observe else ""
    about = Snapshot(header.id, header.agent, header.cwd, State.ENDED, header.started_at, mode=mode, can_ask=False)
    feed = Feed(observing=header.limits.observe)
    feed.agent_takes_nudges = header.takes_nudges
    return Replay(about, history, feed, lambda: (journal.damage, history.drift()))


class _RecordedHistory:
    """What happened is shown as it was recorded, even to a release whose rules have changed since."""

    def __init__(self, journal: Journal) -> None:
        self._differences = 0
        self._journal = journal
        self._engine = Engine(journal.header.limits)
        self._hold: Hold | None = None

    def __iter__(self) -> Iterator[Judged]:
        for row, verdicts in judge_again(self._journal.rows(), self._engine):
            self._hold = next((each for each in row.verdicts if isinstance(each, Hold)), self._hold)
            if not row.recalled:
                self._differences += _gist(verdicts) != _gist(row.verdicts)
            if not row.recalled or row.verdicts:
                yield Judged(row.event, row.verdicts, partial(self._status, row))

    def drift(self) -> str:
        events = counted(self._differences, "event")
        return f"the rules now judge {events} differently: counters may be off" if self._differences else ""

    def _status(self, row: Row) -> Status:
        hold = self._hold if row.counters.held else None
        return replace(self._engine.status(), hold=hold, turns=row.counters.turns, tokens=row.counters.tokens)


def _gist(verdicts: Sequence[Verdict]) -> list[object]:
    """Without their words, which masking may have changed."""
    turns = [verdict.kind for verdict in verdicts if isinstance(verdict, TurnVerdict)]
    return [*turns, *(type(verdict) for verdict in verdicts if isinstance(verdict, Nudge | Hold | Release))]


def _of_transcript(path: Path, limits: Limits) -> Replay:
    with ExitStack() as opened:
        transcript = opened.enter_context(open_transcript(path))
        if transcript.format in (PLAIN_TEXT, HARNESS_STATE):
            raise FormatError("it is neither a journal nor a transcript with steps")
        history = _with_status(transcript.events, limits, opened.pop_all())

    def damage() -> list[str]:
        return [f"{counted(transcript.skipped, 'damaged line')} skipped"] if transcript.skipped else []

    about = Snapshot(path.stem, transcript.format, str(path), State.ENDED, 0.0, mode="transcript", can_ask=False)
    return Replay(about, history, Feed(observing=True), damage)


def _with_status(events: Iterable[Event], limits: Limits, source: ExitStack) -> Iterator[Judged]:
    gauges = Engine(limits)
    with source:
        for event, verdicts in judge_events(events, limits):
            gauges.feed(event)
            # A transcript has no commands: these are the answers that were made up to go on after each hold.
            if not isinstance(event, Command):
                yield Judged(event, verdicts, gauges.status)
