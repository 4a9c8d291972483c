"""The way out to the user's terminal while our screen is up: frames, modes and the title."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from supervisor.terminal.link import WriteQueue
from supervisor.terminal.outer import OuterTerminal
from supervisor.terminal.passthrough import title_sequence
from supervisor.terminal.terminal import Terminal

Point = tuple[int, int]
_SHOW_CURSOR, _HIDE_CURSOR = "\x1b[?25h", "\x1b[?25l"
_MAX_BACKLOG = 16 << 20
"""A terminal this far behind gets no more bells, notifications or clipboard writes."""


class Modes(NamedTuple):
    """The terminal modes that change what keys send and how the cursor looks."""

    kitty_flags: int = 0
    modify_other_keys: int = 0
    application_cursor: bool = False
    application_keypad: bool = False
    cursor_shape: int = 0
    colour_scheme_reports: bool = False

    @classmethod
    def of(cls, terminal: Terminal) -> Modes:
        emulator, passthrough = terminal.emulator, terminal.passthrough
        keys = emulator.kitty_flags, passthrough.modify_other_keys, emulator.mode(1), emulator.mode(66)
        return cls(*keys, passthrough.cursor_shape, emulator.mode(2031))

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
        return title_sequence(wanted) + ("" if wanted else "\x1b[23;0t\x1b[22;0t")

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


class Display:
    """A slow link never blocks the loop: `is_behind` says to skip frames, and `on_caught_up` to draw again."""

    def __init__(self, outer: OuterTerminal, on_caught_up: Callable[[], None]) -> None:
        self._outer = outer
        self.on_caught_up = on_caught_up
        self._outbox = WriteQueue(outer.output, lambda: self.on_caught_up())
        self._cursor_shown = False
        self.mirror = Mirror(outer)
        outer.enter_screen()
        self._outbox.write(outer.take_unwritten())
        outer.queue = self._pass_on

    @property
    def is_behind(self) -> bool:
        return bool(self._outbox.backlog)

    def write(self, text: str) -> None:
        if text:
            self._outbox.write(text.encode(errors="replace"))

    def draw(self, text: str, cursor: Point | None, *, is_small: bool = False) -> None:
        """Draws a frame and leaves the real cursor at `cursor`, or hidden, with no flicker in between."""
        synchronised = not is_small and self._outer.traits.synchronised_output
        if self._cursor_shown and (cursor is None or not (is_small or synchronised)):
            text, self._cursor_shown = _HIDE_CURSOR + text, False
        if cursor is not None:
            text += f"\x1b[{cursor[1] + 1};{cursor[0] + 1}H{'' if self._cursor_shown else _SHOW_CURSOR}"
            self._cursor_shown = True
        self.write(f"\x1b[?2026h{text}\x1b[?2026l" if synchronised else text)

    def close(self) -> None:
        self._outer.queue = None
        self._outer.write(self._outbox.close())
        self._outer.leave_screen()

    def _pass_on(self, sequence: bytes) -> None:
        if len(self._outbox.backlog) < _MAX_BACKLOG:
            self._outbox.write(sequence)
