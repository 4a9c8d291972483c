"""The part of a session's screen that matters, under the board's list."""

from textual.strip import Strip
from textual.widget import Widget

from supervisor.terminal.terminal import Terminal
from supervisor.ui.pane.painter import rows_that_matter, strip_of


class Preview(Widget):
    """Shows a terminal as it was at the last `show`, and takes no input."""

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._rows: list[str] = []

    def show(self, terminal: Terminal | None) -> None:
        rows = []
        if terminal:
            screen = terminal.viewport.rows()
            rows = [screen[y] for y in rows_that_matter(screen, terminal.viewport.cursor, self.size.height)]
        if rows != self._rows:
            self._rows = rows
            self.refresh()

    def render_line(self, y: int) -> Strip:
        row = self._rows[y] if y < len(self._rows) else ""
        return strip_of(row, None, is_backdrop=False).crop_extend(0, self.size.width, None)
