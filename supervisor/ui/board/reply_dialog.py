"""The field in which an idle agent is given its next message from the board."""

from collections.abc import Awaitable, Callable, Iterable

from textual.content import Content
from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.dialogs.draft import Draft
from supervisor.ui.dialogs.field import Field
from supervisor.ui.drawing.text import Rows, hanging, one_line, quoted, styled
from supervisor.ui.widgets import Page

LAST_WORDS_ROWS = 6
Send = Callable[[str], Awaitable[str | None]]
"""Sends the words, and gives the reason if they did not arrive."""

NOT_IDLE = "The agent is no longer idle at its prompt. Your words are kept."


class ReplyDialog(Dialog):
    """Stays open, with its words, until the agent has them or the user leaves."""

    DEFAULT_CSS = "ReplyDialog { align: center bottom; }"
    HEADING = "Reply"
    HINT = "Enter sends · Esc keeps your words"
    AUTO_FOCUS = "Field"

    def __init__(self, context: Context, name: str, draft: Draft, send: Send) -> None:
        super().__init__(context)
        self._send = send
        self._page = Page("last-words")
        self._field = Field(draft)
        self._field.border_title = Content(f"Your next message to {one_line(name)}")
        self._problem = ""

    @property
    def has_field(self) -> bool:
        return True

    def parts(self) -> Iterable[Widget]:
        return self._page, self._field

    def draw(self) -> None:
        width = self.inner_width - 1
        last_words = self.context.snapshot.status.receipt.last_words
        rows = [*(quoted(last_words, width)[-LAST_WORDS_ROWS:] if last_words else []), *self._remark(width)]
        self._page.display = bool(rows)
        self._page.show_within(rows, self.inner_height - self._field.rows_needed)
        self._field.styles.height = self._field.rows_needed

    def on_text_area_changed(self) -> None:
        self._problem = ""
        self.redraw()

    def on_field_sent(self, message: Field.Sent) -> None:
        if message.text.strip() and not self._field.disabled:
            self._field.disabled = True
            # The app's worker outlives this dialog, so words that arrive are not also kept as unsent.
            self.app.run_worker(self._deliver(message.text))

    async def _deliver(self, words: str) -> None:
        self.redraw()
        if problem := await self._send(words):
            self._problem = problem
            self._field.disabled = False
            self._field.focus()
            self.redraw()
        else:
            self.close()

    def _remark(self, width: int) -> Rows:
        if self._field.disabled:
            return [styled("Sending…", "bold")]
        problem = NOT_IDLE if self.context.snapshot.idle_since is None else self._problem
        return hanging(styled("» ", "bold $accent"), problem, width, "bold") if problem else []
