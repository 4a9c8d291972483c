"""The whole progress feed, where an entry opens to its evidence."""

from collections.abc import Iterable

from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.feed import entry_line, evidence
from supervisor.ui.drawing.text import muted, rule
from supervisor.ui.widgets import Chooser, Page, Panel

TALLEST = 34


class FeedDialog(Dialog):
    DEFAULT_CSS = "FeedDialog #rule { height: 1; }"
    WIDEST = 100
    HEADING = "Progress"
    HINT = "↑↓ choose · PgUp PgDn scroll the evidence · Esc closes"

    def __init__(self, context: Context, number: int | None) -> None:
        """Opens at the entry with this number, or else at the newest."""
        super().__init__(context)
        # The list holds still while it is read.
        self._entries = context.snapshot.feed
        self._list, self._rule, self._evidence = Chooser("entries"), Panel("rule"), Page("evidence")
        numbers = [entry.number for entry in self._entries]
        self._list.cursor = numbers.index(number) if number in numbers else max(0, len(numbers) - 1)
        self._evidence.can_focus = False
        self._drawn_for: tuple[int, int] | None = None

    def parts(self) -> Iterable[Widget]:
        return self._list, self._rule, self._evidence

    def draw(self) -> None:
        width, height = self.inner_width, min(TALLEST, self.inner_height - 2)
        if self._drawn_for != (width, height):
            self._drawn_for = (width, height)
            self._list.show_within([entry_line(entry, width - 2) for entry in self._entries], height // 2)
            self._rule.show([rule("Evidence", width)])
            self._evidence.styles.height = max(1, height - height // 2 - 1)
            self.on_chooser_moved()

    def take_key(self, key: str) -> bool:
        return self._evidence.turn_page(key) or super().take_key(key)

    def on_chooser_moved(self) -> None:
        entry = self._entries[self._list.cursor] if self._entries else None
        self._evidence.show(
            self.context.guarded(
                "evidence", lambda: evidence(entry, self.inner_width - 1) if entry else [muted("Nothing yet.")]
            )
        )
        self._evidence.scroll_home(animate=False)
