"""Decides whether a step went wrong, and gives each failure the fingerprints by which it is known again."""

from typing import NamedTuple

from supervisor.core.analysis.commands import POLLS, URL_HOST, CommandUse
from supervisor.core.analysis.fingerprint import Location, fingerprint, innermost_location, without_noise
from supervisor.core.analysis.runners import EPILOGUE, Findings, scan
from supervisor.core.analysis.switches import Sign
from supervisor.core.events import CUT_MARK, Call, CallKind, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.core.text import file_name, one_line

MOST_FINGERPRINTS = 50
SHORT_OUTPUT = 2000
LAST_LINES = 2
SHELL_PREFIXES = ("bash:", "/bin/", "sh:", "zsh:", "fatal:")
BAD_REQUEST_STATUSES = ("400", "404", "422")
ACCESS_DENIED = ("HTTP 401", "HTTP 403")
NO_OUTPUT = "it exits with an error and prints nothing"

# "10:02 the database is locked, so the import failed"
COMPLAINT = pattern(r"(?i)err(?:or|!)|fail|fatal|denied|refused|cannot|unable to|invalid|timed out|conflict|abort")
# What an MCP tool says when it sets no error flag: "Error: no such page", '{"error": "401 Unauthorized"}'
ERROR_REPLY = pattern(r'Error: |\{\s{0,9}"error": ?(?:"[^"]|\{\s{0,9}")')
# A refusal with no status line: "401" from `curl -w`, "Bad credentials"
BARE_STATUS = pattern(r"(?i)^(40[13]|429|50\d)$|unauthori[sz]ed|bad credentials|invalid (?:api.key|token)")
# The program could not start its work: "review: command not found", "API_KEY is not set", "Please log in"
CANNOT_RUN = pattern(
    r"(?i)command not found|: not found$|not (?:set|installed|configured|logged in|signed in|authenticated)"
    r"|\b(?:log|sign) ?in\b|api[ _-]?key|credentials|licen[sc]e|quota|unauthori[sz]ed"
    r"|(?:missing|no|expired|invalid) (?:\w+[ _])?token|token (?:is |has )?(?:missing|expired|required)"
)
# The values in a test's error, which each attempt may change: 3 and 'a' in "assert 3 == 'a'"
VALUE = pattern(r"""\d+|'[^']*'|"[^"]*"|(?<=assert ).*""")


class Failure(NamedTuple):
    """Describes how a step went wrong."""

    sign: Sign
    errors: frozenset[str]
    """These are the fingerprints of its error lines."""
    lines: tuple[str, ...]
    """These are its error lines as they were printed, the most telling first."""
    tests: tuple[str, ...] = ()
    size: int = 1
    """It has this many failing tests or errors, by the runner's own count where that gives one."""
    is_total: bool = False
    """The size is the runner's own count, which no filter changes."""
    location: Location = Location()
    edited_file: str = ""
    """If the failure is an edit that did not apply, this is its file."""

    @property
    def subjects(self) -> tuple[str, ...]:
        """Gives the tests or errors that the user ignores when they ignore this failure."""
        return self.tests or tuple(sorted(self.errors))

    @property
    def cannot_run(self) -> bool:
        """Says whether a program lacks something that it needs from the machine or the user, and not from the code."""
        return not (self.tests or self.location.path) and any(map(CANNOT_RUN.search, self.lines))

    @property
    def denies_access(self) -> bool:
        return self.sign is Sign.HTTP_STATUS and any(error.startswith(ACCESS_DENIED) for error in self.errors)

    @property
    def name(self) -> str:
        if self.edited_file:
            return f"the edit to {file_name(self.edited_file)}"
        return one_line((*self.tests, *self.lines, "the check")[0], 60)


def failed_tool(step: Step) -> Failure | None:
    """Gives the failure, if any, of a refused call or of a tool other than the shell."""
    call = step.call
    if not (step.denied or step.outcome is Outcome.ERROR or _replies_with_error(step)):
        return None
    line = one_line(step.output, 200) or f"{call.tool} failed"
    if step.denied:
        return Failure(Sign.REFUSED_CALL, frozenset({fingerprint(line)}), (line,))
    if call.kind in (CallKind.EDIT, CallKind.WRITE):
        return failed_edit(call.path or "a file", (line,))
    # A tool's message seldom names what was asked for, so the fingerprint adds that.
    error = f"{call.tool} {_asked_for(call)}: {fingerprint(line)}"
    return Failure(_sign_of(step), frozenset({error}), (line,))


