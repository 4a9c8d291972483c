"""Carries out the core's holds, questions and releases on the agent and its terminal."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import TYPE_CHECKING

from supervisor.agents.base import Agent, FreshStartError, Host
from supervisor.core.events import AgentAnswer
from supervisor.core.hold import CARRY_ON
from supervisor.core.verdicts import Hold, HoldAction, HoldKind, Question, Release

if TYPE_CHECKING:
    from supervisor.session.afresh import Handover

ANSWER_SECONDS = 180.0
NOTES_SECONDS = 2.0


class Enforcer:
    """Stops the agent and freezes its keyboard on a hold. On a release it delivers the words first, and then lets go.

    The core alone knows whether a hold is in force: `is_held` asks it.
    """

    def __init__(self, agent: Agent, host: Host, is_held: Callable[[], bool], changed: Callable[[], None]) -> None:
        self.agent = agent
        self.notes: tuple[str, ...] = ()
        """What the hold does not stop."""
        self.remark = ""
        """Why the last answer left the agent held."""
        self.handover: Handover | None = None
        """For the next release that is a fresh start."""
        self._host = agent.host = host
        self._is_held = is_held
        self._changed = changed
        self._carry_on = ""
        self._is_ending = False
        self._undelivered: deque[tuple[str, str] | Handover] = deque()
        """Words and their actor, or a fresh start. More holds may come and go while one is being delivered."""
        self._runs_pending_calls = True
        """Every release since the agent last ran has said so."""
        self._speaking = asyncio.Lock()
        self._releasing: asyncio.Task[None] | None = None
        self._fresh_start_failure: str | None = None
        self._while_held: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def hold(self, hold: Hold) -> None:
        self._carry_on = CARRY_ON[hold.kind]
        self._stop_agent()
        self._run_while_held(self._refresh_notes())

    def hold_for_good(self) -> None:
        """The agent is being ended, and must take no turn meanwhile."""
        self._is_ending = True
        self._run_while_held(None)  # A question that is still being typed would let one reply through.
        self._stop_agent()

    def ask(self, question: Question) -> None:
        self._run_while_held(self._ask(question.words, question.actor))

    def release(self, release: Release) -> None:
        if release.fresh and self.handover:
            self._undelivered.append(self.handover)
        elif release.words or self.agent.needs_words():
            self._undelivered.append((release.words or self._carry_on, release.actor))
        self._runs_pending_calls &= release.runs_pending_calls
        self.notes, self.remark = (), ""
        self._run_while_held(None)
        self._releasing = self._start(self._deliver_and_release())

    def with_fresh_start(self, hold: Hold | None) -> Hold | None:
        """Offers it behind the two common answers, if this agent can do it here."""
        if hold and hold.kind is HoldKind.STUCK and self.agent.can_start_afresh and not self._host.headless:
            return replace(hold, actions=(*hold.actions[:2], HoldAction.FRESH, *hold.actions[2:]))
        return hold

    async def fresh_start_failure(self) -> str | None:
        if self._releasing:
            await asyncio.wait([self._releasing])
        return self._fresh_start_failure

    def inform(self, notice: str) -> None:
        """A call that the agent chose before it could know of this must not run."""
        self._runs_pending_calls &= not self._is_held()
        if not self.agent.inform(notice):
            self._host.note("This agent cannot be told of the rewind: say it in your next message", warning=True)

    def hand_over(self, successor: Agent) -> None:
        """Another adapter takes over, and with it any hold."""
        predecessor, self.agent = self.agent, successor
        successor.host = self._host
        if self._must_stay_held():
            successor.hold()
        predecessor.release()

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _deliver_and_release(self) -> None:
        async with self._speaking:
            terminal = self._host.terminal
            # What the user types from now on is kept, and follows the direction.
            with terminal.pause_input() if terminal else contextlib.nullcontext():
                self._freeze_keyboard(self._must_stay_held())
                while self._undelivered and not self._is_ending:
                    message = self._undelivered.popleft()
                    await (self._deliver(*message) if isinstance(message, tuple) else self._start_afresh(message))
            if not self._must_stay_held():
                self.agent.release(runs_pending_calls=self._runs_pending_calls)
                self._runs_pending_calls = True

    async def _deliver(self, words: str, actor: str) -> None:
        try:
            await self.agent.deliver(words, actor)
        except Exception as error:
            self._host.degrade("delivering a direction", error)

    async def _start_afresh(self, handover: Handover) -> None:
        self._fresh_start_failure = None
        try:
            await handover.carry_out(self.agent)
        except FreshStartError as error:
            self._fresh_start_failure = handover.hold_again(str(error))
        except Exception as error:
            self._host.degrade("starting afresh", error)
            self._fresh_start_failure = handover.hold_again("something went wrong, and the header says more")

    async def _ask(self, words: str, actor: str) -> None:
        """The answer renews the hold, which cancels this."""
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
        return self._is_ending or self._is_held()

    def _stop_agent(self) -> None:
        self._freeze_keyboard(True)
        self.agent.hold()

    def _freeze_keyboard(self, frozen: bool) -> None:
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
