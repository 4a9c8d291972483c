"""The field that takes a direction, or the name of a package."""

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from supervisor.ui.plain import plain

MOST_ROWS = 4
NEW_LINE_KEYS = ("shift+enter", "alt+enter", "ctrl+j")


class Field(TextArea):
    """Enter sends. Line breaks that are pasted stay."""

    DEFAULT_CSS = """
    Field, Field:focus {
        height: 3;
        border: round $accent;
        border-title-style: bold;
        border-subtitle-color: $foreground;
        scrollbar-size-vertical: 1;
    }
    Field .text-area--placeholder { color: $foreground; text-style: dim; }
    Field.settling:focus { border: round $warning; }
    Field:blur { border: round $outline; border-title-color: $foreground; }
    """

    class Sent(Message):
        pass

    class Browsed(Message):
        """Up or Down was pressed where there is no line to move to."""

        def __init__(self, direction: int) -> None:
            super().__init__()
            self.direction = direction

    def __init__(self, text: str) -> None:
        super().__init__(text, highlight_cursor_line=False)
        self.cursor_blink = False
        self.browsing = True
        """It holds nothing of the user's own, so an option may replace it."""

    @property
    def rows_needed(self) -> int:
        """With its border."""
        return min(MOST_ROWS, self.wrapped_document.height) + 2

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def fill(self, text: str) -> None:
        """Can be undone, so a stray click loses nothing."""
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self.post_message(self.Sent())
        elif event.key in NEW_LINE_KEYS:
            self._type("\n")
        elif event.key in ("up", "down") and self.browsing:
            self.post_message(self.Browsed(1 if event.key == "down" else -1))
        else:
            return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        text = event.text.replace("\r\n", "\n").replace("\r", "\n")
        self._type("\t".join(plain(piece, len(piece)) for piece in text.split("\t")))

    def _type(self, text: str) -> None:
        self.move_cursor(self.replace(text, *self.selection).end_location)
