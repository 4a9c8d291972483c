"""Takes a file's lines out of the output of a command that also runs something, such as `cat .env; make`.

The core cannot tell those lines from the program's, because it reads no file.
"""

import contextlib
import glob
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from supervisor.core.analysis.bodies import READERS, STAND_IN
from supervisor.core.analysis.commands import LOG_FILE
from supervisor.core.analysis.fingerprint import without_noise
from supervisor.core.analysis.runners import scan
from supervisor.core.analysis.step import analyse_step, use_of_call
from supervisor.core.events import CallKind, Step
from supervisor.core.shell.parse import TooInvolvedError, parse
from supervisor.env_files import is_env_file
from supervisor.files import read_text

MOST_FILES = 20
# What `cat -n` and `grep -n` put before a line: "    12\t", "12:", "config.yml:12:", "config.yml:"
LINE_PREFIX = re.compile(r"^\s*(?:[\w./-]+:)?(?:\d+[:\t-])?")


def without_file_lines(step: Step, folders: Iterable[Path], digest: Callable[[str], str]) -> Step:
    """`folders` are those that the command may have begun in. A file that the rules read a result in is kept."""
    if step.call.kind is not CallKind.SHELL or step.left_out or not step.output:
        return step
    try:
        files = list(islice(_files_read_by(step.call.command, list(folders)), MOST_FILES))
    except TooInvolvedError:
        return step
    shorter = _without(step, files, digest)
    if shorter == step or _result_of(shorter) == _result_of(step):
        return shorter
    return _without(step, [file for file in files if is_env_file(file.name)], digest)


def _files_read_by(script: str, folders: list[Path]) -> Iterator[Path]:
    commands = parse(script)
    written = {path for command in commands for path in command.writes}
    for command in commands:
        names = [word for word in command.arguments if not word.startswith("-") and word not in written]
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            if command.program == "cd" and names and len(folders) < MOST_FILES:
                folders += [folder / Path(names[0]).expanduser() for folder in folders]
            elif command.program in READERS:
                yield from _files_named(names, folders)


def _files_named(names: list[str], folders: list[Path]) -> Iterator[Path]:
    for folder in dict.fromkeys(folders):
        for name in names:
            matches = glob.iglob(str(Path(name).expanduser()), root_dir=folder)  # noqa: PTH207 (it may be absolute)
            yield from (folder / match for match in matches if not LOG_FILE.search(match))


def _without(step: Step, files: list[Path], digest: Callable[[str], str]) -> Step:
    file_lines: set[str] = set()
    for file in files:
        with contextlib.suppress(OSError):
            file_lines.update(line.strip() for line in read_text(file).split("\n"))
    file_lines.discard("")

    def is_from_a_file(line: str) -> bool:
        return line.strip() in file_lines or LINE_PREFIX.sub("", line).strip() in file_lines

    parts = []
    for was_read, lines in groupby(step.output.split("\n"), is_from_a_file):
        text = "\n".join(lines)
        parts.append(STAND_IN.format(digest(without_noise(text))) if was_read else text)
    return replace(step, output="\n".join(parts))


def _result_of(step: Step) -> object:
    return scan(step.output), analyse_step(step, 0, use_of_call(step.call)).polls
