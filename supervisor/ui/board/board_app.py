"""The board's screen and keys. It exits with what the user chose, and its caller puts it up again afterwards."""

import asyncio
import contextlib
import signal
import time
from typing import NamedTuple

from textual import events
from textual.app import App, ComposeResult
from textual.content import Content

from supervisor.client.catalogue import LiveSession
from supervisor.client.connection import RemoteError
from supervisor.client.live_list import LiveList
from supervisor.client.protocol import Address
from supervisor.client.remote_session import RemoteSession
from supervisor.core.verdicts import Hold
from supervisor.ui.board.preview import Preview
from supervisor.ui.board.table import caption, heading, table
from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.dialogs.draft import Drafts
from supervisor.ui.dialogs.hold_dialog import HoldDialog
from supervisor.ui.dialogs.hold_flow import HoldFlow
from supervisor.ui.drawing.text import BLANK, key_hint, label, muted, spaced
from supervisor.ui.keys import Keymap
from supervisor.ui.options import UiOptions
from supervisor.ui.pacing import Pacer, TypingPause
from supervisor.ui.themes import load_theme
from supervisor.ui.widgets import Chooser, Panel, apply_theme
from supervisor.view.snapshot import Role, State

SOURCE = "the board"
STEADY_SECONDS = 2.0
"""The rows keep their order for this long after a key."""
FIXED_ROWS = 6
"""The header, the caption and the footer."""


class ChosenSession(NamedTuple):
    """The session that the user wants to enter, and how."""

    address: Address
    attaches: bool


