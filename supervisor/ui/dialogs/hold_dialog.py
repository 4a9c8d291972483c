"""The dialog that answers a hold: the stuck report or the library question, a text field and the actions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import TextArea

from supervisor.core.events import (
    AskAgent,
    Command,
    Direction,
    IgnoreFailure,
    InternSwitch,
    KeepGoing,
    LibraryAnswer,
    LibraryChoice,
)
from supervisor.core.verdicts import Hold, Report
from supervisor.session.printing import report_text
from supervisor.session.view import Role
from supervisor.ui.context import Context, report_offers
from supervisor.ui.dialogs.dialog import ConfirmStop, Dialog
from supervisor.ui.drawing.report import AGENT_WORDS, ReportPage, choices, field_labels, first_row_with, notes
from supervisor.ui.drawing.text import BLANK, Rows, label, muted, plain
from supervisor.ui.hold_flow import HoldFlow
from supervisor.ui.keys import Action, Keymap, Place
from supervisor.ui.options import BAR_ROWS
from supervisor.ui.widgets import Page, Panel

BUTTON_COLUMNS = 25
"""The longest label with its key and a space on each side."""

MOST_ROWS = 4
NEW_LINE_KEYS = ("shift+enter", "alt+enter", "ctrl+j")

ROOMY_FROM = 30
"""Rows from which the dialog can spare some for margins."""
BUTTONS_FROM = 12
"""With fewer rows the buttons give way to the report. Their keys still work."""
LONGEST_COPY = 70_000

BUTTON_COMMANDS: dict[str, Command] = {
    "keep_going": KeepGoing(),
    "ignore": IgnoreFailure(),
    "intern_off": InternSwitch(on=False),
    "ask": AskAgent(),
    "approve": LibraryAnswer(LibraryChoice.APPROVE),
    "do_without": LibraryAnswer(LibraryChoice.DECLINE),
    "allow_all": LibraryAnswer(LibraryChoice.APPROVE_ALL),
}


class Button(Widget, can_focus=True):
    """One action with its key, one row high."""

    DEFAULT_CSS = "Button { height: 1; pointer: pointer; text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,space", "press")]
    FOCUS_ON_CLICK = False

    class Pressed(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    def __init__(self, action: Action, key: str) -> None:
        super().__init__(id=action.id)
        self._action = action
        self._key = key

    def render(self) -> Content:
        if self.has_focus:
            return Content.styled(f" {self._key} {self._action.label} ", "bold reverse $accent")
        return Content.assemble(" ", (self._key, "bold $accent"), " ", self._action.label)

    def action_press(self) -> None:
        self.post_message(self.Pressed(self._action.id))

    def on_click(self) -> None:
        self.action_press()


class Buttons(Widget):
    DEFAULT_CSS = "Buttons { layout: grid; grid-rows: 1; height: 1; }"

    def __init__(self, keymap: Keymap, actions: Sequence[Action]) -> None:
        self._buttons = [Button(action, keymap.shown(action.id)) for action in actions]
        super().__init__(*self._buttons)

    def offer(self, names: Sequence[str], width: int) -> int:
        """Shows only these, and gives the rows that they take."""
        for button in self._buttons:
            button.display = button.id in names
        columns = max(1, min(3, width // BUTTON_COLUMNS))
        rows = -(-len(names) // columns)
        self.styles.grid_size_columns = columns
        self.styles.height = rows
        return rows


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

    def __init__(self, text: str) -> None:
        super().__init__(text, highlight_cursor_line=False)
        self.cursor_blink = False
        self.choices: list[str] = []
        """Up and Down go through these, unless the user has written something of their own."""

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

    async def on_key(self, event: events.Key) -> None:
        ring = ["", *self.choices]
        if event.key == "enter":
            self.post_message(self.Sent(self.text))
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


class HoldDialog(Dialog):
    """Shows a hold's report, and sends the user's answer to that hold."""

    DEFAULT_CSS = "HoldDialog #frame { border: round $error; }"
    WIDEST = 96
    CLICK_OUTSIDE_CLOSES = False  # The click may only have been to bring the window forward.
    AUTO_FOCUS = "Field, Page"

    def __init__(self, context: Context, flow: HoldFlow, hold: Hold, copy: Callable[[str], None]) -> None:
        super().__init__(context)
        report = hold.report
        self._copy_text = copy
        self._flow = flow
        self._draft = flow.draft
        self._report = report
        self._answerable = context.view.role is Role.OWNER
        self._remark = ""
        self._page = Page("report")
        self._notes = Panel("notes")
        self._field = Field(flow.draft.text)
        self._page.can_focus = not self._answerable
        actions = context.keymap.in_places(Place.LIBRARY if report.library else Place.REPORT)
        self._buttons = Buttons(context.keymap, actions)

    def parts(self) -> Iterable[Widget]:
        yield from (self._page, self._notes)
        if self._answerable:
            yield self._field
        yield self._buttons

    def on_mount(self) -> None:
        self.call_after_refresh(self._flow.pause.restart)

    def on_unmount(self) -> None:
        self._draft.text = self._field.text

    def draw(self) -> None:
        before = self._report
        if hold := self.context.snapshot.status.hold:
            self._report = hold.report
        if answered := self._report.agent_words != before.agent_words:
            self._remark = ""
        self.frame.border_title = label(self._report.title, self.inner_width)
        leave = "Esc shows the output; it stays held" if self._answerable else "Esc closes"
        self.frame.border_subtitle = muted(leave)
        buttons = report_offers(self.context) if self.inner_height >= BUTTONS_FROM else []
        taken = self._buttons.offer(buttons, self.inner_width) + self._draw_field()
        self._draw_page(self.inner_height - taken - self._draw_notes())
        if answered:
            self.call_after_refresh(self._page.scroll_to, y=first_row_with(self._page.rows, AGENT_WORDS), animate=False)

    def take_key(self, key: str) -> bool:
        for name in report_offers(self.context):
            if self.context.keymap.key(name) == key:
                self._press(name)
                return True
        if move_focus := {"tab": self.focus_next, "shift+tab": self.focus_previous}.get(key):
            move_focus()  # Now, so that an Enter right behind it finds the button.
            return True
        return self._page.turn_page(key) or super().take_key(key)

    def action_pick(self, index: int) -> None:
        if self._answerable and index < len(offered := choices(self._report)):
            self._field.fill(offered[index])
            self._field.focus()

    def on_click(self, event: events.Click) -> None:
        on_bottom_border = event.screen_y == self.frame.region.bottom - 1
        if on_bottom_border and self.frame.region.contains_point(event.screen_offset):
            self.close()

    def on_settled(self) -> None:
        self.redraw()

    def on_button_pressed(self, message: Button.Pressed) -> None:
        self._press(message.name)

    def on_field_sent(self, message: Field.Sent) -> None:
        self._submit(typed_command(self._report, message.text))

    def on_text_area_changed(self) -> None:
        self._remark = ""
        self.redraw()

    def _press(self, name: str) -> None:
        if name == "stop":
            self.app.push_screen(ConfirmStop(self.context))
        elif name == "copy":
            self._copy()
        else:
            self._submit(BUTTON_COMMANDS[name])

    def _submit(self, command: Command) -> None:
        self._remark = "That went wrong; the header says more. The agent is still held."
        with self.context.surviving("answering"):
            self._remark = self._flow.answer(command) or ""
        self.redraw()

    def _copy(self) -> None:
        with self.context.surviving("copying"):
            self._copy_text(plain(report_text(self._report), LONGEST_COPY))
            self._remark = "Copied, if your terminal lets programs set the clipboard."
        self.redraw()

    def _draw_field(self) -> int:
        if not self._answerable:
            return 0
        field = self._field
        field.choices = choices(self._report)
        field.border_title, field.placeholder, field.border_subtitle = field_labels(self._report, self._flow.settling)
        field.set_class(self._flow.settling, "settling")
        field.styles.height = field.rows_needed
        return field.rows_needed

    def _draw_notes(self) -> int:
        rows = notes(self.context.snapshot, self.context.view.role, self._remark, self.inner_width)[:6]
        self._notes.show(rows)
        self._notes.styles.height = len(rows)
        return len(rows)

    def _draw_page(self, room: int) -> None:
        margin: Rows = [BLANK] if self.inner_height >= ROOMY_FROM else []
        page = ReportPage(self._report, self.inner_width - 1, room - BAR_ROWS - 2 * len(margin), self._field.text)
        self._page.show_within(
            [*margin, *self.context.guarded("report", page.rows), *margin], room - BAR_ROWS * len(margin)
        )


def typed_command(report: Report, text: str) -> Command:
    if report.library is None:
        return Direction(text.strip())
    return LibraryAnswer(LibraryChoice.OTHER, tuple(text.split()))
