"""Textual's driver for an app with a pane: no threads, raw input, and the real cursor."""

from __future__ import annotations

import asyncio
import os
import signal
from contextlib import ExitStack
from typing import Any

from textual import events
from textual.app import App
from textual.geometry import Size

from supervisor.terminal.display import Display, Modes
from supervisor.terminal.outer import COLOUR_QUERIES, LAST_QUERY, OuterTerminal, answers_last_query
from supervisor.ui.pane.controller import Controller
from supervisor.ui.pane.router import Router
from supervisor.ui.pane.textual_private import SameThreadDriver

_RESIZE_SECONDS = 0.02
"""Resizes closer together than this are one."""
_FOREGROUND_POLL_SECONDS = 0.2
_COLOUR_SCHEME_CHANGED = b"\x1b[?997;"


class PaneDriver(SameThreadDriver):
    """Uses the `OuterTerminal` that the launcher entered, or else enters one of its own."""

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._events = asyncio.get_running_loop()
        self._cleanup = ExitStack()
        self.outer = OuterTerminal.current or self._cleanup.enter_context(OuterTerminal())
        self.display: Display | None = None
        self._router = Router(self, self.outer, self._take_reply, self.suspend)
        self._pending: list[str] = []
        self._resize_due = self._stopped = False

    def attach(self, controller: Controller | None) -> None:
        self._router.controller = controller
        if controller is not None:
            controller.display = self.display
            controller.mirror_title()

    def start_application_mode(self) -> None:
        self.outer.collect_answers()
        handlers = {signal.SIGWINCH: self._note_resize, signal.SIGTSTP: self.suspend, signal.SIGCONT: self._continued}
        for number, handler in handlers.items():
            self._events.add_signal_handler(number, handler)
            self._cleanup.callback(self._events.remove_signal_handler, number)
        self._take_screen()
        # Keys typed so far wait for the pane to be there.
        self.app.call_after_refresh(self._start_input)

    def disable_input(self) -> None:
        self._router.stop()

    def stop_application_mode(self) -> None:
        self._stopped = True
        self._leave_screen()
        self._cleanup.close()

    def write(self, data: str) -> None:
        if not self._pending:
            self._events.call_soon(self.flush)
        self._pending.append(data)

    def flush(self) -> None:
        text, controller = "".join(self._pending), self._router.controller
        self._pending.clear()
        if self.display is None or not text:
            return
        # Whatever moves the keyboard between the pane and a dialog also draws something.
        if controller is None:
            self.display.write(self.display.mirror.modes(Modes().for_dialog()))
        else:
            controller.mirror_modes()
        self.display.draw(text, controller.cursor() if controller else None)

    def suspend(self) -> None:
        """Gives the terminal back to the shell and stops, with the rest of our job, until `fg`."""
        if self.display is not None:
            self._leave_screen()
            self.outer.restore()
            _stop_our_job()
            self._return_to_foreground()
        if (controller := self._router.controller) is not None:
            controller.terminal.resume()

    def _return_to_foreground(self) -> None:
        """After `bg` or `kill` we run, but the terminal is still the shell's."""
        if self._stopped:
            return
        if not self.outer.in_foreground:
            self._events.call_later(_FOREGROUND_POLL_SECONDS, self._return_to_foreground)
            return
        self.outer.make_raw()
        self._take_screen()
        self._start_input()
        self._repaint()

    def _continued(self) -> None:
        """After a stop that we could not catch, the shell has had the terminal."""
        if self.display is not None and self.outer.in_foreground:
            self.outer.make_raw()
            self._repaint()

    def _take_screen(self) -> None:
        self.display = Display(self.outer, self._caught_up)
        self.attach(self._router.controller)
        self._send_size()

    def _leave_screen(self) -> None:
        self._router.stop()
        self.flush()
        if self.display is not None:
            self.display.close()
        self.display = None
        self.attach(self._router.controller)

    def _start_input(self) -> None:
        if self.display is not None:
            self._router.start()

    def _caught_up(self) -> None:
        if (controller := self._router.controller) is not None:
            controller.pacer.request()

    def _note_resize(self) -> None:
        if not self._resize_due:
            self._resize_due = True
            self._events.call_later(_RESIZE_SECONDS, self._resized)

    def _resized(self) -> None:
        self._resize_due = False
        self._send_size()
        self._repaint()  # A window that shrank and grew again has lost cells, though its size is the same.

    def _send_size(self) -> None:
        size = Size(*self.outer.size)
        self.send_message(events.Resize(size, size))

    def _repaint(self) -> None:
        if self.app.screen_stack:
            self.app.screen.refresh()

    def _take_reply(self, reply: bytes) -> None:
        self.outer.traits.learn(reply)
        if reply.startswith(_COLOUR_SCHEME_CHANGED) and self.display is not None:
            self.display.write(COLOUR_QUERIES + LAST_QUERY)
        elif answers_last_query(reply) and (controller := self._router.controller) is not None:
            controller.terminal.colours_changed()


def _stop_our_job() -> None:
    """Returns on `fg` or `bg`; at once if no shell is there to give either."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.killpg(0, signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)
