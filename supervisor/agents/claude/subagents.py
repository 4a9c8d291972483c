"""Which subagents are running, and which of them the main agent is waiting for."""

from supervisor.core.events import MAIN, Call, CallKind


class Subagents:
    def __init__(self) -> None:
        self._running: set[str] = set()
        self._open_spawns: set[str] = set()
        self._started_in_a_spawn: list[str] = []

    def __contains__(self, actor: str) -> bool:
        return actor in self._running

    @property
    def in_the_foreground(self) -> list[str]:
        """The main agent hears nothing until these are done."""
        return list(self._started_in_a_spawn) if self._open_spawns else []

    def call_requested(self, call: Call, actor: str) -> None:
        if actor == MAIN and call.kind is CallKind.SPAWN:
            self._open_spawns.add(call.id)

    def call_ended(self, call_id: str) -> None:
        self._open_spawns.discard(call_id)

    def main_moved_on(self) -> None:
        self._open_spawns.clear()
        self._started_in_a_spawn.clear()

    def started(self, actor: str) -> None:
        self._running.add(actor)
        if self._open_spawns:
            self._started_in_a_spawn.append(actor)

    def ended(self, actor: str) -> None:
        self._running.discard(actor)
        self._started_in_a_spawn = [other for other in self._started_in_a_spawn if other != actor]
