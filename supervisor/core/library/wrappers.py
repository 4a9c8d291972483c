"""Sees through the programs that only run another: sudo, env, timeout, `uv run` and the like."""

import re
from collections.abc import Callable, Mapping, Sequence

from supervisor.core.library.expansion import UNKNOWN

Script = tuple[str, Sequence[str]]
"""Its text and its positional arguments."""

# Each wrapper, with those of its options that take a value.
WRAPPERS: Mapping[str, str] = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "doas": "-u",
    "env": "-u -C -P --unset --chdir",
    "timeout": "-s -k --signal --kill-after",
    "gtimeout": "-s -k --signal --kill-after",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "exec": "-a",
    "xargs": "-n -P -I -L -a -d -s -E",
    "npx": "-p --package",
    "uvx": "--from --with --python -p",
    "xvfb-run": "-n -s -f -e",
    "caffeinate": "-t -w",
    **dict.fromkeys(("nohup", "command", "builtin", "setsid", "arch", "corepack", "bunx", "noglob"), ""),
    "volta run": "--node --npm --yarn",
    "uv run": "--with --python -p --project --directory --package --extra --group --env-file",
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), "-n -p --name --prefix --cwd"),
    **dict.fromkeys(("poetry run", "pdm run", "pipenv run", "hatch run", "pipx run", "pixi run", "rye run"), ""),
    **dict.fromkeys(("bundle exec", "pyenv exec", "rbenv exec", "asdf exec", "mise exec", "nvm exec"), ""),
}
SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "su"})
# What a wrapper takes besides options: the "CI=1" of env, the "5m" of timeout, the "{" of time, the "node@20" of mise.
WRAPPER_OPERAND = re.compile(r"\w+=.*|[\d.]+[smhd]?|\{|(?:node|python|ruby|go|rust)@[\w.]+", re.DOTALL)
# A version on a program's name: "pip3.12", "pnpm@9".
PROGRAM_VERSION = re.compile(r"(?:(?<![\d.])[\d.]{1,8}|@[\w.^]{1,20})?(?:\.exe|\.cmd)?$")
# A program that is looked up first: "$(which pip)".
LOOKED_UP = re.compile(r"(?:\$\(|`)(?:which|command -v) ([\w.]+)[)`]")


def program_of(word: str) -> str:
    """ "pip" for ".venv/bin/pip3", "$PIP" and "$(which pip)"."""
    name = word[-100:].rpartition("/")[2]
    if match := LOOKED_UP.fullmatch(name):
        name = match[1]
    elif name.startswith("$"):
        name = name.strip("${}").lower().partition("_")[0]
    return PROGRAM_VERSION.sub("", name, count=1)


def unwrap(words: Sequence[str], stdin: str | None) -> list[str] | None:
    """The command that a wrapper runs, or None if this is no wrapper."""
    program = program_of(words[0])
    if (program in ("python", "py", "pypy") or words[0].startswith("$")) and (module := _module_command(words)):
        return module
    for name in (" ".join([program, *words[1:2]]), program):
        if name in WRAPPERS:
            inner = _after_options(words[len(name.split()) :], WRAPPERS[name].split())
            inner[:1] = " ".join(inner[:1]).split() if "-S" in words else inner[:1]  # env -S 'pip install x'
            return _with_input(words, inner, stdin) if program == "xargs" else inner
    return None


def shell_script(words: Sequence[str], stdin: str | None, written: Callable[[str], str]) -> Script | None:
    """What `bash -c`, `eval`, a piped shell or `bash FILE` runs. `written` gives a file's text, where it is known."""
    if words[0] == "eval":
        return " ".join(words[1:]), ()
    if program_of(words[0]) not in SHELLS:
        return None
    for index, word in enumerate(words[1:], 1):
        if word.startswith("-") and not word.startswith("--") and "c" in word:
            script, *arguments = _after_options(words[index + 1 :], ["-o"], operands=False) or [""]
            return script, arguments[1:]
    if "-n" in words[1:2]:  # It only checks the syntax.
        return None
    operands = _after_options(words[1:], ["-o", "-eo", "-euo"], operands=False)
    if operands and "-s" not in words and operands[0] != "/dev/stdin" and words[0] != "su":
        return written(operands[0]), operands[1:]
    return stdin or "", operands


def _module_command(words: Sequence[str]) -> list[str]:
    """What follows the "-m" of `python -I -m pip install x`."""
    for index, word in enumerate(words[1:], 1):
        if word.startswith("-m"):
            return [each for each in (word[2:], *words[index + 1 :]) if each]
        if not word.startswith("-") and words[index - 1] not in ("-W", "-X"):
            break
    return []


def _after_options(words: Sequence[str], valued: Sequence[str], operands: bool = True) -> list[str]:
    index = 0
    while index < len(words) and (
        words[index].startswith("-") or (operands and WRAPPER_OPERAND.fullmatch(words[index]))
    ):
        index += 2 if words[index] in valued else 1
    return list(words[index:])


def _with_input(xargs: Sequence[str], inner: list[str], stdin: str | None) -> list[str]:
    placeholder = xargs[xargs.index("-I") + 1] if "-I" in xargs[:-1] else "{}"
    command = [word for word in inner if word != placeholder]
    return command and command + ([UNKNOWN] if stdin is None else stdin.split())
