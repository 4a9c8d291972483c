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
        self._size = (0, 0)
        self._cursor: Point | None = None
        self.placement = Placement(widget)
        self.origin = (0, 0)
        """The terminal's cell at the pane's top left: a pane that is too small follows the cursor."""

    @property
    def is_on_top(self) -> bool:
        return self.placement.is_on_top(self._app)

    def paint(self, display: Display | None, *, show_cursor: bool) -> None:
        viewport, before, framing = self._terminal.viewport, self._rows, (self._size, self.origin)
        self._rows, self._size = viewport.rows(), self._terminal.size
        cursor_moved, self._cursor = self._cursor != viewport.cursor, viewport.cursor
        self.placement.update()
        if (region := self.placement.region) is not None:
            self.origin = self._following_cursor(region)
        if region is None or framing != (self._size, self.origin):
            self._widget.refresh()
            return
        changed = [y for y, row in enumerate(self._rows) if row != before[y]]
        if changed and not (display and self._can_draw_directly(region)):
            self._widget.refresh(*(Region(0, y - self.origin[1], region.width, 1) for y in changed))
        elif display and (changed or (cursor_moved and self.is_on_top)):
            display.draw(self._drawing(changed, region), self.cursor(show_cursor), is_small=len(changed) < 2)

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

    def strip(self, y: int, width: int, *, for_terminal: bool) -> Strip:
        left, top = self.origin
        row = self._rows[top + y] if top + y < len(self._rows) else ""
        region = self.placement.region
        column = region.x if for_terminal and region is not None and not left else None
        return strip_of(row, column).crop_extend(left, left + width, None)

    def _can_draw_directly(self, region: Region) -> bool:
        columns, rows = self._size
        return columns <= region.width and rows <= region.height and not self.placement.covers and self.is_on_top

    def _drawing(self, changed: list[int], region: Region) -> str:
        left, top, rows = region.x, region.y + 1, self._rows
        return "".join([f"\x1b[{top + y};{left + 1}H{shifted(rows[y], left) if left else rows[y]}" for y in changed])

    def _following_cursor(self, region: Region) -> Point:
        columns, rows = self._size
        if (columns <= region.width and rows <= region.height) or self._terminal.viewport.lines_back:
            return 0, 0
        x, y = self._terminal.cursor
        left = 0 if x < region.width else _keeping_in_view(x, self.origin[0], region.width, columns)
        return left, _keeping_in_view(y, self.origin[1], region.height, rows)


def _keeping_in_view(cursor: int, start: int, visible: int, total: int) -> int:
    """Moves as little as it can, and keeps a few cells beyond the cursor in view: agents put their status there."""
    beyond = min(3, visible // 3)
    return max(min(max(start, cursor + beyond + 1 - visible), cursor, total - visible), 0)
