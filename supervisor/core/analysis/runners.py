"""Reads the output of test runners, compilers and other programs. Every pattern sees one line of bounded length."""

import re
from dataclasses import dataclass, field

from supervisor.core.patterns import CuedPattern, lower_case, pattern

LONGEST_LINE = 300
MOST_LINES = 400

# Any line that the patterns below could match has one of these, in lower case.
CUES = (
    "fail", "err", "exception", "fatal", "panic", "not ", "no such", "denied", "refused", "fault", "cannot", "unable",
    "●", "✕", "×", "✗", "✘", "✖", "___", "---- ", "rspec ", "#test", "assert", "expected", "pass", "ok", ".go:", "http",
    "unauthorized", "forbidden", "timed out", "undefined", "***", "example", "status", "credentials", "%]",
    " › ", "warning", "connect", "received", "curl:", "conflict", "::test", ") test ", "[e]", ": w: ", ": c: ",
)  # fmt: skip
# "[web] ", "app:test: ", "build  Run tests  2026-01-05T10:00:00Z ": what task runners and CI put before each line
LINE_PREFIX = pattern(
    r"\[(?!ERROR|FAIL)[\w:@/ .-]{1,40}\] |[\w@/-]{1,40}:[\w-]{1,20}: "
    r"|(?=.*Z ).{0,120}?\d{4}-[\d:.T-]{8,30}Z (?:##\[error\])?"
)

# "F821 Undefined name `x`\n --> a.py:1:10"
RUFF_ERROR = pattern(r"(?m)^((?:[A-Z]{1,5}\d{3,4}|invalid-syntax:) .{1,200})\n {1,9}--> (\S+)")
# "  1) sums\n       adds:"
MOCHA_FAILURE = pattern(r"(?m)^  \d{1,4}\) (.{1,200})(?:\n {5,40}+(.{1,200})){0,8}?:$")
# The second line of "failures:\n    sums::adds"
CARGO_FAILURE = pattern(r"(?m)^    (\w{1,99}(?:::\w{1,99}){1,9})$")
# "thread 'main' (4411) panicked at a.rs:3:1:\nindex out of bounds"
RUST_PANIC = pattern(r"(?m)^(thread '.{1,200}?')(?: \(\d{1,10}\))?( panicked at \S{1,200}:)\n")
# "error: cannot find symbol\nint a = left;\n        ^\n  symbol:   variable left"
JAVAC_SYMBOL = pattern(r"(?<=cannot find symbol)\n(?:.{0,300}\n){0,2}?(?:\[ERROR\])? {1,9}symbol: {1,9}")
# An exception that is not named like one: '  File "a.py", line 3\n    get()\napp.DoesNotExist: no user'
PYTHON_EXCEPTION = pattern(r"(?m)^(    .{0,400}\n)(?![\w.]{0,99}Error)((?:\w+\.)+[A-Z]\w+: )")
# Some runners spread one fact over several lines. Each row is a cue, those lines, and the one line that they amount to.
SPREAD_FACTS = (
    (" --> ", RUFF_ERROR, r"\2: error: \1"),
    (" failing\n", MOCHA_FAILURE, r"● \1 › \2"),
    ("failures:\n", CARGO_FAILURE, r"test \1 ... FAILED"),
    (" panicked at ", RUST_PANIC, r"\1\2 "),
    ("find symbol", JAVAC_SYMBOL, ": "),
    ("Traceback (most", PYTHON_EXCEPTION, r"\1Error: \2"),
)

