"""An agent's prompt on the screen, and typing into it without losing what the user had begun."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from supervisor.agents.keyboard import ENTER, as_plain_words, eventually, paste

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

CLEAR, BACKSPACE = b"\x03", b"\x7f"
PROBE = "x"

DRAWING_A_FRAME = 2026

FRAME_SECONDS = 2.0
ECHO_SECONDS = 8.0
# An Enter that comes right behind a paste is taken for a part of it.
PASTE_SETTLE_SECONDS = 0.3
RECEIPT_SECONDS = 4.0
ENTER_ATTEMPTS = 4


def text_at_cursor(lines: Sequence[str], cursor_row: int, marks: Sequence[str]) -> str | None:
    """The text from a prompt's mark to the end of its indented rows. None if the cursor is not among them."""
    indent = " " * len(marks[0])
    top = cursor_row
    while top >= 0 and not lines[top].startswith(tuple(marks)):
        if lines[top].strip() and not lines[top].startswith(indent):
            return None
        top -= 1
    if top < 0:
        return None
    below = takewhile(lambda line: line.startswith(indent) and line.strip(), lines[cursor_row + 1 :])
    return "\n".join(line[len(indent) :].rstrip() for line in (*lines[top : cursor_row + 1], *below)).strip()


class Composer(ABC):
    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self._sent: list[str] | None = None
        self._received = False
        self._placeholder = ""

    @property
    @abstractmethod
    def shown(self) -> str | None:
        """The text at the prompt, or None if keys would go elsewhere, as under a dialog."""

    @property
    def draft(self) -> str | None:
        """Also None for the moment that a frame is half drawn."""
        shown = None if self.terminal.mode(DRAWING_A_FRAME) else self.shown
        return "" if shown == self._placeholder else shown

    async def look(self) -> str | None:
        """The draft, once the screen can be trusted."""
        await eventually(lambda: self.draft is not None, FRAME_SECONDS)
        return self.draft

    @abstractmethod
    async def bring_back(self, draft: str) -> None:
        """Restores the draft that was cleared before our words were sent."""

    async def send(self, words: str) -> str | None:
        """Types and submits the words while the agent is idle. Gives what stood in the way, if anything did."""
        if (draft := await self.look()) and not await self._rule_out_placeholder(draft):
            return "its prompt does not answer"
        if draft is None or (draft := await self.look()) is None:
            return "one of its own dialogs is open"
        if draft:
            self.terminal.write(CLEAR)
            if not await eventually(lambda: self.draft == "", ECHO_SECONDS):
                return "its prompt could not be cleared"
        if not await self._submit(as_plain_words(words)):
            return "it did not confirm the typed words"
        if draft and await eventually(lambda: self.draft == "", ECHO_SECONDS):
            await self.bring_back(draft)
        return None

    def recognises(self, prompt: str) -> bool:
        """Call it from the prompt hook. True for the words that we typed, which the core has had already."""
        is_ours = self._sent is not None and prompt.split()[: len(self._sent)] == self._sent
        if is_ours:
            self._sent, self._received = None, True
        return is_ours

    async def _rule_out_placeholder(self, before: str) -> bool:
        """The key that clears a draft quits an empty prompt. A placeholder is known by giving way to one letter."""
        self.terminal.write(paste(PROBE))
        if not await eventually(lambda: self.draft not in (before, None), ECHO_SECONDS):
            return False
        if self.draft == PROBE:
            self._placeholder = before
        self.terminal.write(BACKSPACE)
        return await eventually(lambda: self.draft in (before, ""), ECHO_SECONDS)

    async def _submit(self, text: str) -> bool:
        self._sent, self._received = text.split(), False
        # The last space keeps a final backslash from swallowing Enter, and a final @path from opening a menu.
        self.terminal.write(paste(f"{text} "))
        if not await eventually(lambda: self.draft, ECHO_SECONDS):
            return False
        await asyncio.sleep(PASTE_SETTLE_SECONDS)
        for _ in range(ENTER_ATTEMPTS):
            if await self.look():
                self.terminal.write(ENTER)
            if await eventually(lambda: self._received, RECEIPT_SECONDS):
                return True
        return False
