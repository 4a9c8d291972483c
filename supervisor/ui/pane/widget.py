"""The widget that shows the agent, and the controller that runs it while it is mounted."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from supervisor.terminal import passthrough
from supervisor.terminal.display import Display, Modes, Point
from supervisor.terminal.outer import OuterTerminal
from supervisor.terminal.terminal import Terminal
from supervisor.terminal.tokens import PASTE_END, PASTE_START, Mouse, is_ctrl_z, is_press, is_shifted, page_direction
from supervisor.ui.pacing import FramePacer
from supervisor.ui.pane.key_events import key_bytes, key_events
from supervisor.ui.pane.painter import Painter
from supervisor.ui.pane.pointer import Pointer
from supervisor.ui.pane.textual_private import driver_of, mark_painted

_WHEEL_CODES: dict[type[events.MouseEvent], int] = {events.MouseScrollUp: 64, events.MouseScrollDown: 65}

_FOCUS_REPORTS, _BRACKETED_PASTE = 1004, 2004


@runtime_checkable
class RawDriver(Protocol):
    """What the pane needs of a driver that gives it raw input and lets it draw itself."""

    outer: OuterTerminal

    def set_controller(self, controller: Controller | None) -> None: ...

    def suspend(self) -> None: ...

    def write(self, data: str) -> None: ...


class Pane(Widget, can_focus=True):
    """Under `PaneDriver` it gets raw input and draws itself; under any other driver it is an ordinary widget.

    Give it a margin if it needs room, not a border or padding.
    """

    ALLOW_SELECT = False
    DEFAULT_CSS = "Pane { width: 1fr; height: 1fr; }"

    class HotkeyPressed(Message):
        pass

    @dataclass
    class InputRefused(Message):
        """A key came while input was frozen, or to a read-only pane."""

        key: str
        """Textual's name for it, or "paste"."""

    @dataclass
    class ScrollbackMoved(Message):
        lines_back: int

    @dataclass
    class Copied(Message):
        text: str

    def __init__(self, terminal: Terminal, hotkey: str = "ctrl+backslash", read_only: bool = False) -> None:
        super().__init__()
        self.terminal = terminal
        self.hotkey = hotkey
        self.read_only = read_only
        self.title_prefix: str | None = None
        self.auto_links = False
        self._hotkey_bytes = b""
        self._controller: Controller | None = None
        self._driver: RawDriver | None = None
        self._stop_following_suspends: Callable[[], None] = lambda: None

    def send_hotkey(self) -> None:
        """Gives the agent the key that we took, as the user's terminal had encoded it."""
        if self._controller is not None:
            self._controller.take_keys([self._hotkey_bytes or key_bytes(self.hotkey)])

    def scroll_page(self, direction: int) -> None:
        """-1 is up and 1 is down. An agent that scrolls for itself gets the key, even while input is frozen."""
        if self._controller is not None:
            self._controller.pointer.scroll_page(direction)

    def return_to_live(self) -> None:
        """Ends a look at the scrollback."""
        if self._controller is not None:
            self._controller.pointer.return_to_live()

    def copy(self, text: str) -> None:
        """Puts text on the user's clipboard, also from within tmux and over ssh."""
        self.app.copy_to_clipboard(text)
        if self._driver is not None:
            passthrough.copy_with_command(text, os.environ)
        self.tell(self.Copied(text))

    def detach(self) -> str | None:
        """Returns the user to their shell, and leaves the agent running. Gives the reason if it cannot."""
        job_control = self._driver.outer.job_control if self._driver else None
        return job_control.detach() if job_control else "This screen cannot be detached."

    def ring(self) -> None:
        self.app.bell()

    def notify_desktop(self, title: str, body: str) -> None:
        if self._driver is not None:
            self._driver.write(
                passthrough.notification(title, body, os.environ, self._driver.outer.traits.version_reply)
            )

    def set_title_prefix(self, text: str | None) -> None:
        """Shown before the agent's own title in the window or tab."""
        self.title_prefix = text
        if self._controller is not None:
            self._controller.mirror_title()

    def press_hotkey(self, data: bytes) -> None:
        self._hotkey_bytes = data
        self.tell(self.HotkeyPressed())

    def tell(self, message: Message) -> None:
        """Posts from outside the widget's own task."""
        self.post_message(message.set_sender(self))

    def on_mount(self) -> None:
        self._controller = Controller(self)
        if isinstance(driver := driver_of(self.app), RawDriver):
            self._driver = driver
            self._stop_following_suspends = self.terminal.on_suspend(driver.suspend)
            driver.set_controller(self._controller)
        self._controller.pacer.request()

    def on_unmount(self) -> None:
        if self._driver is not None:
            self._stop_following_suspends()
            self._driver.set_controller(None)
        if self._controller is not None:
            self._controller.close()
        self._controller = self._driver = None

    def on_resize(self) -> None:
        if self._controller is None or not self.size:
            return
        self._controller.pacer.expect_echo()
        if not self.read_only:
            self.terminal.resize(*self.size)
        self._controller.pacer.request()

    def on_key(self, event: events.Key) -> None:
        event.stop().prevent_default()
        if event.key == self.hotkey:
            self.press_hotkey(b"")
        elif self._controller is not None and (data := key_bytes(event.key, event.character)):
            self._controller.take_keys([data])

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self._controller is not None:
            self._controller.take_paste(event.text.encode(errors="replace"))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.MouseEvent) and self._controller and not self._driver and (mouse := _mouse(event)):
            self._controller.painter.placement.update()
            self._controller.take_mouse(mouse)
        await super().on_event(event)

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if self._controller is None:
            return Strip.blank(width)
        strip = self._controller.painter.strip(y, width, for_terminal=self._driver is not None)
        # With no real terminal behind the pane, the theme stands in for its default colours.
        return strip if self._driver else strip.apply_style(self.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._driver is None or self._controller is None:
            return super().render_lines(crop)
        self._controller.painter.placement.update()
        mark_painted(self)  # Textual's cache would go stale, and its filters would change the agent's colours.
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]


