"""Ends the agent: politely, then as a closed terminal would, then by force."""

import asyncio
import contextlib
import signal
from collections.abc import Callable

import psutil

GRACE_SECONDS = 2.5


async def end_process(pid: int, first: signal.Signals, let_end: Callable[[], None]) -> None:
    """Runs until cancelled by the agent's exit. `let_end` continues stopped processes once the signal is pending."""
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
