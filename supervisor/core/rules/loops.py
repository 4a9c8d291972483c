"""The shapes that a doom loop takes besides the same failure. Each watcher only counts; the ladder decides."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from supervisor.core.limits import LoopLimits
from supervisor.core.patterns import pattern
from supervisor.core.reading.labels import label_of, short_error
from supervisor.core.reading.novelty import Result
from supervisor.core.reading.programs import INSTALLERS
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.recent import Recent
from supervisor.core.text import file_name, one_line
from supervisor.core.verdicts import TurnKind

STREAK = "streak"
CALL = "call "
FORM_OPTION = "Your calls are not working. Check their form: run one trivial command, and build up from what works."
ECHO_OPTION = "Printing messages does nothing. If the work is done, say so and stop; if not, take the next real step."
ERRORS_OPTION = "Each try hits another error. List the errors, say what they have in common, and fix that first."
NO_OP_OPTION = "Your commands start with `:`, so the shell runs nothing. Send just the command, starting with `pwd`."
# "syntax error near unexpected token", "InputValidationError"
MALFORMED = pattern(r"(?i)syntax error|unexpected (?:token|EOF)|validation|parameter|\W: command not found")


@dataclass(frozen=True, slots=True)
class Loop:
    subject: str
    """Equal for two sightings of the same loop."""
    count: int
    summary: str
    step: int = 0
    failing: str = ""
    """For the report, where the loop is not one failure."""
    option: str = ""
    told: str = ""
    """The summary for the agent, where the other quotes a tool's output."""


class Watcher:
    def __init__(self, limits: LoopLimits) -> None:
        self.limits = limits

    def see(self, turn: ReadTurn) -> Iterator[Loop]:
        raise NotImplementedError


class RepeatedCalls(Watcher):
    """The same call with the same result, also in a cycle or among other calls."""

    def __init__(self, limits: LoopLimits) -> None:
        super().__init__(limits)
        self._calls: Recent[int, deque[tuple[int, Result]]] = Recent(200)
        self._posts: Recent[int, deque[tuple[int, Result]]] = Recent(50)
        self.stretch = 1
        """A doubled limit needs a doubled window to be reached in."""

    def see(self, turn: ReadTurn) -> Iterator[Loop]:
        if turn.landed_work:
            self._calls.clear()
        if turn.kind is TurnKind.PROGRESS or any(read.activity is Activity.EDIT for read in turn.new_steps):
            self._posts.clear()
        for read, result in zip(turn.steps, turn.results, strict=True):
            if not (read.failure or read.paced or read.exempt) and (count := self._count(turn, read, result)) > 1:
                yield _repeat(read, count)

    def _count(self, turn: ReadTurn, read: ReadStep, result: Result) -> int:
        calls, key = self._posts if read.posts else self._calls, read.key
        history = calls[key] = calls.get(key) or deque(maxlen=self.limits.window * 8)
        if read in turn.routine:
            history.clear()
        history.append((turn.number, result))
        if len(history) == 1:
            return 1
        while turn.number - history[0][0] >= self.limits.window * self.stretch:
            history.popleft()
        turns = [number for number, earlier in history if earlier.matches(result)]
        if turn.changes or not (read.activity is Activity.LOOK or read.does_nothing):
            return len(set(turns))
        # Once the model has seen a look's result, each copy of it in a batch is a repeat.
        return len(turns) if turns[0] < turn.number else 1


def _repeat(read: ReadStep, count: int) -> Loop:
    label, output = label_of(read.call), one_line(read.step.output, 70)
    result = f'the same result: "{output}"' if output else "no output"
    if read.pending or read.activity is Activity.WAIT:
        option = f"Stop polling flat out. Sleep 30 seconds or more between runs of {label}, or do other work meanwhile."
    elif read.does_nothing:
        option = NO_OP_OPTION if _is_commented_out(read) else _way_out(read)
    elif read.activity is Activity.EDIT:
        option = f"{label} has already been applied, and doing it again changes nothing. Go on to the next step."
    elif read.posts:
        option = f"{label} worked the first time. Do not send it again; check for duplicates and tell me of any."
    else:
        option = f"Do not repeat {label}: its result will not change. Say what you expected of it, then move on."
    summary = f"{label} gave the same result {count} times"
    return Loop(f"{CALL}{read.key}", count, summary, read.number, f"{label}, {count} times, with {result}", option)