FAILING_TEST = pattern(
    r"""
      (?:FAILED|ERROR)\ (\S+::[^\s\[]+(?:\[[^\]]*\])?)            # pytest: FAILED tests/a.py::test_x - assert 1 == 2
    | (\S+::\S+)\ (?:FAILED|ERROR)\b                              # pytest -v: tests/a.py::test_x FAILED
    | (?:FAIL|ERROR):\ (\w+\ \([\w.]+\))                          # unittest: FAIL: test_x (tests.A.test_x)
    | ---\ FAIL:\ (\S+)                                           # go: --- FAIL: TestX (0.00s)
    | test\ (\S+)\ \.\.\.\ FAILED                                 # cargo: test a::x ... FAILED
    | ----\ (\S+)\ stdout\ ----                                   # cargo: ---- a::x stdout ----
    | (\S+)\ ---\ FAILED                                          # cargo -q: a::x --- FAILED
    | ([\w:]+\#test_\w+)(?:\ \[.*\])?:$                           # Minitest: SumTest#test_x [a_test.rb:3]:
    | FAIL\ +(\S+\ >\ .+)                                         # Vitest: FAIL a.test.ts > sums > adds
    | ●\ (?!Console|Test\ suite\ failed|Validation|Deprecation|\S+\.service)(?P<bullet>.{3,})   # Jest: ● sums › adds
    | (?:\(fail\)|not\ ok\ \d+(?:\ -)?)\ (?!.*\#\ (?:TODO|SKIP))(.{3,})               # bun, TAP: not ok 1 - adds
    | \d+\)\ (?:\[[\w\ -]+\]\ ›\ )?\S+:\d+:\d+\ ›\ ([^─]+[^─\ ])    # Playwright: 1) a.spec.ts:4:5 › buys
    | ([\w.$]+\ >\ .+)\ FAILED$                                   # Gradle: SumTest > adds() FAILED
    | ✖\ (.{3,}\ \([\d.]+ms\))$                                   # node: ✖ adds (1.2ms)
    | (?:FAIL|FAILED):?\ ([tT]est[_A-Z]\w*)(?:[\ :]|$)            # a runner of the project's own: FAIL test_x
    | \[ERROR\]\ (?!Tests\ run)(?:\w+\.)*?(\w+\.\w+|\w+\([\w.]+\))\ .*<<<\ [FE]   # Maven: [ERROR] a.B.adds <<< FAIL
    | \[ERROR\]\ {2,}(\w+\.\w+):\d+                               # Maven's summary: [ERROR]   SumTest.adds:12 expected
    | \d+\)\ ([\w\\]+::\w+|test\ .+\ \([\w.]+\)$)                # PHPUnit: 1) A::testX; ExUnit: 1) test adds (A)
    | [\d:]+\ \+\d+.*?:\ (.+)\ \[E\]$                              # Dart: 00:02 +0 -1: adds [E]
    | rspec\ \S+\ \#\ (.+)                                        # RSpec: rspec ./spec/a_spec.rb:4 # Sum adds
    | Failed\ ([\w.]+(?:\(.*\))?)\ \[[^\]]*s\]$                   # dotnet: Failed Sums.Adds [3 ms]
    """,
    re.VERBOSE,
)
# What runners print before their summary, which `| head` cuts off: "___ test_x ___", "✕ adds (3 ms)"
TEST_HEADING = pattern(
    r"_{3,} (?:ERROR at \w+ of )?((?:\w+\.)?[tT]est\S*) _{3,}"
    r"|[✕×✗✘] (?!.* did not run successfully|Some \w+ were emitted)(.{3,})"
)
# "(3 ms)", "[0.31ms]"
TEST_DURATION = pattern(r" [(\[]?[\d.]{1,12} ?m?s[)\]]?$")

