"""A mounted pane at work: it paints, mirrors the agent's modes and title, and takes the user's input."""

from __future__ import annotations

from typing import TYPE_CHECKING

from supervisor.terminal.display import Display, Modes, Point
from supervisor.terminal.tokens import PASTE_END, PASTE_START, Mouse, is_ctrl_z, is_press, is_shifted, page_direction
from supervisor.ui.pane.key_events import key_events
from supervisor.ui.pane.pacer import FramePacer
from supervisor.ui.pane.painter import Painter
from supervisor.ui.pane.pointer import Pointer

if TYPE_CHECKING:
    from supervisor.ui.pane.widget import Pane

_FOCUS_REPORTS, _BRACKETED_PASTE = 1004, 2004


class Controller:
    def __init__(self, pane: Pane) -> None:
        self.pane = pane
        self.terminal = terminal = pane.terminal
        self.display: Display | None = None
        """None when headless or suspended."""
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
            modes, is_agents = Modes.of(self.terminal), self.has_keyboard and not self.pane.read_only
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
        left, top = self.painter.origin
        self.pointer.handle(mouse._replace(x=mouse.x - region.x + left, y=mouse.y - region.y + top))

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
        if self.display is not None and self.display.is_behind:
            return
        self.painter.paint(self.display, show_cursor=self.pane.read_only or self.has_keyboard)
        self.mirror_modes()
        self.mirror_title()
        self._note_lines_back()
