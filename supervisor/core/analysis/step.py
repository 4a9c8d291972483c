"""Analyses one step: what it was for, and how it ended."""

from enum import Enum, auto
from typing import NamedTuple

from supervisor.core.analysis.commands import LOG_FILE, POLLS, POSTS, URL_HOST, Check, CommandUse, use_of
from supervisor.core.analysis.failure import COMPLAINT, Failure, failed_edit, failed_look, failed_run, failed_tool
from supervisor.core.analysis.fingerprint import checksum, without_noise
from supervisor.core.analysis.runners import scan
from supervisor.core.analysis.switches import Sign
from supervisor.core.events import Call, CallKind, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.core.text import both_ends, without_escapes

LONGEST_OUTPUT = 40_000
OWN_COMPLAINT = 2000
SHORT_STATUS = 600

# "build  pending", '"state": "running"'; but not "2 pending migrations"
PENDING = pattern(r"(?im)\b(?:pending|in.progress|queued|running|not ready|starting|building)\b(?! [a-z])")
# What a reading tool puts before each line: "    12\t"
LINE_NUMBER = pattern(r"(?m)^ {0,9}\d{1,9}[\t→]")
# "mcp__github__add_issue_comment", "postMessage"
POSTING_TOOL = pattern(r"(?:^|_)(?i:create|post|send|add|comment|reply|publish)(?![a-z])")


class StepActivity(Enum):
    LOOK = auto()
    RUN = auto()
    EDIT = auto()
    WAIT = auto()
    PLAN = auto()
    SPAWN = auto()
    TOOL = auto()
    """A tool that we know nothing about."""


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
    step: Step
    number: int
    """The main agent's calls up to and including this one."""
    key: int
    """Equal for two steps that make the same call."""
    activity: StepActivity
    use: CommandUse
    failure: Failure | None = None
    passed: int = 0
    """How many tests passed."""
    polls: bool = False
    """It asks after something that is under way."""
    waits: bool = False
    """It lets time pass, or comes after a pause."""
    is_new: bool = True
    """It did or showed something that had not been done or shown."""
    same_answer: bool = False
    """The same call has lately had the same result."""

    @property
    def call(self) -> Call:
        return self.step.call

    @property
    def check(self) -> Check | None:
        """What it tried out last, which is what its outcome is about."""
        return self.use.checks[-1] if self.use.checks else None

    @property
    def succeeded(self) -> bool:
        return self.failure is None and not self.step.running and self.step.outcome is not Outcome.ERROR

    @property
    def does_nothing(self) -> bool:
        """A command that runs no program."""
        return self.call.kind is CallKind.SHELL and set(self.use.programs) <= {":", "true"} and not self.step.output

    @property
    def posts(self) -> bool:
        """It sends or creates something, which gets a new id each time."""
        if self.activity is StepActivity.TOOL:
            return POSTING_TOOL.search(self.call.tool[:200]) is not None
        return not POSTS.isdisjoint(self.use.programs)


def call_key(call: Call) -> int:
    """An unknown tool's arguments may hold ids that are new each time, such as a page's element or a server."""
    arguments = without_noise(call.arguments[:4000]) if call.kind is CallKind.OTHER else call.arguments
    return checksum(f"{call.tool} {arguments} {call.command} {call.path}")


def use_of_call(call: Call) -> CommandUse:
    if call.kind is CallKind.SHELL:
        return use_of(call.command)
    if call.kind in (CallKind.EDIT, CallKind.WRITE):
        return CommandUse(checks=(Check("edit", (call.path,)),), written=(call.path,))
    if call.kind in (CallKind.READ, CallKind.SEARCH) and call.path:
        return CommandUse(checks=(Check(call.tool, (call.path,)),), viewed=(call.path,))
    targets = URL_HOST.findall(call.command[:2000]) or [call.tool]
    return CommandUse(checks=(Check(call.tool),), targets=tuple(targets))


