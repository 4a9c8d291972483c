"""Reads one step, once, for all rules."""

from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase

from supervisor.core.events import Call, CallKind, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.core.reading.checks import Check
from supervisor.core.reading.diagnosis import failed_command, failed_edit, failed_look, failed_tool, is_pending
from supervisor.core.reading.failure import Failure
from supervisor.core.reading.runners import scan
from supervisor.core.reading.shell import ShellUse, use_of
from supervisor.core.reading.shell_words import LONGEST_COMMAND
from supervisor.core.text import both_ends, without_escapes

LONGEST_OUTPUT = 40_000
OWN_COMPLAINT = 1000
PACED_SECONDS = 2.0
SHORT_RECEIPT = 300
FORCED_FAILURES = frozenset({"exit", "false"})
POLLS = frozenset({"gh checks", "gh view", "gh list", "gh api", "kubectl get"})
TIME_TRAVEL = frozenset({"git bisect", "git checkout", "git switch"})
ECHO = frozenset({"echo"})
ASKS_THE_SHELL = frozenset("$`*~")
NO_SHELL = ShellUse()

# "mcp__github__add_issue_comment", "postMessage"
POSTING_TOOL = pattern(r"(?:^|_)(?i:create|post|send|add|comment|reply|publish)(?![a-z])")
# "Created comment #12", "message 7 sent"
RECEIPT = pattern(r"(?i)\b(?:created|posted|sent|commented)\b|comment-\d")
# "Error: no such page", '{"error": "401 Unauthorized"}'
ERROR_REPLY = pattern(r'Error: |\{\s{0,9}"error": ?(?:"[^"]|\{\s{0,9}")')
# "Bisecting: 7 revisions left", "HEAD is now at 9fceb02"
ANOTHER_REVISION = pattern(r"(?m)^(?:Bisecting: |HEAD is now at )")
# "print(x)", "console.log(x)", "puts x"
PRINTS = pattern(r"print|console\.|puts|echo|stdout")
# "nothing to commit, working tree clean"
NO_COMMIT = pattern(r"nothing (?:added )?to commit|no changes added to commit")


class Activity(Enum):
    LOOK = auto()
    RUN = auto()
    EDIT = auto()
    WAIT = auto()
    PLAN = auto()
    SPAWN = auto()
    USE = auto()
    """A tool that we know nothing about."""


ACTIVITIES = {
    CallKind.READ: Activity.LOOK,
    CallKind.SEARCH: Activity.LOOK,
    CallKind.EDIT: Activity.EDIT,
    CallKind.WRITE: Activity.EDIT,
    CallKind.WAIT: Activity.WAIT,
    CallKind.PLAN: Activity.PLAN,
    CallKind.SPAWN: Activity.SPAWN,
}


@dataclass(slots=True, eq=False)
class ReadStep:
    step: Step
    number: int
    """The main agent's calls up to and including this one."""
    key: int
    """Equal for two steps that make the same call."""
    activity: Activity
    shell: ShellUse = NO_SHELL
    checks: tuple[Check, ...] = ()
    failure: Failure | None = None
    passed_tests: int = 0
    pending: bool = False
    paced: bool = False
    posts: bool = False
    """It sends or creates something, which gets a new id each time."""
    exempt: bool = False
    prints_news: bool = False
    """It ran, and nothing has printed that before."""
    gain: str = ""
    """The ground that it gained: "test_add passes now"."""

    @property
    def call(self) -> Call:
        return self.step.call

    @property
    def succeeded(self) -> bool:
        return self.failure is None and not self.pending and self.step.outcome is not Outcome.ERROR

    @property
    def does_nothing(self) -> bool:
        """Silence is normal from a command that works on a file, but not from a script written to print something."""
        if self.paced or self.exempt:
            return False
        if self.activity is Activity.LOOK:
            return self.shell.programs == ECHO and ASKS_THE_SHELL.isdisjoint(self.call.command)
        if self.activity is not Activity.RUN or self.step.output.strip():
            return False
        is_script = any(check.inline for check in self.shell.checks)
        return self.shell.is_no_op or (is_script and PRINTS.search(self.call.command[:LONGEST_COMMAND]) is not None)

    @property
    def only_writes(self) -> bool:
        """A script that patches a file may go on to run the tests."""
        return self.shell.only_writes and not (self.failure and self.failure.tests)

    @property
    def moves_on(self) -> bool:
        """It did something and had a new answer, so the same call may well find things changed."""
        is_probe = self.passed_tests or self.posts or any(check.inline for check in self.checks)
        return self.prints_news and self.succeeded and not is_probe

    @property
    def tries_another_revision(self) -> bool:
        travels = self.prints_news and not self.shell.programs.isdisjoint(TIME_TRAVEL)
        return travels and ANOTHER_REVISION.search(self.step.output) is not None

    @property
    def commits(self) -> bool:
        return "git commit" in self.shell.programs and self.succeeded and not NO_COMMIT.search(self.step.output)


