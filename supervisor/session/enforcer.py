"""Carries out the core's holds, questions and releases on the agent and its terminal."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial

from supervisor.agents.base import Agent
from supervisor.core.events import AgentAnswer
from supervisor.core.hold import CARRY_ON
from supervisor.core.verdicts import Hold, Question, Release
from supervisor.session.reporter import Reporter
from supervisor.session.state import SessionState

ANSWER_SECONDS = 180.0
NOTES_SECONDS = 2.0

Delivery = Callable[[Agent], Awaitable[None]]
"""Gives a held agent words or a new conversation, and never raises."""


class Enforcer:
    """Stops the agent and freezes its keyboard on a hold. On a release it delivers the words, and then lets go."""

    def __init__(self, agent: Agent, state: SessionState, reporter: Reporter) -> None:
        self.agent = agent
        """This is the adapter in charge just now."""
        self.notes: tuple[str, ...] = ()
        """These say what the hold does not stop."""
        self.fresh_start: Delivery | None = None
        """This carries out the next release that is a fresh start."""
        self._state = state
        self._reporter = reporter
        self._carry_on = ""
        self._undelivered: deque[Delivery] = deque()
        """More holds may come and go while one of these is being delivered."""
        self._runs_pending_calls = True
        """Every release since the agent last ran has said so."""
        self._is_paused = False
        self._speaking = asyncio.Lock()
        self._releasing: asyncio.Task[None] | None = None
        self._while_held: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def hold(self, hold: Hold) -> None:
        self._carry_on = CARRY_ON[hold.kind]
        self._stop_agent()
        self._run_while_held(self._refresh_notes())

    def hold_for_good(self) -> None:
        """Keeps an agent that is being ended from taking a turn meanwhile."""
        self._run_while_held(None)  # A question that is still being typed would let one reply through.
        self._stop_agent()

    def set_paused(self, is_paused: bool) -> None:
        """Has the agent wait for a second opinion, with its keyboard free, or lets it go on unless it is held now."""
        was_paused, self._is_paused = self._is_paused, is_paused
        if is_paused and not was_paused:
            self.agent.pause()
        elif was_paused and not is_paused and not self._must_stay_held():
            self._start(self._deliver_and_release())

    def ask(self, question: Question) -> None:
        self._run_while_held(self._ask(question.words, question.actor))

    def release(self, release: Release) -> None:
        if release.fresh and self.fresh_start:
            self._undelivered.append(self.fresh_start)
        elif release.words or self.agent.needs_words():
            self._undelivered.append(partial(self._deliver, release.words or self._carry_on, release.actor))
        self._runs_pending_calls &= release.runs_pending_calls
        self.notes = ()
        self._run_while_held(None)
        self._releasing = self._start(self._deliver_and_release())

    async def finish_release(self) -> None:
        """Returns once the latest release has been carried out."""
        if self._releasing:
            await asyncio.wait([self._releasing])

    def inform(self, notice: str) -> None:
        """Has the agent told of a rewind. A call that it chose before it could know of that does not run."""
        if self._state.hold:
            self._runs_pending_calls = False
        if not self.agent.inform(notice):
            self._reporter.note("This agent cannot be told of the rewind: say it in your next message", warning=True)

    def hand_over(self, successor: Agent) -> None:
        """Puts another adapter in charge, which takes over any hold."""
        predecessor, self.agent = self.agent, successor
        if self._must_stay_held():
            successor.hold()
        elif self._is_paused:
            successor.pause()
        predecessor.release()

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _deliver_and_release(self) -> None:
        async with self._speaking:
            terminal = self._state.process.terminal
            # What the user types from now on is kept, and follows the direction.
            with terminal.pause_input() if terminal else contextlib.nullcontext():
                self._freeze_keyboard(self._must_stay_held())
                while self._undelivered and not self._state.is_ending:
                    deliver = self._undelivered.popleft()
                    await deliver(self.agent)
            if not self._must_stay_held() and not self._is_paused:
                self.agent.release(runs_pending_calls=self._runs_pending_calls)
                self._runs_pending_calls = True

    async def _deliver(self, words: str, actor: str, agent: Agent) -> None:
        try:
            await agent.deliver(words, actor)
        except Exception as error:
            self._reporter.degrade("delivering a direction", error)

    async def _ask(self, words: str, actor: str) -> None:
        """Asks and waits. The agent's answer renews the hold, which cancels this."""
        try:
            async with self._speaking:
                await self.agent.ask(words, actor)
            await asyncio.sleep(ANSWER_SECONDS)
            self._reporter.note("The agent did not answer in time", warning=True)
        except Exception as error:
            self._reporter.degrade("asking the agent", error)
        self._reporter.tell(AgentAnswer("", actor=actor))

    async def _refresh_notes(self) -> None:
        while True:
            notes = await asyncio.to_thread(self.agent.hold_notes)
            if notes != self.notes:
                self.notes = notes
                self._reporter.changed()
            await asyncio.sleep(NOTES_SECONDS)

    def _must_stay_held(self) -> bool:
        return self._state.is_ending or self._state.hold is not None

    def _stop_agent(self) -> None:
        self._freeze_keyboard(True)
        self.agent.hold()

    def _freeze_keyboard(self, frozen: bool) -> None:
        if terminal := self._state.process.terminal:
            terminal.frozen = frozen

    def _run_while_held(self, work: Coroutine[None, None, None] | None) -> None:
        if self._while_held:
            self._while_held.cancel()
        self._while_held = self._start(work) if work else None

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
