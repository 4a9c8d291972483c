"""Finds the directions that follow from a failure, the most telling first. Each says what evidence it rests on.

A direction goes to the agent in the user's voice, so it holds nothing that a tool printed but plain names and the
fixed phrases below.
"""

from collections import Counter
from collections.abc import Iterator

from supervisor.core.analysis.step import StepAnalysis
from supervisor.core.analysis.switches import Sign
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.analysis.weakening import TEST_FILE
from supervisor.core.events import CallKind
from supervisor.core.patterns import pattern
from supervisor.core.report.history import RecordedStep, ReportHistory
from supervisor.core.text import file_name, listed, plain_name, same_file

# A bare number or word is not enough for any of these, since it may be a line's number or a part of a name.
# "401 Unauthorized", "fatal: Authentication failed", "Permission denied (publickey)"
LOGIN_REFUSED = pattern(
    r"(?i)401 unauthori[sz]ed|403 forbidden|(?:HTTP|status) 40[13]\b|authentication (?:failed|required)|not logged in"
    r"|(?:bad|invalid) (?:credentials|api key)|(?<=denied \()publickey\b"
)
# "EACCES: permission denied, open '/etc/hosts'"
ACCESS_REFUSED = pattern(r"(?i)permission denied|\bEACCES\b|\bEPERM\b|operation not permitted|read-only file system")
# "curl: (7) Failed to connect to db port 80"
UNREACHABLE = pattern(
    r"(?i)connection refused|\bECONNREFUSED\b|failed to connect|could not resolve host|\bENOTFOUND\b"
    r"|502 bad gateway|503 service unavailable|(?:HTTP|status) 50[23]\b"
)
# "429 Too Many Requests", "No space left on device"
LIMIT_REACHED = pattern(r"(?i)too many requests|(?:HTTP|status) 429\b|(?:rate limit|quota) exceeded|no space left")
# "rg: command not found", "No module named 'yaml'"
NOT_INSTALLED = pattern(r"(?i)command not found|no module named|cannot find (?:module|package)")
OPTIONS_BY_ERROR = (
    (LOGIN_REFUSED, "Stop retrying, and tell me which login or key is refused."),
    (ACCESS_REFUSED, "Do not work round it. Tell me which path or action needs access."),
    (UNREACHABLE, "Before you retry, tell me what you cannot reach, and whether the task needs it."),
    (LIMIT_REACHED, "Stop retrying, tell me which limit it is, and go on with work that does not need it."),
    (NOT_INSTALLED, "Find out why that is missing, or tell me what you need."),
)
# What an agent says when it has cut a command off: "Command timed out after 2m 0s"
TIMED_OUT = pattern(r"(?im)^(?:Error: )?command timed out after [\w .]{1,40}")
# "IndentationError: unexpected indent"
BROKEN_SYNTAX = pattern(r"(?:Syntax|Indentation|Tab)Error")
# "Make the cart tests pass", "fix the failing spec", "get CI green"
ABOUT_TESTS = pattern(
    r"(?i)\b(?:tests?|specs?|suite|ci)\b.{0,40}\b(?:pass|green|fail|red\b|broken)"
    r"|\b(?:fix|failing|broken|red)\b.{0,40}\b(?:tests?|specs?|suite|ci)\b"
)


def options_for(tracked: TrackedFailure, actions: list[RecordedStep], history: ReportHistory, goal: str) -> list[str]:
    """Gives the directions for a failure that has kept coming."""
    if tracked.failure.sign is Sign.REFUSED_CALL:
        return ["That call is not allowed here. Do not retry it or work round it: tell me what you need it for."]
    if tracked.failure.edited_file:
        return list(_for_failed_edit(tracked, actions, history))
    if options := options_in_error(tracked.source):
        return options  # The edits are then beside the point.
    if edited := _edited_since_it_showed(tracked, actions):
        return [*_for_location(tracked, edited), *_for_edits(tracked, edited, goal)]
    has_changed = any(action.written or action.step.use.changes_state for action in actions)
    if tracked.sightings > 1 and not has_changed:
        return [f"Retrying has not helped. Give your best explanation for {_name(tracked)}, and act on it."]
    return []


