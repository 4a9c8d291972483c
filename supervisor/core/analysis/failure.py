"""Whether a step went wrong, and by what two failures are the same."""

from typing import NamedTuple

from supervisor.core.analysis.commands import POLLS, URL_HOST, CommandUse
from supervisor.core.analysis.fingerprint import Location, fingerprint, innermost_location, without_noise
from supervisor.core.analysis.runners import EPILOGUE, Findings
from supervisor.core.analysis.switches import Sign
from supervisor.core.events import CUT_MARK, CallKind, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.core.text import file_name, one_line

MOST_FINGERPRINTS = 50
SHORT_OUTPUT = 2000
LAST_LINES = 2
NO_OUTPUT = "it exits with an error and prints nothing"

# "10:02 the database is locked, so the import failed"
COMPLAINT = pattern(r"(?i)err(?:or|!)|fail|fatal|denied|refused|cannot|unable to|invalid|timed out|conflict|abort")
# What an MCP tool says when it sets no error flag: "Error: no such page", '{"error": "401 Unauthorized"}'
ERROR_REPLY = pattern(r'Error: |\{\s{0,9}"error": ?(?:"[^"]|\{\s{0,9}")')
# A refusal with no status line: "401" from `curl -w`, "Bad credentials"
BARE_STATUS = pattern(r"(?i)^(40[13]|429|50\d)$|unauthori[sz]ed|bad credentials|invalid (?:api.key|token)")
# The values in a test's error, which each attempt may change: 3 and 'a' in "assert 3 == 'a'"
VALUE = pattern(r"""\d+|'[^']*'|"[^"]*"|(?<=assert ).*""")


class Failure(NamedTuple):
    """A step that went wrong."""

    sign: Sign
    errors: frozenset[str]
    """The fingerprints of its error lines."""
    lines: tuple[str, ...]
    """Those lines as they were printed, the most telling first."""
    tests: tuple[str, ...] = ()
    size: int = 1
    """How many tests or errors, by the runner's own count where it gives one."""
    location: Location = Location()
    edited_file: str = ""
    """The file of an edit that did not apply."""

    @property
    def subjects(self) -> tuple[str, ...]:
        """What the user ignores when they ignore this failure."""
        return self.tests or tuple(sorted(self.errors))

    @property
    def name(self) -> str:
        if self.edited_file:
            return f"the edit to {file_name(self.edited_file)}"
        return one_line((*self.tests, *self.lines, "the check")[0], 60)


def failed_tool(step: Step, output: str) -> Failure | None:
    """A refused call, or a tool other than the shell. Its message seldom names what was asked for, so we add that."""
    call = step.call
    replies_error = call.kind is CallKind.OTHER and len(output) < SHORT_OUTPUT and ERROR_REPLY.match(output)
    if not (step.denied or replies_error or step.outcome is Outcome.ERROR):
        return None
    line = one_line(output, 200) or f"{call.tool} failed"
    if step.denied:
        return Failure(Sign.REFUSED_CALL, frozenset({fingerprint(line)}), (line,))
    if call.kind in (CallKind.EDIT, CallKind.WRITE):
        return failed_edit(call.path or "a file", (line,))
    asked_for = "".join(URL_HOST.findall(call.command)[:1]) or (call.path if call.kind is not CallKind.OTHER else "")
    sign = Sign.ERROR_FLAG if step.outcome is Outcome.ERROR else Sign.PRINTED_ERROR
    return Failure(sign, frozenset({f"{call.tool} {asked_for}: {fingerprint(line)}"}), (line,))


def failed_edit(path: str, lines: tuple[str, ...]) -> Failure:
    return Failure(Sign.ERROR_FLAG, frozenset({f"edit {path}"}), lines, edited_file=path)


def failed_run(step: Step, use: CommandUse, output: str, findings: Findings) -> Failure | None:
    """A command that tries something out."""
    flagged = step.outcome is Outcome.ERROR
    says_so = flagged or bool(findings.failed or findings.epilogue)
    sign = Sign.ERROR_FLAG if flagged else Sign.PRINTED_ERROR
    if tests := findings.tests or (findings.headings if says_so else []):
        return _failed_tests(sign, tests, output, findings)
    if findings.passed and not says_so:
        return None
    if refused := _failed_request(step, output, findings):
        return refused
    exited_well = step.outcome is Outcome.OK and not use.is_filtered
    if not says_so and (step.running or (exited_well and not _ends_with(output, findings.errors))):
        return None  # It printed an error and went on to succeed, or may yet.
    if errors := findings.errors or (findings.warnings if says_so else []):
        size = findings.failed or findings.error_total or len(errors)
        return _failed_with(sign, errors, output)._replace(size=size, location=innermost_location(output))
    found_nothing = use.ends_in_search and not COMPLAINT.search(output)
    if not says_so or found_nothing or (use.logs and not output):
        return None
    return _failed_somehow(sign, use, output)._replace(size=findings.failed or 1)


