"""What a shell command is for: looking, writing, waiting, or trying something out."""

from typing import NamedTuple

from supervisor.core.analysis.fingerprint import checksum
from supervisor.core.patterns import pattern
from supervisor.core.shell.parse import ShellCommand, TooInvolvedError, parse

LONGEST_COMMAND = 50_000
MOST_COMMANDS = 60
UNKNOWN_PAUSE = 30.0


def _names(text: str) -> frozenset[str]:
    """In these tables "git+log" stands for `git log`."""
    return frozenset(name.replace("+", " ") for name in text.split())


SEARCHES = _names("grep egrep zgrep rg ag find fd diff cmp test which type pgrep lsof git+grep git+diff select-string")
POLLS = _names(
    "gh+checks gh+list gh+view gh+watch gh+status docker+ps docker+logs kubectl+get kubectl+logs kubectl+wait "
    "systemctl+status journalctl ps pgrep squeue nvidia-smi tmux+capture-pane"
)
VIEWERS = (SEARCHES | POLLS) | _names(
    "cat zcat tac bat nl sed head tail less ls tree wc awk sort uniq cut tr jq yq stat file du df pwd echo printf od "
    "xxd strings column basename dirname realpath readlink date whoami printenv tee seq get-content get-childitem "
    "select-object git+log git+show git+status git+blame git+branch git+ls-files git+ls-tree git+rev-parse git+remote "
    "git+cat-file git+merge-base git+rev-list gh+diff gh+api gh+search kubectl+describe pip+list pip+show npm+view"
)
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
INTERPRETERS = _names("python node ruby perl bash sh zsh php tsx ts-node Rscript")
NARROWING_OPTIONS = ("--ignore", "--deselect", "--exclude", "--skip", "--filter=", "--collect-only", "-run=")
REVISION_CHANGERS = _names("gh+checkout git+bisect git+checkout git+switch")
MERGERS = _names("git+rebase git+merge git+cherry-pick")
POSTS = _names("gh+comment gh+create gh+review")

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
# "30", "0.5", "2m"
DURATION = pattern(r"(\d{1,9}(?:\.\d{1,9})?)([smh]?)$")
SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


class Check(NamedTuple):
    """What a command tries out, however it is spelt: `pytest -q a.py | tail` and `pytest a.py` are one check."""

    runner: str
    """The program, with its subcommand or script: "go test", "python repro.py"."""
    operands: tuple[str, ...] = ()

    def covers(self, other: "Check") -> bool:
        """If this one passes, so would the other."""
        prefixes = [operand.rstrip("./") for operand in self.operands]
        within = all(any(theirs.startswith(prefix) for theirs in ("", *other.operands)) for prefix in prefixes)
        return self.runner == other.runner and within


class CommandUse(NamedTuple):
    """What one call does, by the programs that it runs."""

    programs: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    is_checker: bool = False
    """It runs tests, a compiler or a linter."""
    targets: tuple[str, ...] = ()
    """The hosts, scripts and programs that it tries."""
    written: tuple[str, ...] = ()
    """The files that it changes; an empty name where it does not show which."""
    changes_state: bool = False
    logs: tuple[str, ...] = ()
    """The files that it sends a program's output to."""
    viewed: tuple[str, ...] = ()
    pause: float = 0.0
    is_filtered: bool = False
    """The exit status is that of a viewer at the end, as in `make | tail`."""

    @property
    def revision(self) -> Check | None:
        """The move to another revision that it makes, if any."""
        moves = [check for check in self.checks if check.runner in REVISION_CHANGERS and not self.written]
        return Check(moves[0].runner, moves[0].operands[-1:]) if moves else None

    @property
    def ends_in_search(self) -> bool:
        """Then an exit status of 1 only says that nothing was found."""
        return self.is_filtered and not SEARCHES.isdisjoint(self.programs[-2:])


