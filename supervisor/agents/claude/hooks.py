"""Answers Claude Code's hooks. Every one that comes before a tool or a model request waits at the gate."""

from collections.abc import Sequence
from pathlib import Path

from supervisor.agents.base import Host
from supervisor.agents.claude.authors import Authors
from supervisor.agents.claude.batches import Batches, as_batch_entry, call_in, follow_ups
from supervisor.agents.claude.doing import Doing
from supervisor.agents.claude.plugin import BATCHES_WORK
from supervisor.agents.claude.reading import Reading
from supervisor.agents.claude.voice import Voice
from supervisor.agents.hooks.gate import Gate, is_direction
from supervisor.agents.hooks.server import Answer, Payload, with_context
from supervisor.core import events
from supervisor.core.events import MAIN, Outcome
from supervisor.transcripts.fields import as_id, as_rows, as_text

NO_BATCHES = "this Claude Code is too old to report failed edits or whole turns: run `claude update`"


class Hooks:
    def __init__(self, host: Host, gate: Gate, doing: Doing, reading: Reading, voice: Voice) -> None:
        self._host, self._gate, self._doing, self._reading, self._voice = host, gate, doing, reading, voice
        self._authors = Authors(host)
        self._batches = Batches()
        self._has_batches = False

    async def answer(self, hook: str, payload: Payload) -> Answer:
        actor, turn_id = as_text(payload.get("agent_id")), as_text(payload.get("prompt_id"))
        self._has_batches |= hook in (BATCHES_WORK, "PostToolBatch")
        self._authors.note_schedules(payload)
        if hook in ("PreToolUse", "PostToolBatch", "Stop"):
            self._doing.works(actor, turn_id)
        return await self._answer_to(hook, payload, actor, turn_id)

    async def _answer_to(self, hook: str, payload: Payload, actor: str, turn_id: str) -> Answer:
        match hook:
            case "SessionStart":
                self._session_started(payload)
            case "UserPromptSubmit":
                return await self._prompted(as_text(payload.get("prompt")), turn_id)
            case "PreToolUse":
                return await self._call_requested(payload, actor)
            case "PermissionRequest":
                self._doing.permission_requested(actor)
            case "PostToolUse" | "PostToolUseFailure":
                return await self._call_finished(hook, payload, actor)
            case "PostToolBatch":
                return await self._batch_finished(hook, as_rows(payload.get("tool_calls")), actor)
            case "Stop":
                return await self._stopped(payload)
            case "StopFailure":
                self._tell_reply(payload, MAIN)
                self._doing.turn_ended()
            case "SubagentStart":
                return await self._subagent_started(payload, actor)
            case "SubagentStop" if actor in self._doing.subagents:
                return await self._subagent_stopped(payload, actor)
            case "PreCompact":
                self._host.tell(events.Compaction(actor=actor))
                await self._gate.wait()
        return {}

    def _session_started(self, payload: Payload) -> None:
        source, transcript = as_text(payload.get("source")), Path(as_text(payload.get("transcript_path")))
        if self._reading.transcript == transcript:
            return
        if self._reading.transcript and source != "compact":
            self._host.tell(events.NewConversation())
        resumed = source in ("resume", "fork")
        recalled = self._host.enter_conversation(as_text(payload.get("session_id")), resumed=resumed)
        self._reading.turn_to(transcript, wants_goal=resumed and not recalled)
        self._doing.turn_ended()

    async def _prompted(self, text: str, turn_id: str) -> Answer:
        joins_the_queue = self._doing.is_this_turn(turn_id)
        is_ours = self._voice.recognises(text, starts_a_turn=not joins_the_queue)
        if event := None if is_ours else self._authors.event_for(text):
            self._host.tell(event)
        if joins_the_queue and not isinstance(event, events.MachinePrompt):
            return {}  # The turn's own hooks are the gate.
        self._doing.works(MAIN, turn_id)
        if self._gate.answer_due(MAIN):  # The reply that a question allowed has not been requested yet.
            self._gate.allow_one_reply(MAIN)
        context = await self._gate.pass_to_model(MAIN)
        return with_context("UserPromptSubmit", context, "" if is_ours else self._voice.words_still_queued())

    async def _call_requested(self, payload: Payload, actor: str) -> Answer:
        call = call_in(payload)
        self._batches.requested(call)
        self._host.warn("version", None if self._has_batches else NO_BATCHES)
        if reason := await self._gate.pass_to_tool(self._host, call, actor):
            denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
            return {"hookSpecificOutput": denial}
        self._doing.subagents.call_requested(call, actor)
        return {}

    async def _call_finished(self, hook: str, payload: Payload, actor: str) -> Answer:
        call_id = as_id(payload.get("tool_use_id"))
        self._batches.finished(payload, Outcome.OK if hook == "PostToolUse" else Outcome.ERROR)
        self._host.call_ended(call_id)
        self._doing.subagents.call_ended(call_id)
        return {} if self._has_batches else await self._batch_finished(hook, [as_batch_entry(payload)], actor)

    async def _batch_finished(self, hook: str, entries: Sequence[Payload], actor: str) -> Answer:
        self._doing.permission_settled(actor)
        if actor == MAIN:
            self._doing.subagents.main_moved_on()
            self._reading.expect_a_reply()
        if self._gate.answer_due(actor):
            await self._reading.wait_for(lambda: actor in self._reading.last_prose)
            self._host.tell(events.AgentAnswer(self._reading.last_prose.get(actor, ""), actor=actor))
        elif entries := [entry for entry in entries if self._batches.is_new(entry)]:
            steps = tuple(map(self._batches.step, entries))
            await self._host.finish_turn(events.Turn(steps, actor=actor))
            for event in follow_ups(entries, steps, actor):
                self._host.tell(event)
        return with_context(hook, await self._gate.pass_to_model(actor))

    async def _stopped(self, payload: Payload) -> Answer:
        self._reading.sent_back = False
        self._tell_reply(payload, MAIN)
        if payload.get("stop_hook_active"):
            # A hook has been sending it back to work. Only the transcript says if another's did so again.
            await self._reading.wait_for(lambda: self._reading.sent_back)
        was_held, self._doing.at_stop = self._gate.closed, True
        try:
            context = await self._gate.pass_to_model(MAIN)
        finally:
            self._doing.at_stop = False
        if not self._reading.sent_back and not is_direction(context):
            self._gate.post(MAIN, context)  # A nudge is not worth another turn.
            self._doing.turn_ended()
            return {}
        # Typed words would wait behind the other hook's round, so end that round.
        if was_held and not is_direction(context) and self._voice.words_still_queued():
            return {"continue": False}
        return with_context("Stop", context)

    async def _subagent_started(self, payload: Payload, actor: str) -> Answer:
        self._doing.subagents.started(actor)
        self._reading.add_subagent(actor)
        self._host.tell(events.SubagentStart(as_text(payload.get("agent_type")), actor=actor))
        return with_context("SubagentStart", await self._gate.pass_to_model(actor))

    async def _subagent_stopped(self, payload: Payload, actor: str) -> Answer:
        self._tell_reply(payload, actor)
        if is_direction(context := await self._gate.pass_to_model(actor)):
            return {"decision": "block", "reason": context}
        self._doing.subagent_ended(actor)
        self._reading.drop_subagent(actor)
        return {}

    def _tell_reply(self, payload: Payload, actor: str) -> None:
        answer = events.AgentAnswer(as_text(payload.get("last_assistant_message")), actor=actor)
        self._host.tell(answer if self._gate.answer_due(actor) else events.Stop(actor=actor))
