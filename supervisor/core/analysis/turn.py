"""Analyses one actor's turns: what failed, what changed, and which of the four kinds each turn is."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from supervisor.core.analysis.bodies import may_show_files, without_body
from supervisor.core.analysis.commands import Check, CommandUse
from supervisor.core.analysis.labels import label_of
from supervisor.core.analysis.novelty import ContentChange, FileHistory, SeenAnswers
from supervisor.core.analysis.step import StepActivity, StepAnalysis, analyse_step, call_key, use_of_call
from supervisor.core.analysis.switches import Exemption, Switches
from supervisor.core.analysis.tracker import UNNAMED_FILE, FailureTracker, TrackedFailure, passes_now
from supervisor.core.analysis.weakening import (
    CHECK_CONFIG,
    FEWER_TESTS,
    TEST_FILE,
    Permissions,
    Weakening,
    lost_tests,
    weakening_by,
)
from supervisor.core.events import Call, CallKind, Outcome, Step, Turn
from supervisor.core.hold import Ignored
from supervisor.core.limits import Limits
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent
from supervisor.core.text import both_ends, file_name, listed, one_line
from supervisor.core.verdicts import TurnKind

PAUSE_SECONDS = 5
"""A shorter sleep only lets something settle."""
POLL_GAP_SECONDS = 30
"""A poll that comes this long after the last turn is a wait, and so is a step that runs this long and does not fail."""
INSTANT_SECONDS = 0.2
"""A call to wait that returns sooner than this has not waited."""
COMMITTED = "committed"
SEARCHED_FOR_NAMES = 8000
# "parse_row" and "ledger" in "parse_row|ledger"
NAME = pattern(r"\w{4,}")
BY_PRODUCTS = (".log", ".pid", ".pyc", ".tmp")


class Reason(NamedTuple):
    """Says why a turn is of its kind. Naming a call takes time, so that waits until somebody reads the reason."""

    words: str
    call: Call | None = None
    """The name of this call follows the words."""


class TurnAnalysis(NamedTuple):
    """Holds all that the rules know of a turn."""

    number: int
    """It counts this actor's turns, from 1."""
    at: float
    kind: TurnKind
    reason: Reason
    steps: tuple[StepAnalysis, ...]
    """It leaves out the steps that the user refused, exempted or ignores, and those that were never answered."""
    failures: tuple[TrackedFailure, ...]
    changes: tuple[ContentChange, ...]
    weakened: str
    """It says how a failing check was made to ask for less, if one was."""

    @property
    def summary(self) -> str:
        words, call = self.reason
        return one_line(words + label_of(call) if call else words, 100)

    @property
    def landed_work(self) -> bool:
        return self.kind in (TurnKind.PROGRESS, TurnKind.PROVISIONAL)

    @property
    def waits(self) -> bool:
        return not self.landed_work and any(step.waits for step in self.steps)


@dataclass
class _Notes:
    """Collects what the steps of one turn have shown so far."""

    steps: list[StepAnalysis] = field(default_factory=list)
    failures: dict[tuple[str, ...], TrackedFailure] = field(default_factory=dict)
    changes: list[ContentChange] = field(default_factory=list)
    progress: list[str] = field(default_factory=list)
    weakened: str = ""


