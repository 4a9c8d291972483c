"""What Claude Code is doing. Hooks mark most changes; the rest shows only on the screen."""

import time

from supervisor.agents.base import Activity, Host
from supervisor.agents.claude.prompt_box import PromptBox
from supervisor.agents.hooks.gate import Gate
from supervisor.core.events import MAIN

STILL_SECONDS = 2.0


class Doing:
    def __init__(self, host: Host, gate: Gate) -> None:
        self.mid_turn = False
        self.asking_permission: set[str] = set()
        self.box = PromptBox(host.terminal) if host.terminal else None
        self._host, self._gate = host, gate
        self._saw_permission_dialog = False
        self._heard_at = self._screen_changed_at = 0.0
        self._screen: list[str] = []

    def works(self, actor: str) -> None:
        if actor == MAIN:
            self.mid_turn, self._heard_at = True, time.monotonic()
        self._show()

    def permission_requested(self, actor: str) -> None:
        self.asking_permission.add(actor)
        self._saw_permission_dialog = False
        self._show()

    def permission_settled(self, actor: str) -> None:
        self.asking_permission.discard(actor)
        self._show()

    def turn_ended(self) -> None:
        self.mid_turn = False
        self._gate.end_reply(MAIN)
        self.permission_settled(MAIN)

    def sees_prompt(self) -> bool:
        return self.box is not None and self.box.draft is not None

    def look_at_screen(self) -> None:
        if MAIN in self.asking_permission:
            self._look_for_an_answer()
        elif self.mid_turn and not self._gate.closed and self._has_gone_still():
            self.turn_ended()

    def _look_for_an_answer(self) -> None:
        """No hook says that a permission was granted, but the prompt comes back."""
        if not self.sees_prompt():
            self._saw_permission_dialog = True
        elif self._saw_permission_dialog:
            self.permission_settled(MAIN)

    def _has_gone_still(self) -> bool:
        """Esc before the model's first word leaves no hook and no row in the transcript, but the spinner stops."""
        terminal, now = self._host.terminal, time.monotonic()
        if not terminal or terminal.last_input_at < self._heard_at:
            return False
        if (screen := terminal.lines()) != self._screen:
            self._screen, self._screen_changed_at = screen, now
        return now - max(self._screen_changed_at, terminal.last_input_at) > STILL_SECONDS and self.sees_prompt()

    def _show(self) -> None:
        working = Activity.WORKING if self.mid_turn else Activity.IDLE
        self._host.set_activity(Activity.PERMISSION if self.asking_permission else working)
