"""Measures what a live session spends: the price of each reply, and the time for which the agent works."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from supervisor.core.events import Event, Usage, WorkTime
from supervisor.core.rules.budget import UNMEASURED
from supervisor.core.status import CeilingKind
from supervisor.core.verdicts import Hold, Verdict
from supervisor.session.plan import Plan
from supervisor.session.reporter import Reporter
from supervisor.session.state import SessionState
from supervisor.transcripts.prices import load_list_prices, priced
from supervisor.view.snapshot import State

PRICES = "pricing"
COST_CEILING = "the cost ceiling"
LONGEST_TICK_SECONDS = 30.0
SHORTEST_TICK_SECONDS = 0.25
FEWEST_TICKS = 30
"""The time is told at least this often on the way to its ceiling, so that the gauge moves."""
NOT_ENFORCED = "cost ceiling not enforced"


class Meter:
    """Tells the core the price of each `Usage` and the time worked, and says when a cost ceiling cannot be enforced.

    The list prices load on a thread, so that no hook waits for them.
    """

    def __init__(self, plan: Plan, state: SessionState, reporter: Reporter) -> None:
        self._agent = plan.agent
        self._limits = plan.settings
        self._state = state
        self._reporter = reporter
        self._loading: asyncio.Task[None] | None = None
        self._has_prices: bool | None = None
        """This is None until they have loaded, or failed to."""
        self._waiting: list[Usage] = []
        self._seconds = self._reported_seconds = 0.0
        self._working_since: float | None = None
        self._obstacle = ""
        self._has_unmeasured = False
        plan.agent.waits_for_usage = self._limits.budget.limits_cost

    # Time.

    @property
    def seconds(self) -> float:
        """Gives the time for which the agent has worked in this launch."""
        return self._seconds + (0.0 if self._working_since is None else time.monotonic() - self._working_since)

    @property
    def unreported_seconds(self) -> float:
        return self.seconds - self._reported_seconds

    async def follow(self) -> None:
        if self._limits.budget.limits_cost and not self._agent.reports_usage:
            self._cannot_enforce("this agent reports no usage")
        self.on_change()
        tick = min(self._limits.budget.max_minutes * 60 / FEWEST_TICKS, LONGEST_TICK_SECONDS)
        while tick:
            await asyncio.sleep(max(min(self._seconds_left(), tick), SHORTEST_TICK_SECONDS))
            if self._working_since is not None:
                self._report_time()

    def _seconds_left(self) -> float:
        ceilings = self._state.status().ceilings
        left = (each.limit - each.used for each in ceilings if each.kind is CeilingKind.TIME)
        return next(left, LONGEST_TICK_SECONDS) - self.unreported_seconds

    def _report_time(self) -> None:
        seconds = self.unreported_seconds
        self._reported_seconds += seconds
        self._reporter.tell(WorkTime(seconds))

    def on_change(self) -> None:
        """Starts or stops the clock, as the agent begins or ceases to work."""
        self._seconds = self.seconds
        self._working_since = time.monotonic() if self._state.is_at_work else None

    # Whether the cost ceiling can be enforced.

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        """The warning outlasts the core's hold, since the user may let the agent go on."""
        if any(isinstance(each, Hold) and each.trigger == UNMEASURED for each in verdicts):
            self._has_unmeasured = True
            self._reporter.warn(COST_CEILING, NOT_ENFORCED)
        elif isinstance(event, Usage) and event.tokens and not event.is_recalled:
            if self._obstacle and not self._has_unmeasured:
                self._obstacle = ""
                self._reporter.warn(COST_CEILING, None)
        elif not self._obstacle and self._state.shown()[0] is State.UNSUPERVISED:
            self._cannot_enforce("no hook reports this agent's usage")

    def _cannot_enforce(self, obstacle: str) -> None:
        if obstacle != self._obstacle:
            self._obstacle = obstacle
            self._reporter.warn(COST_CEILING, NOT_ENFORCED)
            self._reporter.note(f"The cost ceiling cannot be enforced: {obstacle}", warning=True)

    # Prices.

    def load_prices(self) -> None:
        """Begins to load the prices, which is best done while the agent waits for its model."""
        self._loading = self._loading or asyncio.create_task(self._load())

    def count(self, usage: Usage) -> None:
        usage = usage if usage.at else replace(usage, at=time.time())
        if (usage.model or self._waiting) and self._has_prices is None:
            self._waiting.append(usage)
            self.load_prices()
        else:
            self._reporter.tell(self._priced(usage))

    async def catch_up(self) -> None:
        """Returns once the core has every reply that was counted, and under a ceiling once the prices are in."""
        if self._loading and (self._waiting or self._limits.budget.limits_cost):
            await asyncio.shield(self._loading)

    async def _load(self) -> None:
        try:
            await asyncio.to_thread(load_list_prices)
            self._has_prices = True
        except Exception as error:
            self._has_prices = False
            self._reporter.degrade(PRICES, error)
        while self._waiting:
            self.count(self._waiting.pop(0))

    def _priced(self, usage: Usage) -> Usage:
        try:
            return priced(usage, self._limits.prices) if self._has_prices else usage
        except Exception as error:
            self._reporter.degrade(PRICES, error)
            return usage
