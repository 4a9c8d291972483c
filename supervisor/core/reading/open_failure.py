"""A failure that has come and has not cleared."""

from dataclasses import dataclass, field

from supervisor.core.patterns import pattern
from supervisor.core.reading.checks import Check
from supervisor.core.reading.failure import Failure
from supervisor.core.reading.labels import label_of
from supervisor.core.reading.locations import diagnosed_file
from supervisor.core.reading.noise import fingerprint
from supervisor.core.reading.step import Activity, ReadStep
from supervisor.core.text import plain_name

EXCLUDING = ("not ", "deselect", "--ignore", "skip")
# "KeyError: 'id'". A name that says only that the code is broken is left out.
EXCEPTION = pattern(r"(?:\w{1,60}\.){0,8}(?!Syntax|Indentation|Tab|Name|UnboundLocal)(\w{1,60}(?:Error|Exception))\b")


@dataclass(slots=True)
class OpenFailure:
    mark: str
    failure: Failure
    """As it last came."""
    first_turn: int
    predates_edits: bool
    in_first_run: bool
    """It failed the first time that any test ran, so it may always have."""
    last_turn: int = 0
    previous_turn: int = 0
    """When it came before that, or 0 if the count has started again since."""
    fixed_turn: int = 0
    count: int = 0
    """Turns in which it came."""
    label: str = ""
    """Of the call that it last came from."""
    call: int = 0
    checks: list[tuple[Check, ...]] = field(default_factory=list)
    showing: bool = True
    """It was there when its check last ran."""
    retried: bool = False
    """It survived a change or a retry. Running it a second way is only a closer look."""
    returns: int = 0
    """How often it went away and came back."""
    same_line: bool = True
    line: str = ""
    """Its error, from the last run that showed one."""
    exceptions: frozenset[str] = frozenset()
    """The kinds that a test has failed with."""
    sources: tuple[str, ...] = ()
    """The files that it has pointed at."""

    @property
    def name(self) -> str:
        return self.failure.name_of(self.mark)

    @property
    def plain_name(self) -> str:
        """Safe to put in words for the agent."""
        return plain_name(self.name, "the failing test") if self.failure.tests else "the error"

    @property
    def is_failing_test(self) -> bool:
        return bool(self.failure.tests and self.showing and self.count)

    @property
    def diagnosed_file(self) -> str:
        return "" if self.failure.tests else diagnosed_file(self.line, self.failure.source)

    def see(self, read: ReadStep, failure: Failure, turn: int, last_edit: int) -> None:
        if self._raises_anew(failure) and self.count and last_edit >= self.last_turn:
            self.previous_turn, self.last_turn, self.retried = 0, turn, False
        if failure.source not in self.sources:
            self.sources = (*self.sources[-19:], failure.source)
        if self.last_turn != turn or not self.count:
            is_retry = self.count > 1 or self.call == read.key or last_edit > self.last_turn
            self.retried = self.count > 0 and is_retry and read.activity is not Activity.LOOK
            self.previous_turn = self.last_turn if self.count or self.previous_turn else 0
            self.count, self.last_turn = self.count + 1, turn
        self.returns += not self.showing
        line = failure.line_of(self.mark) or self.line
        if self.same_line and self.line not in ("", line):
            self.same_line = fingerprint(self.line) == fingerprint(line)
        self.failure, self.line, self.showing = failure, line, True
        self.label, self.call = label_of(read.call, 44), read.key
        if read.checks not in self.checks:
            self.checks = [*self.checks[-7:], read.checks]

    def _raises_anew(self, failure: Failure) -> bool:
        """A test that gets as far as another kind of exception has a materially different error."""
        line = failure.line_of(self.mark) if failure.tests else ""
        found = EXCEPTION.match("AssertionError" if line.startswith("assert ") else line)
        if found is None or found[1] in self.exceptions:
            return False
        self.exceptions |= {found[1]}
        return len(self.exceptions) > 1

    def restart(self) -> None:
        self.count = self.previous_turn = 0

    def start_afresh(self) -> None:
        self.restart()
        self.returns, self.retried, self.in_first_run = 0, False, True

    def is_settled_by(self, success: ReadStep) -> bool:
        if edited_file := self.failure.edited_file:
            return success.activity is Activity.EDIT and edited_file in (success.call.path, *success.shell.written)
        if any(check.covers(failed[-1]) for check in success.checks for failed in self.checks):
            return True
        if not (self.failure.tests and success.passed_tests):
            return False
        command, last = success.call.command[:2000], success.checks[-1]
        names_it = self.name.rpartition(".")[2] in command and not any(word in command for word in EXCLUDING)
        return names_it or (last.is_whole and "test" in last.runner and not self._has_other_runner(last))

    def _has_other_runner(self, check: Check) -> bool:
        """`npm run test:unit` says nothing about `npm run test:e2e`."""
        program = check.runner.split()[0]
        return any(failed[-1].runner.startswith(f"{program} ") for failed in self.checks)
