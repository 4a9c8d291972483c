"""Cuts a stream of lines into runs of a check. Nothing marks where one ends, so it goes by what comes round again."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from supervisor.agents.screen.lines import Kind, Line, read_lines
from supervisor.core.analysis.fingerprint import without_noise, without_numbers
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent

LEAD_IN_LINES = 30
TELLING_LEAD_IN_LINES = 3
MOST_LINES = 2000
MOST_FAILURES = 2000

LONGEST_GAP_SECONDS = 10.0
PATIENCE_SECONDS = 60.0

# "curl: (7) Failed to connect to localhost", "Error: connect ECONNREFUSED", "returned error: 503"
NOT_UP_YET = pattern(r"(?i)connection refused|ECONNREFUSED|failed to connect|(?:error:?|HTTP|status) 50[23]\b")

PAUSE_SECONDS = 0.15
"""A failure that comes again after this long was run again. Sooner, one run has printed it twice."""
ENDLESS_SECONDS = 1.5
"""But a failure that keeps coming for this long is a loop with no pauses."""
ENDLESS_FLOOD_SECONDS = 15.0
SETTLE_SECONDS = 0.05
QUIET_SECONDS = 1.0

# "ok  example.com/pkg", "PASS src/a.test.js"
PASSING_PART = pattern(r"\s{0,8}(?:ok|PASS)\s{1,8}(\S{0,200}[./]\S{1,200})")


class RunOutput:
    """The output of one run of a check, as far as it has come."""

    def __init__(self) -> None:
        self.began_at = 0.0
        self.failed_at = 0.0
        """When its latest failing line came."""
        self.kinds: set[Kind] = set()
        self.last_kind = Kind.PLAIN
        self.tests_run = 0
        self.failures: Recent[str, int] = Recent(MOST_FAILURES)
        """For each failing line, how many tests had failed when it last came."""
        self.reported: frozenset[str] = frozenset()
        self._tests = 0
        self._lead_ins: Recent[str, None] = Recent()
        self._lead_in: deque[Line] = deque(maxlen=LEAD_IN_LINES)
        self._lines: deque[Line] = deque(maxlen=MOST_LINES)
        self._passages: Recent[int, None] = Recent(MOST_FAILURES)
        self._is_new_round = False
        self._recapped: Recent[str, None] | None = None
        """The failing lines since a recap began."""

    @property
    def is_summed_up(self) -> bool:
        return Kind.SUMMARY in self.kinds

    @property
    def has_only_errors(self) -> bool:
        """Nothing in it comes from a test runner or a build tool."""
        return self.kinds == {Kind.ERROR}

    def add(self, line: Line, at: float) -> None:
        if not line.fails:
            self._lead_in.append(line)
            self._is_new_round |= line.kind is Kind.ROUND
            if line.kind is Kind.RECAP:
                self._recapped = Recent(MOST_FAILURES)
            return
        if line.identity not in self.failures:
            self._take_news(line)
        if self._recapped is not None:
            self._recapped[line.identity] = None
        self._keep(line)
        self._lead_in.clear()
        self._is_new_round = False
        self.failures[line.identity] = self._tests
        self.began_at = self.began_at or at
        self.failed_at = at
        self.last_kind = line.kind

    def comes_round_again(self, line: Line) -> bool:
        """Within one run, an error recurs too: once for each failing test, or for each file that includes a header."""
        if line.identity not in self.failures:
            return False
        if self._recapped is not None:
            return line.kind is Kind.TEST and line.identity in self._recapped
        if line.kind is Kind.TEST:
            return True
        if self.failures[line.identity] != self._tests:
            return False
        return line.kind is not Kind.ERROR or self._is_new_round or self._is_led_into_as_before()

    def successor(self) -> "RunOutput":
        """What has come since the last failing line belongs to the next run."""
        block = RunOutput()
        block._lead_in = self._lead_in
        return block

    def take_output(self) -> str:
        """What has not been reported yet, up to the last failing line."""
        lines, self.reported = list(self._lines), frozenset(self.failures)
        self._lines.clear()
        self._passages.clear()
        failing = [line for line in lines if line.fails]
        # Where no known error is named, the core goes by the last lines, and a count of attempts would change them.
        speaks_for_itself = self.kinds <= {Kind.EPILOGUE, Kind.SUMMARY} and any(map(_names_a_check, failing))
        return "\n".join(line.text for line in (failing if speaks_for_itself else lines))

    def _keep(self, line: Line) -> None:
        """Runs too quick to tell apart share a block. If all were kept, fewer of them would look like fewer errors."""
        passage = [*self._lead_in, line]
        key = hash(without_noise("\n".join(each.text for each in passage if each.kind is not Kind.ROUND)))
        if line.kind is not Kind.ERROR or key not in self._passages:
            self._passages[key] = None
            self._lines += passage

    def _take_news(self, line: Line) -> None:
        self._tests += line.kind is Kind.TEST
        self.kinds.add(line.kind)
        self.tests_run = max(self.tests_run, line.tests_run)
        self._lead_ins.update(dict.fromkeys(self._last_lead_ins()))

    def _is_led_into_as_before(self) -> bool:
        """A complaint that follows each new step of a build is no rerun."""
        lead_ins = self._last_lead_ins()
        is_familiar = not lead_ins or any(each in self._lead_ins for each in lead_ins)
        self._lead_ins.update(dict.fromkeys(lead_ins))
        return is_familiar

    def _last_lead_ins(self) -> list[str]:
        count = min(len(self._lead_in), TELLING_LEAD_IN_LINES)
        return [without_numbers(self._lead_in[-back].text) for back in range(1, count + 1)]


def _names_a_check(line: Line) -> bool:
    words = line.text.split()
    return len(words) > 1 and words[0].startswith("FAIL") and not words[1].startswith("(")


class ServiceWait:
    """Tells a script that waits for a service to come up from one that is stuck on it."""

    def __init__(self) -> None:
        self._began_at = self._refused_at = -math.inf

    def is_waiting(self, errors: str, at: float) -> bool:
        """A hold would stop the service too. Refusals that are far apart are attempts, with work between them."""
        if not NOT_UP_YET.search(errors):
            return False
        previous, self._refused_at = self._refused_at, at
        if at - previous > LONGEST_GAP_SECONDS:
            self._began_at = at
            return False
        return at - self._began_at < PATIENCE_SECONDS


@dataclass(frozen=True, slots=True)
class Batch:
    """The lines that were finished between two reads."""

    texts: list[str]
    began_at: float
    ended_at: float
    floods: bool = False
    """More came than could be read."""


@dataclass(frozen=True, slots=True)
class ProgramRun:
    output: str
    passed: bool = False


@dataclass(frozen=True, slots=True)
class UserRequest:
    """What the user asked of the program."""

    text: str


class OutputReader(Protocol):
    """Finds runs and prompts in a program's output."""

    def read(self, batch: Batch) -> list[ProgramRun | UserRequest]: ...

    @property
    def due_at(self) -> float | None:
        """When to read again even if nothing more is printed."""

    def start_over(self) -> None:
        """What came so far was another run, and is not to be judged."""


