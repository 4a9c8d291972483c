"""Follows and holds Codex."""

import asyncio
import contextlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from supervisor.agents.base import Launch
from supervisor.agents.codex import command_line
from supervisor.agents.codex.brake import Brake
from supervisor.agents.codex.composer import CodexComposer
from supervisor.agents.codex.log_only import LogOnly
from supervisor.agents.codex.threads import Threads
from supervisor.agents.codex.trust import has_trusted_hooks
from supervisor.agents.hooks.gate import marked
from supervisor.agents.hooks.script import write_relay_script
from supervisor.agents.hooks.server import Answer, Payload
from supervisor.agents.hooks.silence import AFTER_PROMPT_SECONDS
from supervisor.agents.hooks.stepwise import StepwiseAgent, with_context
from supervisor.agents.processes import STOPPED_FILE
from supervisor.agents.programs import remembered_output
from supervisor.agents.screen.freezer import Freezer, ProcessTree
from supervisor.core import events
from supervisor.core.events import MAIN, Step
from supervisor.transcripts.fields import as_text
from supervisor.transcripts.prompts import prompt_event

ROLLOUT_POLL_SECONDS = 0.1
ROLLOUT_LAG_SECONDS = 1.0
LOST_RESULT_CHARACTERS = 4000

SILENCE_CAUSES = "Codex runs no hook until you trust it under /hooks; until then it is judged from its log only"
ELSEWHERE = "this Codex runs its turns on another server, where they cannot be followed"
NOT_TRUSTED = "run `supervise codex` once and trust its hooks; until then it is judged from its output only"
LOG_ONLY = "log only: sees less"
STOPPED_NOTE = "Codex's processes are stopped, so its screen does not move."