def is_evidence(step: Step) -> bool:
    return step.outcome not in (Outcome.REFUSED, Outcome.UNANSWERED)


def call_key(call: Call) -> int:
    """Equal for two calls that are the same call."""
    return hash((call.tool, call.arguments, call.command, call.path, call.lines, call.old_text, call.new_text))


def is_exempt(call: Call, patterns: tuple[str, ...]) -> bool:
    command = call.command[:2000].strip() if call.kind is CallKind.SHELL else call.tool
    parts = (command, command.rpartition("&&")[2].strip())
    return any(fnmatchcase(part, wildcard) for wildcard in patterns for part in parts)


def read_step(step: Step, number: int, exempt_commands: tuple[str, ...] = ()) -> ReadStep:
    read = _read_command(step, number) if step.call.kind is CallKind.SHELL else _read_tool(step, number)
    if exempt_commands and is_exempt(step.call, exempt_commands):
        read.exempt, read.failure, read.pending = True, None, read.failure is not None
    return read


def _read_tool(step: Step, number: int) -> ReadStep:
    call = step.call
    activity = ACTIVITIES.get(call.kind, Activity.USE)
    runner = "edit" if activity is Activity.EDIT else call.tool
    read = ReadStep(step, number, call_key(call), activity, checks=(Check(runner, (call.path[:300] or call.tool,)),))
    read.paced = activity is Activity.WAIT and not 0 < step.seconds < PACED_SECONDS
    read.posts = activity is Activity.USE and POSTING_TOOL.search(call.tool[:200]) is not None
    if step.outcome is Outcome.ERROR or (activity is Activity.USE and _reports_error(step.output)):
        output = without_escapes(both_ends(step.output, LONGEST_OUTPUT))
        read.failure = failed_edit(call, output) if runner == "edit" else failed_tool(call, output, scan(output))
    return read


def _reports_error(output: str) -> bool:
    """Many MCP servers never set the error flag."""
    return len(output) < OWN_COMPLAINT and ERROR_REPLY.match(output) is not None


def _read_command(step: Step, number: int) -> ReadStep:
    use, key = use_of(step.call.command), call_key(step.call)
    checks = use.checks or (Check("shell", (str(key),)),)
    read = ReadStep(step, number, key, _activity(use), use, checks, paced=use.paced)
    if use.checks or (step.outcome is Outcome.ERROR and not use.programs.isdisjoint(FORCED_FAILURES)):
        _read_trial(read)
    elif step.outcome is Outcome.ERROR or ": " in step.output[:60] or not use.programs.isdisjoint(POLLS):
        _read_look(read)
    if read.failure and read.only_writes and (path := use.written[0]):
        read.failure = Failure((f"edit {path}", *read.failure.marks), read.failure.line, edited_file=path)
    read.paced |= read.pending and step.seconds >= PACED_SECONDS
    return read


def _read_trial(read: ReadStep) -> None:
    output = without_escapes(both_ends(read.step.output, LONGEST_OUTPUT))
    findings = scan(output)
    read.activity = Activity.EDIT if read.shell.written else Activity.RUN
    read.failure = failed_command(read.call, read.shell, read.step.outcome, output, findings)
    read.passed_tests = findings.passed
    read.pending = read.failure is None and not findings.passed and is_pending(read.shell, output, findings)
    read.posts = read.shell.posts or (len(output) < SHORT_RECEIPT and RECEIPT.search(output) is not None)


def _read_look(read: ReadStep) -> None:
    output = without_escapes(both_ends(read.step.output, OWN_COMPLAINT * 2))
    findings = scan(output)
    read.failure = failed_look(read.call, read.shell, read.step.outcome, output, findings)
    read.pending = read.failure is None and is_pending(read.shell, output, findings)
    read.posts = read.shell.posts


def _activity(use: ShellUse) -> Activity:
    if use.written:
        return Activity.EDIT
    return Activity.LOOK if use.only_looks and not use.is_no_op and not use.posts else Activity.RUN
