"""The report's buttons: one row high, each with its key."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from supervisor.ui.keys import Action, Keymap

BUTTON_COLUMNS = 25
"""The longest label with its key and a space on each side."""


class Button(Widget, can_focus=True):
    DEFAULT_CSS = "Button { height: 1; pointer: pointer; text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,space", "press")]
    FOCUS_ON_CLICK = False

    class Pressed(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    def __init__(self, action: Action, key: str) -> None:
        super().__init__(id=action.id)
        self._action = action
        self._key = key

    def render(self) -> Content:
        if self.has_focus:
            return Content.styled(f" {self._key} {self._action.label} ", "bold reverse $accent")
        return Content.assemble(" ", (self._key, "bold $accent"), " ", self._action.label)

    def action_press(self) -> None:
        self.post_message(self.Pressed(self._action.id))

    def on_click(self) -> None:
        self.action_press()


class Buttons(Widget):
    DEFAULT_CSS = "Buttons { layout: grid; grid-rows: 1; height: 1; }"

    def __init__(self, keymap: Keymap, actions: Sequence[Action]) -> None:
        self._buttons = [Button(action, keymap.shown(action.id)) for action in actions]
        super().__init__(*self._buttons)

    def offer(self, names: Sequence[str], width: int) -> int:
        """Shows only these, and gives the rows that they take."""
        for button in self._buttons:
            button.display = button.id in names
        columns = max(1, min(3, width // BUTTON_COLUMNS))
        rows = -(-len(names) // columns)
        self.styles.grid_size_columns = columns
        self.styles.height = rows
        return rows
