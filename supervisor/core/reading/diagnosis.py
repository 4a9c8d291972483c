"""Whether a step went wrong, and how."""

import re

from supervisor.core.events import Call, CallKind, Outcome
from supervisor.core.patterns import pattern
from supervisor.core.reading.failure import Failure
from supervisor.core.reading.locations import innermost_file
from supervisor.core.reading.noise import fingerprint, without_noise
from supervisor.core.reading.programs import SEARCHES
from supervisor.core.reading.requests import host_of, mark_of_request, status_of_response
from supervisor.core.reading.runners import Findings, is_epilogue
from supervisor.core.reading.shell import ShellUse
from supervisor.core.text import file_name, one_line

MOST_MARKS = 50
SHORT_OUTPUT = 2000
SHORT_STATUS = 300
TELLING_LINE = 30
"""A last line shorter than this, such as "Failed.", could end any error."""

# "build  pending", "status: in_progress"
PENDING = (
    "pending",
    "in progress",
    "in_progress",
    "queued",
    "still running",
    "not ready",
    "waiting for",
    "starting up",
)
# It means "pending" only after a pause: "Status: RUNNING"
UNDER_WAY = pattern(r"(?i)\b(?:running|building|deploying|creating|provisioning|processing|not yet)\b")
# What a service says until it is up: "Connection refused"
NOT_UP_YET = pattern(r"(?i)connection refused|ECONNREFUSED|failed to connect|no such file|\b50[23]\b")
# "10:02 ERROR the database is locked"
COMPLAINT = pattern(r"(?i)err(?:or|!)|fail|fatal|denied|refused|cannot|unable to|invalid|timed out|conflict")
# "    calc_test.go:9: got 3, want 4", "Expected: 4"
EXPECTATION = pattern(r"^[ \t]{0,40}(?:\w{1,80}_test\.go:\d+: \S|(?i:expected|assert)\b).{0,200}", re.MULTILINE)
# "AssertionError: 7", "AssertionError: (3, 4)"
NUMBERS_ASSERTED = pattern(r"AssertionError: [^A-Za-z]+")
# "IndentationError: unexpected indent"
BROKEN_SYNTAX = pattern(r"(?:Syntax|Indentation|Tab)Error")


def failed_edit(call: Call, output: str) -> Failure:
    return Failure(
        (f"edit {call.path}",), _first_line(output) or "the edit did not apply", edited_file=call.path or "a file"
    )


def failed_tool(call: Call, output: str, findings: Findings) -> Failure:
    """A tool other than the shell. Its message seldom names what was asked for, so the mark does."""
    line = findings.http_line or next(iter(findings.errors), "") or _first_line(output)
    if findings.http_status:
        return Failure((mark_of_request(findings.http_status, call),), one_line(line, 200))
    subject = call.path if call.kind in (CallKind.READ, CallKind.SEARCH) else f"{call.tool} {host_of(call)}"
    return Failure((f"{subject[:300]}: {fingerprint(line)}",), one_line(line, 200) or f"{call.tool} failed")


def failed_command(call: Call, use: ShellUse, outcome: Outcome, output: str, findings: Findings) -> Failure | None:
    flagged = outcome is Outcome.ERROR
    if tests := findings.tests or (findings.headings if flagged or findings.failed or findings.epilogue else []):
        return _failed_tests(tests, output, findings)
    if is_pending(use, output, findings) or (findings.passed and not (flagged or findings.failed or findings.epilogue)):
        return None
    is_error = flagged or bool(findings.errors)
    if status := (is_error and findings.http_status) or status_of_response(call, output, findings.http_status):
        return Failure((mark_of_request(status, call),), one_line(findings.http_line or output, 200))
    if use.ends_in_search and output.strip() in ("", "0"):
        return None
    if findings.errors:
        failure = _failed_with(findings.errors, output)
        if findings.failed:
            return failure._replace(size=findings.failed, counted=True)
        return failure._replace(size=max(failure.size, findings.error_total))
    if findings.failed and not any(check.inline for check in use.checks):
        return _failed_unnamed_tests(use, findings)
    if findings.failed or findings.epilogue or (flagged and not _is_status_of_aside(use, output)):
        return _failed_somehow(call, use, output, findings)
    return None


def _is_status_of_aside(use: ShellUse, output: str) -> bool:
    """In `node -v; grep x a.json` it is grep that exits 1, unless `set -e` ended it sooner."""
    return use.ends_in_aside and "set" not in use.programs and not COMPLAINT.search(output[-SHORT_OUTPUT:])


def failed_look(call: Call, use: ShellUse, outcome: Outcome, output: str, findings: Findings) -> Failure | None:
    """A command that only shows things fails by its own complaint, never by what it shows."""
    flagged = outcome is Outcome.ERROR
    speakers = (*(f"{name.split()[0]}:" for name in use.programs if name), "bash:", "/bin/", "sh:", "zsh:", "fatal:")
    complaints = [line for line in findings.errors if line.startswith(speakers)]
    if is_pending(use, output, findings):
        return None
    if complaints and (flagged or output.lstrip().startswith(complaints[0])):
        return _failed_with(complaints, "")
    if flagged and findings.http_status and any(name.startswith("gh ") for name in use.programs):
        return Failure((mark_of_request(findings.http_status, call),), one_line(findings.http_line, 200))
    if flagged and use.programs.isdisjoint(SEARCHES) and output.strip() and not (use.paced and "tail" in use.programs):
        return _failed_somehow(call, use, output, findings)
    return None


