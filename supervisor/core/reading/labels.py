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


def short_command(command: str, width: int) -> str:
    command = command[:1000]
    prelude = PRELUDE.match(command)
    essential = command[prelude.end() :] if prelude else command
    return one_line(without_folders(TRAILER.sub("", essential.strip() or command)), width)


def without_folders(text: str) -> str:
    return LONG_FOLDER.sub("…/", text) if "/" in text else text


def label_of(call: Call, width: int = 50) -> str:
    """ "`pytest -q`", "Read app.py"."""
    if call.kind is CallKind.SHELL:
        return f"`{short_command(call.command, width - 2)}`"
    subject = call.command or file_name(call.path) or call.arguments[:200].strip("{}")
    return one_line(f"{call.tool.rpartition('__')[2]} {subject[:200]}", width)
