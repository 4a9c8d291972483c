"""Cuts a stream of lines into runs of a check. Nothing marks where one ends, so it goes by what comes round again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from supervisor.agents.screen.block import Block
from supervisor.agents.screen.lines import Kind, Line, read_lines
from supervisor.agents.screen.polling import Polling
from supervisor.core.reading.noise import without_noise
from supervisor.core.recent import Recent

PAUSE_SECONDS = 0.15
"""A failure that comes again after this long was run again. Sooner, one run has printed it twice."""
ENDLESS_SECONDS = 1.5
"""But a failure that keeps coming for this long is a loop with no pauses."""
ENDLESS_FLOOD_SECONDS = 15.0
SETTLE_SECONDS = 0.05
QUIET_SECONDS = 1.0

# "ok  example.com/pkg", "PASS src/a.test.js"
PASSING_PART = re.compile(r"\s{0,8}(?:ok|PASS)\s{1,8}(\S{0,200}[./]\S{1,200})")


@dataclass(frozen=True, slots=True)
class Batch:
    """The lines that were finished between two reads."""

    texts: list[str]
    began_at: float
    ended_at: float
    floods: bool = False
    """More came than could be read."""


@dataclass(frozen=True, slots=True)
class Run:
    output: str
    passed: bool = False


@dataclass(frozen=True, slots=True)
class Prompt:
    """What the user asked of the program."""

    text: str


class Reader(Protocol):
    def read(self, batch: Batch) -> list[Run | Prompt]: ...

    @property
    def due_at(self) -> float | None:
        """When to read again even if nothing more is printed."""

    def start_over(self) -> None:
        """What came so far was another run, and is not to be judged."""


class RunReader:
    def __init__(self) -> None:
        self._block = Block()
        self._last_failures: frozenset[str] = frozenset()
        self._failing: Block | None = None
        """The latest run that was reported, until its check passes."""
        self._passes: Recent[str, None] = Recent()
        self._serving = False
        self._polling = Polling()

    def read(self, batch: Batch) -> list[Run | Prompt]:
        lines = read_lines(batch.texts)
        # Some runners count what passed before they count what failed.
        last_failure = max((index for index, line in enumerate(lines) if line.fails), default=-1)
        runs: list[Run | Prompt] = []
        for index, line in enumerate(lines):
            if line.kind is not Kind.PASS:
                runs += self._take(line, batch)
            elif index > last_failure:
                runs += self._take_pass(line, batch)
        if (due_at := self.due_at) is not None and batch.ended_at >= due_at:
            runs += self._report()
        return runs

    @property
    def due_at(self) -> float | None:
        """Half a list of failing tests would look like a shorter one, so it waits for its end or for the next run."""
        block = self._block
        if block.reported or not block.failures:
            return None
        if block.is_summed_up or (self._last_failures and self._last_failures <= block.failures.keys()):
            return block.failed_at + SETTLE_SECONDS
        may_go_on = Kind.TEST in block.kinds and block.last_kind is not Kind.EPILOGUE
        return None if may_go_on else block.failed_at + QUIET_SECONDS

    def start_over(self) -> None:
        self._block = Block()

    def _take(self, line: Line, batch: Batch) -> Iterator[Run]:
        if line.kind is Kind.WATCHING:
            self.start_over()
        self._serving |= line.kind is Kind.SERVING
        if line.fails and self._begins_a_run(line, batch):
            yield from self._close(reruns=line.identity)
        self._block.add(line, batch.ended_at)

    def _begins_a_run(self, line: Line, batch: Batch) -> bool:
        block = self._block
        paused = batch.began_at - block.failed_at >= (QUIET_SECONDS if batch.floods else PAUSE_SECONDS)
        if block.is_summed_up and paused:
            return True
        if not block.comes_round_again(line):
            return False
        endless = ENDLESS_FLOOD_SECONDS if batch.floods and block.has_only_errors else ENDLESS_SECONDS
        follows_summary = block.last_kind is Kind.SUMMARY and not batch.floods
        return paused or follows_summary or batch.ended_at - block.began_at >= endless

    def _close(self, reruns: str = "") -> Iterator[Run]:
        """A failure that seemed to continue a reported run was a run of its own, if it is what comes again."""
        block = self._block
        was_missed = reruns in block.failures and reruns not in block.reported and not block.is_summed_up
        if was_missed or (block.failures and not block.reported):
            yield from self._report()
        self._last_failures, self._block = frozenset(block.failures), block.successor()

    def _report(self) -> Iterator[Run]:
        """A server's errors are its answers to requests, not attempts of its own."""
        block = self._block
        output = block.take_output()
        if block.has_only_errors and (self._serving or self._polling.excuses(output, block.failed_at)):
            return
        self._failing = block
        yield Run(output)

    def _take_pass(self, line: Line, batch: Batch) -> Iterator[Run]:
        block, text = self._block, without_noise(line.text)
        failing = block if block.failures else self._failing
        if failing and batch.ended_at > failing.failed_at and _is_same_check(line, failing, text in self._passes):
            yield from self._close()
            if self._failing:
                yield Run(line.text, passed=True)
            self._failing = None
        self._passes[text] = None


def _is_same_check(passing: Line, failing: Block, has_passed_before: bool) -> bool:
    """Another suite that passes between two runs of the failing one clears nothing."""
    if part := PASSING_PART.match(passing.text):
        return any(part[1] in failure for failure in failing.failures)
    if not (passing.tests_run and failing.tests_run) or passing.tests_run == failing.tests_run:
        return True
    return passing.tests_run > failing.tests_run and not has_passed_before
