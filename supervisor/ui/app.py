"""Wires one session to the screen."""

from typing import cast

from textual import events
from textual.driver import Driver
from textual.widget import Widget

from supervisor.session.view import Role, SessionView, State
from supervisor.ui.actions import Actions
from supervisor.ui.alerts import TerminalAlerts
from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.hold_flow import HoldFlow
from supervisor.ui.keys import Place
from supervisor.ui.main_screen import MainScreen
from supervisor.ui.options import UiOptions
from supervisor.ui.pacing import Pacer
from supervisor.ui.pane import Pane
from supervisor.ui.pane.textual_private import QuietApp, deliver_resize
from supervisor.ui.replay import ReplayView
from supervisor.ui.replay_stage import ReplayStage
from supervisor.ui.styling import apply_theme
from supervisor.ui.themes import load_theme
from supervisor.ui.widgets import Panel

CLOCK_SECONDS = 20
"""How often the elapsed minutes are looked at."""


class SupervisorApp(QuietApp, inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, view: SessionView, options: UiOptions, driver_class: type[Driver] | None = None) -> None:
        # The pane keeps the terminal's own palette under every theme.
        super().__init__(driver_class=driver_class, ansi_color=True)
        self.animation_level = "none"
        self.context = Context(view, options)
        self.flow = HoldFlow(self, self.context, self._copy)
        self._alerts = TerminalAlerts()
        apply_theme(self, options.theme, load_theme(options.theme, options.theme_folder))

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self.context, self._stage())
        self.actions = Actions(self, self.context, self.main, self.flow)
        return self.main

    def on_mount(self) -> None:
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
            return ["menu", "quit"]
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
