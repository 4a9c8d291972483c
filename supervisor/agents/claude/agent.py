"""Follows and holds Claude Code. Every hook before a tool or a model request waits at the gate."""

import asyncio
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from supervisor.agents.base import Launch
from supervisor.agents.claude.batches import Batches, as_batch_entry, call_in, follow_ups
from supervisor.agents.claude.doing import Doing
from supervisor.agents.claude.logs import Logs
from supervisor.agents.claude.plugin import BATCHES_WORK, hooks_seem_off, with_plugins
from supervisor.agents.claude.voice import Voice
from supervisor.agents.hooks.agent import HookedAgent
from supervisor.agents.hooks.server import Answer, Payload
from supervisor.agents.hooks.silence import SilenceWatch
from supervisor.agents.keyboard import eventually
from supervisor.core import events
from supervisor.core.events import MAIN, Outcome
from supervisor.transcripts.fields import as_rows, as_text
from supervisor.transcripts.prompts import prompt_event

TRANSCRIPT_LAG_SECONDS = 1.0
SILENCE_CAUSES = "--bare, --safe-mode, disableAllHooks or managed settings switch them off"
NO_BATCHES = "this Claude Code is too old to report failed edits or whole turns: run `claude update`"


class ClaudeCode(HookedAgent):
    name = "claude-code"
    program = "claude"
    install_hint = "npm install -g @anthropic-ai/claude-code"
    can_ask = True

    def __init__(self) -> None:
        super().__init__()
        self._batches = Batches()
        self._logs: Logs | None = None
        self._subagents: set[str] = set()
        self._has_batches = self._hears_turns = False
        self._sent_back = False
        self._last_prose: dict[str, str] = {}
        self._last_prompt_at: float | None = None

    def is_headless(self, args: Sequence[str]) -> bool:
        return super().is_headless(args) or not {"-p", "--print", "-v"}.isdisjoint(args)

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        self._hooks_seem_off = hooks_seem_off(launch)
        return with_plugins(launch, self.endpoint, folder)

    async def follow(self) -> None:
        self._doing = Doing(self.host, self.gate)
        self._voice = Voice(self.host, self.gate, self._doing, self._queued_messages)
        self._silence = SilenceWatch(self.host, SILENCE_CAUSES)
        try:
            await super().follow()
        finally:
            self._read_logs()
            if self._hooks_seem_off:  # A short run may end before the silence is long enough to notice.
                self._silence.check(time_is_up=True)

    def poll(self) -> None:
        self._read_logs()
        self._doing.look_at_screen()
        if self._silence.waiting and self._doing.sees_prompt():
            self._silence.expect_soon()
        self._silence.check()

    async def deliver(self, words: str, actor: str) -> None:
        await self._voice.say(words, self._listener(actor))

    async def ask(self, words: str, actor: str) -> None:
        listener = self._listener(actor)
        if not self._voice.can_reach(listener):
            self.host.note("The agent cannot be asked while one of its own dialogs is open", warning=True)
            self.host.tell(events.AgentAnswer("", actor=actor))
            return
        await self._voice.say(words, listener)
        self._last_prose.pop(listener, None)
        self.gate.allow_one_reply(listener)

    async def answer(self, hook: str, payload: Payload) -> Answer:
        self._silence.heard()
        self._hears_turns |= hook != "SessionStart"
        self._read_logs()
        actor = as_text(payload.get("agent_id"))
        self._has_batches |= hook in (BATCHES_WORK, "PostToolBatch")
        match hook:
            case "SessionStart":
                self._session_started(payload)
            case "UserPromptSubmit":
                return await self._prompted(as_text(payload.get("prompt")))
            case "PreToolUse":
                return await self._call_requested(payload, actor)
            case "PermissionRequest":
                self._doing.permission_requested(actor)
            case "PostToolUse" | "PostToolUseFailure":
                return await self._call_finished(hook, payload, actor)
            case "PostToolBatch":
                return await self._batch_finished(hook, as_rows(payload.get("tool_calls")), actor)
            case "Stop" | "StopFailure":
                return await self._stopped(hook, payload)
            case "SubagentStart":
                return await self._subagent_started(payload, actor)
            case "SubagentStop" if actor in self._subagents:
                return await self._subagent_stopped(payload, actor)
            case "PreCompact":
                self.host.tell(events.Compaction(actor=actor))
                await self.gate.wait()
        return {}

    def _session_started(self, payload: Payload) -> None:
        source, transcript = as_text(payload.get("source")), Path(as_text(payload.get("transcript_path")))
        if self._logs and self._logs.transcript == transcript:
            return
        if self._logs and source != "compact":
            self.host.tell(events.NewConversation())
        resumed = source in ("resume", "fork")
        recalled = self.host.enter_conversation(as_text(payload.get("session_id")), resumed=resumed)
        self._logs = Logs(transcript, wants_goal=resumed and not recalled) if transcript.name else None
        self._doing.turn_ended()

    async def _prompted(self, text: str) -> Answer:
        is_ours = self._voice.recognises(text)
        event = None if is_ours else self._by_whom(prompt_event(text))
        if event:
            self.host.tell(event)
        if self._doing.mid_turn and not isinstance(event, events.MachinePrompt):
            return {}  # It only joins the queue; the turn's own hooks are the gate.
        self._doing.works(MAIN)
        context = await self.gate.pass_to_model(MAIN)
        return _with_context("UserPromptSubmit", context, "" if is_ours else self._voice.words_still_queued())

    def _by_whom(self, event: events.Event | None) -> events.Event | None:
        """A prompt that the agent scheduled for itself looks like the user's, but no key was pressed for it."""
        if not isinstance(event, events.UserMessage) or not self.host.terminal:
            return event
        previous, self._last_prompt_at = self._last_prompt_at, time.monotonic()
        was_typed = previous is None or self.host.terminal.last_input_at > previous - TRANSCRIPT_LAG_SECONDS
        return event if was_typed else events.MachinePrompt(event.text)

    async def _call_requested(self, payload: Payload, actor: str) -> Answer:
        call = call_in(payload)
        self._batches.requested(call)
        self._doing.works(actor)
        self.host.warn("version", None if self._has_batches else NO_BATCHES)
        if reason := await self.gate.pass_to_tool(self.host, call, actor):
            denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
            return {"hookSpecificOutput": denial}
        return {}

    async def _call_finished(self, hook: str, payload: Payload, actor: str) -> Answer:
        self._batches.finished(payload, Outcome.OK if hook == "PostToolUse" else Outcome.ERROR)
        self.host.call_ended(as_text(payload.get("tool_use_id")))
        return {} if self._has_batches else await self._batch_finished(hook, [as_batch_entry(payload)], actor)

    async def _batch_finished(self, hook: str, entries: Sequence[Payload], actor: str) -> Answer:
        self._doing.permission_settled(actor)
        self._doing.works(actor)
        if self.gate.answer_due(actor):
            await self._wait_for_logs(lambda: actor in self._last_prose)
            self.host.tell(events.AgentAnswer(self._last_prose.get(actor, ""), actor=actor))
        elif entries := [entry for entry in entries if self._batches.is_new(entry)]:
            steps = tuple(map(self._batches.step, entries))
            await self.host.finish_turn(events.Turn(steps, actor=actor))
            for event in follow_ups(entries, steps, actor):
                self.host.tell(event)
        return _with_context(hook, await self.gate.pass_to_model(actor))

    async def _stopped(self, hook: str, payload: Payload) -> Answer:
        self._sent_back = False
        self._tell_reply(payload, MAIN)
        if hook == "StopFailure":
            self._doing.turn_ended()
            return {}
        if payload.get("stop_hook_active"):
            # Another hook has been sending it back to work. Only the transcript says if it did so again.
            await self._wait_for_logs(lambda: self._sent_back)
        was_held = self.gate.closed
        context = await self.gate.pass_to_model(MAIN)
        if not self._sent_back and not (was_held and context):
            self.gate.post(MAIN, context)
            self._doing.turn_ended()
            return {}
        # Typed words would wait behind the other hook's round, so end that round.
        return {"continue": False} if was_held and self._voice.words_still_queued() else _with_context(hook, context)

    async def _subagent_started(self, payload: Payload, actor: str) -> Answer:
        self._subagents.add(actor)
        if self._logs:
            self._logs.add_subagent(actor)
        self.host.tell(events.SubagentStart(as_text(payload.get("agent_type")), actor=actor))
        return _with_context("SubagentStart", await self.gate.pass_to_model(actor))

    async def _subagent_stopped(self, payload: Payload, actor: str) -> Answer:
        self._tell_reply(payload, actor)
        was_held = self.gate.closed
        if (context := await self.gate.pass_to_model(actor)) and was_held:
            return {"decision": "block", "reason": context}
        self._subagents.discard(actor)
        self._doing.permission_settled(actor)
        self._last_prose.pop(actor, None)
        self.host.tell(events.SubagentEnd(actor=actor))
        if self._logs:
            asyncio.get_running_loop().call_later(TRANSCRIPT_LAG_SECONDS, self._logs.drop_subagent, actor)
        return {}

    def _tell_reply(self, payload: Payload, actor: str) -> None:
        answer = events.AgentAnswer(as_text(payload.get("last_assistant_message")), actor=actor)
        self.host.tell(answer if self.gate.answer_due(actor) else events.Stop(actor=actor))

    def _listener(self, actor: str) -> str:
        return actor if actor in self._subagents else MAIN

    def _queued_messages(self) -> Sequence[str]:
        self._read_logs()
        return self._logs.queued if self._logs else ()

    async def _wait_for_logs(self, have_it: Callable[[], bool]) -> None:
        def read_and_look() -> bool:
            self._read_logs()
            return have_it()

        await eventually(read_and_look, TRANSCRIPT_LAG_SECONDS)

    def _read_logs(self) -> None:
        try:
            for event in self._logs.news() if self._logs else ():
                self._take_from_log(event)
        except Exception as error:
            self.host.degrade("reading the transcript", error)

    def _take_from_log(self, event: events.Event) -> None:
        if isinstance(event, events.Usage) and not self._hears_turns:
            self._silence.expect_soon()  # The command hook at the start got through, but no HTTP hook does.
        elif isinstance(event, events.Prose):
            self._last_prose[event.actor] = event.text
        elif isinstance(event, events.Interrupt):
            self._doing.turn_ended()
        elif isinstance(event, events.MachinePrompt):
            self._sent_back = True
            self._doing.works(MAIN)
        self.host.tell(event)


def _with_context(hook: str, *texts: str) -> Answer:
    context = "\n\n".join(filter(None, texts))
    return {"hookSpecificOutput": {"hookEventName": hook, "additionalContext": context}} if context else {}
