"""Follows and holds opencode. The plugin's hooks before a tool or a model request wait at the barrier."""

import asyncio
import contextlib
import itertools
import time
from dataclasses import replace
from pathlib import Path

from supervisor.agents.base import Activity
from supervisor.agents.hooks.barrier import USER_SAYS, WHILE_PAUSED
from supervisor.agents.hooks.server import Answer, Payload
from supervisor.agents.hooks.stepwise import HookPoint, OwnProcess, StepwiseAgent
from supervisor.agents.keyboard import eventually
from supervisor.agents.opencode import launch as launching
from supervisor.agents.opencode.log import (
    CallChosen,
    Failed,
    SessionChange,
    Thread,
    call_in,
    news_in,
    parent_of,
    session_of,
    step_in,
)
from supervisor.agents.opencode.prompt import OpencodePrompt
from supervisor.core import events
from supervisor.core.events import MAIN
from supervisor.core.recent import Recent
from supervisor.transcripts.answers import QUESTION_TOOLS
from supervisor.transcripts.fields import as_arguments, as_count, as_id, as_row, as_text
from supervisor.transcripts.opencode import compaction_usage, model_in
from supervisor.transcripts.prompts import prompt_event
from supervisor.transcripts.usage import late_reply

MOST_SESSIONS = 200
MODEL_EVENTS = ("session.step.started", "message.updated")
EVENT_LAG_SECONDS = 1.0
NO_MODEL_HOOK = "this opencode has no hook before a model request, so a hold can let one through: upgrade it"
LEFT_BEHIND = "[supervise] The user has started afresh in a new session, so this one stops here."

RECEIPT_SECONDS = 15.0
MOST_INSTANCES = 100