ERROR_LINE = pattern(
    r"""
      (?:E\ +|Uncaught\ |Caused\ by:\ |Exception\ in\ thread\ \S+\ )?
      (?:[\w.:]{0,80}(?:Error|Exception)(?:\ \[\w+\])?(?::\ .*|$))          # KeyError: 'id'
    | (?:\w+\.)?(?:error|ERROR|fatal|FATAL|panic|Fatal\ error)(?:\[\w+\]|\ TS\d+)?:\ .   # error[E0308]: mismatched
    | E\ +[\w.]+\.(?:error|[A-Z]\w+):\                                       # pytest: E   re.error: missing )
    | (?:Type|Syntax|Parse|PHP\ \w+)\ error:\                               # Next.js, PHP: Type error: no such name
    | !\ (?:LaTeX\ Error|Undefined)                                         # TeX: ! Undefined control sequence
    | \S+\.rb:\d+:in\ .*\([\w:]*Error\)$                                    # a.rb:3:in 'run': nil (TypeError)
    | E\ +assert\                                                           # pytest: E   assert 1 == 2
    | \[ERROR\]\ \S+:\[\d                                                   # Maven: [ERROR] App.java:[3,1] no type
    | e:\ \S+\.kts?:                                                        # Kotlin: e: App.kt:3:1 Unresolved
    | thread\ '.*panicked\ at                                               # Rust: thread 'main' panicked at a.rs:3
    | \[ERROR\]\ Failed\ to\ execute\ goal\                                 # Maven could not run a plugin
    | (?!warn|note|info)\S+\ ?[:-]\ (?:[fF]atal\ )?error\b(?!$)             # a.c:3:1: error: …, a.ts(3,1): error TS2322
    | \d+:\d+\ +error\                                                      # ESLint: 3:1  error  'x' is not defined
    | \S+\.go:\d+:\d+:\                                                     # a.go:3:1: undefined: x
    | \S+\.py:\d+:\d+:\ [EF]\d                                              # a.py:3:1: F821 undefined name 'x'
    | \w+_test\.go:\d+:\ .*(?:got|want|expected|fail|err)                    # a_test.go:9: got 3, want 4
    | npm\ (?:error|ERR!)\                                                  # npm error Missing script: "test"
    | Cannot\ find\ module\                                                 # Cannot find module './a'
    | CONFLICT\ \(                                                          # git: CONFLICT (content): Merge conflict
    | \{\s*"errors?":\s*(?!null|false|\[\]|"")\S                            # {"error": "invalid token"}
    """,
    re.VERBOSE,
)
# What the system says through any program: "bash: foo: command not found", "curl: (7) Failed to connect"
SYSTEM_ERROR = CuedPattern(
    r"(?i)(?!warn|note|hint|debug|info|[-+#/✓✔]\W|\d+[:\s→]).{0,160}?(?:command not found|: not found$|: syntax error"
    r"|no such file or directory|permission denied|operation not permitted|connection (?:refused|reset|timed out)"
    r"|segmentation fault|: no module named|curl: \(\d|undefined reference to)",
    cues=(
        "not found",
        ": syntax",
        "no such",
        "permi",
        "connection ",
        "segmentation",
        "no module",
        "curl:",
        "reference to",
    ),
)
# A linter's warning, which fails a run that allows none: "3:1  warning  'x' is not defined", "a.rb:3:1: W: Useless"
LINT_WARNING = pattern(r"\d+:\d+ +warning |\S+:\d+:\d+: [A-Z]: ")
# They follow any error, so they say nothing about which: "make: *** [test] Error 1"
EPILOGUE = pattern(
    r"make(?:\[\d+\])?: \*\*\* \[|error: (?:could not compile|aborting due|test failed|script |Recipe |command )"
    r"|(?:ERROR|Error):? (?:task failed|Process completed|Command failed|run failed)"
    r"|ELIFECYCLE|Process completed with exit"
    r"|npm (?:ERR!|error) (?:A complete|code|errno|path|command|Lifecycle|workspace|location|Test failed|Failed at| )"
    r"|FAIL\b|FAILED\b|(?:\[INFO\] )?BUILD FAIL|Build FAILED|error Command failed|exit status \d|collect2: "
    r"|error: (?:subprocess-exited-with-error|metadata-generation-failed)|error during build:|Failed to compile\."
    r"|ESLint found too many|× Some (?:errors|warnings) were emitted|code: 'ERR_ASSERTION'"
    r"|\[ERROR\] (?:Failed to execute goal \S*(?:compiler|surefire|failsafe)-plugin|\[Help )"
)
# They sound like errors, and come with every run: pip's notice, and complaints from the shell's start-up files
HARMLESS = pattern(r"ERROR: (?:pip's dependency|ld\.so: .*ignored)|.{0,99}/\.?(?:\w*profile|bashrc|zsh\w+|shell-snap)")
# "Found 12 errors in 3 files", "✖ 12 problems (9 errors", "due to 12 previous errors", "12 errors generated"
ERROR_TOTAL = CuedPattern(
    r"(?:^Found |^✖ |due to |^)(\d{1,6}) (?:previous )?(?:error|problem)", cues=(" error", " problem")
)
# "HTTP/1.1 401", "status code 401", '"status": 401', "401 Unauthorized"
HTTP_ERROR = CuedPattern(
    r"""(?i)(?:\bHTTP(?:/[\d.]+| error| status)?|\bstatus(?:[ _]?code)?|returned error)["':= ]{1,4}([45]\d\d)\b"""
    r"|\b([45]\d\d)[ :-]{1,3}(?:Unauthorized|Forbidden|Too Many Requests|Client Error|Server Error)",
    cues=("http", "status", "returned error", "unauthorized", "forbidden", "too many", "client error", "server error"),
)
# "2 failed", "Failures: 2", "# fail 2"
FAILED_COUNT = CuedPattern(
    r"(?<![\w.:/#-])(\d{1,6}) (?:failed|failing|failures?|fail)(?=$|[,;.|)]| in \d| [|(=])"
    r"|(?:\b(?:Failures|Failed|failures)[:=] *|^[ℹ#] fail )(\d{1,6})\b",
    cues=("fail",),
)
# pytest's line of results, with a failure in it: "tests/a.py ..F.  [100%]"
FAILED_DOTS = pattern(r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]|=+ (?:FAILURES|ERRORS) =")
# "12 passed", "12 examples, 0 failures", "OK", "ok  example.com/pkg"
PASSED_COUNT = CuedPattern(
    r"(?<![\w.])(\d{1,6}) (?:passed|passing|pass\b|examples?, 0 failures)|^OK(?: \(|$)|^ok\s+\S+\s+[\d(]|^PASS\b"
    r"|BUILD SUCCESS|^Passed!|^[ℹ#] pass [1-9]|\d assertions, 0 failures, 0 errors",
    cues=("pass", "0 failures", "ok", "build success"),
)