def _mouse(event: events.MouseEvent) -> Mouse | None:
    button = _WHEEL_CODES.get(type(event), (event.button - 1) % 4)
    if isinstance(event, events.MouseMove):
        button += 32
    elif not isinstance(event, events.MouseDown | events.MouseUp | events.MouseScrollUp | events.MouseScrollDown):
        return None
    code = button + 4 * event.shift + 8 * event.meta + 16 * event.ctrl
    return Mouse(code, event.screen_x, event.screen_y, isinstance(event, events.MouseUp))


class Controller:
    """A mounted pane at work: it paints, mirrors the agent's modes and title, and takes the user's input."""

    def __init__(self, pane: Pane) -> None:
        self.pane = pane
        self.terminal = terminal = pane.terminal
        self.display: Display | None = None
        """None when headless or hidden."""
        self.is_hidden = False
        """While the session is suspended or detached, nothing is painted."""
        self.painter = Painter(pane, terminal)
        self.pointer = Pointer(terminal, read_only=pane.read_only, on_change=self._view_moved, on_copy=pane.copy)
        self.pacer = FramePacer(self._paint, terminal.emulator)
        self._screen = pane.screen
        self._lines_back = 0
        self._unsubscribe = terminal.on_change(self.pacer.request)

    def close(self) -> None:
        self.pacer.cancel()
        self.pointer.stop_edge_scroll()
        self._unsubscribe()

    @property
    def has_keyboard(self) -> bool:
        # Textual drops the focus while the window is in the background.
        return self.pane.can_focus and self.painter.is_on_top and self._screen.focused in (self.pane, None)

    def cursor(self) -> Point | None:
        self.painter.placement.update()
        return self.painter.cursor(self.painter.is_on_top if self.pane.read_only else self.has_keyboard)

    def mirror_modes(self) -> None:
        if self.display is not None:
            modes = Modes.of(self.terminal)
            is_agents = self.has_keyboard and not self.pane.read_only
            self.display.write(self.display.mirror.modes(modes if is_agents else modes.for_dialog()))

    def mirror_title(self) -> None:
        if self.display is not None:
            prefix, title = self.pane.title_prefix, self.terminal.title
            self.display.write(self.display.mirror.title(f"{prefix} {title}".strip() if prefix else title))

    def take_keys(self, keys: list[bytes]) -> None:
        """Keys that arrived together, in order."""
        if self.pane.read_only or self.terminal.frozen:
            for key in keys:
                self._refuse(key)
        elif any(map(self._pages_scrollback, keys)):
            for key in keys:
                if self._pages_scrollback(key):
                    self._page(key)
                else:
                    self._send([key])
        else:
            self._send(keys)

    def take_paste(self, data: bytes) -> None:
        if self.pane.read_only or self.terminal.frozen:
            self.pane.tell(self.pane.InputRefused("paste"))
        else:
            self._send([PASTE_START + data + PASTE_END if self.terminal.mode(_BRACKETED_PASTE) else data])

    def take_mouse(self, mouse: Mouse) -> None:
        """`mouse` is placed on the user's terminal."""
        if (region := self.painter.placement.region) is None:
            return
        if not (mouse.moved or mouse.is_wheel or self.has_keyboard) and self.pane.can_focus:
            self.pane.focus()
        x, y = self.painter.cell_at(mouse.x - region.x, mouse.y - region.y)
        self.pointer.handle(mouse._replace(x=x, y=y))

    def take_focus(self, gained: bool) -> None:
        if not self.pane.read_only and self.terminal.mode(_FOCUS_REPORTS):
            self.terminal.user_input.send_focus(b"\x1b[I" if gained else b"\x1b[O")

    def suspends_us(self, key: bytes) -> bool:
        """A watcher has no agent to stop first."""
        return self.pane.read_only and is_ctrl_z(key) and is_press(key)

    def _send(self, keys: list[bytes]) -> None:
        self.terminal.user_input.send_keys(keys)
        self.pacer.expect_echo()
        if (self._lines_back or self.terminal.viewport.selection.active) and any(map(is_press, keys)):
            self.pointer.return_to_live()

    def _pages_scrollback(self, key: bytes) -> bool:
        """Shift+PageUp does, as in a terminal; so does PageUp once the view is scrolled back."""
        if not page_direction(key) or self.terminal.alternate_screen:
            return False
        return is_shifted(key) or bool(self._lines_back)

    def _page(self, key: bytes) -> None:
        if is_press(key):
            self.pointer.scroll_page(page_direction(key))

    def _refuse(self, key: bytes) -> None:
        if page_direction(key):
            self._page(key)
            return
        for single in [key] if key[:1] == b"\x1b" else map(str.encode, key.decode(errors="replace")[:16]):
            for event in key_events(single):
                self.pane.tell(self.pane.InputRefused(event.key))

    def _view_moved(self) -> None:
        self._note_lines_back()
        self.pacer.request()

    def _note_lines_back(self) -> None:
        if (lines_back := self.terminal.viewport.lines_back) != self._lines_back:
            self._lines_back = lines_back
            self.pane.tell(self.pane.ScrollbackMoved(lines_back))

    def _paint(self) -> None:
        if self.is_hidden or (self.display is not None and self.display.is_behind):
            return
        self.painter.paint(self.display, show_cursor=self.pane.read_only or self.has_keyboard)
        self.mirror_modes()
        self.mirror_title()
        self._note_lines_back()
