"""The dialog that answers a hold: the stuck report or the library question, a text field and the actions."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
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
    NeverHold,
)
from supervisor.core.verdicts import Hold, HoldAction, HoldKind
from supervisor.session.printing import report_text
from supervisor.session.view import Role
from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import ConfirmStop, Dialog
from supervisor.ui.drawing.bars import project_name
from supervisor.ui.drawing.report import AGENT_WORDS, ReportPage, choices, field_labels, first_row_with, notes
from supervisor.ui.drawing.text import BLANK, Rows, label, muted, one_line, plain, prose, styled, wrapped
from supervisor.ui.hold_flow import HoldFlow
from supervisor.ui.keys import Keymap
from supervisor.ui.options import BAR_ROWS
from supervisor.ui.widgets import Page, Panel

BUTTON_ROWS = 2
BUTTON_COLUMNS = 25
"""The longest label with its key and a space on each side."""

MOST_ROWS = 4
NEW_LINE_KEYS = ("shift+enter", "alt+enter", "ctrl+j")

ROOMY_FROM = 30
"""Rows from which the dialog can spare some for margins."""
BUTTONS_FROM = 12
"""With fewer rows the buttons give way to the report. Their keys still work."""
LONGEST_COPY = 70_000

STOP, COPY, MORE = "stop", "copy", "more"
"""The dialog's own actions. The others are the hold's."""
OUTSIDE_THE_GRID = (HoldAction.DIRECT, HoldAction.NEVER_HOLD)
"""One is the text field. The other has a row to itself, to say what it would cover."""
COMMANDS: dict[str, Command] = {
    HoldAction.KEEP_GOING: KeepGoing(),
    HoldAction.IGNORE: IgnoreFailure(),
    HoldAction.NEVER_HOLD: NeverHold(),
    HoldAction.INTERN_OFF: InternSwitch(on=False),
    HoldAction.ASK: AskAgent(),
    HoldAction.APPROVE: LibraryAnswer(LibraryChoice.APPROVE),
    HoldAction.DO_WITHOUT: LibraryAnswer(LibraryChoice.DECLINE),
    HoldAction.ALLOW_ALL: LibraryAnswer(LibraryChoice.APPROVE_ALL),
}


class Button(Widget, can_focus=True):
    """One action with its key, one row high."""

    DEFAULT_CSS = "Button { height: 1; pointer: pointer; text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,space", "press")]
    FOCUS_ON_CLICK = False

    @dataclass
    class Pressed(Message):
        name: str

    def __init__(self, keymap: Keymap, name: str, detail: Content = BLANK) -> None:
        super().__init__(id=name)
        self._action = keymap.actions[name]
        self._text = Content.assemble(" ", (keymap.shown(name), "bold $accent"), f" {self._action.label}", detail)

    def render(self) -> Content:
        return styled(self._text.plain, "bold reverse $accent") if self.has_focus else self._text

    def action_press(self) -> None:
        self.post_message(self.Pressed(self._action.id))

    def on_click(self) -> None:
        self.action_press()


class ButtonGrid(Widget):
    """The first actions in two rows. If there are more, the last button unfolds them."""

    DEFAULT_CSS = "ButtonGrid { layout: grid; grid-rows: 1; height: 1; }"

    def __init__(self, keymap: Keymap, names: Sequence[str]) -> None:
        self._buttons = [Button(keymap, name) for name in (*names, MORE)]
        super().__init__(*self._buttons)
        self.is_unfolded = False

    def offer(self, names: Sequence[str], width: int) -> int:
        """Shows only these, and gives the rows that they take."""
        columns = max(1, width // BUTTON_COLUMNS)
        places = columns * BUTTON_ROWS
        if len(names) > places and not self.is_unfolded:
            names = [*names[: places - 1], MORE]
        for button in self._buttons:
            button.display = button.id in names
        rows = math.ceil(len(names) / columns)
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

    DEFAULT_CSS = """
    HoldDialog #frame { border: round $error; }
    HoldDialog #never_hold { text-wrap: wrap; }
    """
    WIDEST = 96
    CLICK_OUTSIDE_CLOSES = False  # The click may only have been to bring the window forward.
    AUTO_FOCUS = "Field, Page"

    def __init__(self, context: Context, flow: HoldFlow, hold: Hold, copy: Callable[[str], None]) -> None:
        super().__init__(context)
        self._hold = hold
        self._flow = flow
        self._copy_text = copy
        self._draft = flow.draft
        self._is_owner = context.view.role is Role.OWNER
        self._has_field = self._is_owner and HoldAction.DIRECT in hold.actions
        self._remark = ""
        self._page = Page("report")
        self._page.can_focus = not self._has_field
        self._notes = Panel("notes")
        self._field = Field(flow.draft.text)
        # An action can come on offer during the hold, so each has its button.
        names = dict.fromkeys([*hold.actions, *COMMANDS, STOP, COPY])
        self._buttons = ButtonGrid(context.keymap, [name for name in names if name not in OUTSIDE_THE_GRID])
        scope = prose(f": {one_line(hold.never_hold.description)}") if hold.never_hold else BLANK
        self._never_hold = Button(context.keymap, HoldAction.NEVER_HOLD, scope)

    def parts(self) -> Iterable[Widget]:
        yield from (self._page, self._notes)
        if self._has_field:
            yield self._field
        yield from (self._buttons, self._never_hold)

    def on_mount(self) -> None:
        self.call_after_refresh(self._flow.pause.restart)

    def on_unmount(self) -> None:
        self._draft.text = self._field.text

    def draw(self) -> None:
        words_before = self._hold.report.agent_words
        latest = self.context.snapshot.status.hold
        if latest and latest.id == self._hold.id:
            self._hold = latest
        if answered := self._hold.report.agent_words != words_before:
            self._remark = ""
        # In a small window the dialog covers the header, which says whose hold this is.
        project = styled(f" · {project_name(self.context.snapshot.cwd)}", "not bold $foreground")
        title = label(self._hold.report.title, self.inner_width - project.cell_length - 2)
        self.frame.border_title = title + project
        taken = self._draw_buttons() + self._draw_field() + self._draw_notes()
        self._draw_page(self.inner_height - taken)
        if answered:
            self.call_after_refresh(self._page.scroll_to, y=first_row_with(self._page.rows, AGENT_WORDS), animate=False)

    def take_key(self, key: str) -> bool:
        for name in [*self._offered(), MORE]:
            if self.context.keymap.key(name) == key:
                self._press(name)
                return True
        if move_focus := {"tab": self.focus_next, "shift+tab": self.focus_previous}.get(key):
            move_focus()  # Now, so that an Enter right behind it finds the button.
            return True
        return self._page.turn_page(key) or super().take_key(key)

    def action_pick(self, index: int) -> None:
        if self._has_field and index < len(offered := choices(self._hold.report)):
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
        if self._hold.kind is HoldKind.LIBRARY:
            self._submit(LibraryAnswer(LibraryChoice.OTHER, tuple(message.text.split())))
        else:
            self._submit(Direction(message.text.strip()))

    def on_text_area_changed(self) -> None:
        self._remark = ""
        self.redraw()

    def _offered(self) -> list[str]:
        if not self._is_owner:
            return [COPY]
        return [*(action for action in self._hold.actions if action in COMMANDS), STOP, COPY]

    def _press(self, name: str) -> None:
        if name == STOP:
            self.app.push_screen(ConfirmStop(self.context))
        elif name == COPY:
            self._copy()
        elif name == MORE:
            self._buttons.is_unfolded = not self._buttons.is_unfolded
            self.redraw()
        else:
            self._submit(COMMANDS[name])

    def _submit(self, command: Command) -> None:
        """Repaints lag, so the answer names the hold that is shown: it cannot end a later one."""
        self._remark = "That went wrong; the header says more. The agent is still held."
        with self.context.surviving("answering"):
            self._remark = self.context.view.submit(replace(command, hold_id=self._hold.id)) or ""
        self.redraw()

    def _draw_buttons(self) -> int:
        offered = self._offered() if self.inner_height >= BUTTONS_FROM else []
        never_hold_rows = 0
        if HoldAction.NEVER_HOLD in offered:
            never_hold_rows = min(len(wrapped(self._never_hold.render(), self.inner_width)), MOST_ROWS)
        self._never_hold.display = bool(never_hold_rows)
        self._never_hold.styles.height = never_hold_rows
        in_grid = [name for name in offered if name not in OUTSIDE_THE_GRID]
        return self._buttons.offer(in_grid, self.inner_width) + never_hold_rows

    def _copy(self) -> None:
        with self.context.surviving("copying"):
            self._copy_text(plain(report_text(self._hold.report), LONGEST_COPY))
            self._remark = "Copied, if your terminal lets programs set the clipboard."
        self.redraw()

    def _draw_field(self) -> int:
        if not self._has_field:
            return 0
        field = self._field
        field.choices = choices(self._hold.report)
        field.border_title, field.placeholder, field.border_subtitle = field_labels(self._hold, self._flow.settling)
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
        page = ReportPage(self._hold.report, self.inner_width - 1, room - BAR_ROWS - 2 * len(margin), self._field.text)
        rows = [*margin, *self.context.guarded("report", page.rows), *margin]
        most = room - BAR_ROWS * len(margin)
        self._page.show_within(rows, most)
        scrolling = "PgDn reads on · " if len(rows) > most else ""
        leaving = "Esc shows the output; it stays held" if self._is_owner else "Esc closes"
        self.frame.border_subtitle = muted(scrolling + leaving)
