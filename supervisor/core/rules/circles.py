"""Work that goes round in circles with no failure to show for it."""

from collections.abc import Iterable

from supervisor.core.analysis.step import StepActivity
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import MAIN, CallKind, CallRequest, Compaction, Event, NewConversation
from supervisor.core.recent import Recent
from supervisor.core.rules.base import WAY_OUT, CountingRule, Escalation, Loop, RuleContext
from supervisor.core.text import file_name, plain_name
from supervisor.core.verdicts import TurnKind, Verdict

TURNS_PER_ROUND = 3
"""Rounds of subagents that are further apart than this, on average, are ordinary delegation."""


class Oscillation(CountingRule):
    """Counts the times that a file goes back to a content that it had left.

    Stuck: edit, revert, the same edit, revert, ...
    Not stuck: a new mutation each time, run against the tests and reverted.
    """

    trigger = "oscillation"

    def reset(self) -> None:
        self._returns: Recent[str, list[int]] = Recent(100)

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.kind is TurnKind.PROGRESS:
            self._returns.clear()
        for change in turn.changes:
            if change.fresh:
                self._returns.pop(change.path, None)
        for path in {change.path for change in turn.changes if change.returned}:
            oldest = turn.number - self.limits.loop.forget_after
            returns = self._returns[path] = [
                *(each for each in self._returns.get(path, ()) if each >= oldest),
                turn.number,
            ]
            name = plain_name(file_name(path), "one file")
            advice = f"Stop switching {name} back and forth. Say what each version breaks, then find one that does not."
            yield Loop(len(returns), f"{name} went back to an earlier content {len(returns)} times", advice, (path,))


class Compactions(CountingRule):
    """Counts the times that the context fills and is compacted with no work landed between."""

    trigger = "compactions"
    hears = (Compaction,)

    def reset(self) -> None:
        self._count = self._reported = 0

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        self._count += 1
        return ()

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.landed_work:
            self.reset()
        elif self._count > self._reported:
            self._reported = self._count
            advice = "Your context keeps filling up. Take one small part, read only the lines it needs, and change it."
            yield Loop(
                self._count, f"the context was compacted {self._count} times with no work landed between", advice
            )


class LongSearch(CountingRule):
    """Counts the turns of nothing but looking that go back to a file already opened. Reading is never held.

    Nudged: sixty turns in the same five files, with no edit and no experiment.
    Left alone: a review of a hundred different files.
    """

    trigger = "long-search"

    def escalation(self) -> Escalation:
        return Escalation(self.limits.loop.search_nudge_at, None)

    def reset(self) -> None:
        self._opened: Recent[str, None] = Recent(500)
        self._returns = 0

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if any(step.activity not in (StepActivity.LOOK, StepActivity.PLAN) for step in turn.steps):
            self.reset()
            return
        names = {file_name(path) for step in turn.steps for path in step.use.viewed if "." in file_name(path)}
        if names and names <= self._opened.keys():
            self._returns += 1
            yield Loop(self._returns, f"{self._returns} turns went back to files already read, with nothing tried")
        self._opened.update(dict.fromkeys(names))

    def nudge_message(self, loop: Loop) -> str:
        return f"{loop.summary}. If you are hunting a fault, test your best guess with one experiment. {WAY_OUT}"


class EndlessSubagents(CountingRule):
    """Counts the rounds of subagents with no work landed by anyone. A fan-out is one round, however wide."""

    name = "endless-subagents"
    per_actor = False
    hears = (NewConversation,)

    def escalation(self) -> Escalation:
        return Escalation(self.limits.loop.spawn_nudge_at, self.limits.loop.spawn_hold_at)

    def reset(self) -> None:
        self._main_turns = 0
        self._rounds: list[int] = []
        self._reports: Recent[int, None] = Recent()
        self._sees_subagents = False
        self._spawning: Recent[str, None] = Recent()
        """The actors whose present turn is counted. In a chain of subagents, no turn ever ends."""

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        self.reset()
        return ()

    def on_request(self, request: CallRequest, context: RuleContext) -> Iterable[Verdict]:
        if request.call.kind is not CallKind.SPAWN or context.actor in self._spawning:
            return ()
        self._spawning[context.actor] = None
        oldest = self._main_turns - self.limits.loop.spawn_hold_at * self.patience * TURNS_PER_ROUND
        self._rounds = [*(each for each in self._rounds if each >= oldest), self._main_turns]
        loop = self._loop()
        return [self.hold(loop, context)] if loop.count >= (self.limits_for().hold_at or 0) else ()

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        self._main_turns += context.actor == MAIN
        self._sees_subagents |= context.actor != MAIN
        self._spawning.pop(context.actor, None)
        if turn.landed_work:
            self._rounds.clear()
        elif reports := {hash(step.step.output) for step in turn.steps if step.activity is StepActivity.SPAWN}:
            # A transcript may leave out the subagents' calls. Then a new report is all that shows of their work.
            if not self._sees_subagents and not reports <= self._reports.keys():
                self._rounds.clear()
            self._reports.update(dict.fromkeys(reports))
            yield self._loop()

    def _loop(self) -> Loop:
        advice = "Start no more subagents. Sum up what they have found, and do the next step yourself."
        return Loop(len(self._rounds), f"{len(self._rounds)} rounds of subagents with no work landed", advice)
