"""Puts the stuck report together, in sizes that add up to an 80x24 screen."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum, auto
from itertools import takewhile
from typing import NamedTuple

from supervisor.core.analysis.failure import Failure
from supervisor.core.analysis.labels import change_in, label_of, short_error
from supervisor.core.analysis.step import StepActivity, StepAnalysis
from supervisor.core.analysis.switches import Sign
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.events import CallKind
from supervisor.core.patterns import pattern
from supervisor.core.report.causes import causes_in_error, causes_of
from supervisor.core.report.history import RecordedStep, ReportHistory
from supervisor.core.text import counted, file_name, listed, one_line, without_escapes
from supervisor.core.verdicts import Report

ATTEMPT_WIDTH = 148
ERROR_WIDTH = 150
FAILING_WIDTH = 205
OPTION_WIDTH = 200
THEORY_WIDTH = 260
RECENT_REPLIES = 2
"""A theory from further back has mostly been given up."""
FEWEST_ATTEMPTS = 2
MOST_ATTEMPTS = 6
ROWS_FOR_TEXT = 15
MOST_ERROR_LINES = 3
NO_GOAL = "(no request from the user was seen)"
TAKE_STOCK = "Stop, and tell me what is done and what is in your way."

# "app.py", as against a search pattern or a range of commits
FILE_NAME = pattern(r"\w\.\w{1,8}$")
SENTENCE_END = pattern(r"(?<=[.!?:])\s+|\n+")
# A sentence that explains, as against one that announces: "The issue is that the cache is stale."
EXPLAINS = pattern(
    r"(?i)\b(?:because|cause|(?:issue|problem|bug|reason|error) (?:is|was|must|might|may)|seems|likely|probably|suspect"
    r"|must be|might be|may be|means|due to|but|(?:is|are|does|do|did|was)(?: not|n['’]t))\b"
)


class Worth(IntEnum):
    """What a line under "Tried so far" tells. When there are too many, the oldest of the lowest worth goes first."""

    ASIDE = auto()
    FAILURE = auto()
    CHANGE = auto()


class Attempt(NamedTuple):
    action: str
    ending: str
    worth: Worth
    times: int = 1


def stuck_report(
    title: str, goal: str, history: ReportHistory, worst: TrackedFailure | None, failing: str, options: tuple[str, ...]
) -> Report:
    """A rule gives `failing` when its loop is not one failure. Otherwise the report is about `worst`."""
    actions = [action for action in history.actions if action.step.activity is not StepActivity.PLAN]
    is_recent = any(worst and action.step is worst.source for action in actions)
    tracked = worst if worst and is_recent and not failing and (worst.sightings > 1 or worst.failure.tests) else None
    shown = tracked.source if tracked else _most_often_failed(actions)
    causes = causes_of(tracked, actions, history, goal) if tracked else causes_in_error(shown)
    choices = [*(cause.option for cause in causes if cause.option), *options]
    choices += [TAKE_STOCK] if choices else [_general_option(actions), TAKE_STOCK]
    if tracked:
        failing = _keeps_failing(tracked)
    report = Report(
        title=f"STUCK REPORT — {title}",
        goal=goal or NO_GOAL,
        failing=one_line(failing or _nothing_fails(actions), FAILING_WIDTH),
        options=tuple(one_line(option, OPTION_WIDTH) for option in dict.fromkeys(choices))[:2],
        causes=tuple(cause.evidence for cause in causes if cause.evidence)[:3],
        ignorable=tracked is not None,
        error=_error_lines(tracked.failure if tracked else shown.failure, shown.step.output) if shown else (),
        command=(shown.call.command or label_of(shown.call, 200))[:4000] if shown else "",
        theory=_theory(history),
    )
    attempts = _attempts(actions)
    while True:
        report = replace(report, attempts=tuple(map(_line, attempts)))
        if len(attempts) <= FEWEST_ATTEMPTS or (len(attempts) <= MOST_ATTEMPTS and _rows(report) <= ROWS_FOR_TEXT):
            return report
        attempts.remove(min(attempts[:-1], key=lambda attempt: attempt.worth))


def _rows(report: Report) -> int:
    """Of 80 columns, under the report's headings. A view with no room for the error and the theory drops attempts."""
    items = (*report.attempts, *(f"Option A: {option}" for option in report.options))
    headed = (report.goal, report.failing)
    return sum(1 + len(item) // 76 for item in items) + sum(1 + (len(text) + 30) // 78 for text in headed)


def _most_often_failed(actions: list[RecordedStep]) -> StepAnalysis | None:
    """Of the failures so far, the latest of those whose error came most often. None if the last calls worked."""
    if not any(action.step.failure for action in actions[-3:]):
        return None
    failed = [(action.step, action.step.failure.errors) for action in reversed(actions) if action.step.failure]
    times = Counter(error for _, errors in failed for error in errors)
    return max(failed, key=lambda each: max((times[error] for error in each[1]), default=0))[0]


def _error_lines(failure: Failure | None, output: str) -> tuple[str, ...]:
    if failure is None:
        return ()
    printed = failure.lines or _lines_about(failure.name, output)
    lines = dict.fromkeys(one_line(short_error(line, folders=4), ERROR_WIDTH) for line in printed)
    return tuple(lines)[:MOST_ERROR_LINES] or (f"{failure.name} fails",)


def _lines_about(test: str, output: str) -> tuple[str, ...]:
    """Where no error line is known, what the runner printed under the test's name stands for it."""
    for after in without_escapes(output).split(test)[1:9]:
        if lines := tuple(takewhile(lambda line: line[:1].isspace() and line.strip(), after.split("\n")[1:])):
            return lines
    return ()


def _keeps_failing(tracked: TrackedFailure) -> str:
    failure, source = tracked.failure, tracked.source
    label = f"`{source.check.runner}`" if source.check and source.use.written else label_of(source.call, 70)
    times = counted(max(tracked.sightings, 1), "time")
    if failure.edited_file:
        return f"Editing {file_name(failure.edited_file)} failed {times}."
    if failure.sign is Sign.REFUSED_CALL:
        return f"A hook or a rule refused a call {times}, last {label}."
    if not failure.tests:
        where = f" It points at {file_name(failure.location.path)}." if failure.location.path else ""
        return f"{'The same' if tracked.same_error else 'Much the same'} error came {times}, last from {label}.{where}"
    others = f" (with {counted(failure.size - 1, 'other')})" if failure.size > 1 else ""
    same = ", with the same error each time" if tracked.same_error and tracked.sightings > 1 else ""
    return f"{failure.name}{others} failed {times} in {label}{same}."


def _nothing_fails(actions: list[RecordedStep]) -> str:
    if not any(action.step.failure for action in actions) and all(action.step.is_new for action in actions):
        return "Nothing has failed."
    edits = sum(bool(action.written) for action in actions)
    repeats = sum(not action.step.is_new for action in actions)
    changed = f"made {counted(edits, 'edit')}" if edits else "changed no file"
    return f"No one error keeps coming. The last {counted(len(actions), 'call')} {changed}; {repeats} were repeats."


def _general_option(actions: list[RecordedStep]) -> str:
    if _most_often_failed(actions):
        return "Read the last error closely, and tell me what it means first."
    if actions and all(action.step.activity is StepActivity.LOOK for action in actions):
        return "You have looked enough. Say what you found, pick the smallest step that follows from it, and take it."
    return "Carry on, but first say in two lines what your next step is and how you will know that it worked."


def _theory(history: ReportHistory) -> str:
    """The latest words in which the agent explains the trouble, with what it went on to say."""
    for prose in reversed(list(history.prose)[-RECENT_REPLIES:]):
        sentences = SENTENCE_END.split(prose.partition("```")[0].replace("**", ""))
        for index, sentence in enumerate(sentences):
            if len(sentence) > 25 and EXPLAINS.search(sentence):
                return one_line(" ".join(sentences[index : index + 3]).rstrip(": "), THEORY_WIDTH)
    return ""


def _attempts(actions: list[RecordedStep]) -> list[Attempt]:
    """Each approach, with how it ended, after the files that were read and the commands that worked."""
    approaches = [attempt._replace(times=times) for attempt, times in Counter(_approaches(actions)).items()]
    telling = [attempt for attempt in approaches if attempt.worth > Worth.ASIDE or attempt.times > 1]
    return [*_looks(actions), *_other_commands(actions), *telling] if telling else [*_looks(actions), *approaches]


def _other_commands(actions: list[RecordedStep]) -> list[Attempt]:
    """A command that works in silence, or restarts or kills something, has most likely changed what the rest meet."""
    steps = [action.step for action in actions if action.step.succeeded and not action.written]
    runs = [step for step in steps if step.activity is StepActivity.RUN and step.is_new and not step.use.is_checker]
    changers = [step for step in reversed(runs) if step.use.changes_state or not step.step.output]
    labels = list(dict.fromkeys(label_of(step.call, 60) for step in changers))
    return [Attempt(f"Also ran {listed(labels, 2)}", "", Worth.CHANGE)] if labels else []


def _line(attempt: Attempt) -> str:
    repeats = f" {attempt.times} times" if attempt.times > 1 else ""
    return one_line(f"{attempt.action}{repeats}{': ' if attempt.ending else ''}{attempt.ending}", ATTEMPT_WIDTH)


def _approaches(actions: list[RecordedStep]) -> Iterator[Attempt]:
    """Edits and the check that follows them are one approach."""
    failing_checks = {check.runner for action in actions if action.step.failure for check in action.step.use.checks}
    edits: list[RecordedStep] = []
    previous: Failure | None = None
    for action in actions:
        step = action.step
        ending = _ending(step, previous)
        previous = step.failure or previous
        if step.failure and step.failure.edited_file:
            yield Attempt(f"Tried to edit {file_name(step.failure.edited_file)}", ending, Worth.CHANGE)
            continue
        if action.written:
            edits.append(action)
        is_check = step.activity is not StepActivity.EDIT and any(
            each.runner in failing_checks for each in step.use.checks
        )
        if edits and is_check and step.call.kind is not CallKind.READ:
            is_later = edits[-1] is not action and not _is_edit(edits[-1].step)
            yield Attempt(_edited(edits) + (", then checked" if is_later else ""), ending, Worth.CHANGE)
            edits = []
        elif not action.written and (step.failure or step.activity is not StepActivity.LOOK):
            verb = "Ran" if step.call.kind is CallKind.SHELL else "Called"
            yield Attempt(f"{verb} {label_of(step.call, 72)}", ending, _worth(step))
    if edits:
        yield Attempt(_edited(edits), "not checked yet", Worth.CHANGE)


def _worth(step: StepAnalysis) -> Worth:
    if not step.failure:
        return Worth.ASIDE
    return Worth.CHANGE if step.use.changes_state else Worth.FAILURE


def _ending(step: StepAnalysis, previous: Failure | None) -> str:
    failure = step.failure
    if failure is None:
        output = one_line(short_error(step.step.output), 40)
        return f'"{output}"' if output else "no output"
    if previous and (previous.tests, previous.errors) == (failure.tests, failure.errors):
        return "same failure"
    if not failure.tests or (previous and previous.tests == failure.tests and failure.lines):
        return one_line(short_error((*failure.lines, "it failed")[0]), 70)
    return f"{failure.name} fails" if failure.size == 1 else f"{failure.size} tests fail"


def _edited(edits: list[RecordedStep]) -> str:
    names = list(dict.fromkeys(file_name(path) for edit in edits for path in edit.written if path))
    last = edits[-1].step
    if len(edits) == 1 and not (names and _is_edit(last)):
        return f"Ran {label_of(last.call, 90)}"  # It says best whether it deleted, moved or reinstalled.
    if not names:
        return f"Changed files with {label_of(last.call, 50)}"
    verb = "Wrote" if last.call.kind is CallKind.WRITE else "Edited"
    return f"{verb} {listed(names, 3)}{change_in(last.call) if len(names) == 1 else ''}"


def _is_edit(step: StepAnalysis) -> bool:
    return step.call.kind is not CallKind.SHELL or {"rm", "mv", "git rm"}.isdisjoint(step.use.programs)


def _looks(actions: list[RecordedStep]) -> list[Attempt]:
    looks = [action.step for action in actions if action.step.activity is StepActivity.LOOK and not action.step.failure]
    names = Counter(file_name(path) for look in looks for path in look.use.viewed[-1:] if FILE_NAME.search(path))
    if not names:
        return []
    shown = [one_line(name, 30) + (f" ({times} times)" if times > 1 else "") for name, times in names.most_common()]
    return [Attempt(f"Read {listed(shown, 2)}", "", Worth.ASIDE)]