def is_pending(use: ShellUse, output: str, findings: Findings) -> bool:
    if len(output) > SHORT_OUTPUT * 4 or findings.failed or use.written:
        return False
    if use.paced and len(use.checks) <= 1 and (not output.strip() or NOT_UP_YET.search(output)):
        return True
    if use.paced and len(output) < SHORT_STATUS and UNDER_WAY.search(output) and not COMPLAINT.search(output):
        return True
    lowered = output.lower() if use.paced or not findings.errors else ""
    return any(word in lowered and re.search(rf"\b{word}\b", lowered) for word in PENDING)


def _first_line(output: str) -> str:
    """With the next, where it is only a heading such as "ERROR:"."""
    first, _, rest = output[:1000].strip().partition("\n")
    return one_line(f"{first} {rest.lstrip().partition(chr(10))[0]}" if len(first) < 10 else first, 200)


def _failed_tests(printed: list[str], output: str, findings: Findings) -> Failure:
    parents = {test.rpartition("/")[0] for test in printed if test.startswith("Test")}  # go names both
    printed = [test for test in printed if test not in parents]
    tests = {f"test {_test_name(test)}": test for test in printed[: MOST_MARKS * 4]}
    marks = tuple(tests)[:MOST_MARKS]
    expectation = None if findings.details else EXPECTATION.search(output)
    line = next(iter(findings.details.values()), expectation[0] if expectation else "").removeprefix("E ")
    size = max(len(set(printed)), findings.failed)
    details = {f"test {_test_name(test)}": detail for test, detail in reversed(findings.details.items())}
    lines = tuple(one_line(details.get(mark, "").removeprefix("E "), 200) for mark in marks)
    source = innermost_file(output) if size == 1 else ""
    return Failure(marks, one_line(line, 200), tuple(tests[mark] for mark in marks), size, source, lines)


def _failed_unnamed_tests(use: ShellUse, findings: Findings) -> Failure:
    """`| tail` has left only the summary. As many failing and passing in the same check are taken to be the same."""
    mark = f"{hash(use.checks)}: {findings.failed} failing, {findings.passed} passing"
    return Failure((mark,), one_line(findings.failed_line.strip("= "), 200), size=findings.failed, counted=True)


def _test_name(test: str) -> str:
    """One name however the run was started: "tests/a.py::Sums::test_x" is "Sums.test_x" in pytest's headings."""
    if ".py::" in test:
        return without_noise(test.partition(".py::")[2].replace("::", "."))
    name, bracket, where = test.partition(" (")
    if bracket and name.isidentifier() and where.endswith(")"):
        return f"{where[:-1].removesuffix('.' + name).rpartition('.')[2]}.{name}"
    return without_noise(test)


def _failed_with(errors: list[str], output: str) -> Failure:
    is_traceback = "Traceback (most recent" in output
    lines = [_with_context(line, output) for line in errors[:MOST_MARKS]]
    source = innermost_file(output)
    marked = {_error_mark(line, source): one_line(line, 200) for line in (lines[::-1] if is_traceback else lines)}
    lines = list(marked.values())
    return Failure(tuple(marked), lines[0], size=len(errors), source=source, lines=tuple(lines))


def _error_mark(line: str, source: str) -> str:
    """Python stops at a file's first syntax error, so the next one there means that the file still does not parse."""
    if source.endswith(".py") and BROKEN_SYNTAX.match(line):
        return f"syntax {file_name(source)}"
    return fingerprint(line)


def _with_context(line: str, output: str) -> str:
    """A bare "AssertionError" is told from the next by the source line above it."""
    bare = line.removeprefix("E ").strip()
    if " " in bare and not NUMBERS_ASSERTED.fullmatch(bare):
        return bare
    bare = bare.partition(":")[0]
    above = output[: max(output.rfind(line), 0)][-600:].split("\n")
    source = next((text.strip() for text in reversed(above) if text.strip(" ^~\r")), "")
    return f"{bare}: {source}" if source else bare


def _failed_somehow(call: Call, use: ShellUse, output: str, findings: Findings) -> Failure:
    """No known error line: the lines that sound like one stand for it, or else the end of the output."""
    lines = [line.strip()[:300] for line in output[-SHORT_OUTPUT:].split("\n") if line.strip()]
    lines = [line for line in lines if not is_epilogue(line)] or lines
    if len(lines) == 1 and len(lines[0]) >= TELLING_LINE and not findings.epilogue:
        return Failure((fingerprint(lines[0]),), one_line(lines[0], 200))
    telling = [line for line in lines if len(line) >= TELLING_LINE and COMPLAINT.search(line) and not findings.failed]
    runners = " ".join(check.runner for check in use.checks) if lines and use.checks else call.command[:300]
    mark = f"{runners}: {hash(fingerprint(' '.join(telling or lines[-8:])))}"
    line = one_line(next(iter(telling or lines[-1:]), ""), 200) or "it exits with an error and prints nothing"
    return Failure((mark,), line, size=max(findings.failed, findings.error_total, 1), source=innermost_file(output))