def failed_edit(path: str, lines: tuple[str, ...]) -> Failure:
    """Makes the failure of an edit that did not apply. All those of one file are the same failure."""
    return Failure(Sign.ERROR_FLAG, frozenset({f"edit {path}"}), lines, edited_file=path)


def failed_run(step: Step, use: CommandUse, output: str, findings: Findings) -> Failure | None:
    """Gives the failure, if any, of a command that tries something out."""
    if findings.tests:
        return _failed_tests(_sign_of(step), findings.tests, output, findings)
    # A program that exits with 0 and checks nothing may be showing the failure of another.
    only_shows = step.outcome is Outcome.OK and len(use.programs) == 1 and not use.is_checker
    if step.outcome is Outcome.ERROR or findings.failed or (findings.epilogue and not only_shows):
        return _declared_failure(step, use, output, findings)
    return _undeclared_failure(step, use, output, findings)


def failed_look(step: Step, use: CommandUse, output: str) -> Failure | None:
    """Gives the failure, if any, of a command that only shows things. An error in what it shows is not its own."""
    own_prefixes = tuple(f"{name.split()[0]}:" for name in use.programs if name) + SHELL_PREFIXES
    if step.outcome is not Outcome.ERROR and not output.lstrip().startswith(own_prefixes):
        return None
    findings = scan(output)
    complaints = [line for line in findings.errors if line.startswith(own_prefixes)]
    if step.outcome is not Outcome.ERROR:
        if complaints and output.lstrip().startswith(complaints[0]):
            return _failed_with(Sign.PRINTED_ERROR, complaints)
        return None
    if complaints:
        return _failed_with(Sign.ERROR_FLAG, complaints)
    if use.ends_in_search:
        return None  # It found nothing.
    if not POLLS.isdisjoint(use.programs) and not findings.http_status:
        return None  # A status command's exit status is about what it watches.
    return _failed_somehow(Sign.ERROR_FLAG, use, output)


def _sign_of(step: Step) -> Sign:
    return Sign.ERROR_FLAG if step.outcome is Outcome.ERROR else Sign.PRINTED_ERROR


def _replies_with_error(step: Step) -> bool:
    if step.call.kind is not CallKind.OTHER or len(step.output) >= SHORT_OUTPUT:
        return False
    return bool(ERROR_REPLY.match(step.output))


def _asked_for(call: Call) -> str:
    """Gives the host or the file that a call is about, where that is known."""
    if host := URL_HOST.search(call.command):
        return host[1]
    return "" if call.kind is CallKind.OTHER else call.path


def _declared_failure(step: Step, use: CommandUse, output: str, findings: Findings) -> Failure | None:
    """Finds what went wrong in a run whose exit status or summary says that it failed."""
    sign = _sign_of(step)
    if findings.headings:
        return _failed_tests(sign, findings.headings, output, findings)
    if refusal := _failed_request(step, output, findings):
        return refusal
    if errors := findings.errors or findings.warnings:
        return _printed_errors(sign, errors, output, findings)
    if use.ends_in_search and not COMPLAINT.search(output):
        return None  # The search at its end found nothing.
    if use.logs and not output:
        return None  # The error is in its log, and counts when that is read.
    return _failed_somehow(sign, use, output)._replace(size=findings.failed or 1, is_total=findings.failed > 0)


def _undeclared_failure(step: Step, use: CommandUse, output: str, findings: Findings) -> Failure | None:
    """Looks for a failure in a run that does not say that it failed, as it cannot from behind `| tail`."""
    if findings.passed:
        return None
    if refusal := _failed_request(step, output, findings):
        return refusal
    if not findings.errors:
        return None
    if step.running:
        return None  # It may yet succeed.
    exited_well = step.outcome is Outcome.OK and not use.is_filtered
    if exited_well and not _ends_with(output, findings.errors[-1]):
        return None  # It printed an error and went on to succeed.
    return _printed_errors(Sign.PRINTED_ERROR, findings.errors, output, findings)


