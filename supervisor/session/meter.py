"""Measures what a live session spends: the price of each reply, and the time for which the agent works."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from supervisor.agents.base import Host
from supervisor.core.events import Event, Usage
from supervisor.core.limits import Limits
from supervisor.transcripts.prices import load_list_prices, priced

PRICES = "pricing"


class Meter:
    """Prices each `Usage` on its way to the core. The list prices load on a thread, so that no hook waits for them."""

    def __init__(self, host: Host, limits: Limits, take: Callable[[Event], object]) -> None:
        self._host, self._limits, self._take = host, limits, take
        self._loading: asyncio.Task[None] | None = None
        self._has_prices: bool | None = None
        """None until they have loaded, or failed to."""
        self._waiting: list[Usage] = []

    def load_prices(self) -> None:
        """Best begun at a prompt, while the agent waits for its model."""
        self._loading = self._loading or asyncio.create_task(self._load())

    def count(self, usage: Usage) -> None:
        usage = usage if usage.at else replace(usage, at=time.time())
        if usage.model and self._has_prices is None:
            self._waiting.append(usage)
            self.load_prices()
        else:
            self._take(self._priced(usage))

    async def catch_up(self) -> None:
        """Returns once the core has every reply that was counted."""
        if self._waiting and self._loading:
            await asyncio.shield(self._loading)

    async def _load(self) -> None:
        try:
            await asyncio.to_thread(load_list_prices)
            self._has_prices = True
        except Exception as error:
            self._has_prices = False
            self._host.degrade(PRICES, error)
        while self._waiting:
            self.count(self._waiting.pop(0))

    def _priced(self, usage: Usage) -> Usage:
        try:
            return priced(usage, self._limits.prices) if self._has_prices else usage
        except Exception as error:
            self._host.degrade(PRICES, error)
            return usage
