"""Likely causes of a failure, ranked. Each rests on evidence and comes with the direction that follows from it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from supervisor.core.reading.labels import short_command
from supervisor.core.reading.open_failure import OpenFailure
from supervisor.core.report.trail import Deed, Trail
from supervisor.core.text import file_name, listed, one_line, same_file

# What only a person can put right, by the words of the error: "401 Unauthorized", "Connection refused"
NEEDS_A_PERSON = (
    (
        re.compile(r"(?i)\b40[13]\b|unauthori[sz]ed|forbidden|authenticat|not logged in|credentials|api key|token exp"),
        "a login or a key",
        "Stop retrying: this needs credentials. Tell me which login or key is missing, and where it goes.",
    ),
    (
        re.compile(r"(?i)permission denied|EACCES|EPERM|operation not permitted|read-only file system"),
        "a permission",
        "Do not work round the permission error. Tell me which path or action needs access.",
    ),
    (
        re.compile(r"(?i)connection refused|ECONNREFUSED|failed to connect|not resolve host|ENOTFOUND|\b50[23]\b"),
        "a service that is down or out of reach",
        "The service is not reachable. Tell me which one it is and how to start it, and do not retry until then.",
    ),
    (
        re.compile(r"(?i)\b429\b|rate limit|quota|no space left"),
        "a limit or quota",
        "You have hit a limit. Stop retrying, tell me which, and go on with work that does not need it.",
    ),
)
# "SyntaxError: invalid syntax"
BROKEN_SYNTAX = re.compile(r"SyntaxError|IndentationError|TabError")
# "python: can't open file 'x.py'", "rg: command not found"
MISSING = re.compile(r"(?i)no such file|not found|does not exist|can't open file|no module named|cannot find module")
# "tests/test_app.py", "app.spec.ts"
TEST_FILE = re.compile(r"(?i)(?:^|[/_.])(?:tests?|spec|conftest)(?:[/_.]|$)")


@dataclass(frozen=True, slots=True)
class Cause:
    evidence: str
    option: str


def causes_of(entry: OpenFailure, deeds: list[Deed], trail: Trail) -> list[Cause]:
    edits = [deed for deed in deeds if deed.written and deed.turn > entry.first_turn - (not entry.predates_edits)]
    edited = Counter(path for deed in edits for path in deed.written if path)
    if entry.failure.edited_file:
        return list(_of_failed_edit(entry, trail))
    return [*_of_error(entry, edited), *_of_history(entry, deeds, edited, trail)]


def _of_failed_edit(entry: OpenFailure, trail: Trail) -> Iterator[Cause]:
    path = entry.failure.edited_file
    name = one_line(file_name(path), 40)
    if any(same_file(path, known) for known in trail.crlf_files):
        yield Cause(
            f"{name} has CRLF line ends.", f"{name} has CRLF line ends. Edit one line at a time, and keep them."
        )
    yield Cause(
        f"The edits do not fit what is in {name}: whitespace may differ, or the file has changed.",
        f"Read {name} again, check for tabs and line ends, and replace one short line copied exactly from it.",
    )
    yield Cause("", f"Stop patching {name} piece by piece. Write the whole function or file anew in one go.")


def _of_error(entry: OpenFailure, edited: Counter[str]) -> Iterator[Cause]:
    line = entry.failure.line
    for pattern, need, option in NEEDS_A_PERSON:
        if (found := pattern.search(line)) and not (entry.failure.tests and "assert" in line.lower()):
            yield Cause(f'The error says "{found[0]}", which points at {need}.', option)
            yield Cause("", "Leave that part out for now. Do the rest, and list what is left for me.")
            return
    name = one_line(file_name(entry.failure.files[-1]), 40) if entry.failure.files else ""
    if BROKEN_SYNTAX.search(line) and name and any(file_name(path) == name for path in edited):
        option = f"Restore {name} to its last working version, then redo the change as one small edit."
        yield Cause(f"The syntax error is in {name}, which the agent has been editing.", option)
    elif MISSING.search(line) and not entry.failure.tests:
        option = f"What `{short_command(entry.command, 40)}` needs is not there. Find it or create it before you run that again."
        yield Cause("The error names something that is missing, and retrying does not create it.", option)


def _of_history(entry: OpenFailure, deeds: list[Deed], edited: Counter[str], trail: Trail) -> Iterator[Cause]:
    name = entry.name if entry.failure.tests else "the error"
    names = listed([one_line(file_name(path), 30) for path, _ in edited.most_common()])
    sources = [path for path in entry.failure.files if not TEST_FILE.search(path)]
    if edited and sources and not any(file_name(sources[-1]) == file_name(path) for path in edited):
        source = one_line(file_name(sources[-1]), 40)
        option = f"The error comes from {source}, which you have not changed. Look for the cause there."
        yield Cause(f"The edits went to {names}, while the error points at {source}.", option)
    if entry.returns > 1:
        option = f"Your fixes undo each other. Find what {name} and the other failure both need, and fix that."
        yield Cause(f"It went away and came back {entry.returns} times.", option)
    if edited and entry.same_line:
        option = f"Your edits to {names} changed nothing. Print the values where it fails to see if that code runs."
        yield Cause(f"The error stayed the same through the edits to {names}.", option)
    if edited and entry.predates_edits and entry.failure.tests:
        option = f"{name} failed before you changed anything. If it is not part of the task, leave it and go on."
        yield Cause("It failed before the first edit.", option)
    if not edited:
        option = f"Running it again will not help. Explain what causes {name}, then change that."
        yield Cause("No file was changed between the failures.", option)
    if edited:
        yield Cause("", f"Undo your edits to {names}, reproduce {name} in the smallest case, and start from there.")
