"""Codex's prompt on the screen."""

from supervisor.agents.hooks.composer import ECHO_SECONDS, Composer, text_at_cursor
from supervisor.agents.keyboard import eventually

CURSOR_SHOWN = 25
MARKS = ("›", "»")
PREVIOUS_ENTRY = b"\x1b[A"
# In the kitty protocol's form, which cannot be taken for the start of another key.
ESCAPE = b"\x1b[27u"


class CodexComposer(Composer):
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
        await eventually(lambda: self.draft == draft, ECHO_SECONDS)
