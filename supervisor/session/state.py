"""Where a live session stands: what its agent is doing, and whether it is held, ending or gone."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from supervisor.agents.base import Activity
from supervisor.agents.processes import last_output_at
from supervisor.core.engine import Engine
from supervisor.core.status import Status
from supervisor.core.verdicts import Hold
from supervisor.session.open_calls import OpenCalls
from supervisor.view.snapshot import STOPPED_ON_AN_ERROR, Need, State, Suggestion

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

STATES = {
    Activity.STARTING: (State.WAITING, "starting"),
    Activity.WORKING: (State.WORKING, ""),
    Activity.IDLE: (State.WAITING, ""),
    Activity.PERMISSION: (State.WAITING, "for permission"),
    Activity.QUESTION: (State.WAITING, "for an answer"),
    Activity.FINISHED: (State.WAITING, "for your next prompt"),
    Activity.FAILED: (State.WAITING, STOPPED_ON_AN_ERROR),
    Activity.UNKNOWN: (State.WORKING, "or waiting"),
}
NEEDS = {
    Activity.PERMISSION: Need.PERMISSION,
    Activity.QUESTION: Need.QUESTION,
    Activity.FINISHED: Need.FINISHED,
    Activity.FAILED: Need.FINISHED,
}
AT_REST = (Activity.STARTING, Activity.IDLE, Activity.FINISHED, Activity.FAILED)
ASKS_A_PERSON = (Activity.PERMISSION, Activity.QUESTION)


@dataclass(slots=True)
class AgentProcess:
    """The running agent, as a session needs to know it."""

    pid: int
    exited: Callable[[], Awaitable[int]]
    terminal: Terminal | None
    headless: bool = False
    is_detached: Callable[[], bool] = lambda: False
    """Says whether it has a screen that no terminal is attached to."""


class SessionState:
    """Keeps the facts that several parts of a session go by. It only reads the core, and causes nothing."""

    def __init__(self, engine: Engine, process: AgentProcess) -> None:
        self.process = process
        self.started_at = time.time()
        self.ended_at: float | None = None
        self.is_ending = False
        self.is_unsupervised = False
        self.activity = Activity.STARTING
        self.earlier_turns = 0
        """A resumed conversation had this many turns before those that the core has been told of."""
        self.hold_ids: set[int] = set()
        """These are the holds of this launch."""
        self.suggestion: Suggestion | None = None
        self.hold_remark = ""
        """This says why the last answer left the agent held."""
        self.open_calls = OpenCalls()
        self._engine = engine
        self._seen_at = 0.0
        self.activity_since = self._held_since = self._attended_at = self.started_at

    @property
    def hold(self) -> Hold | None:
        return self._engine.hold

    @property
    def awaits_opinion(self) -> bool:
        return self._engine.awaits_opinion

    @property
    def goal(self) -> str:
        return self._engine.goal

    @property
    def is_over(self) -> bool:
        """Says whether the agent is gone or being ended."""
        return self.is_ending or self.ended_at is not None

    @property
    def is_idle(self) -> bool:
        """Says whether the agent waits for a prompt, with no subagent at work."""
        return self.activity in AT_REST and not self.is_unsupervised and not self.status().subagents

    @property
    def is_at_its_prompt(self) -> bool:
        """Says whether it is idle, and known to be past any dialog of its start."""
        return self.is_idle and self.activity is not Activity.STARTING

    @property
    def is_seen(self) -> bool:
        """Says whether it has finished, and the user has been at its terminal or looked from elsewhere since."""
        terminal = self.process.terminal
        seen_at = max(self._seen_at, terminal.user_input.present_at if terminal else 0.0)
        return self.need()[0] is Need.FINISHED and seen_at > self.activity_since

    @property
    def is_at_work(self) -> bool:
        """Says whether time counts towards the ceiling just now."""
        if self.ended_at or self.hold:
            return False
        if self.process.headless:
            return True
        return self.activity not in ASKS_A_PERSON and not self.is_idle

    def status(self) -> Status:
        status = self._engine.status()
        return replace(status, turns=status.turns + self.earlier_turns)

    def shown(self) -> tuple[State, str]:
        """Gives the state that a person sees, and a few words on it."""
        if self.ended_at:
            return State.ENDED, ""
        if self.hold:
            return State.HELD, ""
        if self.is_unsupervised:
            return State.UNSUPERVISED, ""
        if self.awaits_opinion:
            return State.WORKING, "awaiting a second opinion"
        return STATES[self.activity]

    def need(self) -> tuple[Need | None, float | None]:
        """Gives what a person is needed for, and since when."""
        if self.ended_at:
            return None, None
        if self.hold:
            return Need.HOLD, self._held_since
        if self.is_unsupervised or self.activity not in NEEDS:
            return None, None
        return NEEDS[self.activity], self.activity_since

    def wanted(self) -> str:
        """Gives the call that awaits permission, or the question that awaits an answer."""
        match self.need()[0]:
            case Need.PERMISSION:
                return self.open_calls.awaiting_permission()
            case Need.QUESTION:
                return self.open_calls.question()
        return ""

    def mark_seen(self) -> None:
        self._seen_at = time.time()

    def last_sign_of_life(self) -> float:
        if self.hold or self.activity in ASKS_A_PERSON:
            return time.time()
        return max(self._attended_at, last_output_at(self.process.pid))

    def set_activity(self, activity: Activity) -> None:
        self.activity = activity
        self.activity_since = self._attended_at = time.time()

    def begin_hold(self, hold: Hold) -> None:
        """Takes note of a hold, unless it is the same one coming back with the agent's answer."""
        if hold.id not in self.hold_ids:
            self.hold_ids.add(hold.id)
            self._held_since = time.time()

    def end_hold(self) -> None:
        self._attended_at = time.time()
        self.suggestion = None
        self.hold_remark = ""
