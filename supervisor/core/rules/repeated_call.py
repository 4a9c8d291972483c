"""Calls that work, and keep giving the answer that they gave before."""

from collections.abc import Iterable
from itertools import pairwise

from supervisor.core.analysis.commands import SEARCHES
from supervisor.core.analysis.fingerprint import NUMBER, POSITION, fingerprint, without_noise
from supervisor.core.analysis.labels import label_of
from supervisor.core.analysis.novelty import NO_RESULTS
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.analysis.switches import Exemption
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import CallKind
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent
from supervisor.core.rules.base import CountingRule, Escalation, Loop, RuleContext
from supervisor.core.verdicts import TurnKind

LONGEST_COMPARED = 2000
DOING = (StepActivity.RUN, StepActivity.TOOL, StepActivity.SPAWN)
# An answer that says that all is well, and so is meant to stay the same: "built in 2s", "ok", "200"
SUCCESS = pattern(
    r"(?i)\b(?:pass(?:ed|ing)?|ok|success\w*|succeeded|finished|compiled|built|done|clean|complete\w*|valid)\b"
    r"|[✓✔✅]|^20[0-4]$"
)


class RepeatedCall(CountingRule):
    """Counts the turns that make the same call and get the same result, also in a cycle or among other calls.

    Stuck: read a.py, read b.py, read a.py, read b.py, ...
    Not stuck: `git status` after each of many different commands.
    """

    trigger = "repeated-call"

    def reset(self) -> None:
        self._turns: Recent[int, list[int]] = Recent(200)
        self._last_news = 0

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.landed_work:
            self._turns.clear()
        for step in turn.steps:
            if not (step.failure or step.waits or step.polls or step.use.pause or step.passes):
                yield from self._count(step, turn.number, context)
            if step.is_new and not step.same_answer and (step.polls or step.activity in DOING):
                self._last_news = turn.number

    def _count(self, step: StepAnalysis, number: int, context: RuleContext) -> Iterable[Loop]:
        subjects = (f"call {step.key}",)
        window = self.limits.loop.window * self.patience
        earlier = [each for each in self._turns.get(step.key, ()) if number - each <= window and step.same_answer]
        if earlier and context.switches.exempt(Exemption.ROUTINE, self._last_news > earlier[-1]):
            earlier = []
        turns = self._turns[step.key] = earlier if number in earlier else [*earlier, number]
        if len(turns) > 1:
            label = label_of(step.call)
            advice = f"Do not repeat {label}: its result will not change. Say what you expected of it, then move on."
            yield Loop(
                len(turns), f"{label} gave the same result {len(turns)} times", advice, subjects, None, step.number
            )


class UnchangedAnswer(CountingRule):
    """Counts the changes that leave a command's answer as it was, where that answer is no pass. It only nudges.

    Nudged: edit, deploy, `curl` shows the old page, edit, deploy, `curl` shows the old page, ...
    Left alone: edit, "build ok", edit, "build ok", ...
    """

    trigger = "unchanged-answer"

    def escalation(self) -> Escalation:
        return Escalation(self.limits.loop.unchanged_nudge_at, None)

    def reset(self) -> None:
        self._counts: Recent[int, tuple[str, int, int]] = Recent(100)
        """For each call, its answer, its count and the turn in which it was last made."""
        self._last_change = 0

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.kind is TurnKind.PROGRESS:
            self._counts.clear()
        if turn.changes:
            self._last_change = turn.number
        for step in filter(_shows_an_answer, turn.steps):
            answer = step.step.output[-LONGEST_COMPARED:]
            earlier, count, last = self._counts.get(step.key, ("", 0, 0))
            if not count or turn.number - last > self.limits.loop.window or not _is_same(answer, earlier):
                self._counts[step.key] = answer, 1, turn.number
            elif self._last_change > last and not SUCCESS.search(answer):
                self._counts[step.key] = answer, count + 1, turn.number
                label = label_of(step.call)
                summary = f"{label} gave the same answer {count + 1} times, through changes in between"
                yield Loop(count + 1, summary, subjects=(f"call {step.key}",), step=step.number)


class RewordedCall(CountingRule):
    """Counts the turns that get one answer, give or take its numbers, however the call is worded. It only nudges.

    Nudged: ten searches with different patterns find the same one line.
    Left alone: "imported 100", "imported 200", "imported 300", ...
    """

    trigger = "reworded-call"

    def escalation(self) -> Escalation:
        return Escalation(self.limits.loop.reworded_nudge_at, None)

    def reset(self) -> None:
        self._answers: Recent[int, dict[int, str]] = Recent(50)
        """For each answer, the turns that got it and what each was shown."""

    def count(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Loop]:
        if turn.landed_work or any(step.is_new and step.use.changes_state for step in turn.steps):
            self._answers.clear()
            return
        for step in filter(_is_question, turn.steps):
            output = step.step.output
            key = hash((_asked_of(step), frozenset(NUMBER.sub("#", output).split("\n"))))
            oldest = turn.number - self.limits.loop.window * self.patience
            seen = {number: each for number, each in self._answers.get(key, {}).items() if number > oldest}
            seen[turn.number] = output
            self._answers[key] = seen
            if len(seen) > 2 and not context.switches.exempt(Exemption.COUNTING, _is_counting(seen.values())):
                summary = f"{len(seen)} calls got much the same answer, last {label_of(step.call)}"
                yield Loop(len(seen), summary, step=step.number)


def _shows_an_answer(step: StepAnalysis) -> bool:
    use, output = step.use, step.step.output
    if step.activity is not StepActivity.RUN or not output or step.failure or step.polls or step.waits:
        return False
    if use.is_checker:
        # Behind a filter, the findings of a checker that we cannot read show only by the lines that they point at.
        return use.is_filtered and not step.passed and "warn" not in output.lower() and bool(POSITION.search(output))
    return not (use.written or use.changes_state or step.posts or step.passes)


def _is_same(answer: str, earlier: str) -> bool:
    return answer == earlier or fingerprint(answer) == fingerprint(earlier)


def _is_question(step: StepAnalysis) -> bool:
    length = step.step.size
    if not 0 < length < LONGEST_COMPARED or step.failure or step.waits or step.polls or step.passes:
        return False
    searches = step.activity is StepActivity.LOOK or (
        step.activity is StepActivity.TOOL and "search" in step.call.tool.lower()
    )
    return (step.activity is StepActivity.RUN and not step.posts) or (searches and length > NO_RESULTS)


def _asked_of(step: StepAnalysis) -> object:
    """The tool, or the program with what it works on. Of a quoted query, all but the first word is wording."""
    is_search = step.call.kind is CallKind.SEARCH or not SEARCHES.isdisjoint(step.use.programs)
    if step.activity is StepActivity.LOOK and not is_search:
        return step.use.viewed or step.key  # Two files may well differ only in their numbers.
    if step.activity is not StepActivity.RUN or not step.check:
        return step.call.tool
    return step.check.runner, tuple(word.split()[0] if " " in word.strip() else word for word in step.check.operands)


def _is_counting(outputs: Iterable[str]) -> bool:
    numbers = ([int(number[:18]) for number in NUMBER.findall(without_noise(output))] for output in outputs)
    steps = list(pairwise(numbers))
    return all(before < after for before, after in steps) or all(before > after for before, after in steps)
