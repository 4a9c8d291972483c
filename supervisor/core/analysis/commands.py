"""Works out what a shell command is for: looking, writing, waiting, or trying something out."""

from typing import NamedTuple

from supervisor.core.analysis.fingerprint import checksum
from supervisor.core.patterns import pattern
from supervisor.core.shell.parse import ShellCommand, TooInvolvedError, parse

LONGEST_COMMAND = 50_000
MOST_COMMANDS = 60
DEFAULT_LINE_COUNT = 10
BLANK_ENDS = 2
"""An agent's harness may strip this many blank lines from the ends of an output."""
UNKNOWN_PAUSE = 30.0
"""A sleep whose length cannot be read, such as `sleep $DELAY`, is taken to last this many seconds."""


def _names(text: str) -> frozenset[str]:
    """Splits a list of program names, in which "git+log" stands for `git log`."""
    return frozenset(name.replace("+", " ") for name in text.split())


# These exit with 1 when they find nothing, or find a difference.
SEARCHES = _names("grep egrep zgrep rg ag find fd diff cmp test which type pgrep lsof git+grep git+diff select-string")
# These ask after something that is under way. "gh checks" stands for `gh pr checks`.
POLLS = _names(
    "gh+checks gh+list gh+view gh+watch gh+status docker+ps docker+logs kubectl+get kubectl+logs kubectl+wait "
    "systemctl+status journalctl ps pgrep squeue nvidia-smi tmux+capture-pane"
)
# These show something and change nothing.
VIEWERS = (SEARCHES | POLLS) | _names(
    "cat zcat tac bat nl sed head tail less ls tree wc awk sort uniq cut tr jq yq stat file du df pwd echo printf od "
    "xxd strings column basename dirname realpath readlink date whoami printenv tee seq get-content get-childitem "
    "select-object git+log git+show git+status git+blame git+branch git+ls-files git+ls-tree git+rev-parse git+remote "
    "git+cat-file git+merge-base git+rev-list gh+diff gh+api gh+search kubectl+describe pip+list pip+show npm+view"
)
# These only prepare for another command.
PLUMBING = _names("cd pushd popd set source . sleep start-sleep wait read true : mkdir git+add")
FILE_CHANGERS = _names("cp mv rm touch ln chmod chown patch apply_patch git+apply git+mv git+rm git+restore")
# As a program, a subcommand or an option, these change what a check runs against.
STATE_CHANGERS = _names(
    "install uninstall add remove delete upgrade restart reload up kill pkill rsync scp deploy "
    "fmt format black --fix --write gh+checkout "
    "git+bisect git+checkout git+switch git+reset git+stash git+rebase git+merge git+pull git+push git+revert"
)
WITH_SUBCOMMANDS = _names(
    "git gh go cargo npm pnpm yarn bun deno make just mise task docker kubectl systemctl tmux dotnet gradle gradlew "
    "mvn mvnw pip uv poetry bundle rails rake swift mix zig ruff apt apt-get brew terraform"
)
FORMATTERS = _names("black isort autopep8 autoflake pyupgrade rustfmt goimports jscodeshift sd")
INTERPRETERS = _names("python node ruby perl bash sh zsh php tsx ts-node Rscript")
NARROWING_OPTIONS = ("--ignore", "--deselect", "--exclude", "--skip", "--filter=", "--collect-only", "-run=")
CHECKING_SUBCOMMANDS = _names("test check lint build")
PATCHERS = _names("patch apply_patch git+apply")
REVISION_CHANGERS = _names("gh+checkout git+bisect git+checkout git+switch")
MERGERS = _names("git+rebase git+merge git+cherry-pick")
POSTS = _names("gh+comment gh+create gh+review")
NO_OPS = _names(": true echo printf")

# "pytest", "npm lint", "cargo clippy", "make"
CHECKER = pattern(
    r"test|jest|\br?spec|lint|check|tsc|clippy|mypy|ruff|vet\b|build|verify|e2e|\bci\b|pyright|biome|fmt|pre-commit"
    r"|validate|analy[sz]e|rubocop|flake8|phpstan|^(?:c?make(?: all)?|ninja|g?cc|g\+\+|clang\S*|javac|rustc)$"
)
# "https://api.example.com/v1"
URL_HOST = pattern(r"https?://([\w.:-]{1,200})")
# "scripts/seed.ts"
SCRIPT_FILE = pattern(r"[\w-]{1,80}\.(?:[mc]?js|ts|py|sh|rb)$")
# Where output is kept, and not work: "build.log", "tasks/b1.output", "/tmp/out.txt"
LOG_FILE = pattern(r"\.(?:log|out|output)$|^(?:/private)?/tmp/[^/]*\.txt$")
# `path.write_text(`, `open(name, "w")`, `fs.writeFileSync(`
SCRIPTED_WRITE = pattern(r"""write_text\(|write_bytes\(|writeFile|\bopen\([^\n]{1,200}?, ?(?:mode=)?['"][wa]""")
# The file that a script or a patch names: "'src/app.py'", "*** Update File: src/app.py", "+++ b/src/app.py"
NAMED_FILE = pattern(r"""(?:['"]|File: |\+\+\+ b/)([\w./-]{1,200}\.[a-zA-Z]{1,5})['"\n]""")
# "-i", "-i.bak", "-pi"
IN_PLACE = pattern(r"-[0-9a-zA-Z]{0,5}i(?:\.\w+)?$|--in-place")
# "s/== 4/is not None/"
SED_REPLACEMENT = pattern(r"""['"]s([/|#])(.{1,300}?)\1(.{0,300}?)\1""")
# The options of `head` and `tail`: "-20", "-n 20", "-n20", "--lines=20"
LINE_COUNT = pattern(r"(?:-n ?|--lines[= ]|-)(\d{1,9})$")
# The arguments of a `sed` that shows one page of a file: "-n 10,90p app.py"
SED_PAGE = pattern(r"-n (\d{1,9}),(\d{1,9})p (\S+)$")
# "30", "0.5", "2m"
DURATION = pattern(r"(\d{1,9}(?:\.\d{1,9})?)([smh]?)$")
SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


