"""Gives an idle agent its next message from elsewhere, as if the user had typed it at the agent's prompt."""

import asyncio

from supervisor.agents.base import Agent
from supervisor.session.reporter import Reporter
from supervisor.session.rewinding import UNDER_WAY, Rewinder
from supervisor.session.state import SessionState
from supervisor.view.snapshot import Reply

NOT_IDLE = "Not sent: the agent is not idle at its prompt."
MOVED_ON = "Not sent: the agent has worked since you last saw it. Read what it did, and send again."
ANOTHER = "Not sent: another message is being typed."


class Replies:
    """Decides whether the agent can take a reply, and has one typed at a time."""

    def __init__(self, agent: Agent, state: SessionState, reporter: Reporter, rewinder: Rewinder) -> None:
        self._agent = agent
        self._state = state
        self._reporter = reporter
        self._rewinder = rewinder
        self._typing = asyncio.Lock()

    @property
    def idle_since(self) -> float | None:
        """Gives the moment since which the agent could take a reply, or None if it cannot now."""
        state = self._state
        if not self._agent.can_reply or state.process.headless or state.is_over or state.hold:
            return None
        return state.activity_since if state.is_at_its_prompt else None

    async def send(self, reply: Reply) -> str | None:
        """Returns once the agent has the words, or else gives the reason why it does not."""
        if self.idle_since is None:
            return NOT_IDLE
        if self.idle_since != reply.idle_since:
            return MOVED_ON
        if self._rewinder.is_busy:
            return UNDER_WAY
        if self._typing.locked():
            return ANOTHER
        async with self._typing:
            problem = await self._agent.reply(reply.text, lambda: self.idle_since == reply.idle_since)
        if not problem:
            self._reporter.note(f"your message came from {reply.source}")
        return problem
