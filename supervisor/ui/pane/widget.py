"""The widget that shows the agent."""

from __future__ import annotations

import os
from dataclasses import dataclass

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from supervisor.terminal import passthrough
from supervisor.terminal.terminal import Terminal
from supervisor.terminal.tokens import Mouse
from supervisor.ui.pane.controller import Controller
from supervisor.ui.pane.driver import PaneDriver
from supervisor.ui.pane.key_events import key_bytes
from supervisor.ui.pane.textual_private import driver_of, mark_painted

_WHEEL_CODES: dict[type[events.MouseEvent], int] = {events.MouseScrollUp: 64, events.MouseScrollDown: 65}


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
        self._driver: PaneDriver | None = None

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
        if isinstance(driver := driver_of(self.app), PaneDriver):
            self._driver = driver
            self._stop_following_suspends = self.terminal.on_suspend(driver.suspend)
            driver.attach(self._controller)
        self._controller.pacer.request()

    def on_unmount(self) -> None:
        if self._driver is not None:
            self._stop_following_suspends()
            self._driver.attach(None)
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
