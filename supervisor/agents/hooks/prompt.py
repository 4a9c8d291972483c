"""An agent's prompt on the screen, and typing into it without losing what the user had begun."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.agents.keyboard import ENTER, SentWords, as_plain_words, eventually, paste

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal

CLEAR, BACKSPACE = b"\x03", b"\x7f"
PROBE = "x"
FENCE = "¤"
"""Hardly anyone types this, so when it shows, it is ours."""
DRAWING_A_FRAME = 2026

FRAME_SECONDS = 2.0
ENTER_ATTEMPTS = 4
# Claude Code takes many seconds over a request of hundreds of lines.
SECONDS_A_CHARACTER = 0.001
# Enter picks from the menu of commands, which has to catch up with what was typed.
MENU_SECONDS = 0.5
# On a busy machine, a key that was pressed within this time may not show in the prompt yet.
RECENT_KEY_SECONDS = 60.0

NO_TERMINAL = "there is no terminal"
DIALOG_IS_OPEN = "one of its own dialogs is open"
PROMPT_IS_COVERED = "Not sent: the agent's prompt is not in sight, as when one of its own dialogs is open."
HALF_TYPED = "Not sent: there are unsent words at the agent's own prompt. Send or clear them in its terminal."
NOT_TAKEN = "The agent did not take the message ({}). It may be waiting at its prompt, unsent."


class Prompt(ABC):
    """Types words and submits them. A subclass reads one agent's screen and knows its keys."""

    echo_seconds = 8.0
    receipt_seconds = 4.0
    settle_seconds = 0.3
    """An Enter that comes right behind a paste is taken for a part of it."""

    def __init__(self, terminal: Terminal, sent_words: SentWords) -> None:
        self.terminal = terminal
        self._sent_words = sent_words
        self._images: Sequence[Path] = ()

    @property
    @abstractmethod
    def draft(self) -> str | None:
        """What is typed at the prompt, or None if keys would go elsewhere, as under a dialog."""

    @abstractmethod
    async def probed_draft(self) -> str | None:
        """Gives the draft, after pressing any harmless key that it takes to tell one from a placeholder."""

    @abstractmethod
    async def put_draft_aside(self) -> str | None:
        """Empties the prompt. Gives what stood in the way, if anything did."""

    async def restore_draft(self) -> None:  # noqa: B027 (some agents do it themselves)
        """Called once our words have been received."""

    def attach(self, images: Sequence[Path]) -> None:
        """Has these images go with the words that are sent from now on."""
        self._images = images

    async def paste_image(self, image: Path) -> None:
        """An agent attaches an image whose path is pasted by itself."""
        before = await self.look()
        self.terminal.write(paste(str(image)))
        await eventually(lambda: self.draft not in (before, None), self.echo_seconds)

    def keys_for(self, text: str) -> bytes:
        return paste(text)

    def shows(self, text: str) -> bool:
        """Whether the typed text has been echoed. A long paste may be drawn as a summary."""
        return bool(self.draft)

    async def look(self) -> str | None:
        """The draft, once the screen can be trusted. In a half-drawn frame the cursor may be anywhere."""
        await eventually(lambda: not self.terminal.mode(DRAWING_A_FRAME) and self.draft is not None, FRAME_SECONDS)
        return self.draft

    async def send(
        self, words: str, is_safe: Callable[[], bool] = lambda: True, is_queued: Callable[[], bool] = lambda: False
    ) -> str | None:
        """Gives what stood in the way, if anything did.

        The words have been received once the prompt hook has shown them, or once `is_queued` says so.
        """
        if obstacle := await self.put_draft_aside():
            return obstacle
        text = as_plain_words(words)
        self._sent_words.add(text)
        # The last space keeps a final backslash from swallowing Enter, and a final @path from opening a menu.
        self.terminal.write(self.keys_for(f"{text} "))
        typing_seconds = len(text) * SECONDS_A_CHARACTER
        await eventually(lambda: self.shows(text), self.echo_seconds + typing_seconds)
        for image in self._images:
            await self.paste_image(image)
        # The prompt was empty, so whatever it shows is ours, even if it is drawn in another form.
        if not (echo := await self.look()):
            return "typing failed"
        await asyncio.sleep(self.settle_seconds)
        for _ in range(ENTER_ATTEMPTS):
            is_unsent = await self.look() == echo or self.shows(text)
            if is_unsent and is_safe():
                self.terminal.write(ENTER)
            if await eventually(
                lambda: text not in self._sent_words or is_queued(), self.receipt_seconds + typing_seconds
            ):
                await self.restore_draft()
                return None
        return "typing was not confirmed"

    async def reply(self, words: str, is_idle: Callable[[], bool]) -> str | None:
        """Types the user's next message, but only into an empty prompt. Gives the reason if it did not arrive."""

        def may_press_enter() -> bool:
            # The adapters tell the user's prompts from a machine's by the key that was pressed for them.
            self.terminal.user_input.last_input_at = time.monotonic()
            return is_idle()

        with self.terminal.pause_input(), self._sent_words.as_reply(as_plain_words(words)):
            draft = await self.probed_draft()
            last_key_at = self.terminal.last_input_at
            if draft == "" and last_key_at and time.monotonic() < last_key_at + RECENT_KEY_SECONDS:
                draft = await self._draft_after_pending_keys()
            if draft is None or not is_idle():
                return PROMPT_IS_COVERED
            if draft:
                return HALF_TYPED
            obstacle = await self.send(words, may_press_enter)
        return obstacle and NOT_TAKEN.format(obstacle)

    async def _draft_after_pending_keys(self) -> str | None:
        """Types one character and takes it back. Once it shows, so does every key that was pressed before it."""

        def is_gone() -> bool:
            return (draft := self.draft) is not None and FENCE not in draft

        self.terminal.write(paste(FENCE))
        has_shown = await eventually(lambda: FENCE in (self.draft or ""), self.echo_seconds)
        self.terminal.write(BACKSPACE)
        has_gone = has_shown and await eventually(is_gone, self.echo_seconds)
        return await self.probed_draft() if has_gone else None

    async def run_command(self, command: str) -> str | None:
        """Submits one of the agent's own commands. Gives what stood in the way, if anything did."""
        if obstacle := await self.put_draft_aside():
            return obstacle
        self.terminal.write(paste(command))
        if not await eventually(lambda: self.draft == command, self.echo_seconds):
            return "typing failed"
        for _ in range(ENTER_ATTEMPTS):
            await asyncio.sleep(MENU_SECONDS)
            if await self.look() == command:
                self.terminal.write(ENTER)
            if await eventually(lambda: self.draft not in (command, None), self.receipt_seconds):
                return None
        return f"it did not take {command}"


