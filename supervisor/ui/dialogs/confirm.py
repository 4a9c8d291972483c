"""Asks before the agent is ended."""

from collections.abc import Iterable

from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.text import BLANK, key_hint, muted, spaced, styled, wrapped
from supervisor.ui.widgets import Page

WHAT_HAPPENS = "It takes no further turn, and this session ends. Your files stay as they are now."


class ConfirmStop(Dialog):
    DEFAULT_CSS = "ConfirmStop #frame { border: round $warning; }"
    WIDEST = 52
    HEADING = "Stop the agent?"
    HINT = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._page = Page("question")
        self._stopping = False

    def parts(self) -> Iterable[Widget]:
        yield self._page

    def draw(self) -> None:
        answers = spaced([key_hint("y", "Stop and quit", "screen.stop"), key_hint("n", "Go back", "screen.back")])
        last = muted("Stopping…") if self._stopping else answers
        rows = [BLANK, *wrapped(styled(WHAT_HAPPENS), self.inner_width - 1), BLANK, last]
        self._page.show_within(rows if len(rows) <= self.inner_height else [last], self.inner_height)

    def take_key(self, key: str) -> bool:
        if key in ("y", "Y"):
            self.action_stop()
        elif key in ("n", "N", "escape"):
            self.action_back()
        return True

    def action_stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            self.redraw()
            self.context.view.stop_agent()

    def action_back(self) -> None:
        self.close()
