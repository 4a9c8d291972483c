"""Sends the screen and the counters to watchers, none of whom the session ever waits for."""

import asyncio
from dataclasses import replace

from supervisor.session.codec import to_json
from supervisor.session.remote.protocol import SCREEN_SIZE, Frame, frame, json_frame
from supervisor.session.session import Session

TICK_SECONDS = 0.05
"""All that happens within this time goes out together, and after the owner has seen it."""
MOST_OUTPUT = 128 << 10
"""More output than this in one tick is replaced by the screen that it leads to."""
MOST_UNSENT = 256 << 10
"""A watcher this far behind is skipped, and gets the whole screen again once it has caught up."""


class Audience:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._in_step: dict[asyncio.StreamWriter, asyncio.Event] = {}
        """Each with the signal that it has fallen behind."""
        self._count = 0
        self._output = bytearray()
        self._screen_is_due = self._snapshot_is_due = False
        self._last_entry = 0
        self._tick: asyncio.TimerHandle | None = None
        session.subscribe(self._on_change)
        if session.terminal:
            session.terminal.on_output(self._on_output)
            session.terminal.on_resize(self._on_resize)

    async def serve(self, watcher: asyncio.StreamWriter) -> None:
        """Runs until cancelled, or until the connection breaks."""
        watcher.transport.set_write_buffer_limits(high=MOST_UNSENT)
        self._add_to_count(1)
        try:
            while True:
                self.flush()
                watcher.write(self._screen() + self._snapshot(after=0))
                self._in_step[watcher] = fell_behind = asyncio.Event()
                await fell_behind.wait()
                await watcher.drain()
        finally:
            self._in_step.pop(watcher, None)
            self._add_to_count(-1)

    def flush(self) -> None:
        if self._tick:
            self._tick.cancel()
        news = self._news()
        self._output.clear()
        self._tick, self._screen_is_due, self._snapshot_is_due = None, False, False
        for watcher in list(self._in_step) if news else ():
            if watcher.transport.get_write_buffer_size() > MOST_UNSENT:
                self._in_step.pop(watcher).set()
            elif not watcher.is_closing():
                watcher.write(news)

    def _news(self) -> bytes:
        output = frame(Frame.OUTPUT, bytes(self._output)) if self._output else b""
        snapshot = self._snapshot(after=self._last_entry) if self._snapshot_is_due else b""
        return (self._screen() if self._screen_is_due else output) + snapshot

    def _screen(self) -> bytes:
        terminal = self._session.terminal
        return frame(Frame.SCREEN, SCREEN_SIZE.pack(*terminal.size) + terminal.redraw()) if terminal else b""

    def _snapshot(self, after: int) -> bytes:
        snapshot = self._session.snapshot()
        self._last_entry = snapshot.feed[-1].number if snapshot.feed else 0
        new_entries = tuple(entry for entry in snapshot.feed if entry.number > after)
        return json_frame(Frame.SNAPSHOT, to_json(replace(snapshot, feed=new_entries)))

    def _add_to_count(self, change: int) -> None:
        self._count += change
        self._session.set_watchers(self._count)

    def _on_output(self, data: bytes) -> None:
        if not self._wake() or self._screen_is_due:
            return
        if len(self._output) + len(data) > MOST_OUTPUT:
            self._screen_is_due = True
        else:
            self._output += data

    def _on_resize(self, size: tuple[int, int]) -> None:
        self._screen_is_due |= self._wake()

    def _on_change(self) -> None:
        self._snapshot_is_due |= self._wake()

    def _wake(self) -> bool:
        """Whether anyone is there to tell."""
        if self._in_step and not self._tick:
            self._tick = asyncio.get_running_loop().call_later(TICK_SECONDS, self.flush)
        return bool(self._in_step)
