"""Claude Code's prompt on the screen, and typing into it."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from supervisor.agents.keyboard import ENTER, eventually, paste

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

ECHO_SECONDS = 3.0
PROBE_SECONDS = 1.0
RECEIPT_SECONDS = 2.5
ENTER_ATTEMPTS = 3


def box_rows(lines: Sequence[str], cursor_row: int) -> slice | None:
    """The rows of the prompt box. None unless the cursor is in that box, so None under any dialog."""
    rules = [row for row, line in enumerate(lines) if line.startswith("──")]
    top = max((row for row in rules if row < cursor_row), default=None)
    bottom = min((row for row in rules if row > cursor_row), default=None)
    if top is None or bottom is None:
        return None
    is_prompt = lines[top + 1].startswith(PROMPT_MARKS) or lines[top].startswith(SCROLLED_RULE)
    return slice(top + 1, bottom) if is_prompt else None


def letters(text: str) -> str:
    """What is sure to survive being typed, wrapped and drawn."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text)))


class PromptBox:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal

    @property
    def draft(self) -> str | None:
        """What is typed in the box, or None if keys would go elsewhere."""
        lines, (column, row) = self._terminal.lines(), self._terminal.cursor
        if not (rows := box_rows(lines, row)):
            return None
        # An empty prompt may show a placeholder, which the cursor cannot enter.
        is_empty = (column, row) == (TEXT_COLUMN, rows.start) and len(lines[rows]) == 1
        return "" if is_empty else "\n".join(line[TEXT_COLUMN:] for line in lines[rows]).strip()

    async def send(self, text: str, is_safe: Callable[[], bool], was_received: Callable[[], bool]) -> bool:
        """Types and submits the text, keeping any draft. False if it could not, or if no receipt came."""
        if not is_safe() or not await self._put_draft_aside():
            return False
        self._terminal.write(b"".join(_keys(text)))
        await eventually(lambda: self.ends_with(text), ECHO_SECONDS)
        # The box was empty, so whatever it shows is ours, even if it is drawn in another form.
        if not (echo := self.draft):
            return False
        for _ in range(ENTER_ATTEMPTS):
            if is_safe() and (self.draft == echo or self.ends_with(text)):
                self._terminal.write(ENTER)
            if await eventually(was_received, RECEIPT_SECONDS):
                return True
        return False

    def ends_with(self, text: str) -> bool:
        return bool(draft := self.draft) and letters(draft or "").endswith(letters(text)[-12:])

    async def _put_draft_aside(self) -> bool:
        """The agent brings a stashed draft back after the next submit. On an empty prompt the same key pops one."""
        if self.draft == "" and self._may_hide_a_draft():
            self._terminal.write(END_OF_LINE)
            await eventually(lambda: self.draft, PROBE_SECONDS)
        if self.draft:
            self._terminal.write(STASH_DRAFT)
            await eventually(lambda: self.draft == "", ECHO_SECONDS)
        return self.draft == ""

    def _may_hide_a_draft(self) -> bool:
        """The cursor may only be at a draft's start. A placeholder is faint past its first letter, given colours."""
        row = self._terminal.cursor[1]
        shown, solid = (self._terminal.lines(faint)[row][TEXT_COLUMN:].strip() for faint in (False, True))
        return bool(shown) and shown == solid


def _keys(text: str) -> Iterator[bytes]:
    # The last space keeps a final backslash from swallowing Enter, and a final @path from opening a menu.
    for number, line in enumerate(f"{text} ".split("\n")):
        if number:
            yield NEW_LINE
        for start in range(0, len(line), MAX_PASTE_CHARACTERS):
            yield paste(line[start : start + MAX_PASTE_CHARACTERS])
