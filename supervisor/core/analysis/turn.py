"""Analyses one actor's turns: what failed, what changed, and which of the four kinds each turn is."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from supervisor.core.analysis.bodies import without_body
from supervisor.core.analysis.commands import Check, CommandUse
from supervisor.core.analysis.labels import label_of
from supervisor.core.analysis.novelty import ContentChange, FileHistory, SeenAnswers
from supervisor.core.analysis.step import StepActivity, StepAnalysis, activity_of, analyse_step, call_key, use_of_call
from supervisor.core.analysis.switches import Exemption, Switches
from supervisor.core.analysis.tracker import FailureTracker, TrackedFailure, passes_now
from supervisor.core.analysis.weakening import CHECK_CONFIG, TEST_FILE, Weakening, lost_tests, weakening_by
from supervisor.core.events import CallKind, Outcome, Step, Turn
from supervisor.core.hold import Ignored
from supervisor.core.limits import Limits
from supervisor.core.recent import Recent
from supervisor.core.text import file_name, listed, one_line
from supervisor.core.verdicts import TurnKind

PAUSE_SECONDS = 5
"""A shorter sleep only lets something settle."""
POLL_GAP_SECONDS = 30
INSTANT_SECONDS = 0.2
NO_FILE = "/"
"""Stands for a change to something other than a file: an install, a restart, a subagent's work."""
COMMITTED = "committed"
BY_PRODUCTS = (".log", ".pid", ".pyc", ".tmp")


class TurnAnalysis(NamedTuple):
    """All that the rules know of a turn."""

    number: int
    """Of this actor's turns, from 1."""
    at: float
    kind: TurnKind
    summary: str
    steps: tuple[StepAnalysis, ...]
    """Without those that the user refused, exempted or ignores, or that were never answered."""
    failures: tuple[TrackedFailure, ...]
    changes: tuple[ContentChange, ...]
    weakened: str
    """How a failing check was made to ask for less, if it was."""

    @property
    def landed_work(self) -> bool:
        return self.kind in (TurnKind.PROGRESS, TurnKind.PROVISIONAL)

    @property
    def waits(self) -> bool:
        return any(step.waits for step in self.steps) and not self.landed_work


@dataclass
class _Notes:
    """What the steps of one turn have shown so far."""

    steps: list[StepAnalysis] = field(default_factory=list)
    failures: dict[tuple[str, ...], TrackedFailure] = field(default_factory=dict)
    changes: list[ContentChange] = field(default_factory=list)
    gains: list[str] = field(default_factory=list)
    weakened: str = ""