def failed_look(step: Step, use: CommandUse, output: str, findings: Findings) -> Failure | None:
    """A command that only shows things fails by its own complaint, never by what it shows."""
    flagged = step.outcome is Outcome.ERROR
    speakers = (*(f"{name.split()[0]}:" for name in use.programs if name), "bash:", "/bin/", "sh:", "zsh:", "fatal:")
    complaints = [line for line in findings.errors if line.startswith(speakers)]
    if complaints and (flagged or output.lstrip().startswith(complaints[0])):
        return _failed_with(Sign.ERROR_FLAG if flagged else Sign.PRINTED_ERROR, complaints, "")
    if flagged and not use.ends_in_search and (findings.http_status or POLLS.isdisjoint(use.programs)):
        return _failed_somehow(Sign.ERROR_FLAG, use, output)
    return None


def _failed_with(sign: Sign, errors: list[str], output: str) -> Failure:
    if "Traceback (most recent" in output:
        errors = errors[::-1]
    lines = {fingerprint(line): one_line(line, 200) for line in errors[:MOST_FINGERPRINTS]}
    return Failure(sign, frozenset(lines), tuple(lines.values())[:5])


def _failed_tests(sign: Sign, printed: list[str], output: str, findings: Findings) -> Failure:
    parents = {test.rpartition("/")[0] for test in printed}  # go names a subtest's parent too.
    tests = tuple(dict.fromkeys(_test_name(test) for test in printed[:MOST_FINGERPRINTS] if test not in parents))
    whole_lines = [line for line in findings.errors if not line.endswith("...")]
    failure = _failed_with(sign, whole_lines, "")
    errors = frozenset(VALUE.sub("#", error) for error in failure.errors)
    size = max(len(tests), findings.failed)
    return failure._replace(errors=errors, tests=tests, size=size, location=innermost_location(output))


def _test_name(test: str) -> str:
    """One name however the run was started: "tests/a.py::Sums::test_x" is "Sums.test_x" in pytest's headings."""
    if ".py::" in test:
        return without_noise(test.partition(".py::")[2].replace("::", "."))
    name, bracket, where = test.partition(" (")
    if bracket and name.isidentifier() and where.endswith(")"):
        return f"{where[:-1].removesuffix('.' + name).rpartition('.')[2]}.{name}"
    return without_noise(test)


def _failed_request(step: Step, output: str, findings: Findings) -> Failure | None:
    """`curl` exits 0 whatever the status. A refusal is the host's, however the request is worded."""
    host = URL_HOST.search(step.call.command[:SHORT_OUTPUT])
    if not host or len(output) > SHORT_OUTPUT:
        return None
    bare = BARE_STATUS.search(output.strip()) if len(output) < 300 else None
    if not (status := findings.http_status or (bare and (bare[1] or "401"))):
        return None
    where = step.call.command[:300] if status in ("400", "404", "422") else host[1]
    return Failure(Sign.HTTP_STATUS, frozenset({f"HTTP {status} {where}"}), (one_line(output, 200),))


def _ends_with(output: str, errors: list[str]) -> bool:
    last_lines = "".join(output.rsplit("\n", LAST_LINES)[-LAST_LINES:])
    return bool(errors) and errors[-1].removeprefix("Error: ")[:100] in last_lines


def _failed_somehow(sign: Sign, use: CommandUse, output: str) -> Failure:
    """With no known error line, those that sound like one stand for it, or else the end of the output."""
    if not output:
        return Failure(sign, frozenset({f"{use.checks[-1:] or use.programs} prints nothing"}), (NO_OUTPUT,))
    end = output.rpartition(CUT_MARK.rstrip())[2][-SHORT_OUTPUT:]  # Empty if the end was cut off.
    lines = [line.strip()[:300] for line in end.split("\n") if line.strip()]
    lines = [line for line in lines if not EPILOGUE.match(line)] or lines
    complaints = [line for line in lines if COMPLAINT.search(line)]
    if len(complaints) == 1 and use.is_checker:  # It may be a heading, with the particulars below it.
        complaints += [line for line in lines[lines.index(complaints[0]) + 1 :] if " " in line][-1:]
    return _failed_with(sign, complaints or lines[-3:], "")
