"""Keeps the report dialog in step with the hold, which may begin or end from another terminal."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.app import App
from textual.message import Message
from textual.screen import Screen

from supervisor.core.events import Command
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
        self._identity: tuple[object, ...] | None = None

    def follow(self) -> None:
        hold = self.context.snapshot.status.hold
        identity = _identity(hold)
        if identity == self._identity:
            return
        self._identity = identity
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

    def answer(self, command: Command) -> str | None:
        """Gives the reason if it changed nothing. Repaints lag, and an answer must not go to a hold not yet shown."""
        view = self.context.view
        is_shown = _identity(view.snapshot().status.hold) == self._identity
        return view.submit(command) if is_shown else None

    def close_dialogs(self) -> None:
        while len(self.app.screen_stack) > 1:
            self.app.pop_screen()

    def _settle(self) -> None:
        self.settling = False
        self.app.screen.post_message(Settled())


def _identity(hold: Hold | None) -> tuple[object, ...] | None:
    """The report itself changes during a hold, when the agent answers."""
    if hold is None:
        return None
    return hold.rule, hold.actor, hold.step, hold.summary, hold.report.library and hold.report.library.gap
