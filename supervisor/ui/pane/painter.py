"""Shows the terminal's rows: straight on the user's terminal when nothing covers the pane, else through Textual."""

from functools import lru_cache
from typing import Any

from rich.color import Color
from rich.segment import ControlType, Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from supervisor.terminal.display import Display, Point
from supervisor.terminal.rows import attributes, plain_text, runs, shifted
from supervisor.terminal.terminal import Terminal
from supervisor.ui.pane.textual_private import Placement, drawn_with

_FLAGS = {
    "1": "bold",
    "2": "dim",
    "3": "italic",
    "4": "underline",
    "5": "blink",
    "7": "reverse",
    "8": "conceal",
    "9": "strike",
    "53": "overline",
}
_GROUNDS = {"3": "color", "9": "color", "4": "bgcolor", "10": "bgcolor"}


class Painter:
    """Draws the rows that changed, and places the cursor."""

    def __init__(self, widget: Widget, terminal: Terminal) -> None:
        self._widget = widget
        self._app = widget.app
        self._terminal = terminal
        self._rows: list[str] = []
        self._size = (0, 0)
        self._cursor: Point | None = None
        self.placement = Placement(widget)
        self._left = 0
        self._excerpt: list[int] | None = None
        """The terminal's rows that show in a pane too small for them all. `_left` is its first column there."""

    @property
    def is_on_top(self) -> bool:
        return self.placement.is_on_top(self._app)

    def paint(self, display: Display | None, *, show_cursor: bool) -> None:
        viewport = self._terminal.viewport
        before = self._rows
        framing = (self._size, self._left, self._excerpt)
        self._rows, self._size = viewport.rows(), self._terminal.size
        cursor_moved = self._cursor != viewport.cursor
        self._cursor = viewport.cursor
        self.placement.update()
        if (region := self.placement.region) is not None:
            self._follow_cursor(region)
        if region is None or framing != (self._size, self._left, self._excerpt):
            self._widget.refresh()
            return
        changed = [y for y, row in enumerate(self._rows) if row != before[y]]
        if changed and not (display and self._can_draw_directly(region)):
            self._widget.refresh(*(Region(0, y, region.width, 1) for y in changed))
        elif display and (changed or (cursor_moved and self.is_on_top)):
            display.draw(self._drawing(changed, region), self.cursor(show_cursor), is_small=len(changed) < 2)

    def cursor(self, wanted: bool) -> Point | None:
        """Where the real cursor belongs on the user's terminal."""
        region = self.placement.region
        if not wanted or self._cursor is None or region is None:
            return None
        column, row = self._cursor
        x = region.x + column - self._left
        y = region.y + (self._excerpt.index(row) if self._excerpt else row)
        return (x, y) if self.shows(x, y) else None

    def cell_at(self, x: int, y: int) -> Point:
        """The terminal's cell under this cell of the pane."""
        return x + self._left, self._excerpt[y] if self._excerpt and 0 <= y < len(self._excerpt) else y

    def shows(self, x: int, y: int) -> bool:
        """Whether this cell of the user's terminal is the pane's."""
        region, covers = self.placement.region, self.placement.covers
        inside = region is not None and region.contains(x, y)
        return inside and not (covers and any(cover.contains(x, y) for cover in covers))

    def strip(self, y: int, width: int, *, for_terminal: bool) -> Strip:
        left = self._left
        row = self._rows[y] if y < len(self._rows) else ""
        region = self.placement.region
        column = region.x if for_terminal and region is not None and not left else None
        return strip_of(row, column, is_backdrop=not self.is_on_top).crop_extend(left, left + width, None)

    def _can_draw_directly(self, region: Region) -> bool:
        columns, rows = self._size
        return columns <= region.width and rows <= region.height and not self.placement.covers and self.is_on_top

    def _drawing(self, changed: list[int], region: Region) -> str:
        left = region.x
        top = region.y + 1
        rows = self._rows
        return "".join([f"\x1b[{top + y};{left + 1}H{shifted(rows[y], left) if left else rows[y]}" for y in changed])

    def _follow_cursor(self, region: Region) -> None:
        columns, rows = self._size
        left, self._left, self._excerpt = self._left, 0, None
        if (columns <= region.width and rows <= region.height) or self._terminal.viewport.lines_back:
            return
        if self._cursor and self._cursor[0] >= region.width:
            self._left = _keeping_in_view(self._cursor[0], left, region.width, columns)
        self._excerpt = rows_that_matter(self._rows, self._cursor, region.height)
        self._rows = [self._rows[y] for y in self._excerpt]


def rows_that_matter(rows: list[str], cursor: Point | None, height: int) -> list[int]:
    """The numbers of the rows to show where only `height` fit: those around the cursor, or with none the last.

    Blank rows count as one, since a full-screen agent has its words at the top and its prompt at the bottom.
    """
    if len(rows) <= height:
        return list(range(len(rows)))
    cursor_row = cursor[1] if cursor else None
    is_used = [y == cursor_row or bool(plain_text(row)) for y, row in enumerate(rows)]
    kept = [y for y in range(len(rows)) if any(is_used[y : y + 2])]
    end = len(kept)
    if cursor_row is not None:
        end = min(end, max(height, kept.index(cursor_row) + 1 + height // 2))
    return kept[max(0, end - height) : end]


def _keeping_in_view(cursor: int, start: int, visible: int, total: int) -> int:
    """Moves as little as it can, and keeps a few cells beyond the cursor in view."""
    beyond = min(3, visible // 3)
    return max(min(max(start, cursor + beyond + 1 - visible), cursor, total - visible), 0)


@lru_cache(maxsize=256)
def strip_of(row: str, column: int | None, *, is_backdrop: bool) -> Strip:
    """Given the row's column on a real terminal, what follows an emoji is put in its place there."""
    segments = []
    for run in runs(row):
        style = _backdrop_style(run.style) if is_backdrop else _style(run.style, run.link)
        segments.append(Segment(run.text, style))
        if run.next_column and column is not None:
            move = [(ControlType.CURSOR_MOVE_TO_COLUMN, column + run.next_column - 1)]
            segments.append(Segment(f"\x1b[{column + run.next_column}G", None, move))
    return Strip(segments)


def _backdrop_style(parameters: str) -> Style:
    """Behind a dialog all is faint and has no colour. What the agent conceals stays concealed."""
    return _style("2;8" if ["8"] in attributes(parameters) else "2", "")


@lru_cache(maxsize=1024)
def _style(parameters: str, link: str) -> Style:
    settings: dict[str, Any] = {"link": link or None}
    for group in attributes(parameters):
        code = group[0].partition(":")[0]
        if code in _FLAGS:
            settings[_FLAGS[code]] = True
        elif code[:-1] in _GROUNDS:
            settings[_GROUNDS[code[:-1]]] = _colour([int(number) for number in group])
    return drawn_with(Style(**settings), parameters)


def _colour(numbers: list[int]) -> Color:
    if len(numbers) == 1:
        return Color.from_ansi(numbers[0] % 10 + (8 if numbers[0] >= 90 else 0))
    return Color.from_ansi(numbers[2]) if len(numbers) == 3 else Color.from_rgb(*numbers[2:])
