"""Every rule, in the order in which their holds take precedence."""

from supervisor.core.library.rule import LibraryNeeded
from supervisor.core.retry.rule import RetryGate
from supervisor.core.rules.base import Rule
from supervisor.core.rules.stuck import STUCK_RULES
from supervisor.core.tasks.rule import TaskLoop

RULES: tuple[type[Rule], ...] = (LibraryNeeded, *STUCK_RULES, TaskLoop, RetryGate)
