"""Analyses one step: what it was for, and how it ended."""

from enum import Enum, auto
from typing import NamedTuple

from supervisor.core.analysis.commands import LOG_FILE, POLLS, POSTS, URL_HOST, Check, CommandUse, FilePage, use_of
from supervisor.core.analysis.failure import COMPLAINT, Failure, failed_edit, failed_look, failed_run, failed_tool
from supervisor.core.analysis.fingerprint import checksum, without_noise
from supervisor.core.analysis.labels import label_of
from supervisor.core.analysis.runners import scan
from supervisor.core.analysis.switches import Sign
from supervisor.core.events import Call, CallKind, Outcome, Step
from supervisor.core.patterns import CuedPattern, pattern
from supervisor.core.text import both_ends, one_line, without_escapes

LONGEST_OUTPUT = 40_000
LONGEST_COMPLAINT = 2000
LONGEST_STATUS = 600
UNKNOWN_LOGGED_RUN = CommandUse(checks=(Check("log"),), is_checker=True)
"""This stands for the command that wrote a log, where that was not seen."""

# "build  pending", '"state": "running"'; but not "2 pending migrations"
PENDING = CuedPattern(
    r"(?im)\b(?:pending|in.progress|queued|running|not ready|starting|building)\b(?! [a-z])",
    cues=("pending", "progress", "queued", "running", "not ready", "starting", "building"),
)
# What a reading tool puts before each line: "    12\t"
LINE_NUMBER = pattern(r"(?m)^ {0,9}\d{1,9}[\t→]")
# What a command prints if it gets that far: "loads" in "python -c 'import app' && echo loads" and in "print('loads')"
WORDS_ON_SUCCESS = pattern(r"""(?:&& ?(?:echo|printf) |(?:print|console\.log)\(\\?['"])([^|;&\n]{1,200})""")
# The "https://api.test/users" in "curl 'https://api.test/users?page=2'"
URL = pattern(r"""https?://[^\s?'"|;)]{1,300}""")
# "mcp__github__add_issue_comment", "postMessage"
POSTING_TOOL = pattern(r"(?:^|_)(?i:create|post|send|add|comment|reply|publish)(?![a-z])")


class StepActivity(Enum):
    """Says what a step is for."""

    LOOK = auto()
    RUN = auto()
    EDIT = auto()
    WAIT = auto()
    PLAN = auto()
    SPAWN = auto()
    TOOL = auto()
    """It calls a tool that we know nothing about."""


ACTIVITIES = {
    CallKind.READ: StepActivity.LOOK,
    CallKind.SEARCH: StepActivity.LOOK,
    CallKind.EDIT: StepActivity.EDIT,
    CallKind.WRITE: StepActivity.EDIT,
    CallKind.WAIT: StepActivity.WAIT,
    CallKind.PLAN: StepActivity.PLAN,
    CallKind.SPAWN: StepActivity.SPAWN,
}


