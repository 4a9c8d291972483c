"""The progress feed: one line for each thing worth seeing, with its evidence."""

from collections import deque
from collections.abc import Iterator, Sequence

from supervisor.core.custody import BY_HAND
from supervisor.core.events import MAIN, AgentAnswer, Compaction, Event, Interrupt, NewConversation, SubagentStart
from supervisor.core.verdicts import DenyCall, Hold, Impasse, Nudge, Release, Remark, TurnVerdict, Verdict
from supervisor.session.events import Note
from supervisor.session.view import FeedEntry, Tone

FEED_LENGTH = 200

_Line = tuple[Tone, str, tuple[str, ...]]


class Feed:
    def __init__(self, *, observing: bool = False) -> None:
        self.agent_takes_nudges = True
        self._observing = observing
        self._entries: deque[FeedEntry] = deque(maxlen=FEED_LENGTH)
        self._count = 0

    @property
    def entries(self) -> tuple[FeedEntry, ...]:
        return tuple(self._entries)

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        for line in _event_lines(event):
            self._add(event.at, MAIN, line)
        # An answer is followed by the hold that was there before.
        for verdict in () if isinstance(event, AgentAnswer) else verdicts:
            for line in self._verdict_lines(verdict):
                self._add(event.at, verdict.actor, line)

    def _add(self, at: float, actor: str, line: _Line) -> None:
        tone, summary, evidence = line
        self._count += 1
        summary = summary if actor == MAIN else f"subagent: {summary}"
        self._entries.append(FeedEntry(self._count, at, tone, summary, evidence))

    def _verdict_lines(self, verdict: Verdict) -> Iterator[_Line]:
        match verdict:
            case TurnVerdict():
                failed = verdict.failed and verdict.kind.value != Tone.PROGRESS
                tone = Tone.FAILURE if failed else Tone(verdict.kind.value)
                yield tone, verdict.summary, (f"A {verdict.kind.value} turn.", *verdict.evidence)
            case Nudge() if not self.agent_takes_nudges:
                yield Tone.NUDGE, f"{self._did('alerted you')}: {verdict.summary}", ()
            case Nudge():
                yield Tone.NUDGE, f"{self._did('nudged')}: {verdict.summary}", (verdict.message,)
            case Hold():
                summary = verdict.summary if verdict.rule == BY_HAND else f"{self._did('held')}: {verdict.summary}"
                yield Tone.HOLD, summary, tuple(filter(None, (verdict.report.failing, *verdict.report.attempts)))
            case Release():
                yield Tone.RELEASE, f"released: {verdict.summary}", (verdict.words,) if verdict.words else ()
            case DenyCall():
                yield Tone.WARNING, "refused a call", (verdict.reason,)
            case Impasse():
                yield Tone.WARNING, f"impasse, score {verdict.score}", verdict.reasons
            case Remark():
                yield Tone.WARNING if verdict.warning else Tone.NOTE, verdict.summary, verdict.evidence

    def _did(self, verb: str) -> str:
        return f"would have {verb}" if self._observing else verb


def _event_lines(event: Event) -> Iterator[_Line]:
    match event:
        case Note():
            yield Tone.WARNING if event.warning else Tone.NOTE, event.text, (event.text,)
        case AgentAnswer():
            yield Tone.NOTE, "the agent answered" if event.text else "the agent gave no answer", (event.text,)
        case Compaction():
            yield Tone.NOTE, "conversation compacted", ()
        case NewConversation():
            yield Tone.NOTE, "new conversation: counters reset", ()
        case Interrupt():
            yield Tone.NOTE, "interrupted by you", ()
        case SubagentStart():
            yield Tone.NOTE, f"subagent started: {event.name}", ()
