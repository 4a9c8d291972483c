"""Reads from a call what it is there to write, before it runs.

Only what the call itself shows counts. A program that we know nothing about may write anything, so it explains no
change: `pytest app.py` names a file, but not as something to write.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from itertools import islice
from pathlib import Path

from supervisor.core.analysis.commands import FORMATTERS, IN_PLACE, INTERPRETERS, PLUMBING, SCRIPTED_WRITE, VIEWERS
from supervisor.core.events import Call, CallKind
from supervisor.core.shell.parse import ShellCommand, TooInvolvedError, parse
from supervisor.core.shell.wrappers import SHELLS, program_of
from supervisor.text import decode
from supervisor.workspace.changes.git_commands import GitEffect, read_git_command
from supervisor.workspace.versions import is_within

EDITS = (CallKind.EDIT, CallKind.WRITE)
MAX_PATHS = 500
MAX_SCRIPT_BYTES = 100_000
MAX_SCRIPT_DEPTH = 2

WAITS = frozenset({"sleep", "wait", "read"})
BUILTINS = frozenset({"export", "unset", "exit", "false", "shift", "local", "shopt"})
COPIERS = frozenset({"cp", "mv", "ln", "install"})
CHANGERS = frozenset({"rm", "rmdir", "unlink", "mkdir", "touch", "chmod", "truncate"})
ARCHIVERS = frozenset({"tar", "zip", "7z", "gzip", "bzip2", "xz", "zstd", "rsync"})
STREAM_EDITORS = frozenset({"sed", "gsed", "perl", "yq"})
# Their first operand says what they do: "cargo fmt", "make format".
RUNNERS = frozenset({"make", "just", "task", "npm", "pnpm", "yarn", "bun", "deno", "cargo", "go", "ruff", "biome"})
ONLY_CHECKING_OPTIONS = frozenset({"--check", "--check-only", "--diff", "--dry-run", "--watch"})
# With one of these, a viewer writes or runs something.
VIEWER_OPTIONS = {"sort": {"-o"}, "awk": {"-i"}, "fd": {"-x", "-X", "--exec"}}

# "rustfmt", "clang-format", "lint:fix", "codemod"
FORMATTING = re.compile(r"fmt$|format$|\bfix$|codemod")
# `os.rename(`, `shutil.rmtree(`, `fs.unlinkSync(`, `file.write(`, `fileinput.input(inplace=True)`
SCRIPTED_CHANGE = re.compile(
    r"\b(?:rename|move|copy(?:file|tree)|rmtree|unlink|os\.(?:remove|replace)|(?<!out\.)(?<!err\.)write)(?:Sync)?\("
    r"|inplace=True"
)
# A script that tests or waits is not there only to write: "import unittest", "time.sleep(5)"
SCRIPTED_WAIT = re.compile(r"\b(?:unittest|pytest|sleep|setTimeout)\b")
# "src/app.py" in `open('src/app.py')` and in `{"path": "src/app.py"}`
QUOTED_PATH = re.compile(r"""["']([\w./@+~ -]{1,300})["']""")
# "*** Update File: src/app.py", "+++ b/src/app.py"
PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:\w+ File|Move to): |--- a/|\+\+\+ b/)([^\t\n]{1,300})", re.MULTILINE)
# "old.txt" in "sort < old.txt"
INPUT_FILE = re.compile(r"(?<!<)<\s*([\w./~-]{1,300})")
# A word that only the shell can fill in: "$file", "`ls`", and the "{}" of find
UNKNOWN_WORD = re.compile(r"[$`]|\{\}")
# A word that git itself expands: "*.py", ":/"
PATHSPEC = re.compile(r"^:|[*?[]")
# What may send output to a file, even inside awk's program: "> a.txt", "2>b.txt"; but not "2>&1", ">/dev/null" or "->"
REDIRECTION = re.compile(r"(?<![-=])>(?![>&=]|\s*/dev/)")
# "$HOME/", "${HOME}/"
HOME_PREFIX = re.compile(r"^\$(?:HOME|\{HOME\})/")


class Timing(Flag):
    """Says when a call writes a file, if the call also does something that can take long."""

    BETWEEN = 0
    EARLY = auto()
    LATE = auto()
    THROUGHOUT = auto()
    """It takes the output of the first slow command, as in `make > out.txt`."""


