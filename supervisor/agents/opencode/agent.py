"""Follows and holds opencode. The plugin's hooks before a tool or a model request wait at the gate."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from supervisor.agents.base import Launch
from supervisor.agents.hooks.reporter import Reporter
from supervisor.agents.hooks.server import Answer, Payload
from supervisor.agents.hooks.stepwise import StepwiseAgent
from supervisor.agents.keyboard import eventually
from supervisor.agents.opencode import command_line
from supervisor.agents.opencode.courier import Courier
from supervisor.agents.opencode.happenings import Change, Chosen, Failed, happening, parent_of, session_of
from supervisor.agents.opencode.thread import Thread, call_in, step_in
from supervisor.agents.programs import remembered_output, version_in
from supervisor.core import events
from supervisor.core.events import MAIN
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_arguments, as_count, as_id, as_row, as_text
from supervisor.transcripts.prompts import prompt_event

MOST_SESSIONS = 200
EVENT_LAG_SECONDS = 1.0
SILENCE_CAUSES = "--pure, or a version that cannot load our plugin"
ELSEWHERE = "this opencode runs its turns on another server, where they cannot be followed"
NO_MODEL_HOOK = "this opencode has no hook before a model request, so a hold can let one through: upgrade it"


class Opencode(StepwiseAgent):
    name = "opencode"
    program = "opencode"
    install_hint = "npm install -g @opencode/cli"

    def __init__(self) -> None:
        super().__init__()
        self._reporter = Reporter()
        self._courier = Courier()
        self._threads: Recent[str, Thread] = Recent(MOST_SESSIONS)
        self._runs_elsewhere = False
        self._is_v2 = True
        self._has_model_hook = False

    def is_headless(self, args: Sequence[str]) -> bool:
        return command_line.subcommand(args) in command_line.HEADLESS_COMMANDS

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        return command_line.has_no_turns(args)

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        self._runs_elsewhere = self.reads_output = command_line.runs_elsewhere(launch.argv[1:])
        if self._runs_elsewhere:
            return launch
        self._is_v2 = version_in(remembered_output(launch.argv[0], "--version", launch.env)) >= (2,)
        return command_line.with_plugin(launch, self.endpoint.address_file, is_v2=self._is_v2)

    async def follow(self) -> None:
        if self._runs_elsewhere:
            self.host.set_unsupervised(ELSEWHERE)
            return
        self.watch_for_silence(SILENCE_CAUSES)
        await super().follow()

    def poll(self) -> None:
        self.silence.check()

    # Speaking.

    async def deliver(self, words: str, actor: str) -> None:
        if obstacle := await self._say(words, actor := self._listener(actor)):
            self.say_through_hook(words, actor, obstacle)

    async def ask(self, words: str, actor: str) -> None:
        listener = self._listener(actor)
        if obstacle := "it waits for a permission" if self.asking_permission else await self._say(words, listener):
            self.decline_to_ask(obstacle, actor)
        else:
            self.allow_answer(listener)

    async def _say(self, words: str, actor: str) -> str | None:
        """Gives what stood in the way, if anything did."""
        self.gate.collect(actor)  # A nudge that is still waiting is out of date.
        if not (thread := self._threads.get(actor or self.conversation)):
            return "it has no session yet"
        if thread.busy:
            self.gate.overtake(actor)
        obstacle = await self._courier.say(thread.instance, thread.id, words, idle=not thread.busy)
        if not obstacle and self.gate.waiting_at("the model", actor):
            self.gate.post(actor, words)  # That request was put together before the message was stored.
        return obstacle

    def _listener(self, actor: str) -> str:
        return actor if actor in self._threads and self._threads[actor].busy else MAIN

    # Hooks.

    async def answer(self, hook: str, payload: Payload) -> Answer:
        if not self._reporter.is_ours(as_count(payload.get("pid"))):
            return {"foreign": True}
        self.silence.heard()
        match hook:
            case "hello":
                self.set_mid_turn(self.mid_turn)
            case "listen":
                return await self._courier.listen(payload)
            case "event":
                await self._happened(as_text(payload.get("type")), as_row(payload.get("data")))
            case "prompt":
                self._prompted(self._thread_in(payload), payload)
            case "model":
                return await self._model_requested(self._thread_in(payload))
            case "compaction":
                await self.gate.pass_on(self._actor(self._thread_in(payload)))
            case "before":
                return await self._call_requested(self._thread_in(payload), payload)
            case "after":
                await self._call_finished(self._thread_in(payload), payload)
        return {}

    def _prompted(self, thread: Thread, payload: Payload) -> None:
        thread.is_child |= bool(payload.get("parent"))
        if thread.is_child or self._courier.recognises(text := as_text(payload.get("text"))):
            return
        if thread.id != self.conversation:
            self.enter(thread.id, resumed=not thread.is_new)
        if event := prompt_event(text):
            self.tell(event)

    async def _model_requested(self, thread: Thread) -> Answer:
        self._has_model_hook = True
        self._set_busy(thread, True)
        actor = self._actor(thread)
        # A call of an unknown tool ends only by an event, and events trail the hooks.
        await eventually(lambda: not thread.requests, EVENT_LAG_SECONDS)
        await self._end_reply(thread)
        if self.gate.answer_due(actor):
            self.tell_answer(actor)
        with self.gate.standing_at("the model", actor):
            return {"text": await self.gate.pass_to_model(actor)}

    async def _call_requested(self, thread: Thread, payload: Payload) -> Answer:
        self.host.warn("version", None if self._has_model_hook else NO_MODEL_HOOK)
        self._set_busy(thread, True)
        call = call_in(payload)
        thread.requests[call.id] = payload, 0.0
        if refusal := await self.gate.pass_to_tool(self.host, call, self._actor(thread)):
            thread.end_call(call.id)
            self.host.call_ended(call.id)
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
            if not self.gate.closed and (nudge := self.gate.collect(actor)):
                failed = await self._courier.say(thread.instance, thread.id, nudge, idle=False)
                self.gate.post(actor, nudge if failed else "")
        await self.gate.pass_on(actor)

    async def _happened(self, kind: str, data: Payload) -> None:
        thread, news = self._thread(session_of(data)), happening(kind, data)
        match news:
            case events.Event():
                self.tell(replace(news, actor=self._actor(thread)))
            case Chosen():
                thread.chosen.add(news.call_id)
            case Failed():
                self._end_call(thread, news.call_id, {"error": news.error})
            case Change.CREATED:
                thread.is_new, thread.is_child = True, bool(parent_of(data))
            case Change.STREAMED:
                thread.streamed = True
            case Change.ASKS_PERMISSION | Change.HAS_PERMISSION:
                self.set_asking_permission(news is Change.ASKS_PERMISSION)
            case Change.FINISHED | Change.INTERRUPTED if thread.busy:
                await self._stopped(thread, interrupted=news is Change.INTERRUPTED)

    async def _stopped(self, thread: Thread, *, interrupted: bool) -> None:
        actor = self._actor(thread)
        await self._end_reply(thread)
        if self.gate.answer_due(actor):
            self.tell_answer(actor)
        else:
            self.tell(events.Interrupt(actor=actor) if interrupted else events.Stop(actor=actor))
        self._set_busy(thread, False)

    # The state of its sessions.

    def _end_call(self, thread: Thread, call_id: str, ending: Payload) -> None:
        if request := thread.end_call(call_id):
            payload, began_at = {**request[0], **ending}, request[1]
            step = step_in(payload, time.monotonic() - began_at if began_at else 0.0)
            self.add_step(step, as_arguments(payload.get("input")), self._actor(thread))

    async def _end_reply(self, thread: Thread) -> None:
        for call_id in thread.begin_reply():
            self.host.call_ended(call_id)
        await self.close_turn(self._actor(thread))

    def _set_busy(self, thread: Thread, busy: bool) -> None:
        if not self.conversation and not thread.is_child:
            self.enter(thread.id, resumed=not thread.is_new)
        was_busy, thread.busy = thread.busy, busy
        if (actor := self._actor(thread)) == MAIN:
            self.set_mid_turn(busy)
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
