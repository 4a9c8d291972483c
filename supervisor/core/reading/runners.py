"""The output of test runners and compilers. Every pattern sees one line of bounded length."""

import re
from dataclasses import dataclass, field

from supervisor.core.patterns import pattern
from supervisor.core.reading.joining import joined

LONGEST_LINE = 300
MOST_LINES = 400

# Any line that the patterns below could match has one of these, in lower case.
CUES = (
    "fail", "err", "exception", "fatal", "panic", "not ", "no such", "denied", "refused", "fault", "cannot", "unable",
    "●", "✕", "×", "✗", "✘", "✖", "___", "---- ", "rspec ", "#test", "assert", "expected", "pass", "ok", ".go:", "http",
    "unauthorized", "forbidden", "timed out", "undefined", "***", "example", "status", "credentials", "%]",
)  # fmt: skip
# "[web] ", "app:test: ", "2026-01-05T10:00:00Z ": what task runners and CI put before each line
LINE_PREFIX = pattern(r"(?:\[(?!ERROR|FAIL)[\w:@/ .-]{1,40}\] |[\w@/-]{1,40}:[\w-]{1,20}: |\d{4}-[\d:.T-]{8,30}Z )")

FAILING_TEST = pattern(
    r"""
      (?:FAILED|ERROR)\ (\S+::[^\s\[]+(?:\[[^\]]*\])?)            # pytest: FAILED tests/a.py::test_x - assert 1 == 2
    | (\S+::\S+)\ (?:FAILED|ERROR)\b                              # pytest -v: tests/a.py::test_x FAILED
    | (?:FAIL|ERROR):\ (\w+\ \([\w.]+\))                          # unittest: FAIL: test_x (tests.A.test_x)
    | ---\ FAIL:\ (\S+)                                           # go: --- FAIL: TestX (0.00s)
    | test\ (\S+)\ \.\.\.\ FAILED | ----\ (\S+)\ stdout\ ----     # cargo: test a::x ... FAILED
    | (\S+)\ ---\ FAILED                                          # cargo -q: a::x --- FAILED
    | ([\w:]+\#test_\w+)(?:\ \[.*\])?:$                           # Minitest: SumTest#test_x [a_test.rb:3]:
    | FAIL\ +(\S+\ >\ .+)                                         # Vitest: FAIL a.test.ts > sums > adds
    | ●\ (?!Console|Test\ suite\ failed|Validation|Deprecation|\S+\.service)(.{3,})   # Jest: ● sums › adds
    | (?:\(fail\)|not\ ok\ \d+(?:\ -)?)\ (?!.*\#\ (?:TODO|SKIP))(.{3,})               # bun, TAP: not ok 1 - adds
    | ([\w.$]+\ >\ .+)\ FAILED$                                   # Gradle: SumTest > adds() FAILED
    | ✖\ (.{3,}\ \([\d.]+ms\))$                                   # node: ✖ adds (1.2ms)
    | (?:FAIL|FAILED):?\ ([tT]est[_A-Z]\w*)(?:[\ :]|$)            # a runner of the project's own: FAIL test_x
    | \[ERROR\]\ (?!Tests\ run)(?:\w+\.)*?(\w+\.\w+|\w+\([\w.]+\))\ .*<<<\ [FE]   # Maven: [ERROR] a.B.adds <<< FAIL
    | \[ERROR\]\ {2,}(\w+\.\w+):\d+                               # Maven's summary: [ERROR]   SumTest.adds:12 expected
    | rspec\ \S+\ \#\ (.+)                                        # RSpec: rspec ./spec/a_spec.rb:4 # Sum adds
    | Failed\ ([\w.]+(?:\(.*\))?)\ \[[^\]]*s\]$                   # dotnet: Failed Sums.Adds [3 ms]
    """,
    re.VERBOSE,
)
# What runners print before their summary, which `| head` cuts off: "___ test_x ___", "✕ adds (3 ms)"
TEST_HEADING = pattern(
    r"_{3,} (?:ERROR at \w+ of )?((?:\w+\.)?[tT]est\S*) _{3,}|[✕×✗✘] (?!.* did not run successfully)(.{3,})"
)
# "(3 ms)", "[0.31ms]"
TEST_DURATION = pattern(r" [(\[]?[\d.]{1,12} ?m?s[)\]]?$")

