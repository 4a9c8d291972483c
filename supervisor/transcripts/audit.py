"""Where the supervisor would have stepped in, had it been there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from supervisor.core.events import (
    MAIN,
    CallKind,
    CallRequest,
    Event,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
    Outcome,
    Turn,
    Usage,
)
from supervisor.core.judge import Judge
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Fault, Hold, Nudge, Verdict
from supervisor.transcripts.errors import FormatError, TranscriptError
from supervisor.transcripts.reading import HARNESS_STATE, Transcript, open_transcript
from supervisor.transcripts.recent import Recent


@dataclass(frozen=True, slots=True)
class Finding:
    step: int
    action: Literal["nudge", "hold", "ask"]
    rule: str
    summary: str


@dataclass
class Audit:
    file: Path
    format: str | None = None
    steps: int = 0
    turns: int = 0
    tokens: int = 0
    findings: list[Finding] = field(default_factory=list)
    turns_after_hold: int = 0
    tokens_after_hold: int = 0
    skipped_lines: int = 0
    faulty_rules: set[str] = field(default_factory=set)
    error: TranscriptError | None = None

    def count(self, action: str) -> int:
        return sum(finding.action == action for finding in self.findings)


def judge_events(events: Iterable[Event], limits: Limits) -> Iterator[tuple[Event, list[Verdict]]]:
    """Each event with its verdicts, including those that a live session adds: requests, and the end of each hold."""
    judge = Judge(limits)
    for event in _with_requests(events):
        verdicts = judge.feed(event)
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
            _audit_transcript(audit, transcript, replace(limits, observe=False))
    except TranscriptError as error:
        audit.error = error.with_traceback(None)
    return audit


def _audit_transcript(audit: Audit, transcript: Transcript, limits: Limits) -> None:
    if transcript.format == HARNESS_STATE:
        raise FormatError("it is a harness's state, which `supervise check` reads")
    audit.format = transcript.format
    tally = _Tally(audit)
    for event, verdicts in judge_events(transcript.events, limits):
        tally.add_event(event)
        for verdict in verdicts:
            tally.add_verdict(verdict)
    audit.skipped_lines = transcript.skipped


def _with_requests(events: Iterable[Event]) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Turn):
            for step in event.steps:
                if step.call.kind is CallKind.SHELL and step.outcome is not Outcome.REFUSED:
                    yield CallRequest(step.call, at=event.at, actor=event.actor)
        yield event


def _go_on(hold: Hold, at: float) -> Event:
    return LibraryAnswer(LibraryChoice.APPROVE, at=at) if hold.report.library else KeepGoing(at=at)


class _Tally:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._held = False
        self._usage: Recent[str, int] = Recent(1000)

    def add_event(self, event: Event) -> None:
        audit = self._audit
        if isinstance(event, Turn) and event.actor == MAIN:
            audit.steps += len(event.steps)
            audit.turns += 1
            audit.turns_after_hold += self._held
        elif isinstance(event, Usage):
            added = event.tokens - self._usage.get(event.message_id, 0)
            self._usage.remember(event.message_id, event.tokens)
            audit.tokens += added
            audit.tokens_after_hold += added if self._held else 0

    def add_verdict(self, verdict: Verdict) -> None:
        findings = self._audit.findings
        if isinstance(verdict, Nudge):
            findings.append(Finding(verdict.step, "nudge", verdict.rule, verdict.summary))
        elif isinstance(verdict, Hold) and verdict.report.library:
            findings.append(Finding(verdict.step, "ask", verdict.rule, verdict.summary))
        elif isinstance(verdict, Hold):
            findings.append(Finding(verdict.step, "hold", verdict.rule, verdict.summary))
            self._held = True
        elif isinstance(verdict, Fault):
            self._audit.faulty_rules.add(verdict.rule)
