"""The rules that tell stuck from busy, the most specific first."""

from supervisor.core.rules.base import Rule
from supervisor.core.rules.doom_loop import DoomLoop
from supervisor.core.rules.intern import InternMode
from supervisor.core.rules.spawning import EndlessSubagents

STUCK_RULES: tuple[type[Rule], ...] = (DoomLoop, EndlessSubagents, InternMode)
