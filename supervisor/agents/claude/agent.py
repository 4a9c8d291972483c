"""Follows and holds Claude Code."""

from collections.abc import Sequence
from pathlib import Path

from supervisor.agents.base import Launch
from supervisor.agents.claude import command_line
from supervisor.agents.claude.doing import Doing
from supervisor.agents.claude.hooks import Hooks
from supervisor.agents.claude.plugin import with_plugins
from supervisor.agents.claude.reading import Reading
from supervisor.agents.claude.settings import hooks_seem_off
from supervisor.agents.claude.voice import BlockedError, Voice
from supervisor.agents.hooks.agent import HookedAgent
from supervisor.agents.hooks.server import Answer, Payload
from supervisor.agents.hooks.silence import SilenceWatch
from supervisor.core.events import MAIN, AgentAnswer, HoldRequest

SILENCE_CAUSES = "--bare, --safe-mode, disableAllHooks or managed settings switch them off"


class ClaudeCode(HookedAgent):
    name = "claude-code"
    program = "claude"
    install_hint = "npm install -g @anthropic-ai/claude-code"
    can_ask = True

    def is_headless(self, args: Sequence[str]) -> bool:
        return command_line.is_headless(args)

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        return command_line.has_no_turns(args)

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        self._hooks_seem_off = hooks_seem_off(launch)
        return with_plugins(launch, self.endpoint, folder)

    async def follow(self) -> None:
        self._doing = Doing(self.host, self.gate)
        self._reading = Reading(self.host, self._doing)
        self._voice = Voice(self.host, self.gate, self._doing, self._reading)
        self._hooks = Hooks(self.host, self.gate, self._doing, self._reading, self._voice)
        self._silence = SilenceWatch(self.host, SILENCE_CAUSES)
        self._hears_turns = False
        try:
            await super().follow()
        finally:
            self._reading.catch_up()
            if self._hooks_seem_off:  # A short run may end before the silence is long enough to notice.
                self._silence.check(time_is_up=True)

    async def answer(self, hook: str, payload: Payload) -> Answer:
        self._silence.heard()
        self._hears_turns |= hook != "SessionStart"
        self._reading.catch_up()
        return await self._hooks.answer(hook, payload)

    def poll(self) -> None:
        self._reading.catch_up()
        self._doing.look_at_screen()
        self._listen_for_silence()

    async def deliver(self, words: str, actor: str) -> None:
        listener = self._listener(actor)
        try:
            await self._voice.say(words, listener)
        except BlockedError:
            self.host.note("One of your own hooks blocked the direction, so the agent stays held", warning=True)
            self.host.tell(HoldRequest())
            return
        for subagent in self._doing.subagents.in_the_foreground if listener == MAIN else ():
            await self._voice.say(words, subagent)

    async def ask(self, words: str, actor: str) -> None:
        listener = self._listener(actor)
        if listener == MAIN:
            listener = next(iter(self._doing.subagents.in_the_foreground), MAIN)
        if obstacle := await self._put_question(words, listener):
            self.host.note(f"The agent cannot be asked now: {obstacle}", warning=True)
            self.host.tell(AgentAnswer("", actor=actor))
        else:
            self._reading.last_prose.pop(listener, None)
            self.gate.allow_one_reply(listener)

    async def _put_question(self, words: str, listener: str) -> str | None:
        """Gives what stood in the way, if anything did."""
        if not self._voice.can_reach(listener):
            return "one of its own dialogs is open"
        if listener == MAIN and self._doing.at_stop:  # Once the turn ends, whatever is queued would go first.
            self._voice.say_through_hook(words, listener)
            return None
        try:
            await self._voice.say(words, listener)
        except BlockedError:
            return "one of your own hooks blocked the question"
        return None

    def _listener(self, actor: str) -> str:
        return actor if actor in self._doing.subagents else MAIN

    def _listen_for_silence(self) -> None:
        if self._reading.saw_a_reply and not self._hears_turns:
            self._silence.expect_soon()  # The command hook at the start got through, but no HTTP hook does.
        elif self._silence.waiting and self._doing.sees_prompt():
            self._silence.expect_soon()
        elif self._silence.waiting and not self._hooks_seem_off and self._user_is_at_a_dialog():
            self._silence.postpone()  # No hook comes before it is answered.
        self._silence.check()

    def _user_is_at_a_dialog(self) -> bool:
        return self._doing.screen_is_still() or self._doing.user_is_typing()
