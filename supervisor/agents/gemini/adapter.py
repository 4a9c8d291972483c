"""Follows and holds Gemini CLI. Every hook before a tool or a model request waits at the barrier."""

import contextlib
import glob
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from supervisor.agents.base import Activity
from supervisor.agents.gemini import launch as launching
from supervisor.agents.gemini.log import Chat, call_of
from supervisor.agents.gemini.prompt import GeminiPrompt
from supervisor.agents.hooks.adapter import MESSAGE_AHEAD, STILL_AT_WORK, WORK_END_SECONDS
from supervisor.agents.hooks.barrier import must_be_heard
from supervisor.agents.hooks.prompt import DIALOG_IS_OPEN, NO_TERMINAL
from supervisor.agents.hooks.server import Answer, Payload, with_context
from supervisor.agents.hooks.starter import HookedStarter
from supervisor.agents.hooks.stepwise import HookPoint, OwnProcess, StepwiseAgent
from supervisor.agents.keyboard import eventually
from supervisor.agents.processes import has_started_a_child
from supervisor.core import events
from supervisor.core.events import MAIN, Call, CallKind, Outcome
from supervisor.core.recent import Recent
from supervisor.transcripts.answers import QUESTION_TOOLS
from supervisor.transcripts.fields import as_count, as_row, as_rows, as_text, content_text
from supervisor.transcripts.prompts import prompt_event
from supervisor.transcripts.steps import make_step
from supervisor.transcripts.usage import COMPACTIONS, late_reply, unlogged_request

TURN_END_SECONDS = 15.0
END_TURN = {"continue": False, "stopReason": "supervise has a message from you"}
NO_REPLY = "[no response text]"
"""Stands for the reply when the model's service failed."""

MOST_RUNNING = 256
ASKING_TITLE, WORKING_TITLE = "✋", "✦"


