"""Wires one session to the screen."""

from collections.abc import Callable
from functools import partial
from typing import cast

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.widget import Widget

from supervisor.choices import Choice, remember
from supervisor.core.events import Command, HoldRequest, InternSwitch, OpinionSwitch
from supervisor.core.verdicts import Hold
from supervisor.errors import UserError
from supervisor.ui.context import Context, menu_offers
from supervisor.ui.dialogs.dialog import ConfirmStop, Dialog
from supervisor.ui.dialogs.draft import Drafts
from supervisor.ui.dialogs.hold_flow import HoldFlow
from supervisor.ui.dialogs.menu import DetailsDialog, FeedDialog, HelpDialog, Menu, ThemeDialog
from supervisor.ui.drawing.feed import latest_release
from supervisor.ui.drawing.text import one_line
from supervisor.ui.keys import Place
from supervisor.ui.main_screen import MainScreen
from supervisor.ui.options import UiOptions
from supervisor.ui.pacing import Pacer
from supervisor.ui.pane import Pane
from supervisor.ui.pane.textual_private import QuietApp, deliver_resize
from supervisor.ui.replay_stage import ReplayStage, ReplayView
from supervisor.ui.sizes import has_sidebar
from supervisor.ui.themes import load_theme
from supervisor.ui.widgets import Panel, apply_theme
from supervisor.view.snapshot import Alert, Role, SessionView, State

CLOCK_SECONDS = 20
"""How often the elapsed minutes are looked at."""


