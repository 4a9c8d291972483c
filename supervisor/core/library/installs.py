"""Reads one command as its package manager would: what it installs by name, and whether from the manifests."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from supervisor.core.library.packages import Ecosystem, package_name
from supervisor.core.patterns import pattern
from supervisor.core.shell.wrappers import program_of

Options = dict[str, list[str]]

REQUIREMENT_OPTIONS = ("-r", "--requirement", "--requirements")
EDITABLE_OPTIONS = ("-e", "--editable")
NO_INSTALL_OPTIONS = ("-h", "--help", "--dry-run")
NO_SYNC_OPTIONS = frozenset({"-g", "--global", "--no-sync", "--no-restore"})
# With no subcommand, these print something where `yarn` or `bundle` alone would install.
VERSION_OPTIONS = frozenset({"-v", "-V", "--version"})
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Managers gain options with every release, so no list of them stays complete. These two tell a value by its form.
# An option whose name ends in what it takes: "--cache-dir", "--no-install-package", "--uploaded-prior-to".
# One that only switches something off takes nothing: "--no-cache-dir", "--ignore-platform".
VALUED_OPTION = pattern(
    r"--(?:[\w-]+-)?(?:package|group|extra)"
    r"|--(?!no-|ignore-|prefer-)(?:[\w-]+-)?(?:action|after|age|backend|before|cert|constraint|dir|directory|file"
    r"|folder|format|host|index|level|method|mode|name|newer|path|platform|policy|provider|registry|strategy|tag"
    r"|timeout|to|type|url|version)"
)
# A word that is no package: "false", "4", "3.12", "2025-01-31T10:00:00Z", "7d", "3 days", "P7D".
PLAIN_VALUE = pattern(r"true|false|\d[\d.:TZ+-]*+(?:[smhdw]| [a-z]+)?|P\d++[DW]")


@dataclass(frozen=True, slots=True)
class Install:
    """What one command of a package manager installs."""

    ecosystem: Ecosystem
    verb: str
    """The words before the packages: "uv add"."""
    names: tuple[str, ...] = ()
    requirement_files: tuple[str, ...] = ()
    syncs: bool = False
    """It installs what the project's manifests list."""


@dataclass(frozen=True)
class Manager:
    """How a package manager is told to install. Subcommands are separated by commas, and options by spaces."""

    ecosystem: Ecosystem
    adds: str
    """Subcommands whose operands are packages."""
    syncs: str = ""
    """Subcommands that install what the project's manifests list. One that also adds does both."""
    valued: str = ""
    """Options that take a value, where `VALUED_OPTION` does not tell so from the name."""
    lists: str = ""
    """Subcommands whose operands are requirements files."""
    naming: str = ""
    """Options whose value is the package, where there is no operand."""
    fetches_nothing: str = ""
    """Options with which the operands are local, or are not installed."""


PIP_OPTIONS = (
    "-r --requirement --requirements -c --constraint --constraints -t --target -i -f --find-links --prefix --root "
    "--src --python --implementation --abi -C --config-settings --global-option --no-binary --only-binary "
    "--progress-bar --report --log --proxy --use-feature --use-deprecated -e --editable --all-releases "
    "--only-final --requirements-from-script"
)
UV_OPTIONS = (
    f"{PIP_OPTIONS} -p -P -m -b -w --with --with-editable --with-requirements --optional --project --rev --branch "
    "--marker --bounds --script --resolution --prerelease --override --overrides --excludes --color "
    "--build-constraints --config-setting"
)
NODE_OPTIONS = (
    "--prefix --cwd -C --filter -F --cache --loglevel --reporter --omit --include --only --save-prefix --userconfig "
    "--cpu --os --location --linker --python --arch --libc --target --script-shell --node-linker --proxy "
    "--https-proxy --cafile --otp --scope --mutex --allow-build"
)
NPM_INSTALL = "install,i,add,in,ins,inst,insta,instal,isnt,isntall,install-test,it"
PIP = Manager(Ecosystem.PYTHON, "install", valued=PIP_OPTIONS)
BUNDLER = Manager(
    Ecosystem.RUBY,
    "add",
    ",install,update,add",
    "-v --version -g --group -s --source -r --require --git --github --branch --ref --path --glob --gemfile -j --jobs "
    "--retry --without --with",
    fetches_nothing="--path",
)
DART = Manager(
    Ecosystem.DART,
    "pub add",
    "pub add,pub get,pub upgrade,run,test,build",
    "-C --git-ref",
    fetches_nothing="-n --path --sdk",
)

