"""Holds the menu, and the dialogs that it opens: the feed, the themes, the details and the help."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import cast

from textual.timer import Timer
from textual.widget import Widget

from supervisor.errors import UserError
from supervisor.ui.context import NEVER_FOR, Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.feed import entry_line, evidence
from supervisor.ui.drawing.sidebar import details
from supervisor.ui.drawing.text import Rows, hanging, label, muted, paragraphs, rule, styled, symbol_of
from supervisor.ui.keys import Keymap, Place
from supervisor.ui.sizes import BAR_ROWS
from supervisor.ui.themes import Colours, load_theme, theme_files
from supervisor.ui.widgets import Chooser, Page, Panel, apply_theme
from supervisor.view.feed import folded
from supervisor.view.marks import TONE_MARKS
from supervisor.view.snapshot import FeedEntry, FileDiff, RewindableView, Role

TALLEST = 34

FEWEST_ROWS = 3
RESTING_SECONDS = 0.1
"""An entry's diff is read once the cursor has rested on it."""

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


class Menu(Dialog):
    """Lists the one-key actions."""

    DEFAULT_CSS = "Menu { align: left bottom; #frame { padding: 0; } }"
    WIDEST = 34
    HEADING = "Menu"

    def __init__(self, context: Context, offers: Callable[[], dict[str, str]], run: Callable[[str], None]) -> None:
        super().__init__(context)
        self._offers = offers
        self._run = run
        self._chooser = Chooser("actions")

    def parts(self) -> Iterable[Widget]:
        yield self._chooser

    def draw(self) -> None:
        shown = self.context.keymap.shown
        rows = [styled(f"{shown(name):<6}", "bold $accent") + label for name, label in self._offers().items()]
        self._chooser.show_within(rows, self.inner_height)

    def take_key(self, key: str) -> bool:
        keymap = self.context.keymap
        chosen = next((name for name in self._offers() if keymap.key(name) == key), None)
        if chosen or key == keymap.key("menu"):
            self._choose(chosen)
            return True
        return super().take_key(key)

    def on_chooser_chosen(self) -> None:
        self._choose(dict(enumerate(self._offers())).get(self._chooser.cursor))

    def _choose(self, name: str | None) -> None:
        self.close()
        if name:
            self._run(name)