class StepAnalysis(NamedTuple):
    """Holds all that the rules know of one step."""

    step: Step
    number: int
    """It counts the main agent's calls up to and including this one."""
    key: int
    """It is equal for two steps that make the same call."""
    activity: StepActivity
    use: CommandUse
    failure: Failure | None = None
    passed: int = 0
    """This many tests passed."""
    polls: bool = False
    """It asks after something that is under way."""
    waits: bool = False
    """It lets time pass, or comes after a pause."""
    is_new: bool = True
    """It did or showed something that had not been done or shown."""
    same_answer: bool = False
    """The same call has lately had the same result."""
    replans: bool = False
    """It writes the whole plan again, with no other step since it last did."""

    @property
    def call(self) -> Call:
        return self.step.call

    @property
    def check(self) -> Check | None:
        """Gives what it tried out last, which is what its outcome is about."""
        return self.use.checks[-1] if self.use.checks else None

    def label(self, width: int) -> str:
        """Names what its outcome is about. A script that writes a file and then runs something goes by the run."""
        if self.call.kind is CallKind.SHELL and self.check and self.use.written:
            return f"`{one_line(self.check.runner, width - 2)}`"
        return label_of(self.call, width)

    @property
    def succeeded(self) -> bool:
        return self.failure is None and not self.step.running and self.step.outcome is not Outcome.ERROR

    @property
    def does_nothing(self) -> bool:
        """Says whether it only marks time: `true`, an `echo` of the agent's own words, or the plan reworded."""
        if self.call.kind is not CallKind.SHELL:
            return self.replans
        return self.use.runs_nothing and not self.use.written and self.step.output.strip() in self.call.command

    @property
    def passes(self) -> bool:
        """Says whether it is a check that has passed: tests, a compiler, a linter, or one that only prints its "ok"."""
        if not self.succeeded or not self.use.checks:
            return False
        if self.passed or self.use.is_checker:
            return True
        output, command = self.step.output.strip(), self.call.command
        if not output or output not in command or self.posts:
            return False
        return any(output in words for words in WORDS_ON_SUCCESS.findall(command))

    @property
    def address(self) -> str:
        """Gives the URL that its command asks for, without the query. It is empty if there is none."""
        url = URL.search(self.call.command[:LONGEST_COMPLAINT]) if self.activity is StepActivity.RUN else None
        return url[0] if url else ""

    @property
    def only_looks(self) -> bool:
        """Says whether it reads or searches, as opposed to reading how an earlier command ended."""
        return self.activity is StepActivity.LOOK and not self.polls

    @property
    def posts(self) -> bool:
        """Says whether it sends or creates something, which gets a new id each time."""
        if self.activity is StepActivity.TOOL:
            return POSTING_TOOL.search(self.call.tool[:200]) is not None
        return not POSTS.isdisjoint(self.use.programs)


def call_key(call: Call) -> int:
    """Gives a number that is equal for two identical calls."""
    arguments = call.arguments
    if call.kind is CallKind.OTHER:
        # An unknown tool's arguments may hold ids that are new each time, such as those of a page's elements.
        arguments = without_noise(arguments[:4000])
    return checksum(f"{call.tool} {arguments} {call.command} {call.path}")


def use_of_call(call: Call) -> CommandUse:
    """Describes a call of any tool in the terms of a shell command."""
    if call.kind is CallKind.SHELL:
        return use_of(call.command)
    if call.kind in (CallKind.EDIT, CallKind.WRITE):
        return CommandUse(checks=(Check("edit", (call.path,)),), written=(call.path,))
    if call.kind in (CallKind.READ, CallKind.SEARCH) and call.path:
        page = FilePage(call.path, *call.lines) if call.lines else None
        return CommandUse(checks=(Check(call.tool, (call.path,)),), viewed=(call.path,), page=page)
    targets = URL_HOST.findall(call.command[:2000]) or [call.tool]
    return CommandUse(checks=(Check(call.tool),), targets=tuple(targets))


def analyse_step(step: Step, number: int, use: CommandUse, origin: CommandUse | None = None) -> StepAnalysis:
    """Analyses a step by itself. `origin` is the earlier command whose output it polls or reads, if that is known."""
    activity = activity_of(step.call, use)
    analysis = StepAnalysis(step, number, call_key(step.call), activity, use)
    if step.denied:
        return _as_tool(analysis)
    if activity is StepActivity.WAIT:
        return _as_wait(analysis, origin)
    if activity is StepActivity.LOOK:
        return _as_look(analysis, origin)
    analysis = _as_command(analysis) if step.call.kind is CallKind.SHELL else _as_tool(analysis)
    if activity in (StepActivity.RUN, StepActivity.TOOL) and not use.written and _says_pending(step):
        return analysis._replace(polls=True, failure=None)
    return analysis


