"""The board's screen and keys. It exits with what the user chose, and its caller puts it up again afterwards."""

import asyncio
import contextlib
import signal
import time
from functools import partial
from typing import NamedTuple, cast

from textual import events
from textual.app import App, ComposeResult
from textual.content import Content

from supervisor.client.connection import RemoteError
from supervisor.client.inbox import EndedSession, Inbox, read_ended
from supervisor.client.protocol import Address
from supervisor.client.remote_session import RemoteSession, in_thread, mark_seen
from supervisor.core.verdicts import Hold
from supervisor.ui.board.preview import Preview
from supervisor.ui.board.reply_dialog import ReplyDialog
from supervisor.ui.board.table import caption, heading, record, table
from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.dialogs.draft import Drafts
from supervisor.ui.dialogs.hold_dialog import HoldDialog
from supervisor.ui.dialogs.hold_flow import HoldFlow
from supervisor.ui.drawing.text import BLANK, key_hint, label, muted, rule, spaced
from supervisor.ui.keys import Keymap
from supervisor.ui.options import UiOptions
from supervisor.ui.pacing import Pacer, TypingPause
from supervisor.ui.themes import load_theme
from supervisor.ui.widgets import Chooser, Page, Panel, apply_theme
from supervisor.view.rows import has_finished, rows_of
from supervisor.view.snapshot import Role, Snapshot, State

SOURCE = "the board"
STEADY_SECONDS = 2.0
"""The rows keep their order for this long after a key."""
READING_SECONDS = 1.0
"""A finish that was selected for less than this was only passed over."""
PASSING_SECONDS = 0.15
"""A journal is read only once the selection has rested on it for this long."""
PATIENCE_SECONDS = 1.0
FIXED_ROWS = 3
"""These are the header and the footer."""
FEWEST_SCREEN_ROWS = 10
"""With fewer rows left below a receipt, the screen is not shown."""


class ChosenSession(NamedTuple):
    """The session that the user wants to enter, and how."""

    address: Address
    attaches: bool


