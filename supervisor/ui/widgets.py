"""The widgets that show drawn rows, and the theme variables that colour them."""

from itertools import zip_longest
from typing import Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.theme import Theme
from textual.visual import Visual
from textual.widget import Widget

from supervisor.ui.drawing.text import BLANK, Rows, action_at, without_actions
from supervisor.ui.themes import Colours


class Panel(Widget):
    """Repaints only the rows that changed. It takes no focus, so typing still reaches the agent after a click."""

    def __init__(self, name: str) -> None:
        super().__init__(id=name)
        self.auto_links = False
        self.rows: Rows = []
        # A new entry moves every row of the feed up, and changes none of them.
        self._strips: LRUCache[object, Strip] = LRUCache(256)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def show(self, rows: Rows) -> None:
        before, self.rows = self.rows, rows
        for y, (old, new) in enumerate(zip_longest(before, rows, fillvalue=BLANK)):
            if not old.is_same(new):
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        row = self.rows[y] if y < len(self.rows) else BLANK
        key = (self.size.width, row.plain, *row.spans)
        if key not in self._strips:
            # Each feed entry has its own action, and as styles they would fill 15 MB of Textual's caches.
            self._strips[key] = _strip(self, without_actions(row))
        return self._strips[key]

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self.rows) and (action := action_at(self.rows[offset.y], offset.x)):
            event.stop()
            await self.run_action(action)


class Page(ScrollView, can_focus=True):
    """Rows that scroll. Draw them one column short, to leave room for the scrollbar."""

    DEFAULT_CSS = "Page { overflow: hidden auto; scrollbar-size-vertical: 1; }"

    def __init__(self, name: str) -> None:
        super().__init__(id=name)
        self.auto_links = False
        self.rows: Rows = []

    def show(self, rows: Rows) -> None:
        if len(rows) != len(self.rows) or not all(map(Content.is_same, rows, self.rows)):
            self.rows = rows
            self.virtual_size = Size(0, len(rows))
            self.refresh()

    def show_within(self, rows: Rows, most: int) -> None:
        """Is as tall as its rows, up to `most`."""
        self.show(rows)
        self.styles.height = max(1, min(len(rows), most))

    def turn_page(self, key: str) -> bool:
        """Whether the key was one that turns the page."""
        if key in ("pageup", "pagedown"):
            self.scroll_relative(y=max(1, self.size.height - 1) * (-1 if key == "pageup" else 1), animate=False)
        return key in ("pageup", "pagedown")

    def row(self, index: int) -> Content:
        return self.rows[index] if index < len(self.rows) else BLANK

    def render_line(self, y: int) -> Strip:
        return _strip(self, self.row(self.scroll_offset.y + y))


class Chooser(Page):
    """A page with one row under the cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
        Binding("home", "move(-1_000_000)"),
        Binding("end", "move(1_000_000)"),
        Binding("enter", "choose"),
    ]

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    cursor = 0

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self.reveal_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def reveal_cursor(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False)

    def row(self, index: int) -> Content:
        row = super().row(index)
        if index != self.cursor or not self.rows:
            return " " + row
        return (" " + row.without_spans).truncate(self.size.width, pad=True).stylize("bold reverse $accent")

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_choose(self) -> None:
        if self.rows:
            self.post_message(self.Chosen())

    def on_resize(self) -> None:
        self.move_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < len(self.rows):
            self.move_to(index)
            self.action_choose()


def _strip(widget: Widget, row: Content) -> Strip:
    width = max(1, widget.size.width)
    return Visual.to_strips(widget, row.truncate(width, ellipsis=True, pad=True), width, 1, widget.visual_style)[0]


def apply_theme(app: App[Any], name: str, colours: Colours) -> None:
    # Textual makes a CSS class of the name, and a file may be called anything.
    theme = _theme(f"theme-{name.encode(errors='replace').hex()}", colours)
    app.register_theme(theme)
    app.theme = theme.name


def _theme(name: str, colours: Colours) -> Theme:
    surface = _css(colours.surface)
    text = _css(colours.text)
    accent = _css(colours.accent)
    outline = "ansi_bright_black" if colours.line == "dim" else _css(colours.line)
    return Theme(
        name=name,
        ansi=True,
        primary=accent,
        accent=accent,
        success=_css(colours.good),
        warning=_css(colours.warning),
        error=_css(colours.danger),
        foreground=text,
        background=_css(colours.background),
        variables={
            "surface": surface,
            "muted": _css(colours.muted),
            "line": _css(colours.line),
            "outline": outline,
            "ansi-background": surface,
            "ansi-foreground": text,
            "input-cursor-background": surface,
            "input-cursor-foreground": text,
            **dict.fromkeys(("scrollbar", "scrollbar-hover", "scrollbar-active"), outline),
            **{f"scrollbar-background{state}": surface for state in ("", "-hover", "-active")},
        },
    )


def _css(colour: str) -> str:
    return colour if colour == "dim" or colour.startswith("#") else f"ansi_{colour}"
