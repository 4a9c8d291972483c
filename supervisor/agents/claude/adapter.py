"""Follows Claude Code through its hooks. Every hook that comes before a tool or a model request waits at the barrier.

One reply of the model is a PreToolUse and a PostToolUse for each call, and then one PostToolBatch. That is where the
turn is judged, so it is the hook that is waiting when a loop is held.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from supervisor.agents.base import Activity
from supervisor.agents.claude import launch as launching
from supervisor.agents.claude.log import (
    Batches,
    Transcripts,
    as_batch_entry,
    stop_in,
    subagent_log,
    subagent_task,
)
from supervisor.agents.claude.prompt import ClaudePrompt, PromptAuthors
from supervisor.agents.claude.teammates import Teammates
from supervisor.agents.hooks.adapter import MESSAGE_AHEAD, BlockedError, HookedAgent
from supervisor.agents.hooks.barrier import USER_SAYS, is_direction
from supervisor.agents.hooks.prompt import DIALOG_IS_OPEN, NO_TERMINAL
from supervisor.agents.hooks.server import Answer, Payload, denial, with_context
from supervisor.agents.keyboard import as_plain_words, eventually, letters
from supervisor.core import events
from supervisor.core.events import MAIN, CallKind, Outcome
from supervisor.transcripts.answers import QUESTION_TOOLS
from supervisor.transcripts.calls import call_in_hook, follow_ups
from supervisor.transcripts.fields import as_arguments, as_count, as_id, as_row, as_rows, as_text
from supervisor.transcripts.prompts import prompt_event
from supervisor.transcripts.usage import late_reply

LOG_LAG_SECONDS = 1.0
# A typed message joins the queue only after the user's own prompt hooks, which may take 30 seconds.
QUEUEING_LOOKS, LOOK_SECONDS = 12, 3.0
NO_BATCHES = "this Claude Code is too old to report failed edits or whole turns: run `claude update`"
HTTP_FAILED = "Claude Code's settings keep our HTTP hooks from reaching us, which blocks the prompt"
RUN_AGAIN = "run this again, and it will use command hooks"
RELOAD = "type /reload-plugins, then send the prompt again"


class ClaudeCode(HookedAgent):
    """The adapter for Claude Code."""

    obstacle_to_opinion = ""
    silence_causes = "--bare, --safe-mode, disableAllHooks or managed settings switch them off"
    prompt_type = ClaudePrompt
    prompt: ClaudePrompt | None
    starter: launching.ClaudeStarter

    def __init__(self, starter: launching.ClaudeStarter) -> None:
        super().__init__(starter)
        self.silence_causes = starter.why_hooks_are_off or self.silence_causes
        self._authors = PromptAuthors()
        self._log = Transcripts(self._authors.was_doubted)
        self._batches = Batches()
        self._teammates = Teammates()
        self._has_batches = False
        self._window = 0
        self._at_stop = False
        self._dialog = Activity.PERMISSION
        self._unhooked_dialog: Activity | None = None
        self._heard_at = 0.0
        self._heard_by_the_clock = 0.0
        self._prompt_ids: deque[str] = deque(maxlen=8)
        self._began_from_queue = False
        """Then the prompt's id is not known yet."""
        self._typed = ""
        self._typing_began_work = False
        self._subagents: set[str] = set()
        self._unnamed: dict[str, Path] = {}
        """The logs of subagents whose task is not read yet. It is written only after they have started."""
        self._open_spawns: set[str] = set()
        """The main agent's calls that wait for a subagent."""
        self._spawned: list[str] = []

    async def follow_hooks(self) -> None:
        try:
            await super().follow_hooks()
        finally:
            self._read_log()
            if self.host.headless:  # A short run may end before the silence is long enough to notice.
                self._check_http(time_is_up=True)
            if self.starter.why_hooks_are_off:
                self.silence.check(time_is_up=True)

    def _check_http(self, *, time_is_up: bool = False) -> None:
        if self.starter.hooks.http_has_failed(time_is_up=time_is_up):
            self.starter.hooks.give_up_http()
            self.blocked_by_us = True
            advice = RUN_AGAIN if self.host.headless else RELOAD
            self.host.warn("http", advice)
            self.host.note(f"{HTTP_FAILED}: {advice}", warning=True)

    # Hooks.

    async def answer(self, hook: str, payload: Payload) -> Answer:
        hook, _, pid = hook.partition("/")
        if hook == "SessionStart":
            self.own_pids.add(as_count(pid))
            self._teammates.notice(payload, as_count(pid), self.host.pid)
        if hook == "UserPromptSubmit":
            self.starter.hooks.heard_prompt()
            self.blocked_by_us = False
            self.host.warn("http", None)
        if teammate := self._teammates.actor_of(payload):
            return await self._answer_teammate(hook, {**payload, **teammate})
        return await self._answer(hook, payload)

    async def _answer_teammate(self, hook: str, payload: Payload) -> Answer:
        """A teammate in a pane of its own has a main agent's hooks. It counts as a subagent while it works."""
        actor = as_text(payload.get("agent_id"))
        if hook in ("SessionStart", "UserPromptSubmit", "PreToolUse") and not self.is_running(actor):
            self._subagent_began(payload, actor, Path(as_text(payload.get("transcript_path"))))
        match hook:
            case "SessionStart" | "UserPromptSubmit":
                self._note_hook(hook, payload)
                return with_context(hook, await self.pass_to_model(actor))
            case "Stop" | "StopFailure":
                return await self._answer("SubagentStop", payload)
        return await self._answer(hook, payload)

    async def _answer(self, hook: str, payload: Payload) -> Answer:
        self._note_hook(hook, payload)
        actor = as_text(payload.get("agent_id"))
        match hook:
            case "SessionStart":
                await self._session_started(payload)
            case "UserPromptSubmit":
                return await self._prompted(payload)
            case "PreToolUse":
                return await self._call_requested(payload, actor)
            case "PermissionRequest":
                self._permission_requested(as_text(payload.get("tool_name")), actor)
            case "PostToolUse" | "PostToolUseFailure":
                return await self._call_finished(hook, payload, actor)
            case "PostToolBatch":
                return await self._batch_finished(hook, self._unjudged_calls(payload), actor)
            case "Stop":
                return await self._stopped(payload)
            case "StopFailure":
                self._tell_failure(as_text(payload.get("last_assistant_message")))
                self.at_rest = Activity.FAILED
                self._became_idle()
            case "SubagentStart":
                return await self._subagent_started(payload, actor)
            case "SubagentStop" if actor in self._subagents:
                return await self._subagent_stopped(payload, actor)
            case "PreCompact":
                self.tell(events.Compaction(actor=actor))
                await self.barrier.wait()
        return {}

    def _note_hook(self, hook: str, payload: Payload) -> None:
        self.silence.heard()
        self.host.enter_folder(as_text(payload.get("agent_id")), as_text(payload.get("cwd")))
        self._log.follow_move(Path(as_text(payload.get("transcript_path"))))
        self._read_log()
        if not payload.get("agent_id"):
            self._note_window(as_count(as_row(payload.get("context_window")).get("context_window_size")))
        self._has_batches |= hook == launching.BATCHES_WORK
        self._authors.note_schedules(payload)
        if hook in ("PreToolUse", "PostToolBatch", "Stop") and not payload.get("agent_id"):
            self._became_busy(as_text(payload.get("prompt_id")))

    def _note_window(self, tokens: int) -> None:
        if tokens and tokens != self._window:
            self._window = tokens
            self.tell(events.Usage("", 0, kind=events.UsageKind.SIDE, context_limit=tokens))

    async def _session_started(self, payload: Payload) -> None:
        source, transcript = as_text(payload.get("source")), Path(as_text(payload.get("transcript_path")))
        if self._log.path == transcript:
            return
        if self._log.path and source != "compact":
            await self._wait_for_log(lambda: not self._log.awaits_total)
            self.tell(events.NewConversation())
        resumed = source in ("resume", "fork")
        recalled = self.enter_conversation(as_text(payload.get("session_id")), resumed=resumed)
        self._log.open(transcript, resumed=resumed, wants_goal=resumed and not recalled)
        self.at_rest = Activity.IDLE
        self._became_idle()

    async def _prompted(self, payload: Payload) -> Answer:
        text, prompt_id = as_text(payload.get("prompt")), as_text(payload.get("prompt_id"))
        # Work can end unseen, as when another hook blocks it. The next prompt then has a new id.
        joins_the_queue = self.busy and (not prompt_id or prompt_id in self._prompt_ids or self._began_from_queue)
        is_ours = self.sent_words.is_echo(text)
        event = None
        if is_ours:
            self._typing_began_work = not joins_the_queue
        elif event := self._authors.event_for(payload, self.host.terminal):
            self.tell(event)
        if joins_the_queue and not isinstance(event, events.MachinePrompt):
            return {}  # The hooks of the work in progress do the waiting.
        self._became_busy(prompt_id)
        if self.barrier.answer_due(MAIN):  # The reply that a question allowed has not been requested yet.
            self.barrier.allow_one_reply(MAIN)
        context = await self.pass_to_model(MAIN)
        jumps_the_queue = not is_ours and self._typed_is_queued()
        return with_context("UserPromptSubmit", context, USER_SAYS + self._typed if jumps_the_queue else "")

    async def _call_requested(self, payload: Payload, actor: str) -> Answer:
        call = call_in_hook(payload)
        self._batches.requested(call)
        if actor in self._unnamed and (task := subagent_task(self._unnamed.pop(actor))):
            self.host.tell(events.SubagentStart(task, actor=actor))
        self.host.warn("version", None if self._has_batches else NO_BATCHES)
        if reason := await self.barrier.pass_to_tool(self.host, call, actor):
            return denial(reason)
        if actor == MAIN and call.kind is CallKind.SPAWN:
            self._open_spawns.add(call.id)
        return {}

    def _permission_requested(self, tool: str, actor: str) -> None:
        """A question and a plan's approval come through this hook too."""
        self._dialog = Activity.QUESTION if tool in QUESTION_TOOLS else Activity.PERMISSION
        if self.prompt:
            self.prompt.expect_dialog()
        self.set_asking_permission(True, actor)

    async def _call_finished(self, hook: str, payload: Payload, actor: str) -> Answer:
        call_id = as_id(payload.get("tool_use_id"))
        self._batches.finished(payload, Outcome.OK if hook == "PostToolUse" else Outcome.ERROR)
        self.call_ended(call_id)
        self._open_spawns.discard(call_id)
        return {} if self._has_batches else await self._batch_finished(hook, [as_batch_entry(payload)], actor)

    def _unjudged_calls(self, batch: Payload) -> list[Payload]:
        """Until batches are known to work, each call that ran is judged by its own hook."""
        entries, had_batches = as_rows(batch.get("tool_calls")), self._has_batches
        self._has_batches = True
        return entries if had_batches else list(filter(self._batches.is_unjudged, entries))

    async def _batch_finished(self, hook: str, entries: Sequence[Payload], actor: str) -> Answer:
        self.set_asking_permission(False, actor)
        # Asked before this reply is expected: the last one may count as missing only because it was logged early.
        waits_for_usage = self.waits_for_usage and self._log.is_up_to_date()
        if actor == MAIN:
            self._forget_spawns()
            self._log.expect_a_reply()
        if self.barrier.answer_due(actor):
            await self._wait_for_log(lambda: actor in self.last_prose)
            self.tell_answer(actor)
        elif entries:
            steps = tuple(map(self._batches.step, entries))
            if waits_for_usage:
                await self._wait_for_log(lambda: self._log.has_reply_with(steps[-1].call.id))
            if self.waits_for_usage and not self._log.has_reply_with(steps[-1].call.id):
                self.tell(late_reply(actor))
            await self.host.finish_turn(events.Turn(steps, actor=actor))
            for entry, step in zip(entries, steps, strict=True):
                for event in follow_ups(step, as_arguments(entry.get("tool_input")), actor=actor):
                    self.tell(event)
        return with_context(hook, await self.pass_to_model(actor))

    async def _stopped(self, payload: Payload) -> Answer:
        self._log.sent_back = False
        self._tell_last_reply(payload, MAIN)
        if payload.get("stop_hook_active"):
            # A hook has been sending it back to work. Only the transcript says if another's did so again.
            await self._wait_for_log(lambda: self._log.sent_back)
        was_held, self._at_stop = self.barrier.closed, True
        try:
            context = await self.pass_to_model(MAIN)
        finally:
            self._at_stop = False
        if is_direction(context):
            return with_context("Stop", context)
        if not self._log.sent_back:
            self.outbox.add(MAIN, context)  # A nudge is not worth another turn.
            self._became_idle()
            return {}
        if was_held and self._typed_is_queued():
            return {"continue": False}  # Typed words would wait behind the other hook's round, so end that round.
        return with_context("Stop", context)

    def _tell_last_reply(self, payload: Payload, actor: str) -> None:
        if self.barrier.answer_due(actor):
            self.tell_answer(actor, as_text(payload.get("last_assistant_message")))
        else:
            self.tell(stop_in(payload) if actor == MAIN else events.Stop(actor=actor))

    def _tell_failure(self, error: str) -> None:
        """The model's service failed, and the error stands where its reply would."""
        if self.barrier.answer_due(MAIN):
            self.host.note(f"The agent could not answer: {error}", warning=True)
            self.tell_answer(MAIN, "")
        else:
            self.tell(events.Stop())
            self.tell(events.ServiceError(error))

    # Starting afresh.

    def obstacle_to_fresh_start(self) -> str | None:
        """A queued message would begin a turn with no hook before it."""
        self._read_log()
        if any(isinstance(prompt_event(text), events.UserMessage) for text in self._log.queue.waiting):
            return MESSAGE_AHEAD
        return super().obstacle_to_fresh_start()

    def interrupt(self) -> None:
        if self.prompt and self.busy and self._can_type():
            self.prompt.interrupt()

    def end_turn(self, hook: str, payload: Payload) -> Answer:
        if not (actor := as_text({**payload, **(self._teammates.actor_of(payload) or {})}.get("agent_id"))):
            self._became_idle()
        elif self.is_running(actor):
            self._subagent_ended(actor)
        return {"continue": False, "stopReason": "supervise is starting afresh"}

    def transcript(self) -> Path | None:
        return self._log.path

    def readable_folder(self) -> Path | None:
        return self._log.path.with_suffix("") / "tool-results" if self._log.path else None

    # Subagents.

    def is_running(self, subagent: str) -> bool:
        return subagent in self._subagents

    def foreground_subagents(self) -> list[str]:
        return list(filter(self.is_running, self._spawned)) if self._open_spawns else []

    async def _subagent_started(self, payload: Payload, actor: str) -> Answer:
        if self._open_spawns:
            self._spawned.append(actor)
        self._subagent_began(payload, actor, subagent_log(payload))
        return with_context("SubagentStart", await self.pass_to_model(actor))

    def _subagent_began(self, payload: Payload, actor: str, log: Path) -> None:
        self._subagents.add(actor)
        self._log.add_subagent(actor, log)
        self._unnamed[actor] = log
        self.tell(events.SubagentStart(as_text(payload.get("agent_type")), actor=actor))

    async def _subagent_stopped(self, payload: Payload, actor: str) -> Answer:
        self._tell_last_reply(payload, actor)
        if is_direction(context := await self.pass_to_model(actor)):
            return {"decision": "block", "reason": context}
        self._subagent_ended(actor)
        return {}

    def _subagent_ended(self, actor: str) -> None:
        self._unnamed.pop(actor, None)
        self._subagents.discard(actor)
        self.set_asking_permission(False, actor)
        self.tell(events.SubagentEnd(actor=actor))
        asyncio.get_running_loop().call_later(LOG_LAG_SECONDS, self._stop_reading, actor)

    def _stop_reading(self, actor: str) -> None:
        if not self.is_running(actor):
            self._log.drop_subagent(actor)

    def _forget_spawns(self) -> None:
        self._open_spawns.clear()
        self._spawned.clear()

    # Typing for the user.

    async def send(self, words: str, actor: str) -> str | None:
        if actor != MAIN:
            return "it is for a subagent"
        if not self.prompt:
            return NO_TERMINAL
        if self.busy and not await self._wait_for_log(self._log.is_up_to_date):
            return "its transcript, which would confirm the typing, is not being written"
        if self.asking_permission or await self.prompt.look() is None:
            return "a dialog or view covers its prompt"
        self._typed, self._typing_began_work = as_plain_words(words), False
        obstacle = await self.prompt.send(words, self._can_type, self._typed_is_queued)
        return obstacle or await self._confirm_typing(self.prompt)

    async def send_question(self, words: str, actor: str) -> str | None:
        is_idle = actor == MAIN and not self.busy
        if actor in self.asking_permission or (is_idle and not self._sees_prompt()):
            return DIALOG_IS_OPEN
        if actor == MAIN and self._at_stop:  # Once it stops, whatever is queued would go first.
            self.send_through_hook(words, actor)
        else:
            await self.send_or_use_hook(words, actor)
        return None

    async def _confirm_typing(self, prompt: ClaudePrompt) -> str | None:
        """While it is busy, the prompt hook comes too early to prove that the next request has the words."""
        for _ in range(QUEUEING_LOOKS):
            was_back = prompt.shows(self._typed)
            if await eventually(lambda: self._typing_began_work or self._typed_is_queued(), LOOK_SECONDS):
                return None
            if was_back and prompt.shows(self._typed):  # A blocked prompt goes back into the box.
                raise BlockedError
        return "typing was not confirmed"

    def _typed_is_queued(self) -> bool:
        self._read_log()
        return bool(self._typed) and letters(self._typed) in map(letters, self._log.queue.waiting)

    def _can_type(self) -> bool:
        return not self.asking_permission and self._sees_prompt()

    def _sees_prompt(self) -> bool:
        return self.prompt is not None and self.prompt.draft is not None

    # Busy or idle. Hooks mark most changes; the rest shows only in the transcript or on the screen.

    def poll(self) -> None:
        self._read_log()
        if self.prompt:
            self._read_screen(self.prompt)
        self._check_http()

    def reported_activity(self) -> Activity | None:
        if self.asking_permission:
            return None if self.prompt and self.prompt.dialog_has_closed() else self._dialog
        return self._unhooked_dialog

    def _became_busy(self, prompt_id: str = "") -> None:
        self._heard_at, self._heard_by_the_clock = time.monotonic(), time.time()
        if prompt_id and prompt_id not in self._prompt_ids:
            self._prompt_ids.append(prompt_id)
            self._began_from_queue = False
        self.set_busy(True)

    def _became_idle(self) -> None:
        self._began_from_queue = False
        self._forget_spawns()
        self.set_busy(False)

    def _read_screen(self, prompt: ClaudePrompt) -> None:
        is_still_by_us = self.barrier.closed and not self.barrier.is_ending_turns
        if MAIN in self.asking_permission:
            if prompt.dialog_has_closed():
                self.set_asking_permission(False)
        elif self.busy and not is_still_by_us and prompt.went_idle_since(self._heard_at):
            self._became_idle()
        self._unhooked_dialog = None
        if self.at_rest is Activity.STARTING and prompt.shows_dialog():
            self._unhooked_dialog = Activity.PERMISSION  # Whether to trust the folder, or a key.
        elif self.busy and prompt.has_idle_title and prompt.shows_dialog():
            self._unhooked_dialog = Activity.QUESTION
        if self.silence.waiting and self._sees_prompt():
            self.silence.expect_soon()
        elif self.silence.waiting and not self.starter.why_hooks_are_off and prompt.waits_for_the_user():
            self.silence.postpone()  # No hook comes before a dialog at the start is answered.

    def _read_log(self) -> None:
        try:
            for event in self._log.news():
                if isinstance(event, events.Interrupt):
                    for actor in self.foreground_subagents():
                        self._subagent_ended(actor)
                    self._became_idle()
                elif isinstance(event, events.MachinePrompt):
                    self._became_busy()
                self.tell(event)
        except Exception as error:
            self.host.degrade("reading the transcript", error)
        if not self.busy and self._log.queue.started_a_turn_at > self._heard_by_the_clock:
            self._became_busy()
            self._began_from_queue = True

    async def _wait_for_log(self, has_come: Callable[[], bool]) -> bool:
        def read_and_look() -> bool:
            self._read_log()
            return has_come()

        return await eventually(read_and_look, LOG_LAG_SECONDS)
