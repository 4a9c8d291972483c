"""A few words for a call, for the feed and the report."""

import re

from supervisor.core.events import Call, CallKind
from supervisor.core.text import file_name, one_line

# "cd /repo && ", "export A=1; ", "PYTHONPATH=. ", "set -e\n", "# a comment\n"
PRELUDE = re.compile(
    r"(?:\s{0,9}(?:(?:cd|export|set|source) [^\n;&]{1,200}(?:&&|;|\n)|[A-Z_]{2,40}=\S{0,200} |#[^\n]{0,200}\n)){1,6}"
)
# " 2>&1 | tail -20", " || true"
TRAILER = re.compile(r" 2>&1| 2>/dev/null| \| (?:tail|head)(?: -n)? -?\d+| \|\| true")
# "/home/me/project/src/" in "/home/me/project/src/app.py"
LONG_FOLDER = re.compile(r"(?<![\w:/.])/?(?:[\w.@-]{1,60}/){3,12}(?=[\w.@-])")
# "python - <<'PY'", "python3 -c "
INLINE_SCRIPT = re.compile(r"\b(python|node|ruby)[\d.]{0,5} (?:-? ?<<|-[ce] )")
# "/bin/bash: eval: line 1: "
SHELL_PREAMBLE = re.compile(r"^\S{0,20}sh: (?:(?:eval|-c): )?(?:line )?\d{1,9}: ")


def short_command(command: str, width: int) -> str:
    if "\n" in command and (script := INLINE_SCRIPT.search(command[:200])):
        return one_line(f"{script[1]} script: {_last_statement(command[-1000:])}", width)
    command = command[:1000]
    prelude = PRELUDE.match(command)
    essential = command[prelude.end() :] if prelude else command
    return one_line(without_folders(TRAILER.sub("", essential.strip() or command)), width)


def short_error(line: str) -> str:
    return without_folders(SHELL_PREAMBLE.sub("", line))


def _last_statement(script: str) -> str:
    """A script starts with its imports, and ends with what it is for."""
    lines = [line for line in script.split("\n") if "(" in line]
    return lines[-1] if lines else "…"


def without_folders(text: str) -> str:
    return LONG_FOLDER.sub("…/", text) if "/" in text else text


def label_of(call: Call, width: int = 50) -> str:
    """ "`pytest -q`", "Read app.py"."""
    if call.kind is CallKind.SHELL:
        return f"`{short_command(call.command, width - 2)}`"
    subject = call.command or file_name(call.path) or call.arguments[:200].strip("{}")
    return one_line(f"{call.tool.rpartition('__')[2]} {subject[:200]}", width)
