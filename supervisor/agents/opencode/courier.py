"""Has the plugin add a message to a session. It keeps one request open for that, so nothing is ever typed."""

import asyncio
import contextlib
import itertools

from supervisor.agents.hooks.server import Answer, Payload
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_count, as_text

RECEIPT_SECONDS = 15.0
MOST_INSTANCES = 100


class Courier:
    def __init__(self) -> None:
        self._orders: Recent[str, asyncio.Queue[Answer]] = Recent(MOST_INSTANCES)
        self._receipts: dict[int, asyncio.Future[str]] = {}
        self._numbers = itertools.count(1)
        self._sent: Recent[str, None] = Recent(16)

    async def listen(self, payload: Payload) -> Answer:
        """opencode loads the plugin once for each directory, and each instance listens for itself."""
        if (receipt := self._receipts.get(as_count(payload.get("said")))) and not receipt.done():
            receipt.set_result(as_text(payload.get("error")))
        return await self._queue(as_text(payload.get("instance"))).get()

    async def say(self, instance: str, session: str, text: str, *, idle: bool) -> str | None:
        """Gives what went wrong, if anything did."""
        number = next(self._numbers)
        self._receipts[number] = asyncio.get_running_loop().create_future()
        self._sent[text] = None
        self._queue(instance).put_nowait({"id": number, "session": session, "text": text, "idle": idle})
        try:
            with contextlib.suppress(TimeoutError):
                return await asyncio.wait_for(self._receipts[number], RECEIPT_SECONDS) or None
            return "the plugin did not confirm it"
        finally:
            del self._receipts[number]

    def recognises(self, prompt: str) -> bool:
        """True, once, for a prompt that came from us."""
        return self._sent.pop(prompt, False) is None

    def _queue(self, instance: str) -> asyncio.Queue[Answer]:
        if instance not in self._orders:
            self._orders[instance] = asyncio.Queue()
        return self._orders[instance]
