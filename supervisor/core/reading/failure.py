"""Whether a step went wrong, and the marks by which two failures are the same."""

import re
from dataclasses import dataclass

from supervisor.core.events import Call, CallKind, Outcome
from supervisor.core.reading.noise import fingerprint, without_noise
from supervisor.core.reading.runners import Findings
from supervisor.core.reading.shell import SEARCHES, ShellUse
from supervisor.core.text import both_ends, file_name, one_line

MOST_MARKS = 50
SHORT_OUTPUT = 2000
TELLING_LINE = 30
"""A last line shorter than this, such as "Failed.", could end any error."""

# "build  pending", "status: in_progress"
PENDING = re.compile(r"(?i)\b(?:pending|in[ _]progress|queued|still running|not ready|waiting for|starting up)\b")
# What a service says until it is up: "Connection refused"
NOT_UP_YET = re.compile(r"(?i)connection refused|ECONNREFUSED|failed to connect|no such file|\b50[23]\b")
# "https://api.example.com/v1"
URL = re.compile(r"https?://([\w.-]{1,200})[^\s'\"]{0,300}")
# 'File "src/app.py", line 3', "src/app.ts:3"
SOURCE_FILE = re.compile(
    r'File "([^"\n]{1,300})", line \d'
    r"|(?<![\w./-])([\w./-]{1,200}\.(?:py|[jt]sx?|[mc]js|go|rs|rb|java|kt|cs|c|cc|cpp|h|php|swift))[:(]\d"
)
# "    calc_test.go:9: got 3, want 4", "Expected: 4"
EXPECTATION = re.compile(r"^[ \t]{0,40}(?:\w{1,80}_test\.go:\d+: \S|(?i:expected|assert)\b).{0,200}", re.MULTILINE)
# "IndentationError: unexpected indent"
BROKEN_SYNTAX = re.compile(r"(?:Syntax|Indentation|Tab)Error")
NOT_THE_PROJECT = ("site-packages", "node_modules", "/lib/python", "<", "/usr/", "node:")


@dataclass(frozen=True, slots=True)
class Failure:
    marks: tuple[str, ...]
    """Two failures that share a mark are the same failure."""
    line: str
    """The error as it was printed."""
    tests: tuple[str, ...] = ()
    """The failing tests; then there is one mark for each, in the same order."""
    size: int = 1
    """How many tests or errors."""
    files: tuple[str, ...] = ()
    """Where the output points, innermost last."""
    edited_file: str = ""
    """The file of an edit that did not apply."""

    def name_of(self, mark: str) -> str:
        if self.edited_file:
            return f"the edit to {file_name(self.edited_file)}"
        return one_line(mark.removeprefix("test ") if self.tests else self.line, 60)


def failed_edit(call: Call, output: str) -> Failure:
    first_line = one_line(output.strip()[:400].partition("\n")[0], 200)
    return Failure((f"edit {call.path}",), first_line or "the edit did not apply", edited_file=call.path or "a file")


def failed_tool(call: Call, output: str, findings: Findings) -> Failure:
    """A tool other than the shell. Its message seldom names what was asked for, so the mark does."""
    line = findings.http_line or next(iter(findings.errors), "") or output.strip()[:400].partition("\n")[0]
    if findings.http_status:
        return Failure((_http_mark(findings.http_status, call),), one_line(line, 200))
    subject = call.path if call.kind in (CallKind.READ, CallKind.SEARCH) else call.tool
    return Failure((f"{subject[:300]}: {fingerprint(line)}",), one_line(line, 200) or f"{call.tool} failed")


def failed_command(call: Call, use: ShellUse, outcome: Outcome, output: str, findings: Findings) -> Failure | None:
    flagged = outcome is Outcome.ERROR
    if tests := findings.tests or (findings.headings if flagged or findings.failed or findings.epilogue else []):
        return _failed_tests(tests, output, findings)
    if is_pending(use, output, findings) or (findings.passed and not (flagged or findings.failed or findings.epilogue)):
        return None
    if findings.http_status and (flagged or findings.errors or _is_request(call, output)):
        return Failure((_http_mark(findings.http_status, call),), one_line(findings.http_line, 200))
    if findings.errors:
        return _failed_with(findings.errors, output)
    if flagged or findings.failed or findings.epilogue:
        return _failed_somehow(call, use, output, findings)
    return None


