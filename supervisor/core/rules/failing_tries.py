"""Try after try fails, though the errors differ."""

from collections import deque
from collections.abc import Iterable

from supervisor.core.analysis.commands import MERGERS, SEARCHES
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.analysis.switches import Exemption
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import CallKind, Outcome
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent
from supervisor.core.rules.base import CountingRule, Escalation, Loop, RuleContext
from supervisor.core.text import plain_name
from supervisor.core.verdicts import Hold, Nudge, TurnKind

# "SyntaxError: invalid syntax", "PHP Parse error:"
SYNTAX_ERROR = pattern(r"(?i)(?:syntax|parse) ?error")
NUDGES_THAT_ADD_UP = frozenset(
    {
        "repeated-failure",
        "repeated-call",
        "failing-target",
        "failure-streak",
        "fruitless-probes",
        "oscillation",
        "retry-gate",
    }
)
"""These are for tries that get nowhere. The other nudges rest on weaker evidence, or only give advice."""
COMMON_CAUSE = "Before you try again, list the errors so far, and say what each one rules out."
CHECK_THE_FORM = "Your calls are not working. Check their form: run one trivial command, and build up from what works."


class FailingTarget(CountingRule):
    """Counts the turns that fail at one host, script or program, while most tries at it do.

    Stuck: ssh to one host times out, then is refused, then asks for a password, ...
    Not stuck: a compiler reports one new error after another.
    """

    trigger = "failing-target"

    def escalation(self) -> Escalation:
        return self.weaker_evidence(self.limits.loop.target_nudge_at, self.limits.loop.target_hold_at)

    def reset(self) -> None:
        self._tries: Recent[str, dict[int, int]] = Recent(100)
        """For each target, the turns that tried it, each with how often its failure had been met: 0 if it worked."""

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        for step in turn.steps:
            for target in step.use.targets if _is_try(step, context) else ():
                tries = self._add_try(target, step, turn)
                failed = sum(sightings > 0 for sightings in tries)
                if not step.failure or failed * 2 <= len(tries):
                    continue
                # A checker's errors are ordinary work, until it has gone on for long and most are not even new.
                met_again = sum(sightings > 1 for sightings in tries)
                is_ordinary = failed < self.limits.loop.target_hold_at or met_again * 2 <= failed
                if not context.switches.exempt(Exemption.CHECKER, _is_checker(step) and is_ordinary):
                    summary = f"{failed} of {len(tries)} tries at {plain_name(target, 'one target', ' ')} failed"
                    yield Loop(failed, summary, COMMON_CAUSE, (f"target {target}",), step=step.number)

    def _add_try(self, target: str, step: StepAnalysis, turn: TurnAnalysis) -> list[int]:
        oldest = turn.number - self.limits.loop.forget_after
        tries = {number: each for number, each in self._tries.get(target, {}).items() if number >= oldest}
        tracked = next((each for each in turn.failures if each.source is step), None)
        was_always_red = tracked and tracked.predates_edits and tracked.attempts == 1
        if _is_checker(step) and (turn.kind is TurnKind.PROGRESS or not step.failure or was_always_red):
            tries = {}
        if tracked and tracked.is_aside:
            tries = {}
        sightings = tracked.sightings if tracked else bool(step.failure)
        self._tries[target] = {**tries, turn.number: max(tries.get(turn.number, 0), sightings)}
        return list(self._tries[target].values())


class FailureStreak(CountingRule):
    """Counts the turns in a row in which every call fails or does nothing.

    Stuck: `:`, then `]}`, then `: python run.py`, ...
    Not stuck: five checks fail, with edits between them.
    """

    trigger = "failure-streak"

    def escalation(self) -> Escalation:
        return Escalation(self.limits.loop.streak_nudge_at, self.limits.loop.streak_hold_at)

    def reset(self) -> None:
        self._streak: deque[StepAnalysis] = deque(maxlen=1000)

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        steps = [step for step in turn.steps if step.activity is not StepActivity.PLAN or step.failure or step.replans]
        if turn.landed_work or not all(step.failure or step.does_nothing for step in steps):
            self._streak.clear()
        elif any(_is_try(step, context) and not step.use.is_checker for step in steps):
            self._streak.append(steps[-1])
            advice = CHECK_THE_FORM if any(step.does_nothing for step in self._streak) else COMMON_CAUSE
            yield Loop(len(self._streak), f"{len(self._streak)} turns in a row failed or did nothing", advice)


