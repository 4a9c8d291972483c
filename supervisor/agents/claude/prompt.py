"""Claude Code's prompt on the screen: typing into it, and telling who wrote what was submitted."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from supervisor.agents.hooks.prompt import DIALOG_IS_OPEN, Prompt
from supervisor.agents.hooks.server import Payload
from supervisor.agents.keyboard import ESCAPE, SentWords, eventually, letters, paste
from supervisor.core.events import Event, MachinePrompt, UserMessage
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import as_row, as_rows, as_text
from supervisor.transcripts.prompts import prompt_event

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

PROMPT_MARKS = ("❯", ">")
SCROLLED_RULE = "─── ↑"
"""The top of a box whose first rows, and with them the mark, are out of sight: "─── ↑ 44 more ───"."""
TEXT_COLUMN = 2
STASH_DRAFT = b"\x13"
END_OF_LINE = b"\x05"
NEW_LINE = b"\x1b\r"
# A longer paste, or one of several lines, reaches the model marked as perhaps not the user's words.
MAX_PASTE_CHARACTERS = 400

PROBE_SECONDS = 1.0
STILL_SECONDS = 2.0
IDLE_TITLE_MARK = "✳"
BLINKING_MARKS = "●⏺ "
"""The dot before a call that has not ended blinks even while a dialog waits."""

SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
REMEMBERED_SCHEDULES = 500
HOOK_LAG_SECONDS = 1.0
SINCE_ENTER_SECONDS = 10.0
USERS_SOURCES = ("user", "sdk")
"""What the prompt hook may give as its `source`. Most versions give none."""


def box_rows(lines: Sequence[str], cursor_row: int) -> slice | None:
    """The rows of the prompt box. None unless the cursor is in that box, so None under any dialog."""
    rules = [row for row, line in enumerate(lines) if line.startswith("──")]
    top = max((row for row in rules if row < cursor_row), default=None)
    bottom = min((row for row in rules if row > cursor_row), default=None)
    if top is None or bottom is None:
        return None
    is_prompt = lines[top + 1].startswith(PROMPT_MARKS) or lines[top].startswith(SCROLLED_RULE)
    return slice(top + 1, bottom) if is_prompt else None


class ClaudePrompt(Prompt):
    """Types into the prompt box, and reads from the screen what no hook reports."""

    echo_seconds = 3.0
    receipt_seconds = 2.5
    settle_seconds = 0.0

    def __init__(self, terminal: Terminal, sent_words: SentWords) -> None:
        super().__init__(terminal, sent_words)
        self._saw_dialog = False
        self._screen: list[str] = []
        self._screen_changed_at = 0.0

    @property
    def draft(self) -> str | None:
        lines, (column, row) = self.terminal.lines(), self.terminal.cursor
        if not (rows := box_rows(lines, row)):
            return None
        # An empty prompt may show a placeholder, which the cursor cannot enter.
        is_empty = (column, row) == (TEXT_COLUMN, rows.start) and len(lines[rows]) == 1
        return "" if is_empty else "\n".join(line[TEXT_COLUMN:] for line in lines[rows]).strip()

    def shows(self, text: str) -> bool:
        return letters(self.draft or "").endswith(letters(text)[-12:])

    def keys_for(self, text: str) -> bytes:
        return NEW_LINE.join(map(_in_small_pastes, text.split("\n")))

    async def probed_draft(self) -> str | None:
        draft = await self.look()
        if draft == "" and self._may_hide_a_draft():
            self.terminal.write(END_OF_LINE)
            await eventually(lambda: self.draft, PROBE_SECONDS)
            draft = await self.look()
        return draft

    async def put_draft_aside(self) -> str | None:
        """The agent brings a stashed draft back after the next submit. On an empty prompt the same key pops one."""
        if (draft := await self.probed_draft()) is None:
            return DIALOG_IS_OPEN
        if draft:
            self.terminal.write(STASH_DRAFT)
            if not await eventually(lambda: self.draft == "", self.echo_seconds):
                return "its prompt could not be cleared"
        return None

    def interrupt(self) -> None:
        self.terminal.write(ESCAPE)

    def expect_dialog(self) -> None:
        self._saw_dialog = False

    def dialog_has_closed(self) -> bool:
        """Call it often. No hook says that a permission was granted, but the prompt comes back."""
        if self.draft is None:
            self._saw_dialog = True
            return False
        return self._saw_dialog

    @property
    def has_idle_title(self) -> bool:
        return self.terminal.title.startswith(IDLE_TITLE_MARK)

    def shows_dialog(self) -> bool:
        """Call it often. Something other than the prompt is on the screen, and stands still."""
        return self.draft is None and self._is_still() and any(self._screen)

    def went_idle_since(self, last_hook_at: float) -> bool:
        """Call it often. Esc before the model's first word, or another hook's block, ends work with no hook of ours."""
        may_have = self.terminal.last_input_at > last_hook_at or self.has_idle_title
        return may_have and self._is_still(last_hook_at) and self.draft is not None

    def waits_for_the_user(self) -> bool:
        return self._is_still() or time.monotonic() - self.terminal.last_input_at <= STILL_SECONDS

    def _is_still(self, since: float = 0.0) -> bool:
        screen = [line.lstrip(BLINKING_MARKS) for line in self.terminal.lines()]
        if screen != self._screen:
            self._screen, self._screen_changed_at = screen, time.monotonic()
        return time.monotonic() - max(self._screen_changed_at, self.terminal.last_input_at, since) > STILL_SECONDS

    def _may_hide_a_draft(self) -> bool:
        """The cursor may only be at a draft's start. A placeholder is faint past its first letter, given colours."""
        row = self.terminal.cursor[1]
        shown, solid = (self.terminal.lines(faint)[row][TEXT_COLUMN:].strip() for faint in (False, True))
        return bool(shown) and shown == solid


