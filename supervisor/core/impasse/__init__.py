"""The impasse score: from 0 to 100, how stuck the last turns look."""

from supervisor.core.impasse.score import ImpasseScore

__all__ = ["ImpasseScore"]
