"""Notices a tool that has run for long without a sign of life."""

import asyncio
import time
from collections.abc import Callable, Sequence

from supervisor.core.events import Call, CallKind, CallRequest, Event, Interrupt, Stop, SubagentEnd, Turn
from supervisor.core.verdicts import Verdict

# These wait for a subagent or a person by design.
PATIENT = (CallKind.SPAWN, CallKind.PLAN, CallKind.WAIT)
MAX_CALLS = 256


class HungCalls:
    def __init__(self, seconds: float, last_sign_of_life: Callable[[], float], hung: Callable[[Call], None]) -> None:
        self._seconds = seconds
        self._last_sign_of_life = last_sign_of_life
        self._hung = hung
        self._timers: dict[str, tuple[str, asyncio.TimerHandle]] = {}

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if isinstance(event, CallRequest):
            if self._seconds and event.call.kind not in PATIENT and len(self._timers) < MAX_CALLS:
                self._check_in(self._seconds, event)
        elif isinstance(event, Turn | Stop | Interrupt | SubagentEnd):
            for call_id in [call_id for call_id, (actor, _) in self._timers.items() if actor == event.actor]:
                self.forget(call_id)

    def forget(self, call_id: str) -> None:
        if entry := self._timers.pop(call_id, None):
            entry[1].cancel()

    def _check_in(self, seconds: float, request: CallRequest) -> None:
        self.forget(request.call.id)
        timer = asyncio.get_running_loop().call_later(seconds, self._check, request)
        self._timers[request.call.id] = request.actor, timer

    def _check(self, request: CallRequest) -> None:
        remaining = self._last_sign_of_life() + self._seconds - time.time()
        if remaining > 0:
            self._check_in(remaining, request)
        else:
            self.forget(request.call.id)
            self._hung(request.call)
