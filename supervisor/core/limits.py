"""Every number and switch of the rules. Each class is a table of the settings files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


def setting(default: T, description: str, **bounds: int) -> T:
    """A documented field. pydantic reads `description`, `ge` and `le` from the metadata."""
    return field(default_factory=lambda: default, metadata={"description": description, **bounds})


@dataclass(frozen=True)
class InternLimits:
    enabled: bool = setting(True, "Start with intern mode on.")
    max_turns: int = setting(12, "Hold after this many turns without progress.", ge=1)
    warn_at: int = setting(8, "Show amber from this many turns without progress.", ge=1)
    neutral_turns: int = setting(100_000, "Turns of new information in a row before they count as stalled.", ge=0)


@dataclass(frozen=True)
class LoopLimits:
    nudge_at: int = setting(3, "Nudge at this many attempts with one failure, or repeats of one call.", ge=2)
    hold_at: int = setting(4, "Hold at this many attempts with one failure, or repeats of one call.", ge=2)
    window: int = setting(12, "Turns within which identical calls count as repeats.", ge=2, le=1000)
    forget_after: int = setting(20, "Turns after which an unseen failure is forgotten.", ge=1, le=1000)
    streak_nudge_at: int = setting(5, "Nudge after this many turns in which everything fails or does nothing.", ge=2)
    streak_hold_at: int = setting(6, "Hold after this many turns in which everything fails or does nothing.", ge=2)
    spawn_nudge_at: int = setting(10, "Nudge after this many rounds of subagents with no work landed.", ge=2)
    spawn_hold_at: int = setting(12, "Hold after this many rounds of subagents with no work landed.", ge=2, le=1000)
    exempt_commands: tuple[str, ...] = setting((), "Shell-style patterns of commands that never count as a loop.")


@dataclass(frozen=True)
class ImpasseLimits:
    lookback: int = setting(10, "Turns that the impasse score looks at.", ge=3, le=1000)
    alert_at: int = setting(50, "Score from which the status is IMPASSE and you are alerted.", ge=1, le=100)
    escalate_at: int = setting(80, "Score from which the recommendation is ESCALATE_TO_USER.", ge=1, le=100)
    hold_above: int = setting(90, "Score above which the agent is held.", ge=1, le=100)


@dataclass(frozen=True)
class LibraryLimits:
    enabled: bool = setting(True, "Ask before a package that the project does not declare is installed.")
    allow: tuple[str, ...] = setting((), "Package names, or shell-style patterns, that need no approval.")


@dataclass(frozen=True)
class RetryGateLimits:
    enabled: bool = setting(True, "Point the agent at the documentation after failures of one category.")
    max_retries: int = setting(3, "Consecutive failures in a category at which the gate fails.", ge=1)
    auto_classify: bool = setting(True, "Sort failures into categories; otherwise all are `general`.")
    doc_sources: Mapping[str, str] = setting({}, "Documentation URL by category.")


@dataclass(frozen=True)
class TaskLimits:
    hold_at: int = setting(3, "Hold when one task is selected this many times running with no progress.", ge=2)
    alarm_at: int = setting(5, "Raise an alarm at this many selections running, progress or not.", ge=2)


@dataclass(frozen=True)
class BudgetLimits:
    max_cost: float = setting(0.0, "Hold once this many dollars are spent; 0 is off.", ge=0, le=1_000_000)
    max_cost_without_progress: float = setting(
        0.0, "Hold once this many dollars are spent since the last progress or message; 0 is off.", ge=0, le=1_000_000
    )
    max_minutes: float = setting(0.0, "Hold once the agent has worked this long; 0 is off.", ge=0, le=1_000_000)

    @property
    def limits_cost(self) -> bool:
        return bool(self.max_cost or self.max_cost_without_progress)


@dataclass(frozen=True)
class Limits:
    observe: bool = setting(False, "Show what would happen, but never nudge or hold.")
    strict: bool = setting(False, "Count neutral turns as stalled.")
    prices: Mapping[str, Mapping[str, float]] = setting({}, "Dollars for a million tokens, by model.")
    intern: InternLimits = field(default_factory=InternLimits)
    loop: LoopLimits = field(default_factory=LoopLimits)
    impasse: ImpasseLimits = field(default_factory=ImpasseLimits)
    library: LibraryLimits = field(default_factory=LibraryLimits)
    retry_gate: RetryGateLimits = field(default_factory=RetryGateLimits)
    tasks: TaskLimits = field(default_factory=TaskLimits)
    budget: BudgetLimits = field(default_factory=BudgetLimits)
    rule_settings: Mapping[str, int] = field(default_factory=dict)
    """The values, by dotted key, of the settings that rules declare in their own files."""
