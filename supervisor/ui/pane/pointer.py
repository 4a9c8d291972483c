"""The mouse and the paging keys inside the pane: the agent's if it asked for them, else scrollback and selection."""

import asyncio
import time
from collections.abc import Callable

from supervisor.terminal.ghostty.emulator import encode_mouse
from supervisor.terminal.ghostty.grid import Unit
from supervisor.terminal.terminal import Terminal
from supervisor.terminal.tokens import PAGE_DOWN, PAGE_UP, Mouse

WHEEL_LINES = 3
_WHEEL_DIRECTIONS = {64: -1, 65: 1}
_WHEEL_AS_ARROWS = 1007
_SHIFT = 4
_CLICK_CHAIN_SECONDS = 0.4
_EDGE_SCROLL_SECONDS = 0.05


class Pointer:
    """Positions are the terminal's own cells; during a drag they may lie outside it."""

    def __init__(
        self, terminal: Terminal, *, read_only: bool, on_change: Callable[[], None], on_copy: Callable[[str], None]
    ) -> None:
        self._terminal = terminal
        self._viewport = terminal.viewport
        self._read_only = read_only
        self._on_change = on_change
        self._on_copy = on_copy
        self._selecting = False
        self._last_click = (0.0, (0, 0), 0)
        self._edge_scroll: asyncio.TimerHandle | None = None

    def handle(self, mouse: Mouse) -> None:
        if mouse.is_wheel:
            self._wheel(mouse)
        elif self._selecting:
            self._drag(mouse)
        elif self._agent_has_mouse() and not self._terminal.frozen and not mouse.code & _SHIFT:
            self._terminal.user_input.send_report(self._encoded(mouse))
        elif mouse.button == 0 and not (mouse.moved or mouse.released):
            self._press(mouse)

    def scroll_page(self, direction: int) -> None:
        emulator = self._terminal.emulator
        if not self._read_only and (emulator.alternate_screen or self._agent_has_mouse()):
            self._terminal.user_input.send_report(PAGE_UP if direction < 0 else PAGE_DOWN, scrolls=True)
        else:
            self._scroll(direction * max(emulator.size[1] - 2, 1))

    def return_to_live(self) -> None:
        """Typing ends a look at the scrollback, and the selection."""
        self._viewport.scroll_to_live()
        self._viewport.selection.clear()
        self._on_change()

    def stop_edge_scroll(self) -> None:
        if self._edge_scroll is not None:
            self._edge_scroll.cancel()

    def _agent_has_mouse(self) -> bool:
        return not self._read_only and self._terminal.emulator.tracks_mouse and not self._viewport.lines_back

    def _wheel(self, mouse: Mouse) -> None:
        terminal = self._terminal
        direction = _WHEEL_DIRECTIONS.get(mouse.button, 0)
        if mouse.released or mouse.moved:
            return
        if self._agent_has_mouse():
            terminal.user_input.send_report(self._encoded(mouse), scrolls=True)
        elif not terminal.alternate_screen:
            self._scroll(direction * WHEEL_LINES)
        elif direction and terminal.mode(_WHEEL_AS_ARROWS) and not self._read_only:
            arrow = (b"\x1bO" if terminal.mode(1) else b"\x1b[") + (b"A" if direction < 0 else b"B")
            terminal.user_input.send_report(arrow * WHEEL_LINES)

    def _scroll(self, lines: int) -> None:
        self._viewport.scroll(lines)
        self._on_change()

    def _press(self, mouse: Mouse) -> None:
        (then, place, count), now = self._last_click, time.monotonic()
        count = count % len(Unit) + 1 if place == (mouse.x, mouse.y) and now - then < _CLICK_CHAIN_SECONDS else 1
        self._last_click, self._selecting = (now, (mouse.x, mouse.y), count), True
        self._viewport.selection.begin(self._point(mouse), Unit(count))
        self._on_change()

    def _drag(self, mouse: Mouse) -> None:
        self.stop_edge_scroll()
        if not mouse.moved or mouse.button != 0:  # A release outside the window may never be reported.
            self._selecting = False
            if text := self._viewport.selection.text():
                self._on_copy(text)
            return
        if beyond := (mouse.y >= self._terminal.size[1]) - (mouse.y < 0):
            top = self._viewport.top
            self._viewport.scroll(beyond)
            if self._viewport.top != top:
                self._edge_scroll = asyncio.get_running_loop().call_later(_EDGE_SCROLL_SECONDS, self._drag, mouse)
        if self._viewport.selection.active or (mouse.x, mouse.y) != self._last_click[1]:
            self._viewport.selection.extend(self._point(mouse))
        self._on_change()

    def _inside(self, mouse: Mouse) -> Mouse:
        columns, rows = self._terminal.size
        return mouse._replace(x=min(max(mouse.x, 0), columns - 1), y=min(max(mouse.y, 0), rows - 1))

    def _point(self, mouse: Mouse) -> tuple[int, int]:
        inside = self._inside(mouse)
        return inside.x, self._viewport.top + inside.y

    def _encoded(self, mouse: Mouse) -> bytes:
        return encode_mouse(self._terminal.emulator, self._inside(mouse))
