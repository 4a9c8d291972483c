"""What a rule is. Subclass `Rule`, override the methods that matter to it, and list it in `registry.py`."""

from collections.abc import Iterable
from enum import StrEnum
from typing import ClassVar, Protocol

from supervisor.core.events import CallRequest, Command, Event
from supervisor.core.limits import Limits
from supervisor.core.reading.ledger import Ledger
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.status import Status
from supervisor.core.verdicts import CommandRejected, Hold, Release, Report, Verdict


class Ending(StrEnum):
    """How a hold ended. The value is the summary of its `Release`."""

    DIRECTION = "direction"
    KEEP_GOING = "keep going"
    IGNORE = "failure ignored"
    INTERN_OFF = "intern mode off"
    ANSWER = "library answer"


class Scene(Protocol):
    """What a rule may know of the actor whose event it is looking at."""

    @property
    def actor(self) -> str: ...

    @property
    def goal(self) -> str: ...

    @property
    def intern_mode(self) -> bool: ...

    @property
    def ledger(self) -> Ledger: ...

    def report(self, rule: str, failing: str = "", options: tuple[str, ...] = ()) -> Report:
        """A stuck report from the evidence. Without `failing`, it is about the failure that has come most often."""


class Rule:
    """A rule answers with `Nudge`, `Hold`, `DenyCall` or `Remark`.

    The judge fills in each verdict's `actor`, and its `step` where that is 0. It takes the first `Hold` in the
    registry's order, and drops any that comes while the agent is held.
    """

    name: ClassVar[str]
    """Stable, since it is in JSON: lower case with dashes."""
    per_actor: ClassVar[bool] = False
    """Each actor gets an instance of its own, which ends with it. Otherwise one instance serves the session."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def on_event(self, event: Event, scene: Scene) -> Iterable[Verdict]:
        """Every event ahead of `on_turn` and `on_request`, but for `Usage` and the commands about a hold."""
        return ()

    def on_turn(self, turn: ReadTurn, scene: Scene) -> Iterable[Verdict]:
        return ()

    def on_request(self, request: CallRequest, scene: Scene) -> Iterable[Verdict]:
        """A call is about to run. One that was asked for during a hold comes here when it is let through."""
        return ()

    def on_direction(self) -> None:
        """The user gave direction, held or not. Acknowledgements do not get here."""

    def on_question(self) -> None:
        """The user broke into the work with a question that proposes nothing."""
        self.on_direction()

    def on_keep_going(self) -> None:
        """The user has read a stuck report on this actor, from whichever rule, and waved it on."""

    def decide(self, command: Command, hold: Hold) -> Release | CommandRejected | None:
        """A `Direction`, `KeepGoing`, `IgnoreFailure` or `LibraryAnswer` for this rule's hold. None: as usual."""
        return None

    def on_release(self, hold: Hold, ending: Ending) -> None:
        """This rule's hold has ended. When only observing, each hold ends at once with `KEEP_GOING`."""

    def contribute(self, status: Status) -> Status:
        """The status with this rule's part filled in."""
        return status
