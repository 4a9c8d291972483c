"""Follows and holds Codex. Its hooks wait at the barrier, and a hold also ends its turn."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from supervisor.agents.base import Activity, ConversationStart, FreshStartError
from supervisor.agents.codex.log import LogOnly, Moment, ReplyTracker, Rollout, objectives_in
from supervisor.agents.codex.prompt import CodexPrompt, TurnStopper
from supervisor.agents.freezer import Freezer, ProcessTree
from supervisor.agents.hooks.adapter import MESSAGE_AHEAD, STILL_AT_WORK, WORK_END_SECONDS
from supervisor.agents.hooks.barrier import marked
from supervisor.agents.hooks.prompt import DIALOG_IS_OPEN, NO_TERMINAL
from supervisor.agents.hooks.server import Answer, Payload, denial, with_context
from supervisor.agents.hooks.silence import AFTER_PROMPT_SECONDS
from supervisor.agents.hooks.starter import HookedStarter
from supervisor.agents.hooks.stepwise import HookPoint, StepwiseAgent
from supervisor.agents.keyboard import eventually
from supervisor.agents.processes import STOPPED_FILE
from supervisor.core import events
from supervisor.core.events import MAIN, Step
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_text
from supervisor.transcripts.prompts import prompt_event

ROLLOUT_POLL_SECONDS = 0.1
ROLLOUT_LAG_SECONDS = 1.0
LOST_RESULT_CHARACTERS = 4000

LOG_ONLY = "log only: sees less"
STOPPED_NOTE = "Codex's processes are stopped, so its screen does not move."

MOST_SUBAGENTS = 100
PROMPT_HOOK_SECONDS = 3.0
NOT_ALL_TRUSTED = "a command ran with no hook before it: trust every supervise hook under /hooks in Codex"


class Codex(StepwiseAgent):
    """The adapter for Codex."""

    obstacle_to_opinion = ""
    silence_causes = "Codex runs no hook until you trust it under /hooks; until then it is judged from its log only"
    prompt_type = CodexPrompt
    prompt: CodexPrompt | None
    new_conversation_command = "/clear"  # In a repository, /new first asks which worktree to use.
    resume_argument = "resume"

    def __init__(self, starter: HookedStarter) -> None:
        super().__init__(starter)
        self._threads = Threads(self, self._pressed_escape)
        self._stopper: TurnStopper | None = None
        self._hooks_overdue_at = math.inf
        self._cut_a_round_short = False
        self._lost_result = ""

    async def follow_hooks(self) -> None:
        self._log_only = LogOnly(self.host)
        if self.host.terminal:
            self.silence.heard()  # No hook is due before the first prompt.
        self.set_busy(False)
        await asyncio.gather(super().follow_hooks(), self._keep_reading())

    def poll(self) -> None:
        if self.prompt and not self.conversation and self.prompt.shows_work:
            self.silence.expect_soon()
            self._hooks_overdue_at = min(self._hooks_overdue_at, time.monotonic() + AFTER_PROMPT_SECONDS)

    def reported_activity(self) -> Activity | None:
        """No hook shows a question, a dialog's end or an error, but Codex tells its terminal of them."""
        status = self.host.terminal.passthrough.program_status if self.host.terminal else {}
        match status.get("state"):
            case None:
                return super().reported_activity()
            case "blocked":
                return Activity.QUESTION if status.get("kind") == "question" else Activity.PERMISSION
            case "error" if not self.busy:
                return Activity.FAILED
        return None

    # Holding.

    def hold(self) -> None:
        super().hold()
        with contextlib.suppress(psutil.NoSuchProcess):
            if not self._stopper:
                freezer = Freezer(ProcessTree(self.host.pid, self.session_id), self.host.folder / STOPPED_FILE)
                self._stopper = TurnStopper(self._may_call_model, self._press_escape, freezer)
            self._stopper.start()

    def needs_words(self) -> bool:
        return super().needs_words() or self._cut_a_round_short or self._pressed_escape()

    def hold_notes(self) -> tuple[str, ...]:
        return (STOPPED_NOTE,) if self._stopper and self._stopper.has_stopped_it else super().hold_notes()

    def release(self, *, runs_pending_calls: bool = False) -> None:
        self._cut_a_round_short = False
        if self._stopper:
            self._stopper.release()
        super().release(runs_pending_calls=runs_pending_calls)

    def let_end(self) -> None:
        super().let_end()
        if self._stopper:
            self._stopper.let_end()

    def is_running(self, subagent: str) -> bool:
        return subagent in self._threads.subagents

    def _pressed_escape(self) -> bool:
        return self._stopper is not None and self._stopper.pressed_escape

    def _may_call_model(self) -> bool:
        return bool(self._threads.subagents) or (self.busy and not self._is_at_a_prompt())

    def _is_at_a_prompt(self) -> bool:
        return self.busy and (self._threads.awaits_prompt_hook or self.waits_at(HookPoint.PROMPT))

    def _press_escape(self) -> bool:
        if not self.prompt or self._threads.subagents or self.prompt.draft is None:
            return False
        self.prompt.interrupt()
        return True

    async def send(self, words: str, actor: str) -> str | None:
        if self._stopper:
            await self._stopper.allow_next_turn()
        if not self.prompt:
            return NO_TERMINAL
        if self._threads.subagents:
            return "a subagent is at work"
        if self._is_at_a_prompt():
            return MESSAGE_AHEAD
        return DIALOG_IS_OPEN if self.busy else await self.prompt.send(words)

    # Starting afresh.

    def obstacle_to_fresh_start(self) -> str | None:
        if self._threads.subagents:
            return "a subagent is at work"
        if self._stopper and self._stopper.has_stopped_it:
            return "its turn could not be ended, so its processes are stopped"
        return super().obstacle_to_fresh_start()

    def transcript(self) -> Path | None:
        return self._threads.main_log

    async def start_afresh(self, opening: ConversationStart) -> None:
        """Esc has to end the turn first: after a denied call, the model would be asked again."""
        if not await eventually(lambda: not self.busy or self.obstacle_to_fresh_start(), WORK_END_SECONDS):
            raise FreshStartError(STILL_AT_WORK)
        await super().start_afresh(opening)

    async def is_ready_after(self, conversation: str) -> bool:
        """No hook comes before the new conversation's first prompt."""
        self._lost_result = ""
        return True

    # Hooks.

    async def answer(self, hook: str, payload: Payload) -> Answer:
        self.silence.heard()
        actor = self._threads.actor_of(payload)
        self.host.enter_folder(actor, as_text(payload.get("cwd")))
        await self._catch_up()
        match hook:
            case "UserPromptSubmit":
                return await self._prompted(payload, actor)
            case "PreToolUse":
                return await self._call_requested(payload, actor)
            case "PermissionRequest":
                self.set_asking_permission(True)
            case "PostToolUse":
                return await self._call_finished(payload, actor)
            case "Stop" | "SubagentStop":
                return await self._stopped(payload, actor)
        return {}

    def _note_work(self, payload: Payload, actor: str) -> None:
        """Marks Codex as busy, unless the hook is read after its turn was interrupted: nothing would undo that."""
        if actor == MAIN and as_text(payload.get("turn_id")) != self._threads.rollout(MAIN).aborted_turn:
            self.set_busy(True)

    async def _prompted(self, payload: Payload, actor: str) -> Answer:
        text = as_text(payload.get("prompt"))
        is_users = actor == MAIN and not self.sent_words.is_echo(text)
        self._threads.heard_prompt()
        with self.waiting_at(HookPoint.PROMPT, actor):
            self._note_work(payload, actor)
            context = await self.pass_to_model(actor)
        if is_users and (event := prompt_event(text)):
            self.tell(event)
        lost_result, self._lost_result = self._lost_result, ""
        return with_context("UserPromptSubmit", lost_result, context)

    async def _call_requested(self, payload: Payload, actor: str) -> Answer:
        replies = self._threads.replies(actor)
        call = replies.requested(payload)
        self._note_work(payload, actor)
        if self.barrier.answer_due(actor):
            self.tell_answer(actor)
        if self.waits_for_usage:
            await self._wait_for_usage(self._threads.rollout(actor))
        if not (reason := await self.barrier.pass_to_tool(self.host, call, actor)):
            return {}
        replies.refused(call)
        if replies.is_over:
            self.barrier.end_reply(actor)  # There is no rollout to say when the next reply begins.
        self.call_ended(call.id)
        return denial(f"{reason}\n\n{self.outbox.take(actor)}".strip())

    async def _wait_for_usage(self, rollout: Rollout) -> None:
        """A ceiling has to hold before a call runs, since no hook is sure to come between it and the next request."""
        deadline = time.monotonic() + ROLLOUT_LAG_SECONDS
        while rollout.owes_usage and not rollout.logs_usage_late and time.monotonic() < deadline:
            await asyncio.sleep(ROLLOUT_POLL_SECONDS / 5)
            await self._catch_up()
        if rollout.owes_usage:
            self.tell(rollout.give_up_on_usage())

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
        await self.barrier.wait()
        self._lost_result = ""
        return with_context("PostToolUse", self.outbox.take(actor))

    async def _stopped(self, payload: Payload, actor: str) -> Answer:
        await self.close_turn(actor)
        if not self.barrier.closed and (direction := self.outbox.take_directions(actor)):
            return {"decision": "block", "reason": direction}
        self._threads.end_turn(actor)
        if self.barrier.answer_due(actor):
            self.tell_answer(actor, as_text(payload.get("last_assistant_message")) or None)
        elif actor == MAIN:
            self.tell(
                events.Stop(as_text(payload.get("last_assistant_message")), self._threads.replies(MAIN).running())
            )
        if not self.barrier.closed:
            return {}
        # Another Stop hook must not send a held agent back to work.
        self._cut_a_round_short |= bool(payload.get("stop_hook_active"))
        return {"continue": False}

    async def _keep_reading(self) -> None:
        while True:
            await self.until_next_poll(ROLLOUT_POLL_SECONDS)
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


