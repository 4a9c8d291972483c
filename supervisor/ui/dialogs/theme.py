"""Picks a theme, showing each one as the cursor reaches it."""

from collections.abc import Iterable

from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.text import hanging, label, muted, styled
from supervisor.ui.styling import apply_theme
from supervisor.ui.themes import Colours, load_theme, theme_files
from supervisor.ui.widgets import Chooser, Page


class ThemeDialog(Dialog):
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
        """The theme, or what is wrong with its file."""
        try:
            return load_theme(name, self.context.theme_folder)
        except ValueError as error:
            return str(error)


def _description(theme: Colours | str) -> str:
    return theme.description if isinstance(theme, Colours) else "cannot be read"
