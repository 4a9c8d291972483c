"""Reads one actor's turns: what failed, what changed, and which of the four kinds each turn is."""

from collections.abc import Container
from dataclasses import dataclass, field

from supervisor.core.events import Turn
from supervisor.core.limits import Limits
from supervisor.core.reading.failure import Failure
from supervisor.core.reading.files import Change, FileHistory
from supervisor.core.reading.labels import label_of
from supervisor.core.reading.ledger import Ledger
from supervisor.core.reading.novelty import Novelty, Result, result_of
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.reading.routine import Routine
from supervisor.core.reading.step import Activity, ReadStep, is_evidence, read_step
from supervisor.core.text import file_name, listed, one_line
from supervisor.core.verdicts import TurnKind

PACED_GAP = 30
"""Seconds between two polls."""
BY_PRODUCTS = (".log", ".pid", ".pyc", ".tmp")
PASSIVE = (Activity.LOOK, Activity.PLAN)


@dataclass(frozen=True, slots=True)
class Sighting:
    """One step's failure, with the open failures that it counts for."""

    step: ReadStep
    failure: Failure
    entries: tuple[OpenFailure, ...]

    @property
    def worst(self) -> OpenFailure:
        return max(self.entries, key=lambda entry: entry.count)

    @property
    def count(self) -> int:
        """Turns in which the same failure has come, this one included."""
        return self.worst.count


@dataclass(slots=True)
class ReadTurn:
    number: int
    """Of this actor's turns, from 1."""
    at: float = 0.0
    kind: TurnKind = TurnKind.NEUTRAL
    summary: str = ""
    steps: list[ReadStep] = field(default_factory=list)
    """Without those that were refused or never answered."""
    results: list[Result] = field(default_factory=list)
    """One for each step."""
    new_steps: list[ReadStep] = field(default_factory=list)
    routine: list[ReadStep] = field(default_factory=list)
    """Repeats that follow something new, such as `git status` after each of many commands."""
    failures: list[Sighting] = field(default_factory=list)
    """Without those that are exempt or ignored."""
    changes: list[Change] = field(default_factory=list)
    gains: list[str] = field(default_factory=list)
    refutes_since: int | None = None
    """A failure came back, so the edits after this turn did not work."""

    @property
    def landed_work(self) -> bool:
        return self.kind in (TurnKind.PROGRESS, TurnKind.PROVISIONAL)


