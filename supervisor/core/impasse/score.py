"""From signals to a score, a status and a recommendation."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from supervisor.core.limits import ImpasseLimits

FEWEST_TURNS = 3


class ImpasseStatus(StrEnum):
    CLEAR = "CLEAR"
    IMPASSE = "IMPASSE"
    UNKNOWN = "UNKNOWN"


class Recommendation(StrEnum):
    CONTINUE = "CONTINUE"
    PAUSE_AND_REFLECT = "PAUSE_AND_REFLECT"
    ESCALATE_TO_USER = "ESCALATE_TO_USER"


class Signal(NamedTuple):
    points: int
    reason: str


@dataclass(frozen=True, slots=True)
class ImpasseScore:
    score: int = 0
    reasons: tuple[str, ...] = ()
    confidence: float = 0.0
    """How strongly the evidence supports the status, from 0 to 1."""
    status: ImpasseStatus = ImpasseStatus.UNKNOWN
    recommendation: Recommendation = Recommendation.CONTINUE


def score_of(signals: Iterable[Signal], turns: int, limits: ImpasseLimits, held_for: str = "") -> ImpasseScore:
    """`held_for` is what another rule holds, or would hold, the agent for."""
    ranked = sorted((signal for signal in signals if signal.points > 0), key=lambda signal: -signal.points)
    score = min(sum(signal.points for signal in ranked), 100)
    reasons = tuple(signal.reason for signal in ranked)
    if held_for:
        score, reasons = max(score, limits.escalate_at), (held_for, *reasons)
    if score < limits.alert_at:
        seen = min(turns / limits.lookback, 1)
        confidence = 0.5 + 0.45 * (1 - score / limits.alert_at) * (0.5 + seen / 2)
        return ImpasseScore(score, reasons, round(confidence, 2), ImpasseStatus.CLEAR)
    confidence = min(0.6 + (score - limits.alert_at) * 0.01 + 0.05 * (len(reasons) > 1), 0.99)
    advice = Recommendation.ESCALATE_TO_USER if score >= limits.escalate_at else Recommendation.PAUSE_AND_REFLECT
    return ImpasseScore(score, reasons, round(confidence, 2), ImpasseStatus.IMPASSE, advice)
