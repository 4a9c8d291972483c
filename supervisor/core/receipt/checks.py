"""Recognises the commands that run tests, a build, a linter or a type checker, and says what each covers."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from supervisor.core.analysis.commands import FORMATTERS
from supervisor.core.patterns import pattern
from supervisor.core.receipt.facts import CheckKind
from supervisor.core.shell.parse import ShellCommand
from supervisor.core.text import file_name, one_line

LONGEST_COMMAND = 160

_PROGRAMS = {
    CheckKind.TESTS: "pytest py.test unittest jest vitest mocha rspec phpunit pest ctest tox nox bats gotestsum "
    "playwright+test cypress+run cargo+nextest",
    CheckKind.TYPES: "mypy pyright basedpyright tsc tsgo vue-tsc svelte-check phpstan ty+check pyrefly+check",
    CheckKind.LINT: "eslint oxlint stylelint flake8 pylint rubocop shellcheck swiftlint staticcheck actionlint "
    "ruff+check biome+check biome+lint biome+ci golangci-lint+run pre-commit+run prek+run go+vet cargo+clippy",
    CheckKind.BUILD: "ninja py_compile compileall cargo+check",
}
PROGRAMS = {name.replace("+", " "): kind for kind, names in _PROGRAMS.items() for name in names.split()}
# These check only when given --check.
MAY_CHECK = FORMATTERS | {"prettier", "ruff format", "cargo fmt"}
# These run a task by its name, which says what kind of check it is.
TASK_RUNNERS = frozenset(
    {
        *("npm", "pnpm", "yarn", "bun", "deno", "turbo", "nx", "next", "vite", "astro", "ng", "make", "just", "mise"),
        *("task", "go", "cargo", "gradle", "gradlew", "mvn", "mvnw", "dotnet", "swift", "flutter", "dart", "mix"),
        *("zig", "rake", "rails", "composer", "bazel", "sbt"),
    }
)
INTERPRETERS = frozenset({"python", "node", "bash", "sh", "ruby", "php", "tsx"})
OPTIONS_WITH_A_VALUE = frozenset(
    {"-C", "-F", "-f", "-w", "-pl", "--filter", "--prefix", "--cwd", "--dir", "--workspace"}
)
# The value of one of these options changes how a check runs or reports, and not what it covers.
INCIDENTAL = frozenset({"-n", "-W", "-o", "--tb", "--reporter", "--color", "--cov", "--cov-report", "--verbosity"})
# A count, a time or a plugin that is switched off: "4", "120s", "no:cacheprovider"
INCIDENTAL_VALUE = pattern(r"\d+[sm]?|no:\w+")
RUNS_NO_CHECK = frozenset(
    {
        *("--help", "-h", "--version", "--collect-only", "--co", "--list", "-list", "--listTests", "--dry-run"),
        *("--watch", "--init", "--showConfig", "--print-config", "--no-run", "--fixtures", "--listFiles"),
    }
)
TASK_KINDS = (
    # "typecheck", "check-types", "lint:types"
    (CheckKind.TYPES, pattern(r"(?i)type-?check|check[:_-]types|lint:types|^tsc\b|^mypy$")),
    # "test", "test:unit", ":app:testDebugUnitTest", "e2e"; but not "latest" or "test-setup"
    (CheckKind.TESTS, pattern(r"(?:^|[:_-])(?:tests?|e2e)(?![a-z])(?!.*(?:setup|seed|clean|watch|install|up$|down$))")),
    # "lint", "lint:css", "format:check"
    (CheckKind.LINT, pattern(r"(?:^|[:_-])(?:lint|clippy|analyze)(?![a-z])|(?:fmt|format)[:_-]check")),
    # "build", "build:web", "assembleDebug"
    (CheckKind.BUILD, pattern(r"(?:^|:)(?:build|compile|assemble)(?![a-z])")),
    # "check", "verify", "ci"
    (CheckKind.SEVERAL, pattern(r"^(?:check|verify|validate)(?![a-z])")),
)
# "test_sums.py", "run-tests.sh", "sums.test.mjs"
TEST_SCRIPT = pattern(
    r"(?:test_\w+\.py|\w+_test\.\w+|(?:run[_-]?)?tests?\.(?:sh|py)|test-[\w-]+\.sh|[\w.-]+\.test\.\w+)"
)
# An option that leaves some of the checks out: "--lf", "--ignore=slow", "-run=TestSum"
NARROWS = pattern(
    r"--(?:lf|last-failed|ignore|deselect|exclude|skip|filter|grep|test\w*|only\w*|lib|doc|select)\b|-run="
)
# "CI=1 TZ='UTC' "
VARIABLES = pattern(r"""\b(?:[A-Z_]\w{0,60}=(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s;&|]{0,200}) +)+""")
# A word that names files: "tests/", "a.py::test_x", "./..."
PATH = pattern(r"[^ ]*/|\.$|tests?$|src$|[^ ]*\.[a-z]{1,4}(?:::|$)")


class CheckCommand(NamedTuple):
    """Describes one command of a script that runs a check."""

    position: int
    """This is its place among the script's commands."""
    kind: CheckKind
    name: str
    shown: str
    folder: str
    """The script went to this folder or host first, if it went anywhere."""
    paths: frozenset[str]
    filters: frozenset[str]
    variables: str
    """These were set for it alone, as in `CI=1 npm test`."""

    @property
    def is_whole(self) -> bool:
        return not self.filters and self.paths <= {"", "test", "tests"}

    @property
    def is_of_format(self) -> bool:
        return self.name in FORMATTERS or "format" in self.name or "fmt" in self.name

    def covers(self, other: "CheckCommand") -> bool:
        """Says whether this runs all that the other did, as `pytest tests` does for `pytest tests/a.py -k sum`."""
        if self.name != other.name or not self.filters <= other.filters:
            return False
        if self.folder and other.folder and file_name(self.folder) != file_name(other.folder):
            return False
        if not self.paths or "" in self.paths:
            return True
        return bool(other.paths) and all(any(_is_in(path, own) for own in self.paths) for path in other.paths)


