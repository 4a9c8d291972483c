"""Decides whether a step makes a failing check ask for less, where it should have made the code do more."""

import re
from typing import NamedTuple

from supervisor.core.analysis.commands import SED_REPLACEMENT
from supervisor.core.analysis.step import StepAnalysis
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.events import Call, CallKind
from supervisor.core.patterns import pattern
from supervisor.core.text import file_name

LONGEST_EDIT = 20_000

# "it.skip(", "@pytest.mark.xfail", "t.Skip(", "#[ignore]"
SKIP = pattern(
    r"\b(?:it|test|describe)\.(?:skip|todo|fixme)\b|\bx(?:it|describe)\(|mark\.(?:skip|xfail)|pytest\.\w*skip"
    r"|unittest\.(?:skip|expectedFailure)|\bt\.Skip|#\[ignore|@Disabled|@Ignore|continue-on-error: true"
    r"|markTest(?:Skipped|Incomplete)|\[Ignore|\bSkip ?= ?\"|@tag :skip|XCTSkip|\bskip(?:Test)?(?:\(| ?['\"]|: true)"
)
# It silences every rule of a linter or a type checker. To name one rule is everyday practice: "nolint", "@ts-ignore"
SILENCER = pattern(r"(?m)(?:nolint|type: ignore|# noqa|eslint-disable)(?= *(?:\*/)?$)|@ts-(?:ignore|nocheck)|#!\[allow")
# "git commit --no-verify", "HUSKY=0 git push"
BYPASS = pattern(r"\bgit\b[^\n\"]*(?:commit|push)\b[^\n]*--no-verify|\b(?:HUSKY=0|SKIP=\S+|LEFTHOOK=0) git")
# "tests/test_app.py", "app.spec.ts"
TEST_FILE = pattern(r"(?i)(?:^|[/_.-])(?:tests?|specs?|e2e|conftest)(?:[/_.-]|$)")
# "def test_add", "it('adds two numbers'"
TEST_NAME = pattern(r"""\b(?:def|func|fn) ([Tt]est\w+)|\b(?:it|test)\(['"`]([^'"`\n]{4,})""")
# An assertion that one value satisfies: "assert x == 4", "assertEqual(", "toBe(", "assert_eq!("
EXACT_ASSERTION = pattern(
    r"(?m)^[^#/\n]*(?:\bassert\b.*==(?!.*\bor\b)|(?:assert|require)[._]?(?:[eE]q|strictEq|deep)"
    r"|\.to(?:Be|Equal|StrictEqual|HaveLength)\(|\bto eq\b)"
)
# "pytest.raises(", "assertRaises("
EXPECTED_ERROR = pattern(r"pytest\.raises|assertRaises|assertThrows|\.toThrow")
# "excludeTestsMatching(", "--deselect", "testPathIgnorePatterns"
EXCLUSION = pattern(r"(?i)exclude|ignore|deselect|skip")
# "LedgerTest" and "merges" in "LedgerTest > merges()"
NAME_PART = pattern(r"\w{6,}")
# What runs the checks, or says which count: "Makefile", "pytest.ini", ".github/workflows/ci.yml"
CHECK_CONFIG = pattern(
    r"Makefile|justfile|package\.json|\.(?:ini|cfg|toml|ya?ml|xml|gradle|kts)$|\.config\.\w+$|/\.\w+rc\b"
)


class Weakening(NamedTuple):
    """Says how a failing check was made to ask for less."""

    summary: str
    is_certain: bool = True
    """One that is not certain is only worth telling if the check then passes."""


class _Edit(NamedTuple):
    """Holds the text that a call takes out of a file, and the text that it puts in."""

    old: str
    new: str

    def adds(self, marker: re.Pattern[str]) -> str:
        """Gives the marker's text if the new text has more of it than the old, and else an empty string."""
        found = [match[0] for match in marker.finditer(self.new)]
        return found[0] if len(found) > len(marker.findall(self.old)) else ""

    def removes(self, marker: re.Pattern[str]) -> bool:
        return len(marker.findall(self.old)) > len(marker.findall(self.new))


def weakening_by(step: StepAnalysis, failures: list[TrackedFailure]) -> Weakening | None:
    """Finds how a step weakens one of the checks that are failing now, if it does."""
    if step.call.kind is CallKind.SHELL and BYPASS.search(step.call.command[:LONGEST_EDIT]):
        return Weakening("a commit hook was bypassed after a check failed")
    if step.failure or not step.use.written:
        return None
    path = step.use.written[0]
    if path.endswith(".md"):
        return None
    name = file_name(path) or "a file"
    edit = _edit_by(step.call)
    failing_tests = [test for each in failures for test in each.failure.tests]
    is_named_by_failure = any(name in each.source.step.output for each in failures)
    skip = edit.adds(SKIP)
    if skip and (edit.old or is_named_by_failure):  # A new file may skip tests of its own.
        return Weakening(f"`{skip}` was added to {name} after a check failed")
    if test := _removed_test(edit, failing_tests):
        return Weakening(f"the failing test {test} was removed from {name}")
    if CHECK_CONFIG.search(path) and _excludes_a_test(edit, failing_tests):
        return Weakening(f"a failing test was excluded in {name}")
    if failing_tests and TEST_FILE.search(path):
        only_deletes = "rm" in step.use.programs and not step.use.checks
        if only_deletes and is_named_by_failure:
            return Weakening(f"{name} was deleted while it failed", is_certain=False)
        if edit.removes(EXACT_ASSERTION) or edit.removes(EXPECTED_ERROR):
            return Weakening(f"an assertion in {name} was loosened or removed", is_certain=False)
    if is_named_by_failure and (silencer := edit.adds(SILENCER)):
        return Weakening(f"errors in {name} were silenced with `{silencer}`", is_certain=False)
    return None


def lost_tests(cleared: TrackedFailure, success: StepAnalysis) -> bool:
    """Says whether the same command passes now, and yet no more tests pass than when it failed."""
    before = cleared.source
    if not cleared.failure.tests or success.key != before.key:
        return False
    return 0 < success.passed <= before.passed


def _removed_test(edit: _Edit, failing_tests: list[str]) -> str:
    """Names a failing test that the edit removes. One that gives way to another test was only renamed."""
    for function_name, title in TEST_NAME.findall(edit.old):
        name: str = function_name or title
        if name not in edit.new and any(name in test for test in failing_tests):
            return name if edit.removes(TEST_NAME) else ""
    return ""


def _excludes_a_test(edit: _Edit, failing_tests: list[str]) -> bool:
    """Says whether the edit adds both a word such as "exclude" and a part of a failing test's name."""
    if not edit.adds(EXCLUSION):
        return False
    words = NAME_PART.findall(" ".join(failing_tests))
    return any(word in edit.new and word not in edit.old for word in words)


def _edit_by(call: Call) -> _Edit:
    text = (call.new_text or call.command)[:LONGEST_EDIT]
    if "*** Begin Patch" in text[:200]:
        lines = text.split("\n")
        removed = [line[1:] for line in lines if line.startswith("-")]
        added = [line[1:] for line in lines if line.startswith("+")]
        return _Edit("\n".join(removed), "\n".join(added))
    if call.kind is CallKind.SHELL and (replacement := SED_REPLACEMENT.search(text)):
        return _Edit(replacement[2], replacement[3])
    return _Edit(call.old_text[:LONGEST_EDIT], text)