@dataclass
class Writes:
    """What one call is there to write. All paths are absolute."""

    targets: dict[str, Timing] = field(default_factory=dict)
    """Holds the files and folders that it names as written. One that ends in a slash is a folder without its files."""
    sweeps: dict[str, bool] = field(default_factory=dict)
    """Maps each folder in which it writes files unnamed to whether it may also create and delete them."""
    sources: dict[str, set[str]] = field(default_factory=dict)
    """Maps a target to the paths that its content may come from. Under "" are those for any file."""
    overwrites: set[str] = field(default_factory=set)
    """Holds the targets that it copies, moves or redirects to, and does not merely edit."""
    moves_unknown: bool = False
    """It moves files, and does not show from where."""
    is_edit: bool = False
    only_writes: bool = True
    """It neither waits nor runs a program that does more than look or write."""
    may_write_any: bool = False
    """This holds for every command that writes at all, since we may misread it, or be wrong about its folder."""
    git: GitEffect = GitEffect.NONE
    git_folder: str = ""
    stages: set[str] = field(default_factory=set)
    """Holds the files and folders whose entries it may change in git's index."""


def writes_of(call: Call, folder: str, root: str) -> Writes | None:
    """Gives None for a call that cannot write. It runs in `folder`, in the tree under `root`."""
    reader = _WritesReader(folder, root)
    if call.kind in EDITS:
        reader.read_edit(call)
    elif call.kind is CallKind.OTHER:
        reader.read_other_tool(call)
    elif call.script:
        reader.read_script(call.script)
    return reader.result()