MANAGERS: Mapping[str, Manager] = {
    "pip": PIP,
    "uv": Manager(Ecosystem.PYTHON, "add,pip install", "add,remove,sync,run", UV_OPTIONS, lists="pip sync"),
    "poetry": Manager(
        Ecosystem.PYTHON,
        "add",
        "add,install,sync,update",
        "-G --group -E --extras --optional --python --platform --source --markers -C --directory -P --project",
        naming="--optional",  # It takes a value only since Poetry 2.
    ),
    "pdm": Manager(
        Ecosystem.PYTHON, "add", "add,install,sync,update", "-G -dG --group -p --project -L --lockfile -k --skip --venv"
    ),
    "pipenv": Manager(Ecosystem.PYTHON, "install", "install,sync,update", f"{PIP_OPTIONS} --categories --index"),
    "rye": Manager(
        Ecosystem.PYTHON,
        "add",
        "add,sync",
        "--features --optional --git --url --path --tag --rev --branch",
        fetches_nothing="--path",
    ),
    "pixi": Manager(
        Ecosystem.PYTHON,
        "add,global install",
        "add,install,i,run,r,shell,update,upgrade",
        "-p -f -e -c -g -s --feature --environment --channel --git --branch --rev --subdir --color --expose",
    ),
    "npm": Manager(
        Ecosystem.NODE, NPM_INSTALL, f"{NPM_INSTALL},ci,clean-install,update,up", f"{NODE_OPTIONS} -w --workspace"
    ),
    "pnpm": Manager(
        Ecosystem.NODE, "add,install,i", "add,install,i,update,up", NODE_OPTIONS, fetches_nothing="--workspace"
    ),
    "yarn": Manager(Ecosystem.NODE, "add,global add", ",add,install,upgrade,up", NODE_OPTIONS),
    "bun": Manager(Ecosystem.NODE, "add,a,install,i", "add,a,install,i,update", NODE_OPTIONS),
    "deno": Manager(
        Ecosystem.NODE,
        "add,install,i",
        "add,install,i,run,test,task,check,cache",
        "-c --config -n --root --import-map",
        fetches_nothing="-e --entrypoint",
    ),
    "expo": Manager(Ecosystem.NODE, "install"),
    "cargo": Manager(
        Ecosystem.RUST,
        "add",
        "build,b,run,r,test,t,check,c,clippy,bench,doc,fetch,nextest",
        "-F --features --rename -p --package --manifest-path --path --git --branch --tag --rev --registry --target "
        "--color --config -Z -C",
        naming="--git",
        fetches_nothing="--path -n",
    ),
    "go": Manager(Ecosystem.GO, "get", "get,mod download,mod tidy,mod vendor,build,run,test", "-C -tags -modfile"),
    "gem": Manager(
        Ecosystem.RUBY,
        "install,i",
        valued="-v --version -i --install-dir -n --bindir -s --source --platform -P --trust-policy -g --file",
    ),
    "bundle": BUNDLER,
    "bundler": BUNDLER,
    "composer": Manager(
        Ecosystem.PHP,
        "require,req,r,global require",
        "require,req,r,install,i,update,u,upgrade",
        "-d --prefer-install --ignore-platform-req",
    ),
    "dotnet": Manager(
        Ecosystem.DOTNET,
        "add package,package add",
        "add package,package add,restore,build,run,test,publish",
        "-v -f -s --framework --source --project",
    ),
    "dart": DART,
    "flutter": DART,
    "pub": Manager(Ecosystem.DART, "add", "add,get,upgrade", DART.valued, fetches_nothing=DART.fetches_nothing),
}


