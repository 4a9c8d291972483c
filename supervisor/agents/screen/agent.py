"""Follows a program that has no hooks."""

from collections.abc import Sequence
from pathlib import Path

from supervisor.agents.base import Activity, Agent, Launch


class ScreenAgent(Agent):
    name = "run"
    program = ""
    mode = "screen only: sees less"
    reads_output = True

    def is_headless(self, args: Sequence[str]) -> bool:
        return False

    def prepare(self, launch: Launch, folder: Path) -> Launch:
        self.name = Path(launch.argv[0]).name
        return launch

    async def follow(self) -> None:
        self.host.set_activity(Activity.WORKING)

    def nudge(self, message: str, actor: str) -> None: ...

    def hold(self) -> None: ...

    async def deliver(self, words: str, actor: str) -> None: ...

    def release(self) -> None: ...