def analyse_step(step: Step, number: int, use: CommandUse, origin: CommandUse | None = None) -> StepAnalysis:
    """`origin` is the earlier command whose output this step polls or reads, if that is known."""
    activity = activity_of(step.call, use)
    analysis = StepAnalysis(step, number, call_key(step.call), activity, use)
    if step.denied:
        return analysis._replace(failure=failed_tool(step, step.output))
    if activity is StepActivity.WAIT:
        analysis = _of_wait(analysis, origin)
    elif activity is StepActivity.LOOK:
        analysis = _of_look(analysis, origin)
    elif step.call.kind is CallKind.SHELL:
        analysis = _of_command(analysis)
    else:
        analysis = analysis._replace(failure=failed_tool(step, step.output))
    is_status = (
        activity in (StepActivity.RUN, StepActivity.TOOL) and len(step.output) < SHORT_STATUS and not use.written
    )
    return analysis._replace(polls=True, failure=None) if is_status and _is_pending(step) else analysis


def _is_pending(step: Step) -> bool:
    """A program that says "Starting" and then fails is not under way."""
    status = step.output.rpartition("\n")[2] if step.outcome is Outcome.ERROR else step.output
    return bool(PENDING.search(status)) and not COMPLAINT.search(step.output) and not scan(step.output).errors


def activity_of(call: Call, use: CommandUse) -> StepActivity:
    if call.kind is not CallKind.SHELL:
        return ACTIVITIES.get(call.kind, StepActivity.TOOL)
    if use.checks or set(use.programs) <= {":", "true"}:
        return StepActivity.RUN
    return StepActivity.EDIT if use.written else StepActivity.LOOK


def _of_command(analysis: StepAnalysis) -> StepAnalysis:
    use = analysis.use
    analysis = _as_run(analysis, use)
    failure = analysis.failure
    only_edits = use.written and all(check.runner.endswith(" script") for check in use.checks)
    if only_edits and failure and not failure.tests and use.written[0]:
        return analysis._replace(failure=failed_edit(use.written[0], failure.lines))
    return analysis


def _of_wait(analysis: StepAnalysis, origin: CommandUse | None) -> StepAnalysis:
    step = analysis.step
    is_misuse = origin is None and step.outcome is Outcome.ERROR and "\n" not in step.output.strip()
    if is_misuse and step.output:
        return analysis._replace(failure=failed_tool(step, step.output))
    if origin is not None and not origin.checks:
        return analysis._replace(polls=True)
    return _as_run(analysis, origin or CommandUse())._replace(polls=True)


def _of_look(analysis: StepAnalysis, origin: CommandUse | None) -> StepAnalysis:
    step, use = analysis.step, analysis.use
    reads_log = origin is not None or any(map(LOG_FILE.search, use.viewed))
    analysis = analysis._replace(polls=reads_log or not POLLS.isdisjoint(use.programs))
    reads_ci = "gh view" in use.programs and "--log" in step.call.command
    if (reads_log or reads_ci) and step.outcome is not Outcome.ERROR:
        logged = _as_run(analysis, origin or CommandUse(checks=(Check("log"),), is_checker=True))
        return logged._replace(failure=logged.failure and logged.failure._replace(sign=Sign.LOGGED_ERROR))
    if step.call.kind is not CallKind.SHELL:
        return analysis._replace(failure=failed_tool(step, step.output))
    if step.outcome is not Outcome.ERROR and ": " not in step.output[:60]:
        return analysis
    output = without_escapes(both_ends(step.output, OWN_COMPLAINT))
    failure = failed_look(step, use, output, scan(output))
    return analysis._replace(failure=failure, polls=analysis.polls and not failure)


def _as_run(analysis: StepAnalysis, use: CommandUse) -> StepAnalysis:
    """Reads the step's output as the result of `use`, which may be an earlier command."""
    output = without_escapes(both_ends(analysis.step.output, LONGEST_OUTPUT))
    if analysis.call.kind is CallKind.READ:
        output = LINE_NUMBER.sub("", output)
    findings = scan(output)
    own = analysis.use
    if use is not own:
        own = own._replace(checks=use.checks, is_checker=use.is_checker, targets=use.targets, is_filtered=True)
    return analysis._replace(use=own, failure=failed_run(analysis.step, use, output, findings), passed=findings.passed)
