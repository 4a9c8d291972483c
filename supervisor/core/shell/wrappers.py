"""The programs that only run another: sudo, timeout, `uv run`, `bash -c`, ssh, `docker exec` and the like."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from supervisor.core.patterns import pattern
from supervisor.core.shell.words import UNKNOWN

Words = tuple[str, ...]


class WrapperSyntax(NamedTuple):
    """How to find the command in a wrapper's arguments."""

    valued: str = ""
    """Its options that take a value."""
    subcommands: Words = ("",)
    """Those that run a command. "" means that none is needed."""
    is_remote: bool = False
    """A host or a container is named before the command."""


class Inner(NamedTuple):
    """What a wrapper runs: the words of one command, or a script with its positional arguments."""

    words: Words = ()
    script: str | None = None
    remote: str = ""


CONDA = WrapperSyntax("-n -p --name --prefix --cwd", ("run",))
DOCKER = WrapperSyntax(
    "-e -u -w -f -p -H --env --user --workdir --env-file --file --project-name --project-directory --profile --context "
    "--host --index",
    ("exec", "compose exec", "container exec"),
    is_remote=True,
)
TIMEOUT = WrapperSyntax("-s -k --signal --kill-after")
UV_VALUED = (
    "-p -w --from --with --with-editable --with-requirements --python --project --directory --package --extra --group "
    "--only-group --no-group --env-file --index --index-url --cache-dir --config-file --exclude-newer"
)
WRAPPERS: Mapping[str, WrapperSyntax] = {
    "sudo": WrapperSyntax("-u -g -h -p -C -D -R -T -U --user --group --chdir"),
    "doas": WrapperSyntax("-u"),
    "env": WrapperSyntax("-u -C -P --unset --chdir"),
    "timeout": TIMEOUT,
    "gtimeout": TIMEOUT,
    "nice": WrapperSyntax("-n --adjustment"),
    "ionice": WrapperSyntax("-c -n"),
    "stdbuf": WrapperSyntax("-i -o -e"),
    "time": WrapperSyntax("-f -o"),
    "exec": WrapperSyntax("-a"),
    "xargs": WrapperSyntax("-n -P -I -L -a -d -s -E"),
    "watch": WrapperSyntax("-n -q --interval --equexit"),
    "xvfb-run": WrapperSyntax("-n -s -f -e"),
    "caffeinate": WrapperSyntax("-t -w"),
    "rtk": WrapperSyntax("", ("proxy", "err", "test", "summary", "")),
    "npx": WrapperSyntax("-p -w --package --prefix --workspace"),
    "npm": WrapperSyntax("-w --package --prefix --workspace", ("exec",)),
    "pnpm": WrapperSyntax("-C -F --dir --filter --package", ("exec", "dlx")),
    "yarn": WrapperSyntax("-p --cwd --package", ("exec", "dlx")),
    "bun": WrapperSyntax("-p --package", ("x",)),
    "volta": WrapperSyntax("--node --npm --yarn", ("run",)),
    "uv": WrapperSyntax(UV_VALUED, ("run", "tool run")),
    "uvx": WrapperSyntax(UV_VALUED),
    "poetry": WrapperSyntax("-C -P --directory --project", ("run",)),
    "pixi": WrapperSyntax("-e --environment --manifest-path", ("run",)),
    "ssh": WrapperSyntax("-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w", is_remote=True),
    "kubectl": WrapperSyntax("-n -c --namespace --container --context --kubeconfig", ("exec",), is_remote=True),
    **dict.fromkeys(("docker", "docker-compose", "podman"), DOCKER),
    **dict.fromkeys(("conda", "mamba", "micromamba"), CONDA),
    **dict.fromkeys(
        ("nohup", "command", "builtin", "setsid", "arch", "corepack", "bunx", "noglob", "fvm"), WrapperSyntax()
    ),
    **dict.fromkeys(("pdm", "pipenv", "hatch", "pipx", "rye"), WrapperSyntax("", ("run",))),
    **dict.fromkeys(("bundle", "pyenv", "rbenv", "asdf", "mise", "nvm"), WrapperSyntax("", ("exec",))),
}
# These look like wrappers, and only do what another program does.
ALIASES: Mapping[Words, str] = {("command", "-v"): "which", ("command", "-V"): "which", ("rtk", "read"): "cat"}
SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "su"})
SHELL_VALUED = "-o -eo -euo"
PYTHONS = frozenset({"python", "py", "pypy"})
# What a wrapper takes besides options: the "CI=1" of env, the "5m" of timeout, the "{" of time, the "node@20" of mise.
WRAPPER_OPERAND = pattern(r"\w+=.*|[\d.]+[smhd]?|\{|(?:node|python|ruby|go|rust)@[\w.]+", re.DOTALL)
# A program's name with a version: "pip3.12", "pnpm@9", "npm.cmd"; but not "base64" or "pm2".
VERSIONED = pattern(r"(python|pip|pypy|node|ruby|php|perl|go|gem|bundle)[\d.]*(?:\.exe)?|(.+?)(?:@.+|\.exe|\.cmd)")
# A program that is looked up first: "$(which pip)".
LOOKED_UP = pattern(r"(?:\$\(|`)(?:which|command -v) ([\w.]+)[)`]")
# The option that gives a shell its script: "-c", "-lc".
SCRIPT_OPTION = pattern(r"-[a-z]{0,8}c[a-z]{0,8}")