class Check(NamedTuple):
    """Names what a command tries out, however it is spelt: `pytest -q a.py | tail` and `pytest a.py` are one check.

    Its `repr` is part of the fingerprint of a silent failure, which users' never-hold rules store. Do not rename it.
    """

    runner: str
    """This is the program with its subcommand or script, such as "go test" or "python repro.py"."""
    operands: tuple[str, ...] = ()

    def covers(self, other: "Check") -> bool:
        """Says whether the other check would pass if this one does, as `pytest tests` covers `pytest tests/a.py`."""
        if self.runner != other.runner:
            return False
        for operand in self.operands:
            prefix = operand.rstrip("./")
            if prefix and not any(theirs.startswith(prefix) for theirs in other.operands):
                return False
        return True


class FilePage(NamedTuple):
    """Names the lines of a file that a call shows."""

    path: str
    first: int
    last: int


class CommandUse(NamedTuple):
    """Describes what one call does, judging by the programs that it runs."""

    programs: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    is_checker: bool = False
    """It runs tests, a compiler or a linter."""
    targets: tuple[str, ...] = ()
    """It tries these hosts, scripts and programs."""
    written: tuple[str, ...] = ()
    """It changes these files. A name is empty where the command does not show which file it is."""
    changes_state: bool = False
    """It changes what a check runs against, as an install or a restart does."""
    logs: tuple[str, ...] = ()
    """It sends a program's output to these files."""
    viewed: tuple[str, ...] = ()
    """It shows these files."""
    pause: float = 0.0
    """It sleeps for this many seconds."""
    is_filtered: bool = False
    """The exit status is that of a viewer at the end, as in `make | tail`."""
    filters: tuple[str, ...] = ()
    """The output of its checks is piped through these commands, such as "grep error" and "tail -5"."""
    page: FilePage | None = None
    """It does nothing but show these lines."""

    @property
    def revision(self) -> Check | None:
        """Gives its move to another revision of the repository, if it makes one."""
        if self.written:
            return None  # `git checkout -- a.py` only restores a file.
        for check in self.checks:
            if check.runner in REVISION_CHANGERS:
                return Check(check.runner, check.operands[-1:])
        return None

    @property
    def ends_in_search(self) -> bool:
        """Says whether a search comes last, so that an exit status of 1 only means that nothing was found."""
        return self.is_filtered and not SEARCHES.isdisjoint(self.programs[-2:])

    def cuts(self, output: str) -> bool:
        """Says whether a `head` or a `tail` has let through all that it may, so that more was probably printed."""
        for program, _, options in (each.partition(" ") for each in self.filters):
            if program in ("head", "tail"):
                count = LINE_COUNT.match(options)
                most = int(count[1]) if count else DEFAULT_LINE_COUNT
                if output.count("\n") + 1 >= most - BLANK_ENDS:
                    return True
        return False

    @property
    def runs_nothing(self) -> bool:
        return NO_OPS.issuperset(self.programs)


def use_of(script: str) -> CommandUse:
    """Parses a command line, and sums up what its commands do. One that is too involved counts as a single check."""
    try:
        commands = parse(script[:LONGEST_COMMAND])[:MOST_COMMANDS]
    except TooInvolvedError:
        return CommandUse(("script",), (Check("script", (str(checksum(script)),)),))
    programs = tuple(map(_name, commands))
    checks: list[Check] = []
    written: list[str] = []
    viewed: list[str] = []
    filters: list[str] = []
    pause = 0.0
    changes_state = False
    is_filtered = False
    for name, command in zip(programs, commands, strict=True):
        written += _written(name, command)
        if name in VIEWERS:
            viewed += _operands(command)[-2:]
            if checks and command.piped and name != "tee":
                filters.append(" ".join((name, *command.arguments)))
        if name.endswith("sleep"):
            pause += _seconds_slept(command)
        is_check = _is_check(name, command)
        if is_check:
            checks.append(_check(name, command))
            changes_state |= not STATE_CHANGERS.isdisjoint((name, *command.arguments[:6]))
        is_filtered = not is_check  # The last command decides.
    return CommandUse(
        programs=programs,
        checks=tuple(checks),
        is_checker=any(map(_is_checker, checks)),
        targets=_targets(commands, checks, script),
        written=tuple(dict.fromkeys(written)),
        changes_state=changes_state,
        logs=_logs(commands) if checks else (),
        viewed=tuple(viewed),
        pause=pause,
        is_filtered=is_filtered,
        filters=tuple(filters),
        page=_page(commands[0]) if programs == ("sed",) else None,
    )


