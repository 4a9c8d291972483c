"""What a nudge, a hold, a direction and a question are for any agent whose hooks can wait.

The server hands each hook to the adapter's `answer`, which tells the session what happened and then waits at the
barrier. The session's enforcer calls `hold`, then perhaps `ask`, then `deliver` if there are words, and `release`.
A fresh start takes the place of `deliver`: it ends every turn, leaves the conversation, and types into the new one.
"""

import asyncio
import contextlib
import time
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import cached_property

import psutil

from supervisor.agents.base import Activity, Agent, ConversationStart, FreshStartError
from supervisor.agents.hooks.barrier import (
    CANCELLED,
    USER_SAYS,
    WHILE_PAUSED,
    HookBarrier,
    Outbox,
    TurnEndedError,
    marked,
)
from supervisor.agents.hooks.prompt import DIALOG_IS_OPEN, NO_TERMINAL, Prompt
from supervisor.agents.hooks.server import Answer, Payload, UnreadableHookError, denial, serve_hooks
from supervisor.agents.hooks.silence import SilenceWatch
from supervisor.agents.hooks.starter import HookedStarter
from supervisor.agents.hooks.stopper import OwnProcesses, ProcessStopper
from supervisor.agents.keyboard import SentWords, eventually
from supervisor.agents.processes import STOPPED_FILE, running_shells
from supervisor.agents.starter import SESSION_VARIABLE
from supervisor.core.events import (
    MAIN,
    AgentAnswer,
    Event,
    HoldRequest,
    Interrupt,
    Prose,
    Stop,
    SubagentEnd,
    SubagentStart,
    UserMessage,
)
from supervisor.core.recent import Recent
from supervisor.core.text import PLAIN_NAME

POLL_SECONDS = 0.25
IDLE_AFTER_SECONDS = 30.0
IDLE_POLL_SECONDS = 5.0
CATCH_UP_SECONDS = 1.0
WORK_END_SECONDS = 30.0
NEW_CONVERSATION_SECONDS = 15.0
STILL_AT_WORK = "it is in the middle of a call or a reply"
MESSAGE_AHEAD = "a message of yours is ahead of it"
STOPPED_NOTE = "It was between two hooks, so its process is stopped and its screen may not move."


class BlockedError(Exception):
    """One of the user's own hooks refused the words, so they must not reach the model another way."""


