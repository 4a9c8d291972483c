"""The help page, made from the table of keys."""

from supervisor.session.view import Role
from supervisor.ui.drawing.feed import MARKS
from supervisor.ui.drawing.text import Rows, hanging, paragraphs, styled
from supervisor.ui.keys import Keymap, Place

PLACES = {
    Role.OWNER: (Place.ANYWHERE, Place.MENU, Place.REPORT, Place.LIBRARY),
    Role.WATCHER: (Place.ANYWHERE, Place.MENU),
    Role.REPLAY: (Place.REPLAY, Place.MENU),
}
FIELD_KEYS = (
    ("Enter", "Send", "Send what is in the field"),
    ("↑ ↓", "Pick", "Fill the field with an option"),
    ("^J", "New line", "Break the line without sending"),
    ("Esc", "Tuck away", "Read the output; the agent stays held"),
)


def help_page(role: Role, keymap: Keymap, unavailable: frozenset[str], width: int) -> Rows:
    sections = [_keys(role, place, keymap, unavailable, width) for place in PLACES[role]]
    legend = [styled(f"{mark:<6}", style) + meaning for mark, style, meaning in MARKS.values()]
    return paragraphs([*sections, [styled("In the progress feed", "bold"), *legend]])


def _keys(role: Role, place: Place, keymap: Keymap, unavailable: frozenset[str], width: int) -> Rows:
    actions = [action for action in keymap.in_places(place) if action.id not in unavailable]
    entries = [(keymap.shown(action.id), action.label, action.tooltip) for action in actions]
    rows = [styled("With or without the menu" if place is Place.MENU and role is not Role.OWNER else place, "bold")]
    for key, name, tooltip in [*(FIELD_KEYS if place is Place.REPORT else ()), *entries]:
        lead = styled(f"{key:<6}", "bold $accent") + f"{name:<22}"
        rows += hanging(lead, tooltip, width, "$muted") if width >= 50 else [lead]
    return rows