class _WritesReader:
    """Follows a script command by command, as the shell would."""

    def __init__(self, folder: str, root: str) -> None:
        self._folder, self._root = folder, root
        self._writes = Writes()
        self._slow_commands = 0
        self._positions: list[tuple[str, int]] = []
        """Holds each target with the number of slow commands before it."""
        self._texts: dict[str, str] = {}
        """Maps each file that the script writes in full to its text, in case it is then run."""
        self._pipeline: list[str] = []
        """Holds the operands of the commands in the present pipeline."""

    def result(self) -> Writes | None:
        writes = self._writes
        writes.only_writes = not self._slow_commands
        for path, slow_before in self._positions:
            timing = writes.targets.get(path, Timing.BETWEEN)
            if slow_before == 0 and not writes.is_edit:
                timing |= Timing.EARLY
            if slow_before == self._slow_commands:
                timing |= Timing.LATE
            writes.targets[path] = timing
        writes.may_write_any |= bool(writes.targets) and not writes.is_edit
        return writes if writes.targets or writes.may_write_any or writes.git else None

    def read_edit(self, call: Call) -> None:
        self._writes.is_edit = True
        is_patch = call.new_text.startswith("*** ") or not call.path
        self._patch(call.new_text if is_patch else "", call.path)

    def read_other_tool(self, call: Call) -> None:
        """A tool that we do not know explains the changes of the files in its arguments, if it is brief."""
        self._writes.may_write_any = True
        for path in self._paths(QUOTED_PATH.findall(call.arguments)):
            if not os.path.isdir(path):
                self._writes.targets[path] = Timing.BETWEEN
                self._add_sources("", [path])

    def read_script(self, script: str, depth: int = 0) -> None:
        try:
            commands = parse(script)
        except TooInvolvedError:
            self._run_unknown()
            return
        if REDIRECTION.search(script) or any(command.program in ("source", ".") for command in commands):
            self._writes.may_write_any = True
        self._add_sources("", self._paths(INPUT_FILE.findall(script)) if ">" in script else [])
        for command in commands:
            self._pipeline = [*(self._pipeline if command.piped else ()), *_operands(command.arguments)]
            slow_before = self._slow_commands
            if command.remote:
                self._run_unknown()
            else:
                self._read_command(command, depth)
            self._redirect(command, is_first_slow=slow_before == 0 and self._slow_commands > 0)

    def _redirect(self, command: ShellCommand, *, is_first_slow: bool) -> None:
        inputs = [] if command.program in ("echo", "printf") else self._pipeline
        for path in self._targets([word for word in command.writes if not word.startswith("/dev/")]):
            self._add_sources(path, self._paths(word for word in inputs if word not in command.writes))
            self._writes.overwrites.add(path)
            self._texts[path] = command.output or ""
            if is_first_slow:
                self._writes.targets[path] = Timing.THROUGHOUT

    def _read_command(self, command: ShellCommand, depth: int) -> None:
        program, arguments = command.program, command.arguments
        operands = _operands(arguments)
        if program in ("cd", "pushd"):
            self._folder = next(iter(self._paths(operands)), self._folder)
        elif program == "git":
            self._git(command)
        elif program in COPIERS:
            self._copy(operands, moves=program == "mv", into_first="-t" in arguments)
        elif program in CHANGERS:
            self._change(program, arguments)
        elif program in ("patch", "apply_patch"):
            self._patch(command.stdin or "\n".join(arguments))
        elif program in STREAM_EDITORS and any(IN_PLACE.match(word) or word[:2] == "-i" for word in arguments):
            self._edit_in_place(arguments)
        elif program == "find":
            self._find(arguments, depth)
        elif _formats(program, arguments):
            self._format(operands)
        elif program in WAITS:
            self._slow_commands += 1
        elif not _only_looks(program, arguments) and not self._read_program(command, depth):
            self._add_sources("", self._paths(operands) if program in ARCHIVERS else [])
            self._run_unknown()

    def _run_unknown(self) -> None:
        self._slow_commands += 1
        self._writes.may_write_any = True

    def _git(self, command: ShellCommand) -> None:
        git = read_git_command(command.arguments, lambda word: any(map(os.path.lexists, self._paths([word]))))
        folder, self._folder = self._folder, os.path.join(self._folder, git.folder)
        self._writes.git |= git.effect
        self._writes.git_folder = self._folder if git.effect else self._writes.git_folder
        if git.effect & GitEffect.STAGES:
            is_plain = git.staged and not any(self._is_unknown(word) or PATHSPEC.search(word) for word in git.staged)
            self._writes.stages.update(map(self._path, git.staged) if is_plain else ["/"])
        if git.name == "mv":
            self._copy(git.paths, moves=True)
        elif git.name == "apply":
            self._patch(command.stdin or "")
        elif git.effect & GitEffect.DISCARDS:
            self._sweep(self._root, creates=True)
        if git.name != "mv":
            self._targets([word for word in git.paths if git.name == "rm" or not os.path.isdir(self._path(word))])
        if git.effect & (GitEffect.BRINGS | GitEffect.COMMITS | GitEffect.UNKNOWN):
            self._run_unknown()
        self._folder = folder

    def _change(self, program: str, arguments: Sequence[str]) -> None:
        words = _operands(arguments)[1:] if program == "chmod" else _operands(arguments)
        reaches_inside = program == "rm" or not {"-R", "--recursive"}.isdisjoint(arguments)
        for word in words[:MAX_PATHS]:
            if os.path.isdir(self._path(word)) and not (reaches_inside or os.path.islink(self._path(word))):
                self._positions.append((f"{self._path(word)}/", self._slow_commands))
            else:
                self._targets([word], follows_links=program in ("touch", "chmod", "truncate"))

    def _copy(self, operands: Sequence[str], *, moves: bool, into_first: bool = False) -> None:
        *origins, destination = [*operands[1:], *operands[:1]] if into_first and operands else operands or [""]
        if any(map(self._is_unknown, operands)):
            self._writes.moves_unknown |= moves
            self._sweep(self._root, creates=True)
        into = self._path(destination)
        is_into_folder = os.path.isdir(into) or destination.endswith("/") or len(origins) > 1
        for origin in self._paths(origins):
            is_respelling = origin.casefold() == into.casefold()
            target = os.path.join(into, os.path.basename(origin)) if is_into_folder and not is_respelling else into
            self._writes.overwrites.add(target)
            self._add_sources(target, [origin, *self._writes.sources.get(origin, ())])
            self._add_targets([target, origin] if moves else [target, os.path.realpath(target)])

    def _patch(self, patch: str, path: str = "") -> None:
        names = [name for name in (path, *PATCHED_FILE.findall(patch)) if name and "\0" not in name]
        paths = [os.path.realpath(os.path.join(self._folder, name)) for name in names]
        self._add_targets(paths)
        self._add_sources("", paths if "*** Move to:" in patch else [])
        if not paths:
            self._sweep(self._root, creates=True)

    def _edit_in_place(self, arguments: Sequence[str]) -> None:
        # The program comes after an option such as "-e" or "-pe", or else as the first operand.
        programs = {index + 1 for index, word in enumerate(arguments) if word[:1] == "-" and word[-1:] in ("e", "f")}
        files = _operands(word for index, word in enumerate(arguments) if index not in programs)[not programs :]
        suffixes = ["." + word.partition(".")[2] for word in arguments if IN_PLACE.match(word) and "." in word]
        paths = self._targets(files, creates=False)
        self._add_targets([path + suffix for path in paths for suffix in suffixes])

    def _find(self, arguments: Sequence[str], depth: int) -> None:
        if "-delete" in arguments:
            self._sweep(self._root, creates=True)
        for index, word in enumerate(arguments[:-1]):
            if word in ("-exec", "-execdir"):
                words = [each for each in arguments[index + 1 :] if each not in (";", "+")]
                self.read_script(shlex.join(words), depth + 1)
                return

    def _format(self, operands: Sequence[str]) -> None:
        paths = [path for path in self._paths(operands) if os.path.exists(path)]
        self._add_targets([path for path in paths if not os.path.isdir(path)])
        is_limited = paths and not any(map(self._is_unknown, operands))
        for folder in filter(os.path.isdir, paths if is_limited else [self._root]):
            self._sweep(folder, creates=False)

    def _read_program(self, command: ShellCommand, depth: int) -> bool:
        """Reads a script that is given inline or in a file, and says whether that showed what it does."""
        program, operands = command.program, _operands(command.arguments)
        is_interpreter = program in INTERPRETERS or program in SHELLS
        if is_interpreter and (not operands or not {"-c", "-e"}.isdisjoint(command.arguments[:2])):
            return self._read_code(command.stdin or "\n".join(operands), is_inline=True)
        name, *arguments = operands if is_interpreter else command.words
        if depth >= MAX_SCRIPT_DEPTH or "test" in os.path.basename(name) or not (is_interpreter or "/" in name):
            return False
        text = self._text_of(self._path(name))
        language = program if is_interpreter else program_of((text.partition("\n")[0].split() or [""])[-1])
        if text and language in SHELLS:
            folder = self._folder
            self.read_script(shlex.join(["sh", "-c", text, name, *arguments]), depth + 1)
            self._folder = folder
            return True
        self._add_sources("", self._paths(arguments))
        return language in INTERPRETERS and self._read_code(text, is_inline=False)

    def _read_code(self, code: str, *, is_inline: bool) -> bool:
        if not (SCRIPTED_WRITE.search(code) or SCRIPTED_CHANGE.search(code)) or SCRIPTED_WAIT.search(code):
            return False
        paths = [path for path in self._paths(QUOTED_PATH.findall(code)) if not os.path.isdir(path)]
        self._add_sources("", paths)
        self._add_targets(paths if is_inline else [])
        self._sweep(self._root, creates=True)
        return True

    def _text_of(self, path: str) -> str:
        if path in self._texts:
            return self._texts[path]
        try:
            is_script = os.path.isfile(path) and os.path.getsize(path) <= MAX_SCRIPT_BYTES
            return decode(Path(path).read_bytes()) if is_script else ""
        except OSError:
            return ""

    def _targets(self, words: Sequence[str], *, creates: bool = True, follows_links: bool = True) -> list[str]:
        if any(map(self._is_unknown, words)):
            self._sweep(self._root, creates=creates)
        paths = self._paths(words)
        self._add_targets([*paths, *map(os.path.realpath, paths if follows_links else ())])
        return paths

    def _add_targets(self, paths: Iterable[str]) -> None:
        for path in paths:
            if is_within(self._root, path):  # As in `chmod -R u+w .`, which names no file.
                self._sweep(self._root, creates=True)
            else:
                self._positions.append((path, self._slow_commands))

    def _add_sources(self, target: str, paths: Iterable[str]) -> None:
        self._writes.sources.setdefault(target, set()).update(paths)

    def _sweep(self, folder: str, *, creates: bool) -> None:
        self._writes.may_write_any = True
        self._writes.sweeps[folder] = creates or self._writes.sweeps.get(folder, False)

    def _is_unknown(self, word: str) -> bool:
        return UNKNOWN_WORD.search(HOME_PREFIX.sub("", word)) is not None and not os.path.lexists(self._path(word))

    def _paths(self, words: Iterable[str]) -> list[str]:
        """Gives the paths that these words stand for, as far as they can be known."""
        paths: list[str] = []
        for word in islice(words, MAX_PATHS):
            if not self._is_unknown(word):
                path = self._path(word)
                is_pattern = glob.has_magic(word) and not os.path.lexists(path)
                paths += (is_pattern and list(islice(glob.iglob(path), MAX_PATHS))) or [path]
        return paths

    def _path(self, word: str) -> str:
        word = os.path.expanduser(HOME_PREFIX.sub("~/", word.replace("\0", "")[:4096]))
        parent, name = os.path.split(os.path.normpath(os.path.join(self._folder, word)))
        return os.path.join(os.path.realpath(parent), name)


def _operands(arguments: Iterable[str]) -> list[str]:
    return [word for word in arguments if word and not word.startswith("-")]


def _only_looks(program: str, arguments: Sequence[str]) -> bool:
    if not VIEWER_OPTIONS.get(program, set()).isdisjoint(arguments):
        return False
    return program in VIEWERS or program in PLUMBING or program in BUILTINS


def _formats(program: str, arguments: Sequence[str]) -> bool:
    if not ONLY_CHECKING_OPTIONS.isdisjoint(arguments):
        return False
    if program in FORMATTERS or "--fix" in arguments or "--write" in arguments:
        return True
    subcommand = [word for word in _operands(arguments) if word != "run"][:1] if program in RUNNERS else []
    return any(map(FORMATTING.search, [program, *subcommand]))
