"""The dialog that shows the receipt, and leads on to its diff and its rewind."""

from collections.abc import Callable, Iterable

from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.changes import ChangesDialog
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.receipt import receipt_page
from supervisor.ui.drawing.text import BLANK, key_hint, spaced
from supervisor.ui.sizes import BAR_ROWS
from supervisor.ui.widgets import Page, Panel
from supervisor.view.snapshot import Role

HINT_ROWS = 2


class ReceiptDialog(Dialog):
    """Shows the receipt of the work since the user's last message, or that of the whole session."""

    DEFAULT_CSS = f"ReceiptDialog #actions {{ height: {HINT_ROWS}; }}"
    WIDEST = 100
    HEADING = "Receipt"
    HINT = "↑↓ scroll · Esc closes"

    def __init__(self, context: Context, tell: Callable[[str], None]) -> None:
        """`tell` gets a line on a rewind, once this has closed."""
        super().__init__(context)
        self._tell = tell
        self._is_whole_session = False
        self._page, self._actions = Page("page"), Panel("actions")

    def parts(self) -> Iterable[Widget]:
        return self._page, self._actions

    def draw(self) -> None:
        status = self.context.snapshot.status
        receipt = status.session_receipt if self._is_whole_session else status.receipt
        scope = "the whole session" if self._is_whole_session else "since the last message"
        height = max(1, self.inner_height - BAR_ROWS - HINT_ROWS)
        self.frame.border_title = f"{self.HEADING} · {scope}"
        self._page.show_within(receipt_page(receipt, self.inner_width - 1, height), height)
        hints = [key_hint(self.context.keymap.shown(name), text, f"screen.{name}") for name, text in self._offers()]
        other_scope = "Since the last message" if self._is_whole_session else "The whole session"
        self._actions.show([BLANK, spaced([*hints, key_hint("Tab", other_scope, "screen.switch_scope")])])

    def take_key(self, key: str) -> bool:
        chosen = next((name for name, _ in self._offers() if self.context.keymap.key(name) == key), None)
        if chosen:
            self._open_changes(picking=chosen == "rewind")
        elif key == "tab":
            self.action_switch_scope()
        else:
            return self._page.turn_page(key) or super().take_key(key)
        return True

    def action_switch_scope(self) -> None:
        self._is_whole_session = not self._is_whole_session
        self._page.scroll_home(animate=False)
        self.redraw()

    def action_diff(self) -> None:
        self._open_changes(picking=False)

    def action_rewind(self) -> None:
        self._open_changes(picking=True)

    def _offers(self) -> list[tuple[str, str]]:
        """Gives the id and the label of each way on."""
        if not self.context.snapshot.undo_is_on:
            return []
        if self.context.view.role is Role.OWNER:
            return [("diff", "Diff"), ("rewind", "Rewind…")]
        return [("diff", "Diff")]

    def _open_changes(self, *, picking: bool) -> None:
        since = "start" if self._is_whole_session else "message"
        self.app.push_screen(ChangesDialog(self.context, self._rewound, picking=picking, since=since))

    def _rewound(self, outcome: str) -> None:
        self.close()
        self._tell(outcome)
