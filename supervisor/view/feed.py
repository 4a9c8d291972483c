"""Turns a session's events and verdicts into the entries of its progress feed, and folds the routine ones away."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from supervisor.core.analysis.turn import COMMITTED
from supervisor.core.events import (
    CUT_MARK,
    MAIN,
    AgentAnswer,
    CallKind,
    Command,
    Compaction,
    Direction,
    Event,
    Interrupt,
    NewConversation,
    OpinionSwitch,
    Outcome,
    Rewound,
    SecondOpinion,
    SubagentEnd,
    SubagentStart,
    Turn,
    UserMessage,
)
from supervisor.core.hold import BY_HAND
from supervisor.core.intent import goal_after
from supervisor.core.patterns import pattern
from supervisor.core.receipt.effects import commits_by
from supervisor.core.receipt.ledger import script_of
from supervisor.core.recent import Recent
from supervisor.core.spend import dollars
from supervisor.core.text import counted
from supervisor.core.verdicts import (
    DenyCall,
    Flag,
    Hold,
    Impasse,
    Look,
    Nudge,
    Release,
    Remark,
    TurnKind,
    TurnVerdict,
    Verdict,
)
from supervisor.view.events import JournalGap, Note, gap_notice
from supervisor.view.snapshot import FeedEntry, Tone

FEED_LENGTH = 200
OLDER_ENTRIES = 50
"""Before the latest entries, this many that are not routine are kept, so that a long search empties no panel."""
MOST_PATHS = 50
MOST_STEPS = 5
LONGEST_COMMAND = 400
LONGEST_OUTPUT = 3000
LONGEST_NAME = 28
MEANINGS = {
    TurnKind.PROGRESS: "Progress: the count of turns without progress starts again.",
    TurnKind.PROVISIONAL: "Counts as progress, unless the same failure comes back.",
    TurnKind.NEUTRAL: "Counts neither for nor against the agent.",
    TurnKind.STALLED: "Counts as a turn without progress.",
}
ROUTINE_KINDS = (TurnKind.PROVISIONAL, TurnKind.NEUTRAL)
DIVIDERS = (Tone.MESSAGE, Tone.RELEASE)
# The number in "test_add fails again (3)" and in "31 turns of looking and no change".
OWN_COUNT = pattern(r"(?<= again \()\d+(?=\)$)|\d+(?= turns of looking)")

_Line = tuple[Tone, str, tuple[str, ...]]


class Feed:
    """The progress feed: one line for each thing worth seeing, with its evidence."""

    def __init__(self, *, observing: bool = False) -> None:
        self.agent_takes_nudges = True
        self._observing = observing
        self.entries: tuple[FeedEntry, ...] = ()
        self._count = 0
        self._names: Recent[str, str] = Recent()

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        is_renamed = isinstance(event, SubagentStart) and event.actor in self._names
        if isinstance(event, SubagentStart):
            self._names[event.actor] = textwrap.shorten(event.name[:200], LONGEST_NAME, placeholder="…").lstrip("…")
        for line in () if is_renamed else _event_lines(event):
            self._add(event.at, event.actor if isinstance(event, SecondOpinion) else MAIN, line)
        # An answer is followed by the hold that was there before.
        for verdict in () if isinstance(event, AgentAnswer) else verdicts:
            for line in self._verdict_lines(verdict, event):
                turn = event if isinstance(event, Turn) and isinstance(verdict, TurnVerdict) else None
                is_routine = isinstance(verdict, TurnVerdict) and verdict.kind in ROUTINE_KINDS
                self._add(event.at, verdict.actor, line, turn, is_routine=is_routine)
        if isinstance(event, SubagentEnd):
            self._names.pop(event.actor, None)

    def _add(self, at: float, actor: str, line: _Line, turn: Turn | None = None, *, is_routine: bool = False) -> None:
        tone, summary, evidence = line
        self._count += 1
        summary = summary if actor == MAIN else f"{self._names.get(actor) or 'subagent'}: {summary}"
        calls = tuple(step.call.id for step in turn.steps) if turn and turn.changes != () else ()
        entry = FeedEntry(self._count, at, tone, summary, evidence, calls, _output(turn) if turn else "", is_routine)
        self.entries = worth_keeping((*self.entries, entry))

    def _verdict_lines(self, verdict: Verdict, event: Event) -> Iterator[_Line]:
        match verdict:
            case TurnVerdict():
                failed = verdict.failed and verdict.kind.value != Tone.PROGRESS
                tone = Tone.FAILURE if failed else Tone(verdict.kind.value)
                summary = _committed(event) if verdict.summary == COMMITTED else verdict.summary
                yield tone, summary, (*verdict.evidence, MEANINGS[verdict.kind])
            case Nudge() if not self.agent_takes_nudges:
                yield Tone.NUDGE, f"{self._did('alerted you')}: {verdict.summary}", ()
            case Nudge():
                yield Tone.NUDGE, f"{self._did('nudged')}: {verdict.summary}", (verdict.message, _trigger(verdict))
            case Hold(report=report):
                summary = verdict.summary if verdict.rule == BY_HAND else f"{self._did('held')}: {verdict.summary}"
                yield (
                    Tone.HOLD,
                    summary,
                    tuple(filter(None, (*report.error, report.failing, *report.attempts, _trigger(verdict)))),
                )
            case Flag():
                yield Tone.WARNING, f"flag: {verdict.summary}", verdict.evidence
            case Release():
                source = f" from {event.source}" if isinstance(event, Command) and event.source else ""
                yield Tone.RELEASE, f"released{source}: {verdict.summary}", (verdict.words,) if verdict.words else ()
                if isinstance(event, Direction) and event.text.strip():
                    yield _message_line(event.text)
            case Look():
                doing = "waiting for" if verdict.waits and not self._observing else "asking for"
                yield Tone.NOTE, f"{doing} a second opinion: {verdict.reason}", ()
            case DenyCall():
                yield Tone.WARNING, "refused a call", (verdict.reason,)
            case Impasse():
                yield Tone.WARNING, f"impasse, score {verdict.score}", verdict.reasons
            case Remark():
                yield Tone.WARNING if verdict.warning else Tone.NOTE, verdict.summary, verdict.evidence

    def _did(self, verb: str) -> str:
        return f"would have {verb}" if self._observing else verb


def worth_keeping(entries: Sequence[FeedEntry]) -> tuple[FeedEntry, ...]:
    """Keeps the latest entries, and before them some that are not routine."""
    older = islice((entry for entry in reversed(entries[:-FEED_LENGTH]) if not entry.is_routine), OLDER_ENTRIES)
    return (*reversed(list(older)), *entries[-FEED_LENGTH:])


def folded(entries: Sequence[FeedEntry]) -> Iterator[FeedEntry]:
    """Gives the lines of the folded feed, the newest first. Each has the number of the latest entry behind it.

    Each message and release starts a stretch. In it, the routine turns share a line, as does whatever recurs.
    """
    end = len(entries)
    for start in reversed(range(end)):
        if start == 0 or entries[start].tone in DIVIDERS:
            yield from _folded_stretch(entries[start:end])
            end = start


def _folded_stretch(entries: Sequence[FeedEntry]) -> Iterator[FeedEntry]:
    topics = [None if entry.is_routine else OWN_COUNT.sub("", entry.summary) for entry in entries]
    repeats = Counter(topics)
    for entry, topic in zip(reversed(entries), reversed(topics), strict=True):
        times = repeats.pop(topic, 0)
        if times and entry.is_routine:
            yield _routine_line(entry, entries)
        elif times > 1 and topic == entry.summary:
            yield replace(entry, summary=f"{entry.summary} ×{times}")
        elif times:
            yield entry


def _routine_line(latest: FeedEntry, stretch: Sequence[FeedEntry]) -> FeedEntry:
    summaries = tuple(entry.summary for entry in stretch if entry.is_routine)
    no_longer_kept = stretch[-1].number - stretch[0].number + 1 - len(stretch)
    words = counted(len(summaries) + no_longer_kept, "routine turn")
    return FeedEntry(latest.number, latest.at, Tone.NEUTRAL, words, summaries, is_routine=True)


def _committed(event: Event) -> str:
    """Words a turn's commit with its subject, if that can be seen."""
    steps = event.steps if isinstance(event, Turn) else ()
    subjects = [subject for step in steps if (script := script_of(step)) for subject in commits_by(script, step)]
    return f"{COMMITTED}: {subjects[-1]}" if subjects else COMMITTED


