"""Shows the agent's screen while Textual is still being imported, just where the pane will be."""

from collections.abc import Callable

from supervisor.terminal.display import Display
from supervisor.terminal.outer import OuterTerminal
from supervisor.terminal.rows import plain_text
from supervisor.terminal.terminal import Terminal
from supervisor.ui.pacing import FramePacer
from supervisor.ui.sizes import HEADER_ROWS

STARTING = "supervise is starting"
"""Stands in for the header."""
_HEADER = f"\x1b[0;2m {STARTING}\x1b[0m"


class FirstFrames:
    """Is the outer terminal's screen until the app takes over. It reads no keys: they wait for the app."""

    def __init__(self, terminal: Terminal, outer: OuterTerminal) -> None:
        self._terminal = terminal
        self._outer = outer
        self._display: Display | None = None
        self._drawn: dict[int, str] = {}
        self._pacer = FramePacer(self._paint, terminal.emulator)
        self._unsubscribe = terminal.on_change(self._pacer.request)

    def hand_over(self, on_caught_up: Callable[[], None]) -> Display | None:
        """Stops drawing, and gives the display if it is open. Opening another would clear the screen."""
        self._unsubscribe()
        self._pacer.cancel()
        display, self._display = self._display, None
        if display:
            display.on_caught_up = on_caught_up
        return display

    def hide(self) -> None:
        if display := self.hand_over(lambda: None):
            display.close()

    def show(self) -> None:
        """Leaves that to the app, which is about to draw everything."""

    def note_resize(self) -> None:
        """Leaves that to the app, which asks for the size when it starts."""

    def _paint(self) -> None:
        viewport = self._terminal.viewport
        rows = viewport.rows()
        if not self._display and any(map(plain_text, rows)):
            self._display = Display(self._outer, self._pacer.request)
        if not self._display or self._display.is_behind:
            return
        changed = {y: row for y, row in enumerate([_HEADER, *rows]) if row != self._drawn.get(y)}
        self._drawn |= changed
        cursor = viewport.cursor and (viewport.cursor[0], viewport.cursor[1] + HEADER_ROWS)
        self._display.draw("".join(f"\x1b[{y + 1};1H{row}" for y, row in changed.items()), cursor)
