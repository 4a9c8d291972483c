"""The stuck report and the library question."""

from collections.abc import Iterable

from textual import events
from textual.widget import Widget

from supervisor.core.events import Command
from supervisor.core.verdicts import Report
from supervisor.session.printing import report_text
from supervisor.session.view import Role
from supervisor.ui.context import Context
from supervisor.ui.dialogs.answers import BUTTON_COMMANDS, typed_command
from supervisor.ui.dialogs.buttons import Button, Buttons
from supervisor.ui.dialogs.confirm import ConfirmStop
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.dialogs.field import Field
from supervisor.ui.drawing.report import AGENT_WORDS, ReportPage, choices, field_labels, first_row_with, notes
from supervisor.ui.drawing.text import BLANK, Rows, label, muted
from supervisor.ui.hold_flow import HoldFlow
from supervisor.ui.keys import Place
from supervisor.ui.layout import BAR_ROWS
from supervisor.ui.offers import report_offers
from supervisor.ui.plain import plain
from supervisor.ui.widgets import Page, Panel

ROOMY_FROM = 30
"""Rows from which the dialog can spare some for margins."""
BUTTONS_FROM = 12
"""With fewer rows the buttons give way to the report. Their keys still work."""
LONGEST_COPY = 70_000


class ReportDialog(Dialog):
    DEFAULT_CSS = "ReportDialog #frame { border: round $error; }"
    WIDEST = 96
    CLICK_OUTSIDE_CLOSES = False  # The click may only have been to bring the window forward.
    AUTO_FOCUS = "Field, Page"

    def __init__(self, context: Context, flow: HoldFlow, report: Report) -> None:
        super().__init__(context)
        self._flow = flow
        self._draft = flow.draft
        self._report = report
        self._answerable = context.view.role is Role.OWNER
        self._remark = ""
        self._page, self._notes, self._field = Page("report"), Panel("notes"), Field(flow.draft.text)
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
            self._flow.copy(plain(report_text(self._report), LONGEST_COPY))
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
