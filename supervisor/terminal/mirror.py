"""Keeps the user's terminal in the modes that the agent, or a dialog, needs."""

from __future__ import annotations

from typing import NamedTuple

from supervisor.terminal import notices
from supervisor.terminal.outer import OuterTerminal
from supervisor.terminal.terminal import Terminal


class Modes(NamedTuple):
    kitty_flags: int = 0
    modify_other_keys: int = 0
    application_cursor: bool = False
    application_keypad: bool = False
    cursor_shape: int = 0
    colour_scheme_reports: bool = False

    @classmethod
    def of(cls, terminal: Terminal) -> Modes:
        emulator, relay = terminal.emulator, terminal.relay
        keys = emulator.kitty_flags, relay.modify_other_keys, emulator.mode(1), emulator.mode(66)
        return cls(*keys, relay.cursor_shape, emulator.mode(2031))

    def for_dialog(self) -> Modes:
        """Kitty's first level only: Esc is unmistakable, and text still arrives as text."""
        return Modes(kitty_flags=1, cursor_shape=self.cursor_shape, colour_scheme_reports=self.colour_scheme_reports)


class Mirror:
    """Each method gives the sequence that makes a change, and has the outer terminal undo it when we leave."""

    def __init__(self, outer: OuterTerminal) -> None:
        self._outer = outer
        self._modes = Modes()
        self._title = ""
        self._has_kitty_entry = False

    def modes(self, wanted: Modes) -> str:
        if not self._outer.traits.kitty_keys and wanted.kitty_flags:
            wanted = wanted._replace(kitty_flags=0)
        if wanted == self._modes:
            return ""
        changes = zip(Modes._fields, self._modes, wanted, strict=True)
        self._modes = wanted
        return "".join(self._change(name, new) for name, old, new in changes if old != new)

    def title(self, wanted: str) -> str:
        if wanted == self._title:
            return ""
        self._title = wanted
        # With none to show, the user's own comes back from the stack, and is saved again.
        return notices.title(wanted) + ("" if wanted else "\x1b[23;0t\x1b[22;0t")

    def _change(self, name: str, value: int) -> str:
        if name == "kitty_flags":
            self._outer.undo_later("\x1b[<u")
            sequence = f"\x1b[={value};1u" if self._has_kitty_entry else f"\x1b[>{value}u"
            self._has_kitty_entry = True
            return sequence
        self._outer.undo_later(_sequence(name, 0))
        return _sequence(name, value)


def _sequence(name: str, value: int) -> str:
    switch = "h" if value else "l"
    return {
        "modify_other_keys": f"\x1b[>4;{value}m" if value else "\x1b[>4m",
        "application_cursor": f"\x1b[?1{switch}",
        "application_keypad": "\x1b=" if value else "\x1b>",
        "cursor_shape": f"\x1b[{value} q",
        "colour_scheme_reports": f"\x1b[?2031{switch}",
    }[name]
