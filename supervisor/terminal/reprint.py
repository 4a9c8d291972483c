"""The emulator's contents as output for another terminal."""

from __future__ import annotations

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.grid import drawing_state, wraps
from supervisor.terminal.ghostty.viewport import Viewport
from supervisor.terminal.rows import flowing, plain_text

_ABANDON_SEQUENCE, _RESET = b"\x18", b"\x1bc"
_SHOW_MAIN, _SHOW_ALTERNATE = b"\x1b[?47l", b"\x1b[?47h"


def redraw(emulator: Emulator, viewport: Viewport) -> bytes:
    modes, cursor = drawing_state(emulator)
    rows = "".join(f"\x1b[{y};1H{row}" for y, row in enumerate(viewport.live_rows(), 1)).encode(errors="replace")
    screen = b"\x1b[?1049h" if emulator.alternate_screen else b""
    # Rows are drawn before the modes that would bend them; switching screens again would erase them.
    modes = modes.replace(b"\x1b[?1049h", b"")
    return _ABANDON_SEQUENCE + _RESET + screen + rows + modes + cursor + emulator.unfinished_sequence()


def last_words(emulator: Emulator, viewport: Viewport) -> str:
    """Everything on the main screen and in its scrollback, then the alternate screen if the agent died on it."""
    words = _printed(emulator, viewport)
    if emulator.alternate_screen:
        emulator.feed(_ABANDON_SEQUENCE + _SHOW_MAIN)
        words = _printed(emulator, viewport) + words
        emulator.feed(_SHOW_ALTERNATE)
    return words


def _printed(emulator: Emulator, viewport: Viewport) -> str:
    rows = viewport.all_rows()
    while rows and not plain_text(rows[-1]):
        rows.pop()
    last = len(rows) - 1
    return "".join(flowing(row) + ("" if y < last and wraps(emulator, y) else "\n") for y, row in enumerate(rows))
