"""What each launch of a `--task` did and spent, the counts that follow from that, and the summary of them all.

Each launch keeps a file of its own up to date, so that one which is killed, or runs beside another, still counts.
"""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.core.analysis.failure import Failure
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.analysis.turn import COMMITTED
from supervisor.core.events import MAIN, Event, ServiceError, Stop, Turn, Usage, WorkTime
from supervisor.core.hold import Ignored
from supervisor.core.spend import dollars, working_time
from supervisor.core.status import CeilingKind
from supervisor.core.text import counted, listed, one_line
from supervisor.core.verdicts import Flag, TurnKind, TurnVerdict, Verdict
from supervisor.host.rounds_upgrade import ONLY_COUNTED, upgrade
from supervisor.journal.store import RELEASED_FILE, changed_at, project_root, rounds_folder
from supervisor.masked_files import save_json
from supervisor.masking import Masker
from supervisor.view.events import End, from_json, to_json
from supervisor.view.printing import moment
from supervisor.view.receipt import receipt_line

if TYPE_CHECKING:
    from supervisor.session.session import Session
    from supervisor.terminal.terminal import Terminal

VERSION = 2
"""Version 1 had the count of launches with no progress in a file of its own."""
MOST_LINES = 20
MOST_TESTS = 200
SAVED_AT = (Turn, Stop, ServiceError, Usage, WorkTime, End)


@dataclass(frozen=True, slots=True)
class Round:
    """One launch of a task."""

    session: str
    started_at: float
    turns: int = 0
    seconds: float = 0.0
    """This counts only the time at work."""
    cost_usd: float | None = None
    is_partly_priced: bool = False
    counted: Mapping[str, float] = field(default_factory=dict)
    """This is what it adds to each kind of ceiling."""
    restarted: tuple[str, ...] = ()
    """These are the kinds of ceiling whose count started again in it."""
    passed: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    """These are the digests of the tests that failed and then passed."""
    flags: tuple[str, ...] = ()
    failure: str = ""
    failure_key: str = ""
    """This is the same for two rounds that end in the same failure."""
    held_for: str = ""
    exit_status: int | None = None
    was_stopped: bool = False
    refusal: str = ""
    """Says why the launch after it was refused."""
    alerted: bool = False
    """A person has been called about that refusal."""
    commit: str = ""
    """Says where the repository stood at its launch. An outer loop may commit the agent's work itself."""
    starts_count: bool = False
    """The rounds before it do not add to the count of launches with no progress, as after a commit."""
    without_progress: int = 0
    """Counts its launches with no progress: none or one, unless an earlier release counted them."""
    receipt: str = ""
    """This is its receipt in one line."""
    commits: tuple[str, ...] = ()
    error: str = ""
    """The agent stopped on this error of its model's service."""
    question: str = ""
    """The agent's last words ended with this."""
    version: int = VERSION


class Rounds:
    """The stored rounds of one task in one project."""

    def __init__(self, task: str, cwd: Path) -> None:
        with contextlib.suppress(OSError):  # It is tried again the next time.
            upgrade(task, cwd)
        self._folder = rounds_folder(task, project_root(cwd))

    def all(self) -> list[Round]:
        """Lists the rounds, the oldest first. One that is damaged, or of a later version, is left out."""
        return _rounds_in(self._folder)

    def in_a_row(self) -> list[Round]:
        """Gives the counting rounds that came after the last launch of any other task in the project."""
        if not (rounds := self.counting()):
            return []
        others = [folder for folder in self._folder.parent.iterdir() if folder != self._folder]
        recent = [folder for folder in others if changed_at(folder) >= rounds[0].started_at - 1]
        last_other = max((each.started_at for folder in recent for each in _rounds_in(folder)), default=0.0)
        return [each for each in rounds if each.started_at > last_other]

    def counting(self) -> list[Round]:
        """Lists the rounds that count against the next launch."""
        return [] if self.is_released else self.all()

    @property
    def is_released(self) -> bool:
        return (self._folder / RELEASED_FILE).exists()

    def release(self) -> bool:
        """Clears the count, and says whether there was one. The rounds stay for the summary until the next launch."""
        if not self.counting():
            return False
        (self._folder / RELEASED_FILE).touch(mode=0o600)
        return True

    def drop_released(self) -> None:
        if self.is_released:
            shutil.rmtree(self._folder)

    def save(self, round_: Round, masker: Masker) -> None:
        save_json(self._folder / f"{Path(round_.session).name}.json", to_json(round_), masker)


def _rounds_in(folder: Path) -> list[Round]:
    rounds = []
    for path in folder.glob("*.json"):
        with contextlib.suppress(OSError, ValueError, RecursionError):
            rounds.append(from_json(Round, json.loads(path.read_bytes())))
    return sorted((each for each in rounds if each.version <= VERSION), key=lambda each: each.started_at)


