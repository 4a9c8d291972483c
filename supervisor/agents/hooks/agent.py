"""What holding means for any agent whose hooks can wait."""

import asyncio
from abc import abstractmethod
from pathlib import Path

from supervisor.agents.base import Agent, Launch
from supervisor.agents.hooks.endpoint import Endpoint
from supervisor.agents.hooks.gate import USER_SAYS, Gate, marked
from supervisor.agents.hooks.server import Answer, Payload, UnreadableHookError, serve_hooks
from supervisor.agents.processes import running_shells

POLL_SECONDS = 0.25


def in_the_users_name(words: str) -> str:
    """For words that cannot be typed, and reach the model as a hook's."""
    return USER_SAYS + words


class HookedAgent(Agent):
    endpoint: Endpoint

    def __init__(self) -> None:
        self.gate = Gate()

    def prepare(self, launch: Launch, folder: Path) -> Launch:
        self.endpoint = Endpoint.open(folder)
        return self.add_hooks(launch, folder)

    @abstractmethod
    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        """Makes the launch report to `self.endpoint`."""

    @abstractmethod
    async def answer(self, hook: str, payload: Payload) -> Answer:
        """Tells the host what the hook shows, waits at the gate, and gives the hook's answer."""

    @abstractmethod
    def poll(self) -> None:
        """Looks for what no hook reports, in the log or on the screen."""

    async def follow(self) -> None:
        await asyncio.gather(serve_hooks(self.endpoint, self._answer_whatever_happens), self._keep_polling())

    def nudge(self, message: str, actor: str) -> None:
        self.gate.post(actor, marked(message))

    def hold(self) -> None:
        self.gate.close()

    def release(self) -> None:
        self.gate.open()

    def hold_notes(self) -> tuple[str, ...]:
        return tuple(f"A background shell is still running: {command}" for command in running_shells(self.host.pid))

    async def _answer_whatever_happens(self, hook: str, payload: Payload | UnreadableHookError) -> Answer:
        if isinstance(payload, UnreadableHookError):
            self.host.note(f"A {hook} hook was not judged: {payload}", warning=True)
        else:
            try:
                return await self.answer(hook, payload)
            except Exception as error:
                self.host.degrade("reading hooks", error)
        # What we could not read must not slip through a hold.
        await self.gate.wait()
        return {}

    async def _keep_polling(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                self.poll()
            except Exception as error:
                self.host.degrade("following the agent", error)
