"""Collects the receipts from a session's events: one for the work since the user's last message, and one for all of it.

Where the disk is watched, it says what changed, and the calls only say when. A transcript has only the calls.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from supervisor.core import events
from supervisor.core.events import MAIN, CallKind, Event, FileChange, Outcome, Step
from supervisor.core.patterns import pattern
from supervisor.core.receipt import effects
from supervisor.core.receipt.facts import Receipt
from supervisor.core.receipt.files import ChangedFiles
from supervisor.core.receipt.lines import Edit, edits_by
from supervisor.core.receipt.placing import BEFORE_THE_TURN, Placing, place_changes
from supervisor.core.receipt.results import Script
from supervisor.core.receipt.runs import Run, Runs
from supervisor.core.recent import Recent
from supervisor.core.shell.parse import ShellCommand, TooInvolvedError
from supervisor.core.spend import Spend, is_unpriced
from supervisor.core.text import file_name, one_line, same_file
from supervisor.core.verdicts import Flag, Hold, Release, Verdict

LONGEST_TEXT = 3000
LONGEST_OUTPUT = 40_000
MOST_ITEMS = 200
SERVICE_FAILED = "the model's service failed"

# Outside the project, these hold notes and throwaway scripts: "/tmp/try.py", "/home/a/.claude/plans/b.md"
SCRATCH = pattern(r"(?:/private)?/(?:tmp|var/folders)/|/.*/\.(?:claude|codex|gemini)/(?:plans|projects|tmp|memories)/")
# How Claude Code tells of a background command's end: "<task-id>b1</task-id> … (exit code 0)"
TASK_ENDED = pattern(r"(?s)<(?:task|shell)-id>([\w-]+)<.*?<status>(?!running)\w+<(?:.*?exit code (\d+))?")
# An argument that starts a command in the background: '"run_in_background":true', '"is_background":true'
IN_BACKGROUND = pattern(r'background":true')
# "Command running in background with ID: b1", "Command moved to background (PID: 7)"
MOVED_TO_BACKGROUND = pattern(r"Command .{0,80}background")
# "KillShell", "TaskStop"
STOPPING_TOOL = pattern(r"(?i)kill|stop")


@dataclass
class _Span:
    """Holds what has happened since one moment."""

    message: int = 0
    request: str = ""
    files: ChangedFiles = field(default_factory=ChangedFiles)
    commits: list[str] = field(default_factory=list)
    commits_are_partial: bool = False
    packages: dict[str, str] = field(default_factory=dict)
    """It maps each package to the manifest that gained it, or to nothing if a command installed it."""
    flags: list[Flag] = field(default_factory=list)
    seconds: float | None = None
    sees_calls: bool = True


@dataclass
class _Job:
    """Holds a command whose output comes later, through a poll or from a file."""

    script: Script
    runs: list[Run]
    output: str = ""
    is_running: bool = False


class Ledger:
    """Follows the events of the main agent and its subagents. A receipt is put together only when it is asked for."""

    def __init__(self, spend: Spend, packages_named: effects.PackageReader) -> None:
        self.folder = ""
        """Where this is known, the paths of a transcript are given from it."""
        self._spend = spend
        self._packages_named = packages_named
        self._session, self._task = _Span(), _Span()
        self._runs = Runs()
        self._is_disk_watched = False
        self._sees_calls = True
        self._declared: dict[str, set[str]] = {}
        self._jobs: Recent[str, _Job] = Recent(50)
        """It has each job by its process, and by the name of each file that its output goes to."""
        self._edits_at_request: Recent[str, int] = Recent()
        self._running: Recent[str, str] = Recent(20)
        self._is_running_listed = False
        self._only_slow: set[str] = set()
        """These outlasted their calls. Nothing says when one ends unless it is polled, so it is soon forgotten."""
        self._last_words = self._error = ""
        self._has_final_words = False
        self._working_since = self._last_turns_seconds = 0.0
        self._usd_before = 0.0
        self._task_usd: float | None = None
        self._task_cost_is_partial = False
        self._receipts: tuple[Receipt, Receipt] | None = None

    def receipts(self) -> tuple[Receipt, Receipt]:
        """Gives the receipt since the user's last message, and that of the whole session."""
        task, session = self._receipts = self._receipts or (self._receipt(self._task), self._receipt(self._session))
        is_partial = self._task_cost_is_partial or bool(self._spend.gaps.late)
        return (
            replace(task, cost_usd=self._task_usd, cost_is_partial=is_partial),
            replace(session, cost_usd=self._spend.cost_usd, cost_is_partial=self._spend.is_partial),
        )

    def follow(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        """Takes in an event that the engine has just judged."""
        if isinstance(event, events.Usage):
            self._note_usage(event)
            return
        if isinstance(event, events.CallRequest):
            self._edits_at_request[event.call.id] = self._runs.edit_count
        if isinstance(event, events.CallRequest | events.WorkTime) and not verdicts:
            return
        self._receipts = None
        self._note(event, is_released=any(isinstance(verdict, Release) for verdict in verdicts))
        self._note_time(event)
        for verdict in verdicts:
            if isinstance(verdict, Hold | Release):  # The wait for a person is no work.
                self._working_since = event.at if isinstance(verdict, Release) else 0.0
        for span in self._spans:
            span.flags = [*span.flags, *(each for each in verdicts if isinstance(each, Flag))][-MOST_ITEMS:]

    @property
    def _spans(self) -> tuple[_Span, _Span]:
        return self._task, self._session

    def _receipt(self, span: _Span) -> Receipt:
        if not span.sees_calls:
            return Receipt(span.request, files=None, flags=tuple(span.flags), seconds=span.seconds, sees_calls=False)
        return Receipt(
            request=span.request,
            files=span.files.listed(),
            files_are_partial=span.files.is_partial,
            commits=tuple(span.commits),
            commits_are_partial=span.commits_are_partial,
            checks=self._runs.checks(span.message),
            unread_checks=self._runs.unread(span.message),
            changed_tests=span.files.changed_tests(),
            dependencies=tuple(name for name, path in span.packages.items() if not path or path in span.files),
            flags=tuple(span.flags),
            running=tuple(self._running.values()),
            running_is_unsure=bool(self._running) and not self._is_running_listed,
            seconds=span.seconds,
            last_words=self._last_words,
            error=self._error,
        )

    # The conversation.

    def _note(self, event: Event, is_released: bool) -> None:
        match event:
            case events.Turn():
                self._note_turn(event)
            case events.Manifests():
                self._note_manifests(event)
            case events.Rewound():
                self._note_rewind(event)
            case events.MachinePrompt():
                self._note_notice(event.text)
            case events.Abilities():
                self._note_sight(event.sees_calls)
            case _ if event.actor == MAIN:
                self._note_conversation(event, is_released)

    def _note_conversation(self, event: Event, is_released: bool) -> None:
        match event:
            case events.UserMessage(question=""):
                self._begin_task(event.text)
            case events.Direction(fresh=False) if is_released:
                self._begin_task(event.text)
            case events.FreshStart():
                self._begin_task(event.request)
            case events.Prose() if not self._has_final_words:
                self._last_words = _shortened(event.text)
            case events.Stop():
                self._note_stop(event)
            case events.ServiceError():
                self._error = one_line(event.text, 300) or SERVICE_FAILED
                self._has_final_words = False

    def _begin_task(self, request: str) -> None:
        self._task = _Span(self._task.message + 1, _shortened(request), sees_calls=self._sees_calls)
        self._session.request = self._session.request or self._task.request
        self._last_words = self._error = ""
        self._has_final_words = self._task_cost_is_partial = False
        self._task_usd, self._working_since = None, 0.0
        self._running.clear()  # An agent that lists its background tasks does so again at its next stop.

    def _note_stop(self, stop: events.Stop) -> None:
        self._has_final_words, self._error = bool(stop.words), ""
        self._last_words = _shortened(stop.words) or self._last_words
        self._is_running_listed = stop.running is not None
        if stop.running is not None:
            self._running.clear()
            self._running.update({id: one_line(command, 160) for id, command in stop.running.items()})

    def _note_sight(self, sees_calls: bool) -> None:
        if sees_calls and not self._sees_calls and self._session.seconds is None:
            self._session.request = ""  # It was only the command line, which stands in while the screen is read.
        self._sees_calls = sees_calls
        for span in self._spans:
            # Hooks that are late, and come before any work, have missed nothing.
            span.sees_calls = sees_calls and (span.sees_calls or span.seconds is None)

    def _note_time(self, event: Event) -> None:
        """Adds up the time from each prompt to the agent's stop."""
        is_prompt = isinstance(event, events.UserMessage | events.MachinePrompt | events.Direction | events.FreshStart)
        is_work = isinstance(event, events.Turn | events.Stop | events.Interrupt) and event.actor == MAIN
        if is_work and 0 < self._working_since <= event.at:
            seconds = event.at - self._working_since
            for span in self._spans:
                span.seconds = (span.seconds or 0.0) + seconds
            self._last_turns_seconds = seconds if isinstance(event, events.Turn) else 0.0
        elif isinstance(event, events.UserMessage) and (event.question or event.plan):
            # The turn that has just ended was the wait for this answer.
            for span in self._spans:
                span.seconds = span.seconds and max(span.seconds - self._last_turns_seconds, 0.0)
            self._last_turns_seconds = 0.0
        if is_work:
            self._working_since = event.at if isinstance(event, events.Turn) else 0.0
        elif is_prompt and event.actor == MAIN:
            self._working_since = self._working_since or event.at

    def _note_usage(self, usage: events.Usage) -> None:
        usd, self._usd_before = (self._spend.cost_usd or 0.0) - self._usd_before, self._spend.cost_usd or 0.0
        if usage.is_recalled or (usage.kind is events.UsageKind.TOTAL and self._task.message > 1):
            return  # It is for more than this task.
        if usd:
            self._task_usd = round((self._task_usd or 0.0) + usd, 9)
        is_lacking = bool(usage.missing) and usage.kind is not events.UsageKind.LATE
        self._task_cost_is_partial |= is_lacking or is_unpriced(usage)

    # The project.

    def _note_manifests(self, manifests: events.Manifests) -> None:
        self._is_disk_watched = True
        for path, names in manifests.declared.items():
            if (before := self._declared.get(path)) is not None:
                for span in self._spans:
                    kept = {name: at for name, at in span.packages.items() if at != path or name in names}
                    span.packages = kept | {name: path for name in names if name not in before}
            self._declared[path] = set(names)

    def _note_rewind(self, rewound: events.Rewound) -> None:
        measured = [change.path for change in rewound.changes]
        for change in rewound.changes:
            self._runs.note_edit(change.path, change.previous_digest, change.digest)
            for span in self._spans:
                span.files.note_rewind(change, rewound.undo)
        for path in rewound.paths:
            if not any(f"{each}/".startswith(path.rstrip("/") + "/") for each in measured):
                self._runs.note_edit(path)
                for span in self._spans:
                    span.files.note_unmeasured_rewind(path, is_gone=path in rewound.removed and not rewound.undo)

    # The agent's calls.

    def _note_turn(self, turn: events.Turn) -> None:
        if turn.actor == MAIN:
            self._has_final_words, self._error = False, ""
            for process in self._only_slow - {step.process for step in turn.steps}:
                self._running.pop(process, None)
                self._only_slow.remove(process)
        self._is_disk_watched |= turn.changes is not None
        steps = [(step, script_of(step)) for step in turn.steps if step.outcome is not Outcome.REFUSED]
        edits = self._runs.edit_count
        overlapped = {step.call.id for step, _ in steps if self._edits_at_request.pop(step.call.id, edits) < edits}
        placing = place_changes(turn.changes or (), steps)
        self._note_on_disk(placing.due.get(BEFORE_THE_TURN, ()))
        for index, (step, script) in enumerate(steps):
            if script:
                self._note_script(index, step, script, placing, overlaps_edits=step.call.id in overlapped)
            else:
                self._note_on_disk(placing.due.get((index, 0), ()), by_an_edit=True)
                self._note_tool(step)
            if not self._is_disk_watched:
                self._note_edits(_applied_edits(step))
        if self._is_disk_watched:  # Only now are the files of all steps known by their names.
            self._note_edits(edit for step, _ in steps for edit in _applied_edits(step))

    def _note_on_disk(self, changes: Iterable[FileChange], by_an_edit: bool = False) -> None:
        for change in changes:
            if not SCRATCH.match(change.path):
                self._runs.note_edit(change.path, change.previous_digest, change.digest)
            for span in self._spans:
                span.files.note_on_disk(change, by_an_edit)

    def _note_edits(self, edits: Iterable[Edit]) -> None:
        edits = [edit._replace(path=self._known_path(edit.path)) for edit in edits]
        for span in self._spans:
            for edit in edits:
                if self._is_disk_watched:
                    span.files.note_edit_on_disk(edit)
                else:
                    span.files.note_edit(edit)
                span.files.note_tests_in(edit)
        for path in {edit.path for edit in edits if not self._is_disk_watched}:
            if not (self.folder and SCRATCH.match(path)):
                self._runs.note_edit(path)

    def _known_path(self, path: str) -> str:
        """Gives a file the one name that it has in the receipt, since calls name it in several ways."""
        name = path.removeprefix(f"{self.folder}/") if self.folder else path
        name = name.removeprefix("./")
        if name in self._session.files or (self.folder and name != path):
            return name
        last_part = name.rpartition("/")[2]  # Comparing this first is far quicker, with up to 2,000 files.
        alike = (known for known in self._session.files.paths if known.endswith(last_part) and same_file(known, name))
        return max(alike, key=len, default=name)

    def _note_unseen(self, is_meant_to_write: bool) -> None:
        """Notes that something ran whose changes only the disk could show."""
        if self._is_disk_watched:
            return
        for span in self._spans:
            span.files.is_partial = True
        if is_meant_to_write:
            self._runs.note_unseen_edits()

    def _note_tool(self, step: Step) -> None:
        call = step.call
        if call.kind in (CallKind.SPAWN, CallKind.OTHER, CallKind.SHELL):
            self._note_unseen(is_meant_to_write=call.kind is CallKind.SPAWN)
        if call.kind is CallKind.WAIT and step.process:
            self._note_poll(step)
        elif call.kind is CallKind.READ:
            self._read_log(call.path, step.output)
        elif STOPPING_TOOL.search(call.tool) or call.tool == "write_stdin":
            for process in [process for process in self._running if process in call.arguments]:
                del self._running[process]

    def _note_script(self, index: int, step: Step, script: Script, placing: Placing, overlaps_edits: bool) -> None:
        """Follows a script's commands in order. With `overlaps_edits`, other turns changed files while it ran."""
        if not self._is_disk_watched and effects.says_it_rewrote(script, step):
            self._note_rewriting()
        checks, runs = {check.position: check for check in script.checks}, []
        for position, command in enumerate(script.commands):
            self._note_on_disk(placing.due.get((index, position), ()))
            if (index, position) == placing.latest_doubt:
                self._runs.note_unseen_edits(only_if_fresh=True)
            self._note_command(step, script, command)
            if position in checks:
                runs.append(self._runs.begin(checks[position], self._task.message))
                runs[-1].may_be_stale = overlaps_edits
        if not step.running and step.outcome is not Outcome.ERROR and _was_put_in_background(step):
            step = replace(step, running=True, process=step.call.id)
        job = _Job(script, runs, step.output, step.running)
        logs = [path for command in script.commands for path in command.writes] if runs else []
        self._jobs.update(dict.fromkeys(filter(None, [step.process, *map(file_name, [step.saved_to, *logs])]), job))
        if step.running:
            self._running[step.process], self._is_running_listed = one_line(script.text, 160), False
            if not _was_put_in_background(step):
                self._only_slow.add(step.process)
        else:
            self._end_job(step, job)

    def _note_command(self, step: Step, script: Script, command: ShellCommand) -> None:
        if command.program in ("kill", "pkill", "killall"):
            self._running.clear()  # Which of them it ended is not known.
        elif command.program in ("cat", "tail") and command.arguments and _only_shows(script):
            self._read_log(command.arguments[-1], step.output)
        if self._is_disk_watched or not effects.could_write(command):
            return
        is_scratch = bool(self.folder) and all(map(self._is_scratch, command.writes or command.arguments[-1:]))
        self._note_unseen(effects.is_meant_to_write(command) and not is_scratch)
        if step.outcome is Outcome.OK and not is_scratch:
            self._note_edits(effects.edits_named_by(command))
        if effects.rewrites_files(command):
            self._note_rewriting()
        elif effects.is_meant_to_write(command):
            words = " ".join([*command.arguments, command.stdin or ""])
            named = None if effects.edits_unnamed_files(command) else words
            for span in self._spans:
                span.files.note_command(named, deletes=command.program == "rm")

    def _note_rewriting(self) -> None:
        """Gives up the counts of lines, since a formatter may have changed any of those files."""
        self._note_unseen(is_meant_to_write=True)
        for span in self._spans:
            for path in span.files.paths:
                span.files.note_edit(Edit(path, is_exact=False))

    def _is_scratch(self, path: str) -> bool:
        return bool(SCRATCH.match(path)) and not path.startswith(f"{self.folder}/")

    def _end_job(self, step: Step, job: _Job) -> None:
        """Reads what a command came to. The step has all of its output, and its exit status."""
        for run in job.runs:
            self._runs.end(run, job.script.read(run.check, step.output, step.outcome))
        commits = effects.commits_by(job.script, step)
        declared = {name.lower() for names in self._declared.values() for name in names}
        installed = effects.packages_by(job.script, step, self._packages_named)
        packages = [name for name in installed if name.lower() not in declared]
        for span in self._spans:
            standing = effects.commits_after(job.script, step, span.commits, commits)
            span.commits_are_partial |= effects.may_hide_a_commit(job.script, step, commits)
            span.commits_are_partial |= standing is None and bool(span.commits)
            span.commits = commits if standing is None else standing
            span.packages = dict.fromkeys(packages, "") | span.packages

    def _note_poll(self, step: Step) -> None:
        if not step.running:
            self._running.pop(step.process, None)
        if job := self._jobs.get(step.process):
            # Some agents give all of the output at each poll, and some only what is new.
            is_whole = step.output.startswith(job.output) or job.output.startswith("Command ")
            job.output = (step.output if is_whole else f"{job.output}\n{step.output}")[-LONGEST_OUTPUT:]
            if not step.running:
                self._jobs.pop(step.process).is_running = False
                self._end_job(replace(step, output=job.output), job)

    def _note_notice(self, text: str) -> None:
        for process, status in TASK_ENDED.findall(text[:LONGEST_OUTPUT]):
            self._running.pop(process, None)
            if job := self._jobs.pop(process, None):
                job.is_running = False
                outcome = {"0": Outcome.OK, "1": Outcome.ERROR, "2": Outcome.ERROR}.get(status, Outcome.UNKNOWN)
                for run in job.runs:
                    self._runs.end(run, run.reading or job.script.read(run.check, "", outcome, is_excerpt=True))

    def _read_log(self, path: str, output: str) -> None:
        """Takes a result from the file that a command's output went to, once that command has ended."""
        job = self._jobs.get(file_name(path))
        if job and not job.is_running:
            for run in job.runs:
                self._runs.end(run, run.reading or job.script.read(run.check, output, Outcome.UNKNOWN, is_excerpt=True))


def script_of(step: Step) -> Script | None:
    if step.call.kind is CallKind.SHELL and step.call.tool != "write_stdin":
        with suppress(TooInvolvedError):
            return Script(step.call.command)
    return None


def _only_shows(script: Script) -> bool:
    return not script.checks and not any(command.program in ("grep", "rg", "head") for command in script.commands)


def _was_put_in_background(step: Step) -> bool:
    return bool(IN_BACKGROUND.search(step.call.arguments) or MOVED_TO_BACKGROUND.match(step.output))


def _applied_edits(step: Step) -> list[Edit]:
    is_applied = step.call.kind is not CallKind.SHELL or "Success. Updated" in step.output
    return edits_by(step) if is_applied and step.outcome in (Outcome.OK, Outcome.UNKNOWN) else []


def _shortened(text: str) -> str:
    """Leaves out the middle of a long text. It cuts between words, since half of a secret would not be masked."""
    text = text.strip()
    if len(text) <= LONGEST_TEXT:
        return text
    start, end = text[: LONGEST_TEXT // 2].rsplit(maxsplit=1)[:-1], text[-LONGEST_TEXT // 2 :].split(maxsplit=1)[1:]
    return events.CUT_MARK.join(["".join(start), "".join(end)])