class Gemini(StepwiseAgent):
    """The adapter for Gemini CLI."""

    obstacle_to_opinion = "Gemini CLI would save each question as a chat"
    silence_causes = "hooksConfig, a disabled extension or --sandbox switch them off"
    prompt_type = GeminiPrompt
    prompt: GeminiPrompt | None

    def __init__(self, starter: HookedStarter) -> None:
        super().__init__(starter)
        self._calls = Calls(self)
        self._process = OwnProcess()
        self._serves_an_editor = launching.serves_an_editor(starter.launch.argv[1:])
        self._summary = 0
        self._reply_began_at = 0.0
        self._last_prompt_at: float | None = None

    def poll(self) -> None:
        self._calls.read_log()

    def reported_activity(self) -> Activity | None:
        """No hook says that a dialog was answered, but the window's title does, unless that is switched off."""
        title = self.host.terminal.title if self.host.terminal else ""
        if title.startswith(ASKING_TITLE) or (self.asking_permission and not title.startswith(WORKING_TITLE)):
            return Activity.QUESTION if self._calls.question in self._calls.running else Activity.PERMISSION
        if self._last_prompt_at is None and self.prompt and self.prompt.asks_for_trust:
            return Activity.PERMISSION
        return Activity.FAILED if self._calls.ended_in_an_error and not self.busy else None

    def could_act(self) -> bool:
        """Ours is the last hook, so it is safe while another runs. Stopped, it would skip that one as timed out."""
        return super().could_act() and not any(has_started_a_child(pid, self._reply_began_at) for pid in self.own_pids)

    def is_running(self, subagent: str) -> bool:
        return subagent == self._calls.subagent

    def foreground_subagents(self) -> list[str]:
        return [self._calls.subagent] if self._calls.subagent else []

    # Typing for the user.

    async def send(self, words: str, actor: str) -> str | None:
        if not (prompt := self.prompt):
            return NO_TERMINAL
        if self._calls.subagent:
            return "a subagent is at work"
        if await prompt.look() is None:
            return DIALOG_IS_OPEN
        if self.busy and not self.waits_at(HookPoint.PROMPT) and not await self._end_turn():
            return STILL_AT_WORK
        if not await eventually(lambda: self.busy or prompt.is_idle, TURN_END_SECONDS) or self.busy:
            return MESSAGE_AHEAD
        return await prompt.send(words)

    async def _end_turn(self) -> bool:
        """Refuses the waiting calls, and stops the model request that follows them. The history is kept."""
        if self._calls.running or not (self.waits_at(HookPoint.TOOL) or self.waits_at(HookPoint.MODEL)):
            return False
        with self.barrier.ending_turns():
            return await eventually(lambda: not self.busy or self.waits_at(HookPoint.PROMPT), TURN_END_SECONDS)

    def end_turn(self, hook: str, payload: Payload) -> Answer:
        if not self._calls.subagent:
            self.set_busy(False)
        return END_TURN

    # Starting afresh.

    async def end_work(self) -> bool:
        """It takes no command until its screen has caught up with the end of the turn."""

        def is_over() -> bool:
            is_idle = not self.busy and self.prompt is not None and self.prompt.is_idle
            return is_idle or self.waits_at(HookPoint.PROMPT)

        return await eventually(is_over, WORK_END_SECONDS)

    def transcript(self) -> Path | None:
        return self._calls.chat_log

    def readable_folder(self) -> Path | None:
        return self._calls.temporary_folder

    # Hooks.

    def refusal(self, hook: str, reason: str) -> Answer:
        return {"decision": "deny", "reason": reason} if hook.startswith("BeforeTool/") else {}

    async def answer(self, hook: str, payload: Payload) -> Answer:
        hook, _, pid = hook.partition("/")
        if not self._process.is_ours(as_count(pid)):
            return {}
        self.own_pids.add(as_count(pid))
        self.silence.heard()
        self.host.enter_folder(MAIN, as_text(payload.get("cwd")))
        self._calls.follow_chat(payload)
        match hook:
            case "SessionStart":
                self.at_rest = Activity.IDLE
                self.show_activity()
            case "BeforeAgent":
                return await self._prompted(as_text(payload.get("prompt")))
            case "BeforeModel":
                self._notice_compaction(as_rows(as_row(payload.get("llm_request")).get("messages")))
                return await self._model_requested()
            case "BeforeTool":
                return await self._calls.requested(payload)
            case "Notification" if payload.get("notification_type") == "ToolPermission":
                self.set_asking_permission(True)
            case "AfterTool":
                return await self._calls.finished(payload)
            case "AfterAgent":
                return await self._stopped(as_text(payload.get("prompt_response")))
        return {}

    async def _prompted(self, text: str) -> Answer:
        is_ours = self.sent_words.is_echo(text)
        was_sent_back = self._was_sent_back()
        self.set_busy(True)
        with self.waiting_at(HookPoint.PROMPT, MAIN):
            await (self.barrier.wait() if self.barrier.is_ending_turns else self.barrier.wait_unless_asked(MAIN))
        if not is_ours and (event := events.MachinePrompt(text, True) if was_sent_back else prompt_event(text)):
            self.tell(event)
        self.barrier.end_reply(MAIN)
        return with_context("BeforeAgent", self.outbox.take(MAIN))

    def _was_sent_back(self) -> bool:
        """Another AfterAgent hook's retry looks like the user's prompt, but no key was pressed for it."""
        previous, self._last_prompt_at = self._last_prompt_at, time.monotonic()
        if previous is None or self._serves_an_editor:
            return False
        return self.host.terminal.last_input_at < previous if self.host.terminal else True

    def _notice_compaction(self, messages: Sequence[Payload]) -> None:
        """Its own hook for this fires before every turn, but a new summary at the head of the history does not."""
        for text in (as_text(message.get("content")) for message in messages[:2]):
            if "<state_snapshot>" in text and hash(text) != self._summary and not self._calls.subagent:
                self._summary = hash(text)
                self.tell(unlogged_request(COMPACTIONS))
                self.tell(events.Compaction())
                return

    async def _model_requested(self) -> Answer:
        actor = self._calls.subagent or MAIN
        self._reply_began_at = time.time()
        self.set_asking_permission(False)
        await self._calls.end_reply(actor)
        if self.barrier.answer_due(actor):
            self.tell_answer(actor)
        with self.waiting_at(HookPoint.MODEL, actor):
            text = await self.pass_to_model(actor)
        # This hook cannot add to the history. The next one will, and no call runs ahead of a direction or a notice.
        self.outbox.add(actor, text)
        if must_be_heard(text):
            self.barrier.cancel_reply(actor)
        return {}

    async def _stopped(self, reply: str) -> Answer:
        if not self.busy:
            return {}
        if self.barrier.answer_due(MAIN):
            self.tell_answer(MAIN, None if reply in ("", NO_REPLY) else reply)
        else:
            self.tell(events.Stop())
        if not self.barrier.closed and (direction := self.outbox.take_directions(MAIN)):
            return {"decision": "deny", "reason": direction}
        self.set_busy(False)
        return {}


