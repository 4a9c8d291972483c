"""The project's files that an error points at."""

import re

from supervisor.core.patterns import pattern
from supervisor.core.text import both_ends

READ_LENGTH = 8000

# 'File "src/app.py", line 3', and pytest's "src/app.py:3: in add" and "src/app.py:3: KeyError"
PYTHON_FRAME = pattern(
    r'File "([^"\n]{1,300})", line \d|^([\w./-]{1,200}\.py):\d+: (?:in \w|\w{0,60}(?:Error|Exception)\r?$)',
    re.MULTILINE,
)
# "at add (src/app.ts:3:9)", "src/app.go:3:1: undefined", "--> src/app.rs:3:1"
OTHER_FRAME = pattern(
    r"(?<![\w./-])([\w./-]{1,200}\.(?:[jt]sx?|[mc]js|go|rs|rb|java|kt|cs|c|cc|cpp|h|php|swift))[:(]\d"
)
# "at org.junit.jupiter.api.AssertEquals.failNotEqual(AssertEquals.java:197)": only the package says whose it is
JVM_LIBRARY_FRAME = pattern(
    r"\tat (?:javax?|jdk|sun|kotlin|org\.(?:junit|apache|assertj|gradle|mockito|springframework))\..*"
)
# ESLint names a file once, above its errors: "/app/src/a.ts\n  3:1  error  ..."
LINTED_FILE = pattern(r"(?m)^(\S{1,300})\n {1,9}\d{1,9}:\d{1,9} ")
# "src/app.ts(3,1): error", "src/app.py:3: error"
DIAGNOSED_FILE = pattern(r"([\w./@-]{1,200}\.\w{1,6})[:(]\d")
NOT_THE_PROJECT = (
    "site-packages",
    "node_modules",
    "/lib/python",
    "<",
    "/usr/",
    "/.cargo/",
    "/gems/",
    "internal/modules",
)


def diagnosed_file(line: str, source: str) -> str:
    """The file that a compiler's or linter's line is about. An exception's cause may lie anywhere, so it has none."""
    if found := DIAGNOSED_FILE.match(line):
        return found[1]
    return source if line[:1].isdigit() and " error " in line else ""


def innermost_file(output: str) -> str:
    """Python prints the innermost frame last; everyone else prints it first."""
    text = both_ends(output, READ_LENGTH)
    frames = [quoted or bare for quoted, bare in reversed(PYTHON_FRAME.findall(text))] if ".py" in text else []
    frames = frames or (LINTED_FILE.findall(text) if "  error  " in text else [])
    paths = frames or (found[1] for found in OTHER_FRAME.finditer(JVM_LIBRARY_FRAME.sub("", text)))
    return next((path for path in paths if not any(part in path for part in NOT_THE_PROJECT)), "")
