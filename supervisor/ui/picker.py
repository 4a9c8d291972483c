"""A live list of sessions to pick one from."""

import asyncio
from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from supervisor.session.view import Snapshot, State
from supervisor.ui.drawing.bars import short_path, state_label
from supervisor.ui.drawing.sidebar import figure, since_progress
from supervisor.ui.drawing.text import BLANK, Rows, key_hint, label, muted, spaced, styled
from supervisor.ui.keys import Keymap
from supervisor.ui.options import UiOptions
from supervisor.ui.themes import load_theme
from supervisor.ui.widgets import Chooser, Panel, apply_theme

POLL_SECONDS = 1.0

TITLES = ("State", "Id", "Agent", "No progress", "Same failure")


class Picker(App[str], inherit_bindings=False):
    """Lists the live sessions, and exits with the id of the one that is chosen."""

    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "quit")]
    CSS = """
    Panel, Chooser { background: $background; color: $foreground; }
    #header { height: 3; padding: 0 1; }
    #footer { height: 1; padding: 0 1; }
    Chooser { height: 1fr; }
    """

    def __init__(self, list_sessions: Callable[[], Sequence[Snapshot]], options: UiOptions) -> None:
        super().__init__(ansi_color=True)
        self.animation_level = "none"
        self._list_sessions = list_sessions
        self._keys = Keymap(options.keys)
        self._sessions: list[Snapshot] = []
        self._problem = ""
        self._header = Panel("header")
        self._chooser = Chooser("sessions")
        self._footer = Panel("footer")
        self.bind(self._keys.key("quit"), "quit")
        apply_theme(self, options.theme, load_theme(options.theme, options.theme_folder))

    def compose(self) -> ComposeResult:
        yield from (self._header, self._chooser, self._footer)

    async def on_mount(self) -> None:
        leave = key_hint(self._keys.shown("quit"), "quit", "app.quit")
        self._footer.show([spaced([key_hint("↑↓", "choose"), key_hint("Enter", "watch"), leave])])
        await self._poll()
        self.run_worker(self._keep_polling())

    def on_resize(self) -> None:
        self.call_later(self._redraw)

    def on_chooser_chosen(self) -> None:
        self.exit(self._sessions[self._chooser.cursor].id)

    async def _keep_polling(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self._poll()

    async def _poll(self) -> None:
        try:
            # In a thread: one session that is slow to answer must not freeze the list.
            found = await asyncio.to_thread(self._list_sessions)
            self._problem = ""
        except OSError as error:
            found = self._sessions
            self._problem = f"▲ Cannot list the sessions: {error}"
        under_cursor = self._sessions[self._chooser.cursor].id if self._sessions else None
        self._sessions = sorted(found, key=lambda session: (session.state is not State.HELD, -session.started_at))
        self._redraw()
        ids = [session.id for session in self._sessions]
        if (cursor := ids.index(under_cursor) if under_cursor in ids else 0) != self._chooser.cursor:
            self._chooser.move_to(cursor)

    def _redraw(self) -> None:
        width = self.size.width - 2
        titles, *rows = session_table(self._sessions, width)
        title = spaced([styled("Sessions", "bold"), label(self._problem, width, "$warning")])
        self._header.show([title, BLANK, titles if rows else muted("No session is live. One that starts shows here.")])
        self._chooser.show(rows)


def session_table(sessions: Sequence[Snapshot], width: int) -> Rows:
    """A row of titles, then a row a session."""
    table = [[muted(title) for title in TITLES], *map(_cells, sessions)]
    widths = [max(cell.cell_length for cell in column) for column in zip(*table, strict=True)]
    room = width - sum(widths) - 2 * len(widths)
    folders = [muted("Folder"), *(Content(short_path(session.cwd, room)) for session in sessions)]
    return [
        spaced([*(cell.truncate(columns, pad=True) for cell, columns in zip(cells, widths, strict=True)), folder], 2)
        for cells, folder in zip(table, folders, strict=True)
    ]


def _cells(session: Snapshot) -> list[Content]:
    status = session.status
    return [
        state_label(session.state),
        label(session.id, 24),
        label(session.agent, 14),
        since_progress(status),
        figure(status.same_failure),
    ]