class TurnReader:
    def __init__(self, limits: Limits, ignored: Container[str]) -> None:
        self.ledger = Ledger(limits.loop.forget_after, ignored)
        self._limits = limits
        self._files = FileHistory()
        self._novelty = Novelty()
        self._routine = Routine()
        self._turns = 0
        self._informed_turns = 0
        self._just_paused = False
        self._last_at = 0.0

    def start_afresh(self) -> None:
        """After a direction, looking again and trying again are fair."""
        self.ledger.start_afresh()
        self.forget_what_was_read()
        self._informed_turns = 0

    def forget_what_was_read(self) -> None:
        self._novelty = Novelty()

    def read(self, event: Turn, numbers: list[int]) -> ReadTurn:
        self._turns += 1
        self.ledger.begin_turn(self._turns)
        exempt = self._limits.loop.exempt_commands
        turn = ReadTurn(self._turns, event.at)
        turn.steps = [read_step(s, n, exempt) for s, n in zip(event.steps, numbers, strict=True) if is_evidence(s)]
        self._share_pause(turn.steps, event.at)
        # A turn that only looked did not cause what changed meanwhile.
        if event.changes and any(read.activity not in PASSIVE for read in turn.steps):
            work = [change for change in event.changes if not change.path.endswith(BY_PRODUCTS)]
            self._note_changes(turn, [self._files.seen_on_disk(change) for change in work])
        for read in turn.steps:
            self._note_changes(turn, self._files.implied_by(read, event.changes))
            self._note_step(turn, read)
        turn.kind, turn.summary = self._classify(turn)
        return turn

    def _share_pause(self, steps: list[ReadStep], at: float) -> None:
        """A sleep of its own paces the poll that comes with it or next, and so does time that simply passed."""
        waited, self._last_at = 0 < self._last_at <= at - PACED_GAP, at
        pauses = [read for read in steps if read.paced and read.shell.programs == {"sleep"}]
        for read in steps:
            read.paced |= bool(pauses) or self._just_paused or (waited and read.pending)
        self._just_paused = bool(pauses) and pauses[-1] is steps[-1]

    def _note_changes(self, turn: ReadTurn, changes: list[Change]) -> None:
        turn.changes += changes
        for change in changes:
            self.ledger.note_edit(change.path)
            self._novelty.file_changed(change.path)

    def _note_step(self, turn: ReadTurn, read: ReadStep) -> None:
        turn.results.append(result_of(read))
        is_new = self._novelty.is_new(read, turn.results[-1])
        if self._routine.includes(read) and not is_new:
            turn.routine.append(read)
        if is_new:
            turn.new_steps.append(read)
            if read.tries_another_revision:
                self.ledger.note_revision()
                self._novelty.file_changed("")
        if read.failure:
            entries, read.gain = self.ledger.record_failure(read, read.failure)
            if entries:
                turn.failures.append(Sighting(read, read.failure, tuple(entries)))
        else:
            read.gain = self.ledger.record_success(read) if read.succeeded else ""
        turn.gains += filter(None, (read.gain, "committed" if read.commits and is_new else ""))

    def _classify(self, turn: ReadTurn) -> tuple[TurnKind, str]:
        if turn.gains:
            self._informed_turns = 0
            return TurnKind.PROGRESS, turn.gains[0]
        if again := [entry for seen in turn.failures for entry in seen.entries if entry.previous_turn]:
            worst = max(again, key=lambda entry: entry.count)
            if not worst.failure.edited_file:
                turn.refutes_since = min(entry.previous_turn for entry in again)
            return TurnKind.STALLED, f"{_failing(worst)} again ({worst.count})"
        if fresh := [file_name(change.path) or "files" for change in turn.changes if change.fresh]:
            self._informed_turns = 0
            return TurnKind.PROVISIONAL, one_line(f"edited {listed(list(dict.fromkeys(fresh)))}", 80)
        kind, summary = self._classify_uneventful(turn)
        return TurnKind.STALLED if self._limits.strict and turn.steps else kind, summary

    def _classify_uneventful(self, turn: ReadTurn) -> tuple[TurnKind, str]:
        if not turn.steps:
            return TurnKind.NEUTRAL, "no call ran"
        if returned := [change.path for change in turn.changes if change.returned]:
            return TurnKind.STALLED, one_line(f"{file_name(returned[0])} is back to an earlier content", 80)
        if not turn.failures and all(read.paced or read.exempt for read in turn.steps):
            return TurnKind.NEUTRAL, f"waiting: {label_of(turn.steps[-1].call)}"
        if not (turn.new_steps or turn.routine):
            return TurnKind.STALLED, f"nothing new from {label_of(turn.steps[-1].call)}"
        if dug_into := self.ledger.dug_into():
            return TurnKind.STALLED, f"still digging: {_failing(dug_into)}"
        self._informed_turns += 1
        if self._informed_turns > self._limits.intern.neutral_turns:
            return TurnKind.STALLED, f"{self._informed_turns} turns of looking and no change"
        return TurnKind.NEUTRAL, _news(turn)


def _news(turn: ReadTurn) -> str:
    if not turn.failures:
        return label_of((turn.new_steps or turn.routine)[0].call)
    seen = turn.failures[0]
    others = seen.failure.size - 1
    return f"{seen.worst.name} and {others} more fail" if seen.failure.tests and others else _failing(seen.worst)


def _failing(entry: OpenFailure) -> str:
    return f"{entry.name} fails" if entry.failure.tests or entry.failure.edited_file else entry.name
