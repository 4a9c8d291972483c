"""Removes what differs between two runs of the same thing, and finds where an error points."""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from supervisor.core.patterns import pattern
from supervisor.core.text import both_ends

SEARCHED_FOR_FRAMES = 8000

VOLATILE = pattern(
    r"""
    (?=[/(\[=_Il1]|\b\w)  # All of these begin so, which rules out most places at once.
    (?:
      (?<![\w.])(?:/private)?/(?:tmp|var/tmp|var/folders|dev/shm)/[^\s'":,)]*               # /tmp/pytest-7/x
    | \b(?:
        \d{4}[-/]\d\d[-/]\d\d(?:[T\ ]\d\d[:_][\d:.,_]{2,16}(?:Z|[+-]\d\d:?\d\d)?)?          # 2026-01-05T10:00:00Z
      | (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ (?:\w{3}\ {1,2}\d\d?|\d\d?\ \w{3})               # Mon Jan 5
      | \d\d?:\d\d:\d\d(?:[.,]\d{1,9})?                                                     # 14:02:11
      | \d\d:\d\d\b                                                                         # 14:02
      | (?:\d{1,4}[hm]\ ?){0,2}\d{1,9}(?:\.\d{1,9})?\ ?(?:[mnµu]?s|secs?|seconds?|mins?|minutes?)\b   # 1m 0.31s
      | \w{1,20}(?:_ms|Ms)"?[:=]\ ?[\d.]{1,12}                                              # duration_ms: 12.5
      | 0x[0-9a-fA-F]+                                                                      # 0x7f3a
      | [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}                                # a UUID
      | (?=[a-f]{0,63}\d)(?=\d{0,63}[a-f])[0-9a-f]{6,64}\b                                  # 9fceb02d
      | \d{7,}(?:\.\d+)?                                                                    # 1767225600.5
      | [a-z]{2,8}_(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{12,64}\b                                 # req_011CSHoEeqs5C3
      | (?:req|request|trace|txn|session|run|job|port)[=-][0-9a-f]{4,64}\b                  # job-4f2a
      | tmp[a-z0-9_]{8}\b                                                                   # tmpk3j_x9ab
    )
    | (?:(?:\b|_)(?i:p?id|uid|ref|ppid|process|goroutine|thread|seed|nonce)|(?<=[a-z])Id)["']?[\ :=\#(]{1,3}["']?
      [A-Za-z_-]{0,40}\d[\w-]{0,64}                                                         # pid 4411, userId: u7
    | (?:localhost|127\.0\.0\.1):[3-6]\d{4}\b                                               # localhost:54321
    | \(node:\d+\)                                                                          # (node:4411)
    | (?<=\w)\[\d{3,7}\](?=:)                                                               # sshd[4411]:
    | ==\d{2,7}==                                                                           # ==4411==
    | (?<=[a-z]-)\d{6,}                                                                     # build-482913
    | \[\d{4,7}\](?=\ )                                                                     # [4411] started
    )
    """,
    re.VERBOSE,
)
# Whatever is volatile has one of these in it: "7", "tmp"
VOLATILE_CUE = pattern(r"\d|tmp|/var/folders|/dev/shm|_ms|Ms")
# "line 12", "app.ts:12:5", "app.ts(12,5)", "App.java:[12,5]"
POSITION = pattern(
    r"\b(?:line|column|col|position|char|offset) \d+|(?<=[A-Za-z]):\d+(?::\d+)?|[(\[]\d{1,9}, ?\d{1,9}[)\]]|^\d+:\d+"
)
# The wrong value of a check, which each attempt may change: "expected 4, got 3"
WRONG_VALUE = pattern(r"\b(?:[Gg]ot|[Aa]ctual|[Rr]eceived|but was|AssertionError):? -?[\d.]{1,30}")
# The "3" and the "5" in "3 of 5"
NUMBER = pattern(r"\d\d*")  # This is searched for twice as fast as "\d+".
# 'File "src/app.py", line 3', and pytest's "src/app.py:3: in add" and "src/app.py:3: KeyError"
PYTHON_FRAME = pattern(r'(?m)(?:File "|^)([^"\s]{1,300}\.py)(?:", line |:(?=\d+: (?:in |\w{0,60}Error)))(\d{1,9})')
# "at add (src/app.ts:3:9)", "src/app.go:3:1: undefined", "--> src/app.rs:3:1"; but no title, as Playwright prints one
OTHER_FRAME = pattern(
    r"(?<![\w./-])([\w./-]{1,200}\.(?:[jt]sx?|[mc]js|go|rs|rb|java|kt|cs|c|cc|cpp|h|php|swift))[:(](\d{1,9}+)(?!:\d+ ›)"
)
# ESLint names a file once, above its errors: "/app/a.ts\n  3:1  error  ..."
LINTED_FILE = pattern(r"(?m)^(\S{1,300})\n {1,9}(\d{1,9}):\d{1,9} ")
# "/usr/lib/python3/json.py", "node_modules/jest/run.js", "AssertEquals.java"
LIBRARY_FILE = pattern(r"site-packages|node_modules|/lib/python|/usr/|/\.cargo/|/gems/|internal/modules|^Assert")


class Location(NamedTuple):
    """Says where an error points. It is empty if the output names no place in the project's own code."""

    path: str = ""
    line: int = 0


def without_noise(text: str) -> str:
    """Replaces times, ids and temporary paths with "#". Other numbers stay, so that "3 of 5" and "4 of 5" differ."""
    if VOLATILE_CUE.search(text):
        text = VOLATILE.sub("#", text)
    return " ".join(text.split())


def without_numbers(text: str) -> str:
    return NUMBER.sub("#", without_noise(text))


def fingerprint(error_line: str) -> str:
    """Reduces an error line to a text that is equal for two printings of the same error."""
    return WRONG_VALUE.sub("#", POSITION.sub("#", without_noise(error_line)))


def checksum(text: str) -> int:
    """Hashes a text to a number that, unlike that of `hash`, is the same in every process."""
    return zlib.crc32(text.encode(errors="replace"))


def innermost_location(output: str) -> Location:
    """Finds the deepest frame of a stack trace that lies in the project's own code."""
    for path, line in _frames_from_deepest(both_ends(output, SEARCHED_FOR_FRAMES)):
        if not LIBRARY_FILE.search(path):
            return Location(path, int(line))
    return Location()


def _frames_from_deepest(text: str) -> Iterable[tuple[str, ...]]:
    if ".py" in text and (frames := PYTHON_FRAME.findall(text)):
        return frames[::-1]  # Python prints the deepest frame last, and everyone else prints it first.
    if frames := LINTED_FILE.findall(text):
        return frames
    return (frame.groups() for frame in OTHER_FRAME.finditer(text))
