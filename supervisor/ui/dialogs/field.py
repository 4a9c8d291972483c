"""The text field in which a direction is written."""

from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from supervisor.core.verdicts import HoldAction
from supervisor.ui.dialogs.draft import Draft
from supervisor.ui.drawing.text import plain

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

    @dataclass
    class Sent(Message):
        text: str
        action: str

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft.text, highlight_cursor_line=False)
        self._draft = draft
        self.cursor_blink = False
        self.choices: list[str] = []
        """Up and Down go through these, unless the user has written something of their own."""

    @property
    def rows_needed(self) -> int:
        """With its border."""
        return min(MOST_ROWS, self.wrapped_document.height) + 2

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def on_text_area_changed(self) -> None:
        self._draft.text = self.text

    def fill(self, text: str) -> None:
        """Replaces all of the text, which can be undone."""
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def add_choice(self, choice: str) -> None:
        """Puts it below the user's own words, in place of any choice that the text ends with."""
        earlier = (each for each in (*self.choices, choice) if f"\n{self.text}".endswith(f"\n{each}"))
        own_words = self.text.removesuffix(next(earlier, "")).rstrip()
        self.fill(f"{own_words}\n{choice}" if own_words else choice)

    def send(self, action: str) -> None:
        self.post_message(self.Sent(self.text, action))

    async def on_key(self, event: events.Key) -> None:
        ring = ["", *self.choices]
        if event.key == "enter":
            self.send(HoldAction.DIRECT)
        elif event.key in NEW_LINE_KEYS:
            self._type("\n")
        elif event.key in ("up", "down") and self.text in ring:
            self.fill(ring[(ring.index(self.text) + (1 if event.key == "down" else -1)) % len(ring)])
        elif not event.is_printable and (bound := self.screen.active_bindings.get(event.key)) and bound.node is self:
            # Left to Textual, Backspace would act after the letters that came in the same burst behind it.
            await self.run_action(bound.binding.action)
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
