"""The output of one run of a check, as far as it has come."""

from collections import deque

from supervisor.agents.screen.lines import Kind, Line
from supervisor.core.reading.noise import without_noise, without_numbers
from supervisor.core.recent import Recent

LEAD_IN_LINES = 30
TELLING_LEAD_IN_LINES = 3
MOST_LINES = 2000
MOST_FAILURES = 2000


class Block:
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
        self.began_at, self.failed_at, self.last_kind = self.began_at or at, at, line.kind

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

    def successor(self) -> "Block":
        """What has come since the last failing line belongs to the next run."""
        block = Block()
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
