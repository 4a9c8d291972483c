"""Tells the user of their uncommitted work that one of the agent's commands destroyed. This rule never holds."""

from collections.abc import Iterable
from dataclasses import replace

from supervisor.core.events import Event, LostWork, Rewound
from supervisor.core.limits import Limits
from supervisor.core.rules.base import Rule, RuleContext
from supervisor.core.status import Status
from supervisor.core.text import listed, one_line
from supervisor.core.verdicts import Flag, Verdict

MOST_STANDING = 5


class LostWorkFlag(Rule):
    """Flags each loss that the workspace finds. The flag stands until a rewind has put back all of its files."""

    name = "lost-work"
    per_actor = False
    can_hold = False
    hears = (LostWork, Rewound)

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._standing: list[tuple[set[str], Flag]] = []

    def on_event(self, event: Event, context: RuleContext) -> Iterable[Verdict]:
        if isinstance(event, Rewound) and not event.undo:
            for paths, _ in self._standing:
                paths.difference_update(event.paths)
        if not isinstance(event, LostWork):
            return ()
        names = listed([one_line(path, 60) for path in event.paths], 3)
        summary = f"uncommitted work in {names} is gone. To bring it back: `{event.way_back}`"
        flag = Flag(self.name, summary, event.paths)
        self._standing = [*self._standing, (set(event.paths), flag)][-MOST_STANDING:]
        return [flag]

    def contribute(self, status: Status, context: RuleContext) -> Status:
        flags = tuple(flag for paths, flag in self._standing if paths)
        return replace(status, flags=(*status.flags, *flags)) if flags else status
