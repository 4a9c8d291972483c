"""Splits a command line into simple commands. Quick and forgiving: it describes a command, and never guards one."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from supervisor.core.patterns import pattern
from supervisor.core.text import both_ends, file_name

LONGEST_COMMAND = 16_000
MOST_COMMANDS = 60

# "<<'EOF'", "<<-END"
HEREDOC = pattern(r"(?<!<)<<-? ?\\?['\"]?([A-Za-z_]\w{0,40})['\"]?")
# A comment, a redirection, a separator, or a word with its quotes: `# note`, `2>&1`, `&&`, `-m"a b"`
TOKEN = pattern(
    r"""\#[^\n]*
    | (?P<redirect>[\d&]?>>?(?:&[\d-])?|<{1,3}-?)
    | (?P<separator>&&|\|\||[;|&\n()])
    | (?P<word>(?:[^\s;|&()<>'"\\]++|\\.|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?)++)""",
    re.VERBOSE | re.DOTALL,
)
# "DEBUG=1", "-u", "30s": what may stand between a launcher and its program
PREAMBLE = pattern(r"[A-Za-z_]\w*=|-|[\d.]+[smh]?$")
LAUNCHERS = frozenset(
    {"sudo", "env", "time", "timeout", "nohup", "nice", "exec", "command", "xargs", "npx", "bunx", "uvx", "stdbuf"}
    | {"if", "then", "else", "elif", "do", "while", "until", "!", "{"}
)
TWO_WORD_LAUNCHERS = frozenset({"uv run", "poetry run", "pdm run", "pipenv run", "bundle exec", "pnpm exec"})
SHELLS = frozenset({"bash", "sh", "zsh"})
CONTAINER_TOOLS = frozenset({"docker", "docker-compose", "podman", "kubectl"})
EXEC_OPTIONS_WITH_VALUES = frozenset({"-e", "-u", "-w", "-n", "-c", "--env", "--user", "--workdir"})
SSH_OPTIONS_WITH_VALUES = frozenset({"-i", "-p", "-o", "-l", "-F", "-J", "-L", "-R", "-D"})
PYTHON = pattern(r"python[\d.]*$")


class SimpleCommand(NamedTuple):
    program: str
    arguments: tuple[str, ...]
    output_file: str = ""
    after: str = ""
    """The separator before it."""


def split_command(command: str, depth: int = 0) -> list[SimpleCommand]:
    text = _without_heredocs(both_ends(command, LONGEST_COMMAND)).replace("\\\n", " ")
    commands: list[SimpleCommand] = []
    for simple in _simple_commands(text):
        if depth < 2 and (inner := _inner_command(simple)):
            commands += split_command(inner, depth + 1)
        else:
            commands.append(simple)
        if len(commands) >= MOST_COMMANDS:
            break
    return commands


def _inner_command(simple: SimpleCommand) -> str:
    """What `bash -c`, `ssh` or `docker exec` is given to run."""
    if simple.program in SHELLS and simple.arguments[:-1] in (("-c",), ("-lc",)):
        return simple.arguments[-1]
    if simple.program == "ssh":
        return " ".join(_past_options(simple.arguments, SSH_OPTIONS_WITH_VALUES)[1:])
    if simple.program not in CONTAINER_TOOLS or "exec" not in simple.arguments[:4]:
        return ""
    words = _past_options(simple.arguments[simple.arguments.index("exec") + 1 :], EXEC_OPTIONS_WITH_VALUES)
    return shlex.join(_past_options(words[1:], EXEC_OPTIONS_WITH_VALUES))


def _past_options(words: tuple[str, ...], with_values: frozenset[str]) -> tuple[str, ...]:
    start = 0
    while start < len(words) and words[start].startswith("-"):
        start += 2 if words[start] in with_values else 1
    return words[start:]


def _without_heredocs(command: str) -> str:
    if "<<" not in command:
        return command
    kept, end = [], ""
    for line in command.split("\n"):
        if end:
            end = "" if line.strip().rstrip("'\"") == end else end
            continue
        kept.append(line)
        if opening := HEREDOC.search(line):
            end = opening[1]
    return "\n".join(kept)


def _simple_commands(text: str) -> Iterator[SimpleCommand]:
    words: list[str] = []
    output_file, redirect, after = "", "", ""
    for token in [*TOKEN.finditer(text), None]:
        if token is None or token["separator"]:
            if words := _from_program(words):
                yield _simple(words, output_file, after)
            words, output_file, redirect, after = [], "", "", token[0] if token else ""
        elif token["redirect"]:
            redirect = "" if ">&" in token[0] else token[0]
        elif token["word"]:
            word = _unquoted(token[0])
            if not redirect:
                words.append(word)
            elif redirect in (">", ">>") and not word.startswith("/dev/"):
                output_file = word
            redirect = ""


def _unquoted(word: str) -> str:
    return word[1:].removesuffix(word[0]) if word[0] in "'\"" else word


def _from_program(words: list[str]) -> list[str]:
    start = 0
    while start < len(words):
        if words[start : start + 2] == ["command", "-v"]:
            return ["which", *words[start + 2 :]]
        if words[start] in LAUNCHERS or PREAMBLE.match(words[start]):
            start += 1
        elif " ".join(words[start : start + 2]) in TWO_WORD_LAUNCHERS:
            start += 2
        else:
            break
    return words[start:]


def _simple(words: list[str], output_file: str, after: str) -> SimpleCommand:
    program, arguments = file_name(words[0]), words[1:]
    if PYTHON.match(program):
        is_module = len(arguments) > 1 and arguments[0] == "-m"
        program, arguments = (arguments[1], arguments[2:]) if is_module else ("python", arguments)
    return SimpleCommand(program, tuple(arguments), output_file, after)
