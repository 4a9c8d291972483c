"""Textual's driver for an app with a pane: no threads, raw input, and the real cursor."""

import asyncio
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from textual import events
from textual.app import App
from textual.geometry import Size

from supervisor.terminal.display import Display, Modes
from supervisor.terminal.outer import (
    COLOUR_QUERIES,
    LAST_QUERY,
    OuterTerminal,
    answers_last_query,
    in_foreground,
    stop_our_job,
)
from supervisor.terminal.tokens import Focus, Key, Mouse, Paste, QueryReply, Text, Token, is_press, parse_chord
from supervisor.ui.first_frames import FirstFrames
from supervisor.ui.pane.key_events import is_key, key_events
from supervisor.ui.pane.textual_private import MouseParser, SameThreadDriver
from supervisor.ui.pane.widget import Controller

_RESIZE_SECONDS = 0.02
"""Resizes closer together than this are one."""
_FOREGROUND_POLL_SECONDS = 0.2
_COLOUR_SCHEME_CHANGED = b"\x1b[?997;"

_LONGEST_WAIT = 2.0
"""For the menu to open, or for Textual to take a key. A key that waits longer may be overtaken by the next."""


class PaneDriver(SameThreadDriver):
    """Uses the `OuterTerminal` that the launcher entered, or else enters one of its own."""

    def __init__(self, app: App[Any], **options: Any) -> None:
        self._events = asyncio.get_running_loop()
        self._cleanup = ExitStack()
        self.outer = OuterTerminal.current or self._cleanup.enter_context(OuterTerminal())
        # Until the first resize Textual would ask the standard streams, which need not be the terminal.
        super().__init__(app, **{**options, "size": self.outer.size})
        self.display: Display | None = None
        self._router = InputRouter(self, self.outer, self._take_reply, self.suspend)
        self._pending: list[str] = []
        self._resize_due = False

    def set_controller(self, controller: Controller | None) -> None:
        self._router.controller = controller
        if controller is not None:
            controller.display = self.display
            controller.is_hidden = self.display is None
            controller.mirror_title()

    def start_application_mode(self) -> None:
        self.outer.collect_answers()
        if isinstance(self.outer.screen, FirstFrames):
            self.display = self.outer.screen.hand_over(self._caught_up)
        self.outer.screen = self
        if self.outer.job_control is None:
            self._follow_signals()
        if self.outer.is_ours:
            self._take_screen()
        else:
            self._send_size()
        # Keys typed so far wait for the pane to be there.
        self.app.call_after_refresh(self._start_input)

    def disable_input(self) -> None:
        self._router.stop()

    def stop_application_mode(self) -> None:
        self.hide()
        self.outer.screen = None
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

    def show(self) -> None:
        """Draws the whole screen on a terminal that has become ours, or ours again."""
        if self.display is None:
            self._take_screen()
            self._start_input()
        self._repaint()

    def hide(self) -> None:
        self._router.stop()
        self.flush()
        if self.display is not None:
            self.display.close()
        self.display = None
        self.set_controller(self._router.controller)

    def note_resize(self) -> None:
        if not self._resize_due:
            self._resize_due = True
            self._events.call_later(_RESIZE_SECONDS, self._resized)

    def suspend(self) -> None:
        """Gives the terminal back to the shell until `fg`."""
        if self.outer.job_control is not None:
            self.outer.job_control.suspend()
            return
        if self.display is not None:
            self.outer.restore()
            stop_our_job()
            self._return_to_foreground()
        if (controller := self._router.controller) is not None:
            controller.terminal.resume()

    def _follow_signals(self) -> None:
        handlers = {signal.SIGWINCH: self.note_resize, signal.SIGTSTP: self.suspend, signal.SIGCONT: self._continued}
        for number, handler in handlers.items():
            self._events.add_signal_handler(number, handler)
            self._cleanup.callback(self._events.remove_signal_handler, number)

    def _return_to_foreground(self) -> None:
        """After `bg` or `kill` we run, but the terminal is still the shell's."""
        if self.outer.screen is not self:
            return
        if in_foreground():
            self.outer.make_raw()
            self.show()
        else:
            self._events.call_later(_FOREGROUND_POLL_SECONDS, self._return_to_foreground)

    def _continued(self) -> None:
        """After a stop that we could not catch, the shell has had the terminal."""
        if self.display is not None and in_foreground():
            self.outer.make_raw()
            self._repaint()

    def _take_screen(self) -> None:
        self.display = self.display or Display(self.outer, self._caught_up)
        self.set_controller(self._router.controller)
        self._send_size()
        self._caught_up()

    def _start_input(self) -> None:
        if self.display is not None:
            self._router.start()

    def _caught_up(self) -> None:
        if (controller := self._router.controller) is not None:
            controller.pacer.request()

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


