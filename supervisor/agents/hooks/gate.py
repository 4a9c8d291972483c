"""Where hooks wait while the agent is held, and where words for it wait for a hook."""

import asyncio
from collections.abc import Callable

from supervisor.agents.base import Host
from supervisor.core.events import Call, CallRequest
from supervisor.core.verdicts import DenyCall
from supervisor.transcripts.prompts import OUR_MARK

OVERTAKEN = f"{OUR_MARK} Not run: the user has sent a message since you chose this call. Read it first."
NO_TOOLS = f"{OUR_MARK} Not run: you are held. Answer the question in words, with no tool."
USER_SAYS = f"{OUR_MARK} The user paused you and says:\n\n"


def marked(text: str) -> str:
    """Our words carry a mark, so that they are never read back as evidence."""
    return text if text.startswith(OUR_MARK) else f"{OUR_MARK} {text}"


def is_direction(mail: str) -> bool:
    return USER_SAYS in mail


class Gate:
    def __init__(self) -> None:
        self.closed = False
        self._moved = asyncio.Event()
        self._mail: dict[str, list[str]] = {}
        self._overtaken: set[str] = set()
        self._asked: str | None = None
        self._answer_due = False

    def close(self) -> None:
        self.closed = True
        self._asked, self._answer_due = None, False

    def open(self) -> None:
        self.closed = False
        self._asked, self._answer_due = None, False
        self._wake()

    def allow_one_reply(self, actor: str) -> None:
        self._asked, self._answer_due = actor, False
        self._wake()

    def answer_due(self, actor: str) -> bool:
        """Whether the actor's latest reply is the one that was allowed."""
        return self._asked == actor and self._answer_due

    def post(self, actor: str, text: str) -> None:
        """Keeps text for the actor's next hook that can carry it to the model."""
        if text:
            self._mail.setdefault(actor, []).append(text)

    def collect(self, actor: str) -> str:
        return "\n\n".join(self._mail.pop(actor, ()))

    def drop_nudges(self, actor: str) -> None:
        """The user's words put them out of date. An earlier direction still has to arrive."""
        for text in filter(is_direction, self._mail.pop(actor, ())):
            self.post(actor, text)

    def overtake(self, actor: str) -> None:
        """Refuses the calls that the actor chose before it could know of the user's words."""
        self._overtaken.add(actor)

    def end_reply(self, actor: str) -> None:
        """The actor's calls from here on come from a new reply."""
        self._overtaken.discard(actor)

    async def wait(self) -> None:
        await self._until(lambda: not self.closed)

    async def pass_to_model(self, actor: str) -> str:
        """Waits until the actor may send a model request, and gives the text that must go with it."""
        await self._until(lambda: not self.closed or (self._asked == actor and not self._answer_due))
        self._answer_due = self._answer_due or self._asked == actor
        self.end_reply(actor)
        return self.collect(actor)

    async def pass_to_tool(self, host: Host, call: Call, actor: str) -> str | None:
        """Has the call judged and waits until it may run. Gives the reason if it must not."""
        verdicts = None
        while True:
            await self._until(lambda: not self.closed or self._asked == actor)
            if actor in self._overtaken:
                return OVERTAKEN
            if self._asked == actor:
                return NO_TOOLS
            if verdicts is not None:
                return next((marked(verdict.reason) for verdict in verdicts if isinstance(verdict, DenyCall)), None)
            verdicts = await host.request_call(CallRequest(call, actor=actor))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._moved.wait()

    def _wake(self) -> None:
        moved, self._moved = self._moved, asyncio.Event()
        moved.set()
