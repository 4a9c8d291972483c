"""Declares every number and switch of the rules. Each class is a table of the settings files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar

T = TypeVar("T")
Prices = Mapping[str, Mapping[str, float]]


class Trust(Enum):
    """Says what a project's own file may do to a setting. `settings/trust.py` enforces it."""

    NOTHING = auto()
    ANYTHING = auto()
    LOOSEN = auto()
    """It may set any value, and the user is told if it raises the number or turns the switch off."""
    RESTORE_DEFAULT = auto()
    LOWER_CEILING = auto()
    PLAIN_NAME = auto()
    ADDRESSES = auto()
    NARROW_PATTERNS = auto()


def setting(default: T, description: str, **terms: Any) -> T:
    """Declares a key of the settings files, which only the user may set unless `terms` say otherwise.

    The terms are the optional fields of `settings.schema.Setting`, such as `ge=1` and `project_max=50`.
    """
    return field(default_factory=lambda: default, metadata={"description": description, **terms})


@dataclass(frozen=True)
class InternLimits:
    enabled: bool = setting(True, "Start with intern mode on.", project=Trust.RESTORE_DEFAULT)
    max_turns: int = setting(12, "Hold after this many turns without progress.", ge=1, project_max=50)
    warn_at: int = setting(8, "Show amber from this many turns without progress.", ge=1, project=Trust.ANYTHING)
    neutral_turns: int = setting(
        100_000, "Turns of new information in a row before they count as stalled.", ge=0, project_max=200
    )


@dataclass(frozen=True)
class LoopLimits:
    nudge_at: int = setting(
        3, "Nudge at this many attempts with one failure, or repeats of one call.", ge=2, project_max=10
    )
    hold_at: int = setting(
        4, "Hold at this many attempts with one failure, or repeats of one call.", ge=2, project_max=10
    )
    window: int = setting(12, "Turns within which identical calls count as repeats.", ge=2, le=1000, project_min=10)
    forget_after: int = setting(20, "Turns after which an unseen failure is forgotten.", ge=1, le=1000, project_min=10)
    streak_nudge_at: int = setting(
        5, "Nudge after this many turns in which everything fails or does nothing.", ge=2, project_max=20
    )
    streak_hold_at: int = setting(
        6, "Hold after this many turns in which everything fails or does nothing.", ge=2, project_max=20
    )
    spawn_nudge_at: int = setting(
        10, "Nudge after this many rounds of subagents with no work landed.", ge=2, project_max=50
    )
    spawn_hold_at: int = setting(
        12, "Hold after this many rounds of subagents with no work landed.", ge=2, le=1000, project_max=50
    )
    exempt_commands: tuple[str, ...] = setting((), "Shell-style patterns of commands that never count as a loop.")
    unchanged_nudge_at: int = setting(
        4, "Nudge when changes leave an answer the same this often.", ge=2, project_max=20
    )
    reworded_nudge_at: int = setting(6, "Nudge when reworded calls get one answer this often.", ge=2, project_max=30)
    target_nudge_at: int = setting(
        4, "Nudge after this many failed tries at one host or program.", ge=2, project_max=20
    )
    target_hold_at: int = setting(6, "Hold after this many failed tries at one host or program.", ge=2, project_max=20)
    nudges_hold_at: int = setting(
        3, "Hold in place of this many nudges with no progress between.", ge=2, project_max=10
    )
    search_nudge_at: int = setting(
        40, "Nudge after this many returns to files with nothing tried.", ge=2, project_max=200
    )


@dataclass(frozen=True)
class ImpasseLimits:
    lookback: int = setting(10, "Turns that the impasse score looks at.", ge=3, le=1000, project_min=5)
    alert_at: int = setting(
        50, "Score from which the status is IMPASSE and you are alerted.", ge=1, le=100, project_max=80
    )
    escalate_at: int = setting(
        80, "Score from which the recommendation is ESCALATE_TO_USER.", ge=1, le=100, project_max=95
    )
    hold_above: int = setting(90, "Score above which the agent is held.", ge=1, le=100, project_max=95)


@dataclass(frozen=True)
class LibraryLimits:
    enabled: bool = setting(
        True, "Ask before a package that the project does not declare is installed.", project=Trust.RESTORE_DEFAULT
    )
    allow: tuple[str, ...] = setting(
        (), "Package names, or shell-style patterns, that need no approval.", project=Trust.NARROW_PATTERNS
    )


@dataclass(frozen=True)
class RetryGateLimits:
    enabled: bool = setting(
        True, "Point the agent at the documentation after failures of one category.", project=Trust.LOOSEN
    )
    max_retries: int = setting(
        3, "Consecutive failures in a category at which the gate fails.", ge=1, project=Trust.LOOSEN
    )
    auto_classify: bool = setting(
        True, "Sort failures into categories; otherwise all are `general`.", project=Trust.ANYTHING
    )
    doc_sources: Mapping[str, str] = setting({}, "Documentation URL by category.", project=Trust.ADDRESSES)


@dataclass(frozen=True)
class TaskLimits:
    hold_at: int = setting(
        3, "Hold when one task is selected this many times running with no progress.", ge=2, project_max=10
    )
    alarm_at: int = setting(5, "Raise an alarm at this many selections running, progress or not.", ge=2, project_max=20)


@dataclass(frozen=True)
class BudgetLimits:
    max_cost: float = setting(
        0.0, "Hold once this many dollars are spent; 0 is off.", ge=0, le=1_000_000, project=Trust.LOWER_CEILING
    )
    max_cost_without_progress: float = setting(
        0.0,
        "Hold once this many dollars are spent since the last progress or message; 0 is off.",
        ge=0,
        le=1_000_000,
        project=Trust.LOWER_CEILING,
    )
    max_minutes: float = setting(
        0.0, "Hold once the agent has worked this long; 0 is off.", ge=0, le=1_000_000, project=Trust.LOWER_CEILING
    )

    @property
    def limits_cost(self) -> bool:
        return bool(self.max_cost or self.max_cost_without_progress)


@dataclass(frozen=True)
class WaitingLimits:
    poll_nudge_at: int = setting(6, "Nudge after this many polls, flat out, with one answer.", ge=2, project_max=40)
    poll_hold_at: int = setting(30, "Hold after this many polls, flat out, with one answer.", ge=2, project_max=100)
    flag_minutes: int = setting(30, "Flag a wait after this many minutes with no change.", ge=1, project_max=240)
    hold_minutes: int = setting(120, "Hold a wait after this many minutes with no change.", ge=1, project_max=480)


@dataclass(frozen=True)
class Limits:
    observe: bool = setting(False, "Show what would happen, but never nudge or hold.", project=Trust.RESTORE_DEFAULT)
    strict: bool = setting(False, "Count neutral turns as stalled.", project=Trust.LOOSEN)
    prices: Prices = setting({}, "Dollars for a million tokens, by model.")
    intern: InternLimits = field(default_factory=InternLimits)
    loop: LoopLimits = field(default_factory=LoopLimits)
    impasse: ImpasseLimits = field(default_factory=ImpasseLimits)
    library: LibraryLimits = field(default_factory=LibraryLimits)
    retry_gate: RetryGateLimits = field(default_factory=RetryGateLimits)
    tasks: TaskLimits = field(default_factory=TaskLimits)
    budget: BudgetLimits = field(default_factory=BudgetLimits)
    waiting: WaitingLimits = field(default_factory=WaitingLimits)
