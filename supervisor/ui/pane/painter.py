"""Shows the terminal's rows: straight on the user's terminal when nothing covers the pane, else through Textual."""

from __future__ import annotations

from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from supervisor.terminal.display import Display, Point
from supervisor.terminal.rows import shifted
from supervisor.terminal.terminal import Terminal
from supervisor.ui.pane.strips import strip_of
from supervisor.ui.pane.textual_private import Placement


class Painter:
    def __init__(self, widget: Widget, terminal: Terminal) -> None:
        self._widget = widget
        self._app = widget.app
        self._terminal = terminal
        self._rows: list[str] = []
        self._cursor: Point | None = None
        self.placement = Placement(widget)
        self.origin = (0, 0)
        """The terminal's cell at the pane's top left: a pane that is too small follows the cursor."""

    @property
    def is_on_top(self) -> bool:
        return self.placement.is_on_top(self._app)

    def paint(self, display: Display | None, *, show_cursor: bool) -> None:
        viewport, before, cursor_before = self._terminal.viewport, self._rows, self._cursor
        rows = self._rows = viewport.rows()
        self._cursor = viewport.cursor
        if len(rows) != len(before):
            before = [""] * len(rows)
        changed = [y for y, row in enumerate(rows) if row != before[y]]
        self.placement.update()
        region = self.placement.region
        if region is not None and self._follow_cursor(region):
            self._widget.refresh()
        elif display is not None and region is not None and self._can_draw_directly(region):
            if changed or self._cursor != cursor_before:
                display.draw(self._drawing(changed, region), self.cursor(show_cursor), is_small=len(changed) < 2)
        elif changed:
            self._widget.refresh()
        elif display is not None and self._cursor != cursor_before and self.is_on_top:
            display.draw("", self.cursor(show_cursor), is_small=True)

    def cursor(self, wanted: bool) -> Point | None:
        """Where the real cursor belongs on the user's terminal."""
        region = self.placement.region
        if not wanted or self._cursor is None or region is None:
            return None
        x, y = region.x + self._cursor[0] - self.origin[0], region.y + self._cursor[1] - self.origin[1]
        return (x, y) if self.shows(x, y) else None

    def shows(self, x: int, y: int) -> bool:
        """Whether this cell of the user's terminal is the pane's."""
        region, covers = self.placement.region, self.placement.covers
        inside = region is not None and region.contains(x, y)
        return inside and not (covers and any(cover.contains(x, y) for cover in covers))

    def strip(self, y: int, width: int) -> Strip:
        left, top = self.origin
        row = self._rows[top + y] if top + y < len(self._rows) else ""
        return strip_of(row).crop_extend(left, left + width, None)

    def _can_draw_directly(self, region: Region) -> bool:
        columns, rows = self._terminal.size
        return columns <= region.width and rows <= region.height and not self.placement.covers and self.is_on_top

    def _drawing(self, changed: list[int], region: Region) -> str:
        left, top, rows = region.x, region.y + 1, self._rows
        return "".join([f"\x1b[{top + y};{left + 1}H{shifted(rows[y], left) if left else rows[y]}" for y in changed])

    def _follow_cursor(self, region: Region) -> bool:
        """True if the view has moved."""
        (columns, rows), before = self._terminal.size, self.origin
        if (columns <= region.width and rows <= region.height) or self._terminal.viewport.lines_back:
            self.origin = (0, 0)
        else:
            x, y = self._terminal.cursor
            left = 0 if x < region.width else _keeping_in_view(x, before[0], region.width, columns)
            self.origin = left, _keeping_in_view(y, before[1], region.height, rows)
        return self.origin != before


def _keeping_in_view(cursor: int, start: int, visible: int, total: int) -> int:
    """Moves as little as it can, and keeps a few cells beyond the cursor in view: agents put their status there."""
    beyond = min(3, visible // 3)
    return max(min(max(start, cursor + beyond + 1 - visible), cursor, total - visible), 0)