class Opencode(StepwiseAgent):
    """The adapter for opencode, V1 and V2."""

    obstacle_to_opinion = "opencode cannot run without your plugins"
    silence_causes = "--pure, or a version that cannot load our plugin"
    prompt_type = OpencodePrompt
    prompt: OpencodePrompt | None
    new_conversation_command = "/new"
    resume_argument = "--session"

    def __init__(self, starter: launching.OpencodeStarter) -> None:
        super().__init__(starter)
        self._process = OwnProcess()
        self._sender = MessageSender()
        self._threads: Recent[str, Thread] = Recent(MOST_SESSIONS)
        self._is_v2 = starter.is_v2
        self._has_model_hook = False
        self._data_folder = launching.data_folder(starter.launch.env)
        self._database = starter.launch.env.get("OPENCODE_DB") or "opencode.db"
        self._awaits_new_session = False

    def is_running(self, subagent: str) -> bool:
        return subagent in self._threads and self._threads[subagent].busy

    def reported_activity(self) -> Activity | None:
        calls = (payload for thread in self._threads.values() for payload, _ in thread.requests.values())
        has_question = any(payload.get("tool") in QUESTION_TOOLS for payload in calls)
        return super().reported_activity() or (Activity.QUESTION if has_question else None)

    # Speaking for the user.

    async def send(self, words: str, actor: str) -> str | None:
        if self._awaits_new_session and self.prompt:  # Only a typed prompt makes one that the screen shows.
            return await self.prompt.send(words)
        if not (thread := self._threads.get(actor or self.conversation)):
            return "it has no session yet"
        obstacle = await self._add_message(thread, words)
        if not obstacle and self.waits_at(HookPoint.MODEL, actor):
            # That request was put together before the message was stored.
            self.outbox.add(actor, USER_SAYS + words)
        return obstacle

    async def send_question(self, words: str, actor: str) -> str | None:
        return "it waits for a permission" if self.asking_permission else await self.send(words, actor)

    async def _add_message(self, thread: Thread, text: str) -> str | None:
        if not thread.is_child:
            self.sent_words.add(text)
        return await self._sender.send(thread, text)

    # Starting afresh.

    def interrupt(self) -> None:
        for thread in self._threads.values():
            if thread.busy:
                self._sender.interrupt(thread)

    def end_turn(self, hook: str, payload: Payload) -> Answer:
        return {"refusal": LEFT_BEHIND}

    async def is_ready_after(self, conversation: str) -> bool:
        """No hook comes before the new session's first prompt."""
        for thread in self._threads.values():
            thread.is_left_behind = True
        self._awaits_new_session = True
        return True

    def transcript(self) -> Path | None:
        if not self._data_folder or not self.conversation:
            return None
        return self._data_folder / f"{self._database}#{self.conversation}"

    def readable_folder(self) -> Path | None:
        return self._data_folder and self._data_folder / "tool-output"

    # Hooks.

    def refusal(self, hook: str, reason: str) -> Answer:
        return {"refusal": reason} if hook == "before" else {}

    async def answer(self, hook: str, payload: Payload) -> Answer:
        if not self._process.is_ours(as_count(payload.get("pid"))):
            return {"foreign": True}
        self.own_pids.add(as_count(payload.get("pid")))
        self.silence.heard()
        match hook:
            case "hello":
                self.set_busy(self.busy)
            case "listen":
                return await self._sender.listen(payload)
            case "event":
                await self._happened(as_text(payload.get("type")), as_row(payload.get("data")))
            case "prompt":
                return await self._prompted(self._thread_in(payload), payload)
            case "model":
                return await self._model_requested(self._thread_in(payload))
            case "compaction":
                await self.barrier.wait_unless_asked(self._actor(self._thread_in(payload)))
            case "before":
                return await self._call_requested(self._thread_in(payload), payload)
            case "after":
                await self._call_finished(self._thread_in(payload), payload)
        return {}

    async def _prompted(self, thread: Thread, payload: Payload) -> Answer:
        thread.is_child |= bool(payload.get("parent"))
        thread.is_left_behind = False
        if thread.is_child:
            return {}
        self.host.enter_folder(MAIN, as_text(payload.get("folder")))
        is_first, self._awaits_new_session = self._awaits_new_session, False
        is_ours = self.sent_words.is_echo(text := as_text(payload.get("text")))
        if thread.id != self.conversation and (is_first or not is_ours):
            self.enter(thread.id, resumed=not thread.is_new)
        if not is_ours and (event := prompt_event(text)):
            self.tell(event)
        if not is_first:
            return {}
        # Unlike the text of the model's hook, this becomes a part of the message, and so stays in the history.
        await self.barrier.wait()
        return {"text": self.outbox.take(MAIN)}

    async def _model_requested(self, thread: Thread) -> Answer:
        self._has_model_hook = True
        if thread.is_left_behind:  # A background command of its has ended, say.
            return {"refusal": LEFT_BEHIND}
        self._set_thread_busy(thread, True)
        actor = self._actor(thread)
        # A call of an unknown tool ends only by an event, and events trail the hooks.
        await eventually(lambda: not thread.requests, EVENT_LAG_SECONDS)
        if self.waits_for_usage and not await eventually(lambda: not thread.owes_usage, EVENT_LAG_SECONDS):
            thread.owes_usage = False
            self.tell(late_reply(actor))
        await self._end_reply(thread)
        if self.barrier.answer_due(actor):
            self.tell_answer(actor)
        with self.waiting_at(HookPoint.MODEL, actor):
            text = await self.pass_to_model(actor)
        # This text goes with one request only. A notice must last, so it waits to be stored after the next call.
        for notice in (line for line in text.splitlines() if line.startswith(WHILE_PAUSED)):
            self.outbox.add(actor, notice)
        return {"text": text}

    async def _call_requested(self, thread: Thread, payload: Payload) -> Answer:
        self.host.warn("version", None if self._has_model_hook else NO_MODEL_HOOK)
        self._set_thread_busy(thread, True)
        call, thread.owes_usage = call_in(payload), True
        thread.requests[call.id] = payload, 0.0
        if refusal := await self.barrier.pass_to_tool(self.host, call, self._actor(thread)):
            thread.end_call(call.id)
            self.call_ended(call.id)
        elif call.id in thread.requests:
            thread.requests[call.id] = payload, time.monotonic()
        return {"refusal": refusal}

    async def _call_finished(self, thread: Thread, payload: Payload) -> None:
        """The last call's hook waits, so that a message stored meanwhile is in the very next request."""
        actor = self._actor(thread)
        self._end_call(thread, as_id(payload.get("id")), payload)
        if self._is_v2 and thread.is_complete:
            await eventually(lambda: thread.streamed, EVENT_LAG_SECONDS)
        if thread.is_complete and (thread.streamed or not self._is_v2):
            await self.close_turn(actor)
            if not self.barrier.closed and (nudge := self.outbox.take(actor)):
                failed = await self._add_message(thread, nudge)
                self.outbox.add(actor, nudge if failed else "")
        await self.barrier.wait_unless_asked(actor)

    async def _happened(self, kind: str, data: Payload) -> None:
        thread, news = self._thread(session_of(data)), news_in(kind, data)
        if kind in MODEL_EVENTS:
            thread.model = model_in(as_row(data.get("info")) or data) or thread.model
        match news:
            case events.Event():
                self._tell_from(thread, news, data)
            case CallChosen():
                thread.chosen.add(news.call_id)
            case Failed():
                self._end_call(thread, news.call_id, {"error": news.error})
            case SessionChange.CREATED:
                thread.is_new, thread.is_child = True, bool(parent_of(data))
            case SessionChange.STREAMED:
                thread.streamed = True
            case SessionChange.ASKS_PERMISSION | SessionChange.HAS_PERMISSION:
                self.set_asking_permission(news is SessionChange.ASKS_PERMISSION)
            case SessionChange.FINISHED | SessionChange.FAILED | SessionChange.INTERRUPTED if thread.busy:
                await self._stopped(thread, interrupted=news is SessionChange.INTERRUPTED)
                if news is SessionChange.FAILED and self._actor(thread) == MAIN:
                    self.at_rest = Activity.FAILED

    def _tell_from(self, thread: Thread, event: events.Event, data: Payload) -> None:
        if isinstance(event, events.Usage):
            thread.owes_usage &= not event.tokens
            event = replace(event, model=event.model or thread.model)
        elif isinstance(event, events.Compaction):
            for usage in compaction_usage(data):
                self._tell_from(thread, usage, data)
        self.tell(replace(event, actor=self._actor(thread)))

    async def _stopped(self, thread: Thread, *, interrupted: bool) -> None:
        actor = self._actor(thread)
        await self._end_reply(thread)
        if self.barrier.answer_due(actor):
            self.tell_answer(actor)
        else:
            self.tell(events.Interrupt(actor=actor) if interrupted else events.Stop(actor=actor))
        self._set_thread_busy(thread, False)

    # The state of its sessions.

    def _end_call(self, thread: Thread, call_id: str, ending: Payload) -> None:
        if request := thread.end_call(call_id):
            payload, began_at = {**request[0], **ending}, request[1]
            step = step_in(payload, time.monotonic() - began_at if began_at else 0.0)
            self.add_step(step, as_arguments(payload.get("input")), self._actor(thread))

    async def _end_reply(self, thread: Thread) -> None:
        for call_id in thread.begin_reply():
            self.call_ended(call_id)
        await self.close_turn(self._actor(thread))

    def _set_thread_busy(self, thread: Thread, busy: bool) -> None:
        if not self.conversation and not thread.is_child:
            self.enter(thread.id, resumed=not thread.is_new)
        was_busy, thread.busy = thread.busy, busy
        if (actor := self._actor(thread)) == MAIN:
            self.set_busy(busy)
        elif busy != was_busy:
            self.tell(events.SubagentStart("subagent", actor=actor) if busy else events.SubagentEnd(actor=actor))

    def _actor(self, thread: Thread) -> str:
        return MAIN if thread.id == self.conversation else thread.id

    def _thread_in(self, payload: Payload) -> Thread:
        thread = self._thread(as_text(payload.get("session")))
        thread.instance = as_text(payload.get("instance"))
        return thread

    def _thread(self, session: str) -> Thread:
        self._threads[session] = self._threads.get(session) or Thread(session)
        return self._threads[session]


