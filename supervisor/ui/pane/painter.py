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
from supervisor.terminal.rows import attributes, runs, shifted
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
        self.origin = (0, 0)
        """The terminal's cell at the pane's top left: a pane that is too small follows the cursor."""

    @property
    def is_on_top(self) -> bool:
        return self.placement.is_on_top(self._app)

    def paint(self, display: Display | None, *, show_cursor: bool) -> None:
        viewport = self._terminal.viewport
        before = self._rows
        framing = (self._size, self.origin)
        self._rows, self._size = viewport.rows(), self._terminal.size
        cursor_moved = self._cursor != viewport.cursor
        self._cursor = viewport.cursor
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
        x = region.x + self._cursor[0] - self.origin[0]
        y = region.y + self._cursor[1] - self.origin[1]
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
        return strip_of(row, column, is_backdrop=not self.is_on_top).crop_extend(left, left + width, None)

    def _can_draw_directly(self, region: Region) -> bool:
        columns, rows = self._size
        return columns <= region.width and rows <= region.height and not self.placement.covers and self.is_on_top

    def _drawing(self, changed: list[int], region: Region) -> str:
        left = region.x
        top = region.y + 1
        rows = self._rows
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
