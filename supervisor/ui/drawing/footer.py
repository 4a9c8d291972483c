"""The bottom row: our keys, a passing notice, and the counters when the panels are folded."""

from textual.content import Content

from supervisor.session.view import Role
from supervisor.ui.drawing.text import BLANK, clickable, first_that_fits, key_hint, spaced, spread
from supervisor.ui.keys import Keymap

ONLOOKER_HINTS = ("quit", "help", "feed", "details", "menu")
REPLAY_HINTS = {
    "previous_step": "back",
    "next_step": "forward",
    "next_finding": "next finding",
    "previous_finding": "previous finding",
}


def footer(role: Role, keymap: Keymap, notice: Content, folded: list[Content], width: int) -> Content:
    """`folded` is the choice of status lines; it is empty while the panels show."""
    names = ("menu",) if role is Role.OWNER else ("quit", "help") if folded or notice else ONLOOKER_HINTS
    hints = key_hints(keymap, {name: name for name in names})
    room = width - hints.cell_length - 2
    if notice:
        return spaced([hints, notice]).truncate(width, ellipsis=True)
    status = first_that_fits([*folded, BLANK], room)
    return spread(hints, clickable(status, "app.do('details')"), width)


def key_hints(keymap: Keymap, labels: dict[str, str]) -> Content:
    return spaced((key_hint(keymap.shown(name), label, f"app.do('{name}')") for name, label in labels.items()), 2)
