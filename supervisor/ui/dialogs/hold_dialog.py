"""Holds the dialog that answers a hold: its report, a text field and the actions."""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from supervisor.core.events import Direction
from supervisor.core.verdicts import Hold, HoldAction
from supervisor.ui.context import Context
from supervisor.ui.dialogs.changes import ChangesDialog
from supervisor.ui.dialogs.dialog import ConfirmDiscard, ConfirmStop, Dialog
from supervisor.ui.dialogs.field import MOST_ROWS, Field
from supervisor.ui.dialogs.fresh_start import FreshStartDialog
from supervisor.ui.dialogs.hold_flow import HoldFlow
from supervisor.ui.drawing.bars import project_name
from supervisor.ui.drawing.report import ReportPage, field_labels, first_row_with, notes, suggested
from supervisor.ui.drawing.text import BLANK, Rows, label, muted, one_line, plain, prose, styled, wrapped
from supervisor.ui.keys import Keymap
from supervisor.ui.sizes import BAR_ROWS
from supervisor.ui.widgets import Page, Panel
from supervisor.view.actions import ACTIONS, COPY, DIFF, MOST_IN_FRONT, STOP, answer_to, offered, scope_of
from supervisor.view.report import AGENT_WORDS, choices, report_text
from supervisor.view.snapshot import RemoteView, Role

BUTTON_COLUMNS = 25
"""A button is as wide as the longest label, with its key and a space on each side."""
ROOMY_FROM = 30
"""From this many rows on, the dialog can spare some for margins."""
BUTTONS_FROM = 12
"""With fewer rows the buttons give way to the report. Their keys still work."""
LONGEST_COPY = 70_000

# These belong to the dialog, and not to a hold.
MORE = "more"
SUGGEST = "suggest"
TAKE = "take_suggestion"


