"""Subagents that are spawned without end. A fan-out is one round, however wide."""

from collections import deque
from collections.abc import Iterable

from supervisor.core.events import MAIN, CallKind, CallRequest, Event, NewConversation
from supervisor.core.limits import Limits
from supervisor.core.patterns import pattern
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.recent import Recent
from supervisor.core.rules.base import Ending, Rule, Scene
from supervisor.core.text import both_ends
from supervisor.core.verdicts import Hold, Nudge, Verdict

TURNS_PER_ROUND = 3
"""Rounds that are further apart than this, on average, are ordinary delegation."""
OPTION = "Start no more subagents. Sum up what they have found, and do the next step yourself."
# "I implemented the parser", "Files changed:", "The tests have been added"
WORK_DONE = pattern(
    r"(?im)(?:^\W{0,9}|\bI(?:'ve| have)? |\bsuccessfully |\bha(?:s|ve) been )"
    r"(?:implemented|committed|created|added|updated|fixed|written|wrote)\b|\bfiles (?:changed|modified|created)\b"
)
READ_REPORT = 4000


def _reports_work(read: ReadStep) -> bool:
    is_report = read.activity is Activity.SPAWN and read.succeeded
    return is_report and WORK_DONE.search(both_ends(read.step.output, READ_REPORT)) is not None


class EndlessSubagents(Rule):
    name = "endless-subagents"

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._main_turns = 0
        self._patience = 1
        self._rounds: deque[int] = deque(maxlen=10_000)
        self._spawning: Recent[str, None] = Recent()
        """Actors whose current turn is already counted. In a chain of subagents, no turn ever ends."""
        self._nudged = False
        self._sees_subagents = False
        """A transcript may keep their calls in other files, and then their reports are all there is to go by."""

    def on_event(self, event: Event, scene: Scene) -> Iterable[Verdict]:
        if isinstance(event, NewConversation):
            self._restart()
        return ()

    def on_request(self, request: CallRequest, scene: Scene) -> Iterable[Verdict]:
        if request.call.kind is not CallKind.SPAWN or scene.actor in self._spawning:
            return ()
        self._spawning[scene.actor] = None
        self._add_round()
        return self._hold_if_due(scene)

    def on_turn(self, turn: ReadTurn, scene: Scene) -> Iterable[Verdict]:
        self._main_turns += scene.actor == MAIN
        is_counted = scene.actor in self._spawning
        self._spawning.pop(scene.actor, None)
        self._sees_subagents |= scene.actor != MAIN
        if turn.landed_work or (not self._sees_subagents and any(map(_reports_work, turn.new_steps))):
            self._restart()
        elif any(read.activity is Activity.SPAWN for read in turn.steps):
            if not is_counted:
                self._add_round()
            return self._hold_if_due(scene) or self._nudge_if_due()
        return ()

    def on_direction(self) -> None:
        self._restart()

    def on_release(self, hold: Hold, ending: Ending) -> None:
        self._restart(self._patience * 2 if ending is Ending.KEEP_GOING else 1)

    @property
    def _limit(self) -> int:
        return self.limits.loop.spawn_hold_at * self._patience

    @property
    def _summary(self) -> str:
        return f"{len(self._rounds)} rounds of subagents with no work landed"

    def _add_round(self) -> None:
        self._rounds.append(self._main_turns)
        while self._main_turns - self._rounds[0] > self._limit * TURNS_PER_ROUND:
            self._rounds.popleft()

    def _hold_if_due(self, scene: Scene) -> list[Verdict]:
        if len(self._rounds) < self._limit:
            return []
        return [Hold(self.name, self._summary, scene.report("endless subagents", f"{self._summary}.", (OPTION,)))]

    def _nudge_if_due(self) -> list[Verdict]:
        if self._nudged or len(self._rounds) < self.limits.loop.spawn_nudge_at * self._patience:
            return []
        self._nudged = True
        return [Nudge(self.name, self._summary, f"There have been {self._summary}. {OPTION}")]

    def _restart(self, patience: int = 1) -> None:
        self._rounds.clear()
        self._patience, self._nudged = patience, False
