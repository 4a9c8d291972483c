"""Codex's prompt on the screen: typing into it, and pressing Esc there to keep a held Codex from calling the model."""

import asyncio
from collections.abc import Callable

from supervisor.agents.freezer import Freezer
from supervisor.agents.hooks.prompt import ClearedPrompt, text_at_cursor
from supervisor.agents.keyboard import ESCAPE, eventually

CURSOR_SHOWN = 25
MARKS = ("›", "»")
PREVIOUS_ENTRY = b"\x1b[A"

LOOK_SECONDS = 0.05
# A second Esc on an idle prompt would begin to edit the previous message.
ESCAPE_SECONDS = 6.0
ESCAPE_ATTEMPTS = 2
# The prompt is missing for a moment while a frame is drawn.
PATIENCE_SECONDS = 1.0


class CodexPrompt(ClearedPrompt):
    """Reads Codex's prompt, and brings a draft back from its history."""

    @property
    def shown(self) -> str | None:
        # A dialog marks its choice as the prompt is marked, but hides the cursor. The placeholder is faint.
        row, marks = self.terminal.cursor[1], [f"{mark} " for mark in MARKS]
        if not self.terminal.mode(CURSOR_SHOWN):
            return None
        return text_at_cursor([line.ljust(2) for line in self.terminal.lines(without_faint=True)], row, marks)

    @property
    def shows_work(self) -> bool:
        return any("Working (" in line and "to interrupt" in line for line in self.terminal.lines())

    def interrupt(self) -> None:
        self.terminal.write(ESCAPE)

    async def bring_back(self, draft: str) -> None:
        """A cleared draft goes into the history with its pastes and images, just before our words."""
        self.terminal.write(PREVIOUS_ENTRY * 2)
        await eventually(lambda: self.draft == draft, self.echo_seconds)


class TurnStopper:
    """Ends any turn that runs during a hold.

    A waiting hook is not enough: in code mode the script around it yields, and the model is called again. So the turn
    is ended with Esc. Where Esc would answer a dialog, cannot be typed, or leaves a subagent running, Codex's
    processes are stopped.
    """

    def __init__(self, may_call_model: Callable[[], bool], press_escape: Callable[[], bool], freezer: Freezer) -> None:
        """`press_escape` gives False if that is not safe now."""
        self.pressed_escape = False
        self.has_stopped_it = False
        self._may_call_model, self._press_escape, self._freezer = may_call_model, press_escape, freezer
        self._watch: asyncio.Task[None] | None = None

    def start(self) -> None:
        if not self._watch:
            self._watch = asyncio.create_task(self._keep_ending_turns())

    async def allow_next_turn(self) -> None:
        """Waits for a turn that is being ended, and then lets a new one begin."""
        while self._watch and not self._watch.done() and self._may_call_model():
            await asyncio.sleep(LOOK_SECONDS)
        self._stop_watching()

    def release(self) -> None:
        self._stop_watching()
        self.pressed_escape = False
        if self.has_stopped_it:
            self.has_stopped_it = False
            self._freezer.thaw()

    def let_end(self) -> None:
        self._stop_watching()
        if self.has_stopped_it:
            self._freezer.thaw_to_end()

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.cancel()
        self._watch = None

    async def _keep_ending_turns(self) -> None:
        while not self.has_stopped_it:
            if self._may_call_model() and not await self._end_turn():
                self.has_stopped_it = True
                self._freezer.freeze()
            await asyncio.sleep(LOOK_SECONDS)

    async def _end_turn(self) -> bool:
        for _ in range(ESCAPE_ATTEMPTS):
            if not await eventually(self._escape_if_busy, PATIENCE_SECONDS):
                return False
            if await eventually(lambda: not self._may_call_model(), ESCAPE_SECONDS):
                return True
        return False

    def _escape_if_busy(self) -> bool:
        if not self._may_call_model():
            return True
        pressed = self._press_escape()
        self.pressed_escape |= pressed
        return pressed
