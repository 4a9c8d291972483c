"""Whether a step told the actor anything that it had not been told."""

from dataclasses import dataclass

from supervisor.core.events import CallKind
from supervisor.core.reading.noise import without_noise, without_numbers
from supervisor.core.reading.programs import PROCESS_LISTS
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.recent import Recent
from supervisor.core.text import both_ends, same_file

COMPARED_OUTPUT = 16_000
SHORT_OUTPUT = 500
MOST_RANGES = 64


@dataclass(slots=True)
class Result:
    """Noise is removed only when it must be, since most results are never compared."""

    exact: int
    text: str
    lines: int
    is_short: bool
    ignores_numbers: bool
    _essence: int | None = None

    def matches(self, other: "Result") -> bool:
        return self.exact == other.exact or (self.lines == other.lines and self.essence() == other.essence())

    def essence(self) -> int:
        if self._essence is None:
            self._essence = hash(without_numbers(self.text) if self.ignores_numbers else without_noise(self.text))
            self.text = ""
        return self._essence


def result_of(read: ReadStep) -> Result:
    output = read.step.output
    # Whatever was posted gets a new id each time, and so does every process.
    ignores_numbers = read.posts or not read.shell.programs.isdisjoint(PROCESS_LISTS)
    if read.call.kind is CallKind.READ and len(output) > COMPARED_OUTPUT:
        return Result(hash(output), "", 0, False, False, hash(output))
    return Result(
        hash(output),
        both_ends(output, COMPARED_OUTPUT),
        output.count("\n"),
        len(output) < SHORT_OUTPUT,
        ignores_numbers,
    )


class Novelty:
    def __init__(self) -> None:
        self._latest: Recent[int, list[Result]] = Recent(64)
        self._pairs: Recent[tuple[int, int], None] = Recent(1000)
        self._outputs: Recent[int, None] = Recent(1000)
        self._targets: Recent[int, None] = Recent(1000)
        self._changes = 0
        self._covered: Recent[str, list[tuple[int, int]]] = Recent(200)

    def file_changed(self, path: str) -> None:
        """A check that is run again after a change tells something, even by printing the same."""
        self._changes += 1
        self._targets.clear()
        for known in [known for known in self._covered if not path or same_file(known, path)]:
            del self._covered[known]

    def is_new(self, read: ReadStep, result: Result) -> bool:
        is_rerun, done_before = self._remember_call(read.key + self._changes, result)
        covers_more = self._covers_more(read)
        is_run = read.activity is Activity.RUN
        has_new_output = (is_run or read.activity is Activity.USE) and self._has_new_output(result)
        read.prints_news = has_new_output and not done_before and bool(read.step.output.strip())
        is_news = is_run and (self._has_new_target(read) or has_new_output or read.posts)
        is_news |= read.shell.ends_in_search and read.shell.ends_in_aside
        if done_before or read.does_nothing:
            return False
        return is_rerun or (is_news if is_run else covers_more)

    def _remember_call(self, call: int, result: Result) -> tuple[bool, bool]:
        """Whether it was made lately, and whether it has ever had this result."""
        earlier = self._latest.get(call, [])
        others = [other for other in earlier if not other.matches(result)]
        done_before = len(others) < len(earlier) or (call, result.exact) in self._pairs
        self._latest[call], self._pairs[call, result.exact] = [*others[-3:], result], None
        return bool(earlier), done_before

    def _has_new_output(self, result: Result) -> bool:
        output = result.essence() if result.is_short else result.exact
        is_new = output not in self._outputs
        self._outputs[output] = None
        return is_new

    def _has_new_target(self, read: ReadStep) -> bool:
        """The same routine on another file may well print the same."""
        targets = [hash(check) for check in read.checks if not check.inline and hash(check) not in self._targets]
        for target in targets:
            self._targets[target] = None
        return bool(targets)

    def _covers_more(self, read: ReadStep) -> bool:
        page = read.shell.page or _page(read)
        if page is None or read.failure:
            return True
        path, first, last = page
        ranges = self._covered.get(path, [])
        self._covered[path] = _merged([*ranges, (first, last)])[-MOST_RANGES:]
        return not any(start <= first and last <= end for start, end in ranges)


def _page(read: ReadStep) -> tuple[str, int, int] | None:
    call = read.call
    if call.kind is not CallKind.READ or not call.path:
        return None
    shown = read.step.output.count("\n") + 1
    if call.lines is None:
        return call.path, 1, shown
    return call.path, call.lines[0], max(call.lines)


def _merged(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