class MessageSender:
    """Has the plugin add a message to a session, or interrupt it. The plugin keeps one request open for that."""

    def __init__(self) -> None:
        self._messages: Recent[str, asyncio.Queue[Answer]] = Recent(MOST_INSTANCES)
        self._receipts: dict[int, asyncio.Future[str]] = {}
        self._numbers = itertools.count(1)

    async def listen(self, payload: Payload) -> Answer:
        """opencode loads the plugin once for each directory, and each instance listens for itself."""
        if (receipt := self._receipts.get(as_count(payload.get("said")))) and not receipt.done():
            receipt.set_result(as_text(payload.get("error")))
        return await self._queue(as_text(payload.get("instance"))).get()

    async def send(self, thread: Thread, text: str) -> str | None:
        """Gives what went wrong, if anything did."""
        number = next(self._numbers)
        self._receipts[number] = asyncio.get_running_loop().create_future()
        message = {"id": number, "session": thread.id, "text": text, "idle": not thread.busy}
        self._queue(thread.instance).put_nowait(message)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RECEIPT_SECONDS):
                    return await self._receipts[number] or None
            return "the plugin did not confirm it"
        finally:
            del self._receipts[number]

    def interrupt(self, thread: Thread) -> None:
        self._queue(thread.instance).put_nowait({"id": next(self._numbers), "session": thread.id, "interrupt": True})

    def _queue(self, instance: str) -> asyncio.Queue[Answer]:
        if instance not in self._messages:
            self._messages[instance] = asyncio.Queue()
        return self._messages[instance]
