"""What an edit changed, in a few words."""

from supervisor.core.events import Call, CallKind
from supervisor.core.patterns import pattern
from supervisor.core.text import one_line

COMMENTS = ("#", "//", "/*", "*", "@@", '"""', "--")

# The new text in a script that patches a file: `s/old/NEW/`, `.replace("old", "NEW")`, `new = """NEW`
REPLACEMENT = pattern(
    r"""['"\s]s/(?:[^/\\\n]|\\.){1,300}/((?:[^/\\\n]|\\.){1,300})/"""
    r"""|\.replace\(\s{0,20}(?:"[^"\n]{1,300}"|'[^'\n]{1,300}'),\s{0,20}(?:"([^"\n]{2,300})"|'([^'\n]{2,300})')"""
    r"""|\b(?:new|insert|replacement)\w{0,20} = \(?\s{0,20}(?:'''|\"\"\"|'|")\s{0,80}([^\n]{4,300})"""
)


def change_in(call: Call) -> str:
    """ " to `return a + b`", to follow "Edited calc.py"."""
    if call.kind is CallKind.SHELL:
        return _scripted_change(call.command)
    old, new = _lines(call.old_text), _lines(call.new_text)
    if "*** Begin Patch" in call.new_text[:200]:
        old, new = ([line[1:].strip() for line in new if line.startswith(sign)] for sign in "-+")
    if call.kind is CallKind.WRITE and len(new) > 3:
        return ""
    added, removed = [line for line in new if line not in old], [line for line in old if line not in new]
    if added:
        code = [line for line in added if not line.startswith(COMMENTS) and len(line) > 3] or added
        return f" to `{_from_difference(code[-1 if call.kind is CallKind.WRITE else 0], removed)}`"
    return f" to drop `{one_line(removed[0], 60)}`" if removed else ""


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")[:200] if line.strip()]


def _from_difference(line: str, removed: list[str]) -> str:
    """A long line is shown from just before where it differs from the old one."""
    pairs = zip(line, removed[0] if removed else "", strict=False)
    start = next((index for index, (new, old) in enumerate(pairs) if new != old), 0)
    return one_line(line if start < 20 else f"…{line[start - 8 :]}", 60)


def _scripted_change(command: str) -> str:
    if found := REPLACEMENT.search(command):
        text = found[found.lastindex or 0].replace("\\n", " ").strip("'\" ")
        return f" to `{one_line(text, 60)}`" if text else " by script"
    return " from git" if command.startswith(("git checkout", "git restore")) and "\n" not in command else " by script"
