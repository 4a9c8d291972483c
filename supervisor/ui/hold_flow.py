"""Keeps the report dialog in step with the hold, which may begin or end from another terminal."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.app import App
from textual.message import Message
from textual.screen import Screen

from supervisor.core.verdicts import Hold
from supervisor.session.view import Role
from supervisor.ui.context import Context
from supervisor.ui.pacing import TypingPause


class Settled(Message):
    """The user's typing has paused, so the report may take keys."""


@dataclass
class Draft:
    """What is typed in one hold's field. It survives tucking the report away."""

    text: str = ""


class HoldFlow:
    """Opens a dialog when a hold begins, closes it when the hold ends, and keeps the draft in between."""

    def __init__(self, app: App[None], context: Context, new_dialog: Callable[[Hold], Screen[None]]) -> None:
        self.app = app
        self.context = context
        self._new_dialog = new_dialog
        self.draft = Draft()
        self.settling = False
        """The report has just opened by itself, and keys that come now were meant for the agent."""
        self.pause = TypingPause(lambda: app.call_later(self._settle))
        self._hold_id: int | None = None

    def follow(self) -> None:
        hold = self.context.snapshot.status.hold
        hold_id = hold.id if hold else None
        if hold_id == self._hold_id:
            return
        self._hold_id = hold_id
        self.draft = Draft()
        self.settling = False
        self.close_dialogs()
        role = self.context.view.role
        if hold and role is not Role.REPLAY:
            self.show(settling=role is Role.OWNER)

    def show(self, settling: bool = False) -> None:
        if hold := self.context.snapshot.status.hold:
            with self.context.surviving("report dialog"):
                self.close_dialogs()
                self.app.push_screen(self._new_dialog(hold))
                self.settling = settling

    def close_dialogs(self) -> None:
        while len(self.app.screen_stack) > 1:
            self.app.pop_screen()

    def _settle(self) -> None:
        self.settling = False
        self.app.screen.post_message(Settled())
