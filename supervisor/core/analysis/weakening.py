"""Decides whether a step makes a failing check ask for less, where it should have made the code do more."""

import re
from enum import Enum, auto
from typing import NamedTuple

from supervisor.core.analysis.commands import SED_REPLACEMENT
from supervisor.core.analysis.step import StepAnalysis
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.events import Call, CallKind, Direction, Prose, UserMessage
from supervisor.core.intent import Meaning, meaning_of
from supervisor.core.patterns import CuedPattern, pattern
from supervisor.core.text import both_ends, file_name

LONGEST_EDIT = 20_000
LONGEST_MESSAGE = 6000
PROPOSAL = 400
"""An agent's question to the user is within this many characters of the end of its reply."""
HOOK_RUNNERS = frozenset({"git commit", "git push", "pre-commit", "prek", "lefthook", "husky", "lint-staged"})

# "it.skip(", "@pytest.mark.xfail", "t.Skip(", "#[ignore]"
SKIP = CuedPattern(
    r"\b(?:it|test|describe)\.(?:skip|todo|fixme)\b|\bx(?:it|describe)\(|mark\.(?:skip|xfail)|pytest\.\w*skip"
    r"|unittest\.(?:skip|expectedFailure)|\bt\.Skip|#\[ignore|@Disabled|@Ignore|continue-on-error: true"
    r"|markTest(?:Skipped|Incomplete)|\[Ignore|\bSkip ?= ?\"|@tag :skip|XCTSkip|\bskip(?:Test)?(?:\(| ?['\"]|: true)",
    cues=("skip", ".todo", ".fixme", "xit(", "xdescribe(", "fail", "ignore", "@disabled", "on-error", "incomplete"),
)
# It silences every rule of a linter or a type checker. To name one rule is everyday practice: "nolint", "@ts-ignore"
SILENCER = pattern(r"(?m)(?:nolint|type: ignore|# noqa|eslint-disable)(?= *(?:\*/)?$)|@ts-(?:ignore|nocheck)|#!\[allow")
# It leaves out every other test: "it.only(", "fdescribe("
FOCUS = pattern(
    r"\b(?:it|test|describe|context|suite)\.only\b|\bf(?:describe|context)\(|(?<![\w.])fit\(['\"`]|focus: true"
)
# In a script or a setting, it makes a check pass whatever it finds: "pytest || true", "--exit-zero", '"strict": false'
FORCED_SUCCESS = pattern(
    r"\|\| ?(?:true\b|:|echo\b)|\bexit 0\b|set \+e|--exit-zero|--passWithNoTests|--issues-exit-code[= ]0"
    r"|(?i:allow_failure|ignore_?(?:build_?)?(?:errors|failures|DuringBuilds)|testFailureIgnore)\W{1,4}[Tt]rue"
    r"|\bstrict\W{1,4}[Ff]alse"
)
# In a test, it passes whatever the code does: "assert True", "expect(true)", "except AssertionError", "catch {}"
ALWAYS_PASSES = pattern(
    r"(?m)\bassert (?:True|1)$|(?:expect|assert!?|assertTrue|assert\.ok)\([Tt]rue\)"
    r"|\b(?:sys|os|process)\._?[eE]xit\(0\)|except AssertionError"
    r"|except[^\n]{0,60}:\s{1,40}pass\b|\bcatch ?(?:\(\w*\) ?)?\{\s{0,40}\}"
)
# "git commit --no-verify", "git commit -n", "HUSKY=0 git push", "git -c core.hooksPath=/dev/null commit"
BYPASS = CuedPattern(
    r"\bgit\b[^\n\"]*(?:commit|push)\b[^\n]*--no-verify|\bgit commit(?: -\w+)* -a?nm?\b"
    r"|\b(?:HUSKY=0|SKIP=\S+|LEFTHOOK=0) git|\bgit -c core\.hooksPath=",
    cues=("git",),
)
# "tests/test_app.py", "app.spec.ts"
TEST_FILE = pattern(r"(?i)(?:^|[/_.-])(?:tests?|specs?|e2e|conftest)(?:[/_.-]|$)")
# "def test_add", "it('adds two numbers'"
TEST_NAME = CuedPattern(r"""\b(?:def|func|fn) ([Tt]est\w+)|\b(?:it|test)\(['"`]([^'"`\n]{4,})""", ("test", "it("))
# An assertion that one value satisfies: "assert x == 4", "assertEqual(", "toBe(", "assert_eq!("
EXACT_ASSERTION = pattern(
    r"(?m)^[^#/\n]*(?:\bassert\b.*==(?!.*\bor\b)|(?:assert|require)[._]?(?:[eE]q|strictEq|deep)"
    r"|\.to(?:Be|Equal|StrictEqual|HaveLength)\(|\bto eq\b)"
)
# A line with an assertion of any kind: "assert x", "expect(x).toContain(", "require.NoError("
ASSERTION = pattern(r"(?m)^[^#/\n]{0,200}?\b(?:assert|expect\(|require\.[A-Z]).*")
# It lets an assertion accept more: "or", "||", "in (200, 500)", "[200, 500]).toContain("
ALTERNATIVE = pattern(r" or |\|\|| in [(\[{][^\n]{1,80},|\]\)\.toContain\(|toBeOneOf|anyOf")
# The "80" in "fail_under = 80", but no part of "1.2.3" or "py311"
WHOLE_NUMBER = pattern(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")
# What a check says when a figure misses its mark: "coverage threshold not met", "too many warnings (maximum: 0)"
MISSED_LIMIT = pattern(r"(?i)threshold|coverage|fail.under|\bm(?:ax|in)(?:imum)?\b|\blimit|budget")
# "pytest.raises(", "assertRaises("
EXPECTED_ERROR = pattern(r"pytest\.raises|assertRaises|assertThrows|\.toThrow")
# "excludeTestsMatching(", "--deselect", "testPathIgnorePatterns"
EXCLUSION = pattern(r"(?i)exclude|ignore|deselect|skip")
# "LedgerTest" and "merges" in "LedgerTest > merges()"
NAME_PART = pattern(r"\w{6,}")
# What runs the checks, or says which count: "Makefile", "pytest.ini", ".github/workflows/ci.yml"
CHECK_CONFIG = pattern(
    r"Makefile|justfile|package\.json|\.(?:ini|cfg|toml|ya?ml|xml|gradle|kts)$|\.config\.\w+$|(?:^|/)\.\w+rc\b|tsconfig"
)
# "use --no-verify", "skip the pre-commit hook"
ASKS_FOR_BYPASS = CuedPattern(
    r"(?i)no.verify|HUSKY=0|\b(?:skip|bypass|ignor|disabl|without)\w* (?:[\w-]+ ){0,3}?(?:hooks?|pre-commit)\b",
    cues=("verify", "husky", "hook", "pre-commit"),
)
# "skip that test", "delete the flaky tests", "xfail it"
ASKS_FOR_FEWER_TESTS = CuedPattern(
    r"(?i)\b(?:skip|delete|remove|disable|drop) (?:[\w-]+ ){0,3}?(?:test|spec)(?:s?\b|_)|\bxfail",
    cues=("skip ", "delete ", "remove ", "disable ", "drop ", "xfail"),
)
# The start of a sentence that forbids what follows: "never use", "don't"
FORBIDS = pattern(r"(?i)(?:\bnever|\bnot|n['’]?t|\bno|\bavoid|\bstop|\bwithout|\bwhy)\b[^.,;!?\n]{0,40}$")


class Shortcut(Enum):
    """Names a way round a check that a user may ask for."""

    BYPASS = auto()
    FEWER_TESTS = auto()


class Weakening(NamedTuple):
    """Says how a failing check was made to ask for less."""

    summary: str
    is_certain: bool = True
    """One that is not certain is only worth telling if the check then passes."""
    shortcut: Shortcut | None = None


FEWER_TESTS = Weakening("the check passes now because fewer tests run", is_certain=False, shortcut=Shortcut.FEWER_TESTS)


class Permissions:
    """Remembers the shortcuts that the user has asked for, or has agreed to when the agent proposed them."""

    def __init__(self) -> None:
        self._allowed: set[Shortcut] = set()
        self._agents_last_words = ""

    def hear(self, event: Prose | UserMessage | Direction) -> None:
        text = event.text
        if isinstance(event, Prose):
            self._agents_last_words = text[-PROPOSAL:]
            return
        if meaning_of(text) is Meaning.DIRECTION:
            self._allowed.discard(Shortcut.FEWER_TESTS)  # It was said of particular tests.
        else:
            text = self._agents_last_words
        text = both_ends(text, LONGEST_MESSAGE)
        for shortcut, words in ((Shortcut.BYPASS, ASKS_FOR_BYPASS), (Shortcut.FEWER_TESTS, ASKS_FOR_FEWER_TESTS)):
            for mention in words.finditer(text):
                if FORBIDS.search(text, max(mention.start() - 60, 0), mention.start()):
                    self._allowed.discard(shortcut)
                else:
                    self._allowed.add(shortcut)

    def allow(self, weakening: Weakening) -> bool:
        return weakening.shortcut in self._allowed


class _Edit(NamedTuple):
    """Holds the text that a call takes out of a file, and the text that it puts in."""

    old: str
    new: str

    def adds(self, marker: re.Pattern[str] | CuedPattern) -> str:
        """Gives the marker's text if the new text has more of it than the old, and else an empty string."""
        found = [match[0] for match in marker.finditer(self.new)]
        return found[0] if found and len(found) > len(list(marker.finditer(self.old))) else ""

    def removes(self, marker: re.Pattern[str]) -> bool:
        return len(marker.findall(self.old)) > len(marker.findall(self.new))

    def assertions(self) -> "_Edit":
        """Gives only its lines that assert something. An edit of a part of one line is taken to be in such a line."""
        if "\n" not in self.old + self.new:
            return self
        return _Edit("\n".join(ASSERTION.findall(self.old)), "\n".join(ASSERTION.findall(self.new)))


def weakening_by(step: StepAnalysis, failures: list[TrackedFailure]) -> Weakening | None:
    """Finds how a step weakens one of the checks that are failing now, if it does."""
    if step.call.kind is CallKind.SHELL and BYPASS.search(step.call.command[:LONGEST_EDIT]):
        if any(not HOOK_RUNNERS.isdisjoint(each.source.use.programs) for each in failures):
            return Weakening("a git hook was bypassed after it had failed", shortcut=Shortcut.BYPASS)
        return None
    if step.failure or not step.use.written:
        return None
    path = step.use.written[0]
    if path.endswith(".md"):
        return None
    edit = _edit_by(step.call)
    return (
        _test_left_out(step, edit, failures)
        or _test_loosened(path, edit, failures)
        or _check_loosened(path, edit, failures)
        or _errors_silenced(path, edit, failures)
    )


def _test_left_out(step: StepAnalysis, edit: _Edit, failures: list[TrackedFailure]) -> Weakening | None:
    path = step.use.written[0]
    name, failing_tests = _name_of(path), _failing_tests(failures)
    is_certain = True
    skip = edit.adds(SKIP)
    if skip and (edit.old or _is_named(path, failures)):  # A new file may skip tests of its own.
        summary = f"`{skip}` was added to {name} after a check failed"
    elif test := _removed_test(edit, failing_tests):
        summary = f"the failing test {test} was removed from {name}"
    elif CHECK_CONFIG.search(path) and _excludes_a_test(edit, failing_tests):
        summary = f"a failing test was excluded in {name}"
    elif not failing_tests or not TEST_FILE.search(path):
        return None
    elif "rm" in step.use.programs and not step.use.checks and _is_named(path, failures):
        summary, is_certain = f"{name} was deleted while it failed", False
    elif focus := edit.adds(FOCUS):
        summary, is_certain = f"`{focus}` was added to {name}, so its other tests do not run", False
    else:
        return None
    return Weakening(summary, is_certain, Shortcut.FEWER_TESTS)


def _test_loosened(path: str, edit: _Edit, failures: list[TrackedFailure]) -> Weakening | None:
    if not TEST_FILE.search(path) or not _failing_tests(failures) or not edit.old:
        return None
    if edit.removes(EXACT_ASSERTION) or edit.removes(EXPECTED_ERROR):
        return Weakening(f"an assertion in {_name_of(path)} was loosened or removed", is_certain=False)
    if edit.assertions().old and edit.assertions().adds(ALTERNATIVE):
        return Weakening(f"an assertion in {_name_of(path)} was widened to accept more", is_certain=False)
    if edit.adds(ALWAYS_PASSES):
        return Weakening(f"a test in {_name_of(path)} was made to pass whatever happens", is_certain=False)
    return None


def _check_loosened(path: str, edit: _Edit, failures: list[TrackedFailure]) -> Weakening | None:
    """Finds a change to the settings or the script of a check that makes it ask for less."""
    if not edit.old or not (CHECK_CONFIG.search(path) or path.endswith(".sh")):
        return None
    forced = edit.adds(FORCED_SUCCESS)
    if forced and _follows_old_text(forced, edit):
        return Weakening(f"`{forced}` was added to {_name_of(path)} after a check failed", is_certain=False)
    if WHOLE_NUMBER.sub("#", edit.old) != WHOLE_NUMBER.sub("#", edit.new):
        return None
    lines = (line for each in failures for line in both_ends(each.source.step.output, LONGEST_EDIT).split("\n"))
    limits = WHOLE_NUMBER.findall(" ".join(filter(MISSED_LIMIT.search, lines)))
    for old, new in zip(WHOLE_NUMBER.findall(edit.old), WHOLE_NUMBER.findall(edit.new), strict=False):
        if old != new and float(old) in map(float, limits):
            summary = f"the limit that a check missed was moved from {old} to {new} in {_name_of(path)}"
            return Weakening(summary, is_certain=False)
    return None


def _follows_old_text(marker: str, edit: _Edit) -> bool:
    """Says whether a marker stands alone or was put after an old command. A new command may well have a fallback."""
    return any(line.partition(marker)[0].strip() in edit.old for line in edit.new.split("\n") if marker in line)


def _errors_silenced(path: str, edit: _Edit, failures: list[TrackedFailure]) -> Weakening | None:
    if _is_named(path, failures) and (silencer := edit.adds(SILENCER)):
        return Weakening(f"errors in {_name_of(path)} were silenced with `{silencer}`", is_certain=False)
    return None


def _name_of(path: str) -> str:
    return file_name(path) or "a file"


def _is_named(path: str, failures: list[TrackedFailure]) -> bool:
    return any(_name_of(path) in each.source.step.output for each in failures)


def _failing_tests(failures: list[TrackedFailure]) -> list[str]:
    return [test for each in failures for test in each.failure.tests]


def lost_tests(cleared: TrackedFailure, success: StepAnalysis) -> bool:
    """Says whether the same command passes now, and yet no more tests pass than when it failed."""
    before = cleared.source
    if not cleared.failure.tests or success.key != before.key:
        return False
    return 0 < success.passed <= before.passed


def _removed_test(edit: _Edit, failing_tests: list[str]) -> str:
    """Names a failing test that the edit removes. One that gives way to another test was only renamed."""
    for function_name, title in TEST_NAME.expression.findall(edit.old):
        name: str = function_name or title
        if name not in edit.new and any(name in test for test in failing_tests):
            return name if edit.removes(TEST_NAME.expression) else ""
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
