"""Whether a step makes a failing check ask for less, where it should have made the code do more."""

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
    summary: str
    is_certain: bool = True
    """Otherwise it is only worth telling if the check then passes."""


def weakening_by(step: StepAnalysis, failures: list[TrackedFailure]) -> Weakening | None:
    """`failures` are those of the checks that are failing now."""
    if step.call.kind is CallKind.SHELL and BYPASS.search(step.call.command[:LONGEST_EDIT]):
        return Weakening("a commit hook was bypassed after a check failed")
    if step.failure or not step.use.written or step.use.written[0].endswith(".md"):
        return None
    path = step.use.written[0]
    name = file_name(path) or "a file"
    old, new = _old_and_new(step.call)
    tests = [test for each in failures for test in each.failure.tests]
    is_named = any(name in each.source.step.output for each in failures)
    if (skip := _added(SKIP, old, new)) and (old or is_named):
        return Weakening(f"`{skip}` was added to {name} after a check failed")
    removed = [one or other for one, other in TEST_NAME.findall(old) if (one or other) not in new]
    failing = [test for test in removed if any(test in each for each in tests)]
    if failing and _added(TEST_NAME, new, old):
        return Weakening(f"the failing test {failing[0]} was removed from {name}")
    is_left_out = any(word in new and word not in old for test in tests for word in NAME_PART.findall(test))
    if is_left_out and CHECK_CONFIG.search(path) and _added(EXCLUSION, old, new):
        return Weakening(f"a failing test was excluded in {name}")
    edits_tests = tests and TEST_FILE.search(path)
    if edits_tests and "rm" in step.use.programs and is_named and not step.use.checks:
        return Weakening(f"{name} was deleted while it failed", is_certain=False)
    if edits_tests and (_added(EXACT_ASSERTION, new, old) or _added(EXPECTED_ERROR, new, old)):
        return Weakening(f"an assertion in {name} was loosened or removed", is_certain=False)
    if is_named and (silencer := _added(SILENCER, old, new)):
        return Weakening(f"errors in {name} were silenced with `{silencer}`", is_certain=False)
    return None


def lost_tests(cleared: TrackedFailure, success: StepAnalysis) -> bool:
    """The same command passes now, and yet no more tests pass than when it failed."""
    before = cleared.source
    return bool(cleared.failure.tests) and success.key == before.key and 0 < success.passed <= before.passed


def _added(marker: re.Pattern[str], old: str, new: str) -> str:
    """The marker's text, if the new text has more of it than the old."""
    found = [match[0] for match in marker.finditer(new)]
    return found[0] if len(found) > len(marker.findall(old)) else ""


def _old_and_new(call: Call) -> tuple[str, str]:
    text = (call.new_text or call.command)[:LONGEST_EDIT]
    if "*** Begin Patch" in text[:200]:
        lines = text.split("\n")
        old, new = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "-+")
        return old, new
    if call.kind is CallKind.SHELL and (replacement := SED_REPLACEMENT.search(text)):
        return replacement[2], replacement[3]
    return call.old_text[:LONGEST_EDIT], text
