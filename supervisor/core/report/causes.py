"""Likely causes of a failure, ranked. Each rests on evidence and comes with the direction that follows from it.

A direction goes to the agent in the user's voice, so it holds nothing that a tool printed but plain names.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from supervisor.core.events import CallKind
from supervisor.core.patterns import pattern
from supervisor.core.reading.diagnosis import BROKEN_SYNTAX
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.report.trail import Deed, Trail
from supervisor.core.text import file_name, listed, plain_name, same_file


class Cause(NamedTuple):
    evidence: str
    """Empty for a way forward that is worth trying whatever the cause."""
    option: str
    """Empty where nothing follows from it."""


# What only a person can put right, by the words of the error: "401 Unauthorized", "Connection refused"
NEEDS_A_PERSON = {
    "a login or a key": (
        pattern(r"(?i)\b40[13]\b|unauthori[sz]ed|forbidden|authenticat\w*|not logged in|credentials|api key"),
        "Stop retrying: this needs credentials. Tell me which login or key is missing, and where it goes.",
    ),
    "a permission": (
        pattern(r"(?i)permission denied|EACCES|EPERM|operation not permitted|read-only file system"),
        "Do not work round the permission error. Tell me which path or action needs access.",
    ),
    "a service that is down or out of reach": (
        pattern(r"(?i)connection refused|ECONNREFUSED|failed to connect|resolve host|ENOTFOUND|\bnetwork|\b50[23]\b"),
        "The service cannot be reached. Tell me which it is and what it needs, and do not retry until I answer.",
    ),
    "a limit or a quota": (
        pattern(r"(?i)\b429\b|rate limit|quota|no space left"),
        "You have hit a limit. Stop retrying, tell me which, and go on with work that does not need it.",
    ),
}
# "python: can't open file 'x.py'", "rg: command not found"
MISSING = pattern(r"(?i)no such file|not found|does not exist|can't open file|no module named|cannot find module")
# "tests/test_app.py", "app.spec.ts"
TEST_FILE = pattern(r"(?i)(?:^|[/_.])(?:tests?|testing|spec|conftest)(?:[/_.]|$)")
# "Make the cart tests pass", "fix the failing spec", "get CI green"
ABOUT_TESTS = pattern(
    r"(?i)\b(?:tests?|specs?|suite|ci)\b.{0,40}\b(?:pass|green|fail|red\b|broken)"
    r"|\b(?:fix|failing|broken|red)\b.{0,40}\b(?:tests?|specs?|suite|ci)\b"
)


def causes_of(entry: OpenFailure, deeds: list[Deed], trail: Trail, goal: str) -> list[Cause]:
    if entry.failure.edited_file:
        return list(_of_failed_edit(entry, deeds, trail))
    edits = (deed for deed in deeds if deed.turn > entry.first_turn and (deed.is_trial or not deed.failure))
    times = Counter(plain_name(file_name(path), "a file") for deed in edits for path in deed.written if path)
    edited = [name for name, _ in times.most_common()]
    may_be_aside = bool(entry.failure.tests) and not _is_the_task(entry, goal)
    of_attempts = _of_edits(entry, edited, may_be_aside) if edited else _of_retries(entry, may_be_aside)
    return [*_of_error(entry, edited), *of_attempts]


def _is_the_task(entry: OpenFailure, goal: str) -> bool:
    return entry.name.rpartition(".")[2] in goal or ABOUT_TESTS.search(goal) is not None


def _of_failed_edit(entry: OpenFailure, deeds: list[Deed], trail: Trail) -> Iterator[Cause]:
    path = entry.failure.edited_file
    name = plain_name(file_name(path), "the file")
    if any(same_file(path, known) for known in trail.crlf_files):
        yield Cause(f"{name} has CRLF line ends.", f"{name} has CRLF line ends. Edit one line at a time and keep them.")
    yield from _needs_a_person(entry)
    if any(deed.call.kind is CallKind.SHELL and deed.failure and path in deed.written for deed in deeds):
        option = f"Stop patching {name} by script. Print the exact lines, then replace them by line number."
        yield Cause(f"The scripts that patch {name} fail themselves.", option)
    else:
        option = f"Read {name} again, check for tabs and line ends, and replace one short line copied exactly from it."
        yield Cause(f"The edits do not fit what is in {name}: whitespace may differ, or it has changed.", option)
    yield Cause("", f"Stop patching {name} piece by piece. Write the whole function or file anew in one go.")


def _needs_a_person(entry: OpenFailure) -> Iterator[Cause]:
    for need, (words, option) in NEEDS_A_PERSON.items():
        if (found := words.search(entry.line)) and "assert" not in entry.line.lower():
            yield Cause(f'The error says "{found[0]}", which points at {need}.', option)
            yield Cause("", "Leave that part out for now. Do the rest, and list what is left for me.")
            return


def _of_error(entry: OpenFailure, edited: list[str]) -> Iterator[Cause]:
    yield from _needs_a_person(entry)
    source = plain_name(file_name(entry.failure.source), "")
    if BROKEN_SYNTAX.match(entry.line) and source in edited:
        option = f"Restore {source} to its last working version, then redo the change as one small edit."
        yield Cause(f"The syntax error is in {source}, which the agent has been editing.", option)
    elif MISSING.search(entry.line) and not entry.failure.tests:
        option = "What the error names is not there. Find where it is, or create it, before you run that again."
        yield Cause("The error names something that is missing.", option)
    elif edited and source and source not in edited and not TEST_FILE.search(entry.failure.source):
        option = f"The error comes from {source}, and your edits went elsewhere. Look for the cause there."
        yield Cause(f"The edits went to {listed(edited)}, while the error points at {source}.", option)


def _of_edits(entry: OpenFailure, edited: list[str], may_be_aside: bool) -> Iterator[Cause]:
    name, files = entry.plain_name, listed(edited)
    if entry.returns > 1:
        option = f"Your fixes undo each other. Work out what {name} and the other failure both need."
        yield Cause(f"It went away and came back {entry.returns} times.", option)
    if entry.same_line and not BROKEN_SYNTAX.match(entry.line):
        option = f"Your edits to {files} made no difference. Print the values where it fails, to see if that code runs."
        yield Cause(f"The error stayed the same through the edits to {files}.", option)
    if may_be_aside and entry.same_line and not entry.predates_edits and not any(map(TEST_FILE.search, edited)):
        yield Cause("", f"Check once whether {name} fails without your edits too. If so, tell me, leave it and go on.")
    if entry.predates_edits and entry.failure.tests:
        option = f"If {name} is not part of the task, leave it and go on: it failed before your first edit."
        yield Cause("It failed before the first edit.", option if may_be_aside else "")
    yield Cause("", f"Undo the edits to {files} that did not help. Reproduce it in the smallest case, and start there.")


def _of_retries(entry: OpenFailure, may_be_aside: bool) -> Iterator[Cause]:
    option = f"Looking and retrying have not helped. Give your best explanation for {entry.plain_name}, and act on it."
    yield Cause("No file has been changed since it first failed.", option)
    if may_be_aside:
        yield Cause(
            "", f"Check whether {entry.plain_name} is wrong or unrelated to the task. If so, tell me and go on."
        )