def without_progress(rounds: Sequence[Round]) -> int:
    """Counts the last launches that made no progress."""
    count = 0
    for each in rounds:
        if each.starts_count or not each.without_progress:
            count = 0
        count += each.without_progress
    return count


def used_by(rounds: Sequence[Round]) -> dict[str, float]:
    """Says how much of each kind of ceiling they have used up."""
    used = dict.fromkeys((kind.value for kind in CeilingKind), 0.0)
    for each in rounds:
        used = {kind: each.counted.get(kind, 0.0) + (kind not in each.restarted) * used[kind] for kind in used}
    return used


def ending_alike(rounds: Sequence[Round]) -> int:
    """Counts the last rounds that end in one failure. A round that gets a test to pass for the first time is work."""
    count, fixed_before = 0, set[str]()
    for index, each in enumerate(rounds):
        if not each.failure_key or not fixed_before.issuperset(each.fixed):
            count = 0
        else:
            count = count + 1 if index and each.failure_key == rounds[index - 1].failure_key else 1
        fixed_before.update(each.fixed)
    return count


class RoundRecorder:
    """Keeps a live session's round up to date."""

    def __init__(self, session: Session, rounds: Rounds, commit: str, follows_a_commit: bool) -> None:
        """The round is saved before the agent works, so that a launch which is killed counts too."""
        self._session, self._rounds = session, rounds
        self._clean = session.plan.masker.clean
        started_at = session.snapshot().started_at
        self._round = Round(
            session.plan.id, started_at, commit=commit, starts_count=follows_a_commit, without_progress=1
        )
        self._failing: set[str] = set()
        self._has_made_progress = False
        rounds.drop_released()
        rounds.save(self._round, session.plan.masker)

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        for verdict in verdicts:
            if isinstance(verdict, TurnVerdict):
                self._follow_turn(verdict)
                self._follow_progress(verdict)
            elif isinstance(verdict, Flag):
                self._round = replace(self._round, flags=self._added(self._round.flags, verdict.summary))
        if isinstance(event, Turn | Stop):
            self._round = replace(self._round, turns=self._round.turns + 1)
        elif isinstance(event, End):
            self._round = replace(self._round, exit_status=event.exit_status, was_stopped=self._session.was_stopped)
            if self._session.terminal and self._session.plan.agent.reads_output:
                self._read_last_screen(self._session.terminal, event.exit_status)
        if verdicts or isinstance(event, SAVED_AT):
            self._save()

    def _added(self, lines: tuple[str, ...], line: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*lines, one_line(self._clean(line), 160))))[-MOST_LINES:]

    def _follow_progress(self, turn: TurnVerdict) -> None:
        """New content in a file counts as progress until a turn fails."""
        if turn.summary == COMMITTED:
            return  # The next launch sees whether it changed any file.
        self._has_made_progress |= turn.kind is TurnKind.PROGRESS
        if turn.kind in (TurnKind.PROGRESS, TurnKind.PROVISIONAL):
            self._round = replace(self._round, without_progress=0)
        elif turn.failed and not self._has_made_progress:
            self._round = replace(self._round, without_progress=1)

    def _follow_turn(self, turn: TurnVerdict) -> None:
        if turn.kind is TurnKind.PROGRESS and turn.summary != COMMITTED:
            self._round = replace(self._round, passed=self._added(self._round.passed, turn.summary))
        if turn.actor != MAIN:
            return
        failures = self._session.open_failures()
        failing = {test for each in failures for test in each.failure.tests}
        if turn.kind is TurnKind.PROGRESS:
            fixed = {*self._round.fixed, *Ignored.key_of(self._failing - failing).split()}
            self._round = replace(self._round, fixed=tuple(sorted(fixed))[:MOST_TESTS])
        self._failing = failing
        self._note_ending(failing, None if failing else _other_failure(failures, turn.failed))

    def _read_last_screen(self, terminal: Terminal, exit_status: int) -> None:
        """Output alone does not say which errors matter, so any but a test's counts only if the program failed."""
        from supervisor.agents.screen.follower import final_run

        if run := final_run(terminal):
            self._note_ending(run.failure.tests if run.failure else (), run.failure if exit_status else None)
        elif not (self._failing or exit_status):
            self._note_ending((), None)

    def _note_ending(self, tests: Collection[str], other: Failure | None) -> None:
        subjects, name = sorted(tests), listed(sorted(tests))
        if other and not tests:
            subjects, name = list(other.subjects), other.name
        key = Ignored.key_of(["\n".join(subjects)]) if subjects else ""
        self._round = replace(self._round, failure=one_line(self._clean(name), 160), failure_key=key)

    def _save(self) -> None:
        status, meter = self._session.snapshot().status, self._session.meter
        counted = {ceiling.kind.value: ceiling.used - ceiling.earlier for ceiling in status.ceilings}
        counted[CeilingKind.TIME] = counted.get(CeilingKind.TIME, 0.0) + meter.unreported_seconds
        hold, receipt = status.hold, status.session_receipt
        self._round = replace(
            self._round,
            seconds=meter.seconds,
            cost_usd=None if status.cost_usd is None else status.cost_usd - status.recalled_usd,
            is_partly_priced=status.cost_is_partial,
            counted=counted,
            restarted=tuple(ceiling.kind.value for ceiling in status.ceilings if ceiling.has_restarted),
            held_for=one_line(self._clean(hold.summary), 160) if hold else "",
            receipt=receipt_line(receipt) if receipt.sees_calls else "",
            commits=receipt.commits,
            error=receipt.error,
            question=one_line(self._clean(receipt.question), 500),
        )
        self._rounds.save(self._round, self._session.plan.masker)