class Button(Widget, can_focus=True):
    """Shows one action with its key."""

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
    """Shows the actions in a grid. One that says what it would cover has the full width, below the others."""

    DEFAULT_CSS = """
    ButtonGrid { height: auto; }
    ButtonGrid Grid { grid-rows: 1; }
    ButtonGrid > Button { text-wrap: wrap; }
    """

    def __init__(self, keymap: Keymap, hold: Hold) -> None:
        # An action can come on offer during the hold, so each has its button.
        scopes = {name: one_line(scope_of(name, hold)) for name in (SUGGEST, *ACTIONS, MORE)}
        self._narrow = [Button(keymap, name) for name, scope in scopes.items() if not scope]
        self._wide = [Button(keymap, name, prose(f": {scope}")) for name, scope in scopes.items() if scope]
        self._grid = Grid(*self._narrow)
        super().__init__(self._grid, *self._wide)

    def offer(self, names: Sequence[str], width: int) -> int:
        """Shows only these actions, and gives the number of rows that they take."""
        for button in (*self._narrow, *self._wide):
            button.display = button.id in names
        columns = max(1, width // BUTTON_COLUMNS)
        rows = math.ceil(sum(button.id in names for button in self._narrow) / columns)
        self._grid.styles.grid_size_columns = columns
        self._grid.styles.height = rows
        for button in self._wide:
            if button.id in names:
                button.styles.height = height = min(len(wrapped(button.render(), width)), MOST_ROWS)
                rows += height
        return rows


class HoldDialog(Dialog):
    """Shows a hold's report, and sends the user's answer to that hold."""

    DEFAULT_CSS = "HoldDialog #frame { border: round $error; }"
    WIDEST = 96
    CLICK_OUTSIDE_CLOSES = False  # The click may only have been to bring the window forward.
    AUTO_FOCUS = "Field, Page"

    def __init__(self, context: Context, flow: HoldFlow, hold: Hold, copy: Callable[[str], None]) -> None:
        super().__init__(context)
        self._hold = hold
        self._flow = flow
        self._copy_text = copy
        self._draft = flow.draft
        self._role = context.view.role
        self._remark = ""
        self._page = Page("report")
        self._page.can_focus = not self.has_field
        self._notes = Panel("notes")
        self._field = Field(flow.draft)
        self._field.can_focus = self.has_field
        self._buttons = ButtonGrid(context.keymap, hold)
        self._shows_all_actions = False

    @property
    def _can_answer(self) -> bool:
        return self._role in (Role.OWNER, Role.RESPONDER)

    @property
    def has_field(self) -> bool:
        return HoldAction.DIRECT in self._hold.actions and (self._can_answer or self._draft.is_suggestion)

    def parts(self) -> Iterable[Widget]:
        return self._page, self._notes, self._field, self._buttons

    def on_mount(self) -> None:
        self.call_after_refresh(self._flow.pause.restart)

    def close(self) -> None:
        self._draft.text = self._field.text
        self._draft.is_suggestion = False
        super().close()

    def draw(self) -> None:
        words_before = self._hold.report.agent_words
        latest = self.context.snapshot.status.hold
        if latest and latest.id == self._hold.id:
            self._hold = latest
        if answered := self._hold.report.agent_words != words_before:
            self._remark = ""
        # In a small window the dialog covers the header, which says whose hold this is and who watches.
        snapshot = self.context.snapshot
        watching = f" · {snapshot.watchers} watching" if snapshot.watchers else ""
        project = styled(f" · {project_name(snapshot.cwd)}{watching}", "not bold $foreground")
        title = label(self._hold.report.title, self.inner_width - project.cell_length - 2)
        self.frame.border_title = title + project
        taken = self._draw_field() + self._draw_notes() + self._draw_buttons()
        self._draw_page(self.inner_height - taken)
        if answered:
            self.call_after_refresh(self._page.scroll_to, y=first_row_with(self._page.rows, AGENT_WORDS), animate=False)

    def take_key(self, key: str) -> bool:
        for name in [*self._offered(), MORE, TAKE]:
            if self.context.keymap.key(name) == key:
                self._press(name)
                return True
        if move_focus := {"tab": self.focus_next, "shift+tab": self.focus_previous}.get(key):
            move_focus()  # Now, so that an Enter right behind it finds the button.
            return True
        return self._page.turn_page(key) or super().take_key(key)

    def action_pick(self, index: int) -> None:
        if self.has_field and index < len(self._field.choices):
            self._field.add_choice(self._field.choices[index])
            self._field.focus()

    def action_take_suggestion(self) -> None:
        if self._can_answer and (suggestion := self.context.snapshot.suggestion):
            self._field.add_choice(plain(suggestion.text))
            self.set_focus(self._field)

    def on_click(self, event: events.Click) -> None:
        on_bottom_border = event.screen_y == self.frame.region.bottom - 1
        if on_bottom_border and self.frame.region.contains_point(event.screen_offset):
            self.close()

    def on_settled(self) -> None:
        self.redraw()

    def on_button_pressed(self, message: Button.Pressed) -> None:
        self._press(message.name)

    def on_field_sent(self, message: Field.Sent) -> None:
        if self.app.screen is not self:
            return  # The key came twice, and the first has opened a question.
        if not self._can_answer:
            self.run_worker(self._suggest(message.text))
        elif message.text.strip() and message.action in ACTIONS and not ACTIONS[message.action].keeps_words:
            discard = partial(self._discard_words_and_submit, message.action)
            self.app.push_screen(ConfirmDiscard(self.context, message.action, message.text, discard))
        else:
            self._submit(message.action, message.text)

    def on_text_area_changed(self) -> None:
        if self.has_field:
            self._remark = ""
        self.redraw()

    def _offered(self) -> list[str]:
        names = offered(self._hold)
        if self._can_answer:
            return names
        if self._role is Role.REPLAY:
            return [COPY]
        may_suggest = HoldAction.DIRECT in self._hold.actions and not self.has_field
        reading = [name for name in names if name in (DIFF, COPY)]
        return [SUGGEST, *reading] if may_suggest else reading

    def _press(self, name: str) -> None:
        if name == STOP:
            self.app.push_screen(ConfirmStop(self.context, self._stop))
        elif name in (DIFF, HoldAction.REWIND):
            self._open_changes(picking=name != DIFF)
        elif name == COPY:
            self._copy()
        elif name == MORE:
            self._shows_all_actions = not self._shows_all_actions
            self.redraw()
        elif name == TAKE:
            self.action_take_suggestion()
        elif name == SUGGEST:
            self._open_suggestion(is_open=True)
        else:  # Keys that came just before this one are still on their way into the field.
            self._field.call_later(self._field.send, name)

    def _stop(self) -> None:
        self._show_remark("Stopping…")
        if self._role is Role.RESPONDER:
            self.run_worker(self._await_reply(cast(RemoteView, self.context.view).stop(self._hold.id)))
        else:
            self.context.view.stop_agent()

    def _discard_words_and_submit(self, action: str) -> None:
        self._field.fill("")
        self._draft.text = ""
        self._submit(action)

    def _submit(self, action: str, words: str = "") -> None:
        """Repaints lag, so the answer names the hold that is shown: it cannot end a later one."""
        command = answer_to(self._hold, action, words)
        if (suggestion := self.context.snapshot.suggestion) and words.strip() == plain(suggestion.text):
            command = replace(command, source=f"{suggestion.source}'s suggestion")
        if isinstance(command, Direction) and command.fresh:
            self.app.push_screen(FreshStartDialog(self.context, self._flow, command))
            return
        self._draft.is_answered = action == HoldAction.DIRECT
        if self._role is Role.RESPONDER:
            self._remark = "Sending…"
            self.run_worker(self._await_reply(cast(RemoteView, self.context.view).answer(command)))
        else:
            self._remark = "That went wrong; the header says more. The agent is still held."
            with self.context.surviving("answering"):
                self._show_reply(self.context.view.submit(command))
        self.redraw()

    async def _await_reply(self, reply: Awaitable[str | None]) -> None:
        self._show_reply(await reply)

    def _show_reply(self, rejection: str | None) -> None:
        self._remark = rejection or ""
        self._draft.is_answered &= not rejection
        self.redraw()

    async def _suggest(self, words: str) -> None:
        rejection = await cast(RemoteView, self.context.view).suggest(words, self._hold.id)
        self._remark = rejection or "Suggested. The owner can send it, change it or leave it."
        if not rejection:
            self._field.fill("")
        self._open_suggestion(is_open=bool(rejection))

    def _open_suggestion(self, *, is_open: bool) -> None:
        self._draft.is_suggestion = self._field.can_focus = is_open
        self._page.can_focus = not is_open
        self.redraw()
        self.set_focus(self._field if is_open else self._page)

    def _draw_buttons(self) -> int:
        names = self._offered() if self.inner_height >= BUTTONS_FROM else []
        if len(names) > MOST_IN_FRONT and not self._shows_all_actions:
            names = [*names[:MOST_IN_FRONT], MORE]
        return self._buttons.offer(names, self.inner_width)

    def _open_changes(self, *, picking: bool) -> None:
        self.app.push_screen(ChangesDialog(self.context, self._show_remark, picking=picking))

    def _show_remark(self, remark: str) -> None:
        self._remark = remark
        self.redraw()

    def _copy(self) -> None:
        with self.context.surviving("copying"):
            self._copy_text(plain(report_text(self._hold.report), LONGEST_COPY))
            self._remark = "Copied, if your terminal lets programs set the clipboard."
        self.redraw()

    def _draw_field(self) -> int:
        self._field.display = self.has_field
        if not self.has_field:
            return 0
        field = self._field
        field.choices = [plain(words) for words in choices(self._hold.report)]
        field.border_title, field.placeholder, field.border_subtitle = field_labels(self._hold, self._flow.settling)
        if not self._can_answer:
            field.border_title = Content("Your suggestion to the owner")
        field.set_class(self._flow.settling, "settling")
        field.styles.height = field.rows_needed
        return field.rows_needed

    def _draw_notes(self) -> int:
        rows = notes(self.context.snapshot, self._role, self._remark, self.inner_width)[:6]
        if suggestion := self.context.snapshot.suggestion:
            rows += suggested(suggestion, self.context.keymap.shown(TAKE) if self._can_answer else "", self.inner_width)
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
        leaving = "Esc shows the output; it stays held" if self._can_answer else "Esc closes"
        self.frame.border_subtitle = muted(scrolling + leaving)
