"""The small menu of one-key actions."""

from collections.abc import Callable, Iterable

from textual.widget import Widget

from supervisor.ui.context import Context
from supervisor.ui.dialogs.dialog import Dialog
from supervisor.ui.drawing.text import styled
from supervisor.ui.widgets import Chooser


class Menu(Dialog):
    DEFAULT_CSS = "Menu { align: left bottom; #frame { padding: 0; } }"
    WIDEST = 32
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