def checks_in(script: str, commands: Sequence[ShellCommand]) -> list[CheckCommand]:
    checks, folder = [], ""
    for position, command in enumerate(commands):
        if command.program == "cd" and command.arguments:
            folder = command.arguments[-1]
        elif RUNS_NO_CHECK.isdisjoint(command.arguments) and (named := _kind_and_name(command)):
            checks.append(_described(position, command, *named, command.remote or folder, script))
    return checks


def _kind_and_name(command: ShellCommand) -> tuple[CheckKind, str] | None:
    program, operands = command.program, _operands(command)
    if program in ("pnpm", "yarn", "bun") and operands and operands[0] in PROGRAMS:
        program = operands.pop(0)
    for name in (" ".join([program, *operands[:1]]), program):
        if name in PROGRAMS:
            return PROGRAMS[name], name
        if name in MAY_CHECK:
            return (CheckKind.LINT, name) if "--check" in command.arguments else None
    if program == "node" and "--test" in command.arguments:
        return CheckKind.TESTS, "node --test"
    if program == "xcodebuild" and (action := {"test", "build"}.intersection(operands)):
        return (CheckKind.TESTS, "xcodebuild test") if "test" in action else (CheckKind.BUILD, "xcodebuild build")
    if (program, command.arguments[:1]) == ("cmake", ("--build",)) or (program == "make" and operands in ([], ["all"])):
        return CheckKind.BUILD, program
    if program in TASK_RUNNERS:
        return _task(program, operands)
    script = file_name(operands[0]) if program in INTERPRETERS and operands else program
    is_test = TEST_SCRIPT.fullmatch(script) or (script in ("manage.py", "artisan") and "test" in operands)
    return (CheckKind.TESTS, script) if is_test and "-n" not in command.arguments[:1] else None


def _task(program: str, operands: list[str]) -> tuple[CheckKind, str] | None:
    if operands[:1] == ["run"] and program not in ("go", "cargo", "dotnet", "swift", "dart", "zig", "bazel"):
        operands = operands[1:]
    if program == "zig" and operands[:2] == ["build", "test"]:
        return CheckKind.TESTS, "zig build test"
    task = next((word for word in operands if word != "clean" and "=" not in word), "")
    kind = next((kind for kind, names in TASK_KINDS if names.search(task)), None)
    return (kind, f"{program} {task}") if kind else None


def _operands(command: ShellCommand) -> list[str]:
    pairs = zip(command.words, command.arguments, strict=False)
    return [word for before, word in pairs if word[:1] not in "-+" and before not in OPTIONS_WITH_A_VALUE]


def _described(
    position: int, command: ShellCommand, kind: CheckKind, name: str, folder: str, script: str
) -> CheckCommand:
    own_words = {"run", *name.split()}
    pairs = zip(command.words, command.arguments, strict=False)
    words = [word for before, word in pairs if before not in INCIDENTAL and not INCIDENTAL_VALUE.fullmatch(word)]
    words = [word for word in words if file_name(word) not in own_words]
    operands = [word for word in words if not word.startswith("-")]
    paths = frozenset(word.removeprefix("./").rstrip("./") for word in operands if PATH.match(word))
    filters = frozenset(word for word in words if NARROWS.match(word) or (word in operands and not PATH.match(word)))
    shown = shlex.join(command.wrappers[-1] if command.wrappers and not command.is_in_a_script else command.words)
    start = (command.wrappers[0] if command.wrappers else command.words)[:2]
    variables = _variables_before(" ".join(start), script)
    return CheckCommand(
        position, kind, name, one_line(variables + shown, LONGEST_COMMAND), folder, paths, filters, variables
    )


def _variables_before(start: str, script: str) -> str:
    """Gives the assignments in front of the command that begins so, which the parser leaves out of its words."""
    return next((match[0] for match in VARIABLES.finditer(script) if script.startswith(start, match.end())), "")


def _is_in(path: str, whole: str) -> bool:
    return path == whole or path.startswith((f"{whole}/", f"{whole}::"))