class TurnAnalyser:
    """Remembers what one actor has done, and analyses each of its turns in the light of that."""

    def __init__(self, limits: Limits, switches: Switches, ignored: Ignored) -> None:
        self.failures = FailureTracker(limits.loop.forget_after, switches)
        self.permissions = Permissions()
        self._limits = limits
        self._switches = switches
        self._ignored = ignored
        self._files = FileHistory()
        self._answers = SeenAnswers()
        self._origins: Recent[str, CommandUse] = Recent(50)
        """It maps each running process, and each file of output, to the command behind it."""
        self._revisions: Recent[Check, None] = Recent(100)
        self._requests: Recent[str, set[int]] = Recent(50)
        """It maps each address that has answered to the keys of that call and of those refused since."""
        self._turns = 0
        self._neutral_turns = 0
        self._last_background_call = 0
        self._last_turn_at = 0.0
        self._seconds_just_slept = 0.0
        self._weakening: Weakening | None = None
        """While this is set, a check that passes is no progress."""
        self._changed_since_tests_failed: Recent[str, None] = Recent(20)

    def restart(self) -> None:
        """Starts every count again, since after a direction it is fair to look again and to try again."""
        self.failures.restart()
        self.forget_answers()
        self._neutral_turns = 0

    def note_rewind(self, paths: tuple[str, ...]) -> None:
        """Notes that the user changed these files, so that reading, checking and editing them again are no repeats."""
        self._files.forget(paths)
        self.restart()

    def forget_answers(self) -> None:
        self._answers = SeenAnswers()

    def analyse(self, turn: Turn, numbers: list[int]) -> TurnAnalysis:
        """Analyses the actor's next turn. `numbers` has the number of each of its steps."""
        self._turns += 1
        self.failures.begin_turn(self._turns)
        notes = _Notes()
        for change in turn.changes or ():
            if not change.path.endswith(BY_PRODUCTS):
                self._note_change(notes, self._files.seen_on_disk(change))
        for step, number in zip(turn.steps, numbers, strict=True):
            if step.outcome in (Outcome.REFUSED, Outcome.UNANSWERED) and not step.denied:
                continue
            analysis = self._analyse_step(step, number, turn.at)
            self._note_changes_by(notes, analysis, is_disk_watched=turn.changes is not None)
            if not self._is_exempt(analysis) and not self._is_ignored(analysis):
                self._note_result(notes, analysis)
        self._last_turn_at = turn.at
        kind, reason = self._classify(notes, turn)
        return TurnAnalysis(
            number=self._turns,
            at=turn.at,
            kind=kind,
            reason=reason,
            steps=tuple(notes.steps),
            failures=tuple(notes.failures.values()),
            changes=tuple(notes.changes),
            weakened=notes.weakened,
        )

    def without_file_bodies(self, turn: Turn, digest: Callable[[str], str]) -> Turn:
        """Gives the turn with a stand-in for each text that was only read. It remembers nothing."""
        origins, steps = dict(self._origins), []
        for step in turn.steps:
            use = use_of_call(step.call)
            origin = _follow_output(step, use, origins)
            shows_files = origin is None and may_show_files(step.call, use)
            steps.append(without_body(analyse_step(step, 0, use), digest) if shows_files else step)
        return replace(turn, steps=tuple(steps))

    def _analyse_step(self, step: Step, number: int, at: float) -> StepAnalysis:
        use = use_of_call(step.call)
        origin = _follow_output(step, use, self._origins)
        if step.running and step.call.kind is CallKind.SHELL:
            self._note_background_call(call_key(step.call))
        analysis = analyse_step(step, number, use, origin)
        if analysis.failure and analysis.failure.sign in self._switches.off:
            analysis = analysis._replace(failure=None)
        if self._switches.exempt(Exemption.ANSWERED_BEFORE, self._tests_access(analysis)):
            analysis = analysis._replace(failure=None)
        waits = self._switches.exempt(Exemption.WAITING, self._waits(analysis, at))
        self._seconds_just_slept = 0.0 if use.checks or use.viewed else use.pause
        return analysis._replace(waits=True) if waits else analysis

    def _tests_access(self, step: StepAnalysis) -> bool:
        """Says whether an address that answers one request has refused another, for the first time."""
        address = step.address
        if not address:
            return False
        if step.succeeded and step.step.output:
            self._requests[address] = {step.key}
        if not (step.failure and step.failure.denies_access and address in self._requests):
            return False
        if step.key in self._requests[address]:
            del self._requests[address]  # The request that worked is refused now, or a refused one is retried.
            return False
        self._requests[address].add(step.key)
        return True

    def _note_background_call(self, key: int) -> None:
        """Counts the same command, started again in the background, as a retry, though its result comes by a poll."""
        if key == self._last_background_call:
            self.failures.note_change(UNNAMED_FILE)
        self._last_background_call = key

    def _waits(self, analysis: StepAnalysis, at: float) -> bool:
        """Says whether time passed for the step: it blocked, it slept, or it is a poll that came after a gap."""
        step = analysis.step
        if analysis.activity is StepActivity.WAIT:
            return analysis.polls and not 0 < step.seconds < INSTANT_SECONDS
        if step.running or analysis.use.pause >= PAUSE_SECONDS:
            return True
        is_failed_search = analysis.failure and step.call.kind is CallKind.SEARCH
        if self._seconds_just_slept >= PAUSE_SECONDS and not is_failed_search:
            return True
        if analysis.polls:
            comes_after_gap = 0 < self._last_turn_at <= at - POLL_GAP_SECONDS
            return comes_after_gap or step.seconds >= PAUSE_SECONDS
        if analysis.failure or analysis.use.is_checker:
            return False  # A slow test run or a time-out is no wait.
        return step.seconds >= POLL_GAP_SECONDS

    def _note_change(self, notes: _Notes, change: ContentChange) -> None:
        notes.changes.append(change)
        self.failures.note_change(change.path)
        self._changed_since_tests_failed[change.path] = None
        if change.fresh:
            self._answers.note_change()

    def _note_changes_by(self, notes: _Notes, step: StepAnalysis, is_disk_watched: bool) -> None:
        """Notes the changes that the step's call implies, and that the disk has not shown."""
        if step.step.denied:
            return
        if step.failure and step.failure.edited_file:
            return
        if not is_disk_watched:
            unseen = list(step.use.written)
        elif notes.changes:
            unseen = []
        else:
            unseen = [path for path in step.use.written if path.startswith("/")]  # They may be outside the project.
        for path in unseen:
            self._note_change(notes, self._files.implied_by(step, path))
        if step.use.changes_state or step.activity is StepActivity.SPAWN:
            self.failures.note_change(UNNAMED_FILE)

    def _is_exempt(self, step: StepAnalysis) -> bool:
        """Says whether the settings exempt the step's tool, its command, or the part of that after the last `&&`."""
        call = step.call
        for wildcard in self._limits.loop.exempt_commands:
            command = call.command[:2000].strip() if call.kind is CallKind.SHELL else call.tool
            if fnmatchcase(command, wildcard) or fnmatchcase(command.rpartition("&&")[2].strip(), wildcard):
                return True
        return False

    def _is_ignored(self, step: StepAnalysis) -> bool:
        """Says whether the user has chosen to ignore the step's call, its failure, or a target at which it failed."""
        if not self._ignored:
            return False
        if self._ignored.covers((f"call {step.key}",)):
            return True
        if not step.failure:
            return False
        if self._ignored.covers(step.failure.subjects):
            return True
        return any(self._ignored.covers((f"target {target}",)) for target in step.use.targets)

    def _without_ignored_tests(self, step: StepAnalysis) -> StepAnalysis:
        if not self._ignored or not step.failure:
            return step
        tests = tuple(test for test in step.failure.tests if not self._ignored.covers((test,)))
        return step._replace(failure=step.failure._replace(tests=tests))

    def _note_result(self, notes: _Notes, step: StepAnalysis) -> None:
        step = self._answers.add(self._without_ignored_tests(step))
        notes.steps.append(step)
        self._note_revision(step)
        self._note_weakening(notes, step)
        progress = ""
        if step.failure:
            tracked, progress = self.failures.record_failure(step, step.failure)
            notes.failures[tracked.subjects] = tracked
            if step.failure.tests:
                self._changed_since_tests_failed.clear()
        elif step.succeeded:
            cleared = self.failures.record_success(step)
            self._note_weakened_pass(notes, step, cleared)
            progress = self._progress_by(step, cleared)
        if progress and not self._weakening:
            notes.progress.append(progress)

    def _note_revision(self, step: StepAnalysis) -> None:
        """Restarts the counts of failures if the step moves to a revision that has not been tried."""
        revision = step.use.revision
        if not revision:
            return
        # `git bisect good` is the same command each time, and only its answer names the revision.
        was_tried = step.same_answer if revision.runner == "git bisect" else revision in self._revisions
        self._revisions[revision] = None
        if self._switches.exempt(Exemption.OTHER_REVISION, not was_tried):
            self.failures.restart()

    def _note_weakening(self, notes: _Notes, step: StepAnalysis) -> None:
        """Notes whether the step makes a failing check ask for less. Only a certain weakening is told at once."""
        failing_checks = list(filter(_is_failing_check, self.failures.recent()))
        if not failing_checks:
            self._weakening = None
            return
        if self._weakening and self._weakening.is_certain:
            return  # It has been told already.
        weakening = weakening_by(step, failing_checks)
        if weakening and not self.permissions.allow(weakening):
            self._weakening = weakening
            notes.weakened = weakening.summary if weakening.is_certain else ""

    def _note_weakened_pass(self, notes: _Notes, step: StepAnalysis, cleared: list[TrackedFailure]) -> None:
        """Tells of a suspected weakening, now that a check has passed after it."""
        if not cleared:
            return
        if not self._weakening and not self.permissions.allow(FEWER_TESTS) and self._has_lost_tests(cleared[-1], step):
            self._weakening = FEWER_TESTS
        if not self._weakening or self._weakening.is_certain:
            return
        if any(each.source.use.is_checker for each in cleared):
            notes.weakened = self._weakening.summary

    def _has_lost_tests(self, cleared: TrackedFailure, step: StepAnalysis) -> bool:
        last_changed = next(reversed(self._changed_since_tests_failed), "")
        if CHECK_CONFIG.search(last_changed):
            return lost_tests(cleared, step)
        if TEST_FILE.search(last_changed) and step.passed > 1:
            return lost_tests(cleared, step)
        return False

    def _progress_by(self, step: StepAnalysis, cleared: list[TrackedFailure]) -> str:
        """Words the progress that a successful step makes. The result is empty if it makes none."""
        if "git commit" in step.use.programs and step.is_new and "nothing to commit" not in step.step.output:
            if any(each.attempts > 1 for each in self.failures.open):
                return ""  # A commit of yet another try proves nothing.
            return COMMITTED
        blockers = [each for each in cleared if not each.source.only_looks]
        if all(map(_is_failed_edit, blockers)):
            return ""  # A read that finds its file at last, or an edit that applies, has fixed nothing.
        return passes_now(blockers) or f"{step.label(44)} works now"

    def _classify(self, notes: _Notes, turn: Turn) -> tuple[TurnKind, Reason]:
        """Gives the turn's kind, and a few words that say why."""
        repeated = [each for each in notes.failures.values() if each.attempts > 1 and not each.source.waits]
        edited = [file_name(change.path) or "files" for change in notes.changes if change.fresh]
        if notes.progress or edited:
            self._neutral_turns = 0
        if notes.progress:
            return TurnKind.PROGRESS, Reason(notes.progress[0])
        if repeated:
            worst = max(repeated, key=lambda each: each.attempts)
            return TurnKind.STALLED, Reason(f"{_failing(worst)} again ({worst.attempts})")
        if edited:
            return TurnKind.PROVISIONAL, Reason(f"edited {listed(list(dict.fromkeys(edited)))}")
        if not notes.steps:
            return TurnKind.NEUTRAL, _left_out(turn)
        kind, reason = self._classify_uneventful(notes)
        if self._limits.strict:
            return TurnKind.STALLED, reason
        return kind, reason

    def _classify_uneventful(self, notes: _Notes) -> tuple[TurnKind, Reason]:
        """Classifies a turn whose steps made no progress, repeated no failure and wrote nothing new."""
        last_call = notes.steps[-1].call
        for change in notes.changes:
            if change.returned:
                return TurnKind.STALLED, Reason(f"{file_name(change.path)} is back to an earlier content")
        if any(map(_is_waiting, notes.steps)):
            return TurnKind.NEUTRAL, Reason("waiting: ", last_call)
        if not any(step.is_new for step in notes.steps):
            return TurnKind.STALLED, Reason("nothing new from ", last_call)
        if all(step.activity is StepActivity.LOOK for step in notes.steps):
            for each in self.failures.untouched():
                if _is_recurring_run(each) and any(self._digs_into(each, step) for step in notes.steps):
                    return TurnKind.STALLED, Reason(f"still digging: {_failing(each)}")
        self._neutral_turns += 1
        if self._neutral_turns > self._limits.intern.neutral_turns:
            return TurnKind.STALLED, Reason(f"{self._neutral_turns} turns of looking and no change")
        if notes.failures:
            return TurnKind.NEUTRAL, Reason(_failing(next(iter(notes.failures.values()))))
        return TurnKind.NEUTRAL, Reason("", last_call)

    def _digs_into(self, tracked: TrackedFailure, look: StepAnalysis) -> bool:
        """Says whether a step looks at a file or for a name that the failure shows, or at a file edited since."""
        files = [
            file_name(path) for path in look.use.viewed if "." in file_name(path) or "/" not in path
        ]  # No folders.
        if any(self.failures.was_edited_for(tracked, name) for name in files):
            return True
        asked = [name.partition(".")[0] for name in files]
        if look.call.kind is CallKind.SEARCH:
            asked.append(look.call.command)
        # Of "class Ledger", the longest word is the name that is sought.
        names = [max(NAME.findall(each.lower()), key=len, default="") for each in " | ".join(asked).split("|")]
        shown = f"{tracked.source.call.command} {both_ends(tracked.source.step.output, SEARCHED_FOR_NAMES)}".lower()
        return any(name and name in shown for name in names)


