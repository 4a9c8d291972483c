"""Reads one command as its package manager would."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from supervisor.core.library.managers import MANAGERS, Manager
from supervisor.core.library.packages import Ecosystem
from supervisor.core.library.shell import ShellCommand
from supervisor.core.library.specs import package_name

REQUIREMENT_OPTIONS = ("-r", "--requirement", "--requirements")
EDITABLE_OPTIONS = ("-e", "--editable")
NO_INSTALL_OPTIONS = ("-h", "--help", "--dry-run")
# With no subcommand, these print something where `yarn` or `bundle` alone would install.
VERSION_OPTIONS = frozenset({"-v", "-V", "--version"})


@dataclass(frozen=True, slots=True)
class Install:
    ecosystem: Ecosystem
    verb: str
    """The words before the packages: "uv add"."""
    names: tuple[str, ...] = ()
    requirement_files: tuple[str, ...] = ()
    syncs: bool = False
    """It installs what the project's manifests list."""


def install_of(command: ShellCommand) -> Install | None:
    manager = MANAGERS.get(command.program)
    if manager is None:
        return None
    operands, options = _split(command.words[1:], manager)
    if operands[:1] == ["workspace"]:
        operands = operands[2:]
    only_tells = any("false" not in options.get(option, ["false"]) for option in NO_INSTALL_OPTIONS)
    if only_tells or (not operands and VERSION_OPTIONS.intersection(options)):
        return None
    for length in (2, 1):
        subcommand = " ".join(operands[:length])
        if install := _install(manager, command.program, subcommand, operands[length:], options):
            return install
    return None


def _install(
    manager: Manager, program: str, subcommand: str, operands: list[str], options: dict[str, list[str]]
) -> Install | None:
    ecosystem, verb = manager.ecosystem, f"{program} {subcommand}".strip()
    syncs = _among(subcommand, manager.syncs) and not {"-g", "--global", "--no-sync"}.intersection(options)
    if _among(subcommand, manager.lists):
        return Install(ecosystem, verb, requirement_files=tuple(operands))
    if not _among(subcommand, manager.adds):
        return Install(ecosystem, verb, syncs=True) if syncs else None
    names = [package_name(ecosystem, spec) for spec in _specs(manager, operands, options) if spec]
    if ecosystem is not Ecosystem.PYTHON:
        return Install(ecosystem, verb, tuple(filter(None, names)), syncs=syncs)
    files = _values(options, REQUIREMENT_OPTIONS)
    projects = [file for file in files if file.endswith(("pyproject.toml", "setup.py", "setup.cfg"))]
    installs_project = "" in names or "--group" in options or bool(projects)
    files = [file for file in files if file not in projects]
    return Install(ecosystem, verb, tuple(filter(None, names)), tuple(files), syncs or installs_project)


def _specs(manager: Manager, operands: list[str], options: dict[str, list[str]]) -> list[str]:
    if not options.keys().isdisjoint(manager.fetches_nothing.split()):
        return []
    # What is editable and no URL is a folder, however it is spelled.
    editable = [spec if ":" in spec else "." for spec in _values(options, EDITABLE_OPTIONS) if spec]
    return [*editable, *operands] or _values(options, manager.naming.split())


def _values(options: dict[str, list[str]], names: Sequence[str]) -> list[str]:
    return [value for name in names for value in options.get(name, [])]


def _among(subcommand: str, subcommands: str) -> bool:
    return bool(subcommands) and subcommand in subcommands.split(",")


def _split(words: Sequence[str], manager: Manager) -> tuple[list[str], dict[str, list[str]]]:
    """The operands, and each option with its values."""
    valued = manager.valued.split()
    operands: list[str] = []
    options: dict[str, list[str]] = {}
    rest = deque(words)
    while rest:
        word = rest.popleft()
        if word == "--" and manager.ecosystem is Ecosystem.RUBY:
            break  # What follows is for the compiler.
        if word.startswith("-"):
            option, value = _option(word, valued)
            takes_next = not value and rest and _is_value(rest[0], expected=option in valued)
            options.setdefault(option, []).append(rest.popleft() if takes_next else value)
        elif not word.startswith("+"):
            operands.append(word)
    return operands, options


def _is_value(word: str, expected: bool) -> bool:
    """No list of options is complete, but the "false" of "--audit false" and the "4" of "--jobs 4" are no packages."""
    if expected:
        return word == "-" or not word.startswith("-")
    return word in ("true", "false") or word.isdigit()


def _option(word: str, valued: Sequence[str]) -> tuple[str, str]:
    """Splits "--target=lib" and "-rdev.txt", and finds the "-r" of "-qr"."""
    if word.startswith("--") or word in valued:
        option, _, value = word.partition("=")
        return option, value
    for index, letter in enumerate(word[1:4], 2):
        if f"-{letter}" in valued:
            return f"-{letter}", word[index:].removeprefix("=")
    return word, ""