class FeedDialog(Dialog):
    """Shows the progress feed, folded or with every turn, and the evidence of the line under the cursor."""

    DEFAULT_CSS = "FeedDialog #rule { height: 1; }"
    WIDEST = 140
    HEADING = "Progress"
    HINT = "↑↓ choose · Tab folds or unfolds · PgUp PgDn scroll · Esc closes"

    def __init__(self, context: Context, number: int | None) -> None:
        """Opens at the entry with this number, or else at the newest. It unfolds to show a routine one."""
        super().__init__(context)
        # The list holds still while it is read.
        self._feed = context.snapshot.feed
        self._entries: Sequence[FeedEntry] = ()
        self._list = Chooser("entries")
        self._rule = Panel("rule")
        self._evidence = Page("evidence")
        self._evidence.can_focus = False
        self._reading: Timer | None = None
        self._drawn_for: tuple[int, int] | None = None
        self._is_folded = not any(entry.is_routine for entry in self._feed if entry.number == number)
        self._list_entries(number)

    def parts(self) -> Iterable[Widget]:
        return self._list, self._rule, self._evidence

    def draw(self) -> None:
        width, height = self.inner_width, min(TALLEST, self.inner_height - 2)
        if self._drawn_for != (width, height):
            self._drawn_for = (width, height)
            list_rows = min(max(1, len(self._entries)), height * 2 // 5)
            self._list.show_within([entry_line(entry, width - 2) for entry in self._entries], list_rows)
            self._rule.show([rule("Evidence", width)])
            self._evidence.styles.height = max(1, height - list_rows - 1)
            self.on_chooser_moved()

    def take_key(self, key: str) -> bool:
        if key == "tab" and self._entries:
            self._is_folded = not self._is_folded
            self._list_entries(self._entries[self._list.cursor].number)
            self.redraw()
            self._list.call_after_refresh(self._list.reveal_cursor)
            return True
        return self._evidence.turn_page(key) or super().take_key(key)

    def _list_entries(self, number: int | None) -> None:
        """Puts the cursor on the line with this number, or else on the nearest. With no number it is on the last."""
        self._entries = list(folded(self._feed))[::-1] if self._is_folded else self._feed
        distances = [abs(entry.number - number) for entry in self._entries] if number else []
        self._list.cursor = distances.index(min(distances)) if distances else max(0, len(self._entries) - 1)
        self._drawn_for = None

    def on_chooser_moved(self) -> None:
        entry = self._entries[self._list.cursor] if self._entries else None
        if self._reading:
            self._reading.stop()
        self.workers.cancel_node(self)
        if entry:
            self._show_evidence(entry)
        else:
            self._evidence.show([muted("Nothing yet.")])
        self._evidence.scroll_home(animate=False)
        if entry and entry.calls and self.context.snapshot.undo_is_on:
            self._reading = self.set_timer(RESTING_SECONDS, partial(self._read_diff, entry))

    def _read_diff(self, entry: FeedEntry) -> None:
        self.run_worker(self._add_diff(entry))

    async def _add_diff(self, entry: FeedEntry) -> None:
        with self.context.surviving("reading the changes"):
            self._show_evidence(entry, (await cast(RewindableView, self.context.view).changes(entry.calls)).files)

    def _show_evidence(self, entry: FeedEntry, files: Sequence[FileDiff] = ()) -> None:
        self._evidence.show(self.context.guarded("evidence", lambda: evidence(entry, self.inner_width - 1, files)))


class ThemeDialog(Dialog):
    """Picks a theme, showing each one as the cursor reaches it."""

    WIDEST = 60
    HEADING = "Theme"
    HINT = "Enter keeps · Esc goes back"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._themes = {name: self._load(name) for name in theme_files(context.theme_folder)}
        self._names = list(self._themes)
        self._chooser, self._note = Chooser("themes"), Page("note")
        self._chooser.cursor = self._names.index(context.theme) if context.theme in self._names else 0
        self._note.can_focus = False
        self._theme_before = self.app.theme

    def parts(self) -> Iterable[Widget]:
        return self._chooser, self._note

    def draw(self) -> None:
        rows = [
            label(name, 15).truncate(16, pad=True) + label(_description(theme), self.inner_width, "$muted")
            for name, theme in self._themes.items()
        ]
        self._chooser.show_within(rows, self.inner_height - 5)
        theme = self._themes[self._names[self._chooser.cursor]]
        problem = hanging(styled(" ▲ ", "$warning"), str(theme), self.inner_width - 1) if isinstance(theme, str) else []
        self._note.show_within([muted(""), *(problem or [muted(" For this session. --theme NAME starts with it.")])], 7)

    def take_key(self, key: str) -> bool:
        if key == "escape":
            self.app.theme = self._theme_before
        return super().take_key(key)

    def on_chooser_moved(self) -> None:
        name = self._names[self._chooser.cursor]
        if isinstance(theme := self._themes[name], Colours):
            apply_theme(self.app, name, theme)
        self.redraw()

    def on_chooser_chosen(self) -> None:
        name = self._names[self._chooser.cursor]
        if isinstance(self._themes[name], Colours):
            self.context.theme = name
            self.close()

    def _load(self, name: str) -> Colours | str:
        """Gives the theme, or what is wrong with its file."""
        try:
            return load_theme(name, self.context.theme_folder)
        except UserError as error:
            return str(error)


def _description(theme: Colours | str) -> str:
    return theme.description if isinstance(theme, Colours) else "cannot be read"


class ReadingDialog(Dialog):
    """Shows rows that are only read and scrolled."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._page = Page("page")

    def rows(self, width: int) -> Rows:
        raise NotImplementedError

    def parts(self) -> Iterable[Widget]:
        yield self._page

    def draw(self) -> None:
        self._page.show_within(self.rows(self.inner_width - 1), max(self.inner_height - BAR_ROWS, FEWEST_ROWS))


class HelpDialog(ReadingDialog):
    HEADING = "Help"
    HINT = "↑↓ scroll · Esc closes"

    def rows(self, width: int) -> Rows:
        role = self.context.view.role
        return help_page(role, self.context.keymap, NEVER_FOR[role], width)


class DetailsDialog(ReadingDialog):
    HEADING = "Details"
    WIDEST = 72

    def rows(self, width: int) -> Rows:
        return details(self.context.snapshot, time.time(), width)


def help_page(role: Role, keymap: Keymap, unavailable: frozenset[str], width: int) -> Rows:
    sections = [_keys(role, place, keymap, unavailable, width) for place in PLACES[role]]
    legend = [symbol_of(mark).pad_right(5) + mark.words for mark in TONE_MARKS.values()]
    return paragraphs([*sections, [styled("In the progress feed", "bold"), *legend]])


def _keys(role: Role, place: Place, keymap: Keymap, unavailable: frozenset[str], width: int) -> Rows:
    actions = [action for action in keymap.in_places(place) if action.id not in unavailable]
    entries = [(keymap.shown(action.id), action.label, action.tooltip) for action in actions]
    rows = [styled("With or without the menu" if place is Place.MENU and role is not Role.OWNER else place, "bold")]
    for key, name, tooltip in [*(FIELD_KEYS if place is Place.REPORT else ()), *entries]:
        lead = styled(f"{key:<6}", "bold $accent") + f"{name:<26}"
        rows += hanging(lead, tooltip, width, "$muted") if width >= 50 else [lead]
    return rows