def _in_small_pastes(line: str) -> bytes:
    starts = range(0, len(line), MAX_PASTE_CHARACTERS)
    return b"".join(paste(line[start : start + MAX_PASTE_CHARACTERS]) for start in starts)


class PromptAuthors:
    """Tells the user's prompts from those that the agent made for itself. The prompt hook shows both alike.

    A prompt that no key was pressed for counts as the agent's own, until the transcript shows that a person sent it,
    as through Remote Control.
    """

    def __init__(self) -> None:
        self._scheduled: Recent[int, None] = Recent(REMEMBERED_SCHEDULES)
        self._doubted: Recent[int, None] = Recent()
        self._last_prompt_at: float | None = None

    def note_schedules(self, payload: Payload) -> None:
        """A Stop hook lists them all, those from an earlier launch too."""
        called = [as_row(payload.get("tool_input"))] if payload.get("tool_name") in SCHEDULING_TOOLS else []
        for schedule in (*called, *as_rows(payload.get("session_crons"))):
            self._scheduled[_key(as_text(schedule.get("prompt")))] = None

    def event_for(self, payload: Payload, terminal: Terminal | None) -> Event | None:
        prompt, source = as_text(payload.get("prompt")), as_text(payload.get("source"))
        if not isinstance(event := prompt_event(prompt), UserMessage):
            return event
        may_be_typed = self._may_be_typed(terminal)
        if source:
            return event if source in USERS_SOURCES else MachinePrompt(event.text)
        if _key(prompt) in self._scheduled:
            return MachinePrompt(event.text)
        if may_be_typed:
            return event
        self._doubted[_key(event.text)] = None
        return MachinePrompt(event.text)

    def was_doubted(self, message: str) -> bool:
        """Gives True once for each prompt that counted as the agent's own only for want of a key."""
        was_doubted = _key(message) in self._doubted
        self._doubted.pop(_key(message), None)
        return was_doubted

    def _may_be_typed(self, terminal: Terminal | None) -> bool:
        """The first prompt may be an argument. A later one needs a recent key, pressed since the one before."""
        now = time.monotonic()
        previous, self._last_prompt_at = self._last_prompt_at, now
        if previous is None or not terminal:
            return True
        return terminal.last_input_at > max(previous - HOOK_LAG_SECONDS, now - SINCE_ENTER_SECONDS)


def _key(prompt: str) -> int:
    return hash(prompt.strip())
