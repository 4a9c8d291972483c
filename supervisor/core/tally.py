"""The session's running totals."""

from collections import deque

from supervisor.core.events import MAIN, Event, Stop, Turn, Usage
from supervisor.core.recent import Recent
from supervisor.core.verdicts import TurnKind


class Tally:
    def __init__(self) -> None:
        self.steps = 0
        self.turns = 0
        self.tokens = 0
        self.mid_work = False
        """The main agent's last reply called a tool."""
        self.recent_turns: deque[TurnKind] = deque(maxlen=60)
        self._usages: Recent[str, int] = Recent(1000)

    def _add_usage(self, usage: Usage) -> None:
        self.tokens += usage.tokens - self._usages.get(usage.message_id, 0)
        if usage.message_id:
            self._usages[usage.message_id] = usage.tokens

    def add(self, event: Event) -> list[int]:
        """The number of each of a turn's steps. A subagent's steps go by the main agent's last."""
        if isinstance(event, Usage):
            self._add_usage(event)
        elif isinstance(event, (Turn, Stop)):
            self.turns += 1
            self.mid_work = isinstance(event, Turn) if event.actor == MAIN else self.mid_work
        if not isinstance(event, Turn):
            return []
        if event.actor != MAIN:
            return [self.steps] * len(event.steps)
        numbers = []
        for step in event.steps:
            self.steps += not step.continues
            numbers.append(self.steps)
        return numbers
