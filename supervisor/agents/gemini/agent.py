"""Follows and holds Gemini CLI. Every hook before a tool or a model request waits at the gate."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from supervisor.agents.base import Launch, LaunchError
from supervisor.agents.gemini import command_line, consent
from supervisor.agents.gemini.calls import Calls
from supervisor.agents.gemini.composer import GeminiComposer
from supervisor.agents.gemini.extension import NESTED_VARIABLE, SCRIPT_VARIABLE, Extension
from supervisor.agents.hooks.reporter import Reporter
from supervisor.agents.hooks.script import write_relay_script
from supervisor.agents.hooks.server import Answer, Payload
from supervisor.agents.hooks.stepwise import StepwiseAgent, with_context
from supervisor.agents.keyboard import eventually
from supervisor.core import events
from supervisor.core.events import MAIN
from supervisor.transcripts.fields import as_count, as_row, as_rows, as_text
from supervisor.transcripts.prompts import prompt_event

TURN_END_SECONDS = 15.0
SILENCE_CAUSES = "hooksConfig, a disabled extension or --sandbox switch them off"
NOT_LINKED = "Gemini CLI has no link to us, so it is judged from its screen only (see `supervise setup gemini`)"
END_TURN = {"continue": False, "stopReason": "supervise has a message from you"}


class Gemini(StepwiseAgent):
    name = "gemini"
    program = "gemini"
    install_hint = "npm install -g @google/gemini-cli"

    def __init__(self) -> None:
        super().__init__()
        self._calls = Calls(self)
        self._reporter = Reporter()
        self._composer: GeminiComposer | None = None
        self._is_linked = False
        self._serves_an_editor = False
        self._summary = 0
        self._ending_turn = False
        self._last_prompt_at: float | None = None

    def is_headless(self, args: Sequence[str]) -> bool:
        return command_line.is_headless(args)

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        return command_line.has_no_turns(args)

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        program, *args = launch.argv
        self._is_linked = _have_link(Extension(launch.env), may_ask=consent.can_ask() and not self.is_headless(args))
        self._serves_an_editor = command_line.serves_an_editor(args)
        self.reads_output = not self._is_linked
        if not self._is_linked:
            return launch
        env = {name: value for name, value in launch.env.items() if name != NESTED_VARIABLE}
        env[SCRIPT_VARIABLE] = str(write_relay_script(self.endpoint, folder))
        return Launch([program, *command_line.with_our_extension(args)], env, launch.cwd)

    async def follow(self) -> None:
        if not self._is_linked:
            self.host.set_unsupervised(NOT_LINKED)
            return
        self._composer = GeminiComposer(self.host.terminal) if self.host.terminal else None
        self.watch_for_silence(SILENCE_CAUSES)
        await super().follow()

    def poll(self) -> None:
        self._calls.read_log()
        self.silence.check()

    # Speaking.

    async def deliver(self, words: str, actor: str) -> None:
        listener = self._calls.subagent or MAIN
        self.gate.collect(listener)  # A nudge that is still waiting is out of date.
        if obstacle := await self._type(words):
            self.say_through_hook(words, listener, obstacle)

    async def ask(self, words: str, actor: str) -> None:
        self.gate.collect(MAIN)
        if obstacle := await self._type(words):
            self.decline_to_ask(obstacle, actor)
        else:
            self.allow_answer(MAIN)

    async def _type(self, words: str) -> str | None:
        """Gives what stood in the way, if anything did."""
        if not (composer := self._composer):
            return "there is no terminal"
        if self._calls.subagent:
            return "a subagent is at work"
        if await composer.look() is None:
            return "one of its own dialogs is open"
        if self.mid_turn and not self.gate.waiting_at("prompt") and not await self._end_turn():
            return "it is in the middle of a call or a reply"
        if not await eventually(lambda: self.mid_turn or composer.is_idle, TURN_END_SECONDS) or self.mid_turn:
            return "a message of yours is ahead of it"
        return await composer.send(words)

    async def _end_turn(self) -> bool:
        """Refuses the waiting calls, and stops the model request that follows them. The history is kept."""
        if not self.gate.waiting_at("a stop") or self._calls.running:
            return False
        self._ending_turn = True
        self.gate.overtake(MAIN)
        self.gate.allow_one_reply(MAIN)
        try:
            return await eventually(lambda: not self.mid_turn or self.gate.waiting_at("prompt"), TURN_END_SECONDS)
        finally:
            self._ending_turn = False
            self.gate.close()

    # Hooks.

    async def answer(self, hook: str, payload: Payload) -> Answer:
        hook, _, pid = hook.partition("/")
        if not self._reporter.is_ours(as_count(pid)):
            return {}
        self.silence.heard()
        self._calls.follow_chat(payload)
        match hook:
            case "SessionStart":
                self.set_mid_turn(self.mid_turn)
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
        is_ours = bool(self._composer and self._composer.recognises(text))
        was_sent_back = self._was_sent_back()
        self.set_mid_turn(True)
        with self.gate.standing_at("prompt", MAIN):
            await (self.gate.wait() if self._ending_turn else self.gate.pass_on(MAIN))
        if not is_ours and (event := events.MachinePrompt(text, True) if was_sent_back else prompt_event(text)):
            self.tell(event)
        self.gate.end_reply(MAIN)
        return with_context("BeforeAgent", self.gate.collect(MAIN))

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
                self.tell(events.Compaction())
                return

    async def _model_requested(self) -> Answer:
        actor = self._calls.subagent or MAIN
        self.set_asking_permission(False)
        await self._calls.end_reply(actor)
        if self.gate.answer_due(actor) and not self._ending_turn:
            self.tell_answer(actor)
        with self.gate.standing_at("a stop", actor):
            mail = await self.gate.pass_to_model(actor)
        if self._ending_turn:
            self.set_mid_turn(False)
            return END_TURN
        # This hook cannot add to the history. The next one will, and no call runs ahead of a direction.
        self.gate.post(actor, mail)
        if self.is_direction(mail):
            self.gate.overtake(actor)
        return {}

    async def _stopped(self, reply: str) -> Answer:
        if not self.mid_turn:
            return {}
        if self.gate.answer_due(MAIN):
            self.tell_answer(MAIN, reply)
        else:
            self.tell(events.Stop())
        if not self.gate.closed and (direction := self.unheard_direction(MAIN)):
            return {"decision": "deny", "reason": direction}
        self.set_mid_turn(False)
        return {}


def _have_link(extension: Extension, *, may_ask: bool) -> bool:
    """Whatever goes wrong, the agent still starts."""
    try:
        if extension.is_linked or (may_ask and consent.agrees_to_link(extension)):
            extension.link()
    except LaunchError as error:
        print(f"supervise: {error}", file=sys.stderr)
    return extension.is_linked
