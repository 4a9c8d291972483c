"""The emulator's contents as output for another terminal."""

from contextlib import suppress

from supervisor.terminal.ghostty.emulator import Emulator
from supervisor.terminal.ghostty.grid import drawing_state, wraps
from supervisor.terminal.ghostty.library import EmulatorError
from supervisor.terminal.ghostty.viewport import Viewport
from supervisor.terminal.rows import flowing, plain_text

_ABANDON_SEQUENCE, _RESET = b"\x18", b"\x1bc"
_ENTER_ALTERNATE, _LEAVE_ALTERNATE = b"\x1b[?1049h", b"\x1b[?1049l"
_PLAIN_DRAWING = b"\x1b[0m\x1b]8;;\x1b\\\x1b(B\x0f\x1b[4l\x1b[?6l\x1b[r"


def redraw(emulator: Emulator, viewport: Viewport) -> bytes:
    beneath = b""
    if emulator.alternate_screen:
        main = _main_screen(emulator)
        beneath = (_drawn(main, Viewport(main)) if main else b"") + _ENTER_ALTERNATE + _PLAIN_DRAWING
    return _ABANDON_SEQUENCE + _RESET + beneath + _drawn(emulator, viewport) + emulator.unfinished_sequence()


def last_words(emulator: Emulator, viewport: Viewport) -> str:
    """Everything on the main screen and in its scrollback, then the alternate screen if the agent died on it."""
    main = _main_screen(emulator) if emulator.alternate_screen else None
    return (_printed(main, Viewport(main)) if main else "") + _printed(emulator, viewport)


def _main_screen(emulator: Emulator) -> Emulator | None:
    """What lies beneath the alternate screen. No copy can be made in the middle of a very long sequence."""
    with suppress(EmulatorError):
        main = emulator.copy()
        main.feed(_ABANDON_SEQUENCE + _LEAVE_ALTERNATE)
        return main
    return None


def _drawn(emulator: Emulator, viewport: Viewport) -> bytes:
    """The rows come before the modes that would bend them."""
    modes, cursor = drawing_state(emulator)
    rows = "".join(f"\x1b[{y};1H{row}" for y, row in enumerate(viewport.live_rows(), 1))
    return rows.encode(errors="replace") + modes.replace(_ENTER_ALTERNATE, b"") + cursor


def _printed(emulator: Emulator, viewport: Viewport) -> str:
    rows = viewport.all_rows()
    while rows and not plain_text(rows[-1]):
        rows.pop()
    last = len(rows) - 1
    return "".join(flowing(row) + ("" if y < last and wraps(emulator, y) else "\n") for y, row in enumerate(rows))