ERROR_LINE = pattern(
    r"""
      (?:E\ +|Uncaught\ |Caused\ by:\ |Exception\ in\ thread\ \S+\ )?
      (?:[\w.:]{0,80}(?:Error|Exception)(?:\ \[\w+\])?(?::\ .*|$))          # KeyError: 'id'
    | (?:\w+\.)?(?:error|ERROR|fatal|FATAL|panic|Fatal\ error)(?:\[\w+\]|\ TS\d+)?:\ .   # error[E0308]: mismatched
    | E\ +[\w.]+\.(?:error|[A-Z]\w+):\                                       # pytest: E   re.error: missing )
    | (?:Type|Syntax|Parse|PHP\ \w+)\ error:\ | !\ (?:LaTeX\ Error|Undefined)   # Next.js, PHP, TeX
    | \S+\.rb:\d+:in\ .*\([\w:]*Error\)$                                    # a.rb:3:in 'run': nil (TypeError)
    | E\ +assert\ | \[ERROR\]\ \S+:\[\d | e:\ \S+\.kts?: | thread\ '.*panicked\ at
    | \[ERROR\]\ Failed\ to\ execute\ goal\                                 # Maven could not run a plugin
    | (?!warn|note|info)\S+\ ?[:-]\ (?:fatal\ )?error\b(?!$)                # a.c:3:1: error: …, a.ts(3,1): error TS2322
    | \d+:\d+\ +error\                                                      # ESLint: 3:1  error  'x' is not defined
    | \S+\.go:\d+:\d+:\ | \S+\.py:\d+:\d+:\ [EF]\d                          # a.go:3:1: undefined: x
    | \{\s*"errors?":\s*(?!null|false|\[\]|"")\S                            # {"error": "invalid token"}
    """,
    re.VERBOSE,
)
# "bash: foo: command not found", "curl: (7) Failed to connect"
PROGRAM_ERROR = pattern(
    r"(?!warning|note|hint|debug|info)[\w./()-]{1,60}: (?:.*(?:command not found|: not found$|No such file or directory"
    r"|Permission denied|syntax error|Connection refused|Segmentation fault|cannot access|No module named)|\(\d+\) )"
)
# They follow any error, so they say nothing about which: "make: *** [test] Error 1"
EPILOGUE = pattern(
    r"make(?:\[\d+\])?: \*\*\* \[|error: (?:could not compile|aborting due|test failed|script |Recipe |command )"
    r"|(?:ERROR|Error):? (?:task failed|Process completed|Command failed|run failed)|ELIFECYCLE"
    r"|npm (?:ERR!|error) (?:A complete|code|errno|path|command|Lifecycle|workspace|location|Test failed|Failed at| )"
    r"|FAIL\b|FAILED\b|(?:\[INFO\] )?BUILD FAIL|Build FAILED|error Command failed|exit status \d|collect2: "
    r"|error: (?:subprocess-exited-with-error|metadata-generation-failed)|error during build:|Failed to compile\."
    r"|code: 'ERR_ASSERTION'|\[ERROR\] (?:Failed to execute goal \S*(?:compiler|surefire|failsafe)-plugin|\[Help )"
)
# They sound like errors, and come with every run that works
HARMLESS = pattern(r"ERROR: (?:pip's dependency resolver|ld\.so: .*ignored)|\S*/\.(?:\w*profile|bashrc|zshrc|zshenv):")
# "Found 12 errors in 3 files", "✖ 12 problems (9 errors", "due to 12 previous errors", "12 errors generated"
ERROR_TOTAL = pattern(r"(?:^Found |^✖ |due to |^)(\d{1,6}) (?:previous )?(?:error|problem)")
# "HTTP/1.1 401", "status code 401", '"status": 401', "401 Unauthorized"
HTTP_ERROR = pattern(
    r"""(?i)(?:\bHTTP(?:/[\d.]+| error| status)?|\bstatus(?:[ _]?code)?|returned error)["':= ]{1,4}([45]\d\d)\b"""
    r"|\b([45]\d\d)[ :-]{1,3}(?:Unauthorized|Forbidden|Too Many Requests|Client Error|Server Error)"
)
# "2 failed", "Failures: 2", "# fail 2"
FAILED_COUNT = pattern(
    r"(?<![\w.:/#-])(\d{1,6}) (?:failed|failing|failures?|fail)(?=$|[,;.|)]| in \d| [|(=])"
    r"|(?:\b(?:Failures|Failed|failures)[:=] *|^[ℹ#] fail )(\d{1,6})\b"
)
# pytest's line of results, with a failure in it: "tests/a.py ..F.  [100%]"
FAILED_DOTS = pattern(r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]|=+ (?:FAILURES|ERRORS) =")
# "12 passed", "12 examples, 0 failures", "OK", "ok  example.com/pkg"
PASSED_COUNT = pattern(
    r"(?<![\w.])(\d{1,6}) (?:passed|passing|pass\b|examples?, 0 failures)|^OK(?: \(|$)|^ok\s+\S+\s+[\d(]|^PASS\b"
    r"|BUILD SUCCESS|^Passed!|^[ℹ#] pass [1-9]|\d assertions, 0 failures, 0 errors"
)


