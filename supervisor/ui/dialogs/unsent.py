"""Keeps typed words from being lost when their hold ends without them."""

from collections.abc import Callable, Iterable

from textual.content import Content
from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.dialogs.draft import Draft
from supervisor.ui.dialogs.field import Field
from supervisor.ui.drawing.feed import latest_release
from supervisor.ui.drawing.text import one_line, styled, wrapped
from supervisor.ui.widgets import Page


class UnsentWords(Dialog):
    """Takes the report's place, so that the rest of a sentence, and its Enter, do not go to the agent."""

    HEADING = "The hold is over"
    CLICK_OUTSIDE_CLOSES = False
    AUTO_FOCUS = "Field"

    def __init__(self, context: Context, draft: Draft, paste: Callable[[str], object] | None) -> None:
        """`paste` puts text at the agent's prompt, where the user may."""
        super().__init__(context)
        self._draft = draft
        self._paste = paste
        self._page = Page("how")
        self._field = Field(draft)
        self._how = one_line(latest_release(context.snapshot.feed))

    @property
    def has_field(self) -> bool:
        return True

    def parts(self) -> Iterable[Widget]:
        return self._page, self._field

    def draw(self) -> None:
        self._page.show_within(wrapped(styled(f"It was {self._how or 'released'}."), self.inner_width - 1), 3)
        self._field.border_title = Content("Your words were not sent")
        self._field.styles.height = self._field.rows_needed
        pasting = "Enter pastes them at the prompt · " if self._paste else ""
        self.frame.border_subtitle = Content.styled(f"{pasting}Esc keeps them for a hold of this kind", "$muted")

    def on_text_area_changed(self) -> None:
        self.redraw()

    def on_field_sent(self, message: Field.Sent) -> None:
        self.close()
        if self._paste:
            self._draft.is_answered = True
            self._paste(" ".join(message.text.split()))
