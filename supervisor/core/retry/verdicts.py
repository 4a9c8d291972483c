"""What the live gate tells whoever keeps `.rigour/state.json`."""

from dataclasses import dataclass

from supervisor.core.verdicts import Verdict


@dataclass(frozen=True, slots=True)
class CategoryFailed(Verdict):
    category: str
    error: str


@dataclass(frozen=True, slots=True)
class CategoryCleared(Verdict):
    category: str
