"""Stops a held agent's own process for as long as no waiting hook holds it.

A hook that waits holds only what comes after it. An agent that has just passed our hook can still start that tool once
a slower hook of the user's is done, and it retries a failed model request with no hook in between.
"""

import asyncio
from collections.abc import Callable, Collection
from pathlib import Path

from supervisor.agents.freezer import Freezer, Member, ProcessTree

LOOK_SECONDS = 0.05


class OwnProcesses(ProcessTree):
    """The processes that run the agent's loop. The tools and hooks that they have started are left to finish."""

    def __init__(self, pid: int, session_id: str | None, pids: Collection[int]) -> None:
        super().__init__(pid, session_id)
        self._pids = pids

    def members(self) -> list[Member]:
        return [member for member in super().members() if member.pid in self._pids]


class ProcessStopper:
    """Between `start` and `end`, keeps the processes stopped exactly while `must_stop` says so."""

    def __init__(self, processes: OwnProcesses, record: Path, must_stop: Callable[[], bool]) -> None:
        self.has_stopped_it = False
        self._freezer = Freezer(processes, record)
        self._must_stop = must_stop
        self._watch: asyncio.Task[None] | None = None

    def start(self) -> None:
        """The first look comes once the hook that caused the hold has begun to wait."""
        self._watch = self._watch or asyncio.create_task(self._keep_looking())

    def end(self) -> None:
        if self._watch:
            self._watch.cancel()
        self._watch = None
        self.let_run()

    def let_run(self) -> None:
        if self.has_stopped_it:
            self.has_stopped_it = False
            self._freezer.thaw()

    async def _keep_looking(self) -> None:
        while True:
            if not self._must_stop():
                self.let_run()
            elif not self.has_stopped_it:
                self.has_stopped_it = True
                self._freezer.freeze()
            await asyncio.sleep(LOOK_SECONDS)
