"""Intern mode: a hold after so many turns without progress."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import Event, InternSwitch
from supervisor.core.hold import INTERN_MODE
from supervisor.core.rules.base import CountingRule, Escalation, Loop, RuleContext
from supervisor.core.status import Gauge, Status, fuller
from supervisor.core.text import counted
from supervisor.core.verdicts import Hold, TurnKind, Verdict


class InternMode(CountingRule):
    """Counts the stalled turns since the last progress. An edit resets the count, until the same failure returns.

    Stuck: twelve turns that repeat, retry or dig into one failure.
    Not stuck: a hundred turns of reading new files.
    """

    name = INTERN_MODE
    yields_to_opinion = False
    hears = (InternSwitch,)

    def escalation(self) -> Escalation:
        return Escalation(None, self.limits.intern.max_turns)

    def reset(self) -> None:
        self._stalled = 0
        self._edits: deque[tuple[int, int]] = deque(maxlen=64)
        """Each provisional turn that still stands, with the stalled turns before it."""

    @property
    def _count(self) -> int:
        return self._stalled - (self._edits[-1][1] if self._edits else 0)

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        if isinstance(event, InternSwitch) and event.on:
            self.on_direction()
        return ()

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.kind is TurnKind.PROGRESS:
            self.on_direction()
        elif turn.kind is TurnKind.PROVISIONAL:
            self._edits.append((turn.number, self._stalled))
        elif turn.kind is TurnKind.STALLED:
            self._take_back_edits(turn)
            self._stalled += 1
            if context.intern_mode:
                yield Loop(
                    self._count, f"{counted(self._count, 'turn')} without progress", failure=context.failures.worst()
                )

    def hold(self, loop: Loop, context: RuleContext) -> Hold:
        hold = super().hold(loop, context)
        if not loop.failure:
            return hold
        # The report is then about the failure, whose count is not the one that reached its limit.
        failing = f"{hold.report.failing} It is held after {loop.summary}."
        return replace(hold, report=replace(hold.report, failing=failing))

    def double_limits(self) -> None:
        self.patience *= 2 if self._formed else 1

    def contribute(self, status: Status, context: RuleContext) -> Status:
        limit = self.limits.intern.max_turns * self.patience
        warn_at = min(self.limits.intern.warn_at * self.patience, limit)
        return replace(status, since_progress=fuller(status.since_progress, Gauge(self._count, limit, warn_at)))

    def _take_back_edits(self, turn: TurnAnalysis) -> None:
        returned = [each.previous_turn for each in turn.failures if each.attempts > 1 and not each.failure.edited_file]
        while returned and self._edits and self._edits[-1][0] > min(returned):
            self._edits.pop()