def _says_pending(step: Step) -> bool:
    """Says whether the output is a short report that something is still under way."""
    if len(step.output) >= LONGEST_STATUS:
        return False
    # A program that says "Starting" and then fails is not under way.
    status = step.output.rpartition("\n")[2] if step.outcome is Outcome.ERROR else step.output
    if not PENDING.search(status):
        return False
    return not COMPLAINT.search(step.output) and not scan(step.output).errors


def activity_of(call: Call, use: CommandUse) -> StepActivity:
    if call.kind is not CallKind.SHELL:
        return ACTIVITIES.get(call.kind, StepActivity.TOOL)
    if use.checks or (use.runs_nothing and not use.written and "$" not in call.command):
        return StepActivity.RUN
    if use.written:
        return StepActivity.EDIT
    return StepActivity.LOOK


def _as_tool(analysis: StepAnalysis) -> StepAnalysis:
    failure = failed_tool(analysis.step)
    return analysis._replace(failure=failure) if failure else analysis


def _as_command(analysis: StepAnalysis) -> StepAnalysis:
    use = analysis.use
    analysis = _as_run(analysis, use)
    failure = analysis.failure
    if failure and not failure.tests and _only_edits(use):
        return analysis._replace(failure=failed_edit(use.written[0], failure.lines))
    return analysis


def _only_edits(use: CommandUse) -> bool:
    """Says whether a command writes a file that it names, and runs nothing but the inline script that does so."""
    if not use.written or not use.written[0]:
        return False
    return all(check.runner.endswith(" script") for check in use.checks)


def _as_wait(analysis: StepAnalysis, origin: CommandUse | None) -> StepAnalysis:
    step = analysis.step
    if origin is None:
        is_one_line = step.output and "\n" not in step.output.strip()
        if step.outcome is Outcome.ERROR and is_one_line:
            return _as_tool(analysis)  # The call itself was wrong, as it is with an unknown process.
        return _as_run(analysis, CommandUse())._replace(polls=True)
    if origin.checks:
        return _as_run(analysis, origin)._replace(polls=True)
    return analysis._replace(polls=True)


def _as_look(analysis: StepAnalysis, origin: CommandUse | None) -> StepAnalysis:
    step, use = analysis.step, analysis.use
    reads_log = origin is not None or any(map(LOG_FILE.search, use.viewed))
    reads_ci_log = "gh view" in use.programs and "--log" in step.call.command
    if reads_log or not POLLS.isdisjoint(use.programs):
        analysis = analysis._replace(polls=True)
    if (reads_log or reads_ci_log) and step.outcome is not Outcome.ERROR:
        return _as_log(analysis, origin or UNKNOWN_LOGGED_RUN)
    if step.call.kind is not CallKind.SHELL:
        return _as_tool(analysis)
    if step.outcome is not Outcome.ERROR and ": " not in step.output[:60]:
        return analysis  # It does not start like "cat: no such file".
    if failure := failed_look(step, use, without_escapes(both_ends(step.output, LONGEST_COMPLAINT))):
        return analysis._replace(failure=failure, polls=False)
    return analysis


def _as_log(analysis: StepAnalysis, origin: CommandUse) -> StepAnalysis:
    analysis = _as_run(analysis, origin)
    if analysis.failure:
        return analysis._replace(failure=analysis.failure._replace(sign=Sign.LOGGED_ERROR))
    return analysis


def _as_run(analysis: StepAnalysis, run: CommandUse) -> StepAnalysis:
    """Reads the step's output as the result of `run`, which is its own command or an earlier one."""
    output = without_escapes(both_ends(analysis.step.output, LONGEST_OUTPUT))
    if analysis.call.kind is CallKind.READ:
        output = LINE_NUMBER.sub("", output)
    findings = scan(output)
    use = analysis.use
    if run is not use:
        use = use._replace(checks=run.checks, is_checker=run.is_checker, targets=run.targets, is_filtered=True)
    return analysis._replace(use=use, failure=failed_run(analysis.step, run, output, findings), passed=findings.passed)
