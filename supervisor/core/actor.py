"""The main agent or one subagent, with the counters that are its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from supervisor.core.events import MAIN, Compaction, Event, Prose, Stop, Turn
from supervisor.core.goal import Goal
from supervisor.core.impasse.window import Window
from supervisor.core.limits import Limits
from supervisor.core.reading.labels import label_of
from supervisor.core.reading.ledger import Ledger
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.reading.turn import ReadTurn, TurnReader
from supervisor.core.recent import Recent
from supervisor.core.report.build import stuck_report
from supervisor.core.report.trail import Trail
from supervisor.core.rules.base import Rule
from supervisor.core.text import one_line
from supervisor.core.verdicts import Hold, Impasse, Remark, Report, TurnVerdict, Verdict

IMPASSE_RULE = "impasse"
GOAL_WIDTH = 120


@dataclass(slots=True)
class Orders:
    """What the user has said, which holds for every actor."""

    intern_mode: bool
    goal: Goal = field(default_factory=Goal)
    ignored: Recent[str, None] = field(default_factory=lambda: Recent(2000))


class Actor:
    """To a rule, this is the `Scene`."""

    def __init__(self, actor: str, limits: Limits, orders: Orders, rules: list[Rule]) -> None:
        self.actor = actor
        self.rules = rules
        self.name = ""
        self.window = Window(limits.impasse)
        self._limits = limits
        self._orders = orders
        self._reader = TurnReader(limits, orders.ignored)
        self._trail = Trail()
        self._in_episode = False

    @property
    def goal(self) -> str:
        return self._orders.goal.fitted(GOAL_WIDTH)

    @property
    def intern_mode(self) -> bool:
        return self._orders.intern_mode

    @property
    def ledger(self) -> Ledger:
        return self._reader.ledger

    def report(self, rule: str, failing: str = "", options: tuple[str, ...] = ()) -> Report:
        title = rule if self.actor == MAIN else f"{rule} (subagent {one_line(self.name or self.actor, 24)})"
        return stuck_report(title, self.goal, self._trail, None if failing else self.main_failure(), failing, options)

    def main_failure(self) -> OpenFailure | None:
        worst = self.ledger.worst()
        return worst if worst and (worst.previous_turn or worst.failure.tests) else None

    def read(self, event: Turn, numbers: list[int]) -> tuple[ReadTurn, TurnVerdict]:
        turn = self._reader.read(event, numbers)
        self._trail.add(turn)
        self.window.add_turn(turn)
        evidence = [f"{label_of(seen.step.call)}: {seen.failure.line or seen.worst.name}" for seen in turn.failures[:3]]
        return turn, TurnVerdict(turn.kind, turn.summary, (*turn.gains[1:3], *evidence), bool(turn.failures))

    def notice(self, event: Event) -> Iterator[Verdict]:
        if isinstance(event, Compaction):
            self._reader.forget_what_was_read()
        elif isinstance(event, Stop):
            self.window.add_stop()
        elif isinstance(event, Prose):
            failing = self.ledger.still_failing()
            if self.window.add_prose(event.text, failing is not None) and failing:
                yield Remark(f"claims success, but {failing.name} failed when last run", warning=True)

    def weigh_impasse(self) -> Iterator[Verdict]:
        """A hold above the limit; below it, one alert an episode."""
        impasse, limits = self.window.score(), self._limits.impasse
        began, self._in_episode = not self._in_episode, impasse.score >= limits.alert_at
        if self.window.calls_for_a_hold():
            yield Hold(IMPASSE_RULE, f"impasse score {impasse.score}: {impasse.reasons[0]}", self._impasse_report())
        elif self._in_episode and began:
            yield Impasse(impasse.score, impasse.reasons, self._impasse_report())

    def start_afresh(self, keep_window: bool) -> None:
        self._reader.start_afresh()
        if keep_window:
            self.window.stand(None)
        else:
            self.window.empty()

    def _impasse_report(self) -> Report:
        worst = self.main_failure()
        reasons = "" if worst and worst.count > 1 else "; ".join(self.window.score().reasons[:3]) + "."
        return self.report("impasse", reasons)