class BoardApp(App[ChosenSession], inherit_bindings=False):
    """Lists the sessions, shows the selected one, and answers its hold or gives it its next message."""

    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    CSS = """
    Screen { overflow: hidden; }
    Screen > Panel, Screen > Page { background: $background; color: $foreground; }
    #header { height: 2; padding: 0 1; }
    #caption { padding: 0 1; }
    #record { padding: 0 0 0 1; }
    #footer { height: 1; padding: 0 1; }
    Preview { height: 1fr; padding: 0 1; }
    """

    def __init__(
        self, options: UiOptions, drafts: dict[str, Drafts], selected: str | None = None, notice: str = ""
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
        self._inbox = Inbox(lambda: self.call_later(self._follow_list))
        self._listed: list[Snapshot] = []
        self._selected = selected
        self._selected_at = time.time()
        self._steady_until = 0.0
        self._is_settling = False
        """The selected session has just gone, and keys that come now were meant for it."""
        self._source: Address | str | None = None
        """What is shown below the list comes from this live session, or from the journal with this ID."""
        self._flow: HoldFlow | None = None
        """That of the selected session, once it has been joined."""
        self._ended: EndedSession | None = None
        self._wants_to_answer = False
        self._has_more_to_read = False
        self._header = Panel("header")
        self._chooser = Chooser("sessions")
        self._caption = Panel("caption")
        self._record = Page("record")
        self._preview = Preview()
        self._footer = Panel("footer")
        apply_theme(self, options.theme, load_theme(options.theme, options.theme_folder))

    def compose(self) -> ComposeResult:
        yield from (self._header, self._chooser, self._caption, self._record, self._preview, self._footer)

    def on_mount(self) -> None:
        self._pause = TypingPause(self._settle)
        self._pacer = Pacer(lambda: self.call_later(self._redraw))
        for number in () if self.is_headless else (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        self.run_worker(self._inbox.follow())

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AppBlur):
            return  # Textual would drop the focus.
        is_input = isinstance(event, events.Key | events.Paste | events.MouseDown)
        if is_input and self._is_settling:
            self._pause.restart()
        elif is_input and self._flow and self._flow.settling:
            self._flow.pause.restart()
        elif not (isinstance(event, events.Key) and not event.is_forwarded and await self._took_key(event.key)):
            await super().on_event(event)
        if isinstance(event, events.Resize):
            self.call_after_refresh(self._redraw)

    def on_chooser_moved(self) -> None:
        if self._listed:
            self._select(self._listed[self._chooser.cursor].id)

    async def on_chooser_chosen(self) -> None:
        await self.action_do("watch")

    async def action_do(self, name: str) -> None:
        self.on_chooser_moved()
        await self._mark_seen()
        if name == "quit":
            self.exit()
        elif not self._selected:
            return
        elif not (address := self._inbox.address_of(self._selected)):
            self._notice = f"It has ended. To step through it: supervise replay {self._selected}"
        elif name == "report":
            self._wants_to_answer = True
        else:
            self.exit(ChosenSession(address, attaches=name == "attach"))
        self._redraw()

    @property
    def _session(self) -> Snapshot | None:
        return next((session for session in self._listed if session.id == self._selected), None)

    async def _took_key(self, key: str) -> bool:
        """Keys act here, as they arrive, so that one typed right behind an arrow finds the new selection."""
        self._steady_until = time.monotonic() + STEADY_SECONDS
        self._notice = ""
        if isinstance(self.screen, Dialog):
            return self.screen.take_key(key)
        if key in ("up", "down"):
            await self._move(1 if key == "down" else -1)
            return True
        if self._record.rows and self._record.turn_page(key):
            return True
        names = {self._keys.key(name): name for name in ("report", "attach", "quit")}
        name = {"enter": "watch", "escape": "quit", "ctrl+c": "quit", **names}.get(key)
        if name:
            await self.action_do(name)
        return name is not None

    # Seeing. Only a key shows that someone is there, so a board that is left open marks nothing.

    async def _move(self, rows: int) -> None:
        await self._mark_seen(shown_for=READING_SECONDS)
        self._chooser.action_move(rows)
        self.on_chooser_moved()
        self.set_timer(READING_SECONDS, partial(self._mark_seen, shown_for=READING_SECONDS))

    async def _mark_seen(self, shown_for: float = 0.0) -> None:
        """Marks the selected session's finish, unless the user is only passing over it."""
        session = self._session
        if not (session and session.needs_since and has_finished(session) and session.needs_you):
            return
        has_been_shown = time.time() - max(self._selected_at, session.needs_since) >= shown_for
        if has_been_shown and (address := self._inbox.address_of(session.id)):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await mark_seen(address, session.needs_since)

    # The list and the selection.

    def _settle(self) -> None:
        self._is_settling = False

    def _follow_list(self) -> None:
        """The selection stays with its session, wherever that moves, but goes to the first live one that there is."""
        self.on_chooser_moved()
        sessions, before = self._inbox.snapshots, self._session
        self._ring_for_news(sessions)
        if (latest := max((each.needs_since or 0 for each in sessions), default=0)) > self._latest_need_at:
            self._latest_need_at, self._notice = latest, ""
        if time.monotonic() < self._steady_until:
            places = {session.id: place for place, session in enumerate(self._listed)}
            sessions.sort(key=lambda session: places.get(session.id, len(places)))
        if before and before.state is not State.ENDED and not self._inbox.address_of(before.id):
            self._tell_of_the_end(before.id)
        ids = [session.id for session in sessions]
        had_only_ended = bool(self._listed) and all(session.state is State.ENDED for session in self._listed)
        if had_only_ended and (live := self._inbox.sessions):
            self._chooser.cursor = ids.index(live[0].address.id)
        elif self._selected in ids:
            self._chooser.cursor = ids.index(self._selected)
        else:
            self._chooser.cursor = max(0, min(self._chooser.cursor, len(sessions) - 1))
        self._listed = sessions
        self._select(ids[self._chooser.cursor] if ids else None)
        self._redraw()

    def _tell_of_the_end(self, session_id: str) -> None:
        has_words = session_id in self._drafts and self._drafts[session_id].farewell()
        self._notice = f"Session {session_id} has ended.{' Quitting prints your unsent words.' if has_words else ''}"
        self._is_settling = True
        self._pause.restart()

    def _ring_for_news(self, sessions: list[Snapshot]) -> None:
        before = {session.id: session.alert for session in self._listed}
        for session in sessions:
            if session.alert and session.alert.bell and before.get(session.id, session.alert) != session.alert:
                self.bell()

    def _select(self, session_id: str | None) -> None:
        if session_id != self._selected:
            self._selected, self._selected_at = session_id, time.time()
        source = session_id and (self._inbox.address_of(session_id) or session_id)
        if source == self._source:
            return
        if self._flow:
            self._flow.close_dialogs()
        self._source, self._flow, self._ended, self._wants_to_answer = source, None, None, False
        self._record.scroll_home(animate=False)
        self.workers.cancel_group(self, "preview")
        if source:
            self.run_worker(self._join(source) if isinstance(source, Address) else self._read(source), group="preview")
        self._redraw()

    async def _join(self, address: Address) -> None:
        with contextlib.suppress(RemoteError):
            view = await RemoteSession.join(address, Role.RESPONDER, SOURCE)
            context = Context(view, self._options)
            context.panels_shown = False
            self._flow = HoldFlow(self, context, self._hold_dialog, self._drafts.setdefault(address.id, Drafts()))
            view.subscribe(self._pacer.request)
            if view.terminal:
                view.terminal.on_change(self._pacer.request)
            self._pacer.request()
            await view.follow()
        self._source = None  # The next round of the list tries again.

    async def _read(self, session_id: str) -> None:
        await asyncio.sleep(PASSING_SECONDS)
        self._ended = await in_thread(partial(read_ended, session_id))
        self._redraw()

    # Answering.

    def _answer(self, flow: HoldFlow) -> None:
        session = flow.context.snapshot
        if session.status.hold:
            flow.show()
        elif session.idle_since:
            send = partial(self._send_reply, flow)
            name = rows_of(self._listed)[self._chooser.cursor].name
            self.push_screen(ReplyDialog(flow.context, name, flow.drafts.reply, send))
        else:
            self._notice = "It is neither held nor idle. Attach to answer its own prompts."

    async def _send_reply(self, flow: HoldFlow, words: str) -> str | None:
        view = cast(RemoteSession, flow.context.view)
        if problem := await view.reply(words, flow.context.snapshot.idle_since or 0.0):
            self._notice = problem
            return problem
        flow.drafts.reply.text = flow.drafts.reply.text.removeprefix(words)
        self._notice = "Sent. The agent has your message."
        return None

    def _hold_dialog(self, hold: Hold) -> Dialog:
        assert self._flow
        return HoldDialog(self._flow.context, self._flow, hold, self.copy_to_clipboard)

    def _follow_hold(self) -> None:
        if not (flow := self._flow):
            return
        flow.context.snapshot = flow.context.view.snapshot()
        if flow.context.snapshot.state is State.ENDED:
            return  # Its dialog goes once the list has heard of the end.
        flow.follow()
        if self._wants_to_answer:
            self._wants_to_answer = False
            self._answer(flow)
        if isinstance(self.screen, Dialog):
            self.screen.redraw()

    # Drawing.

    def _redraw(self) -> None:
        self._follow_hold()
        width, height = self.size.width - 2, self.size.height
        titles, *rows = table(self._listed, time.time(), width - 1)
        nobody = muted("No session is live. One that starts shows here.")
        self._header.show([heading(self._listed, width), titles if rows else nobody])
        list_rows = max(1, min(len(rows), max(3, (height - FIXED_ROWS) * 2 // 5)))
        self._chooser.show_within(rows, list_rows)
        self._chooser.refresh()
        self._chooser.reveal_cursor()
        self._draw_selected(width, height - FIXED_ROWS - list_rows)
        self._footer.show([self._hints(width)])

    def _draw_selected(self, width: int, height: int) -> None:
        session = self._session
        about = caption(session, width) if session else []
        self._caption.show(about)
        self._caption.styles.height = len(about)
        room = max(1, height - len(about))
        rows = record(session, self._ended, width - 1, room) if session else []
        has_room = not rows or room - len(rows) >= FEWEST_SCREEN_ROWS
        terminal = self._flow.context.view.terminal if self._flow and has_room else None
        if rows and terminal:
            rows = [*rows, BLANK, rule("Screen", width - 1)]
        self._record.display = bool(rows)
        self._record.show_within(rows, room)
        self._has_more_to_read = len(rows) > room
        self._preview.show(terminal)

    def _hints(self, width: int) -> Content:
        def hint(name: str, text: str) -> Content:
            return key_hint(self._keys.shown(name), text, f"app.do('{name}')")

        if self._notice:
            return spaced([hint("quit", "quit"), label(self._notice, width, "bold")])
        hints = [key_hint("↑↓", "choose")]
        if self._has_more_to_read:
            hints.append(key_hint("PgDn", "more"))
        if (session := self._session) and session.state is not State.ENDED:
            hints.append(key_hint("Enter", "watch", "app.do('watch')"))
            if session.status.hold or session.idle_since:
                hints.append(hint("report", "answer" if session.status.hold else "reply"))
            hints.append(hint("attach", "attach"))
        return spaced([*hints, hint("quit", "quit")])
