"""Ending the agent's process, and catching the signals that ask for that."""

import asyncio
import contextlib
import signal
from collections.abc import Callable
from types import FrameType

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGINT)


class EndingSignals:
    """Catches the signals that end a session from before the agent starts, and keeps them until it can act."""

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


GRACE_SECONDS = 2.5


async def end_process(pid: int, first: signal.Signals, let_end: Callable[[], None]) -> None:
    """Runs until cancelled by the agent's exit. `let_end` continues stopped processes once the signal is pending."""
    import psutil  # This module is loaded before the agent starts.

    with contextlib.suppress(psutil.Error):
        agent = psutil.Process(pid)
        agent.send_signal(first)
        let_end()
        await asyncio.sleep(GRACE_SECONDS)
        agent.send_signal(signal.SIGHUP)
        await asyncio.sleep(GRACE_SECONDS)
        for process in [agent, *agent.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()