class BoardApp(App[ChosenSession], inherit_bindings=False):
    """Lists the live sessions, previews the selected one, and answers its hold."""

    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    CSS = """
    Screen { overflow: hidden; }
    Screen > Panel, Screen > Chooser { background: $background; color: $foreground; }
    #header { height: 2; padding: 0 1; }
    #caption { height: 3; padding: 0 1; }
    #footer { height: 1; padding: 0 1; }
    Preview { height: 1fr; padding: 0 1; }
    """

    def __init__(
        self, options: UiOptions, drafts: dict[Address, Drafts], selected: Address | None = None, notice: str = ""
    ) -> None:
        """`drafts` is the caller's, so that typed words outlast a visit to a session."""
        super().__init__(ansi_color=True)
        self.animation_level = "none"
        self._options = options
        self._drafts = drafts
        self._keys = Keymap(options.keys)
        self._notice = notice
        """Stands in place of the key hints, until a key is pressed or another need arises."""
        self._latest_need_at = time.time()
        self._live = LiveList(lambda: self.call_later(self._follow_list))
        self._listed: list[LiveSession] = []
        self._selected = selected
        self._steady_until = 0.0
        self._is_settling = False
        """The selected session has just gone, and keys that come now were meant for it."""
        self._joined: Address | None = None
        self._flow: HoldFlow | None = None
        """That of the selected session, once it has been joined."""
        self._wants_report = False
        self._header = Panel("header")
        self._chooser = Chooser("sessions")
        self._caption = Panel("caption")
        self._preview = Preview()
        self._footer = Panel("footer")
        apply_theme(self, options.theme, load_theme(options.theme, options.theme_folder))

    def compose(self) -> ComposeResult:
        yield from (self._header, self._chooser, self._caption, self._preview, self._footer)

    def on_mount(self) -> None:
        self._pause = TypingPause(self._settle)
        self._pacer = Pacer(lambda: self.call_later(self._redraw))
        for number in () if self.is_headless else (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self.run_worker(self._live.follow())

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AppBlur):
            return  # Textual would drop the focus.
        is_input = isinstance(event, events.Key | events.Paste | events.MouseDown)
        if is_input and self._is_settling:
            self._pause.restart()
        elif is_input and self._flow and self._flow.settling:
            self._flow.pause.restart()
        elif not (isinstance(event, events.Key) and not event.is_forwarded and self._took_key(event.key)):
            await super().on_event(event)
        if isinstance(event, events.Resize):
            self.call_after_refresh(self._redraw)

    def on_chooser_moved(self) -> None:
        if self._listed:
            self._select(self._listed[self._chooser.cursor].address)

    def on_chooser_chosen(self) -> None:
        self.action_do("watch")

    def action_do(self, name: str) -> None:
        self.on_chooser_moved()
        if name == "quit":
            self.exit()
        elif name == "report":
            self._wants_report = True
            self._redraw()
        elif self._listed and self._selected:
            self.exit(ChosenSession(self._selected, attaches=name == "attach"))

    def _took_key(self, key: str) -> bool:
        """Keys act here, as they arrive, so that one typed right behind an arrow finds the new selection."""
        self._steady_until = time.monotonic() + STEADY_SECONDS
        self._notice = ""
        if isinstance(self.screen, Dialog):
            return self.screen.take_key(key)
        if key in ("up", "down"):
            self._chooser.action_move(1 if key == "down" else -1)
            return True
        names = {self._keys.key(name): name for name in ("report", "attach", "quit")}
        name = {"enter": "watch", "escape": "quit", "ctrl+c": "quit", **names}.get(key)
        if name:
            self.action_do(name)
        return name is not None

    def _settle(self) -> None:
        self._is_settling = False

    def _follow_list(self) -> None:
        """The selection stays with its session, wherever that moves."""
        self.on_chooser_moved()
        sessions = self._live.sessions
        self._ring_for_news(sessions)
        if (latest := max((each.snapshot.needs_since or 0 for each in sessions), default=0)) > self._latest_need_at:
            self._latest_need_at, self._notice = latest, ""
        if time.monotonic() < self._steady_until:
            places = {session.address: place for place, session in enumerate(self._listed)}
            sessions.sort(key=lambda session: places.get(session.address, len(places)))
        addresses = [session.address for session in sessions]
        if self._selected in addresses:
            self._chooser.cursor = addresses.index(self._selected)
        elif self._listed:
            self._notice = self._has_ended(self._listed[self._chooser.cursor].address)
            self._is_settling = True
            self._pause.restart()
            self._chooser.cursor = max(0, min(self._chooser.cursor, len(sessions) - 1))
        self._listed = sessions
        self._select(addresses[self._chooser.cursor] if addresses else None)
        self._redraw()

    def _has_ended(self, address: Address) -> str:
        has_words = address in self._drafts and self._drafts[address].unsent()
        return f"Session {address.id} has ended.{' Quitting prints your unsent words.' if has_words else ''}"

    def _ring_for_news(self, sessions: list[LiveSession]) -> None:
        before = {session.address: session.snapshot.alert for session in self._listed}
        for session in sessions:
            alert = session.snapshot.alert
            if alert and alert.bell and before.get(session.address, alert) != alert:
                self.bell()

    def _select(self, address: Address | None) -> None:
        self._selected = address
        if address == self._joined:
            return
        if self._flow:
            self._flow.close_dialogs()
        self._joined, self._flow, self._wants_report = address, None, False
        self.workers.cancel_group(self, "preview")
        if address:
            self.run_worker(self._join(address), group="preview")
        self._redraw()

    async def _join(self, address: Address) -> None:
        with contextlib.suppress(RemoteError):
            view = await RemoteSession.join(address, Role.RESPONDER, SOURCE)
            context = Context(view, self._options)
            context.panels_shown = False
            self._flow = HoldFlow(self, context, self._hold_dialog, self._drafts.setdefault(address, Drafts()))
            view.subscribe(self._pacer.request)
            if view.terminal:
                view.terminal.on_change(self._pacer.request)
            self._pacer.request()
            await view.follow()
        self._joined = None  # The next round of the list tries again.

    def _hold_dialog(self, hold: Hold) -> Dialog:
        assert self._flow
        return HoldDialog(self._flow.context, self._flow, hold, self.copy_to_clipboard)

    def _redraw(self) -> None:
        self._follow_hold()
        width, height = self.size.width - 2, self.size.height
        sessions = [session.snapshot for session in self._listed]
        titles, *rows = table(sessions, time.time(), width - 1)
        nobody = muted("No session is live. One that starts shows here.")
        self._header.show([heading(sessions, width), titles if rows else nobody])
        self._chooser.show_within(rows, max(3, (height - FIXED_ROWS) // 2))
        self._chooser.refresh()
        self._chooser.reveal_cursor()
        selected = sessions[self._chooser.cursor] if sessions else None
        self._caption.show([BLANK, *caption(selected, width)] if selected else [])
        self._preview.show(self._flow.context.view.terminal if self._flow else None)
        self._footer.show([self._hints(bool(selected and selected.status.hold), width)])

    def _follow_hold(self) -> None:
        if not (flow := self._flow):
            return
        flow.context.snapshot = flow.context.view.snapshot()
        if flow.context.snapshot.state is State.ENDED:
            return  # Its dialog goes with its row.
        flow.follow()
        if self._wants_report:
            self._wants_report = False
            self._notice = "" if flow.context.snapshot.status.hold else "Not held. Attach to answer its own prompts."
            flow.show()
        if isinstance(self.screen, Dialog):
            self.screen.redraw()

    def _hints(self, is_held: bool, width: int) -> Content:
        names = {"report": "answer" if is_held else "", "attach": "attach", "quit": "quit"}
        hints = [key_hint(self._keys.shown(name), text, f"app.do('{name}')") for name, text in names.items() if text]
        if self._notice:
            return spaced([hints[-1], label(self._notice, width, "bold")])
        return spaced([key_hint("↑↓", "choose"), key_hint("Enter", "watch", "app.do('watch')"), *hints])
