"""Which actions are on offer at this moment, and under what name."""

from supervisor.session.view import Role, State
from supervisor.ui.context import Context
from supervisor.ui.keys import Place

NEVER_FOR = {
    Role.OWNER: frozenset[str](),
    Role.WATCHER: frozenset({"hold", "intern"}),
    Role.REPLAY: frozenset({"hold", "intern", "scroll_back", "scroll_forward"}),
}


def menu_offers(context: Context, has_room_for_panels: bool) -> dict[str, str]:
    """Labels by action id."""
    status = context.snapshot.status
    role = context.view.role
    offers = {action.id: action.label for action in context.keymap.in_places(Place.MENU)}
    offers["intern"] = f"Turn intern mode {'off' if status.intern_mode else 'on'}"
    offers["panels"] = "Hide the panels" if context.panels_shown else "Show the panels"
    if role is Role.OWNER:
        offers["menu"] = f"Send {context.keymap.shown('menu')} to the agent"
    withheld = {
        "report": not status.hold,
        "hold": bool(status.hold) or context.snapshot.state is State.ENDED,
        "menu": bool(status.hold),
        "panels": not has_room_for_panels,
    }
    return {name: label for name, label in offers.items() if not withheld.get(name) and name not in NEVER_FOR[role]}


def report_offers(context: Context) -> list[str]:
    snapshot = context.snapshot
    hold = snapshot.status.hold
    if hold is None or context.view.role is not Role.OWNER:
        return ["copy"]
    library = hold.report.library
    withheld = {
        "ignore": not hold.report.ignorable,
        "intern_off": not snapshot.status.intern_mode,
        "allow_all": bool(library and library.manifests),
        "ask": not snapshot.can_ask,
    }
    actions = context.keymap.in_places(Place.LIBRARY if library else Place.REPORT)
    return [action.id for action in actions if not withheld.get(action.id)]