class InputRouter:
    """A key for Textual may open or close a dialog, so the tokens behind it wait until it has been handled."""

    def __init__(
        self,
        driver: SameThreadDriver,
        outer: OuterTerminal,
        on_reply: Callable[[bytes], None],
        suspend: Callable[[], None],
    ) -> None:
        self._driver = driver
        self._outer = outer
        self._on_reply = on_reply
        self._suspend = suspend
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Token] = deque()
        self._cut_timer: asyncio.TimerHandle | None = None
        self._wait: asyncio.TimerHandle | None = None
        self._mouse_parser = MouseParser()
        self._dragging_in_pane: bool | None = None
        self._hovering_outside = False
        self.controller: Controller | None = None

    def start(self) -> None:
        self._loop.add_reader(self._outer.input, self._read)
        typed, self._outer.typed_ahead = self._outer.typed_ahead, []
        self._take(typed)

    def stop(self) -> None:
        if self._outer.input >= 0:
            self._loop.remove_reader(self._outer.input)
        self._queue.clear()
        for timer in (self._cut_timer, self._wait):
            if timer is not None:
                timer.cancel()
        self._cut_timer = self._wait = None

    def _read(self) -> None:
        if (data := self._outer.read()) is not None:
            self._take(self._outer.tokenizer.feed(data))
        else:
            self._loop.remove_reader(self._outer.input)

    def _give_up_on_rest(self) -> None:
        self._take(self._outer.tokenizer.flush())

    def _take(self, tokens: list[Token]) -> None:
        self._queue.extend(tokens)
        self._route_queue()
        if self._cut_timer is not None:
            self._cut_timer.cancel()
        patience = self._outer.tokenizer.patience
        self._cut_timer = None if patience is None else self._loop.call_later(patience, self._give_up_on_rest)

    def _route_queue(self) -> None:
        while self._queue and self._wait is None:
            token, controller = self._queue.popleft(), self.controller
            if controller and _shows_presence(token):
                controller.terminal.user_input.present_at = time.time()
            if isinstance(token, Text | Key | Paste):
                self._typed(token, controller)
            elif isinstance(token, Mouse):
                self._mouse(token, controller)
            elif isinstance(token, Focus):
                self._focus(token, controller)
            elif isinstance(token, QueryReply):
                self._on_reply(token.data)

    def _typed(self, token: Text | Key | Paste, controller: Controller | None) -> None:
        if controller and isinstance(token, Key) and controller.suspends_us(token.data):
            self._suspend()
        elif controller is None or not controller.has_keyboard:
            self._to_textual(token)
        elif isinstance(token, Paste):
            controller.take_paste(token.data)
        elif not _is_hotkey(token, controller):
            controller.take_keys([token.data, *self._following_keys(controller)])
        elif is_press(token.data):
            controller.pane.press_hotkey(token.data)
            self._wait_for_menu(controller, self._loop.time() + _LONGEST_WAIT)

    def _following_keys(self, controller: Controller) -> list[bytes]:
        keys = []
        while self._queue and isinstance(key := self._queue[0], Text | Key) and not _is_hotkey(key, controller):
            keys.append(key.data)
            self._queue.popleft()
        return keys

    def _to_textual(self, token: Text | Key | Paste) -> None:
        text = token.data.decode(errors="replace")
        if isinstance(token, Paste):
            self._driver.process_message(events.Paste(text.replace("\0", "")))
            return
        if isinstance(token, Text) and text[1:]:
            self._queue.extendleft(Text(character.encode()) for character in reversed(text))
            return
        for event in key_events(token.data):
            self._driver.process_message(event)
        self._wait = wait = self._loop.call_later(_LONGEST_WAIT, self._carry_on)
        self._driver.app.call_later(lambda: self._carry_on() if self._wait is wait else None)

    def _wait_for_menu(self, controller: Controller, deadline: float) -> None:
        if controller.has_keyboard and self._loop.time() < deadline:
            self._wait = self._loop.call_later(0.002, self._wait_for_menu, controller, deadline)
        else:
            self._carry_on()

    def _carry_on(self) -> None:
        if self._wait is not None:
            self._wait.cancel()
        self._wait = None
        self._route_queue()

    def _mouse(self, mouse: Mouse, controller: Controller | None) -> None:
        if controller is None or not self._is_for_pane(mouse, controller):
            self._hovering_outside = True
            self._mouse_to_textual(mouse)
            return
        if self._hovering_outside:  # One last move, so that nothing outside stays highlighted.
            self._hovering_outside = False
            self._mouse_to_textual(Mouse(35, mouse.x, mouse.y))
        controller.take_mouse(mouse)

    def _is_for_pane(self, mouse: Mouse, controller: Controller) -> bool:
        """A drag belongs to where it began."""
        painter = controller.painter
        painter.placement.update()
        in_pane = painter.shows(mouse.x, mouse.y)
        if not mouse.is_wheel:
            began_in_pane = self._dragging_in_pane
            if (mouse.moved or mouse.released) and began_in_pane is not None:
                in_pane = began_in_pane
            is_held = not mouse.released and mouse.button != 3
            self._dragging_in_pane = in_pane and painter.is_on_top if is_held else None
        return in_pane and painter.is_on_top

    def _mouse_to_textual(self, mouse: Mouse) -> None:
        report = f"\x1b[<{mouse.code};{mouse.x + 1};{mouse.y + 1}{'m' if mouse.released else 'M'}"
        if event := self._mouse_parser.parse(report):
            self._driver.process_message(event)

    def _focus(self, focus: Focus, controller: Controller | None) -> None:
        self._driver.process_message(events.AppFocus() if focus.gained else events.AppBlur())
        if controller is not None:
            controller.take_focus(focus.gained)


def _shows_presence(token: Token) -> bool:
    """Says whether the user must be looking at this window. A pointer may only be passing over it."""
    match token:
        case Focus():
            return token.gained
        case Mouse():
            return not token.moved
        case Key():
            return is_press(token.data)
    return not isinstance(token, QueryReply)


def _is_hotkey(token: Text | Key, controller: Controller) -> bool:
    """Going down or coming up: the agent sees neither."""
    if isinstance(token, Text):
        return False
    chord = parse_chord(token.data)
    return is_key(chord.encode().encode() if chord else token.data, controller.pane.hotkey)