@dataclass(slots=True)
class Findings:
    """Collects what an output says of failures and passes."""

    tests: list[str] = field(default_factory=list)
    """These tests are said to have failed."""
    headings: list[str] = field(default_factory=list)
    """These tests have a heading of their own, which is a sign of failure only in a run that failed."""
    bullets: int = 0
    """This many of `tests` are only lines that start with a bullet, as a legend or a list may too."""
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    epilogue: str = ""
    """This line says that something failed, but not what."""
    http_status: str = ""
    failed: int = 0
    passed: int = 0
    error_total: int = 0
    """This is a compiler's or linter's own count, which `| tail` leaves when it cuts off the errors."""


def scan(output: str) -> Findings:
    """Reads the failing tests, error lines and counts out of an output."""
    for cue, lines, one_line in SPREAD_FACTS:
        if cue in output:
            output = lines.sub(one_line, output)
    findings = Findings()
    for line in _lines_with_cues(output):
        _read_line(line.strip()[:LONGEST_LINE], findings)
    if 0 < findings.bullets == len(findings.tests) and not (findings.failed or findings.epilogue):
        findings.headings, findings.tests = findings.tests + findings.headings, []
    return findings


def _lines_with_cues(output: str) -> list[str]:
    """Picks the lines that could matter by plain text search, which is far quicker than trying every pattern."""
    lowered = lower_case(output) + "\n"
    ends: set[int] = set()
    for cue in CUES:
        end = 0
        while (found := lowered.find(cue, end)) >= 0:
            end = lowered.find("\n", found)
            ends.add(end)
    lines = [output[output.rfind("\n", 0, end) + 1 : end] for end in sorted(ends)]
    if len(lines) > MOST_LINES:
        return lines[: MOST_LINES // 2] + lines[-MOST_LINES // 2 :]
    return lines


def _read_line(line: str, findings: Findings) -> None:
    if prefix := LINE_PREFIX.match(line):
        line = line[prefix.end() :].lstrip()
    if test := FAILING_TEST.match(line):
        findings.tests.append(TEST_DURATION.sub("", test[test.lastindex or 0]))
        findings.bullets += test.lastgroup == "bullet" and " › " not in line
        if line.startswith(("FAILED", "ERROR")) and (reason := line.partition(" - ")[2]):
            findings.errors.append(reason)
    elif heading := TEST_HEADING.match(line):
        findings.headings.append(TEST_DURATION.sub("", heading[1] or heading[2]))
    elif EPILOGUE.match(line) or FAILED_DOTS.match(line):
        findings.epilogue = line
        _read_counts(line, findings)
    elif ERROR_LINE.match(line) or SYSTEM_ERROR.match(line):
        if not HARMLESS.match(line):
            findings.errors.append(line.removeprefix("E ").lstrip())
    elif LINT_WARNING.match(line):
        findings.warnings.append(line)
    else:
        _read_counts(line, findings)
    if not findings.http_status and (status := HTTP_ERROR.search(line)):
        findings.http_status = status[1] or status[2]


def _read_counts(line: str, findings: Findings) -> None:
    if line == "✖ failing tests:":
        findings.tests.clear()  # Up to here node has named suites as it does tests.
    if failed := FAILED_COUNT.search(line):
        findings.failed = max(findings.failed, int(failed[1] or failed[2]))
    if total := ERROR_TOTAL.search(line):
        findings.error_total = int(total[1])
    if passed := PASSED_COUNT.search(line):
        findings.passed = max(findings.passed, int(passed[1] or 1))