class RunReader:
    """Finds the runs in an unknown program's output, and gives each failing or newly passing one once."""

    def __init__(self) -> None:
        self._block = RunOutput()
        self._last_failures: frozenset[str] = frozenset()
        self._failing: RunOutput | None = None
        """The latest run that was reported, until its check passes."""
        self._passes: Recent[str, None] = Recent()
        self._serving = False
        self._polling = ServiceWait()

    def read(self, batch: Batch) -> list[ProgramRun | UserRequest]:
        lines = read_lines(batch.texts)
        # Some runners count what passed before they count what failed.
        last_failure = max((index for index, line in enumerate(lines) if line.fails), default=-1)
        runs: list[ProgramRun | UserRequest] = []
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
        self._block = RunOutput()

    def finish(self) -> list[ProgramRun]:
        """The program has ended, so its last run is whole."""
        return list(self._close())

    def _take(self, line: Line, batch: Batch) -> Iterator[ProgramRun]:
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

    def _close(self, reruns: str = "") -> Iterator[ProgramRun]:
        """A failure that seemed to continue a reported run was a run of its own, if it is what comes again."""
        block = self._block
        was_missed = reruns in block.failures and reruns not in block.reported and not block.is_summed_up
        if was_missed or (block.failures and not block.reported):
            yield from self._report()
        self._last_failures = frozenset(block.failures)
        self._block = block.successor()

    def _report(self) -> Iterator[ProgramRun]:
        """A server's errors are its answers to requests, not attempts of its own."""
        block = self._block
        output = block.take_output()
        if block.has_only_errors and (self._serving or self._polling.is_waiting(output, block.failed_at)):
            return
        self._failing = block
        yield ProgramRun(output)

    def _take_pass(self, line: Line, batch: Batch) -> Iterator[ProgramRun]:
        block, text = self._block, without_noise(line.text)
        failing = block if block.failures else self._failing
        if failing and batch.ended_at > failing.failed_at and _is_same_check(line, failing, text in self._passes):
            yield from self._close()
            if self._failing:
                yield ProgramRun(line.text, passed=True)
            self._failing = None
        self._passes[text] = None


def _is_same_check(passing: Line, failing: RunOutput, has_passed_before: bool) -> bool:
    """Another suite that passes between two runs of the failing one clears nothing."""
    if part := PASSING_PART.match(passing.text):
        return any(part[1] in failure for failure in failing.failures)
    if not (passing.tests_run and failing.tests_run) or passing.tests_run == failing.tests_run:
        return True
    return passing.tests_run > failing.tests_run and not has_passed_before