def _other_failure(failures: Sequence[TrackedFailure], last_turn_failed: bool) -> Failure | None:
    """Finds a check that was left failing, or else the last turn's own failure. A slip along the way is neither."""
    checks = [each for each in failures if each.source.use.is_checker] or (failures if last_turn_failed else ())
    return checks[-1].failure if checks else None


# The summary.


def summary(task: str, rounds: Sequence[Round], is_live: bool, is_released: bool) -> str:
    """Sums up a task's rounds as Markdown."""
    from supervisor.journal.postmortem import MarkdownPage

    page = MarkdownPage(str)
    numbered = list(enumerate(rounds, 1))
    last = rounds[-1]
    seconds, turns = sum(each.seconds for each in rounds), sum(each.turns for each in rounds)
    facts = [
        f"Rounds: {len(rounds)}, from {moment(rounds[0].started_at)}; the last began at {moment(last.started_at)}",
        f"Cost: {_cost(rounds)}",
        f"Work: {working_time(seconds)}, {counted(turns, 'turn')}",
        *([f"Last round: {last.receipt}"] if last.receipt else []),
    ]
    released = " It has been released since, and its next launch starts afresh." if is_released else ""
    sections = {
        "Why it stopped": page.line(_why_it_stopped(last, is_live) + released),
        "Errors": page.items(f"Round {number}: {each.error}" for number, each in numbered if each.error),
        "The agent asks": page.items(f"Round {number}: {each.question}" for number, each in numbered if each.question),
        "Commits": page.items(f"Round {number}: {line}" for number, each in numbered for line in each.commits),
        "What passed": page.items(f"Round {number}: {line}" for number, each in numbered for line in each.passed)
        or "No failure was seen to clear.",
        "Still failing": page.line(last.failure),
        "Flags": page.items(f"Round {number}: {line}" for number, each in numbered for line in each.flags) or "None.",
        "Rounds": page.items(f"Round {number}: {', '.join(_about(each))}" for number, each in numbered),
    }
    parts = [f"# Task: {page.line(task)}", page.items(facts)]
    return "\n\n".join([*parts, *(f"## {title}\n\n{body}" for title, body in sections.items() if body)]) + "\n"


def _cost(rounds: Sequence[Round]) -> str:
    costs = [each.cost_usd for each in rounds if each.cost_usd is not None]
    unknown = sum(each.is_partly_priced or (each.cost_usd is None and each.turns > 0) for each in rounds)
    if not costs:
        return "not known"
    gaps = f" ({counted(unknown, 'round')} not fully priced)" if unknown else ""
    return f"{dollars(sum(costs), unknown > 0)} at list price{gaps}"


def _why_it_stopped(last: Round, is_live: bool) -> str:
    if is_live:
        return f"It has not: session {last.session} is {f'held ({last.held_for})' if last.held_for else 'running'}."
    if last.held_for:
        return f"The last round ended while held: {last.held_for}. See: supervise report {last.session}"
    if last.refusal:
        return f"The next launch was refused: {last.refusal}."
    if last.version == ONLY_COUNTED:
        return "That is not known: an earlier release kept only the number of launches."
    if last.was_stopped:
        return "The last round was stopped by hand, and no launch followed."
    if last.exit_status is None:
        return "The last round was cut off: the supervisor was killed, or the machine went down."
    return f"The last round exited with status {last.exit_status}, and no launch followed."


def _about(round_: Round) -> Iterator[str]:
    yield f"session {round_.session}"
    yield counted(round_.turns, "turn")
    yield working_time(round_.seconds)
    if round_.cost_usd is not None:
        yield dollars(round_.cost_usd, round_.is_partly_priced)
    if round_.held_for:
        yield f"held: {round_.held_for}"
    elif round_.exit_status:
        yield f"exit status {round_.exit_status}"
    if round_.failure:
        yield f"left failing: {round_.failure}"
    if round_.receipt:
        yield f"receipt: {round_.receipt}"
