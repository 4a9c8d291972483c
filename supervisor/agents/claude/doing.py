"""What Claude Code is doing. Hooks mark most changes; the rest shows only in its transcript or on the screen."""

import time
from collections import deque

from supervisor.agents.base import Activity, Host
from supervisor.agents.claude.prompt_box import PromptBox
from supervisor.agents.claude.subagents import Subagents
from supervisor.agents.hooks.gate import Gate
from supervisor.core.events import MAIN, SubagentEnd

STILL_SECONDS = 2.0
IDLE_TITLE_MARK = "✳"


class Doing:
    def __init__(self, host: Host, gate: Gate) -> None:
        self.mid_turn = False
        self.at_stop = False
        self.asking_permission: set[str] = set()
        self.subagents = Subagents()
        self.box = PromptBox(host.terminal) if host.terminal else None
        self._host, self._gate = host, gate
        self._turn_ids: deque[str] = deque(maxlen=8)
        self._turn_has_no_id = False
        self._saw_permission_dialog = False
        self._heard_at = self._heard_by_the_clock = self._screen_changed_at = 0.0
        self._screen: list[str] = []

    def works(self, actor: str, turn_id: str = "") -> None:
        if actor == MAIN:
            self.mid_turn, self._heard_at, self._heard_by_the_clock = True, time.monotonic(), time.time()
            if turn_id and turn_id not in self._turn_ids:
                self._turn_ids.append(turn_id)
                self._turn_has_no_id = False
        self._show()

    def took_from_queue(self, at: float) -> None:
        if not self.mid_turn and at > self._heard_by_the_clock:
            self.works(MAIN)
            self._turn_has_no_id = True

    def is_this_turn(self, turn_id: str) -> bool:
        """A turn can end unseen, as when another hook blocks it. The next prompt then has a new id."""
        return self.mid_turn and (not turn_id or turn_id in self._turn_ids or self._turn_has_no_id)

    def permission_requested(self, actor: str) -> None:
        self.asking_permission.add(actor)
        self._saw_permission_dialog = False
        self._show()

    def permission_settled(self, actor: str) -> None:
        self.asking_permission.discard(actor)
        self._show()

    def turn_ended(self) -> None:
        self.mid_turn = self._turn_has_no_id = False
        self._gate.end_reply(MAIN)
        self.subagents.main_moved_on()
        self.permission_settled(MAIN)

    def subagent_ended(self, actor: str) -> None:
        self.subagents.ended(actor)
        self._gate.end_reply(actor)
        self.permission_settled(actor)
        self._host.tell(SubagentEnd(actor=actor))

    def sees_prompt(self) -> bool:
        return self.box is not None and self.box.draft is not None

    def screen_is_still(self) -> bool:
        """Call it often: it compares the screen with the one that it saw last."""
        if not (terminal := self._host.terminal):
            return False
        if (screen := terminal.lines()) != self._screen:
            self._screen, self._screen_changed_at = screen, time.monotonic()
        return time.monotonic() - max(self._screen_changed_at, terminal.last_input_at, self._heard_at) > STILL_SECONDS

    def user_is_typing(self) -> bool:
        terminal = self._host.terminal
        return terminal is not None and time.monotonic() - terminal.last_input_at <= STILL_SECONDS

    def look_at_screen(self) -> None:
        if MAIN in self.asking_permission:
            self._look_for_an_answer()
        elif self._may_have_ended_unseen() and self.screen_is_still() and self.sees_prompt():
            self.turn_ended()

    def _look_for_an_answer(self) -> None:
        """No hook says that a permission was granted, but the prompt comes back."""
        if not self.sees_prompt():
            self._saw_permission_dialog = True
        elif self._saw_permission_dialog:
            self.permission_settled(MAIN)

    def _may_have_ended_unseen(self) -> bool:
        """Esc before the model's first word, or another hook's block, ends a turn with no hook of ours."""
        terminal = self._host.terminal
        if not terminal or not self.mid_turn or self._gate.closed:
            return False
        return terminal.last_input_at > self._heard_at or terminal.title.startswith(IDLE_TITLE_MARK)

    def _show(self) -> None:
        working = Activity.WORKING if self.mid_turn else Activity.IDLE
        self._host.set_activity(Activity.PERMISSION if self.asking_permission else working)