class Codex(StepwiseAgent):
    name = "codex"
    program = "codex"
    install_hint = "npm install -g @openai/codex"

    def __init__(self) -> None:
        super().__init__()
        self._threads = Threads(self, lambda: bool(self._brake and self._brake.pressed_escape))
        self._brake: Brake | None = None
        self._composer: CodexComposer | None = None
        self._obstacle = ""
        self._hooks_overdue_at = math.inf
        self._cut_a_round_short = False
        self._lost_result = ""

    def is_headless(self, args: Sequence[str]) -> bool:
        return command_line.subcommand(args)[1] in command_line.HEADLESS_COMMANDS

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        return command_line.has_no_turns(args)

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        program, *args = launch.argv
        self._obstacle = _obstacle_to_hooks(launch, headless=self.is_headless(args))
        self.reads_output = bool(self._obstacle)
        if self._obstacle:
            return launch
        has_daemon = command_line.NO_DAEMON in remembered_output(program, "--help", launch.env)
        env = {**launch.env, command_line.SCRIPT_VARIABLE: str(write_relay_script(self.endpoint, folder))}
        return Launch([program, *command_line.with_hooks(args, has_daemon=has_daemon)], env, launch.cwd)

    async def follow(self) -> None:
        if self._obstacle:
            self.host.set_unsupervised(self._obstacle)
            return
        self._composer = CodexComposer(self.host.terminal) if self.host.terminal else None
        self._log_only = LogOnly(self.host)
        self.watch_for_silence(SILENCE_CAUSES)
        if self._composer:
            self.silence.heard()  # No hook is due before the first prompt.
        self.set_mid_turn(False)
        await asyncio.gather(super().follow(), self._keep_reading())

    def poll(self) -> None:
        if self._composer and not self.conversation and self._composer.shows_work:
            self.silence.expect_soon()
            self._hooks_overdue_at = min(self._hooks_overdue_at, time.monotonic() + AFTER_PROMPT_SECONDS)
        self.silence.check()

    # Holding.

    def hold(self) -> None:
        super().hold()
        with contextlib.suppress(psutil.NoSuchProcess):
            if not self._brake:
                freezer = Freezer(ProcessTree(self.host.pid), self.host.folder / STOPPED_FILE)
                self._brake = Brake(self._may_call_model, self._press_escape, freezer)
            self._brake.apply()

    def needs_words(self) -> bool:
        return self._cut_a_round_short or bool(self._brake and self._brake.pressed_escape)

    def hold_notes(self) -> tuple[str, ...]:
        return (STOPPED_NOTE,) if self._brake and self._brake.has_stopped_it else super().hold_notes()

    async def deliver(self, words: str, actor: str) -> None:
        actor = actor if actor in self._threads.subagents else MAIN
        self.gate.collect(actor)  # A nudge that is still waiting is out of date.
        if obstacle := await self._type(words):
            self.say_through_hook(words, actor, obstacle)

    async def ask(self, words: str, actor: str) -> None:
        self.gate.collect(MAIN)
        if obstacle := await self._type(words):
            self.hold()
            self.decline_to_ask(obstacle, actor)
        else:
            self.allow_answer(MAIN)

    def release(self) -> None:
        self._cut_a_round_short = False
        if self._brake:
            self._brake.lift()
        super().release()

    def let_end(self) -> None:
        super().let_end()
        if self._brake:
            self._brake.let_end()

    def _may_call_model(self) -> bool:
        return bool(self._threads.subagents) or (self.mid_turn and not self._is_at_a_prompt())

    def _is_at_a_prompt(self) -> bool:
        return self.mid_turn and (self._threads.awaits_prompt_hook or bool(self.gate.waiting_at("prompt")))

    def _press_escape(self) -> bool:
        if not self._composer or self._threads.subagents or self._composer.draft is None:
            return False
        self._composer.interrupt()
        return True

    async def _type(self, words: str) -> str | None:
        """Gives what stood in the way, if anything did."""
        if self._brake:
            await self._brake.ease()
        if not self._composer:
            return "there is no terminal"
        if self._threads.subagents:
            return "a subagent is at work"
        if self._is_at_a_prompt():
            return "a message of yours is ahead of it"
        return "one of its own dialogs is open" if self.mid_turn else await self._composer.send(words)

    # Hooks.

    async def answer(self, hook: str, payload: Payload) -> Answer:
        self.silence.heard()
        actor = self._threads.actor_of(payload)
        await self._catch_up()
        match hook:
            case "UserPromptSubmit":
                return await self._prompted(as_text(payload.get("prompt")), actor)
            case "PreToolUse":
                return await self._call_requested(payload, actor)
            case "PermissionRequest":
                self.set_asking_permission(True)
            case "PostToolUse":
                return await self._call_finished(payload, actor)
            case "Stop" | "SubagentStop":
                return await self._stopped(payload, actor)
        return {}

    async def _prompted(self, text: str, actor: str) -> Answer:
        is_users = actor == MAIN and not (self._composer and self._composer.recognises(text))
        self._threads.heard_prompt()
        with self.gate.standing_at("prompt", actor):
            self.set_mid_turn(self.mid_turn or actor == MAIN)
            context = await self.gate.pass_to_model(actor)
        if is_users and (event := prompt_event(text)):
            self.tell(event)
        lost_result, self._lost_result = self._lost_result, ""
        return with_context("UserPromptSubmit", lost_result, context)

    async def _call_requested(self, payload: Payload, actor: str) -> Answer:
        replies = self._threads.replies(actor)
        call = replies.requested(payload)
        self.set_mid_turn(self.mid_turn or actor == MAIN)
        if self.gate.answer_due(actor):
            self.tell_answer(actor)
        if not (reason := await self.gate.pass_to_tool(self.host, call, actor)):
            return {}
        replies.refused(call)
        if replies.is_over:
            self.gate.end_reply(actor)  # There is no rollout to say when the next reply begins.
        self.host.call_ended(call.id)
        reason = f"{reason}\n\n{self.gate.collect(actor)}".strip()
        denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": denial}

    async def _call_finished(self, payload: Payload, actor: str) -> Answer:
        self.set_asking_permission(False)
        replies, deadline = self._threads.replies(actor), time.monotonic() + ROLLOUT_LAG_SECONDS
        while payload.get("transcript_path") and replies.awaits_item(payload) and time.monotonic() < deadline:
            await asyncio.sleep(ROLLOUT_POLL_SECONDS / 5)
            await self._catch_up()
        for step, arguments in replies.finished(payload):
            self.add_step(step, arguments, actor)
            self._lost_result = _as_lost_result(step)
        if replies.is_complete:
            await self.close_turn(actor)
        await self.gate.wait()
        self._lost_result = ""
        return with_context("PostToolUse", self.gate.collect(actor))

    async def _stopped(self, payload: Payload, actor: str) -> Answer:
        await self.close_turn(actor)
        if not self.gate.closed and (direction := self.unheard_direction(actor)):
            return {"decision": "block", "reason": direction}
        self._threads.end_turn(actor)
        if self.gate.answer_due(actor):
            self.tell_answer(actor, as_text(payload.get("last_assistant_message")))
        elif actor == MAIN:
            self.tell(events.Stop())
        if not self.gate.closed:
            return {}
        # Another Stop hook must not send a held agent back to work.
        self._cut_a_round_short |= bool(payload.get("stop_hook_active"))
        return {"continue": False}

    async def _keep_reading(self) -> None:
        while True:
            await asyncio.sleep(ROLLOUT_POLL_SECONDS)
            await self._catch_up()

    async def _catch_up(self) -> None:
        is_unhooked = not self.conversation and time.monotonic() > self._hooks_overdue_at
        # On the main screen, the session reads the output instead.
        by_log = is_unhooked and self.host.terminal and self.host.terminal.alternate_screen
        self.mode = LOG_ONLY if by_log else ""
        try:
            await (self._log_only if by_log else self._threads).catch_up()
        except Exception as error:
            self.host.degrade("reading the rollout", error)


def _obstacle_to_hooks(launch: Launch, *, headless: bool) -> str:
    args = launch.argv[1:]
    if command_line.runs_elsewhere(args):
        return ELSEWHERE
    # With no interface, Codex shows no dialog and skips a hook that is not trusted.
    is_trusted = not headless or "--dangerously-bypass-hook-trust" in args or has_trusted_hooks(launch.env)
    return "" if is_trusted else NOT_TRUSTED


def _as_lost_result(step: Step) -> str:
    """Ending the turn while its hook waits tells the model that a call was aborted, although it ran."""
    what = (step.call.command or step.call.tool)[:200]
    ending = f"Outcome: {step.outcome}. Output:\n{step.output[-LOST_RESULT_CHARACTERS:]}"
    return marked(f"Your last call (`{what}`) had finished before the turn was interrupted. {ending}")