class SupervisorApp(QuietApp, inherit_bindings=False):
    """Redraws as the session changes, and routes each key to a dialog, an action or the pane."""

    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(
        self,
        view: SessionView,
        options: UiOptions,
        driver_class: type[Driver] | None = None,
        drafts: Drafts | None = None,
    ) -> None:
        # The pane keeps the terminal's own palette under every theme.
        super().__init__(driver_class=driver_class, ansi_color=True)
        self.animation_level = "none"
        self.context = Context(view, options)
        paste = self._paste if view.role is Role.OWNER else None
        self.flow = HoldFlow(self, self.context, self._hold_dialog, drafts or Drafts(), paste)
        self._alerts = TerminalAlerts()
        apply_theme(self, options.theme, load_theme(options.theme, options.theme_folder))

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self.context, self._stage())
        self.actions = MenuActions(self, self.context, self.main, self.flow)
        return self.main

    def on_mount(self) -> None:
        # Input starts after the first paint, which a report that opened before it could put off for ever.
        self.call_after_refresh(self._subscribe)

    def _subscribe(self) -> None:
        pacer = Pacer(lambda: self.call_later(self.follow_session))
        self.context.view.subscribe(pacer.request)
        self.set_interval(CLOCK_SECONDS, pacer.request)
        pacer.request()

    def follow_session(self) -> None:
        context, stage = self.context, self.main.stage
        was_held = context.snapshot.status.hold is not None
        with context.surviving("screen"):
            context.snapshot = context.view.snapshot()
        if context.snapshot.state is State.ENDED and context.view.role is not Role.REPLAY:
            self._leave()
            return
        self.flow.follow()
        self._redraw()
        if isinstance(stage, ReplayStage):
            stage.redraw()
        elif isinstance(stage, Pane):
            if was_held and not context.snapshot.status.hold:
                stage.return_to_live()
                if (how := latest_release(context.snapshot.feed)).startswith("released from"):
                    self.main.tell(f"The hold was {one_line(how)}.")
            with context.surviving("terminal alerts"):
                self._alerts.follow(context.snapshot.alert, stage)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AppBlur):
            # Textual would drop the focus, and a report that opened meanwhile would have no field focused.
            return
        if self.flow.settling and isinstance(event, events.Key | events.Paste | events.MouseDown):
            self.flow.pause.restart()
        elif not (isinstance(event, events.Key) and not event.is_forwarded and self._took_key(event.key)):
            await super().on_event(event)
        if isinstance(event, events.Resize):
            # Not in on_resize, which runs before `size` has changed.
            self._redraw()
            deliver_resize(self)

    def on_pane_hotkey_pressed(self) -> None:
        self._took_key(self.context.keymap.key("menu"))

    def on_pane_input_refused(self) -> None:
        if self.context.snapshot.status.hold:
            self.main.tell(f"Held: keys do not reach the agent. {self.main.reopen_keys} shows the report.")
        else:
            self.main.tell("One moment: keys do not reach the agent yet.")

    def on_pane_copied(self) -> None:
        self.main.tell("Copied.")

    def on_pane_scrollback_moved(self, message: Pane.ScrollbackMoved) -> None:
        self.main.show_scrollback(message.lines_back)

    def action_do(self, name: str) -> None:
        self.actions.run(name)
        # At once: the next key may depend on what this one changed.
        self.follow_session()

    def action_open_entry(self, number: int) -> None:
        self.actions.open_feed(number)

    def _took_key(self, key: str) -> bool:
        """Keys are routed here, as they arrive, so that one typed right behind the menu's key finds the menu."""
        if isinstance(self.screen, Dialog) and self.screen.take_key(key):
            return True
        name = next((name for name in self._direct_actions() if self.context.keymap.key(name) == key), None)
        if self.context.view.role is not Role.OWNER and key == "ctrl+c":
            name = "quit"
        if name:
            self.action_do(name)
        elif self.context.view.role is Role.WATCHER and self.screen is self.main:
            self.main.tell("You are watching: keys do not reach the agent.")
        return name is not None

    def _direct_actions(self) -> list[str]:
        role = self.context.view.role
        if role is Role.OWNER:
            return ["menu"]
        if self.screen is not self.main:
            return [] if isinstance(self.screen, Dialog) and self.screen.has_field else ["menu", "quit"]
        moves = self.context.keymap.in_places(Place.REPLAY) if role is Role.REPLAY else []
        return ["menu", *self.actions.offers(), *(action.id for action in moves)]

    def _stage(self) -> Widget:
        view = self.context.view
        if view.role is Role.REPLAY:
            return ReplayStage(self.context, cast(ReplayView, view))
        if view.terminal is None:
            return Panel("no-terminal")
        pane = Pane(view.terminal, hotkey=self.context.keymap.key("menu"), read_only=view.role is not Role.OWNER)
        # A focused pane takes every key, and a watcher's keys are ours.
        pane.can_focus = view.role is Role.OWNER
        return pane

    def _hold_dialog(self, hold: Hold) -> Dialog:
        # Its text field is slow to import, and most sessions are never held.
        from supervisor.ui.dialogs.hold_dialog import HoldDialog

        return HoldDialog(self.context, self.flow, hold, self._copy)

    def _paste(self, text: str) -> None:
        self.main.stage.post_message(events.Paste(text))

    def _copy(self, text: str) -> None:
        if isinstance(self.main.stage, Pane):
            self.main.stage.copy(text)
        else:
            self.copy_to_clipboard(text)

    def _redraw(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, MainScreen | Dialog):
                screen.redraw()

    def _leave(self) -> None:
        if isinstance(self.main.stage, Pane):
            self._alerts.follow(None, self.main.stage)
        self.exit()