def program_of(word: str) -> str:
    """The base name without a version: "pip" for ".venv/bin/pip3", "$PIP" and "$(which pip)"."""
    return _program_named(word[-100:].rpartition("/")[2])


@lru_cache(maxsize=512)
def _program_named(name: str) -> str:
    if match := LOOKED_UP.fullmatch(name):
        name = match[1]
    elif name.startswith("$"):
        name = name.strip("${}").lower().partition("_")[0]
    if match := VERSIONED.fullmatch(name):
        return match[1] or match[2]
    return name


def unwrap(program: str, words: Words, stdin: str | None) -> Inner | None:
    """What the command runs, or None if it is no wrapper or is given nothing to run."""
    if program in WRAPPERS:
        return _wrapped(program, words, stdin)
    if program in SHELLS:
        return _shell_script(words, stdin)
    if program == "eval":
        return Inner(script=" ".join(words[1:]))
    if program in PYTHONS or words[0].startswith("$"):
        return _python_module(words)
    return None


def _wrapped(program: str, words: Words, stdin: str | None) -> Inner | None:
    if alias := ALIASES.get(words[:2]):
        return Inner((alias, *words[2:]))
    wrapper = WRAPPERS[program]
    rest = _after_subcommand(words[1:], wrapper)
    if wrapper.is_remote:
        return _remote_command(program, rest, stdin)
    while rest and WRAPPER_OPERAND.fullmatch(rest[0]):
        rest = _after_options(rest[1:], wrapper.valued)
    if rest and program == "env" and "-S" in words:  # env -S 'pip install x'
        rest = (*rest[0].split(), *rest[1:])
    if rest and program == "xargs":
        rest = _with_input(words, rest, stdin)
    if len(rest) == 1 and program == "watch":  # watch 'make | tail'
        return Inner(script=rest[0])
    return Inner(rest) if rest else None


def _after_subcommand(arguments: Words, wrapper: WrapperSyntax) -> Words:
    """What follows the subcommand and the options round it. Empty for a subcommand that runs no command."""
    for subcommand in wrapper.subcommands:
        rest = _after_options(arguments, wrapper.valued)
        for word in subcommand.split():
            rest = _after_options(rest[1:], wrapper.valued) if rest[:1] == (word,) else ()
        if rest:
            return rest
    return ()


def _after_options(words: Words, valued: str) -> Words:
    index = 0
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in valued.split() else 1
    return words[index:]


def _remote_command(program: str, operands: Words, stdin: str | None) -> Inner | None:
    if not operands:
        return None
    remote = operands[0]
    command = _after_options(operands[1:], WRAPPERS[program].valued)
    if program != "ssh":
        return Inner(command, remote=remote) if command else None
    script = " ".join(command) or stdin
    return Inner(script=script, remote=remote) if script else None


def _with_input(xargs: Words, command: Words, stdin: str | None) -> Words:
    placeholder = xargs[xargs.index("-I") + 1] if "-I" in xargs[:-1] else "{}"
    given = [UNKNOWN] if stdin is None else stdin.split()
    return (*(word for word in command if word != placeholder), *given)


def _shell_script(words: Words, stdin: str | None) -> Inner | None:
    """The script of `bash -c`, or of a shell that reads its input."""
    operands = _after_options(words[1:], SHELL_VALUED)
    options = words[1:] if words[0] == "su" else words[1 : len(words) - len(operands)]
    for index, option in enumerate(options, 1):
        if SCRIPT_OPTION.fullmatch(option):
            rest = _after_options(words[index + 1 :], SHELL_VALUED)
            return Inner(rest[2:], script=rest[0]) if rest else None
    reads_input = "-s" in options or operands[:1] in ((), ("/dev/stdin",)) or words[0] == "su"
    only_checks_syntax = "-n" in options
    if stdin and reads_input and not only_checks_syntax:
        return Inner(operands, script=stdin)
    return None


def _python_module(words: Words) -> Inner | None:
    """What follows the "-m" of `python -I -m pip install x`."""
    for index, word in enumerate(words[1:], 1):
        if word.startswith("-m"):
            command = (*word[2:].split(), *words[index + 1 :])
            return Inner(command) if command else None
        if not word.startswith("-") and words[index - 1] not in ("-W", "-X"):
            break
    return None
