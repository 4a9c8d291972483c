"""Catches the signals that end a session, from before the agent starts until the session can act on them."""

import asyncio
import signal
from collections.abc import Callable
from types import FrameType

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGINT)


class EndingSignals:
    def __init__(self) -> None:
        self._early: list[signal.Signals] = []
        # One that is ignored, as under nohup, stays ignored for the agent too.
        self._caught = [number for number in ENDING_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
        for number in self._caught:
            signal.signal(number, self._keep)

    def pass_to(self, handler: Callable[[signal.Signals], None]) -> None:
        loop = asyncio.get_running_loop()
        for number in self._caught:
            loop.add_signal_handler(number, handler, number)
        for number in self._early:
            loop.call_soon(handler, number)

    def _keep(self, number: int, frame: FrameType | None) -> None:
        self._early.append(signal.Signals(number))
