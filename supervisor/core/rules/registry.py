"""Every rule, in the order in which their holds take precedence."""

from supervisor.core.rules.base import Rule
from supervisor.core.rules.stuck import STUCK_RULES

RULES: tuple[type[Rule], ...] = (*STUCK_RULES,)
