"""Encodes mouse events the way the agent asked for them."""

from __future__ import annotations

from supervisor.terminal.ghostty.emulator import CELL_PIXELS, Emulator
from supervisor.terminal.ghostty.library import ffi, lib, owned, sized
from supervisor.terminal.tokens import Mouse

_BUTTONS = {0: 1, 1: 3, 2: 2, 64: 4, 65: 5, 66: 6, 67: 7, 128: 8, 129: 9}
_MODIFIERS = {4: 1, 8: 4, 16: 2}
"""Shift, Alt and Ctrl. Both tables go from xterm's numbers to Ghostty's."""


def encode_mouse(emulator: Emulator, mouse: Mouse) -> bytes:
    """Empty if the agent did not ask for this kind of event."""
    encoder = owned("GhosttyMouseEncoder", lib.ghostty_mouse_encoder_new, lib.ghostty_mouse_encoder_free)
    lib.ghostty_mouse_encoder_setopt_from_terminal(encoder, emulator.handle)
    size = sized("GhosttyMouseEncoderSize")
    size.cell_width, size.cell_height = CELL_PIXELS
    size.screen_width, size.screen_height = emulator.size[0] * size.cell_width, emulator.size[1] * size.cell_height
    lib.ghostty_mouse_encoder_setopt(encoder, lib.GHOSTTY_MOUSE_ENCODER_OPT_SIZE, size)
    buffer, length = ffi.new("char[64]"), ffi.new("size_t*")
    failed = lib.ghostty_mouse_encoder_encode(encoder, _event(mouse), buffer, len(buffer), length)
    return b"" if failed else bytes(ffi.buffer(buffer, length[0]))


def _event(mouse: Mouse) -> object:
    event = owned("GhosttyMouseEvent", lib.ghostty_mouse_event_new, lib.ghostty_mouse_event_free)
    pressed = lib.GHOSTTY_MOUSE_ACTION_RELEASE if mouse.released else lib.GHOSTTY_MOUSE_ACTION_PRESS
    lib.ghostty_mouse_event_set_action(event, lib.GHOSTTY_MOUSE_ACTION_MOTION if mouse.moved else pressed)
    if mouse.button in _BUTTONS:
        lib.ghostty_mouse_event_set_button(event, _BUTTONS[mouse.button])
    lib.ghostty_mouse_event_set_mods(event, sum(ours for bit, ours in _MODIFIERS.items() if mouse.code & bit))
    lib.ghostty_mouse_event_set_position(event, [(mouse.x + 0.5) * CELL_PIXELS[0], (mouse.y + 0.5) * CELL_PIXELS[1]])
    return event
