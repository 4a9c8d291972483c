"""What every screen and dialog is given, and which of the menu's actions are on offer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from supervisor.core.verdicts import HoldAction
from supervisor.ui.drawing.text import Rows, styled
from supervisor.ui.keys import Keymap, Place
from supervisor.ui.options import UiOptions
from supervisor.ui.sizes import SIDEBAR_COLUMNS, has_sidebar, starts_with_panels
from supervisor.view.snapshot import Role, SessionView, State

NEVER_FOR = {
    Role.OWNER: frozenset({"suggest"}),
    Role.WATCHER: frozenset({"hold", "intern", "second_opinion", "detach"}),
    Role.REPLAY: frozenset(
        {"hold", "intern", "second_opinion", "suggest", "detach", "changes", "scroll_back", "scroll_forward"}
    ),
}


class Context:
    """The session, its latest snapshot and the user's choices, shared by all parts of the screen."""

    def __init__(self, view: SessionView, options: UiOptions) -> None:
        self.view = view
        self.keymap = Keymap(options.keys)
        self.theme_folder = options.theme_folder
        self.theme = options.theme
        self.snapshot = view.snapshot()
        self.panels_shown = starts_with_panels()
        self._degraded: set[str] = set()

    def sidebar_columns(self, window_columns: int) -> int:
        return SIDEBAR_COLUMNS if self.panels_shown and has_sidebar(window_columns) else 0

    @contextmanager
    def surviving(self, part: str) -> Iterator[None]:
        """A fault in `part` is reported, once, and the session goes on."""
        try:
            yield
        except Exception as error:
            if part not in self._degraded:
                self._degraded.add(part)
                self.view.degrade(part, error)

    def guarded(self, part: str, draw: Callable[[], Rows]) -> Rows:
        with self.surviving(part):
            return draw()
        return [styled(f"▲ {part} out of order", "$warning")]


def menu_offers(context: Context, has_room_for_panels: bool) -> dict[str, str]:
    """Labels by action id."""
    status = context.snapshot.status
    role = context.view.role
    offers = {action.id: action.label for action in context.keymap.in_places(Place.MENU)}
    offers["intern"] = f"Turn intern mode {'off' if status.intern_mode else 'on'}"
    offers["second_opinion"] = f"Turn second opinion {'off' if status.second_opinion else 'on'}"
    offers["panels"] = "Hide the panels" if context.panels_shown else "Show the panels"
    if role is Role.OWNER:
        offers["menu"] = f"Send {context.keymap.shown('menu')} to the agent"
    withheld = {
        "report": not status.hold,
        "suggest": not (status.hold and HoldAction.DIRECT in status.hold.actions),
        "hold": bool(status.hold) or context.snapshot.state is State.ENDED,
        "menu": bool(status.hold),
        "changes": not context.snapshot.undo_is_on,
        "panels": not has_room_for_panels,
    }
    return {name: label for name, label in offers.items() if not withheld.get(name) and name not in NEVER_FOR[role]}
