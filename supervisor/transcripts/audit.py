"""Where the supervisor would have stepped in, had it been there."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from supervisor.core.actor import Totals
from supervisor.core.engine import Engine
from supervisor.core.events import (
    MAIN,
    CallRequest,
    Event,
    KeepGoing,
    OpinionSwitch,
    SecondOpinion,
    Turn,
    Usage,
    UsageKind,
    UserMessage,
)
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Fault, Flag, Hold, HoldKind, Look, Nudge, TurnKind, TurnVerdict, Verdict
from supervisor.transcripts.claude_usage import subagent_logs_of
from supervisor.transcripts.errors import FormatError, TranscriptError
from supervisor.transcripts.open import HARNESS_STATE, Transcript, open_transcript
from supervisor.transcripts.prices import with_prices
from supervisor.transcripts.secrets import masked

_LONGEST_GOAL = 500
_READ_AHEAD = 200


@dataclass(frozen=True, slots=True)
class Finding:
    step: int
    action: Literal["nudge", "hold"]
    rule: str
    summary: str


@dataclass(frozen=True, slots=True)
class FlagFinding:
    """Something that the user would have been told, while the agent ran on."""

    step: int
    rule: str
    summary: str


@dataclass(frozen=True, slots=True)
class OpinionFinding:
    """One look. It has no verdict if there was no usable answer, and then `problem` says why."""

    step: int
    verdict: str | None
    obstacle: str
    problem: str
    cost_usd: float | None


Consult = Callable[[Transcript, Engine, Look], SecondOpinion]
"""Answers a look at a transcript."""


class SpendSummary(NamedTuple):
    turns: int = 0
    tokens: int = 0
    cost_usd: float | None = None

    @classmethod
    def of(cls, totals: Totals) -> "SpendSummary":
        return cls(totals.turns, totals.spend.tokens, totals.spend.cost_usd)

    def less(self, turns: int, tokens: int, usd: float) -> "SpendSummary":
        cost = None if self.cost_usd is None else max(round(self.cost_usd - usd, 9), 0.0)
        return SpendSummary(max(self.turns - turns, 0), self.tokens - tokens, cost)


@dataclass(slots=True)
class Charge:
    """What one request added to a transcript's figures, kept so that it can be taken out if it is a copy."""

    is_after_hold: bool
    turns: int = 0
    tokens: int = 0
    usd: float = 0.0
    usd_in_loops: float = 0.0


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
    opinions: list[OpinionFinding] = field(default_factory=list)
    steps: int = 0
    spent: SpendSummary = field(default_factory=SpendSummary)
    spent_at_first_hold: SpendSummary | None = None
    loops_usd: float = 0.0
    """Spent in the loops that would have been held."""
    unpriced_models: tuple[str, ...] = ()
    uncounted: tuple[str, ...] = ()
    charges: dict[str, Charge] = field(default_factory=dict)
    """By each request's origin, until `count_once` has used them."""
    copied_replies: int = 0
    subagent_logs: list[Path] = field(default_factory=list)
    skipped_lines: int = 0
    lacks_results: bool = False
    faulty_rules: set[str] = field(default_factory=set)
    error: TranscriptError | None = None

    @property
    def after_hold(self) -> SpendSummary:
        before = self.spent_at_first_hold or self.spent
        return self.spent.less(before.turns, before.tokens, before.cost_usd or 0.0)

    @property
    def cost_is_partial(self) -> bool:
        return bool(self.unpriced_models or self.uncounted)

    def leave_out(self, copy: Charge, usd: float) -> None:
        self.copied_replies += copy.turns
        self.spent = self.spent.less(copy.turns, copy.tokens, usd)
        self.loops_usd = max(round(self.loops_usd - copy.usd_in_loops, 9), 0.0)
        if self.spent_at_first_hold and not copy.is_after_hold:
            self.spent_at_first_hold = self.spent_at_first_hold.less(copy.turns, copy.tokens, usd)

    def count(self, action: str) -> int:
        return sum(finding.action == action for finding in self.findings)

    def note(self, event: Event) -> None:
        self.started_at = self.started_at or event.at
        if not self.goal and isinstance(event, UserMessage):
            self.goal = event.text

    def mask(self, folder: str) -> None:
        """Masks the texts that are printed. The goal is printed only with a finding or a flag."""
        self.findings = [replace(each, summary=masked(each.summary, folder)) for each in self.findings]
        self.flags = [replace(each, summary=masked(each.summary, folder)) for each in self.flags]
        self.goal = masked(self.goal, folder)[:_LONGEST_GOAL] if self.findings or self.flags else ""

    def add(self, verdict: Verdict, totals: Totals) -> None:
        step = verdict.step
        if isinstance(verdict, Nudge):
            self.findings.append(Finding(step, "nudge", verdict.rule, verdict.summary))
        elif isinstance(verdict, Hold):
            self.findings.append(Finding(step, "hold", verdict.rule, verdict.summary))
            if verdict.kind is HoldKind.STUCK:
                self.spent_at_first_hold = self.spent_at_first_hold or SpendSummary.of(totals)
        elif isinstance(verdict, Flag):
            self.flags.append(FlagFinding(step, verdict.rule, verdict.summary))
        elif isinstance(verdict, Fault):
            self.faulty_rules.add(verdict.rule)


