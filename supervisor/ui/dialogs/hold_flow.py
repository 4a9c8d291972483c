"""Keeps the report dialog in step with the hold, which may begin or end from another terminal."""

from collections.abc import Callable
from typing import Any

from textual.app import App
from textual.message import Message
from textual.screen import Screen

from supervisor.core.verdicts import Hold
from supervisor.ui.context import Context
from supervisor.ui.dialogs.draft import Draft, Drafts
from supervisor.ui.pacing import TypingPause
from supervisor.view.snapshot import Role


class Settled(Message):
    """The user's typing has paused, so the report may take keys."""


class HoldFlow:
    """Opens a dialog when a hold begins, closes it when the hold ends, and keeps the draft in between."""

    def __init__(
        self,
        app: App[Any],
        context: Context,
        new_dialog: Callable[[Hold], Screen[None]],
        drafts: Drafts,
        paste: Callable[[str], object] | None = None,
    ) -> None:
        """`paste` puts text at the agent's prompt, where the user may."""
        self.app = app
        self.context = context
        self._new_dialog = new_dialog
        self._paste = paste
        self.draft = Draft()
        """That of the hold in force, or else of the last one."""
        self.drafts = drafts
        self.settling = False
        """The report has just opened by itself, and keys that come now were meant for what it replaced."""
        self.pause = TypingPause(lambda: app.call_later(self._settle))
        self.is_paused = False
        """The open dialog stays, whatever becomes of the hold. It calls `follow` when it closes."""
        self._hold_id: int | None = None

    def follow(self) -> None:
        hold = self.context.snapshot.status.hold
        hold_id = hold.id if hold else None
        if hold_id == self._hold_id or self.is_paused:
            return
        self._hold_id = hold_id
        was_open = len(self.app.screen_stack) > 1
        self.settling = False
        self.close_dialogs()
        role = self.context.view.role
        if hold:
            self.draft = self.drafts.take_up(hold.kind)
            if role in (Role.OWNER, Role.WATCHER) or (role is Role.RESPONDER and was_open):
                self.show(settling=role is not Role.WATCHER)
        elif unsent := next((draft for draft in self.drafts.unsent() if not draft.is_set_aside), None):
            from supervisor.ui.dialogs.unsent import UnsentWords

            unsent.is_set_aside = True
            self.app.push_screen(UnsentWords(self.context, unsent, self._paste))

    def begin_suggestion(self) -> None:
        self.draft.is_suggestion = True
        self.show()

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
