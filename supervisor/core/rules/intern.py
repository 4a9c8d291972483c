"""Intern mode: a check-in after so many turns without progress."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from supervisor.core.events import Event, InternSwitch
from supervisor.core.limits import Limits
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.rules.base import Ending, Rule, Scene
from supervisor.core.status import Gauge, Status, fuller
from supervisor.core.text import counted
from supervisor.core.verdicts import Hold, TurnKind, Verdict


class InternMode(Rule):
    name = "intern-mode"
    per_actor = True

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._stalled = 0
        self._patience = 1
        self._edits: deque[tuple[int, int]] = deque(maxlen=64)
        """Each provisional turn that still stands, with the stalled turns before it."""

    @property
    def _count(self) -> int:
        return self._stalled - (self._edits[-1][1] if self._edits else 0)

    @property
    def _limit(self) -> int:
        return self.limits.intern.max_turns * self._patience

    def on_event(self, event: Event, scene: Scene) -> Iterable[Verdict]:
        if isinstance(event, InternSwitch) and event.on:
            self._restart()
        return ()

    def on_turn(self, turn: ReadTurn, scene: Scene) -> Iterable[Verdict]:
        if turn.kind is TurnKind.PROGRESS:
            self._restart()
        elif turn.kind is TurnKind.PROVISIONAL:
            self._edits.append((turn.number, self._stalled))
        elif turn.kind is TurnKind.STALLED:
            self._take_back(turn.refutes_since)
            self._stalled += 1
            if scene.intern_mode and self._count >= self._limit:
                summary = f"{counted(self._count, 'turn')} without progress"
                return [Hold(self.name, summary, scene.report("intern mode"))]
        return ()

    def on_direction(self) -> None:
        self._restart()

    def on_keep_going(self) -> None:
        self._restart(self._patience)

    def on_release(self, hold: Hold, ending: Ending) -> None:
        self._restart(self._patience * 2 if ending is Ending.KEEP_GOING else 1)

    def contribute(self, status: Status) -> Status:
        warn_at = min(self.limits.intern.warn_at * self._patience, self._limit)
        return replace(status, since_progress=fuller(status.since_progress, Gauge(self._count, self._limit, warn_at)))

    def _take_back(self, since: int | None) -> None:
        while since is not None and self._edits and self._edits[-1][0] > since:
            self._edits.pop()
            self._stalled += 1

    def _restart(self, patience: int = 1) -> None:
        self._stalled, self._patience = 0, patience
        self._edits.clear()
