"""What a project's file may set. The agent or a cloned repository can write it, so it can only loosen so far."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from supervisor.core.rules.registry import rule_settings

# What comes before the first wildcard: "types-" in "types-*".
LITERAL_START = re.compile(r"[^*?\[]*")
# A name and not a path: "solarized-dark".
PLAIN_NAME = re.compile(r"[\w-]{1,60}")
# A URL or a path, and not a sentence: "https://wiki.example.com/deploying".
ADDRESS = re.compile(r"[^\s\x00-\x1f\x7f-\x9f]{0,500}")
MIN_LITERAL_START = 3
MAX_PATTERNS = 20


class Trust:
    """Anything goes. `own` is the value that would stand without the project's files."""

    summary = "any value"

    def refuses(self, value: Any, own: Any) -> bool:
        return False

    def loosens(self, value: Any, own: Any) -> bool:
        return False


class UserOnly(Trust):
    summary = "nothing"

    def refuses(self, value: Any, own: Any) -> bool:
        return bool(value != own)


class PlainName(Trust):
    summary = "a name, not a path"

    def refuses(self, value: str, own: str) -> bool:
        return value != own and not PLAIN_NAME.fullmatch(value)


class Addresses(Trust):
    """These reach the agent in our voice."""

    summary = "URLs or paths, without spaces"

    def refuses(self, value: Mapping[str, str], own: Mapping[str, str]) -> bool:
        return not all(ADDRESS.fullmatch(address) for address in value.values())


@dataclass
class Only(Trust):
    safe: bool

    def __post_init__(self) -> None:
        self.summary = f"only {str(self.safe).lower()}"

    def refuses(self, value: bool, own: bool) -> bool:
        return value not in (self.safe, own)


class Switch(Trust):
    def loosens(self, value: bool, own: bool) -> bool:
        return own and not value


@dataclass
class AtMost(Trust):
    ceiling: int

    def __post_init__(self) -> None:
        self.summary = f"at most {self.ceiling}"

    def refuses(self, value: int, own: int) -> bool:
        return value > max(self.ceiling, own)

    def loosens(self, value: int, own: int) -> bool:
        return value > own


@dataclass
class AtLeast(Trust):
    floor: int

    def __post_init__(self) -> None:
        self.summary = f"at least {self.floor}"

    def refuses(self, value: int, own: int) -> bool:
        return value < min(self.floor, own)

    def loosens(self, value: int, own: int) -> bool:
        return value < own


class LowerCeiling(Trust):
    """0 is no ceiling."""

    summary = "a ceiling below your own"

    def refuses(self, value: float, own: float) -> bool:
        return own > 0 and not 0 < value <= own


class Higher(Trust):
    """A limit that never holds, so that raising it switches nothing off."""

    def loosens(self, value: int, own: int) -> bool:
        return value > own


class NarrowPatterns(Trust):
    summary = f"names, and up to {MAX_PATTERNS} patterns that start with {MIN_LITERAL_START} plain characters"

    def refuses(self, value: tuple[str, ...], own: tuple[str, ...]) -> bool:
        added = [pattern for pattern in value if pattern not in own]
        starts = [start for pattern in added if (start := _literal_start(pattern)) != pattern]
        return len(starts) > MAX_PATTERNS or any(len(start.strip()) < MIN_LITERAL_START for start in starts)

    def loosens(self, value: tuple[str, ...], own: tuple[str, ...]) -> bool:
        return not set(value) <= set(own)


def _literal_start(pattern: str) -> str:
    match = LITERAL_START.match(pattern)
    return match[0] if match else ""


PROJECT_TRUST: Mapping[str, Trust] = {
    "observe": Only(False),
    "strict": Switch(),
    "intern.enabled": Only(True),
    "intern.max_turns": AtMost(50),
    "intern.warn_at": Trust(),
    "intern.neutral_turns": AtMost(200),
    "loop.nudge_at": AtMost(10),
    "loop.hold_at": AtMost(10),
    "loop.window": AtLeast(10),
    "loop.forget_after": AtLeast(10),
    "loop.streak_nudge_at": AtMost(20),
    "loop.streak_hold_at": AtMost(20),
    "loop.spawn_nudge_at": AtMost(50),
    "loop.spawn_hold_at": AtMost(50),
    "impasse.lookback": AtLeast(5),
    "impasse.alert_at": AtMost(80),
    "impasse.escalate_at": AtMost(95),
    "impasse.hold_above": AtMost(95),
    "library.enabled": Only(True),
    "library.allow": NarrowPatterns(),
    "retry_gate.enabled": Switch(),
    "retry_gate.max_retries": Higher(),
    "retry_gate.auto_classify": Trust(),
    "retry_gate.doc_sources": Addresses(),
    "tasks.hold_at": AtMost(10),
    "tasks.alarm_at": AtMost(20),
    "budget.max_cost": LowerCeiling(),
    "budget.max_cost_without_progress": LowerCeiling(),
    "budget.max_minutes": LowerCeiling(),
    "ui.theme": PlainName(),
    "alerts.bell": Only(True),
    "alerts.title": Only(True),
    "alerts.desktop": Only(True),
    "alerts.hung_tool_seconds": AtMost(3600),
    "alerts.waiting_seconds": AtMost(3600),
    "headless.on_hold": Trust(),
}


def trust_in(key: str) -> Trust:
    """A setting that is not listed is the user's alone."""
    declared = {setting.key: AtMost(setting.project_max) for setting in rule_settings()}
    return PROJECT_TRUST.get(key) or declared.get(key) or UserOnly()