class TurnAnalyser:
    """Remembers what one actor has done, and analyses each of its turns in the light of that."""

    def __init__(self, limits: Limits, switches: Switches, ignored: Ignored) -> None:
        self.failures = FailureTracker(limits.loop.forget_after, switches)
        self._limits, self._switches, self._ignored = limits, switches, ignored
        self._files, self._seen = FileHistory(), SeenAnswers()
        self._origins: Recent[str, CommandUse] = Recent(50)
        """The command behind each running process and each file of output."""
        self._revisions: Recent[Check, None] = Recent(100)
        self._turns = self._neutral_turns = self._last_started = 0
        self._last_at = self._pause = 0.0
        self._weakening: Weakening | None = None
        self._changed_files: Recent[str, None] = Recent(20)
        """Since a check last failed."""

    def restart(self) -> None:
        """After a direction, looking again and trying again are fair."""
        self.failures.restart()
        self.forget_answers()
        self._neutral_turns = 0

    def note_rewind(self, paths: tuple[str, ...]) -> None:
        """The user changed these files, so reading, checking and editing them again are no repeats."""
        self._files.forget(paths)
        self.restart()

    def forget_answers(self) -> None:
        self._seen = SeenAnswers()

    def analyse(self, turn: Turn, numbers: list[int]) -> TurnAnalysis:
        self._turns += 1
        self.failures.begin_turn(self._turns)
        notes = _Notes()
        on_disk = [change for change in turn.changes or () if not change.path.endswith(BY_PRODUCTS)]
        self._note_changes(notes, [self._files.seen_on_disk(change) for change in on_disk])
        for step, number in zip(turn.steps, numbers, strict=True):
            if step.denied or step.outcome not in (Outcome.REFUSED, Outcome.UNANSWERED):
                self._note_step(notes, self._analyse_step(step, number, turn.at), is_watched=turn.changes is not None)
        self._last_at = turn.at
        kind, summary = self._classify(notes)
        steps, failures, changes = tuple(notes.steps), tuple(notes.failures.values()), tuple(notes.changes)
        return TurnAnalysis(
            self._turns, turn.at, kind, one_line(summary, 100), steps, failures, changes, notes.weakened
        )

    def without_file_bodies(self, turn: Turn, digest: Callable[[str], str]) -> Turn:
        """Gives the turn with a stand-in for each text that was only read. It remembers nothing."""
        origins, steps = dict(self._origins), []
        for step in turn.steps:
            use = use_of_call(step.call)
            origin = _follow_output(step, use, origins)
            only_looks = activity_of(step.call, use) is StepActivity.LOOK and origin is None
            steps.append(without_body(analyse_step(step, 0, use), digest) if only_looks else step)
        return replace(turn, steps=tuple(steps))

    def _analyse_step(self, step: Step, number: int, at: float) -> StepAnalysis:
        use = use_of_call(step.call)
        origin = _follow_output(step, use, self._origins)
        if step.running and step.call.kind is CallKind.SHELL:
            self._note_start(call_key(step.call))
        analysis = analyse_step(step, number, use, origin)
        if analysis.failure and analysis.failure.sign in self._switches.off:
            analysis = analysis._replace(failure=None)
        waits = self._switches.exempt(Exemption.WAITING, self._waits(analysis, at))
        self._pause = use.pause if not use.checks and not use.viewed else 0.0
        return analysis._replace(waits=waits)

    def _note_start(self, key: int) -> None:
        """The same command started again in the background is a retry, though its result comes by a poll."""
        if key == self._last_started:
            self.failures.note_change(NO_FILE)
        self._last_started = key

    def _waits(self, analysis: StepAnalysis, at: float) -> bool:
        """Whether time passed for the step: it blocked, it slept, or it is a poll that came after a gap."""
        step = analysis.step
        if analysis.activity is StepActivity.WAIT:
            return analysis.polls and not 0 < step.seconds < INSTANT_SECONDS
        is_failed_search = analysis.failure and step.call.kind is CallKind.SEARCH
        slept_before = self._pause >= PAUSE_SECONDS and not is_failed_search
        if step.running or slept_before or analysis.use.pause >= PAUSE_SECONDS:
            return True
        if analysis.polls and (step.seconds >= PAUSE_SECONDS or 0 < self._last_at <= at - POLL_GAP_SECONDS):
            return True
        return step.seconds >= POLL_GAP_SECONDS and not (analysis.failure or analysis.use.is_checker)

    def _note_changes(self, notes: _Notes, changes: list[ContentChange]) -> None:
        notes.changes += changes
        for change in changes:
            self.failures.note_change(change.path)
            if change.fresh:
                self._seen.note_change()
            self._changed_files[change.path] = None

    def _note_step(self, notes: _Notes, step: StepAnalysis, is_watched: bool) -> None:
        use = step.use
        if not (step.step.denied or (step.failure and step.failure.edited_file)):
            # Where the disk is watched, it has told of every change but those outside the project.
            unseen = [path for path in use.written if not is_watched or (path.startswith("/") and not notes.changes)]
            self._note_changes(notes, [self._files.implied_by(step, path) for path in unseen])
            if use.changes_state or step.activity is StepActivity.SPAWN:
                self.failures.note_change(NO_FILE)
        if self._is_exempt(step):
            return
        if self._ignored and step.failure and step.failure.tests:
            tests = tuple(test for test in step.failure.tests if not self._ignored.covers((test,)))
            step = step._replace(failure=step.failure._replace(tests=tests))
        step = self._seen.add(step)
        notes.steps.append(step)
        self._note_revision(step)
        self._note_weakening(notes, step)
        if step.failure:
            tracked, gain = self.failures.record_failure(step, step.failure)
            notes.failures[tracked.subjects] = tracked
            if step.failure.tests:
                self._changed_files.clear()
        else:
            gain = self._gain(notes, step) if step.succeeded else ""
        if gain and not self._weakening:
            notes.gains.append(gain)

    def _is_exempt(self, step: StepAnalysis) -> bool:
        call = step.call
        for wildcard in self._limits.loop.exempt_commands:
            command = call.command[:2000].strip() if call.kind is CallKind.SHELL else call.tool
            if fnmatchcase(command, wildcard) or fnmatchcase(command.rpartition("&&")[2].strip(), wildcard):
                return True
        if not self._ignored:
            return False
        if step.failure and self._ignored.covers(step.failure.subjects):
            return True
        subjects = (f"call {step.key}", *(f"target {target}" for target in step.use.targets if step.failure))
        return any(self._ignored.covers((subject,)) for subject in subjects)

    def _note_revision(self, step: StepAnalysis) -> None:
        if revision := step.use.revision:
            is_untried = not step.same_answer if revision.runner == "git bisect" else revision not in self._revisions
            self._revisions[revision] = None
            if self._switches.exempt(Exemption.OTHER_REVISION, is_untried):
                self.failures.restart()

    def _note_weakening(self, notes: _Notes, step: StepAnalysis) -> None:
        checks = [each for each in self.failures.recent() if each.source.use.checks and not each.failure.edited_file]
        checks = [each for each in checks if each.source.activity is not StepActivity.LOOK or each.source.polls]
        if not checks:
            self._weakening = None
        elif (weakening := weakening_by(step, checks)) and not (self._weakening and self._weakening.is_certain):
            self._weakening = weakening
            notes.weakened = weakening.summary if weakening.is_certain else ""

    def _gain(self, notes: _Notes, step: StepAnalysis) -> str:
        cleared = self.failures.record_success(step)
        if cleared and not self._weakening and self._has_lost_tests(cleared, step):
            self._weakening = Weakening("the check passes now because fewer tests run", is_certain=False)
        if self._weakening and not self._weakening.is_certain and any(each.source.use.is_checker for each in cleared):
            notes.weakened = self._weakening.summary
        if "git commit" in step.use.programs and step.is_new and "nothing to commit" not in step.step.output:
            # A commit of yet another try proves nothing.
            return "" if any(each.attempts > 1 for each in self.failures.open) else COMMITTED
        blockers = [each for each in cleared if each.source.activity is not StepActivity.LOOK or each.source.polls]
        if not any(each.source.activity is not StepActivity.EDIT and not each.failure.edited_file for each in blockers):
            return ""
        return passes_now(blockers) or f"{label_of(step.call, 44)} works now"

    def _has_lost_tests(self, cleared: list[TrackedFailure], step: StepAnalysis) -> bool:
        last_changed = next(reversed(self._changed_files), "")
        is_about_checks = CHECK_CONFIG.search(last_changed) or (step.passed > 1 and TEST_FILE.search(last_changed))
        return bool(is_about_checks) and lost_tests(cleared[-1], step)

    def _classify(self, notes: _Notes) -> tuple[TurnKind, str]:
        again = [each for each in notes.failures.values() if each.attempts > 1 and not each.source.waits]
        fresh = [file_name(change.path) or "files" for change in notes.changes if change.fresh]
        if notes.gains or fresh:
            self._neutral_turns = 0
        if notes.gains:
            return TurnKind.PROGRESS, notes.gains[0]
        if again:
            worst = max(again, key=lambda each: each.attempts)
            return TurnKind.STALLED, f"{_failing(worst)} again ({worst.attempts})"
        if fresh:
            return TurnKind.PROVISIONAL, f"edited {listed(list(dict.fromkeys(fresh)))}"
        kind, summary = self._classify_uneventful(notes)
        return TurnKind.STALLED if self._limits.strict and notes.steps else kind, summary

    def _classify_uneventful(self, notes: _Notes) -> tuple[TurnKind, str]:
        if not notes.steps:
            return TurnKind.NEUTRAL, "no call that counts"
        label = label_of(notes.steps[-1].call)
        if returned := [change.path for change in notes.changes if change.returned]:
            return TurnKind.STALLED, f"{file_name(returned[0])} is back to an earlier content"
        if any(step.waits or step.polls or (step.use.pause and step.failure) for step in notes.steps):
            return TurnKind.NEUTRAL, f"waiting: {label}"
        if not any(step.is_new for step in notes.steps):
            return TurnKind.STALLED, f"nothing new from {label}"
        recurred = [
            each
            for each in self.failures.untouched()
            if each.attempts > 1 and each.source.activity is StepActivity.RUN and not each.failure.edited_file
        ]
        if recurred and all(step.activity is StepActivity.LOOK for step in notes.steps):
            return TurnKind.STALLED, f"still digging: {_failing(recurred[0])}"
        self._neutral_turns += 1
        if self._neutral_turns > self._limits.intern.neutral_turns:
            return TurnKind.STALLED, f"{self._neutral_turns} turns of looking and no change"
        return TurnKind.NEUTRAL, next(map(_failing, notes.failures.values()), label)


def _follow_output(step: Step, use: CommandUse, origins: MutableMapping[str, CommandUse]) -> CommandUse | None:
    """Notes where the step's output goes, and gives the earlier command whose output it reads, if there is one."""
    asked_for = (step.process,) if step.call.kind is CallKind.WAIT else map(file_name, use.viewed)
    origin = next(filter(None, map(origins.get, asked_for)), None)
    for name in filter(None, (step.process, file_name(step.saved_to), *map(file_name, use.logs))):
        origins[name] = origin or use
    return origin


def _failing(tracked: TrackedFailure) -> str:
    failure = tracked.failure
    if failure.tests and failure.size > 1:
        return f"{failure.name} and {failure.size - 1} more fail"
    return f"{failure.name} fails" if failure.tests or failure.edited_file else failure.name
