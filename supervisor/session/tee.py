"""Passes a headless program's output on unchanged, and shows a copy to an emulator so that it can be judged."""

from __future__ import annotations

import asyncio
import contextlib
import os
import select
import termios
import threading
import tty
from typing import TYPE_CHECKING

from supervisor.session.printing import say, write_all

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

EMULATED_SIZE = (200, 50)
QUIET_SECONDS = 0.05


class Tee:
    def __init__(self) -> None:
        # Streams that lead to one place share a channel, which keeps their order.
        together = os.path.samestat(os.fstat(1), os.fstat(2))
        self._channels = {stream: _channel(stream) for stream in ((1,) if together else (1, 2))}
        self.agent_ends = self._channels[1][1], self._channels[1 if together else 2][1]
        self._agent_is_gone = threading.Event()
        self._copiers: list[threading.Thread] = []

    def start(self) -> Terminal:
        from supervisor.terminal.terminal import Terminal

        terminal, loop = Terminal(EMULATED_SIZE), asyncio.get_running_loop()
        for stream, (our_end, agent_end) in self._channels.items():
            os.close(agent_end)
            self._copiers.append(threading.Thread(target=self._copy, args=(our_end, stream, terminal, loop)))
            self._copiers[-1].start()
        return terminal

    async def finish(self) -> None:
        self._agent_is_gone.set()
        for copier in self._copiers:
            await asyncio.to_thread(copier.join)

    def _copy(self, source: int, stream: int, terminal: Terminal, loop: asyncio.AbstractEventLoop) -> None:
        """Closing the source when our own reader has gone gives the agent the SIGPIPE that it would get bare."""
        with contextlib.suppress(OSError), os.fdopen(source, "rb", 0):
            while data := self._read(source):
                _pass_on(stream, data)
                # Waiting for the emulator keeps a flood from piling up in memory.
                asyncio.run_coroutine_threadsafe(_show(terminal, data), loop).result()

    def _read(self, source: int) -> bytes:
        """A child that outlives the agent may keep the channel open, so silence after the exit ends it too."""
        while True:
            was_gone = self._agent_is_gone.is_set()
            if select.select([source], [], [], QUIET_SECONDS if was_gone else 10 * QUIET_SECONDS)[0]:
                return os.read(source, 1 << 16)
            if was_gone:
                return b""


def _pass_on(stream: int, data: bytes) -> None:
    try:
        write_all(stream, data)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # The agent only sees a closed pipe, and cannot name the cause.
            say(f"supervise: the output could not be written: {error.strerror}")
        raise


async def _show(terminal: Terminal, data: bytes) -> None:
    terminal.feed(data.replace(b"\n", b"\r\n"))


def _channel(stream: int) -> tuple[int, int]:
    """Our end and the agent's, which is a terminal exactly when the real stream is one."""
    if not os.isatty(stream):
        return os.pipe()
    our_end, agent_end = os.openpty()
    tty.setraw(agent_end)
    termios.tcsetwinsize(agent_end, termios.tcgetwinsize(stream))
    return our_end, agent_end