@dataclass(slots=True)
class Findings:
    tests: list[str] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)
    """The first error after each failing test's name."""
    current_test: str = ""
    epilogue: str = ""
    http_status: str = ""
    http_line: str = ""
    failed: int = 0
    failed_line: str = ""
    passed: int = 0
    error_total: int = 0
    """A compiler's or linter's own count, which `| tail` leaves when it cuts off the errors."""


def scan(output: str) -> Findings:
    findings, output = Findings(), joined(output)
    lowered = output.lower()
    if cues := [cue for cue in CUES if cue in lowered]:
        for line in _lines_with(cues, output):
            _read_line(line, findings)
    return findings


def is_epilogue(line: str) -> bool:
    prefix = LINE_PREFIX.match(line)
    return bool(EPILOGUE.match(line) or (prefix and EPILOGUE.match(line, prefix.end())))


def _lines_with(cues: list[str], output: str) -> list[str]:
    lines = []
    for line in output.split("\n"):
        lowered = line.lower()
        for cue in cues:
            if cue in lowered:
                lines.append(line.strip()[:LONGEST_LINE])
                break
    return lines if len(lines) <= MOST_LINES else lines[: MOST_LINES // 2] + lines[-MOST_LINES // 2 :]


def _read_line(line: str, findings: Findings) -> None:
    if prefix := LINE_PREFIX.match(line):
        line = line if PROGRAM_ERROR.match(line) else line[prefix.end() :].lstrip()
    if test := FAILING_TEST.match(line):
        findings.current_test = TEST_DURATION.sub("", test[test.lastindex or 0])
        findings.tests.append(findings.current_test)
        if " - " in line and line.startswith(("FAILED", "ERROR")):
            findings.details.setdefault(findings.current_test, line.partition(" - ")[2])
    elif heading := TEST_HEADING.match(line):
        findings.current_test = TEST_DURATION.sub("", heading[1] or heading[2])
        findings.headings.append(findings.current_test)
    elif (ERROR_LINE.match(line) or PROGRAM_ERROR.match(line)) and not EPILOGUE.match(line):
        if HARMLESS.match(line):
            return
        findings.errors.append(line)
        findings.details.setdefault(findings.current_test, line)
        _read_http_status(line, findings)
    else:
        _read_summary(line, findings)


def _read_summary(line: str, findings: Findings) -> None:
    lowered = line.lower()
    if EPILOGUE.match(line) or FAILED_DOTS.match(line):
        findings.epilogue = line
    if "fail" in lowered and (failed := FAILED_COUNT.search(line)):
        findings.failed, findings.failed_line = max(
            (findings.failed, findings.failed_line), (int(failed[1] or failed[2]), line)
        )
    if ("error" in line or "problem" in line) and (total := ERROR_TOTAL.search(line)):
        findings.error_total = int(total[1])
    _drop_suites(line, findings)
    if ("pass" in lowered or "ok" in lowered[:2] or "fail" in lowered) and (passed := PASSED_COUNT.search(line)):
        findings.passed = max(findings.passed, int(passed[1] or 1))
    _read_http_status(line, findings)


def _drop_suites(line: str, findings: Findings) -> None:
    """node names a suite as it does a test, and every failing test in it would then be the same failure."""
    if line == "✖ failing tests:":
        findings.tests.clear()
    elif line == "failureType: 'subtestsFailed'" and len(findings.tests) > 1:
        findings.tests.pop()


def _read_http_status(line: str, findings: Findings) -> None:
    if (
        not findings.http_status
        and ("40" in line or "50" in line or "429" in line)
        and (found := HTTP_ERROR.search(line))
    ):
        findings.http_status, findings.http_line = found[1] or found[2], line
