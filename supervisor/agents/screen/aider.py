"""aider: judged from its screen like any command, but its prompt is known, so a direction can be sent."""

from __future__ import annotations

import signal
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from supervisor.agents.base import Activity, Agent
from supervisor.agents.keyboard import ENTER, as_plain_words, paste
from supervisor.agents.screen.agent import BRACKETED_PASTE, ScreenAgent
from supervisor.agents.screen.aider_output import AiderReader, asks_a_question, open_prompt
from supervisor.agents.screen.follower import Follower

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

ALT_ENTER = b"\x1b\r"
SECOND_INTERRUPT_SECONDS = 3.0
"""aider exits on a second Ctrl+C within two seconds."""


class Aider(ScreenAgent):
    name = "aider"
    program = "aider"
    install_hint = "uv tool install --python 3.12 aider-chat"

    def __init__(self) -> None:
        super().__init__()
        self._reader = AiderReader()
        self._has_shown_prompt = False
        self._direction = ""
        self._interrupted_at = 0.0

    def is_headless(self, args: Sequence[str]) -> bool:
        return Agent.is_headless(self, args)

    def new_follower(self, terminal: Terminal) -> Follower:
        return Follower(self.host, terminal, self._reader, "aider")

    def look_at(self, terminal: Terminal) -> None:
        activity = _activity(terminal)
        self._reader.is_at_prompt = activity is Activity.IDLE
        self._has_shown_prompt |= activity is Activity.IDLE
        self.host.set_activity(activity)
        if activity is Activity.IDLE and self._direction and not self.is_held:
            self._send_direction(terminal)

    async def deliver(self, words: str, actor: str) -> None:
        terminal = self.host.terminal
        if terminal is None or not (self._has_shown_prompt or _activity(terminal) is Activity.IDLE):
            # Anything pasted would be taken for the answer to its next question.
            self.host.note("The direction was not passed on: aider has shown no prompt to type it at", warning=True)
            return
        self._direction = f"{self._direction}\n{as_plain_words(words)}".strip()
        match _activity(terminal):
            case Activity.IDLE:
                self._send_direction(terminal)
            case Activity.PERMISSION:
                self.host.note("aider is asking you something. The direction goes out at its next prompt")
            case _:
                self._interrupt(terminal)

    def _interrupt(self, terminal: Terminal) -> None:
        """The signal waits while aider is stopped, so it goes to its prompt before it can call the model again."""
        now = time.monotonic()
        by_the_user = terminal.last_input_at if "^C again to exit" in "".join(terminal.lines()) else 0.0
        if terminal.child and now - max(self._interrupted_at, by_the_user) > SECOND_INTERRUPT_SECONDS:
            self._interrupted_at = now
            terminal.child.send_signal(signal.SIGINT)

    def _send_direction(self, terminal: Terminal) -> None:
        prompt = open_prompt(terminal.lines(), terminal.cursor[1])
        words, self._direction = self._direction, ""
        if prompt and not prompt.has_draft:
            terminal.write(paste(words) + (ALT_ENTER if prompt.multiline else ENTER))
        else:
            terminal.write(paste(f" {words}"))
            self.host.note("The direction was added to your half-typed prompt: press Enter to send it")


def _activity(terminal: Terminal) -> Activity:
    """Its line editor asks for bracketed pastes exactly while it reads."""
    if not terminal.mode(BRACKETED_PASTE):
        return Activity.WORKING
    rows, cursor_row = terminal.lines(), terminal.cursor[1]
    if open_prompt(rows, cursor_row):
        return Activity.IDLE
    return Activity.PERMISSION if asks_a_question(rows, cursor_row) else Activity.WORKING