def failed_look(call: Call, use: ShellUse, outcome: Outcome, output: str, findings: Findings) -> Failure | None:
    """A command that only shows things fails by its own complaint, never by what it shows."""
    flagged = outcome is Outcome.ERROR
    speakers = (*(f"{name.split()[0]}:" for name in use.programs if name), "bash:", "/bin/", "sh:", "zsh:", "fatal:")
    complaints = [line for line in findings.errors if line.startswith(speakers)]
    if is_pending(use, output, findings):
        return None
    if complaints and (flagged or output.lstrip().startswith(complaints[0])):
        return _failed_with(complaints, "")
    if flagged and findings.http_status and "gh api" in use.programs:
        return Failure((_http_mark(findings.http_status, call),), one_line(findings.http_line, 200))
    if flagged and use.programs.isdisjoint(SEARCHES) and (output.strip() or not use.paced):
        return _failed_somehow(call, use, output, findings)
    return None


def is_pending(use: ShellUse, output: str, findings: Findings) -> bool:
    if len(output) > SHORT_OUTPUT * 4 or findings.failed or use.written:
        return False
    if use.paced and len(use.checks) <= 1 and (not output.strip() or NOT_UP_YET.search(output)):
        return True
    return (use.paced or not findings.errors) and PENDING.search(output) is not None


def _is_request(call: Call, output: str) -> bool:
    return len(output) < 200 or (len(output) < SHORT_OUTPUT and URL.search(call.command[:SHORT_OUTPUT]) is not None)


def _http_mark(status: str, call: Call) -> str:
    """A refusal is the host's, however the request is worded. "Not found" is about one address."""
    url = URL.search((call.command or call.arguments)[:SHORT_OUTPUT])
    if status == "404":
        return f"HTTP 404 {url[0] if url else hash(call.arguments or call.command)}"
    return f"HTTP {status} {url[1] if url else ''}"


def _failed_tests(printed: list[str], output: str, findings: Findings) -> Failure:
    tests = {f"test {_test_name(test)}": test for test in printed[: MOST_MARKS * 4]}
    marks = tuple(tests)[:MOST_MARKS]
    expectation = None if findings.errors else EXPECTATION.search(output)
    line = findings.errors[0].removeprefix("E ") if findings.errors else expectation[0] if expectation else ""
    size = max(len(set(printed)), findings.failed)
    return Failure(marks, one_line(line, 200), tuple(tests[mark] for mark in marks), size, _source_files(output))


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
    files = _source_files(output)
    marks = tuple(dict.fromkeys(_error_mark(line, files) for line in lines))
    headline = lines[-1] if is_traceback else lines[0]
    return Failure(marks, one_line(headline, 200), size=len(errors), files=files)


def _error_mark(line: str, files: tuple[str, ...]) -> str:
    """Python stops at a file's first syntax error, so the next one there means that the file still does not parse."""
    if files and files[-1].endswith(".py") and BROKEN_SYNTAX.match(line):
        return f"syntax {file_name(files[-1])}"
    return fingerprint(line)


def _with_context(line: str, output: str) -> str:
    """A bare "AssertionError" is told from the next by the source line above it."""
    bare = line.removeprefix("E ").strip()
    if " " in bare:
        return bare
    above = output[: max(output.rfind(line), 0)][-600:].split("\n")
    source = next((text.strip() for text in reversed(above) if text.strip(" ^~\r")), "")
    return f"{bare}: {source}" if source else bare


def _failed_somehow(call: Call, use: ShellUse, output: str, findings: Findings) -> Failure:
    """No known error line: the end of the output stands for it."""
    lines = [line.strip() for line in output[-SHORT_OUTPUT:].split("\n") if line.strip()]
    last = lines[-1][:300] if lines else ""
    if len(lines) == 1 and len(last) >= TELLING_LINE and not findings.epilogue:
        return Failure((fingerprint(last),), one_line(last, 200))
    runners = " ".join(check.runner for check in use.checks) if lines and use.checks else call.command[:300]
    mark = f"{runners}: {hash(fingerprint(' '.join(lines[-8:])))}"
    line = one_line(last, 200) or "it exits with an error and prints nothing"
    return Failure((mark,), line, size=max(findings.failed, 1), files=_source_files(output))


def _source_files(output: str) -> tuple[str, ...]:
    paths = [quoted or bare for quoted, bare in SOURCE_FILE.findall(both_ends(output, 6000))]
    own = [path for path in paths if not any(part in path for part in NOT_THE_PROJECT)]
    return tuple(reversed(dict.fromkeys(reversed(own))))[-5:]