def install_of(words: Sequence[str]) -> Install | None:
    """None for a command that installs nothing."""
    if program_of(words[0]) == "php" and len(words) > 1:  # php composer.phar require
        words = words[1:]
    program = program_of(words[0]).removesuffix(".phar")
    manager = MANAGERS.get(program)
    if manager is None:
        return None
    operands, options = _split(words[1:], manager)
    if _only_prints(operands, options):
        return None
    operands = _without_project(program, operands)
    for length in (2, 1):
        subcommand = " ".join(operands[:length])
        if install := _install(program, subcommand, operands[length:], options):
            return install
    return None


def _only_prints(operands: list[str], options: Options) -> bool:
    if any(value != "false" for value in _values(options, NO_INSTALL_OPTIONS)):
        return True
    return not operands and not VERSION_OPTIONS.isdisjoint(options)


def _without_project(program: str, operands: list[str]) -> list[str]:
    """`yarn workspace web add` and `dotnet add Web.csproj package` name a project beside the subcommand."""
    if program == "yarn" and operands[:1] == ["workspace"]:
        return operands[2:]
    if program == "dotnet" and operands[:1] == ["add"] and operands[2:3] == ["package"]:
        return ["add", *operands[2:]]
    return operands


def _install(program: str, subcommand: str, operands: list[str], options: Options) -> Install | None:
    manager = MANAGERS[program]
    ecosystem = manager.ecosystem
    verb = f"{program} {subcommand}".strip()
    syncs = _among(subcommand, manager.syncs) and NO_SYNC_OPTIONS.isdisjoint(options)
    if _among(subcommand, manager.lists):
        return Install(ecosystem, verb, requirement_files=tuple(operands))
    if not _among(subcommand, manager.adds):
        return Install(ecosystem, verb, syncs=True) if syncs else None
    names = [package_name(ecosystem, spec) for spec in _specs(manager, operands, options) if spec]
    named = tuple(filter(None, names))
    if ecosystem is not Ecosystem.PYTHON:
        return Install(ecosystem, verb, named, syncs=syncs)
    files = _values(options, REQUIREMENT_OPTIONS)
    requirement_files = tuple(file for file in files if not file.endswith(PROJECT_FILES))
    installs_project = "" in names or "--group" in options or len(requirement_files) < len(files)
    return Install(ecosystem, verb, named, requirement_files, syncs or installs_project)


def _specs(manager: Manager, operands: list[str], options: Options) -> list[str]:
    if not options.keys().isdisjoint(manager.fetches_nothing.split()):
        return []
    # What is editable and no URL is a folder, however it is spelled.
    editable = [spec if ":" in spec else "." for spec in _values(options, EDITABLE_OPTIONS) if spec]
    return [*editable, *operands] or _values(options, manager.naming.split())


def _values(options: Options, names: Sequence[str]) -> list[str]:
    return [value for name in names for value in options.get(name, [])]


def _among(subcommand: str, subcommands: str) -> bool:
    return bool(subcommands) and subcommand in subcommands.split(",")


def _split(words: Sequence[str], manager: Manager) -> tuple[list[str], Options]:
    """The operands, and each option with its values."""
    valued = manager.valued.split()
    operands: list[str] = []
    options: Options = {}
    rest = deque(words)
    while rest:
        word = rest.popleft()
        if word == "--" and manager.ecosystem is Ecosystem.RUBY:
            break  # What follows is for the compiler.
        if word.startswith("-"):
            option, value = _option(word, valued)
            if not value and rest and _is_value(option, rest[0], valued):
                value = rest.popleft()
            options.setdefault(option, []).append(value)
        elif not word.startswith("+"):  # A toolchain: cargo +nightly add
            operands.append(word)
    return operands, options


def _is_value(option: str, word: str, valued: Sequence[str]) -> bool:
    """In doubt it is a package, so that the user is asked."""
    if option in valued or VALUED_OPTION.fullmatch(option):
        return word == "-" or not word.startswith("-")
    return PLAIN_VALUE.fullmatch(word) is not None


def _option(word: str, valued: Sequence[str]) -> tuple[str, str]:
    """Splits "--target=lib" and "-rdev.txt", and finds the "-r" of "-qr"."""
    if word.startswith("--") or word in valued:
        option, _, value = word.partition("=")
        return option, value
    for index, letter in enumerate(word[1:4], 2):
        if f"-{letter}" in valued:
            return f"-{letter}", word[index:].removeprefix("=")
    return word, ""
