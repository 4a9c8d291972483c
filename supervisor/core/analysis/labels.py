"""A few words for a call or an edit, for the feed and the report."""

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
    if "\n" in command and (script := INLINE_SCRIPT.search(command[:200])):
        return one_line(f"{script[1]} script: {_last_statement(command[-1000:])}", width)
    command = command[:1000]
    prelude = PRELUDE.match(command)
    essential = command[prelude.end() :] if prelude else command
    return one_line(without_folders(INCIDENTAL.sub("", essential.strip() or command)), width)


def short_error(line: str, folders: int = 0) -> str:
    return without_folders(SHELL_PREAMBLE.sub("", line), folders)


def _last_statement(script: str) -> str:
    """A script starts with its imports, and ends with what it is for."""
    lines = [line for line in script.split("\n") if "(" in line]
    return lines[-1] if lines else "…"


def without_folders(text: str, kept: int = 0) -> str:
    """A long path keeps its file's name, and as many of its last folders as are `kept`."""

    def shortened(found: re.Match[str]) -> str:
        folders = found[0].split("/")
        return found[0] if len(folders) <= kept + 2 else "/".join(["…", *folders[-kept - 1 :]])

    return LONG_FOLDER.sub(shortened, text) if "/" in text else text


def label_of(call: Call, width: int = 50) -> str:
    """ "`pytest -q`", "Read app.py"."""
    if call.kind is CallKind.SHELL:
        return f"`{short_command(call.command, width - 2)}`"
    subject = call.command or file_name(call.path) or ("" if call.kind is CallKind.PLAN else _gist(call.arguments))
    return one_line(f"{call.tool.rpartition('__')[2]} {subject[:200]}", width)


def _gist(arguments: str) -> str:
    """The argument that says most of what a call is about."""
    texts = dict(reversed(TEXT_ARGUMENT.findall(arguments[:READ_ARGUMENTS])))
    text = next((texts[name] for name in TELLING_ARGUMENTS if name in texts), None) or max(
        texts.values(), key=len, default=""
    )
    return text.replace("\\n", " ").replace("\\", "")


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
        line = code[-1 if call.kind is CallKind.WRITE else 0]
        return _replacement(removed[0], line) if len(added) == len(removed) == 1 else f" to `{one_line(line, 80)}`"
    return f" to drop `{one_line(removed[0], 80)}`" if removed else ""


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")[:200] if line.strip()]


def _replacement(old: str, new: str) -> str:
    """Long lines are shown from the word before they differ."""
    same = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    start = old.rfind(" ", 0, max(same - 8, 0)) + 1 if max(len(old), len(new)) > CODE_WIDTH else 0
    before, after = (one_line(f"{'…' if start else ''}{line[start:]}", CODE_WIDTH) for line in (old, new))
    return f" from `{before}` to `{after}`"


def _scripted_change(command: str) -> str:
    if sed := SED_REPLACEMENT.search(command):
        return _replacement(sed[2], sed[3])
    if found := REPLACEMENT.search(command):
        text = found[found.lastindex or 0].replace("\\n", " ").strip("'\" ")
        return f" to `{one_line(text, 60)}`" if text else " by script"
    return " from git" if command.startswith(("git checkout", "git restore")) else ""