def _message_line(text: str) -> _Line:
    return Tone.MESSAGE, f"you: {goal_after('', text)}", (_ends(text, LONGEST_OUTPUT),)


def _output(turn: Turn) -> str:
    """An edit that worked has its diff to show instead."""
    steps = [
        step
        for step in turn.steps[:MOST_STEPS]
        if step.outcome is Outcome.ERROR or step.call.kind not in (CallKind.EDIT, CallKind.WRITE)
    ]
    parts = []
    for step in steps:
        call = step.call
        heading = f"$ {call.script}" if call.script else f"{call.tool} {call.command or call.path}"
        parts.append(f"{_ends(heading, LONGEST_COMMAND)}\n{_ends(step.output, LONGEST_OUTPUT // len(steps))}".rstrip())
    return "\n\n".join(parts)


def _ends(text: str, size: int) -> str:
    return text if len(text) <= size else text[: size // 2] + CUT_MARK + text[-size // 2 :]


def _trigger(verdict: Nudge | Hold) -> str:
    return f"Rule: {verdict.rule}" + (f" ({verdict.trigger})" if verdict.trigger else "")


def _event_lines(event: Event) -> Iterator[_Line]:
    match event:
        case UserMessage() if event.actor == MAIN:
            yield _message_line(event.text)
        case Note():
            yield Tone.WARNING if event.warning else Tone.NOTE, event.text, (event.text,)
        case JournalGap():
            yield Tone.WARNING, gap_notice(event.events), ()
        case AgentAnswer():
            yield Tone.NOTE, "the agent answered" if event.text else "the agent gave no answer", (event.text,)
        case OpinionSwitch():
            yield Tone.NOTE, f"second opinion {'on' if event.on else 'off'}", ()
        case SecondOpinion():
            yield _opinion_line(event)
        case Compaction():
            yield Tone.NOTE, "conversation compacted", ()
        case NewConversation():
            yield Tone.NOTE, "new conversation: counters reset", ()
        case Rewound():
            what = f"{'undid the rewind of' if event.undo else 'rewound'} {counted(len(event.paths), 'file')}"
            yield Tone.NOTE, f"{what} from {event.source}" if event.source else what, event.paths[:MOST_PATHS]
        case Interrupt():
            yield Tone.NOTE, "interrupted by you", ()
        case SubagentStart():
            yield Tone.NOTE, f"subagent started: {event.name}", ()


def _opinion_line(answer: SecondOpinion) -> _Line:
    cost = "" if answer.cost_usd is None else f" ({dollars(answer.cost_usd)})"
    if not (opinion := answer.opinion):
        return Tone.WARNING, f"no second opinion{cost}: {answer.problem}", ("The rules decide.",)
    words = (opinion.obstacle, *opinion.tried, *opinion.causes, *opinion.options)
    return Tone.NOTE, f"second opinion: {opinion.verdict}{cost}", tuple(filter(None, words))
