"""The core's counters at one moment, for showing."""

from dataclasses import field
from enum import StrEnum

from supervisor.core.events import TaskState
from supervisor.core.limits import ImpasseLimits
from supervisor.core.receipt.facts import NO_RECEIPT, Receipt
from supervisor.core.records import record
from supervisor.core.spend import dollars, working_time
from supervisor.core.verdicts import Flag, Hold, TurnKind

FEWEST_TURNS = 3
"""With fewer, the impasse status is UNKNOWN."""


class ImpasseStatus(StrEnum):
    CLEAR = "CLEAR"
    IMPASSE = "IMPASSE"
    UNKNOWN = "UNKNOWN"


class Recommendation(StrEnum):
    CONTINUE = "CONTINUE"
    PAUSE_AND_REFLECT = "PAUSE_AND_REFLECT"
    ESCALATE_TO_USER = "ESCALATE_TO_USER"


@record
class ImpasseScore:
    """What `supervise check` answers."""

    score: int = 0
    reasons: tuple[str, ...] = ()
    confidence: float = 0.0
    """This says how strongly the evidence supports the status, from 0 to 1."""
    status: ImpasseStatus = ImpasseStatus.UNKNOWN
    recommendation: Recommendation = Recommendation.CONTINUE

    @classmethod
    def of(cls, score: int, reasons: tuple[str, ...], turns: int, limits: ImpasseLimits) -> "ImpasseScore":
        if score < limits.alert_at:
            seen = min(turns / limits.lookback, 1)
            confidence = 0.5 + 0.45 * (1 - score / limits.alert_at) * (0.5 + seen / 2)
            return cls(score, reasons, round(confidence, 2), ImpasseStatus.CLEAR)
        confidence = min(0.6 + (score - limits.alert_at) * 0.01 + 0.05 * (len(reasons) > 1), 0.99)
        advice = Recommendation.ESCALATE_TO_USER if score >= limits.escalate_at else Recommendation.PAUSE_AND_REFLECT
        return cls(score, reasons, round(confidence, 2), ImpasseStatus.IMPASSE, advice)


@record
class Gauge:
    value: int = 0
    limit: int = 0
    warn_at: int = 0
    label: str = ""
    """This says what is being counted, where that varies: a test's name, a category."""


class CeilingKind(StrEnum):
    COST = "cost"
    COST_WITHOUT_PROGRESS = "cost_without_progress"
    TIME = "time"


@record
class Ceiling:
    """One ceiling on spending. Its amounts are in dollars, or for time in seconds."""

    kind: CeilingKind
    used: float
    limit: float
    """With 0 the ceiling is off."""
    earlier: float = 0.0
    """This part of `used` comes from a task's earlier launches."""
    has_restarted: bool = False
    """Its count has started again in this launch."""

    @property
    def is_reached(self) -> bool:
        return 0 < self.limit <= self.used

    @property
    def name(self) -> str:
        return "time" if self.kind is CeilingKind.TIME else "cost"

    @property
    def summary(self) -> str:
        since = " without progress" if self.kind is CeilingKind.COST_WITHOUT_PROGRESS else ""
        return f"{self.name} ceiling reached: {self.amount(self.used)} of {self.amount(self.limit)}{since}"

    def amount(self, value: float) -> str:
        return working_time(value) if self.kind is CeilingKind.TIME else dollars(value)


@record
class TaskStatus:
    name: str
    state: TaskState
    selections: int = 0
    flag: str = ""
    """This says why its "done" is doubted."""


@record
class Status:
    """Where subagents run, each gauge is that of the actor nearest its limit."""

    intern_mode: bool = True
    since_progress: Gauge = Gauge()
    same_failure: Gauge = Gauge()
    retries: Gauge = Gauge()
    impasse_score: int = 0
    impasse_reasons: tuple[str, ...] = ()
    impasse_alert_at: int = 50
    turns: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    """This is at list price, with subagents included. It is None where it is not known."""
    recalled_usd: float = field(default=0.0, compare=False)
    """A resumed conversation spent this part before this launch."""
    unpriced_models: tuple[str, ...] = ()
    """`cost_usd` leaves out the replies of these."""
    uncounted: tuple[str, ...] = ()
    """These name what else it is known to leave out, such as "compactions"."""
    context_tokens: int | None = None
    """This is the size of the main agent's conversation at its last reply."""
    context_limit: int | None = None
    ceilings: tuple[Ceiling, ...] = ()
    subagents: int = 0
    recent_turns: tuple[TurnKind, ...] = ()
    tasks: tuple[TaskStatus, ...] = ()
    task_alarms: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    """These are still true, and the latest is last."""
    hold: Hold | None = None
    asking: bool = False
    """The held agent is giving its one reply."""
    receipt: Receipt = NO_RECEIPT
    """This covers the work since the user's last message."""
    session_receipt: Receipt = NO_RECEIPT
    second_opinion: bool = False
    """The second opinion is turned on."""

    @property
    def cost_is_partial(self) -> bool:
        return bool(self.unpriced_models or self.uncounted)

    @property
    def cost(self) -> str:
        """Gives the cost as it is shown: "$1.20", "$1.20+" or "?"."""
        return dollars(self.cost_usd, self.cost_is_partial)


def fuller(one: Gauge, other: Gauge) -> Gauge:
    """Gives the gauge that is nearer its limit."""
    return other if not one.limit or other.value * one.limit > one.value * other.limit else one
