"""Follows all of the user's live sessions at once, for a board."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial

from supervisor.client.catalogue import LiveSession, live_session
from supervisor.client.protocol import Address, home_addresses
from supervisor.client.remote_session import in_thread
from supervisor.view.needs import urgency

POLL_SECONDS = 1.0
PATIENCE_SECONDS = 0.5


class LiveList:
    """Asks each session for its state about once a second. One that is slow to answer delays only itself."""

    def __init__(self, changed: Callable[[], object], seconds: float | None = None) -> None:
        """`changed` is called after each round, and `seconds` pass before the next."""
        self._changed = changed
        self._seconds = seconds
        self._sessions: dict[Address, LiveSession] = {}
        self._asking: dict[Address, asyncio.Task[None]] = {}

    @property
    def sessions(self) -> list[LiveSession]:
        """Lists the sessions, the neediest first."""
        return sorted(self._sessions.values(), key=lambda session: urgency(session.snapshot))

    def address_of(self, session_id: str) -> Address | None:
        return next((address for address in self._sessions if address.id == session_id), None)

    async def follow(self) -> None:
        """Runs until cancelled."""
        try:
            while True:
                with contextlib.suppress(OSError):  # The sockets' folder may be cleared away meanwhile.
                    await self.refresh()
                self._changed()
                await asyncio.sleep(self._seconds or POLL_SECONDS)
        finally:
            for task in self._asking.values():
                task.cancel()

    async def refresh(self) -> None:
        """Runs one round."""
        self._asking = {address: task for address, task in self._asking.items() if not task.done()}
        due = {*home_addresses(), *self._sessions} - self._asking.keys()
        asked = {address: asyncio.create_task(self._ask(address)) for address in due}
        self._asking |= asked
        if asked:
            await asyncio.wait(asked.values(), timeout=PATIENCE_SECONDS)

    async def _ask(self, address: Address) -> None:
        if session := await in_thread(partial(live_session, address, self._sessions.get(address))):
            self._sessions[address] = session
        else:
            self._sessions.pop(address, None)
