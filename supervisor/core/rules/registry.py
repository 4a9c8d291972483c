"""Every rule, in the order in which their holds take precedence."""

from functools import cache
from pkgutil import resolve_name

from supervisor.core.rules.base import Rule

# Each is "module:Class", under supervisor.core.
RULES = (
    "rules.budget:Budget",
    "library.rule:LibraryNeeded",
    "rules.repeated_failure:RepeatedFailure",
    "rules.repeated_call:RepeatedCall",
    "rules.repeated_call:UnchangedAnswer",
    "rules.repeated_call:RewordedCall",
    "rules.failing_tries:FailingTarget",
    "rules.failing_tries:FailureStreak",
    "rules.failing_tries:FruitlessProbes",
    "rules.failing_tries:UnheededNudges",
    "rules.circles:Oscillation",
    "rules.circles:Compactions",
    "rules.circles:LongSearch",
    "rules.circles:EndlessSubagents",
    "rules.waiting:Polling",
    "rules.waiting:LongWait",
    "rules.intern_mode:InternMode",
    "tasks.rule:TaskLoop",
    "retry.rule:RetryGate",
    "rules.flags:StillBroken",
    "rules.flags:WeakenedCheck",
    "rules.lost_work:LostWorkFlag",
    "rules.impasse:ImpasseRule",
)


@cache
def all_rules() -> tuple[type[Rule], ...]:
    return tuple(resolve_name(f"supervisor.core.{name}") for name in RULES)
