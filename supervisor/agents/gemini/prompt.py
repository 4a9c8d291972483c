"""Gemini CLI's prompt on the screen. Esc is never sent: during a model request it erases the whole turn."""

from pathlib import Path

from supervisor.agents.hooks.prompt import ClearedPrompt, text_at_cursor
from supervisor.agents.keyboard import eventually, paste

# Not "!", which is its shell mode.
MARKS = (" > ", " * ")
PLACEHOLDER = "Type your message or @path/to/file"
TRUST_QUESTION = "Do you trust the "
UNDO = b"\x1bz"
UNDO_ATTEMPTS = 6
UNDO_SECONDS = 3.0
STATUS_ROWS = 10


class GeminiPrompt(ClearedPrompt):
    """Reads Gemini CLI's prompt, and brings a draft back by undoing."""

    @property
    def shown(self) -> str | None:
        lines = [_unframed(line).ljust(3) for line in self.terminal.lines()]
        text = text_at_cursor(lines, self.terminal.cursor[1], MARKS)
        return "" if text == PLACEHOLDER else text

    @property
    def is_idle(self) -> bool:
        row = self.terminal.cursor[1]
        status = self.terminal.lines()[max(0, row - STATUS_ROWS) : row]
        return self.draft is not None and not any("esc to cancel" in line for line in status)

    @property
    def asks_for_trust(self) -> bool:
        return any(TRUST_QUESTION in line for line in self.terminal.lines()) and self.draft is None

    async def paste_image(self, image: Path) -> None:
        """Here the message names its image itself, as in "@shot.png", and is typed so again."""

    async def bring_back(self, draft: str) -> None:
        """Undoing our edits restores it exactly. Failing that, it is typed again as the screen showed it."""
        for _ in range(UNDO_ATTEMPTS):
            if await self._undo() == draft:
                return
        if await self.look() == "":
            self.terminal.write(paste(draft))

    async def _undo(self) -> str | None:
        if (before := await self.look()) is not None:
            self.terminal.write(UNDO)
            await eventually(lambda: self.draft not in (before, None), UNDO_SECONDS)
        return await self.look()


def _unframed(line: str) -> str:
    return line[1:].rstrip().removesuffix("│") if line.startswith("│") else line
