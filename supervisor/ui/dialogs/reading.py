"""The dialogs that are only read: help and details."""

import time
from collections.abc import Iterable

from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.help import help_page
from supervisor.ui.drawing.sidebar import details
from supervisor.ui.drawing.text import Rows
from supervisor.ui.layout import BAR_ROWS
from supervisor.ui.offers import NEVER_FOR
from supervisor.ui.widgets import Page

FEWEST_ROWS = 3


class ReadingDialog(Dialog):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._page = Page("page")

    def rows(self, width: int) -> Rows:
        raise NotImplementedError

    def parts(self) -> Iterable[Widget]:
        yield self._page

    def draw(self) -> None:
        self._page.show_within(self.rows(self.inner_width - 1), max(self.inner_height - BAR_ROWS, FEWEST_ROWS))


class HelpDialog(ReadingDialog):
    HEADING = "Help"
    HINT = "↑↓ scroll · Esc closes"

    def rows(self, width: int) -> Rows:
        role = self.context.view.role
        return help_page(role, self.context.keymap, NEVER_FOR[role], width)


class DetailsDialog(ReadingDialog):
    HEADING = "Details"
    WIDEST = 72

    def rows(self, width: int) -> Rows:
        return details(self.context.snapshot, time.time(), width)