def _page(sed: ShellCommand) -> FilePage | None:
    shown = SED_PAGE.match(" ".join(sed.arguments))
    return FilePage(shown[3], int(shown[1]), int(shown[2])) if shown else None


def _operands(command: ShellCommand) -> list[str]:
    """Gives the arguments that are not options, leaving out the folder of `git -C` and `make -C`."""
    arguments = command.arguments
    while command.program in ("git", "make") and arguments[:1] in (("-C",), ("-c",)):
        arguments = arguments[2:]
    return [word[:200] for word in arguments if word and not word.startswith("-")]


def _name(command: ShellCommand) -> str:
    """Names the program with its subcommand: `npm run lint` is "npm lint", and `gh pr checks` is "gh checks"."""
    program = command.program.lower()
    if program not in WITH_SUBCOMMANDS:
        return program
    operands = _operands(command)
    is_gh_group = program == "gh" and operands[:1] not in (["api"], ["search"])
    if is_gh_group or operands[:1] in (["run"], ["compose"]):
        operands = operands[1:]
    return " ".join([program, *operands[:1]])


def _is_check(name: str, command: ShellCommand) -> bool:
    """Says whether the command tries something out, as any does that is not known to only show, prepare or edit."""
    if name in VIEWERS or name in PLUMBING:
        return False
    return not _changes_a_file(name, command)


def _check(name: str, command: ShellCommand) -> Check:
    part_of_name = ("run", *name.split())
    operands = [word.removeprefix("./") for word in _operands(command) if word not in part_of_name]
    if name in INTERPRETERS:
        if "--test" in command.arguments:
            return Check(f"{name} test", tuple(operands))
        is_inline_script = not operands or not {"-c", "-e", "-"}.isdisjoint(command.arguments[:2])
        if is_inline_script:
            return Check(f"{name} script", (str(checksum(f"{command.words}{command.stdin}")),))
        script_name = operands.pop(0).rpartition("/")[2]
        name = f"{name} {script_name}"
    narrowing = [word for word in command.arguments if word.startswith(NARROWING_OPTIONS)]
    return Check(name, (*operands[:6], *narrowing))


def _is_checker(check: Check) -> bool:
    """Says whether the check runs tests, a compiler or a linter."""
    if SCRIPT_FILE.search(check.runner):
        return "test" in check.runner or check.operands[:1] == ("test",)
    if check.runner.startswith("git"):
        return False  # "git checkout" has "check" in it.
    if CHECKER.search(check.runner):
        return True
    return not CHECKING_SUBCOMMANDS.isdisjoint(check.operands[:1])


def _targets(commands: tuple[ShellCommand, ...], checks: list[Check], script: str) -> tuple[str, ...]:
    """Lists the hosts and scripts that a command line tries, and the last of its programs."""
    targets = [command.remote.rpartition("@")[2] for command in commands if command.remote]
    if checks:
        targets += URL_HOST.findall(script[:2000])
    for check in checks:
        for word in (check.runner, *check.operands):
            targets += SCRIPT_FILE.findall(word)  # A script is one target, however it is started.
    runners = [check.runner for check in checks if not check.runner.endswith("kill")]
    return tuple(dict.fromkeys(targets + runners[-1:]))


def _logs(commands: tuple[ShellCommand, ...]) -> tuple[str, ...]:
    """Lists the files that output is sent to. A here-document's file is written by hand, and so is no log."""
    return tuple(path for command in commands if command.stdin is None for path in command.writes)


def _written(name: str, command: ShellCommand) -> list[str]:
    """Lists the files that the command changes, with an empty name for one that it does not name."""
    if name in PATCHERS:
        return [_first_file_in(command.stdin or "")]
    restores_a_file = name == "git checkout" and "--" in command.arguments
    if restores_a_file or _changes_a_file(name, command):
        return _operands(command)[-1:] or [""]
    if name in INTERPRETERS:
        script = command.stdin or " ".join(command.arguments)
        return [_first_file_in(script)] if SCRIPTED_WRITE.search(script) else []
    if name in VIEWERS:
        return [path for path in command.writes if not LOG_FILE.search(path)]
    return []


def _first_file_in(script: str) -> str:
    named = NAMED_FILE.search(script)
    return named[1] if named else ""


def _changes_a_file(name: str, command: ShellCommand) -> bool:
    if name in FILE_CHANGERS:
        return True
    return command.program in ("sed", "perl") and any(map(IN_PLACE.match, command.arguments))


def _seconds_slept(sleep: ShellCommand) -> float:
    length = DURATION.match(sleep.words[-1])
    return float(length[1]) * SECONDS_IN[length[2]] if length else UNKNOWN_PAUSE