class _Ledger:
    """Notes each request's charge, and adds up what the loops cost.

    A loop is a stretch with no progress in which the agent was held, up to its last stalled turn.
    """

    def __init__(self, audit: Audit, totals: Totals) -> None:
        self._audit, self._spend = audit, totals.spend
        self._replies, self._tokens, self._usd = 0, 0, 0.0
        self._stretch: list[tuple[Charge, float]] = []
        self._was_held = False

    def follow(self, event: Event, verdicts: list[Verdict]) -> None:
        if isinstance(event, Usage):
            self._charge(event)
        elif isinstance(event, UserMessage):
            self._stretch, self._was_held = [], False
        for verdict in verdicts:
            kind = verdict.kind if isinstance(verdict, (TurnVerdict, Hold)) else None
            self._was_held |= kind is HoldKind.STUCK
            if kind is TurnKind.PROGRESS:
                self._stretch, self._was_held = [], False
            elif self._was_held and kind in (TurnKind.STALLED, HoldKind.STUCK):
                self._count_as_loop()

    def _charge(self, usage: Usage) -> None:
        spend, charge = self._spend, Charge(is_after_hold=self._audit.spent_at_first_hold is not None)
        if origin := usage.origin or (usage.at and usage.message_id and f"{usage.message_id} {usage.at}"):
            charge = self._audit.charges.setdefault(origin, charge)
        usd = spend.launch_usd - self._usd
        charge.turns += spend.replies - self._replies
        charge.tokens += spend.tokens - self._tokens
        charge.usd += usd
        self._replies, self._tokens, self._usd = spend.replies, spend.tokens, spend.launch_usd
        if usage.kind is not UsageKind.TOTAL:
            self._stretch.append((charge, usd))

    def _count_as_loop(self) -> None:
        for charge, usd in self._stretch:
            charge.usd_in_loops += usd
            self._audit.loops_usd = round(self._audit.loops_usd + usd, 9)
        self._stretch.clear()


def judge_events(
    events: Iterable[Event], judge: Engine, consult: Callable[[Look], SecondOpinion] | None = None
) -> Iterator[tuple[Event, list[Verdict]]]:
    """Each event with its verdicts, including those that a live session adds: requests, and the end of each hold.

    With `consult`, the second opinion is on, and each look is answered at once.
    """
    if consult:
        judge.feed(OpinionSwitch(True))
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
        if consult and (look := next((each for each in verdicts if isinstance(each, Look)), None)):
            opinion = replace(consult(look), at=event.at, actor=look.actor)
            verdicts = [replace(verdict, step=look.step) for verdict in judge.feed(opinion)]
            yield opinion, verdicts
        for verdict in verdicts:
            if isinstance(verdict, Hold):
                answer = KeepGoing(at=event.at)
                yield answer, judge.feed(answer)


def audit_file(path: Path, limits: Limits, consult: Consult | None = None) -> Audit:
    """A file that cannot be read gives an audit with its `error`, and with whatever came before it."""
    audit = Audit(path)
    try:
        with open_transcript(path) as transcript:
            _audit_transcript(audit, transcript, limits, consult)
    except TranscriptError as error:
        # A fresh one, because a traceback would keep the file's content alive.
        audit.error = type(error)(str(error))
    return audit


