"""The main agent or one subagent, with the counters that are its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from supervisor.core.events import MAIN, Compaction, Event, Prose, Stop, SubagentStart, Turn
from supervisor.core.goal import Goal
from supervisor.core.impasse.window import Window
from supervisor.core.limits import Limits
from supervisor.core.reading.labels import label_of
from supervisor.core.reading.ledger import Ledger
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.reading.turn import ReadTurn, TurnReader
from supervisor.core.recent import Recent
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
        self._name = one_line(actor, 24)
        self.window = Window(limits.impasse)
        self._limits = limits
        self._orders = orders
        self._reader = TurnReader(limits, orders.ignored)
        self._trail = Trail()
        self._in_episode = False
        self._held_mark = ""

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
        from supervisor.core.report.build import FAILING_WIDTH, stuck_report  # Most sessions never need it.

        report = stuck_report(rule, self.goal, self._trail, None if failing else self.main_failure(), failing, options)
        if self.actor == MAIN:
            return report
        failing = f"In the subagent {self._name}: {report.failing}"
        return replace(report, failing=one_line(failing, FAILING_WIDTH))

    def main_failure(self) -> OpenFailure | None:
        """The failure that a report is about: one that has recurred, or else a failing test."""
        entries = [entry for entry in self.ledger.open.values() if entry.mark not in self._orders.ignored]
        entries = [entry for entry in entries if entry.previous_turn or entry.is_failing_test]
        return max(
            entries, key=lambda entry: (entry.showing and entry.count > 1, entry.count, entry.last_turn), default=None
        )

    def read(self, event: Turn, numbers: list[int]) -> tuple[ReadTurn, TurnVerdict]:
        turn = self._reader.read(event, numbers)
        self._trail.add(turn)
        held_for = self.ledger.open.get(self._held_mark)
        self.window.add_turn(turn, still_fails=held_for is not None and held_for.count > 1)
        evidence = [f"{label_of(seen.step.call)}: {seen.failure.line or seen.worst.name}" for seen in turn.failures[:3]]
        step = numbers[-1] if numbers else 0
        return turn, TurnVerdict(turn.kind, turn.summary, (*turn.gains[1:3], *evidence), bool(turn.failures), step=step)

    def notice(self, event: Event) -> Iterator[Verdict]:
        if isinstance(event, SubagentStart):
            self._name = one_line(event.name, 24)
        elif isinstance(event, Compaction):
            self.forget_what_was_read()
        elif isinstance(event, Stop):
            self.window.add_stop()
        elif isinstance(event, Prose):
            failing = self.ledger.still_failing()
            if self.window.add_prose(event.text, failing is not None) and failing:
                yield Remark(f"claims success, but {failing.name} failed when last run", warning=True)

    def note_hold(self, hold: Hold) -> None:
        entry = self.main_failure() if hold.report.ignorable else None
        self._held_mark = entry.mark if entry else ""
        if hold.rule != IMPASSE_RULE and not hold.report.library:
            self.window.stand(hold)

    def weigh_impasse(self) -> Iterator[Verdict]:
        """A hold above the limit; below it, one alert an episode, which lasts until the score has halved."""
        impasse, limits = self.window.score(), self._limits.impasse
        began = not self._in_episode and impasse.score >= limits.alert_at
        self._in_episode = began or (self._in_episode and impasse.score * 2 >= limits.alert_at)
        if self.window.calls_for_a_hold():
            yield Hold(IMPASSE_RULE, f"impasse score {impasse.score}: {impasse.reasons[0]}", self._impasse_report())
        elif began:
            yield Impasse(impasse.score, impasse.reasons, self._impasse_report())

    def forget_what_was_read(self) -> None:
        self._reader.forget_what_was_read()

    def start_task(self) -> None:
        self._trail.deeds.clear()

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
