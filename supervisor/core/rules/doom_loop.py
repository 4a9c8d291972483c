"""The doom-loop ladder: a nudge at the 3rd repeat, a hold at the 4th."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from supervisor.core.events import CallKind, CallRequest, Compaction, Event, UserMessage
from supervisor.core.limits import Limits
from supervisor.core.reading.ledger import Ledger
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.reading.shell import use_of
from supervisor.core.reading.step import Activity, call_key
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.recent import Recent
from supervisor.core.rules.base import Ending, Rule, Scene
from supervisor.core.rules.loops import CALL, STREAK, Compactions, Loop, Oscillation, RepeatedCalls, Streak
from supervisor.core.status import Gauge, Status, fuller
from supervisor.core.verdicts import Hold, Nudge, TurnKind, Verdict

NUDGE = (
    "You are in a loop: {summary}. Stop retrying. Sum up what you have tried and why it did not work, then make one "
    "materially different attempt. If that fails too, you will be stopped until the user gives direction."
)
LOOKS = (CallKind.READ, CallKind.SEARCH, CallKind.PLAN)
QUIET_TURNS = 3
"""Between two nudges."""


class DoomLoop(Rule):
    name = "doom-loop"
    per_actor = True

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._patience: Recent[str, int] = Recent()
        self._directed: Recent[str, None] = Recent()
        """Loops that had formed when the user gave direction."""
        self._formed: Recent[str, None] = Recent()
        self._latest: list[Loop] = []
        self._ledger: Ledger | None = None
        self._restart()

    def _restart(self) -> None:
        limits = self.limits.loop
        self._repeats, self._compactions = RepeatedCalls(limits), Compactions(limits)
        self._watchers = (self._repeats, Oscillation(limits), self._compactions, Streak(limits))
        self._repeats.stretch = max(self._patience.values(), default=1)
        self._nudged_at = 0
        self._retries: dict[int, Loop] = {}
        """The failing calls that the agent was told not to retry, while nothing has changed."""

    def on_event(self, event: Event, scene: Scene) -> Iterable[Verdict]:
        if isinstance(event, Compaction):
            self._compactions.compacted()
        elif isinstance(event, UserMessage):
            self._retries = {}  # Even an "ok" can mean that the user has logged in or started a service.
        return ()

    def on_turn(self, turn: ReadTurn, scene: Scene) -> Iterable[Verdict]:
        self._ledger = scene.ledger
        if turn.changes or any(read.activity not in (Activity.LOOK, Activity.PLAN) for read in turn.steps):
            self._retries = {}
        if turn.kind is TurnKind.PROGRESS:
            self._forget_solved(scene.ledger)
        loops = [*_same_failures(turn), *(loop for watcher in self._watchers for loop in watcher.see(turn))]
        return self._climb(loops, turn, scene) if loops else ()

    def on_request(self, request: CallRequest, scene: Scene) -> Iterable[Verdict]:
        if not self._retries:
            return ()
        loop = None if request.changes else self._retries.get(call_key(request.call))
        if loop is not None:
            return [self._hold(replace(loop, summary=f"{loop.summary}, and is being retried unchanged", step=0), scene)]
        if request.changes or not _only_looks(request):
            self._retries = {}
        return ()

    def on_direction(self) -> None:
        for subject in self._formed:
            self._directed[subject] = None
        self._formed.clear()
        self._patience.clear()
        self._restart()

    def on_question(self) -> None:
        self._restart()

    def on_release(self, hold: Hold, ending: Ending) -> None:
        if ending is Ending.KEEP_GOING:
            for subject in dict.fromkeys([*(loop.subject for loop in self._latest), STREAK]):
                self._patience[subject] = self._patience.get(subject, 1) * 2
                self._directed.pop(subject, None)
        self._restart_counts()

    def on_keep_going(self) -> None:
        self._restart_counts()

    def contribute(self, status: Status) -> Status:
        worst = self._ledger.worst() if self._ledger else None
        count, label = (worst.count, worst.name) if worst and worst.count else (0, "")
        nudge_at, hold_at = self._rungs(worst.mark if worst else "")
        limit = nudge_at if count < nudge_at < hold_at else hold_at
        gauge = Gauge(count, limit, max(min(nudge_at, hold_at) - 1, 2), label)
        return replace(status, same_failure=fuller(status.same_failure, gauge))

    def _restart_counts(self) -> None:
        self._restart()
        for entry in self._ledger.open.values() if self._ledger else ():
            entry.count = 0

    def _rungs(self, subject: str) -> tuple[int, int]:
        limits, patience = self.limits.loop, self._patience.get(subject, 1)
        is_streak = subject == STREAK
        nudge_at = limits.streak_nudge_at if is_streak else limits.nudge_at
        hold_at = limits.streak_hold_at if is_streak else limits.hold_at
        return nudge_at * patience, min(nudge_at, hold_at) if subject in self._directed else hold_at * patience

    def _climb(self, loops: list[Loop], turn: ReadTurn, scene: Scene) -> list[Verdict]:
        loops.sort(key=lambda loop: (loop.subject == STREAK, -loop.count))
        formed = [loop for loop in loops if loop.count >= min(self._rungs(loop.subject))]
        if not formed:
            return []
        self._latest = loops
        for loop in formed:
            self._formed[loop.subject] = None
        if held := [loop for loop in formed if loop.count >= self._rungs(loop.subject)[1]]:
            return [self._hold(_earliest_of(held), scene)]
        self._retries = _retries_of(turn, formed)
        due = [loop for loop in formed if loop.count == self._rungs(loop.subject)[0]]
        if not due or (self._nudged_at and turn.number - self._nudged_at < self._quiet_turns(due[0])):
            return []
        self._nudged_at = turn.number
        return [Nudge(self.name, due[0].summary, NUDGE.format(summary=due[0].told or due[0].summary), step=due[0].step)]

    def _quiet_turns(self, loop: Loop) -> int:
        """The calls of one cycle reach the nudge one after another, and are one loop."""
        return self.limits.loop.window if loop.subject.startswith(CALL) else QUIET_TURNS

    def _hold(self, loop: Loop, scene: Scene) -> Hold:
        report = scene.report("doom loop", loop.failing, (loop.option,) if loop.option else ())
        return Hold(self.name, loop.summary, report, step=loop.step)

    def _forget_solved(self, ledger: Ledger) -> None:
        for memory in (self._patience, self._directed, self._formed):
            for subject in [subject for subject in memory if subject not in ledger.open]:
                del memory[subject]


def _earliest_of(loops: list[Loop]) -> Loop:
    """The first loop, where it first reached the limit: one batch can hold it many times."""
    return min((loop for loop in loops if loop.subject == loops[0].subject), key=lambda loop: loop.step)


def _same_failures(turn: ReadTurn) -> Iterator[Loop]:
    for seen in turn.failures:
        for entry in seen.entries:
            if entry.count > 1:
                yield Loop(entry.mark, entry.count, _summary(entry), seen.step.number, told=_told(entry))


def _summary(entry: OpenFailure) -> str:
    if entry.failure.tests or entry.failure.edited_file:
        return f"{entry.name} failed {entry.count} times"
    return f'the same error came {entry.count} times: "{entry.name}"'


def _told(entry: OpenFailure) -> str:
    if entry.failure.edited_file:
        return _summary(entry)
    if entry.failure.tests:
        return f"{entry.plain_name} has failed {entry.count} times"
    return f"the same error has come {entry.count} times, last from {entry.label}"


def _retries_of(turn: ReadTurn, formed: list[Loop]) -> dict[int, Loop]:
    """An edit after the failure, in the same batch, is already a change."""
    loops = {loop.subject: loop for loop in formed}
    edits = [index for index, read in enumerate(turn.steps) if read.activity is Activity.EDIT and not read.failure]
    untouched = turn.steps[edits[-1] :] if edits else turn.steps
    sightings = [seen for seen in turn.failures if seen.worst.mark in loops and seen.step in untouched]
    return {seen.step.key: loops[seen.worst.mark] for seen in sightings}


def _only_looks(request: CallRequest) -> bool:
    if request.call.kind is not CallKind.SHELL:
        return request.call.kind in LOOKS
    use = use_of(request.call.command)
    return use.only_looks and not use.paced
