"""What the menu's actions do. Dialogs are imported when first opened, to keep the start quick."""

from collections.abc import Callable
from functools import partial

from textual.app import App

from supervisor.core.events import Command, HoldRequest, InternSwitch
from supervisor.session.view import Role
from supervisor.ui.context import Context
from supervisor.ui.hold_flow import HoldFlow
from supervisor.ui.keys import Place
from supervisor.ui.layout import has_sidebar
from supervisor.ui.main_screen import MainScreen
from supervisor.ui.offers import menu_offers
from supervisor.ui.pane import Pane
from supervisor.ui.plain import one_line
from supervisor.ui.replay_stage import ReplayStage


class Actions:
    def __init__(self, app: App[None], context: Context, main: MainScreen, flow: HoldFlow) -> None:
        self.app = app
        self.context = context
        self.main = main
        self.flow = flow
        self._handlers: dict[str, Callable[[], object]] = {
            "menu": self._menu,
            "report": flow.show,
            "hold": lambda: self._submit(HoldRequest()),
            "intern": self._switch_intern_mode,
            "feed": self.open_feed,
            "details": self._details,
            "panels": self._switch_panels,
            "scroll_back": partial(self._scroll, -1),
            "scroll_forward": partial(self._scroll, 1),
            "theme": self._theme,
            "help": self._help,
            "quit": self._quit,
            **{action.id: partial(self._seek, action.id) for action in context.keymap.in_places(Place.REPLAY)},
        }

    def run(self, name: str) -> None:
        with self.context.surviving(f"{name} action"):
            self._handlers[name]()

    def offers(self) -> dict[str, str]:
        return menu_offers(self.context, has_sidebar(self.app.size.width))

    def open_feed(self, number: int | None = None) -> None:
        from supervisor.ui.dialogs.feed import FeedDialog

        self.app.push_screen(FeedDialog(self.context, number))

    def _menu(self) -> None:
        from supervisor.ui.dialogs.menu import Menu

        self.app.push_screen(Menu(self.context, self.offers, self._chosen))

    def _chosen(self, name: str) -> None:
        if name == "menu" and isinstance(self.main.stage, Pane):
            self.main.stage.send_hotkey()
        elif name != "menu":
            self.run(name)

    def _details(self) -> None:
        from supervisor.ui.dialogs.reading import DetailsDialog

        self.app.push_screen(DetailsDialog(self.context))

    def _help(self) -> None:
        from supervisor.ui.dialogs.reading import HelpDialog

        self.app.push_screen(HelpDialog(self.context))

    def _theme(self) -> None:
        from supervisor.ui.dialogs.theme import ThemeDialog

        self.app.push_screen(ThemeDialog(self.context))

    def _quit(self) -> None:
        from supervisor.ui.dialogs.confirm import ConfirmStop

        if self.context.view.role is Role.OWNER:
            self.app.push_screen(ConfirmStop(self.context))
        else:
            self.app.exit()

    def _submit(self, command: Command, success: str = "") -> None:
        self.main.tell(one_line(self.context.view.submit(command) or success))

    def _switch_intern_mode(self) -> None:
        on = not self.context.snapshot.status.intern_mode
        self._submit(InternSwitch(on), "Intern mode is on." if on else "Intern mode is off. The other rules stay.")

    def _switch_panels(self) -> None:
        self.context.panels_shown = not self.context.panels_shown
        self.main.redraw()

    def _scroll(self, direction: int) -> None:
        if isinstance(self.main.stage, Pane):
            self.main.stage.scroll_page(direction)

    def _seek(self, name: str) -> None:
        if isinstance(self.main.stage, ReplayStage):
            moved = self.main.stage.move(name)
            self.main.tell("" if moved or "finding" not in name else "No more findings that way.")