class FruitlessProbes(CountingRule):
    """Counts the commands, of the last ten, that failed or found nothing. The evidence is weak, so it only nudges.

    Nudged: `docker ps | grep web` is empty here, on another context, over ssh, ...
    Not counted: searches of the project's files, tests and linters.
    """

    trigger = "fruitless-probes"

    def escalation(self) -> Escalation:
        return Escalation(self.limits.loop.streak_nudge_at, None)

    def reset(self) -> None:
        self._fruitless: deque[bool] = deque(maxlen=self.limits.loop.streak_nudge_at * 2)

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.landed_work:
            self._fruitless.clear()
        if probes := [step for step in turn.steps if _is_probe(step)]:
            self._fruitless.append(all(map(_is_fruitless, probes)))
            count = sum(self._fruitless)
            if self._fruitless[-1]:
                yield Loop(count, f"{count} of the last {len(self._fruitless)} commands failed or found nothing")


class UnheededNudges(CountingRule):
    """Counts the nudges with no progress between them, whichever rules gave them.

    Stuck: a nudge for fruitless probes, one for a failing host, one for a repeated error, ...
    Not stuck: a nudge for a failing test, which is then fixed, and a nudge for the next.
    """

    trigger = "unheeded-nudges"

    def escalation(self) -> Escalation:
        return Escalation(None, self.weaker_evidence(0, self.limits.loop.nudges_hold_at).hold_at)

    def reset(self) -> None:
        self._turn = 0
        self._nudged_turns: list[int] = []

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.kind is TurnKind.PROGRESS:
            self.reset()
        self._turn = turn.number
        return ()

    def on_nudges(self, nudges: list[Nudge], context: RuleContext) -> Iterable[Hold]:
        nudge = next((each for each in nudges if (each.trigger or each.rule) in NUDGES_THAT_ADD_UP), None)
        if nudge is None:
            return ()
        oldest = self._turn - self.limits.loop.forget_after
        self._nudged_turns = [*(each for each in self._nudged_turns if each >= oldest), self._turn]
        count = len(self._nudged_turns)
        summary = f"{count} warnings with no progress between them, the last because {nudge.summary}"
        loop = Loop(count, summary, COMMON_CAUSE, step=nudge.step)
        return [verdict for verdict in self.escalate(loop, context) if isinstance(verdict, Hold)]


def _is_checker(step: StepAnalysis) -> bool:
    """Its job is to report what is left to do: failing tests, errors or conflicts."""
    failure = step.failure
    checks_code = step.passed or (failure and (failure.tests or any(map(SYNTAX_ERROR.search, failure.lines[:1]))))
    return bool(step.use.is_checker or checks_code) or not MERGERS.isdisjoint(step.use.programs)


def _is_probe(step: StepAnalysis) -> bool:
    is_command = step.call.kind is CallKind.SHELL and not (step.waits or step.use.is_checker)
    return is_command and bool(step.use.targets or step.polls) and not step.same_answer


def _is_fruitless(step: StepAnalysis) -> bool:
    found_nothing = not step.step.output and not SEARCHES.isdisjoint(step.use.programs)
    return found_nothing or step.failure is not None or step.step.outcome is Outcome.ERROR


def _is_try(step: StepAnalysis, context: RuleContext) -> bool:
    waits = step.polls or step.step.running or (step.use.pause and step.same_answer)
    return not context.switches.exempt(Exemption.WAITING, waits)
