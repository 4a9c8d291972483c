"""Asks an installed agent about itself, reads its settings, and finds the subcommand among its arguments."""

import contextlib
import json
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from supervisor.transcripts.fields import Row, as_row

ANSWER_SECONDS = 30

VERSION = re.compile(r"(?<![\d.])(\d{1,6})\.(\d{1,6})\.(\d{1,9})")
"""The numbers in "opencode v2.2.5" or "codex-cli 0.177.3"."""

_STRING = r'"(?:[^"\\]++|\\.)*+"?'

COMMENT = re.compile(rf"({_STRING})|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?", re.S)
"""A string, which is kept, or a comment: /* off for now */"""

TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])", re.S)
"""A string, which is kept, or the comma in: [1, 2,]"""

BY_HAND_ONLY = "so it is not judged, and can only be held by hand"


Version = tuple[int, ...]


def version_in(text: str) -> Version:
    """Empty if there is none."""
    match = VERSION.search(text)
    return tuple(map(int, match.groups())) if match else ()


def output_of(argv: Sequence[str], env: Mapping[str, str], cwd: Path | None = None) -> str:
    """What a quick command prints, or nothing if it fails."""
    import subprocess  # Most launches import this module, and ask nothing.

    try:
        done = subprocess.run(
            argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else (done.stdout or done.stderr).decode(errors="replace")


def remembered_output(program: str, flag: str, env: Mapping[str, str]) -> str:
    """Starting an agent takes up to a second, so its answer is kept until the program's file changes."""
    from platformdirs import user_cache_path

    if not (stamp := _stamp(program, env)):
        return output_of([program, flag], env)
    cache = user_cache_path("supervise") / f"{Path(program).name}{flag}"
    with contextlib.suppress(OSError, ValueError):
        kept_stamp, _, kept = cache.read_text().partition("\n")
        if kept_stamp == stamp and kept:
            return kept
    output = output_of([program, flag], env)
    with contextlib.suppress(OSError):
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(f"{stamp}\n{output}")
    return output


def _stamp(program: str, env: Mapping[str, str]) -> str:
    """Empty for a version manager's shim or a shell wrapper, which stay the same while the agent changes."""
    import hashlib

    if not (found := shutil.which(program, path=env.get("PATH"))):
        return ""
    try:
        path = Path(found).resolve()
        with path.open("rb") as file:
            is_wrapper = file.readline(100).rstrip().endswith(b"sh")
        status = path.stat()
    except OSError:
        return ""
    if is_wrapper or "shim" in f"{found} {path}":
        return ""
    return hashlib.sha256(repr((path, status.st_ino, status.st_size, status.st_ctime_ns)).encode()).hexdigest()


def flags_in(args: Sequence[str]) -> set[str]:
    """The names of the options before any `--`."""
    return {argument.partition("=")[0] for argument in before_separator(args) if argument.startswith("-")}


def before_separator(args: Sequence[str]) -> Sequence[str]:
    return args[: args.index("--")] if "--" in args else args


def first_word(args: Sequence[str], take_a_value: Collection[str]) -> tuple[int, str]:
    """The first argument that is no option and no option's value, with its index. (-1, "") if there is none."""
    skip = False
    for index, argument in enumerate(before_separator(args)):
        if not skip and not argument.startswith("-"):
            return index, argument
        skip = not skip and argument in take_a_value
    return -1, ""


def parse_loose_json(text: str) -> object:
    """JSON as agents accept it in their settings, with comments and trailing commas. None if it cannot be read."""
    for pattern in (COMMENT, TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or " ", text.removeprefix("\ufeff"))
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class InstalledAgent(NamedTuple):
    """An agent as `supervise doctor` found it."""

    path: str
    version: Version
    env: Mapping[str, str]
    cwd: Path


def setting_in(files: list[Path], *keys: str) -> tuple[object, Path | None]:
    """The value in the last file that has one, and that file."""
    for path in reversed(files):
        value: object = read_settings(path)
        for key in keys:
            value = as_row(value).get(key)
        if value is not None:
            return value, path
    return None, None


def read_settings(path: Path) -> Row:
    try:
        return as_row(parse_loose_json(path.read_text(errors="replace"))) if path.is_file() else {}
    except OSError:
        return {}