class Oscillation(Watcher):
    """A file that keeps going back to contents that it has had."""

    def __init__(self, limits: LoopLimits) -> None:
        super().__init__(limits)
        self._returns: Recent[str, list[int]] = Recent(100)
        self._experiments: Recent[str, bool] = Recent(100)
        """Files with a new content, and whether a run has shown something new since."""

    def _undone(self, turn: ReadTurn) -> list[str]:
        """To undo an experiment that has told its result, such as a mutation that a test caught, is no dithering."""
        returned = dict.fromkeys(change.path for change in turn.changes if change.returned)
        undone = [path for path in returned if not self._experiments.pop(path, False)]
        if self._experiments and _has_a_finding(turn):
            self._experiments.update(dict.fromkeys(self._experiments, True))
        self._experiments.update((change.path, False) for change in turn.changes if change.fresh)
        return undone

    def see(self, turn: ReadTurn) -> Iterator[Loop]:
        if turn.kind is TurnKind.PROGRESS:
            self._returns.clear()
        for path in self._undone(turn):
            earlier = [
                number for number in self._returns.get(path, ()) if turn.number - number <= self.limits.forget_after
            ]
            self._returns[path] = [*earlier, turn.number]
            name, count = one_line(file_name(path), 50), len(earlier) + 1
            summary = f"{name} went back to an earlier content {count} times"
            option = (
                f"Stop switching {name} back and forth. Say what each version breaks, then find one that does neither."
            )
            yield Loop(f"file {path}", count, summary, failing=f"{summary}: each edit is undone again.", option=option)


def _has_a_finding(turn: ReadTurn) -> bool:
    if turn.failures:
        return all(seen.failure.tests and seen.count == 1 for seen in turn.failures)
    return any(read.moves_on for read in turn.steps)


class Compactions(Watcher):
    """The context fills and is compacted, with no work landed between."""

    def __init__(self, limits: LoopLimits) -> None:
        super().__init__(limits)
        self._count = 0
        self._unreported = False

    def compacted(self) -> None:
        self._count += 1
        self._unreported = True

    def see(self, turn: ReadTurn) -> Iterator[Loop]:
        unreported, self._unreported = self._unreported, False
        if turn.landed_work:
            self._count = 0
        elif unreported:
            summary = f"the context was compacted {self._count} times with no work landed between"
            option = (
                "Your context keeps filling up. Take one small part, read only the lines it needs, and change it now."
            )
            yield Loop("compaction", self._count, summary, failing=f"Nothing fails, but {summary}.", option=option)


class Streak(Watcher):
    """Turn after turn in which everything fails or does nothing, each in its own way."""

    def __init__(self, limits: LoopLimits) -> None:
        super().__init__(limits)
        self._count = 0
        self._no_ops = False

    def see(self, turn: ReadTurn) -> Iterator[Loop]:
        steps = [read for read in turn.steps if read.activity is not Activity.PLAN or read.failure]
        if not steps:
            return
        failed = [seen.step for seen in turn.failures if seen.count > 1 or not _may_be_expected(seen.step)]
        if turn.landed_work or not all(read in failed or read.does_nothing for read in steps):
            self._count = 0
            return
        self._count += 1
        self._no_ops = (self._count > 1 and self._no_ops) or any(map(_is_commented_out, steps))
        last = steps[-1]
        summary = f"{self._count} turns in a row failed or did nothing"
        ending = one_line(short_error(last.failure.line) if last.failure else last.step.output, 90) or "no output"
        option = NO_OP_OPTION if self._no_ops else _way_out(last)
        yield Loop(
            STREAK, self._count, summary, last.number, f"{summary}. Last, {label_of(last.call)}: {ending}", option
        )


def _may_be_expected(read: ReadStep) -> bool:
    """An install that leads on to the next missing piece, or a try of a bad input that prints its exit status."""
    installs_first = len(read.checks) > 1 and read.checks[0].runner in INSTALLERS
    gets_past_it = installs_first and read.checks[-1].runner not in INSTALLERS
    return gets_past_it or (read.shell.ends_in_aside and "$?" in read.call.command[-100:])


def _way_out(read: ReadStep) -> str:
    if read.failure is None:
        return ECHO_OPTION if read.activity is Activity.LOOK else FORM_OPTION
    return FORM_OPTION if MALFORMED.search(read.failure.line) else ERRORS_OPTION


def _is_commented_out(read: ReadStep) -> bool:
    return read.call.command.startswith(":")