def options_in_error(step: StepAnalysis | None) -> list[str]:
    """Gives the direction, if any, that follows from the words of a step's error alone."""
    if step is None or step.failure is None:
        return []
    if timeout_of(step):
        return ["The command timed out. Find out where it hangs, or whether it only needs longer, before you rerun it."]
    error = " ".join(step.failure.lines[:2])
    if "assert" in error.lower():
        return []  # The words may be those that a test expects.
    for words, option in OPTIONS_BY_ERROR:
        if found := words.search(error):
            return [f'The error says "{found[0]}". {option}']
    return []


def timeout_of(step: StepAnalysis) -> str:
    """Gives the line in which the agent's program says that it cut this step off, if it did."""
    found = TIMED_OUT.search(step.step.output)
    return found[0] if found else ""


def _edited_since_it_showed(tracked: TrackedFailure, actions: list[RecordedStep]) -> list[str]:
    """Names the files, the most edited first. An edit from before a failure first showed was no attempt at it."""
    subjects = [action.step.failure and action.step.failure.subjects for action in actions]
    if tracked.subjects in subjects[:-1]:
        actions = actions[subjects.index(tracked.subjects) + 1 :]
    checked = [index for index, action in enumerate(actions) if action.step is tracked.source]
    edits = actions[: checked[0] + 1] if checked else []  # Nothing is known yet of an edit after its last run.
    applied = [edit for edit in edits if edit.is_edit and not (edit.step.failure and edit.step.failure.edited_file)]
    times = Counter(plain_name(file_name(path), "") for edit in applied for path in edit.own_files)
    return [name for name, _ in times.most_common() if name]


def _name(tracked: TrackedFailure) -> str:
    return plain_name(tracked.failure.name, "the failing test") if tracked.failure.tests else "the error"


def _for_failed_edit(tracked: TrackedFailure, actions: list[RecordedStep], history: ReportHistory) -> Iterator[str]:
    path = tracked.failure.edited_file
    name = plain_name(file_name(path), "the file")
    read_crlf = any("\r\n" in action.step.step.output and path in action.step.use.viewed for action in actions)
    if read_crlf or any(same_file(path, known) for known in history.crlf_files):
        yield f"{name} has CRLF line ends. Edit one line at a time and keep them."
    yield from options_in_error(tracked.source)
    if tracked.source.call.kind is CallKind.SHELL:
        yield f"Stop patching {name} by script. Print the exact lines, then replace them by line number."
    else:
        yield f"Read {name} again, check for tabs and line ends, and replace one short line copied exactly from it."
    yield f"Stop patching {name} piece by piece. Write the whole function or file anew in one go."


def _for_location(tracked: TrackedFailure, edited: list[str]) -> Iterator[str]:
    failure = tracked.failure
    source = plain_name(file_name(failure.location.path), "")
    if not (source and failure.lines):
        return
    if source in edited and BROKEN_SYNTAX.match(failure.lines[0]):
        yield f"Restore {source} to its last working version, then redo the change as one small edit."
    elif source not in edited and not TEST_FILE.search(failure.location.path):
        yield f"The error points at {source}, and your edits went to {listed(edited)}. Read {source} first."


def _for_edits(tracked: TrackedFailure, edited: list[str], goal: str) -> Iterator[str]:
    result = "The error is the same" if tracked.same_error else "It still fails"
    yield f"{result} after your edits to {listed(edited)}. Before you edit again, say what they ruled out."
    if not tracked.failure.tests:
        return
    name = _name(tracked)
    is_the_task = name.rpartition(".")[2] in goal or ABOUT_TESTS.search(goal)
    if tracked.predates_edits and not is_the_task:
        yield f"If {name} is not part of the task, leave it and go on: it failed before your first edit."
    yield "Reproduce it in the smallest case, and tell me what that shows."