def _as_lost_result(step: Step) -> str:
    """Ending the turn while its hook waits tells the model that a call was aborted, although it ran."""
    what = (step.call.command or step.call.tool)[:200]
    ending = f"Outcome: {step.outcome}. Output:\n{step.output[-LOST_RESULT_CHARACTERS:]}"
    return marked(f"Your last call (`{what}`) had finished before the turn was interrupted. {ending}")


class Threads:
    """Follows the rollouts of the main thread and its subagents, and keeps track of which of them are at work."""

    def __init__(self, agent: StepwiseAgent, ended_by_us: Callable[[], bool]) -> None:
        self.subagents: Recent[str, Rollout] = Recent(MOST_SUBAGENTS)
        """Those at work."""
        self.main_log: Path | None = None
        self._agent = agent
        self._ended_by_us = ended_by_us
        self._main = Rollout(Path(), MAIN)
        self._launched_at = time.time()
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
            self.main_log = path if path.name else None
            for objective in () if wants_goal else objectives_in(path, self._launched_at):
                self._agent.tell(objective)
        self.rollout(actor).name_model(as_text(payload.get("model")))
        return actor

    def rollout(self, actor: str) -> Rollout:
        return self.subagents.get(actor, self._main)

    def replies(self, actor: str) -> ReplyTracker:
        return self.rollout(actor).replies

    async def catch_up(self) -> None:
        async with self._reading:
            for actor, rollout in [(MAIN, self._main), *self.subagents.items()]:
                for news in list(rollout.news()):
                    if isinstance(news, Moment):
                        await self._handle(news, actor)
                    elif isinstance(news, events.Event):
                        self._agent.tell(news)
                    else:
                        self._agent.add_step(*news, actor)

    def end_turn(self, actor: str) -> None:
        if actor != MAIN and actor not in self.subagents:
            return
        for call_id in self.replies(actor).abandon():
            self._agent.call_ended(call_id)
        if actor == MAIN:
            self._agent.set_busy(False)
        else:
            del self.subagents[actor]
            self._agent.tell(events.SubagentEnd(actor=actor))

    async def _handle(self, moment: Moment, actor: str) -> None:
        agent = self._agent
        if moment in (Moment.TURN_BEGAN, Moment.SENT_BACK, Moment.CALL_CHOSEN) and actor == MAIN:
            self._prompt_due_until = time.monotonic() + PROMPT_HOOK_SECONDS if moment is Moment.TURN_BEGAN else 0.0
            agent.set_busy(True)
        if moment is Moment.CALL_CHOSEN and agent.barrier.answer_due(actor):
            agent.tell_answer(actor)
        elif moment is Moment.HOOK_MISSED:
            agent.host.warn("trust", NOT_ALL_TRUSTED)
        elif moment is Moment.REPLY_OVER:
            agent.barrier.end_reply(actor)
            await agent.close_turn(actor)
        elif moment in (Moment.TURN_OVER, Moment.TURN_ABORTED):
            await agent.close_turn(actor)
            if moment is Moment.TURN_OVER and agent.barrier.answer_due(actor):
                agent.tell_answer(actor, "")  # No Stop hook came, so the model's service failed.
            if moment is Moment.TURN_ABORTED and actor == MAIN and not self._ended_by_us():
                agent.tell(events.Interrupt())
            self.end_turn(actor)
