"""Puts the stuck report together: the error, the goal, what was tried, and two options."""

from collections import Counter
from collections.abc import Iterator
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
from supervisor.core.report.history import RecordedStep, ReportHistory
from supervisor.core.report.options import options_for, options_in_error, timeout_of
from supervisor.core.text import counted, file_name, listed, one_line, without_escapes
from supervisor.core.verdicts import Report

ATTEMPT_WIDTH = 148
ERROR_WIDTH = 150
FAILING_WIDTH = 205
OPTION_WIDTH = 200
MOST_ATTEMPTS = 4
MOST_ERROR_LINES = 3
NO_GOAL = "(no request from the user was seen)"
TAKE_STOCK = "Stop, and tell me what is done and what is in your way."

# "app.py", as against a search pattern or a range of commits
FILE_NAME = pattern(r"\w\.\w{1,8}$")


class Worth(IntEnum):
    """Ranks a line under "Tried so far". When there are too many, the oldest of the lowest worth goes first."""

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
    tracked = worst if worst and not failing and _is_the_subject(worst, actions) else None
    if tracked:
        shown: StepAnalysis | None = tracked.source
        error = _error_lines(tracked.failure, tracked.source)
        failing = _keeps_failing(tracked)
        choices = [*options_for(tracked, actions, history, goal), *options]
    else:
        shown = _most_often_failed(actions)
        error = _error_lines(shown.failure, shown) if shown else ()
        choices = [*options_in_error(shown), *options]
    choices = [*(choices or [_general_option(actions)]), TAKE_STOCK]
    return Report(
        title=f"STUCK REPORT — {title}",
        goal=goal or NO_GOAL,
        attempts=_most_telling(_attempts(actions)),
        failing=one_line(failing or _nothing_fails(actions), FAILING_WIDTH),
        options=tuple(one_line(option, OPTION_WIDTH) for option in dict.fromkeys(choices))[:2],
        ignorable=tracked is not None,
        error=error,
        command=(shown.call.command or label_of(shown.call, 200))[:4000] if shown else "",
    )


def _is_the_subject(tracked: TrackedFailure, actions: list[RecordedStep]) -> bool:
    """Says whether a failure is recent, and either a test's or one that has come again."""
    is_recent = any(action.step is tracked.source for action in actions)
    return is_recent and (tracked.sightings > 1 or bool(tracked.failure.tests))


def _most_telling(attempts: list[Attempt]) -> tuple[str, ...]:
    while len(attempts) > MOST_ATTEMPTS:
        attempts.remove(min(attempts[:-1], key=lambda attempt: attempt.worth))
    return tuple(map(_line, attempts))


def _most_often_failed(actions: list[RecordedStep]) -> StepAnalysis | None:
    """Gives the latest of the failures whose error came most often, or None if the last calls worked."""
    if not any(action.step.failure for action in actions[-3:]):
        return None
    failed = [(action.step, action.step.failure.errors) for action in reversed(actions) if action.step.failure]
    times = Counter(error for _, errors in failed for error in errors)
    return max(failed, key=lambda each: max((times[error] for error in each[1]), default=0))[0]


def _error_lines(failure: Failure | None, step: StepAnalysis) -> tuple[str, ...]:
    if failure is None:
        return ()
    printed = failure.lines or _lines_about(failure.name, step.step.output)
    if timeout := timeout_of(step):
        printed = (timeout, *printed)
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
    label = source.label(70)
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
    failed = sum(action.step.failure is not None for action in actions)
    if failed == 1:
        return "One call has failed, once."
    if not failed and all(action.step.is_new for action in actions):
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


def _attempts(actions: list[RecordedStep]) -> list[Attempt]:
    """Gives each approach, with how it ended, after the files that were read and the commands that worked."""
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
            is_later = edits[-1] is not action and not edits[-1].is_edit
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
    if timeout_of(step):
        return "timed out"
    if previous and (previous.tests, previous.errors) == (failure.tests, failure.errors):
        return "same failure"
    if not failure.tests or (previous and previous.tests == failure.tests and failure.lines):
        return one_line(short_error((*failure.lines, "it failed")[0]), 70)
    return f"{failure.name} fails" if failure.size == 1 else f"{failure.size} tests fail"


def _edited(edits: list[RecordedStep]) -> str:
    names = list(dict.fromkeys(file_name(path) for edit in edits for path in edit.own_files if path))
    last = edits[-1].step
    if not names and (unsure := list(dict.fromkeys(file_name(path) for edit in edits for path in edit.unsure))):
        return f"Ran {label_of(last.call, 40)} ({listed(unsure, 2)} changed, perhaps not by the agent)"
    if len(edits) == 1 and not (names and edits[-1].is_edit):
        return f"Ran {label_of(last.call, 90)}"  # It says best whether it deleted, moved or reinstalled.
    if not names:
        return f"Changed files with {label_of(last.call, 50)}"
    verb = "Wrote" if last.call.kind is CallKind.WRITE else "Edited"
    return f"{verb} {listed(names, 3)}{change_in(last.call) if len(names) == 1 else ''}"


def _looks(actions: list[RecordedStep]) -> list[Attempt]:
    looks = [action.step for action in actions if action.step.activity is StepActivity.LOOK and not action.step.failure]
    names = Counter(file_name(path) for look in looks for path in look.use.viewed[-1:] if FILE_NAME.search(path))
    if not names:
        return []
    shown = [one_line(name, 30) + (f" ({times} times)" if times > 1 else "") for name, times in names.most_common()]
    return [Attempt(f"Read {listed(shown, 2)}", "", Worth.ASIDE)]
