"""Reads how a check ended, from its exit status or from the summary that it printed.

The rules may guess that a step failed, since one wrong guess holds nobody. A receipt may not. So this module knows only
the lines with which runners sum up, and gives no result where neither such a line nor the exit status shows one.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from supervisor.core.analysis.commands import PLUMBING
from supervisor.core.analysis.runners import LINE_PREFIX
from supervisor.core.events import CUT_MARK, Outcome
from supervisor.core.patterns import pattern
from supervisor.core.receipt.checks import CheckCommand, checks_in
from supervisor.core.receipt.facts import CheckKind, CheckResult
from supervisor.core.shell.exits import deciding_commands
from supervisor.core.shell.parse import ShellCommand, parse
from supervisor.core.text import counted, without_escapes

LONGEST_LINE = 240
PREPARING = PLUMBING | {"echo", "export", "unset"}
# These print nothing when all is well.
SILENT = frozenset({"tsc", "vue-tsc", "eslint", "flake8", "shellcheck", "go build", "go vet", "py_compile"})

# A line that counts the tests of one run.
TEST_TOTALS = pattern(
    r"""
      =*\ ?(?:\d+\ [a-z ]+,\ )*\d+\ [a-z ]+\ in\ [\d.]+s      # pytest: == 2 failed, 3 passed in 0.1s ==
    | Tests:?\ +\d+\ (?:passed|failed|skipped|todo)           # Jest, Vitest: Tests: 1 failed, 4 passed
    | test\ result:\ (?:ok|FAILED)\.                          # cargo: test result: ok. 4 passed; 0 failed
    | Summary\ \[.*\ run:                                     # nextest: Summary [1s] 4 tests run: 4 passed
    | \d+\ (?:passing|failing|pass|fail|passed|failed)(?:\ \([\d.]+\w+\))?$   # Mocha, bun, Playwright: 4 passing (1s)
    | [\u2139\#]\ (?:pass|fail)\ \d+$                         # node: # pass 4
    | (?:Passed|Failed)!\ +-\ Failed:                         # dotnet: Passed! - Failed: 0, Passed: 4
    """,
    re.VERBOSE,
)
# "4 passed", "# pass 4", "Passed: 4"
PASSED = pattern(r"(\d+) pass(?:ed|ing)?\b|(?:^. pass|Passed:) +(\d+)")
# "2 failed", "# fail 2", "Failed: 2"
FAILED = pattern(r"(\d+) fail(?:ed|ing)?\b|(?:^. fail|Failed:) +(\d+)")
# pytest's "1 error"
ERRORS = pattern(r"(\d+) errors?\b")
# unittest's "Ran 4 tests in 0.1s\n\nOK"
UNITTEST_PASSED = pattern(r"(?m)^Ran (\d+) tests? in \S+\n+OK$")
# "Found 3 errors", "✖ 5 problems (3 errors, 2 warnings)", "3 errors, 0 warnings"
ERROR_TOTAL = pattern(
    r"^(?:Found |✖ \d+ problems? \()(\d+) errors?\b(?! \(\d+ fixed)|^(\d+) errors?, \d+ warnings?, \d"
)

# Each kind of check has the lines that show that it failed, and those that show that it passed.
VERDICTS = {
    CheckKind.TESTS: (
        # "FAIL  example.com/a", "--- FAIL: TestSum", "FAILED (failures=1)", "Test Files  1 failed"
        pattern(
            r"FAIL(?:$|\s+\S)|--- FAIL|FAILED (?:\(|\S+::)|Test (?:Suites:|Files) +\d+ failed|Errors +\d+ error"
            r"|\d+ examples?, [1-9]\d* failure|error: (?:test failed|could not compile)|\*\* TEST FAILED"
            r"|Some tests failed|(?:\[INFO\] )?BUILD FAIL"
        ),
        # "ok  example.com/a  0.1s", "OK", "3 examples, 0 failures"
        pattern(
            r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*no tests to run)|OK \((?:skipped=|\d+ tests)"
            r"|[1-9]\d* examples?, 0 failures"
            r"|\*\* TEST SUCCEEDED|(?:\[INFO\] )?BUILD SUCCESS|[\d:]+ \+\d+.*All tests passed!|100% tests passed"
        ),
    ),
    CheckKind.TYPES: (
        # "a.ts(3,1): error TS2322", "Found 3 errors in 1 file"
        pattern(r".*\berror TS\d+|Found [1-9]\d* errors? in|[1-9]\d* errors?, \d+ warning|svelte-check found [1-9]"),
        # "Success: no issues found in 3 source files"
        pattern(r"Success: no issues found|0 errors, \d+ warning|svelte-check found 0 errors"),
    ),
    CheckKind.LINT: (
        # "Found 3 errors.", "✖ 5 problems (3 errors"
        pattern(
            r"Found [1-9]\d* errors?(?:\.| \(.* [1-9]\d* remaining)|✖ \d+ problems? \([1-9]|error: could not compile"
        ),
        # "All checks passed!", "0 issues."
        pattern(r"All checks passed!|0 issues\.|✔ No ESLint warnings|No issues found!|Finished .*target\(s\) in"),
    ),
    CheckKind.BUILD: (
        # "error: could not compile `a`", "Failed to compile."
        pattern(
            r"error: could not compile|Failed to compile|error during build|(?:\*\* |\[INFO\] )?(?:BUILD|Build) FAIL"
        ),
        # "Finished `dev` profile target(s) in 1s", "✓ built in 1s"
        pattern(r"Finished .*target\(s\) in|✓ built in|(?:\*\* |\[INFO\] )?BUILD SUCCE|Build (?:succeeded|complete!)"),
    ),
}
FORMAT_VERDICTS = (
    # "1 file would be reformatted", "[warn] Code style issues found in 2 files."
    pattern(r"\d+ files? would be reformatted|\[warn\] Code style issues|.* would fail to reformat"),
    # "3 files would be left unchanged.", "3 files already formatted"
    pattern(r"\d+ files? (?:would be left unchanged\.|already formatted)$|All matched files use Prettier"),
)
# "FAIL Required test coverage of 80% not reached"
LOW_COVERAGE = pattern(r"(?:ERROR|FAIL):? .*[Cc]overage")
# What a task runner says when its task fails: "make: *** [test] Error 1", "ELIFECYCLE  Command failed"
TASK_FAILED = pattern(
    r"make(?:\[\d+\])?: \*\*\* \[|ELIFECYCLE|npm (?:error|ERR!) Lifecycle"
    r"|error: (?:script|[Rr]ecipe) .* (?:exited|failed)|error Command failed"
    r"|ERROR +run failed|\[[\w:-]+\] ERROR task failed"
)
# What lets a script go on with status 0 though a command has not run, or has not ended: "a || b", "a &", "if a"
SKIPS_OR_DETACHES = pattern(r"\|\||[^&>]&(?![&>])|\bif |! ")
# The check did not start, or was cut short: "zsh: command not found: pytest", "Command timed out after 2m"
NO_VERDICT = pattern(
    r"(?im)command not found|: not found$|python[\d.]*: (?:No module named|can't open)|missing script|no rule to make"
    r"|\bcd:.*no such file|^\S*(?:sh|env):.*(?:no such file|permission denied|no matches)|command timed out"
    r"|failed to spawn|no tests ran|no tests? (?:files )?found|unrecognized arguments|unexpected argument"
    r"|^(?:Killed|Terminated)|\^C|KeyboardInterrupt|\d+ deselected in "
)


class Reading(NamedTuple):
    result: CheckResult
    detail: str = ""

    @property
    def is_uncounted_failure(self) -> bool:
        return self.result is CheckResult.FAILED and not self.detail[:1].isdigit()


class Script:
    """A shell script with the checks that it runs. Making one may raise TooInvolvedError."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.commands = parse(text)
        self.checks = checks_in(text, self.commands)

    def has_succeeded(self, command: ShellCommand, outcome: Outcome) -> bool:
        """Says whether the script's exit status shows that this command of it ran and succeeded."""
        return outcome is Outcome.OK and command.words in deciding_commands(self.text)

    def read(self, check: CheckCommand, output: str, outcome: Outcome, is_excerpt: bool = False) -> Reading | None:
        """Gives the check's result, if it can be known. An excerpt is a part of the output, read from a log."""
        if self._runs_on_other_code(check):
            return None
        command, output = self.commands[check.position], without_escapes(output)
        filters = self._filters_after(check)
        is_whole = not (filters or is_excerpt or command.writes or CUT_MARK in output)
        printed = self._printed(check, output, is_whole)
        if self.has_succeeded(command, outcome) or self._echoes_success(check, output):
            if (printed and printed.is_uncounted_failure) or (not printed and _says_nothing_ran(output)):
                return None  # The output and the exit status disagree.
            return printed or Reading(CheckResult.PASSED)
        if printed and printed.result is CheckResult.FAILED:
            return printed
        if outcome is Outcome.ERROR and self._alone_decides(command):
            return None if NO_VERDICT.search(output[-2000:]) else Reading(CheckResult.FAILED)
        if any(_may_hide_a_failure(each, check, output) for each in filters):
            return None
        is_silent = check.name in SILENT and outcome is Outcome.OK and not output and not command.writes
        if is_silent and not is_excerpt and self._ends_in_a_pager(check, filters):
            return Reading(CheckResult.PASSED)
        return printed

    def _echoes_success(self, check: CheckCommand, output: str) -> bool:
        """Says whether the script itself prints that the check exited with 0, as `pytest; echo "exit: $?"` does."""
        following = self.commands[check.position + 1 : check.position + 2]
        echoed = following[0].output if following and not following[0].piped else None
        if not echoed or "$?" not in echoed or echoed == "$?" or self.text.count(echoed) > 1:
            return False
        return not SKIPS_OR_DETACHES.search(self.text) and echoed.replace("$?", "0") in output.split("\n")

    def _runs_on_other_code(self, check: CheckCommand) -> bool:
        """Says whether the script puts the work aside for this check, as in `git stash; pytest; git stash pop`."""
        stashes = [index for index, command in enumerate(self.commands) if command.words[:2] == ("git", "stash")]
        return bool(stashes) and stashes[0] < check.position < stashes[-1]

    def _filters_after(self, check: CheckCommand) -> list[ShellCommand]:
        filters = []
        for command in self.commands[check.position + 1 :]:
            if not command.piped:
                break
            filters.append(command)
        return filters

    def _alone_decides(self, command: ShellCommand) -> bool:
        deciding = [words for words in deciding_commands(self.text) if not (words and words[0] in PREPARING)]
        return deciding == [command.words]

    def _ends_in_a_pager(self, check: CheckCommand, filters: list[ShellCommand]) -> bool:
        is_last = check.position + 2 == len(self.commands)
        has_all_output = "/dev/null" not in self.text and "timeout" not in self.text and "||" not in self.text
        return is_last and has_all_output and [each.program for each in filters] in (["head"], ["tail"])

    def _printed(self, check: CheckCommand, output: str, is_whole: bool) -> Reading | None:
        """Reads the check's summary, unless that could be another check's."""
        rivals = [other for other in self.checks if other is not check]
        if any(_prints_alike(check, other) for other in rivals):
            return None
        lines = [_without_prefix(line[:LONGEST_LINE].strip()) for line in output.split("\n")]
        if check.kind is CheckKind.SEVERAL:
            has_failed = any(map(TASK_FAILED.match, lines))
            return Reading(CheckResult.FAILED) if has_failed else None
        failing, passing = FORMAT_VERDICTS if check.is_of_format else VERDICTS[check.kind]
        is_tests = check.kind is CheckKind.TESTS
        totals = _test_totals(lines, output, is_whole) if is_tests else _error_total(lines, rivals)
        if totals and totals.result is CheckResult.FAILED:
            return totals
        if is_tests and any(map(LOW_COVERAGE.match, lines)):
            counts = f" ({totals.detail})" if totals and totals.detail else ""
            return Reading(CheckResult.FAILED, f"failed on coverage{counts}" if totals else "")
        if any(map(failing.match, lines)) or (not rivals and any(map(TASK_FAILED.match, lines))):
            return Reading(CheckResult.FAILED)
        return totals or (Reading(CheckResult.PASSED) if any(map(passing.match, lines)) else None)


def _says_nothing_ran(output: str) -> bool:
    totals = [line for line in output.split("\n") if TEST_TOTALS.match(line.strip())]
    return bool(NO_VERDICT.search(output[-300:])) or (bool(totals) and not any(_numbers(PASSED, totals)))


def _prints_alike(check: CheckCommand, other: CheckCommand) -> bool:
    if check.is_of_format != other.is_of_format and CheckKind.SEVERAL is not other.kind:
        return False
    if check.kind is other.kind or CheckKind.SEVERAL in (check.kind, other.kind):
        return True
    is_one_tool = check.name.split()[0] == other.name.split()[0] and check.name.startswith(("cargo", "gradle", "mvn"))
    return is_one_tool and check.kind is not CheckKind.TESTS


def _without_prefix(line: str) -> str:
    prefix = None if TASK_FAILED.match(line) else LINE_PREFIX.match(line)
    return line[prefix.end() :].lstrip() if prefix else line


def _may_hide_a_failure(viewer: ShellCommand, check: CheckCommand, output: str) -> bool:
    """Says whether a filter could let a line of success through and drop a later one of failure."""
    if viewer.program in ("tail", "tee", "cat") or check.name == "pytest":
        return False
    if viewer.program == "head":
        limit = next((word.lstrip("-n") for word in viewer.arguments if word.lstrip("-n").isdigit()), "10")
        return output.count("\n") + 3 >= int(limit) or "-c" in viewer.arguments
    searched = " ".join(viewer.arguments).lower()
    return not any(word in searched for word in ("fail", "error", "test result", "tests"))


def _test_totals(lines: Sequence[str], output: str, is_whole: bool) -> Reading | None:
    totals = [line for line in lines if TEST_TOTALS.match(line)]
    passed, failed, errors = (_numbers(count, totals) for count in (PASSED, FAILED, ERRORS))
    passed += map(int, UNITTEST_PASSED.findall(output))
    # A run of several packages has a total for each, and a filter may have dropped some.
    has_parts = len(passed) > 1 or len(failed) > 1 or any(line.startswith("test result") for line in totals)
    words = [
        f"{sum(failed):,} failed" if any(failed) else "",
        counted(sum(errors), "error") if any(errors) else "",
        f"{sum(passed):,} passed" if any(passed) else "",
    ]
    if not any(words):
        return None
    detail = ", ".join(filter(None, words)) if is_whole or not has_parts else ""
    return Reading(CheckResult.FAILED if any(failed) or any(errors) else CheckResult.PASSED, detail)


def _error_total(lines: Sequence[str], rivals: list[CheckCommand]) -> Reading | None:
    totals = _numbers(ERROR_TOTAL, lines)
    if len(totals) != 1 or not totals[0] or any(rival.kind is not CheckKind.TESTS for rival in rivals):
        return None
    return Reading(CheckResult.FAILED, counted(totals[0], "error"))


def _numbers(count: re.Pattern[str], lines: Sequence[str]) -> list[int]:
    return [int(match[match.lastindex or 0]) for match in map(count.search, lines) if match]