def count_once(audits: Iterable[Audit], files: Collection[Path]) -> Iterator[Audit]:
    """Leaves each request in the figures of the first audit that has it, since a fork copies its parent's history."""
    counted_usd: dict[int, float] = {}
    for audit in audits:
        for origin, charge in audit.charges.items():
            if (earlier := counted_usd.get(hash(origin))) is not None:
                audit.leave_out(charge, min(earlier, charge.usd))  # An agent's own total grows in the fork.
            counted_usd[hash(origin)] = max(earlier or 0.0, charge.usd)
        audit.charges.clear()
        if any(log not in files for log in audit.subagent_logs):
            audit.uncounted += ("subagents whose logs were not audited",)
        yield audit


def holds_in(path: Path, limits: Limits) -> tuple[list[Hold], Callable[[str], str]]:
    """Gives the holds that an audit finds, and what masks their reports. Raises a TranscriptError."""
    with open_transcript(path) as transcript:
        judged = judge_events(with_prices(transcript.events, limits.prices), engine_for(transcript, limits))
        holds = holds_among(judged)
    return holds, partial(masked, folder=transcript.folder)


def holds_among(judged: Iterable[tuple[Event, list[Verdict]]]) -> list[Hold]:
    return [verdict for _, verdicts in judged for verdict in verdicts if isinstance(verdict, Hold)]


def engine_for(transcript: Transcript, limits: Limits, keeps_receipts: bool = False) -> Engine:
    if transcript.format == HARNESS_STATE:
        raise FormatError("it is a harness's state, which `supervise check` reads")
    # A transcript has no manifests, so reading its messages for the names of packages would be wasted.
    limits = replace(limits, observe=False, library=replace(limits.library, enabled=False))
    return Engine(limits, keeps_receipts=keeps_receipts, explains_turns=keeps_receipts)


def _audit_transcript(audit: Audit, transcript: Transcript, limits: Limits, consult: Consult | None) -> None:
    judge = engine_for(transcript, limits)
    audit.format = transcript.format
    audit.subagent_logs = subagent_logs_of(audit.file) if transcript.format == "claude-code" else []
    ledger = _Ledger(audit, judge.totals)
    events = with_prices(transcript.events, limits.prices)
    if audit.subagent_logs:  # They are audited by themselves, and the agent's own total has them in it.
        events = (each for each in events if not (isinstance(each, Usage) and each.kind is UsageKind.TOTAL))
    events = _read_ahead(events)
    noting = partial(_consult_and_note, partial(consult, transcript, judge), audit) if consult else None
    try:
        for event, verdicts in judge_events(events, judge, noting):
            ledger.follow(event, verdicts)
            audit.note(event)
            for verdict in verdicts:
                audit.add(verdict, judge.totals)
    finally:
        audit.mask(transcript.folder)
        audit.steps, audit.spent = judge.steps, SpendSummary.of(judge.totals)
        audit.unpriced_models, audit.uncounted = judge.totals.spend.unpriced_models, judge.totals.spend.gaps.names
    audit.skipped_lines = transcript.skipped
    audit.lacks_results = transcript.lacks_results


def _consult_and_note(consult: Callable[[Look], SecondOpinion], audit: Audit, look: Look) -> SecondOpinion:
    answer = consult(look)
    verdict, obstacle = (answer.opinion.verdict, answer.opinion.obstacle) if answer.opinion else (None, "")
    audit.opinions.append(OpinionFinding(look.step, verdict, obstacle, answer.problem, answer.cost_usd))
    return answer


def _read_ahead(events: Iterable[Event]) -> Iterator[Event]:
    """Reads many events before any is judged, since the processor's caches hold the reader or the core but not both."""
    batch: list[Event] = []
    try:
        for event in events:
            batch.append(event)
            if len(batch) == _READ_AHEAD:
                yield from batch
                batch.clear()
    except TranscriptError:
        yield from batch
        raise
    yield from batch


def _with_requests(events: Iterable[Event]) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Turn):
            for step in event.steps:
                yield CallRequest(step.call, at=event.at, actor=event.actor)
        yield event