class MenuActions:
    """Carries out the menu's actions."""

    def __init__(self, app: App[None], context: Context, main: MainScreen, flow: HoldFlow) -> None:
        self.app = app
        self.context = context
        self.main = main
        self.flow = flow
        self._handlers: dict[str, Callable[[], object]] = {
            "menu": self._menu,
            "report": flow.show,
            "suggest": flow.begin_suggestion,
            "hold": lambda: self._submit(HoldRequest()),
            "intern": self._switch_intern_mode,
            "second_opinion": self._switch_second_opinion,
            "receipt": self._receipt,
            "feed": self.open_feed,
            "changes": self._changes,
            "details": self._details,
            "panels": self._switch_panels,
            "scroll_back": partial(self._scroll, -1),
            "scroll_forward": partial(self._scroll, 1),
            "theme": self._theme,
            "help": self._help,
            "detach": self._detach,
            "quit": self._quit,
            **{action.id: partial(self._seek, action.id) for action in context.keymap.in_places(Place.REPLAY)},
        }

    def run(self, name: str) -> None:
        with self.context.surviving(f"{name} action"):
            self._handlers[name]()

    def offers(self) -> dict[str, str]:
        return menu_offers(self.context, has_sidebar(self.app.size.width))

    def open_feed(self, number: int | None = None) -> None:
        self.app.push_screen(FeedDialog(self.context, number))

    def _menu(self) -> None:
        self.app.push_screen(Menu(self.context, self.offers, self._chosen))

    def _chosen(self, name: str) -> None:
        if name == "menu" and isinstance(self.main.stage, Pane):
            self.main.stage.send_hotkey()
        elif name != "menu":
            self.run(name)

    def _receipt(self) -> None:
        from supervisor.ui.dialogs.receipt import ReceiptDialog

        self.app.push_screen(ReceiptDialog(self.context, self.main.tell))

    def _changes(self) -> None:
        from supervisor.ui.dialogs.changes import ChangesDialog

        self.app.push_screen(ChangesDialog(self.context, self.main.tell))

    def _details(self) -> None:
        self.app.push_screen(DetailsDialog(self.context))

    def _help(self) -> None:
        self.app.push_screen(HelpDialog(self.context))

    def _theme(self) -> None:
        self.app.push_screen(ThemeDialog(self.context))

    def _detach(self) -> None:
        if isinstance(self.main.stage, Pane):
            self.main.tell(self.main.stage.detach() or "")

    def _quit(self) -> None:
        if self.context.view.role is Role.OWNER:
            self.app.push_screen(ConfirmStop(self.context, self._stop))
        else:
            self.app.exit()

    def _stop(self) -> None:
        self.main.tell("Stopping…")
        self.context.view.stop_agent()

    def _submit(self, command: Command, success: str = "") -> None:
        self.main.tell(one_line(self.context.view.submit(command) or success))

    def _switch_intern_mode(self) -> None:
        on = not self.context.snapshot.status.intern_mode
        self._submit(InternSwitch(on), "Intern mode is on." if on else "Intern mode is off. The other rules stay.")

    def _switch_second_opinion(self) -> None:
        on = not self.context.snapshot.status.second_opinion
        sent = "Second opinion is on: your model gets masked digests of the work."
        self._submit(OpinionSwitch(on), sent if on else "Second opinion is off.")

    def _switch_panels(self) -> None:
        self.context.panels_shown = not self.context.panels_shown
        self.main.redraw()
        try:
            remember(Choice.HIDE_PANELS, not self.context.panels_shown)
        except UserError as error:
            self.main.tell(one_line(str(error)))

    def _scroll(self, direction: int) -> None:
        if isinstance(self.main.stage, Pane):
            self.main.stage.scroll_page(direction)

    def _seek(self, name: str) -> None:
        if isinstance(self.main.stage, ReplayStage):
            moved = self.main.stage.move(name)
            self.main.tell("" if moved or "finding" not in name else "No more findings that way.")


class TerminalAlerts:
    """Passes the session's alerts to the user's terminal, each one once."""

    def __init__(self) -> None:
        self._last_number: int | None = None
        self._prefix = ""

    def follow(self, alert: Alert | None, pane: Pane) -> None:
        prefix = f"[{one_line(alert.title, 60)}] " if alert and alert.retitle else ""
        if prefix != self._prefix:
            self._prefix = prefix
            pane.set_title_prefix(prefix)
        if alert and alert.number != self._last_number:
            self._last_number = alert.number
            if alert.bell:
                pane.ring()
            if alert.desktop:
                pane.notify_desktop(one_line(alert.title, 100), one_line(alert.body))
