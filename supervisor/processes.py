"""Ending the agent's process, and catching the signals that ask for that."""

import contextlib
import os
import select
import signal
import termios
import threading
import time
from collections.abc import Callable
from types import FrameType

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGINT)
STDOUT = 1
UNREAD_TERMINAL_SECONDS = 2.0
UNREAD_PIPE_SECONDS = 10.0


class EndingSignals:
    """Catches the signals that end a session from before the agent starts, and keeps them until it can act."""

    def __init__(self, at_once: Callable[[int], None] = lambda number: None) -> None:
        """`at_once` is for a process with no event loop, and runs in the signal handler."""
        self._at_once = at_once
        self._watchdog: threading.Thread | None = None
        self._early: list[signal.Signals] = []
        # One that is ignored, as under nohup, stays ignored for the agent too.
        self._caught = [number for number in ENDING_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
        for number in self._caught:
            signal.signal(number, self._keep)

    def pass_to(self, handler: Callable[[signal.Signals], None]) -> None:
        import asyncio  # This module is loaded before the agent starts.

        loop = asyncio.get_running_loop()
        for number in self._caught:
            loop.add_signal_handler(number, handler, number)
            # The loop still hears of the signal. This handler also runs while a write blocks the loop.
            signal.signal(number, self._keep)
        for number in self._early:
            loop.call_soon(handler, number)

    def _keep(self, number: int, frame: FrameType | None) -> None:
        self._early.append(signal.Signals(number))
        self._at_once(number)
        # Ctrl+C need not end a headless agent, whose output may be waiting in a pager.
        if number != signal.SIGINT and not self._watchdog:
            self._watchdog = threading.Thread(target=_give_up_unread_output, args=(number,), daemon=True)
            self._watchdog.start()


def _give_up_unread_output(signal_number: int) -> None:
    """Output that nobody reads, as over a stalled ssh link, must not keep us from ending."""
    seconds = UNREAD_TERMINAL_SECONDS if os.isatty(STDOUT) else UNREAD_PIPE_SECONDS
    with contextlib.suppress(OSError, termios.error):
        while select.select([], [STDOUT], [], seconds)[1]:
            time.sleep(0.1)
        if not _may_flush_output():
            os._exit(128 + signal_number)  # The guardian cleans up.
        while _may_flush_output():
            if not select.select([], [STDOUT], [], 0.1)[1]:
                termios.tcflush(STDOUT, termios.TCOFLUSH)
                # Starting the output afresh wakes a write that is waiting.
                termios.tcflow(STDOUT, termios.TCOOFF)
                termios.tcflow(STDOUT, termios.TCOON)
            time.sleep(0.1)


def _may_flush_output() -> bool:
    """Only a terminal's foreground job may. Under `timeout` or `setsid` we are not that."""
    try:
        return os.tcgetpgrp(STDOUT) == os.getpgrp()
    except OSError:
        return False


GRACE_SECONDS = 2.5


async def end_process(pid: int, first: signal.Signals, let_end: Callable[[], None]) -> None:
    """Runs until cancelled by the agent's exit. `let_end` continues stopped processes once the signal is pending."""
    import asyncio

    import psutil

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