def use_of(script: str) -> CommandUse:
    try:
        commands = parse(script[:LONGEST_COMMAND])[:MOST_COMMANDS]
    except TooInvolvedError:
        return CommandUse(("script",), (Check("script", (str(checksum(script)),)),))
    named = [(_name(command), command) for command in commands]
    tried = [(name, command) for name, command in named if _is_tried(name, command)]
    checks = tuple(_check(name, command) for name, command in tried)
    programs = tuple(name for name, _ in named)
    return CommandUse(
        programs=programs,
        checks=checks,
        is_checker=any(map(_is_checker, checks)),
        targets=_targets(commands, checks, script),
        written=tuple(dict.fromkeys(path for name, command in named for path in _written(name, command))),
        changes_state=any(not STATE_CHANGERS.isdisjoint((name, *command.arguments[:6])) for name, command in tried),
        logs=tuple(path for command in commands for path in command.writes if checks and command.stdin is None),
        viewed=tuple(word for name, command in named if name in VIEWERS for word in _operands(command)[-2:]),
        pause=sum(_pause(command) for name, command in named if name.endswith("sleep")),
        is_filtered=bool(named) and not _is_tried(*named[-1]),
    )


def _operands(command: ShellCommand) -> list[str]:
    arguments = command.arguments
    while command.program in ("git", "make") and arguments[:1] in (("-C",), ("-c",)):
        arguments = arguments[2:]
    return [word[:200] for word in arguments if word and not word.startswith("-")]


def _name(command: ShellCommand) -> str:
    program = command.program.lower()
    if program not in WITH_SUBCOMMANDS:
        return program
    operands = _operands(command)
    is_group = program == "gh" and operands[:1] not in (["api"], ["search"])
    if is_group or operands[:1] in (["run"], ["compose"]):
        operands = operands[1:]
    return " ".join([program, *operands[:1]])


def _is_tried(name: str, command: ShellCommand) -> bool:
    return not (name in VIEWERS or name in PLUMBING or name in FILE_CHANGERS or _edits_in_place(command))


def _check(name: str, command: ShellCommand) -> Check:
    operands = [word.removeprefix("./") for word in _operands(command) if word not in ("run", *name.split())]
    if name in INTERPRETERS:
        if "--test" in command.arguments:
            return Check(f"{name} test", tuple(operands))
        if not operands or not {"-c", "-e", "-"}.isdisjoint(command.arguments[:2]):
            return Check(f"{name} script", (str(checksum(f"{command.words}{command.stdin}")),))
        name = f"{name} {operands.pop(0).rpartition('/')[2]}"
    narrowing = [word for word in command.arguments if word.startswith(NARROWING_OPTIONS)]
    return Check(name, (*operands[:6], *narrowing))


def _is_checker(check: Check) -> bool:
    if SCRIPT_FILE.search(check.runner):
        return "test" in check.runner or check.operands[:1] == ("test",)
    is_subcommand = check.operands[:1] in (("test",), ("check",), ("lint",), ("build",))
    return not check.runner.startswith("git") and (is_subcommand or CHECKER.search(check.runner) is not None)


def _targets(commands: tuple[ShellCommand, ...], checks: tuple[Check, ...], script: str) -> tuple[str, ...]:
    targets = [command.remote.rpartition("@")[2] for command in commands if command.remote]
    if checks:
        targets += URL_HOST.findall(script[:2000])
        targets += [found[0] for check in checks for word in check.operands if (found := SCRIPT_FILE.search(word))]
        targets += [check.runner for check in checks if not check.runner.endswith("kill")][-1:]
    return tuple(dict.fromkeys(targets))


def _written(name: str, command: ShellCommand) -> list[str]:
    if name in ("patch", "apply_patch", "git apply"):
        return NAMED_FILE.findall(command.stdin or "")[:1] or [""]
    restores = name == "git checkout" and "--" in command.arguments
    if restores or name in FILE_CHANGERS or _edits_in_place(command):
        return _operands(command)[-1:] or [""]
    if name in INTERPRETERS and SCRIPTED_WRITE.search(script := command.stdin or " ".join(command.arguments)):
        return NAMED_FILE.findall(script)[:1] or [""]
    return [path for path in command.writes if name in VIEWERS and not LOG_FILE.search(path)]


def _edits_in_place(command: ShellCommand) -> bool:
    return command.program in ("sed", "perl") and any(map(IN_PLACE.match, command.arguments))


def _pause(sleep: ShellCommand) -> float:
    length = DURATION.match(sleep.words[-1])
    return float(length[1]) * SECONDS_IN[length[2]] if length else UNKNOWN_PAUSE