class HookedAgent(Agent):
    """Holds an agent by leaving its hooks unanswered. A subclass speaks that agent's protocol."""

    can_ask = True
    reports_usage = True
    can_start_afresh = True
    can_reply = True
    new_conversation_command = "/clear"
    silence_causes: str
    """Why its hooks might not reach us, for the header."""
    resume_argument: str = "--resume"
    """Comes before a conversation's id."""
    prompt_type: type[Prompt]

    def __init__(self, starter: HookedStarter) -> None:
        self.starter = starter
        self.name = starter.name
        self.reads_output = bool(starter.obstacle)
        self.barrier = HookBarrier()
        self.outbox = Outbox()
        self.sent_words = SentWords()
        self.prompt: Prompt | None = None
        """It stays None where there is no terminal."""
        self.busy = False
        """The main agent is somewhere between a prompt and its stop."""
        self.asking_permission: set[str] = set()
        self.at_rest = Activity.STARTING
        """How its last work ended, which is what shows while it is not busy."""
        self._subagents_at_work: set[str] = set()
        self.last_prose: Recent[str, str] = Recent()
        self._was_asked = False
        self._was_cut_off = False
        """Its work ended in this hold, by a fresh start that failed or with an earlier launch."""
        self.own_pids: set[int] = set()
        """The processes that send the hooks. A hold stops them where no hook waits."""
        self.session_id = starter.launch.env.get(SESSION_VARIABLE)
        self._process_stopper: ProcessStopper | None = None
        self._is_speaking = False
        self._sign_of_life = asyncio.Event()
        self._last_sign_of_life_at = time.monotonic()

    # What each agent fills in.

    @abstractmethod
    async def answer(self, hook: str, payload: Payload) -> Answer:
        """Tells the host what the hook shows, waits at the barrier, and gives the hook's answer."""

    def poll(self) -> None:
        """Looks for what no hook reports, in the log or on the screen."""

    def reported_activity(self) -> Activity | None:
        """What says more than `busy` does, such as a dialog that is open."""
        return Activity.PERMISSION if self.asking_permission else None

    @abstractmethod
    async def send(self, words: str, actor: str) -> str | None:
        """Gives the words to the actor as the user's own message. Returns what stood in the way, if anything did."""

    async def send_question(self, words: str, actor: str) -> str | None:
        """Like `send`, but the words must lead to a reply with no key from the user."""
        return await self.send(words, actor)

    @abstractmethod
    def is_running(self, subagent: str) -> bool: ...

    def foreground_subagents(self) -> list[str]:
        """The main agent hears nothing until these are done."""
        return []

    def end_turn(self, hook: str, payload: Payload) -> Answer:
        """Notes that the hook's actor stops here, and gives the answer that makes it."""
        return {"continue": False}

    def refusal(self, hook: str, reason: str) -> Answer:
        """The answer that keeps a call from running, if this hook comes before one."""
        return denial(reason) if hook == "PreToolUse" else {}

    def interrupt(self) -> None:
        """Cuts short a call or a request that no hook holds, if it can. The process may be stopped just now."""

    async def end_work(self) -> bool:
        """Waits until no actor is at work. The barrier is ending their turns meanwhile."""
        return await eventually(lambda: not self.busy and not self._subagents_at_work, WORK_END_SECONDS)

    async def is_ready_after(self, conversation: str) -> bool:
        """Waits for the sign, if this agent gives one before the next prompt, that it has left that conversation."""
        return await eventually(lambda: self.conversation != conversation, NEW_CONVERSATION_SECONDS)

    # Following.

    async def follow(self) -> None:
        if self.starter.obstacle:
            self.host.set_unsupervised(self.starter.obstacle)
        else:
            await self.follow_hooks()

    async def follow_hooks(self) -> None:
        if self.host.terminal:
            self.prompt = self.prompt_type(self.host.terminal, self.sent_words)
            self.host.terminal.on_output(lambda _: self._note_sign_of_life())
        serving = serve_hooks(self.starter.endpoint, self._answer_whatever_happens)
        await asyncio.gather(serving, self._keep_polling())

    @cached_property
    def silence(self) -> SilenceWatch:
        return SilenceWatch(self.host, self.silence_causes)

    def tell(self, event: Event) -> None:
        """Passes an event on to the host."""
        if isinstance(event, Prose):
            self.last_prose[event.actor] = event.text
        elif isinstance(event, UserMessage) and event.actor == MAIN and not event.question:
            self.heard_prompts = [*self.heard_prompts, event.text]
        elif isinstance(event, SubagentStart):
            self._subagents_at_work.add(event.actor)
            event = replace(event, name=self.barrier.take_task() or event.name)
        elif isinstance(event, SubagentEnd):
            self._subagents_at_work.discard(event.actor)
            self.barrier.end_reply(event.actor)
        elif isinstance(event, Stop | Interrupt) and event.actor == MAIN:
            self.at_rest = Activity.FINISHED if isinstance(event, Stop) else Activity.IDLE
        self.host.tell(event)

    def enter_conversation(self, conversation: str, *, resumed: bool) -> bool:
        """True if its earlier counters were brought back, and with them any hold."""
        if conversation != self.conversation:
            self.heard_prompts = self.unlogged_directions = ()
        self.conversation = conversation
        recalled = self.host.enter_conversation(conversation, resumed=resumed)
        self._was_cut_off |= recalled and self.barrier.closed
        return recalled

    def resume_command(self) -> str:
        is_known = PLAIN_NAME.fullmatch(self.conversation)
        return f"supervise {self.name} {self.resume_argument} {self.conversation}" if is_known else ""

    def call_ended(self, call_id: str) -> None:
        self.barrier.call_ended(call_id)
        self.host.call_ended(call_id)

    def set_busy(self, busy: bool) -> None:
        self.busy = busy
        if busy or self.at_rest is Activity.STARTING:
            self.at_rest = Activity.IDLE
        if not busy:
            self.barrier.end_reply(MAIN)
            self.asking_permission.discard(MAIN)
        self.show_activity()

    def set_asking_permission(self, asking: bool, actor: str = MAIN) -> None:
        if asking:
            self.asking_permission.add(actor)
            self.host.set_activity(Activity.WORKING)  # A dialog that follows another is a new wait.
        else:
            self.asking_permission.discard(actor)
        self.show_activity()

    def show_activity(self) -> None:
        # An agent that stops while its subagents run goes on when they are done.
        at_rest = Activity.IDLE if self._subagents_at_work else self.at_rest
        self.host.set_activity(self.reported_activity() or (Activity.WORKING if self.busy else at_rest))

    async def pass_to_model(self, actor: str) -> str:
        """Waits until the actor may send a model request, and gives the text that must go with it."""
        await self.barrier.pass_to_model(actor)
        return self.outbox.take(actor)

    async def _answer_whatever_happens(self, hook: str, payload: Payload | UnreadableHookError) -> Answer:
        self._note_sign_of_life()
        if isinstance(payload, UnreadableHookError):
            self.host.note(f"A {hook} hook was not judged: {payload}", warning=True)
            self.host.fail_closed("reading a hook's payload", payload)
        else:
            try:
                return await self.answer(hook, payload)
            except TurnEndedError:
                return self.end_turn(hook, payload)
            except Exception as error:
                self.host.fail_closed("reading hooks", error)
        # What we could not read must not slip through a hold.
        return {} if await self.barrier.wait() else self.refusal(hook, CANCELLED)

    async def until_next_poll(self, seconds: float) -> None:
        """Waits longer for an agent that has been idle a while, unless it prints something or sends a hook."""
        await asyncio.sleep(seconds)
        is_quiet = time.monotonic() - self._last_sign_of_life_at > IDLE_AFTER_SECONDS
        if is_quiet and self.host.terminal and not self.busy and not self._subagents_at_work:
            self._sign_of_life.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(IDLE_POLL_SECONDS):
                    await self._sign_of_life.wait()

    def _note_sign_of_life(self) -> None:
        self._last_sign_of_life_at = time.monotonic()
        self._sign_of_life.set()

    async def _keep_polling(self) -> None:
        while True:
            await self.until_next_poll(POLL_SECONDS)
            try:
                self.poll()
                self.show_activity()
                self.silence.check()
            except Exception as error:
                self.host.degrade("following the agent", error)

    # Holding.

    def nudge(self, message: str, actor: str) -> None:
        self.outbox.add(actor, marked(message))

    def inform(self, notice: str) -> bool:
        self.outbox.add(MAIN, WHILE_PAUSED + notice)
        return True

    def pause(self) -> None:
        self.barrier.close()

    def hold(self) -> None:
        self.barrier.close()
        if self.own_pids and not self._process_stopper:
            with contextlib.suppress(psutil.NoSuchProcess):
                processes = OwnProcesses(self.host.pid, self.session_id, self.own_pids)
                self._process_stopper = ProcessStopper(processes, self.host.folder / STOPPED_FILE, self._must_stop)
        if self._process_stopper:
            self._process_stopper.start()

    def hold_notes(self) -> tuple[str, ...]:
        shells = tuple(f"A background shell is still running: {command}" for command in running_shells(self.host.pid))
        return (STOPPED_NOTE, *shells) if self._is_stopped() else shells

    def needs_words(self) -> bool:
        return self._was_asked or (self._was_cut_off and not self.busy)

    def release(self, *, runs_pending_calls: bool = False) -> None:
        self._was_asked = self._was_cut_off = False
        self.barrier.open(runs_pending_calls=runs_pending_calls)
        if self._process_stopper:
            self._process_stopper.end()

    def let_end(self) -> None:
        if self._process_stopper:
            self._process_stopper.end()

    def _is_stopped(self) -> bool:
        return self._process_stopper is not None and self._process_stopper.has_stopped_it

    def _must_stop(self) -> bool:
        return not self._is_speaking and not self.barrier.allows_a_reply and self.could_act()

    def could_act(self) -> bool:
        """Whether it could start a tool or a model request before it next comes to a hook of ours."""
        at_work = [*self._subagents_at_work, MAIN] if self.busy else self._subagents_at_work
        return not all(map(self.barrier.holds, at_work))

    @contextlib.asynccontextmanager
    async def _speaking(self) -> AsyncIterator[None]:
        """A stopped process takes no words. It first gets a moment to reach the hook where it would have waited."""
        self._is_speaking = True
        try:
            if self._process_stopper and self._is_stopped():
                self._process_stopper.let_run()
                await eventually(lambda: not self.could_act(), CATCH_UP_SECONDS)
            yield
        finally:
            self._is_speaking = False

    # Speaking for the user.

    async def deliver(self, words: str, actor: str) -> None:
        self._was_asked = False
        try:
            async with self._speaking():
                for recipient in self._recipients(actor):
                    self._clear_the_way(recipient)
                    await self.send_or_use_hook(words, recipient)
        except BlockedError:
            self.host.note("One of your own hooks blocked the direction, so the agent stays held", warning=True)
            self.host.tell(HoldRequest())

    async def reply(self, words: str, is_idle: Callable[[], bool]) -> str | None:
        return await self.prompt.reply(words, is_idle) if self.prompt else f"Not sent: {NO_TERMINAL}."

    async def ask(self, words: str, actor: str) -> None:
        self._was_asked = True
        recipient = self._recipients(actor)[-1]
        self._clear_the_way(recipient)
        try:
            async with self._speaking():
                obstacle = await self.send_question(words, recipient)
        except BlockedError:
            obstacle = "one of your own hooks blocked the question"
        if obstacle:
            self.host.note(f"The agent cannot be asked now: {obstacle}", warning=True)
            self.tell_answer(actor, "")
        else:
            self.last_prose.pop(recipient, None)
            self.barrier.allow_one_reply(recipient)

    def tell_answer(self, actor: str, text: str | None = None) -> None:
        """Ends a question, with the actor's latest words unless others are given. It is held again."""
        self.hold()
        self.host.tell(AgentAnswer(self.last_prose.get(actor, "") if text is None else text, actor=actor))

    async def send_or_use_hook(self, words: str, actor: str) -> None:
        """Whatever goes wrong with sending, the words are not lost."""
        try:
            obstacle = await self.send(words, actor)
        except BlockedError:
            raise
        except Exception as error:
            self.host.degrade("delivering a direction", error)
            obstacle = "sending it went wrong"
        if not obstacle:
            return
        self.send_through_hook(words, actor)
        self.unlogged_directions = [*self.unlogged_directions, words]
        if actor == MAIN and not self.busy:
            self.host.note(f"will go with your next prompt, through the hook: {obstacle}", warning=True)
        else:
            self.host.note(f"sent through the hook: {obstacle}")

    def send_through_hook(self, words: str, actor: str) -> None:
        self._clear_the_way(actor)
        self.outbox.add(actor, USER_SAYS + words)

    def _recipients(self, actor: str) -> list[str]:
        """Words for the main agent also go to the subagents that it waits for. The last of all can reply at once."""
        if actor != MAIN and self.is_running(actor):
            return [actor]
        return [MAIN, *reversed(self.foreground_subagents())]

    def _clear_the_way(self, actor: str) -> None:
        """The user's words put earlier nudges and chosen calls out of date, but not an earlier direction."""
        self.outbox.drop_nudges(actor)
        if actor != MAIN or self.busy:
            self.barrier.cancel_reply(actor)

    # Starting afresh.

    def obstacle_to_fresh_start(self) -> str | None:
        if not self.prompt:
            return NO_TERMINAL
        return DIALOG_IS_OPEN if self.reported_activity() in (Activity.PERMISSION, Activity.QUESTION) else None

    async def start_afresh(self, opening: ConversationStart) -> None:
        old, words = self.conversation, opening.words
        if obstacle := self.obstacle_to_fresh_start():
            raise FreshStartError(obstacle)
        self._was_cut_off |= self.busy
        if self.could_act():
            self.interrupt()
        async with self._speaking():
            if obstacle := await self._leave_conversation():
                raise FreshStartError(obstacle)
            self.outbox.clear()
            self._was_asked, self._was_cut_off = False, True
            if self.prompt:
                self.prompt.attach(opening.images())
            try:
                obstacle = await self.send(words, MAIN)
            except BlockedError:
                raise FreshStartError("one of your own hooks blocked the new conversation's first message") from None
            finally:
                if self.prompt:
                    self.prompt.attach(())
        if obstacle:  # Whatever the user answers next, the new conversation needs its task.
            self.send_through_hook(f"{words}\n\n{marked(opening.context())}", MAIN)
            raise FreshStartError(f"{obstacle}. It has left the old conversation")
        if old and self.conversation == old:
            raise FreshStartError(f"it did not take {self.new_conversation_command}")
        self.heard_prompts = [words]
        # The prompt's hook is waiting, and takes this along.
        self.outbox.add(MAIN, marked(opening.context()))

    async def _leave_conversation(self) -> str | None:
        """Gives what stood in the way, if anything did."""
        old, prompt = self.conversation, self.prompt
        if not prompt or await prompt.look() is None:
            return DIALOG_IS_OPEN
        with self.barrier.ending_turns():
            has_ended = await self.end_work()
            if obstacle := self.obstacle_to_fresh_start() or (None if has_ended else STILL_AT_WORK):
                return obstacle
            if obstacle := await prompt.run_command(self.new_conversation_command):
                return obstacle
            return None if await self.is_ready_after(old) else f"it did not take {self.new_conversation_command}"
