"""What every screen and dialog is given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from supervisor.session.view import SessionView
from supervisor.ui.drawing.text import Rows, styled
from supervisor.ui.keys import Keymap
from supervisor.ui.layout import SIDEBAR_COLUMNS, has_sidebar
from supervisor.ui.options import UiOptions


class Context:
    def __init__(self, view: SessionView, options: UiOptions) -> None:
        self.view = view
        self.keymap = Keymap(options.keys)
        self.theme_folder = options.theme_folder
        self.theme = options.theme
        self.snapshot = view.snapshot()
        self.panels_shown = True
        self._degraded: set[str] = set()

    def sidebar_columns(self, window_columns: int) -> int:
        return SIDEBAR_COLUMNS if self.panels_shown and has_sidebar(window_columns) else 0

    @contextmanager
    def surviving(self, part: str) -> Iterator[None]:
        """A fault in `part` is reported, once, and the session goes on."""
        try:
            yield
        except Exception as error:
            if part not in self._degraded:
                self._degraded.add(part)
                self.view.degrade(part, error)

    def guarded(self, part: str, draw: Callable[[], Rows]) -> Rows:
        with self.surviving(part):
            return draw()
        return [styled(f"▲ {part} out of order", "$warning")]
