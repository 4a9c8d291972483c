"""Works out which packages a shell command would bring in, by name or through a manifest."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from supervisor.core.library.installs import MANAGERS, Install, install_of
from supervisor.core.library.manifest_formats import ecosystem_of, is_manifest, is_requirements, parse_manifest
from supervisor.core.library.packages import Ecosystem, Package, is_unresolved
from supervisor.core.patterns import pattern
from supervisor.core.shell.parse import ShellCommand, TooInvolvedError, parse

Declared = Mapping[str, Sequence[str]]

# The check that spares most commands the parser: a manager's name as a word, as in ".venv/bin/pip3" or "-mpip".
MENTIONS_MANAGER = pattern(rf"(?:\b|-m)(?:{'|'.join(MANAGERS)})(?![a-z])", re.IGNORECASE)
# A file's name inside a script or an argument: "package.json" in "open('package.json', 'w')".
FILE_NAME = pattern(r"[\w./-]+")
# What a one-off script says when it changes a file: "writeFileSync", "json.dump(", "open(path, 'a')".
WRITES_FILE = pattern(r"""(?<!stdout\.)(?<!stderr\.)write|appendFile|dump\(|, ?["'][wa]\+?["']""", re.IGNORECASE)
# A file straight in the temporary folder, which is no project's root: "/tmp/requirements.txt".
SCRATCH_FILE = pattern(r"(?:/tmp|/var/tmp|\$\{?TMPDIR\}?)/[^/]+")
INTERPRETERS = ("python", "node", "ruby", "deno", "php")
IN_PLACE_EDITORS = ("sed", "gsed", "perl", "awk", "gawk", "yq", "tomlq")
FILE_WRITERS = ("sponge", "patch", "ed", "ex", "wget", "dasel")
# The option that makes curl save a file: "-o", "-sSLO", "--output".
SAVES_DOWNLOAD = pattern(r"-[A-Za-z]{0,6}[oO]|--output|--remote-name")
# The option that makes one of those edit in place: "-i.bak", "-pi", "--in-place".
IN_PLACE = pattern(r"-[A-Za-z0-9]{0,4}i|--in-?place")
MOST_INSTALLS = 100


@dataclass(frozen=True, slots=True)
class NeededPackage:
    """A package that a command would install."""

    package: Package
    verb: str = ""
    """The command that would install it, without the name; empty where it comes through a manifest."""
    manifest: str = ""
    unknown: bool = False
    """The name only describes something that cannot be read before the command runs."""


def needs_of(script: str, declared: Declared) -> list[NeededPackage]:
    """`declared` is what the manifests list now."""
    if not MENTIONS_MANAGER.search(script):
        return []
    try:
        return _needs([command for command in parse(script) if not command.remote], declared)
    except TooInvolvedError:
        return [_unknown(Ecosystem.PYTHON, "whatever a script too involved to follow asks for")]


def packages_named(words: tuple[str, ...]) -> list[str]:
    """Gives the packages that one command installs by name."""
    install = install_of(words)
    return [name for name in install.names if not is_unresolved(name)] if install else []


def _needs(commands: Sequence[ShellCommand], declared: Declared) -> list[NeededPackage]:
    installs: list[tuple[int, Install]] = []
    for index, command in enumerate(commands):
        for words in (*command.wrappers, command.words):  # A wrapper can install too: `uv run` does.
            if install := install_of(words):
                installs.append((index, install))
    if len(installs) > MOST_INSTALLS:
        raise TooInvolvedError
    needs: dict[tuple[Ecosystem, str], NeededPackage] = {}
    for index, install in installs:
        listed = _listed(install, declared, commands[:index], commands[index].stdin)
        for need in (*_named(install), *listed):
            needs.setdefault(need.package.key, need)
    return list(needs.values())


def _named(install: Install) -> Iterator[NeededPackage]:
    for name in install.names:
        yield NeededPackage(Package(install.ecosystem, name), install.verb, unknown=is_unresolved(name))


def _listed(
    install: Install, declared: Declared, before: Sequence[ShellCommand], stdin: str | None
) -> Iterator[NeededPackage]:
    """What it takes from manifests, as they are now and as the commands `before` it change them."""
    if not install.syncs and not install.requirement_files:
        return
    edits = [edit for command in before for edit in _edits(command, install.requirement_files)]
    for path, text in edits:
        if _reads(install, path) or (install.requirement_files and is_requirements(path)):
            yield from _written(path, text)
    for path, names in declared.items():
        if _reads(install, path):
            yield from (NeededPackage(Package(install.ecosystem, name), manifest=path) for name in names)
    known_files = [*declared, *(path for path, _ in edits)]
    moved = any(command.program in ("cd", "pushd") for command in before)
    for file in install.requirement_files:
        if file in ("-", "/dev/stdin"):
            yield from _written("its input", stdin)
        elif (moved or _may_exist(file)) and not any(_same_file(file, path) for path in known_files):
            yield _unknown(install.ecosystem, f"whatever {file} lists")


def _may_exist(file: str) -> bool:
    """A usual name in the project's own folder would have been read if it were there."""
    return "/" in file.removeprefix("./") or not is_manifest(file)


def _reads(install: Install, manifest: str) -> bool:
    if any(_same_file(file, manifest) for file in install.requirement_files):
        return True
    return install.syncs and ecosystem_of(manifest) is install.ecosystem and not is_requirements(manifest)


def _same_file(one: str, other: str) -> bool:
    """The shell's folder is not known, so either may be the end of the other."""
    if SCRATCH_FILE.fullmatch(one):
        return one == other
    one, other = _path_end(one), _path_end(other)
    return one.endswith(other) or other.endswith(one)


def _path_end(path: str) -> str:
    return "/" + path.rpartition("../")[2].removeprefix("./").lstrip("/")


def _edits(command: ShellCommand, also: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each manifest that a command may change, with the text that it writes where that is known."""
    if command.program in ("npm", "pnpm", "bun") and "pkg" in command.words and "set" in command.words:
        if any("dependencies" in word.lower() for word in command.words):
            yield "package.json", None
    elif command.words[:3] == ("go", "mod", "edit") and any("-require" in word for word in command.words):
        yield "go.mod", None
    # A package manager prints only what is installed or declared already: `pip freeze`, `uv export`.
    text = "" if command.program in (*MANAGERS, "pip-compile", "piptools") else command.output
    touched = [(path, text) for path in command.writes] + [(path, None) for path in _rewritten(command)]
    yield from (edit for edit in touched if is_manifest(edit[0]) or edit[0] in also)


def _rewritten(command: ShellCommand) -> list[str]:
    """The files that a command may change by itself, and not through a redirect."""
    program, arguments = command.program, command.arguments
    if program in ("cp", "mv", "ln"):
        return list(arguments[-1:])
    text = " ".join((*arguments, command.stdin or ""))
    if program in IN_PLACE_EDITORS:
        writes = any(map(IN_PLACE.match, arguments))
    elif program == "curl":
        writes = any(map(SAVES_DOWNLOAD.match, arguments))
    elif program in INTERPRETERS:
        writes = WRITES_FILE.search(text) is not None
    else:
        writes = program in FILE_WRITERS
    return FILE_NAME.findall(text) if writes else []


def _written(path: str, text: str | None) -> list[NeededPackage]:
    ecosystem = ecosystem_of(path)
    unknown = [_unknown(ecosystem, f"whatever this command writes to {path}")]
    if text is None:
        return unknown
    if not text:
        return []
    try:
        contents = parse_manifest(path, text)
    except ValueError:
        return unknown
    # A piece appended to a TOML file parses, but its table is the file's last, which we cannot see.
    if path.endswith(".toml") and not text.lstrip().startswith(("[", "#")):
        return unknown
    return [
        NeededPackage(Package(ecosystem, name), manifest=path, unknown=is_unresolved(name)) for name in contents.names
    ]


def _unknown(ecosystem: Ecosystem, description: str) -> NeededPackage:
    return NeededPackage(Package(ecosystem, description), unknown=True)
