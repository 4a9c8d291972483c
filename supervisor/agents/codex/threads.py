"""Follows the rollouts of Codex's main thread and its subagents, and keeps track of which of them are at work."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from supervisor.agents.codex.replies import Replies
from supervisor.agents.codex.rollout import Moment, Rollout
from supervisor.agents.hooks.server import Payload
from supervisor.agents.hooks.stepwise import StepwiseAgent
from supervisor.core import events
from supervisor.core.events import MAIN
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_text

MOST_SUBAGENTS = 100
PROMPT_HOOK_SECONDS = 3.0
NOT_ALL_TRUSTED = "a command ran with no hook before it: trust every supervise hook under /hooks in Codex"


class Threads:
    def __init__(self, agent: StepwiseAgent, ended_by_us: Callable[[], bool]) -> None:
        self.subagents: Recent[str, Rollout] = Recent(MOST_SUBAGENTS)
        """Those at work."""
        self._agent = agent
        self._ended_by_us = ended_by_us
        self._main = Rollout(Path(), MAIN)
        self._reading = asyncio.Lock()
        self._prompt_due_until = 0.0

    @property
    def awaits_prompt_hook(self) -> bool:
        """A turn has only just begun. Ending it now would lose its message, and its first hook will hold it."""
        return time.monotonic() < self._prompt_due_until

    def heard_prompt(self) -> None:
        self._prompt_due_until = 0.0

    def actor_of(self, payload: Payload) -> str:
        """Begins to follow the hook's thread if it is a new one."""
        actor, conversation = as_text(payload.get("agent_id")), as_text(payload.get("session_id"))
        path = Path(as_text(payload.get("transcript_path")))
        if actor and actor not in self.subagents:
            self.subagents[actor] = Rollout(path, actor)
            self._agent.tell(events.SubagentStart(as_text(payload.get("agent_type")), actor=actor))
        elif not actor and conversation != self._agent.conversation:
            wants_goal = self._agent.enter(conversation, resumed=payload.get("source") not in ("startup", "clear"))
            self._main = Rollout(path, MAIN, wants_goal=wants_goal)
        return actor

    def replies(self, actor: str) -> Replies:
        return self.subagents.get(actor, self._main).replies

    async def catch_up(self) -> None:
        async with self._reading:
            for actor, rollout in [(MAIN, self._main), *self.subagents.items()]:
                for news in list(rollout.news()):
                    if isinstance(news, Moment):
                        await self._live_through(news, actor)
                    elif isinstance(news, events.Event):
                        self._agent.tell(news)
                    else:
                        self._agent.add_step(*news, actor)

    def end_turn(self, actor: str) -> None:
        if actor != MAIN and actor not in self.subagents:
            return
        for call_id in self.replies(actor).abandon():
            self._agent.host.call_ended(call_id)
        if actor == MAIN:
            self._agent.set_mid_turn(False)
        else:
            del self.subagents[actor]
            self._agent.tell(events.SubagentEnd(actor=actor))

    async def _live_through(self, moment: Moment, actor: str) -> None:
        agent = self._agent
        if moment in (Moment.TURN_BEGAN, Moment.SENT_BACK, Moment.CALL_CHOSEN) and actor == MAIN:
            self._prompt_due_until = time.monotonic() + PROMPT_HOOK_SECONDS if moment is Moment.TURN_BEGAN else 0.0
            agent.set_mid_turn(True)
        if moment is Moment.CALL_CHOSEN and agent.gate.answer_due(actor):
            agent.tell_answer(actor)
        elif moment is Moment.HOOK_MISSED:
            agent.host.warn("trust", NOT_ALL_TRUSTED)
        elif moment is Moment.REPLY_OVER:
            agent.gate.end_reply(actor)
            await agent.close_turn(actor)
        elif moment in (Moment.TURN_OVER, Moment.TURN_ABORTED):
            await agent.close_turn(actor)
            if moment is Moment.TURN_ABORTED and actor == MAIN and not self._ended_by_us():
                agent.tell(events.Interrupt())
            self.end_turn(actor)
