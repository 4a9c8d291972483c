"""The shapes that a doom loop takes besides the same failure. Each watcher only counts; the ladder decides."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from supervisor.core.limits import LoopLimits
from supervisor.core.reading.labels import label_of, short_error
from supervisor.core.reading.novelty import Result
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.recent import Recent
from supervisor.core.text import file_name, one_line
from supervisor.core.verdicts import TurnKind

STREAK = "streak"
CALL = "call "
FORM_OPTION = "Your calls are not working. Check their form: run one trivial command, and build up from what works."
NO_OP_OPTION = "Your commands start with `:`, so the shell runs nothing. Send just the command, starting with `pwd`."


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
        option = NO_OP_OPTION if _is_commented_out(read) else FORM_OPTION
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

    def see(self, turn: ReadTurn) -> Iterator[Loop]:
        if turn.kind is TurnKind.PROGRESS:
            self._returns.clear()
        for path in dict.fromkeys(change.path for change in turn.changes if change.returned):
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
        failed = [seen.step for seen in turn.failures]
        if turn.landed_work or not all(read in failed or read.does_nothing for read in steps):
            self._count = 0
            return
        self._count += 1
        self._no_ops = (self._count > 1 and self._no_ops) or any(map(_is_commented_out, steps))
        last = steps[-1]
        summary = f"{self._count} turns in a row failed or did nothing"
        ending = one_line(short_error(last.failure.line), 90) if last.failure else "no output"
        option = NO_OP_OPTION if self._no_ops else FORM_OPTION
        yield Loop(
            STREAK, self._count, summary, last.number, f"{summary}. Last, {label_of(last.call)}: {ending}", option
        )


def _is_commented_out(read: ReadStep) -> bool:
    return read.call.command.startswith(":")
