"""Gemini CLI's tool hooks. They name no call, no reply and no subagent, so those are worked out with the log."""

import time
from pathlib import Path

from supervisor.agents.gemini.chat import Chat, call_of
from supervisor.agents.hooks.server import Answer, Payload
from supervisor.agents.hooks.stepwise import StepwiseAgent, with_context
from supervisor.core import events
from supervisor.core.events import MAIN, Call, CallKind, Outcome
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_row, as_text, content_text
from supervisor.transcripts.steps import make_step

MOST_RUNNING = 256


class Calls:
    def __init__(self, agent: StepwiseAgent) -> None:
        self.subagent = ""
        """While the main agent waits for subagents, all that they do counts as this one actor's."""
        self.running: Recent[str, tuple[str, float]] = Recent(MOST_RUNNING)
        """Each call's actor, and when it was let through."""
        self._agent = agent
        self._chat = Chat(Path())
        self._spawns: set[str] = set()
        self._spawned = 0

    def follow_chat(self, payload: Payload) -> None:
        conversation, path = as_text(payload.get("session_id")), Path(as_text(payload.get("transcript_path")))
        if conversation != self._agent.conversation and not self.subagent:
            wants_goal = self._agent.enter(conversation, resumed=payload.get("source") not in ("startup", "clear"))
            self._chat = Chat(path, wants_goal=wants_goal)
        elif path != self._chat.path and not self.subagent:
            self._chat = Chat(path)
        self.read_log()

    def read_log(self) -> None:
        try:
            for event in self._chat.news():
                if isinstance(event, events.Interrupt):
                    self._end_subagent()
                    self._forget_running(MAIN)
                    self._agent.set_mid_turn(False)
                self._agent.tell(event)
            # A subagent that was refused or failed to start gets no AfterTool.
            if self.subagent and self._chat.has_all_results:
                self._end_subagent()
        except Exception as error:
            self._agent.host.degrade("reading the chat log", error)

    async def requested(self, payload: Payload) -> Answer:
        agent, call = self._agent, _call_in(payload)
        actor = self._actor_of(call)
        with agent.gate.standing_at("a stop", actor):
            reason = await agent.gate.pass_to_tool(agent.host, call, actor)
        if reason:
            self._account_for(call, actor)
            agent.host.call_ended(call.id)
            return {"decision": "deny", "reason": f"{reason}\n\n{agent.gate.collect(actor)}".strip()}
        self.running[call.id] = (actor, time.monotonic())
        if call.kind is CallKind.SPAWN and actor == MAIN:
            self._begin_subagent(call, as_text(as_row(payload.get("tool_input")).get("agent_name")))
        return {}

    async def finished(self, payload: Payload) -> Answer:
        agent, call, response = self._agent, _call_in(payload), as_row(payload.get("tool_response"))
        actor, began_at = self.running.pop(call.id, (self._actor_of(call), 0.0))
        # The time that a permission dialog was open is not the call's own.
        seconds = time.monotonic() - began_at if began_at and not agent.asking_permission else 0.0
        agent.set_asking_permission(False)
        outcome = Outcome.ERROR if response.get("error") else Outcome.OK
        step = make_step(call, content_text(response.get("llmContent")), outcome, seconds)
        agent.add_step(step, as_row(payload.get("tool_input")), actor)
        self._account_for(call, actor)
        self._spawns.discard(call.id)
        if not self._spawns:
            self._end_subagent()
        if self._is_last(actor):
            await agent.close_turn(actor)
        with agent.gate.standing_at("a stop", actor):
            await agent.gate.pass_on(actor)
        return with_context("AfterTool", agent.gate.collect(actor))

    async def end_reply(self, actor: str) -> None:
        """The actor is about to call the model, so nothing of its last reply is still running."""
        self._forget_running(actor)
        if actor == MAIN:
            self._add_unreported()
        await self._agent.close_turn(actor)

    def _is_last(self, actor: str) -> bool:
        if actor != MAIN:
            return all(other != actor for other, _ in self.running.values())
        self._add_unreported()
        return self._chat.is_complete

    def _add_unreported(self) -> None:
        for step, arguments in self._chat.unreported():
            self._agent.add_step(step, arguments, MAIN)

    def _actor_of(self, call: Call) -> str:
        return MAIN if not self.subagent or self._chat.chose(call) else self.subagent

    def _account_for(self, call: Call, actor: str) -> None:
        if actor == MAIN:
            self._chat.reported(call)

    def _forget_running(self, actor: str) -> None:
        for call_id in [call_id for call_id, (other, _) in self.running.items() if other == actor]:
            del self.running[call_id]
            self._agent.host.call_ended(call_id)

    def _begin_subagent(self, call: Call, name: str) -> None:
        self._spawns.add(call.id)
        if not self.subagent:
            self._spawned += 1
            self.subagent = f"subagent-{self._spawned}"
            self._agent.tell(events.SubagentStart(name, actor=self.subagent))

    def _end_subagent(self) -> None:
        self._spawns.clear()
        if ended := self.subagent:
            self.subagent = ""
            self._forget_running(ended)
            self._agent.tell(events.SubagentEnd(actor=ended))


def _call_in(payload: Payload) -> Call:
    return call_of(payload.get("tool_name"), payload.get("tool_input"))
