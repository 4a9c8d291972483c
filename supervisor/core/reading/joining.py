"""Some runners spread one fact over several lines. This puts each on one, in a form that `runners` knows."""

import re

from supervisor.core.patterns import pattern

# "F821 Undefined name `x`\n --> a.py:1:10"
RUFF_ERROR = pattern(r"(?m)^([A-Z]{1,5}\d{3,4} .{1,200}|invalid-syntax: .{1,200})\n {1,9}--> (\S{1,200})")
# "  1) sums\n       adds:"
MOCHA_TEST = pattern(r"(?m)^  \d{1,4}\) (.{1,200}(?:\n {5,40}+.{1,200}){0,8}?):$")
# "failures:\n    sums::adds\n"
CARGO_LIST = pattern(r"(?m)^failures:\n((?:    \S{1,200}\n){1,200})")
# "thread 'main' (4411) panicked at a.rs:3:1:\nindex out of bounds"
RUST_PANIC = pattern(r"(?m)^(thread '.{1,200}?')(?: \(\d{1,10}\))?( panicked at \S{1,200}:)\n")
# "AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:\n\n4 !== 3", and in TAP after "error: |-"
NODE_ASSERTION = pattern(r"(?:(?<=error: )\|-\s{1,40}|(Expected values to be [a-z -]{1,30}:)\s{1,80})")
# "/usr/bin/ld: a.c:(.text+0x11): undefined reference to `add'"
LINKER_ERROR = pattern(r"(?m)^(?:\S{0,80}ld: )?(\S{1,200}?):(?:\(\S{1,80}\)|\d{1,9}): (?=undefined reference)")
# "error: cannot find symbol\nint a = left;\n        ^\n  symbol:   variable left"
JAVA_SYMBOL = pattern(r"(?<=cannot find symbol)\n(?:.{0,300}\n){0,2}?(?:\[ERROR\])? {1,9}symbol: {1,9}")
# A traceback's last frame and its exception, which need not be named like one: "app.models.DoesNotExist: no user"
ODD_EXCEPTION = pattern(
    r'(?m)^(  File ".{1,400}\n(?:    .{0,400}\n){0,3})(?![\w.]{0,200}(?:Error|Exception|Warning)\b)'
    r"((?:\w{1,60}\.){1,8}\w{1,60}(?:: |$)|StopIteration)"
)


def joined(output: str) -> str:
    if "Traceback (most recent" in output:
        output = ODD_EXCEPTION.sub(r"\1Exception: \2", output)
    if " --> " in output:
        output = RUFF_ERROR.sub(r"\2: error: \1", output)
    if " failing\n" in output:
        output = MOCHA_TEST.sub(_as_jest_would, output)
    if "failures:\n" in output:
        output = CARGO_LIST.sub(_as_cargo_results, output)
    if " panicked at " in output:
        output = RUST_PANIC.sub(r"\1\2 ", output)
    if "Expected values" in output or "error: |-" in output:
        output = NODE_ASSERTION.sub(r"\1 ", output)
    if "undefined reference" in output:
        output = LINKER_ERROR.sub(r"\1: error: ", output)
    if "cannot find symbol" in output:
        output = JAVA_SYMBOL.sub(": ", output)
    return output


def _as_jest_would(test: re.Match[str]) -> str:
    return "● " + " › ".join(part.strip() for part in test[1].split("\n"))


def _as_cargo_results(listing: re.Match[str]) -> str:
    return "".join(f"test {name} ... FAILED\n" for name in listing[1].split())
