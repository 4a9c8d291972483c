"""Every use of Textual's and Rich's private API. Check each one when their versions change."""

from functools import lru_cache
from typing import Any

from rich.style import Style
from textual import events
from textual._styles_cache import StylesCache
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.driver import Driver
from textual.geometry import Region
from textual.message import Message
from textual.widget import Widget


class QuietApp(App[None]):
    """Keeps the cause of a crash for its caller, where Textual would ring and print a traceback with its locals."""

    @property
    def crash(self) -> Exception | None:
        return self._exception

    def _fatal_error(self) -> None:
        self.panic()

    def _print_error_renderables(self) -> None:
        self._exit_renderables.clear()


class SameThreadDriver(Driver):
    """A driver whose input is read on the event loop."""

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self.app = app

    def send_message(self, message: Message) -> None:
        self.app.post_message(message)


def driver_of(app: App[Any]) -> Driver | None:
    return app._driver


def deliver_resize(app: App[Any]) -> None:
    """Textual leaves this to an 8 ms timer, which is skipped if we are kept waiting, and then no resize ever lands."""
    app._check_resize()


def forget_closed_widgets() -> None:
    """A cache on one of Textual's methods keeps the rendered lines of the last 1,024 widgets, about 30 MB."""
    StylesCache.get_inner_outer.cache_clear()


class MouseParser:
    def __init__(self) -> None:
        self._parser = XTermParser()

    def parse(self, sgr_report: str) -> Message | None:
        return self._parser.parse_mouse_code(sgr_report)


@lru_cache(maxsize=512)
def parse_key(sequence: str) -> tuple[events.Key, ...]:
    """Copy an event before posting it."""
    try:
        return tuple(XTermParser()._sequence_to_key_events(sequence))
    except (ValueError, OverflowError):
        return ()


def mark_painted(widget: Widget) -> None:
    """What `Widget.render_lines` does besides rendering, for a widget that replaces it."""
    widget._dirty_regions.clear()


def drawn_with(style: Style, parameters: str) -> Style:
    """Has Textual draw `style` with exactly these SGR parameters, as the pane's own drawing does."""
    style._ansi = parameters
    return style


class Placement:
    """Where a widget is on its screen, and what lies over it there. Cheap while the layout stands."""

    def __init__(self, widget: Widget) -> None:
        self._widget = widget
        self._screen = widget.screen
        self._layout: object = None
        self.region: Region | None = None
        """None while the widget is hidden or cut off."""
        self.covers: list[Region] = []

    def update(self) -> None:
        layout = self._screen._compositor.visible_widgets
        if layout is self._layout:
            return
        self._layout = layout
        self.region = None
        self.covers = []
        in_front: list[Region] = []
        for widget, (region, clip) in layout.items():
            if widget is self._widget and clip.contains_region(region):
                self.region = region.shrink(widget.styles.gutter)
                self.covers = [other for other in in_front if other.overlaps(region)]
            in_front.append(region.intersection(clip))

    def is_on_top(self, app: App[Any]) -> bool:
        stack = app._screen_stack
        return bool(stack) and stack[-1] is self._screen