def _failed_with(sign: Sign, errors: list[str]) -> Failure:
    lines = {fingerprint(line): one_line(line, 200) for line in errors[:MOST_FINGERPRINTS]}
    return Failure(sign, frozenset(lines), tuple(lines.values())[:5])


def _printed_errors(sign: Sign, errors: list[str], output: str, findings: Findings) -> Failure:
    if "Traceback (most recent" in output:
        errors = errors[::-1]  # Python prints the most telling error last.
    total = findings.failed or findings.error_total
    failure = _failed_with(sign, errors)
    return failure._replace(size=total or len(errors), is_total=total > 0, location=innermost_location(output))


def _failed_tests(sign: Sign, printed_names: list[str], output: str, findings: Findings) -> Failure:
    parents = {name.rpartition("/")[0] for name in printed_names}  # go names a subtest's parent too.
    leaves = [name for name in printed_names[:MOST_FINGERPRINTS] if name not in parents]
    tests = tuple(dict.fromkeys(map(_test_name, leaves)))
    whole_lines = [line for line in findings.errors if not line.endswith("...")]
    failure = _failed_with(sign, whole_lines)
    return failure._replace(
        errors=frozenset(VALUE.sub("#", error) for error in failure.errors),
        tests=tests,
        size=max(len(tests), findings.failed),
        is_total=findings.failed > 0,
        location=innermost_location(output),
    )


def _test_name(printed: str) -> str:
    """Gives a test one name, however the run was started.

    Both pytest's "tests/a.py::Sums::test_x" and unittest's "test_x (tests.a.Sums.test_x)" become "Sums.test_x".
    """
    if ".py::" in printed:
        return without_noise(printed.partition(".py::")[2].replace("::", "."))
    method, _, owner = printed.partition(" (")
    if method.isidentifier() and owner.endswith(")"):
        class_name = owner[:-1].removesuffix(f".{method}").rpartition(".")[2]
        return f"{class_name}.{method}"
    return without_noise(printed)


def _failed_request(step: Step, output: str, findings: Findings) -> Failure | None:
    """Gives the failure of an HTTP request that was refused, since `curl` exits with 0 whatever the status."""
    host = URL_HOST.search(step.call.command[:SHORT_OUTPUT])
    if not host or len(output) > SHORT_OUTPUT:
        return None
    status = findings.http_status or _bare_status(output)
    if not status:
        return None
    # Any other refusal is the host's, and stays the same failure however the request is worded.
    subject = step.call.command[:300] if status in BAD_REQUEST_STATUSES else host[1]
    return Failure(Sign.HTTP_STATUS, frozenset({f"HTTP {status} {subject}"}), (one_line(output, 200),))


def _bare_status(output: str) -> str:
    """Gives the HTTP status that a short refusal with no status line amounts to."""
    if len(output) >= 300:
        return ""
    if refusal := BARE_STATUS.search(output.strip()):
        return refusal[1] or "401"
    return ""


def _ends_with(output: str, error: str) -> bool:
    last_lines = "".join(output.rsplit("\n", LAST_LINES)[-LAST_LINES:])
    return error.removeprefix("Error: ")[:100] in last_lines


def _failed_somehow(sign: Sign, use: CommandUse, output: str) -> Failure:
    """Makes a failure with no known error line out of the lines that sound like one, or else out of the last lines."""
    if not output:
        return Failure(sign, frozenset({f"{use.checks[-1:] or use.programs} prints nothing"}), (NO_OUTPUT,))
    end = output.rpartition(CUT_MARK.rstrip())[2][-SHORT_OUTPUT:]  # It is empty if the end was cut off.
    lines = [line.strip()[:300] for line in end.split("\n") if line.strip()]
    lines = [line for line in lines if not EPILOGUE.match(line)] or lines
    complaints = list(filter(COMPLAINT.search, lines))
    if len(complaints) == 1 and use.is_checker:  # It may be a heading, with the particulars below it.
        below = lines[lines.index(complaints[0]) + 1 :]
        complaints += [line for line in below if " " in line][-1:]
    return _failed_with(sign, complaints or lines[-3:])
