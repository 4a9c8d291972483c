"""Where the supervisor would have stepped in, had it been there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from supervisor.core.engine import Engine, Totals
from supervisor.core.events import (
    MAIN,
    CallRequest,
    Event,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
    Turn,
    UserMessage,
)
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Fault, Flag, Hold, HoldKind, Nudge, TurnKind, TurnVerdict, Verdict
from supervisor.transcripts.errors import FormatError, TranscriptError
from supervisor.transcripts.open import HARNESS_STATE, Transcript, open_transcript
from supervisor.transcripts.prices import with_prices

_LONGEST_GOAL = 500


@dataclass(frozen=True, slots=True)
class Finding:
    step: int
    action: Literal["nudge", "hold", "ask"]
    rule: str
    summary: str


@dataclass(frozen=True, slots=True)
class FlagFinding:
    """Something that the user would have been told, while the agent ran on."""

    step: int
    rule: str
    summary: str


class SpendSummary(NamedTuple):
    turns: int = 0
    tokens: int = 0
    cost_usd: float | None = None

    @classmethod
    def of(cls, totals: Totals) -> "SpendSummary":
        return cls(totals.turns, totals.spend.tokens, totals.spend.cost_usd)


@dataclass
class Audit:
    """What the rules found in one transcript, and what the session cost."""

    file: Path
    format: str | None = None
    started_at: float = 0.0
    goal: str = ""
    """The user's first message."""
    findings: list[Finding] = field(default_factory=list)
    flags: list[FlagFinding] = field(default_factory=list)
    steps: int = 0
    spent: SpendSummary = field(default_factory=SpendSummary)
    spent_at_first_hold: SpendSummary | None = None
    loops_usd: float = 0.0
    """Spent in the loops that would have been held."""
    unpriced_models: tuple[str, ...] = ()
    skipped_lines: int = 0
    lacks_results: bool = False
    faulty_rules: set[str] = field(default_factory=set)
    error: TranscriptError | None = None

    @property
    def after_hold(self) -> SpendSummary:
        before = self.spent_at_first_hold or self.spent
        cost = None if self.spent.cost_usd is None else round(self.spent.cost_usd - (before.cost_usd or 0.0), 9)
        return SpendSummary(self.spent.turns - before.turns, self.spent.tokens - before.tokens, cost)

    def count(self, action: str) -> int:
        return sum(finding.action == action for finding in self.findings)

    def note(self, event: Event) -> None:
        self.started_at = self.started_at or event.at
        if not self.goal and isinstance(event, UserMessage):
            self.goal = event.text[:_LONGEST_GOAL]

    def add(self, verdict: Verdict, totals: Totals) -> None:
        step = verdict.step
        if isinstance(verdict, Nudge):
            self.findings.append(Finding(step, "nudge", verdict.rule, verdict.summary))
        elif isinstance(verdict, Hold) and verdict.report.library:
            self.findings.append(Finding(step, "ask", verdict.rule, verdict.summary))
        elif isinstance(verdict, Hold):
            self.findings.append(Finding(step, "hold", verdict.rule, verdict.summary))
            if verdict.kind is HoldKind.STUCK:
                self.spent_at_first_hold = self.spent_at_first_hold or SpendSummary.of(totals)
        elif isinstance(verdict, Flag):
            self.flags.append(FlagFinding(step, verdict.rule, verdict.summary))
        elif isinstance(verdict, Fault):
            self.faulty_rules.add(verdict.rule)


class _LoopCost:
    """Adds up the stretches with no progress in which the agent was held, each up to its last stalled turn."""

    def __init__(self) -> None:
        self.usd = 0.0
        self._counted_to = 0.0
        self._was_held = False

    def follow(self, event: Event, verdicts: list[Verdict], spent_usd: float) -> None:
        if isinstance(event, UserMessage):
            self._counted_to, self._was_held = spent_usd, False
        for verdict in verdicts:
            kind = verdict.kind if isinstance(verdict, TurnVerdict | Hold) else None
            self._was_held |= kind is HoldKind.STUCK
            if kind is TurnKind.PROGRESS:
                self._counted_to, self._was_held = spent_usd, False
            elif self._was_held and kind in (TurnKind.STALLED, HoldKind.STUCK):
                self.usd += spent_usd - self._counted_to
                self._counted_to = spent_usd


def judge_events(events: Iterable[Event], judge: Engine) -> Iterator[tuple[Event, list[Verdict]]]:
    """Each event with its verdicts, including those that a live session adds: requests, and the end of each hold."""
    requested = 0
    for event in _with_requests(events):
        verdicts = judge.feed(event)
        if isinstance(event, Turn):
            requested = 0
        elif isinstance(event, CallRequest) and event.actor == MAIN:
            requested += 1
            # A call that is stopped before it runs goes by its own number.
            verdicts = [replace(verdict, step=judge.steps + requested) for verdict in verdicts]
        yield event, verdicts
        for verdict in verdicts:
            if isinstance(verdict, Hold):
                answer = _go_on(verdict, event.at)
                yield answer, judge.feed(answer)


def audit_file(path: Path, limits: Limits) -> Audit:
    """A file that cannot be read gives an audit with its `error`, and with whatever came before it."""
    audit = Audit(path)
    try:
        with open_transcript(path) as transcript:
            _audit_transcript(audit, transcript, limits)
    except TranscriptError as error:
        # A fresh one, because a traceback would keep the file's content alive.
        audit.error = type(error)(str(error))
    return audit


def holds_in(path: Path, limits: Limits) -> list[Hold]:
    """Those that an audit finds, each with its report. Raises a TranscriptError."""
    with open_transcript(path) as transcript:
        judged = judge_events(with_prices(transcript.events, limits.prices), _engine_for(transcript, limits))
        return [verdict for _, verdicts in judged for verdict in verdicts if isinstance(verdict, Hold)]


def _engine_for(transcript: Transcript, limits: Limits) -> Engine:
    if transcript.format == HARNESS_STATE:
        raise FormatError("it is a harness's state, which `supervise check` reads")
    # A transcript has no manifests, so reading its messages for the names of packages would be wasted.
    return Engine(replace(limits, observe=False, library=replace(limits.library, enabled=False)))


def _audit_transcript(audit: Audit, transcript: Transcript, limits: Limits) -> None:
    judge = _engine_for(transcript, limits)
    audit.format = transcript.format
    loops = _LoopCost()
    try:
        for event, verdicts in judge_events(with_prices(transcript.events, limits.prices), judge):
            loops.follow(event, verdicts, judge.totals.spend.launch_usd)
            audit.note(event)
            for verdict in verdicts:
                audit.add(verdict, judge.totals)
    finally:
        audit.steps, audit.spent = judge.steps, SpendSummary.of(judge.totals)
        audit.loops_usd, audit.unpriced_models = round(loops.usd, 9), judge.totals.spend.unpriced_models
    audit.skipped_lines = transcript.skipped
    audit.lacks_results = transcript.lacks_results


def _with_requests(events: Iterable[Event]) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Turn):
            for step in event.steps:
                yield CallRequest(step.call, at=event.at, actor=event.actor)
        yield event


def _go_on(hold: Hold, at: float) -> Event:
    return LibraryAnswer(LibraryChoice.APPROVE, at=at) if hold.report.library else KeepGoing(at=at)
