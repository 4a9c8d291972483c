"""The dialog that shows what a fresh start will send, and lets the user edit it first."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from textual.content import Content
from textual.widget import Widget

from supervisor.core.events import Direction
from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.dialogs.draft import Draft
from supervisor.ui.dialogs.field import Field
from supervisor.ui.dialogs.hold_flow import HoldFlow
from supervisor.ui.drawing.text import Rows, muted, one_line, styled, wrapped
from supervisor.ui.pacing import TypingPause
from supervisor.ui.widgets import Panel
from supervisor.view.report import BRIEF_TITLES
from supervisor.view.snapshot import Brief, RemoteView, RewindableView, Role

BORDER_ROWS = 2
MOST_NOTE_ROWS = 6
IS_OVER = "This hold is over. Your edits are kept for the next fresh start."
EARLIER_EDITS = "Your earlier edits are shown. Ctrl+Z takes them back."
NOTHING_TO_SEND = "Write a message that says what to do."


class FreshStartDialog(Dialog):
    """Edits outlast the dialog, in `Drafts.fresh_start_edits`, until a fresh start has taken them."""

    WIDEST = 96
    HEADING = "Start afresh in a new conversation?"
    CLICK_OUTSIDE_CLOSES = False
    AUTO_FOCUS = None

    def __init__(self, context: Context, flow: HoldFlow, command: Direction) -> None:
        """`command` names the hold, and has the direction that was typed in the report."""
        super().__init__(context)
        self._flow = flow
        self._drafts = flow.drafts
        self._command = command
        self._brief: Brief | None = None
        self._fields = {name: Field(Draft()) for name in BRIEF_TITLES}
        self._offered: dict[str, str] = {}
        self._notes = Panel("notes")
        self._remark = ""
        self._takes_enter = False
        """The Enter that opened the dialog may come twice, so none counts until the keys have paused."""
        self._pause = TypingPause(self._take_enter)

    @property
    def has_field(self) -> bool:
        return True

    def parts(self) -> Iterable[Widget]:
        return *self._fields.values(), self._notes

    def on_mount(self) -> None:
        self.run_worker(self._load())

    def on_unmount(self) -> None:
        self._flow.is_paused = False

    def close(self) -> None:
        self._keep_edits()
        super().close()
        self._flow.is_paused = False
        self._flow.follow()

    def take_key(self, key: str) -> bool:
        if key == "enter" and not self._takes_enter:
            if self._offered:
                self._pause.restart()
            return True
        if move_focus := {"tab": self.focus_next, "shift+tab": self.focus_previous}.get(key):
            move_focus()
            return True
        return super().take_key(key)

    def on_text_area_changed(self) -> None:
        self._keep_edits()
        # Should the hold end elsewhere, the rest of a sentence must not go to the agent.
        self._flow.is_paused |= bool(self._drafts.fresh_start_edits)
        self.redraw()

    def on_field_sent(self) -> None:
        self._keep_edits()
        if not (self._fields["message"].text + self._command.text).strip():
            self._remark = NOTHING_TO_SEND
        elif self._is_in_force and self._takes_enter:
            self._takes_enter, self._remark = False, "Starting…"
            self.run_worker(self._send())
        self.redraw()

    def draw(self) -> None:
        notes = self._note_rows()[:MOST_NOTE_ROWS]
        self._notes.show(notes)
        self._notes.styles.height = len(notes)
        room = self.inner_height - len(notes)
        needed = {name: field.wrapped_document.height + BORDER_ROWS for name, field in self._fields.items()}
        for_message = min(needed["message"], max(room // 2, room - needed["background"]))
        heights = {"message": for_message, "background": min(needed["background"], room - for_message)}
        for name, field in self._fields.items():
            field.display = bool(self._offered)
            field.border_title = Content(BRIEF_TITLES[name])
            field.styles.height = max(BORDER_ROWS + 1, heights[name])
        sending = "Enter starts · " if self._takes_enter and self._is_in_force else ""
        editing = "Ctrl+J adds a line · Tab switches · " if self._offered else ""
        self.frame.border_subtitle = muted(f"{sending}{editing}Esc goes back")

    @property
    def _is_in_force(self) -> bool:
        hold = self.context.snapshot.status.hold
        return hold is not None and hold.id == self._command.hold_id

    def _note_rows(self) -> Rows:
        if not self._brief:
            return [muted("Reading the conversation…")]
        is_over = not self._is_in_force and not self._flow.draft.is_answered
        lines = [styled(text, "$warning") for text in (self._brief.problem, self._remark, IS_OVER if is_over else "")]
        if self._offered:
            direction = one_line(self._command.text)
            lines.append(styled(direction and f"Your direction follows the message: {direction}"))
            lines.append(muted(f"{self._brief.also} Your files stay as they are.".strip()))
        return [row for line in lines if line.plain for row in wrapped(line, self.inner_width)]

    async def _load(self) -> None:
        brief = Brief(problem="That went wrong; the header says more.")
        with self.context.surviving("previewing a fresh start"):
            brief = await cast(RewindableView, self.context.view).brief()
        self._brief = brief
        if not brief.problem:
            for name, text in {"message": brief.message, "background": brief.background}.items():
                self._fill(name, text)
            self._pause.restart()
        self.redraw()
        self.set_focus(self._fields["message"] if self._offered else None)
        self.call_after_refresh(self.redraw)  # Only then do the fields know how their text wraps.

    def _fill(self, name: str, text: str) -> None:
        field = self._fields[name]
        field.load_text(text)
        self._offered[name] = field.text
        if (edited := self._drafts.fresh_start_edits.get(name)) is not None:
            field.fill(edited)
            self._remark = EARLIER_EDITS
        field.move_cursor((0, 0))

    def _keep_edits(self) -> None:
        if self._offered:
            texts = {name: field.text for name, field in self._fields.items()}
            self._drafts.fresh_start_edits = {name: text for name, text in texts.items() if text != self._offered[name]}

    def _take_enter(self) -> None:
        self._takes_enter = True
        self.redraw()

    async def _send(self) -> None:
        view, edits = self.context.view, self._drafts.fresh_start_edits
        command = replace(self._command, message=edits.get("message"), background=edits.get("background"))
        self._flow.is_paused = self._flow.draft.is_answered = True
        rejection: str | None = "That went wrong; the header says more. The agent is still held."
        with self.context.surviving("answering"):
            is_remote = view.role is Role.RESPONDER
            rejection = await cast(RemoteView, view).answer(command) if is_remote else view.submit(command)
        if rejection:
            self._flow.draft.is_answered, self._remark = False, rejection
            self._take_enter()
        else:
            self._offered, self._drafts.fresh_start_edits = {}, {}
            self.close()
