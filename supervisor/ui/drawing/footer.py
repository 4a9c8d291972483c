"""The bottom row: our keys, a passing notice, and the counters when the panels are folded."""

from textual.content import Content

from supervisor.session.view import Role
from supervisor.ui.drawing.text import BLANK, clickable, first_that_fits, key_hint, spaced, spread
from supervisor.ui.keys import Keymap

HINTS = {
    Role.OWNER: {"menu": "menu"},
    Role.WATCHER: {"quit": "quit", "help": "help", "feed": "feed", "details": "details", "menu": "menu"},
    Role.REPLAY: {
        "previous_step": "back",
        "next_step": "step",
        "next_finding": "next finding",
        "previous_finding": "previous finding",
        "feed": "feed",
        "help": "help",
        "quit": "quit",
    },
}
FOLDED_HINTS = {Role.OWNER: ("menu",), Role.WATCHER: ("quit", "help"), Role.REPLAY: ("help", "quit")}


def footer(role: Role, keymap: Keymap, notice: Content, folded: list[Content], width: int) -> Content:
    """`folded` is the choice of status lines; it is empty while the panels show."""
    names = FOLDED_HINTS[role] if folded or notice else HINTS[role]
    hints = spaced((key_hint(keymap.shown(name), HINTS[role][name], f"app.do('{name}')") for name in names), 2)
    room = width - hints.cell_length - 2
    if notice:
        return spaced([hints, notice]).truncate(width, ellipsis=True)
    status = first_that_fits([*folded, BLANK], room)
    return spread(hints, clickable(status, "app.do('details')"), width)