class ClearedPrompt(Prompt):
    """A prompt that has no stash, so a draft is cleared with Ctrl+C and brought back afterwards."""

    _placeholder = ""
    _cleared = ""
    _has_run_a_command = False

    @property
    @abstractmethod
    def shown(self) -> str | None:
        """Like `draft`, but it may be a placeholder."""

    @abstractmethod
    async def bring_back(self, draft: str) -> None:
        """Puts the cleared draft into the empty prompt."""

    @property
    def draft(self) -> str | None:
        if self.terminal.mode(DRAWING_A_FRAME):
            return None
        shown = self.shown
        return "" if shown == self._placeholder else shown

    async def probed_draft(self) -> str | None:
        if not (draft := await self.look()):
            return draft
        return await self.look() if await self._rule_out_placeholder(draft) else None

    async def put_draft_aside(self) -> str | None:
        if (draft := await self.probed_draft()) is None:
            return DIALOG_IS_OPEN if self.draft is None else "its prompt does not answer"
        self._cleared = draft or self._cleared
        if draft:
            self.terminal.write(CLEAR)
            if not await self._becomes_empty():
                return "its prompt could not be cleared"
        return None

    async def run_command(self, command: str) -> str | None:
        self._has_run_a_command = True
        return await super().run_command(command)

    async def restore_draft(self) -> None:
        draft, after_a_command = self._cleared, self._has_run_a_command
        self._cleared, self._has_run_a_command = "", False
        if not draft or not await self._becomes_empty():
            return
        if after_a_command:  # A new conversation may have emptied the prompt's history.
            self.terminal.write(paste(draft))
        else:
            await self.bring_back(draft)

    async def _becomes_empty(self) -> bool:
        return await eventually(lambda: self.draft == "", self.echo_seconds)

    async def _rule_out_placeholder(self, before: str) -> bool:
        """The key that clears a draft quits an empty prompt. A placeholder is known by giving way to one letter."""
        self.terminal.write(paste(PROBE))
        if not await eventually(lambda: self.draft not in (before, None), self.echo_seconds):
            return False
        if self.draft == PROBE:
            self._placeholder = before
        self.terminal.write(BACKSPACE)
        return await eventually(lambda: self.draft in (before, ""), self.echo_seconds)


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