class Calls:
    """Answers the tool hooks. They name no call, no reply and no subagent, so those are worked out with the log."""

    def __init__(self, agent: StepwiseAgent) -> None:
        self.subagent = ""
        """While the main agent waits for subagents, all that they do counts as this one actor's."""
        self.running: Recent[str, tuple[str, float]] = Recent(MOST_RUNNING)
        """Each call's actor, and when it was let through."""
        self.question = ""
        """The latest call of its question tool."""
        self._agent = agent
        self._chat = Chat(Path())
        self._spawns: set[str] = set()
        self._spawned = 0
        self._last_call: events.Call | None = None
        """The main agent's, until it next calls the model."""

    @property
    def chat_log(self) -> Path | None:
        """Until a resumed conversation's first prompt, hooks name a new log instead of the one with its history."""
        if not self._chat.path.name:
            return None
        logs = self._chat.path.parent.glob(f"session-*-{glob.escape(self._agent.conversation[:8])}.jsonl")
        with contextlib.suppress(OSError):
            return max(logs, key=lambda log: log.stat().st_size, default=self._chat.path)
        return self._chat.path

    @property
    def ended_in_an_error(self) -> bool:
        return self._chat.ends_in_an_error

    @property
    def temporary_folder(self) -> Path | None:
        """Gemini CLI's own for this project, which has the chat logs in `chats`."""
        return self._chat.path.parent.parent if self._chat.path.is_absolute() else None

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
            for usage in self._chat.subagents_usage(self._agent.conversation) if self.subagent else ():
                self._agent.tell(replace(usage, actor=self.subagent))
            for event in self._chat.news():
                if isinstance(event, events.Interrupt):
                    self._end_subagent()
                    self._forget_running(MAIN)
                    self._agent.set_busy(False)
                self._agent.tell(event)
            # A subagent that was refused or failed to start gets no AfterTool.
            if self.subagent and self._chat.has_all_results:
                self._end_subagent()
        except Exception as error:
            self._agent.host.degrade("reading the chat log", error)

    async def requested(self, payload: Payload) -> Answer:
        agent, call = self._agent, _call_in(payload)
        actor = self._actor_of(call)
        with agent.waiting_at(HookPoint.TOOL, actor):
            reason = await agent.barrier.pass_to_tool(agent.host, call, actor)
        if reason:
            self._account_for(call, actor)
            agent.call_ended(call.id)
            return {"decision": "deny", "reason": f"{reason}\n\n{agent.outbox.take(actor)}".strip()}
        self.running[call.id] = (actor, time.monotonic())
        if call.tool in QUESTION_TOOLS:
            self.question = call.id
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
        with agent.waiting_at(HookPoint.TOOL, actor):
            await agent.barrier.wait_unless_asked(actor)
        return with_context("AfterTool", agent.outbox.take(actor))

    async def end_reply(self, actor: str) -> None:
        """The actor is about to call the model, so nothing of its last reply is still running."""
        self._forget_running(actor)
        if actor == MAIN:
            self._add_unreported()
            call, self._last_call = self._last_call, None
            if call and self._agent.waits_for_usage and not self._chat.has_usage_of(call):
                self._agent.tell(late_reply())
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
            self._last_call = call

    def _forget_running(self, actor: str) -> None:
        for call_id in [call_id for call_id, (other, _) in self.running.items() if other == actor]:
            del self.running[call_id]
            self._agent.call_ended(call_id)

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
