"""The screen that is always there: header, pane, panels and footer."""

import time

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.events import ScreenResume, ScreenSuspend
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from supervisor.client.neighbours import LOOK_SECONDS, Neighbour, neighbours_in_need
from supervisor.ui.context import Context
from supervisor.ui.drawing.bars import footer, header
from supervisor.ui.drawing.sidebar import sidebar
from supervisor.ui.drawing.text import BLANK, styled
from supervisor.ui.replay_stage import ReplayStage
from supervisor.ui.sizes import SIDEBAR_COLUMNS, pane_size
from supervisor.ui.widgets import Panel
from supervisor.view.snapshot import Role

NOTICE_SECONDS = 5.0


class MainScreen(Screen[None], inherit_bindings=False):
    """Lays out the header, the pane, the panels and the footer."""

    DEFAULT_CSS = f"""
    MainScreen {{
        overflow: hidden;
        Panel {{ background: $background; color: $foreground; }}
        #header, #footer {{ height: 1; padding: 0 1; }}
        #sidebar {{ width: {SIDEBAR_COLUMNS}; height: 1fr; }}
    }}
    """

    def __init__(self, context: Context, stage: Widget) -> None:
        """`stage` is the pane, or what a replay shows in its place."""
        super().__init__()
        self.context = context
        self.stage = stage
        self._header = Panel("header")
        self._sidebar = Panel("sidebar")
        self._footer = Panel("footer")
        self._notice = BLANK
        self._notice_timer: Timer | None = None
        self._lines_back = 0
        self._neighbours: tuple[Neighbour, ...] = ()

    @property
    def reopen_keys(self) -> str:
        names = ("menu", "report") if self.context.view.role is Role.OWNER else ("report",)
        return " ".join(map(self.context.keymap.shown, names))

    def compose(self) -> ComposeResult:
        self.redraw()
        yield self._header
        yield Horizontal(self.stage, self._sidebar)
        yield self._footer

    def on_mount(self) -> None:
        if self.context.view.role is not Role.REPLAY:
            self.set_interval(LOOK_SECONDS, self._look_at_neighbours)

    def _look_at_neighbours(self) -> None:
        neighbours = neighbours_in_need(self.context.snapshot.id)
        if neighbours != self._neighbours:
            self._neighbours = neighbours
            self.redraw()

    @on(ScreenSuspend)
    @on(ScreenResume)
    def _follow_dialogs(self) -> None:
        self.redraw()
        if isinstance(self.stage, ReplayStage):
            self.stage.redraw()

    def redraw(self) -> None:
        context = self.context
        columns, rows = self.app.size
        beside = bool(context.sidebar_columns(columns))
        self._sidebar.display = beside
        # In cells, not shares: a layout between two steps of a resize must not give the agent a third size.
        pane_columns, pane_rows = pane_size(columns, rows, context.panels_shown)
        self.stage.styles.width = pane_columns
        self.stage.styles.height = pane_rows
        if beside:
            self._sidebar.show(sidebar(context.snapshot, time.time(), SIDEBAR_COLUMNS, pane_rows, context.guarded))
        self._header.show(context.guarded("header", lambda: [self._header_row(columns - 2)]))
        self._footer.show(context.guarded("status line", lambda: [self._footer_row(columns - 2, folded=not beside)]))

    def tell(self, text: str) -> None:
        """Shows a notice in the footer for a moment. A toast would cover the pane."""
        if self._notice_timer:
            self._notice_timer.stop()
        self._notice_timer = self.set_timer(NOTICE_SECONDS, lambda: self.tell("")) if text else None
        self._notice = styled(text, "bold")
        self.redraw()

    def show_scrollback(self, lines_back: int) -> None:
        self._lines_back = lines_back
        self.redraw()

    def _header_row(self, width: int) -> Content:
        reopen_keys = self.reopen_keys if self.is_active else ""
        return header(self.context.snapshot, self.context.view.role, reopen_keys, width, self._neighbours)

    def _footer_row(self, width: int, folded: bool) -> Content:
        context = self.context
        scrolled = styled(f"↑ scrolled back {self._lines_back:,}", "$warning") if self._lines_back else BLANK
        notice = self._notice or scrolled
        return footer(context.snapshot, context.view.role, context.keymap, notice, folded, time.time(), width)
