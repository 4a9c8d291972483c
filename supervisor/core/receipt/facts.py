"""The receipt: the facts of a task, with no judgement of them. None always means that something is not known."""

from enum import StrEnum

from supervisor.core.patterns import pattern
from supervisor.core.records import record
from supervisor.core.verdicts import Flag

# The gap in "It is done. Shall I push?"
SENTENCE_END = pattern(r"(?<=[.!])\s+(?=[A-Z*])|(?<=[\u3002\uff01])")


class CheckKind(StrEnum):
    TESTS = "tests"
    BUILD = "build"
    LINT = "lint"
    TYPES = "types"
    SEVERAL = "several"
    """It is a task such as `make check`, which may run any of these."""


class CheckResult(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


@record
class CheckRun:
    """The last run of one check whose result could be seen."""

    command: str
    kind: CheckKind
    result: CheckResult
    detail: str = ""
    """This gives its own counts, as in "48 passed" or "3 errors"."""
    edits_since: int | None = 0
    """Files were edited this many times after it ran."""
    name: str = ""
    """This is the program, for where the command has no room: "pytest", "npm test"."""
    is_earlier: bool = False
    """It ran before the user's last message."""
    may_have_more_edits: bool = False
    """Nobody watched the disk, and a command that writes files ran after it."""
    edited: tuple[str, ...] = ()
    """These are the files that were edited since, if they are few."""
    was_rerun: bool = False
    """It failed, and how a later run of it ended is not known."""

    @property
    def is_green_and_fresh(self) -> bool:
        return self.result is CheckResult.PASSED and self.edits_since == 0


@record
class ChangedFile:
    path: str
    added: int | None = None
    removed: int | None = None
    is_unsure: bool = False
    """It changed while a command of the agent's ran, and someone else may have changed it."""
    was_rewound: bool = False


@record
class Receipt:
    """What happened since the user's last message, or in a whole session."""

    request: str = ""
    files: tuple[ChangedFile, ...] | None = ()
    files_are_partial: bool = False
    """Nobody watched the disk, and a command ran that may have changed other files."""
    commits: tuple[str, ...] = ()
    """Each is a commit's subject."""
    commits_are_partial: bool = False
    """Another commit was tried, and nothing shows whether it was made."""
    checks: tuple[CheckRun, ...] = ()
    """The latest comes last."""
    unread_checks: tuple[str, ...] = ()
    """These commands ran a check, and how it ended could not be read from the output or the exit status."""
    changed_tests: tuple[str, ...] = ()
    """Each says what was done to a test, as in "test_expire skipped"."""
    dependencies: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    running: tuple[str, ...] = ()
    """These commands were left running, and were not seen to end."""
    running_is_unsure: bool = False
    """The agent did not list them at its stop, so they may have ended unseen."""
    cost_usd: float | None = None
    cost_is_partial: bool = False
    seconds: float | None = None
    last_words: str = ""
    error: str = ""
    """The agent stopped on this error of its model's service."""
    sees_calls: bool = True
    """Without this, as under `supervise run`, nothing is known of commits, checks and tests."""

    @property
    def question(self) -> str:
        """Gives the question that the agent's last words end with, if they do."""
        last_line = self.last_words.rstrip().rpartition("\n")[2].strip(" *_>-")
        return SENTENCE_END.split(last_line)[-1].strip(" *_") if last_line.endswith(("?", "\uff1f")) else ""

    @property
    def failed_checks(self) -> tuple[CheckRun, ...]:
        return tuple(check for check in self.checks if check.result is CheckResult.FAILED)

    @property
    def is_green_and_fresh(self) -> bool:
        """Says whether there are checks, and each is known to have passed after the last edit."""
        return bool(self.checks) and not self.unread_checks and all(check.is_green_and_fresh for check in self.checks)


NO_RECEIPT = Receipt(files=None, sees_calls=False)
"""This stands where no facts were collected."""
