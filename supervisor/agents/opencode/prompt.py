"""opencode's prompt on the screen. Only a fresh start types there: no plugin can make the screen show a new session."""

from supervisor.agents.hooks.prompt import ClearedPrompt
from supervisor.agents.keyboard import paste

EDGE, CORNER = "┃", "╹"


class OpencodePrompt(ClearedPrompt):
    """Reads the box at the cursor: rows with an edge at their left, the last of which names the agent and the model."""

    @property
    def shown(self) -> str | None:
        lines, (column, row) = self.terminal.lines(), self.terminal.cursor
        if (left := lines[row].rfind(EDGE, 0, column)) < 0:
            return None
        edges = "".join(line[left : left + 1] or " " for line in lines)
        bottom = edges.find(CORNER, row)
        if bottom < 0 or edges[row:bottom].strip(EDGE):
            return None
        right = left + len(lines[bottom][left:].split()[0])
        texts = [line[left + 1 : right].strip() for line in lines]
        top = row
        # The menu of commands has the same edge, and stands above the box's empty first row.
        while top > 0 and edges[top - 1] == EDGE and texts[top - 1]:
            top -= 1
        return "\n".join(texts[top : bottom - 1]).strip()

    async def bring_back(self, draft: str) -> None:
        self.terminal.write(paste(draft))
