"""Names the signs of failure and the exemptions.

Each shows in a turn's evidence, and the accuracy benchmark switches each off to see what it earns.
"""

from collections.abc import Collection
from enum import StrEnum


class Sign(StrEnum):
    """Says how a failure shows."""

    ERROR_FLAG = "error-flag"
    PRINTED_ERROR = "printed-error"
    """The command exited 0, as it does behind `| tail`."""
    HTTP_STATUS = "http-status"
    LOGGED_ERROR = "logged-error"
    """It was read from a log, a saved output or CI."""
    REFUSED_CALL = "refused-call"


class Exemption(StrEnum):
    """Names a reason not to count something that looks like a loop."""

    ONE_BATCH = "one-batch"
    """Calls that were issued together are one attempt."""
    SECOND_LOOK = "second-look"
    """Running a check another way with nothing changed, to read its error, is no attempt, up to three times."""
    SIDE_TOOL = "side-tool"
    """A program lacks a key, a login or an install, and the agent has gone on with its work."""
    ANSWERED_BEFORE = "answered-before"
    """An address that has answered one request refuses another, as it should for a user with no access."""
    DIFFERENT_ERROR = "different-error"
    """A test that fails with another error has a count of its own."""
    FEWER_FAILURES = "fewer-failures"
    """The failing set has shrunk to a new low."""
    GETS_FURTHER = "gets-further"
    """It fails at a later line of a file that was not edited, or in another file after an edit to the first."""
    OTHER_REVISION = "other-revision"
    """A failure in a revision not tried before is a finding, as in a bisection."""
    RED_FROM_THE_START = "red-from-the-start"
    """It failed before the first edit, and other checks are gaining ground."""
    CHECKER = "checker"
    """Changing errors from a test runner, a compiler, a linter or a merge are ordinary work."""
    WAITING = "timed-wait"
    """Waiting is judged by the clock, not by repetition."""
    SCHEDULED = "scheduled"
    """The agent was idle until a timer or a notification woke it."""
    ROUTINE = "routine"
    """Something new was done since the same call was last made."""
    COUNTING = "counting"
    """The numbers in the answer move steadily one way."""


class Switches:
    """Knows which names are switched off, and notes the exemptions that applied."""

    def __init__(self, off: Collection[str] = ()) -> None:
        self.off = off
        self._applied: dict[Exemption, None] = {}

    def exempt(self, exemption: Exemption, condition: object) -> bool:
        """Says whether the condition holds and the exemption is switched on, and if so notes it as evidence."""
        if not condition or exemption in self.off:
            return False
        self._applied[exemption] = None
        return True

    def take_applied(self) -> tuple[Exemption, ...]:
        """Gives the exemptions that have applied since the last call."""
        applied = tuple(self._applied)
        self._applied.clear()
        return applied
