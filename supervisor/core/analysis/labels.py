"""Describes a call or an edit in a few words, for the feed and the report."""

import re

from supervisor.core.analysis.commands import SED_REPLACEMENT
from supervisor.core.events import Call, CallKind
from supervisor.core.patterns import pattern
from supervisor.core.text import file_name, one_line

# "cd /repo && ", "export A=1; ", "PYTHONPATH=. ", "set -e\n", "# a comment\n"
PRELUDE = pattern(
    r"(?:\s{0,9}(?:(?:cd|export|set|source) [^\n;&]{1,200}(?:&&|;|\n)|[A-Z_]{2,40}=\S{0,200} |#[^\n]{0,200}\n)){1,6}"
)
# " 2>&1 | tail -20", " || true", "sleep 30 && ", "timeout 5 ", ssh's " -o ConnectTimeout=5"
INCIDENTAL = pattern(
    r" 2>&1| 2>/dev/null| \| (?:tail|head)(?: -n)? -?\d+| \|\| true"
    r"|\bsleep \d+(?: &&|;) |(?<!-)\btimeout \d+ | -o [A-Z]\w+=\S+"
)
# "/home/me/project/src/" in "/home/me/project/src/app.py"
LONG_FOLDER = pattern(r"(?<![\w:/.])/?(?:[\w.@-]{1,60}/){3,12}(?=[\w.@-])")
# "python - <<'PY'", "python3 -c "
INLINE_SCRIPT = pattern(r"\b(python|node|ruby)[\d.]{0,5} (?:-? ?<<|-[ce] )")
# "/bin/bash: eval: line 1: "
SHELL_PREAMBLE = pattern(r"^\S{0,20}sh: (?:(?:eval|-c): )?(?:line )?\d{1,9}: ")
# '"question":"Which database?"'
TEXT_ARGUMENT = pattern(r'"(\w{1,40})": ?"((?:[^"\\]|\\.){1,100})')
TELLING_ARGUMENTS = ("question", "title", "subject", "query", "skill", "name", "prompt")
READ_ARGUMENTS = 2000
CODE_WIDTH = 48
COMMENTS = ("#", "//", "/*", "*", "@@", '"""', "--")

# The new text in a script that patches a file: `.replace("old", "NEW")`, `new = """NEW`
REPLACEMENT = pattern(
    r"""\.replace\(\s{0,20}(?:"[^"\n]{1,300}"|'[^'\n]{1,300}'),\s{0,20}(?:"([^"\n]{2,300})"|'([^'\n]{2,300})')"""
    r"""|\b(?:new|insert|replacement)\w{0,20} = \(?\s{0,20}(?:'''|\"\"\"|'|")\s{0,80}([^\n]{4,300})"""
)


def short_command(command: str, width: int) -> str:
    """Cuts a command down to what it is for, without its set-up, its filters and its long paths."""
    if "\n" in command and (script := INLINE_SCRIPT.search(command[:200])):
        return one_line(f"{script[1]} script: {_last_statement(command[-1000:])}", width)
    command = command[:1000]
    prelude = PRELUDE.match(command)
    essential = command[prelude.end() :] if prelude else command
    return one_line(without_folders(INCIDENTAL.sub("", essential.strip() or command)), width)


def short_error(line: str, folders: int = 0) -> str:
    """Drops the shell's own name from an error line, and all but the last `folders` of each long path."""
    return without_folders(SHELL_PREAMBLE.sub("", line), folders)


def _last_statement(script: str) -> str:
    """Gives a script's last call, since a script starts with its imports and ends with what it is for."""
    lines = [line for line in script.split("\n") if "(" in line]
    return lines[-1] if lines else "…"


def without_folders(text: str, kept: int = 0) -> str:
    """Shortens each long path to its file's name and as many of its last folders as are `kept`."""

    def shortened(found: re.Match[str]) -> str:
        folders = found[0].split("/")
        return found[0] if len(folders) <= kept + 2 else "/".join(["…", *folders[-kept - 1 :]])

    return LONG_FOLDER.sub(shortened, text) if "/" in text else text


def label_of(call: Call, width: int = 50) -> str:
    """Names a call, as in "`pytest -q`" or "Read app.py"."""
    if call.kind is CallKind.SHELL:
        return f"`{short_command(call.command, width - 2)}`"
    subject = call.command or file_name(call.path)
    if not subject and call.kind is not CallKind.PLAN:
        subject = _gist(call.arguments)
    tool = call.tool.rpartition("__")[2]  # An MCP tool's name starts with its server's.
    return one_line(f"{tool} {subject[:200]}", width)


def _gist(arguments: str) -> str:
    """Picks the argument that says most about a call: one with a telling name, or else the longest."""
    texts = dict(reversed(TEXT_ARGUMENT.findall(arguments[:READ_ARGUMENTS])))
    telling = [texts[name] for name in TELLING_ARGUMENTS if name in texts]
    text: str = telling[0] if telling else max(texts.values(), key=len, default="")
    return text.replace("\\n", " ").replace("\\", "")


def change_in(call: Call) -> str:
    """Words what an edit changes, to follow "Edited calc.py", as in " to `return a + b`". It may be empty."""
    if call.kind is CallKind.SHELL:
        return _scripted_change(call.command)
    old, new = _old_and_new_lines(call)
    if call.kind is CallKind.WRITE and len(new) > 3:
        return ""  # No one line stands for a whole file.
    added = [line for line in new if line not in old]
    removed = [line for line in old if line not in new]
    if len(added) == len(removed) == 1:
        return _replacement(removed[0], added[0])
    if added:
        code = [line for line in added if not line.startswith(COMMENTS) and len(line) > 3] or added
        shown = code[-1] if call.kind is CallKind.WRITE else code[0]
        return f" to `{one_line(shown, 80)}`"
    if removed:
        return f" to drop `{one_line(removed[0], 80)}`"
    return ""


def _old_and_new_lines(call: Call) -> tuple[list[str], list[str]]:
    lines = _lines(call.new_text)
    if "*** Begin Patch" not in call.new_text[:200]:
        return _lines(call.old_text), lines
    old = [line[1:].strip() for line in lines if line.startswith("-")]
    new = [line[1:].strip() for line in lines if line.startswith("+")]
    return old, new


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")[:200] if line.strip()]


def _replacement(old: str, new: str) -> str:
    """Words the replacement of one line by another. Long lines are shown from the word before they differ."""
    start = 0
    if max(len(old), len(new)) > CODE_WIDTH:
        differences = (index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
        start = old.rfind(" ", 0, max(next(differences, 0) - 8, 0)) + 1
    ellipsis = "…" if start else ""
    before = one_line(ellipsis + old[start:], CODE_WIDTH)
    after = one_line(ellipsis + new[start:], CODE_WIDTH)
    return f" from `{before}` to `{after}`"


def _scripted_change(command: str) -> str:
    if sed := SED_REPLACEMENT.search(command):
        return _replacement(sed[2], sed[3])
    if found := REPLACEMENT.search(command):
        text = found[found.lastindex or 0].replace("\\n", " ").strip("'\" ")
        return f" to `{one_line(text, 60)}`" if text else " by script"
    return " from git" if command.startswith(("git checkout", "git restore")) else ""
