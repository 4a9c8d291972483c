"""Waiting, which is judged by the clock and never by repetition."""

from collections.abc import Iterable
from dataclasses import replace

from supervisor.core.analysis.labels import label_of
from supervisor.core.analysis.step import StepActivity
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.hold import Ending
from supervisor.core.limits import Limits
from supervisor.core.recent import Recent
from supervisor.core.rules.base import CountingRule, Escalation, Loop, Rule, RuleContext
from supervisor.core.status import Status
from supervisor.core.verdicts import Flag, Hold, Verdict

BLOCKING_WAIT = "Make one blocking wait, or sleep 30 seconds or more between checks, or do other work meanwhile."
FEWEST_POLLS = 3
"""One long call says nothing: the machine may have slept, or a prompt may have waited for the user."""


class Polling(CountingRule):
    """Counts the runs of a status command, flat out, that get the same answer.

    Stuck: `gh pr checks`, `gh pr checks`, `gh pr checks`, ...
    Not stuck: `sleep 60; gh pr checks`, or blocking on a process.
    """

    trigger = "polling"

    def escalation(self) -> Escalation:
        return Escalation(self.limits.waiting.poll_nudge_at, self.limits.waiting.poll_hold_at)

    def reset(self) -> None:
        self._counts: Recent[int, int] = Recent(20)

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.landed_work or turn.waits:
            self._counts.clear()
            return
        for key, step in {step.key: step for step in turn.steps if step.polls or step.use.pause}.items():
            count = self._counts[key] = self._counts.get(key, 0) + 1 if step.same_answer else 1
            summary = f"{label_of(step.call)} was polled {count} times with the same answer"
            yield Loop(count, summary, BLOCKING_WAIT, (f"call {key}",), step=step.number)

    def nudge_message(self, loop: Loop) -> str:
        return f"{loop.summary}. Polling faster will not make it finish. {BLOCKING_WAIT}"


class LongWait(Rule):
    """Flags a wait in which nothing has changed for 30 minutes, and holds it at 2 hours unless it was scheduled."""

    name = "waiting"

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._patience = 1
        self._last_at = 0.0
        self._seconds, self._polls = 0.0, 0
        self._flag: Flag | None = None

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        elapsed = turn.at - self._last_at if self._last_at else 0.0
        self._last_at = turn.at
        waits = [step for step in turn.steps if step.waits]
        # Blocking again on a silent process is the same answer, though its call may differ.
        has_news = any(step.step.output and not step.same_answer for step in waits)
        is_working = any(
            step.is_new and step.activity is not StepActivity.LOOK for step in turn.steps if not step.waits
        )
        if turn.landed_work or has_news or is_working:
            self._start_again()
        elif waits:
            self._polls += 1
            self._seconds += max(elapsed, *(step.use.pause for step in waits))
            return self._judge(label_of(waits[-1].call), context) if self._polls >= FEWEST_POLLS else ()
        return ()

    def on_direction(self) -> None:
        self._patience, self._last_at = 1, 0.0
        self._start_again()

    def on_release(self, hold: Hold, ending: Ending) -> None:
        self._patience *= 2 if hold.rule == self.name and ending is Ending.KEEP_GOING else 1
        self._last_at = 0.0
        self._start_again()

    def contribute(self, status: Status, context: RuleContext) -> Status:
        return replace(status, flags=(*status.flags, self._flag)) if self._flag else status

    def _judge(self, label: str, context: RuleContext) -> Iterable[Verdict]:
        minutes = int(self._seconds // 60)
        summary = f"waiting for {minutes} minutes, with no change from {label}"
        if minutes >= self.limits.waiting.hold_minutes * self._patience and not context.was_woken:
            advice = "Stop waiting. Check whether it is still running at all, and tell me what it is stuck on."
            return [Hold(self.name, summary, context.report("waiting", f"It has been {summary}.", (advice,)))]
        if minutes >= self.limits.waiting.flag_minutes * self._patience and not self._flag:
            self._flag = Flag(self.name, summary)
            return [self._flag]
        return ()

    def _start_again(self) -> None:
        self._seconds, self._polls, self._flag = 0.0, 0, None
