"""Carries out the core's holds, releases and questions on the agent and its terminal."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine

from supervisor.agents.base import Agent, Host
from supervisor.core.events import AgentAnswer
from supervisor.core.verdicts import Hold, Question, Release

ANSWER_SECONDS = 180.0
NOTES_SECONDS = 2.0

# For an agent whose turn ended during the hold, as it does when asked. A call that was waiting is gone.
CARRY_ON = "Keep going with the task."
CARRY_ON_WITH_INSTALL = "I approve the install that you wanted. Go ahead with it and carry on with the task."


class Holding:
    def __init__(self, agent: Agent, host: Host, changed: Callable[[], None]) -> None:
        self.agent = agent
        self.hold: Hold | None = None
        self.notes: tuple[str, ...] = ()
        self._host = agent.host = host
        self._changed = changed
        self._was_asked = False
        self._for_good = False
        self._speaking = asyncio.Lock()
        self._while_held: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def hand_over(self, successor: Agent) -> None:
        """Another adapter takes over, and with it any hold."""
        predecessor, self.agent = self.agent, successor
        successor.host = self._host
        if self._must_stay_held():
            successor.hold()
        predecessor.release()

    def begin(self, hold: Hold) -> None:
        self.hold = hold
        self._freeze(True)
        self.agent.hold()
        self._run_while_held(self._refresh_notes())

    def begin_for_good(self) -> None:
        """The agent is being ended, and must take no turn meanwhile."""
        self._for_good = True
        self._run_while_held(None)  # A question that is still being typed would let one reply through.
        self._freeze(True)
        self.agent.hold()

    def ask(self, question: Question) -> None:
        assert self.hold is not None
        self._was_asked = True
        self._run_while_held(self._ask(question.words, self.hold.actor))

    def end(self, release: Release) -> None:
        if not (hold := self.hold):
            return
        carry_on = CARRY_ON_WITH_INSTALL if hold.report.library else CARRY_ON
        words = release.words or (carry_on if self._was_asked or self.agent.needs_words() else "")
        self.hold, self.notes, self._was_asked = None, (), False
        self._run_while_held(None)
        self._start(self._release(words, hold.actor))

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _release(self, words: str, actor: str) -> None:
        async with self._speaking:
            terminal = self._host.terminal
            # What the user types from now on is kept, and follows the direction.
            with terminal.pause_input() if terminal else contextlib.nullcontext():
                self._freeze(self._must_stay_held())
                if words and not self._for_good:
                    await self._deliver(words, actor)
            if not self._must_stay_held():
                self.agent.release()

    async def _deliver(self, words: str, actor: str) -> None:
        try:
            await self.agent.deliver(words, actor)
        except Exception as error:
            self._host.degrade("delivering a direction", error)

    async def _ask(self, words: str, actor: str) -> None:
        try:
            async with self._speaking:
                await self.agent.ask(words, actor)
            await asyncio.sleep(ANSWER_SECONDS)
            self._host.note("The agent did not answer in time", warning=True)
        except Exception as error:
            self._host.degrade("asking the agent", error)
        self._host.tell(AgentAnswer("", actor=actor))

    async def _refresh_notes(self) -> None:
        while True:
            notes = await asyncio.to_thread(self.agent.hold_notes)
            if notes != self.notes:
                self.notes = notes
                self._changed()
            await asyncio.sleep(NOTES_SECONDS)

    def _must_stay_held(self) -> bool:
        return self._for_good or self.hold is not None

    def _freeze(self, frozen: bool) -> None:
        if self._host.terminal:
            self._host.terminal.frozen = frozen

    def _run_while_held(self, work: Coroutine[None, None, None] | None) -> None:
        if self._while_held:
            self._while_held.cancel()
        self._while_held = self._start(work) if work else None

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
