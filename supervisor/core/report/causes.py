"""Likely causes of a failure, ranked. Each rests on evidence and comes with the direction that follows from it.

A direction goes to the agent in the user's voice, so it holds nothing that a tool printed but plain names.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from supervisor.core.analysis.step import StepAnalysis
from supervisor.core.analysis.switches import Sign
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.analysis.weakening import TEST_FILE
from supervisor.core.events import CallKind
from supervisor.core.patterns import pattern
from supervisor.core.report.history import RecordedStep, ReportHistory
from supervisor.core.text import file_name, listed, plain_name, same_file


class LikelyCause(NamedTuple):
    evidence: str
    """Empty for a way forward that is worth trying whatever the cause."""
    option: str
    """Empty where nothing follows from it."""


# What only a person can put right, by the words of the error: "401 Unauthorized", "Connection refused"
NEEDS_A_PERSON = {
    "a login or a key": (
        pattern(r"(?i)\b40[13]\b|unauthori[sz]ed|forbidden|authenticat\w*|not logged in|credentials|api key|publickey"),
        "Stop retrying. Tell me which login or key is refused, and whether anything you did could have caused that.",
    ),
    "a permission": (
        pattern(r"(?i)permission denied|EACCES|EPERM|operation not permitted|read-only file system"),
        "Do not work round the permission error. Tell me which path or action needs access.",
    ),
    "a service that is down or out of reach": (
        pattern(r"(?i)connection refused|ECONNREFUSED|failed to connect|resolve host|ENOTFOUND|\b50[23]\b"),
        "A connection is failing. Tell me to what, and whether the task needs it, before you retry.",
    ),
    "a limit or a quota": (
        pattern(r"(?i)\b429\b|rate limit|quota|no space left"),
        "You have hit a limit. Stop retrying, tell me which, and go on with work that does not need it.",
    ),
}
# "python: can't open file 'x.py'", "rg: command not found"
MISSING = pattern(r"(?i)no such file|not found|does not exist|can't open file|no module named|cannot find (?:mod|pack)")
# "IndentationError: unexpected indent"
BROKEN_SYNTAX = pattern(r"(?:Syntax|Indentation|Tab)Error")
# "Make the cart tests pass", "fix the failing spec", "get CI green"
ABOUT_TESTS = pattern(
    r"(?i)\b(?:tests?|specs?|suite|ci)\b.{0,40}\b(?:pass|green|fail|red\b|broken)"
    r"|\b(?:fix|failing|broken|red)\b.{0,40}\b(?:tests?|specs?|suite|ci)\b"
)


def causes_of(
    tracked: TrackedFailure, actions: list[RecordedStep], history: ReportHistory, goal: str
) -> list[LikelyCause]:
    failure = tracked.failure
    if failure.sign is Sign.REFUSED_CALL:
        option = "That call is not allowed here. Do not retry it or work round it: tell me what you need it for."
        return [LikelyCause("A hook or a permission rule refuses the call, which only you can change.", option)]
    if failure.edited_file:
        return list(_of_failed_edit(tracked, actions, history))
    if causes := causes_in_error(tracked.source):
        return causes  # The edits are then beside the point.
    edits = [
        action
        for action in _since_it_showed(tracked, actions)
        if not (action.step.failure and action.step.failure.edited_file)
    ]
    times = Counter(plain_name(file_name(path), "") for edit in edits for path in edit.written)
    if edited := [name for name, _ in times.most_common() if name]:
        return [*_of_location(tracked, edited), *_of_edits(tracked, edited, goal)]
    if any(action.written or action.step.use.changes_state for action in actions):
        return []
    option = f"Retrying has not helped. Give your best explanation for {_name(tracked)}, and act on it."
    return [LikelyCause("Nothing was changed between the tries.", option)]


def causes_in_error(step: StepAnalysis | None) -> list[LikelyCause]:
    """What the words of a step's error show by themselves."""
    if step is None or step.failure is None:
        return []
    error = " ".join(step.failure.lines[:2])
    if MISSING.search(error) and not step.failure.tests:
        option = "Find out why that is missing, or tell me what you need."
        return [*_needs_a_person(error), LikelyCause("", option)]
    return list(_needs_a_person(error))


def _since_it_showed(tracked: TrackedFailure, actions: list[RecordedStep]) -> list[RecordedStep]:
    """An edit from before a failure first showed was no attempt at it."""
    subjects = [action.step.failure and action.step.failure.subjects for action in actions]
    return actions[subjects.index(tracked.subjects) + 1 :] if tracked.subjects in subjects[:-1] else actions


def _name(tracked: TrackedFailure) -> str:
    return plain_name(tracked.failure.name, "the failing test") if tracked.failure.tests else "the error"


def _of_failed_edit(
    tracked: TrackedFailure, actions: list[RecordedStep], history: ReportHistory
) -> Iterator[LikelyCause]:
    path = tracked.failure.edited_file
    name = plain_name(file_name(path), "the file")
    read_crlf = any("\r\n" in action.step.step.output and path in action.step.use.viewed for action in actions)
    if read_crlf or any(same_file(path, known) for known in history.crlf_files):
        yield LikelyCause(
            f"{name} has CRLF line ends.", f"{name} has CRLF line ends. Edit one line at a time and keep them."
        )
    yield from _needs_a_person(" ".join(tracked.failure.lines[:1]))
    if tracked.source.call.kind is CallKind.SHELL:
        option = f"Stop patching {name} by script. Print the exact lines, then replace them by line number."
        yield LikelyCause(f"The scripts that patch {name} fail themselves.", option)
    else:
        option = f"Read {name} again, check for tabs and line ends, and replace one short line copied exactly from it."
        yield LikelyCause("", option)
    yield LikelyCause("", f"Stop patching {name} piece by piece. Write the whole function or file anew in one go.")


def _needs_a_person(error: str) -> Iterator[LikelyCause]:
    for need, (words, option) in NEEDS_A_PERSON.items():
        if (found := words.search(error)) and "assert" not in error.lower():
            yield LikelyCause(f'The error says "{found[0]}", which points at {need}.', option)
            return


def _of_location(tracked: TrackedFailure, edited: list[str]) -> Iterator[LikelyCause]:
    failure = tracked.failure
    source = plain_name(file_name(failure.location.path), "")
    if source in edited and any(map(BROKEN_SYNTAX.match, failure.lines[:1])):
        option = f"Restore {source} to its last working version, then redo the change as one small edit."
        yield LikelyCause(f"The syntax error is in {source}, which has been edited.", option)
    elif source and source not in edited and failure.lines and not TEST_FILE.search(failure.location.path):
        option = f"The error comes from {source}, and your edits went elsewhere. Look for the cause there."
        yield LikelyCause(f"The edits went to {listed(edited)}, while the error points at {source}.", option)


def _of_edits(tracked: TrackedFailure, edited: list[str], goal: str) -> Iterator[LikelyCause]:
    name, files = _name(tracked), listed(edited)
    if tracked.same_error:
        option = f"The error is the same after your edits to {files}. Before you edit again, say what they ruled out."
        yield LikelyCause(f"The error stayed the same through the edits to {files}.", option)
    is_the_task = name.rpartition(".")[2] in goal or ABOUT_TESTS.search(goal)
    if tracked.predates_edits and tracked.failure.tests and not is_the_task:
        option = f"If {name} is not part of the task, leave it and go on: it failed before your first edit."
        yield LikelyCause("It failed before the first edit.", option)
    yield LikelyCause("", "Reproduce it in the smallest case, and tell me what that shows.")
