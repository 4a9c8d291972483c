"""Removes what differs between two runs of the same thing."""

import re

from supervisor.core.patterns import pattern

# "2026-01-05T10:00:00Z", "Mon Jan 5", "14:02:11", "0.31s", "0x7f3a", "9fceb02d", "pid 4411", "/tmp/pytest-7/x"
VOLATILE = pattern(
    r"""
      (?<![\w.])(?:/private)?/(?:tmp|var/tmp|var/folders|dev/shm)/[^\s'":,)]*
    | \b(?:
        \d{4}[-/]\d\d[-/]\d\d(?:[T\ ]\d\d:[\d:.,]{2,16}(?:Z|[+-]\d\d:?\d\d)?)?
      | (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ (?:\w{3}\ {1,2}\d\d?|\d\d?\ \w{3})
      | \d\d?:\d\d:\d\d(?:[.,]\d{1,9})? | \d\d:\d\d\b
      | (?:\d{1,4}[hm]\ ?){0,2}\d{1,9}(?:\.\d{1,9})?\ ?(?:[mnµu]?s|secs?|seconds?|mins?|minutes?)\b
      | 0x[0-9a-fA-F]+
      | [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
      | (?=[a-f]{0,63}\d)(?=\d{0,63}[a-f])[0-9a-f]{6,64}\b
      | \d{9,}(?:\.\d+)?
      | [a-z]{2,8}_(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{12,64}\b
      | (?:req|request|trace|txn|session|run|job|port)[=-][0-9a-f]{4,64}\b
      | tmp[a-z0-9_]{8}\b
    )
    | (?:(?:\b|_)(?i:p?id|ppid|process|goroutine|thread|seed|nonce)|(?<=[a-z])Id)["']?[\ :=\#(]{1,3}["']?
      [A-Za-z_-]{0,40}\d[\w-]{0,64}
    | (?:localhost|127\.0\.0\.1):[3-6]\d{4}\b | \(node:\d+\) | (?<=\w)\[\d{3,7}\](?=:) | ==\d{2,7}== | (?<=[a-z]-)\d{6,}
    | \[\d{4,7}\](?=\ )
    """,
    re.VERBOSE,
)
# "line 12", "app.ts:12:5", "app.ts(12,5)", "App.java:[12,5]"
POSITION = pattern(
    r"\b(?:line|column|col|position|char|offset) \d+|(?<=[A-Za-z]):\d+(?::\d+)?|[(\[]\d{1,9}, ?\d{1,9}[)\]]|^\d+:\d+"
)
# The wrong value of a check, which each attempt may change: "expected 4, got 3"
WRONG_VALUE = pattern(r"\b(?:[Gg]ot|[Aa]ctual|[Rr]eceived|but was):? -?[\d.]{1,30}")
NUMBER = pattern(r"\d+")


def without_noise(text: str) -> str:
    """Other numbers stay, so that "3 of 5" and "4 of 5" differ."""
    return " ".join(VOLATILE.sub("#", text).split())


def without_numbers(text: str) -> str:
    return NUMBER.sub("#", without_noise(text))


def fingerprint(error_line: str) -> str:
    return WRONG_VALUE.sub("#", POSITION.sub("#", without_noise(error_line)))