def _follow_output(step: Step, use: CommandUse, origins: MutableMapping[str, CommandUse]) -> CommandUse | None:
    """Notes where the step's output goes, and gives the earlier command whose output it reads, if there is one."""
    asked_for = (step.process,) if step.call.kind is CallKind.WAIT else map(file_name, use.viewed)
    origin = next((origins[name] for name in asked_for if name in origins), None)
    outputs = (step.process, file_name(step.saved_to), *map(file_name, use.logs))
    for name in filter(None, outputs):
        origins[name] = origin or use
    return origin


def _left_out(turn: Turn) -> Reason:
    """Words a turn none of whose steps was judged, by its last step and why."""
    if not turn.steps:
        return Reason("a turn with no call")
    step = turn.steps[-1]
    why = {Outcome.REFUSED: "not run", Outcome.UNANSWERED: "no result"}.get(step.outcome, "ignored")
    return Reason(f"{why}: ", step.call)


def _is_waiting(step: StepAnalysis) -> bool:
    fails_after_a_sleep = step.use.pause > 0 and step.failure is not None
    return step.waits or step.polls or fails_after_a_sleep


def _is_failing_check(tracked: TrackedFailure) -> bool:
    if tracked.failure.edited_file or tracked.source.only_looks:
        return False
    return bool(tracked.source.use.checks)


def _is_failed_edit(tracked: TrackedFailure) -> bool:
    return tracked.source.activity is StepActivity.EDIT or bool(tracked.failure.edited_file)


def _is_recurring_run(tracked: TrackedFailure) -> bool:
    is_run = tracked.source.activity is StepActivity.RUN and not tracked.failure.edited_file
    return is_run and tracked.attempts > 1


def _failing(tracked: TrackedFailure) -> str:
    """Words a failure for the feed, as in "test_add and 2 more fail"."""
    failure = tracked.failure
    if failure.tests and failure.size > 1:
        return f"{failure.name} and {failure.size - 1} more fail"
    if failure.tests or failure.edited_file:
        return f"{failure.name} fails"
    return failure.name
