"""The emulator's state: bytes in; modes, the cursor and answers to queries out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from supervisor.terminal.ghostty.library import check, ffi, filled, lib, owned, sized
from supervisor.terminal.outer import Traits
from supervisor.terminal.tokens import Mouse

SCROLLBACK_LINES = 10_000
CELL_PIXELS = (8, 16)
_SYNCHRONISED_OUTPUT, _GRAPHEME_WIDTHS = 2026, 2027

_LIMITS = {
    # Old lines go a page at a time, so the limit leaves room for a page more than we promise.
    "SCROLLBACK_MAX_LINES": SCROLLBACK_LINES + 1_000,
    "SCROLLBACK_MAX_BYTES": 64 << 20,
    "KITTY_IMAGE_STORAGE_LIMIT": 0,
    "APC_MAX_BYTES": 4096,
    "CONTINUATION_MAX_BYTES": 1 << 16,
}

_BUTTONS = {0: 1, 1: 3, 2: 2, 64: 4, 65: 5, 66: 6, 67: 7, 128: 8, 129: 9}
_MODIFIERS = {4: 1, 8: 4, 16: 2}
"""Shift, Alt and Ctrl. Both tables go from xterm's numbers to Ghostty's."""


class Emulator:
    """One libghostty terminal: output goes in, and its screen, modes and replies come out."""

    def __init__(self, size: tuple[int, int], on_reply: Callable[[bytes], None], handle: Any = None) -> None:
        self.handle = handle or owned("GhosttyTerminal", lib.ghostty_terminal_new, lib.ghostty_terminal_free, *size)
        self.size = size
        self.bells = 0
        self.title = ""
        self._dark: bool | None = None
        self._callbacks: list[Any] = []
        self._mode = ffi.new("GhosttyTerminalModeConfig*")
        self._number = ffi.new("uint64_t*")
        for name, limit in _LIMITS.items():
            self.set(name, ffi.new("size_t*", limit))
        self.set("MODE_DEFAULT", ffi.new("GhosttyTerminalModeConfig*", [_GRAPHEME_WIDTHS, True]))
        self._listen("WRITE_PTY", "WritePty", lambda data, length: on_reply(bytes(ffi.buffer(data, length))))
        self._listen("BELL", "Bell", self._count_bell)
        self._listen("TITLE_CHANGED", "TitleChanged", self._read_title)
        self._listen("SIZE", "Size", self._report_size)
        self._listen("COLOR_SCHEME", "ColorScheme", self._report_scheme)

    def feed(self, data: bytes) -> None:
        lib.ghostty_terminal_vt_write(self.handle, data, len(data))

    def resize(self, size: tuple[int, int]) -> None:
        self.size = size
        check(lib.ghostty_terminal_resize(self.handle, *size, *CELL_PIXELS))

    def use_colours(self, traits: Traits) -> None:
        self._dark = traits.is_dark
        for name, colour in (("COLOR_FOREGROUND", traits.foreground), ("COLOR_BACKGROUND", traits.background)):
            if colour is not None:
                self.set(name, ffi.new("GhosttyColorRgb*", colour))
        palette = ffi.new("GhosttyColorRgb[256]")
        lib.ghostty_color_palette_default(palette)
        for index, colour in traits.palette.items():
            palette[index] = colour
        self.set("COLOR_PALETTE", palette)

    def mode(self, number: int) -> bool:
        """Whether a DEC private mode is set; one that the emulator does not know is not."""
        self._mode.mode = number
        failed = lib.ghostty_terminal_get(self.handle, lib.GHOSTTY_TERMINAL_DATA_MODE, self._mode)
        return not failed and bool(self._mode.value)

    def is_mid_frame(self) -> bool:
        return self.mode(_SYNCHRONISED_OUTPUT)

    def end_frame(self) -> None:
        self.set("MODE", ffi.new("GhosttyTerminalModeConfig*", [_SYNCHRONISED_OUTPUT, False]))

    @property
    def cursor(self) -> tuple[int, int]:
        return self._get(lib.GHOSTTY_TERMINAL_DATA_CURSOR_X), self._get(lib.GHOSTTY_TERMINAL_DATA_CURSOR_Y)

    @property
    def alternate_screen(self) -> bool:
        return bool(self._get(lib.GHOSTTY_TERMINAL_DATA_ACTIVE_SCREEN))

    @property
    def kitty_flags(self) -> int:
        return self._get(lib.GHOSTTY_TERMINAL_DATA_KITTY_KEYBOARD_FLAGS)

    @property
    def tracks_mouse(self) -> bool:
        return bool(self._get(lib.GHOSTTY_TERMINAL_DATA_MOUSE_TRACKING))

    @property
    def scrollback_rows(self) -> int:
        return self._get(lib.GHOSTTY_TERMINAL_DATA_SCROLLBACK_ROWS)

    def unfinished_sequence(self) -> bytes:
        """The bytes of the sequence or character that the parser is in the middle of."""
        return filled(lib.ghostty_terminal_continuation_buf, self.handle)

    def copy(self) -> Emulator:
        """An independent emulator in the same state, whose replies go nowhere."""
        snapshot = filled(lib.ghostty_snapshot_encode_buf, self.handle)
        create = lib.ghostty_snapshot_decoder_new_buf
        free = lib.ghostty_snapshot_decoder_free
        decoder = owned("GhosttySnapshotDecoder", create, free, snapshot, len(snapshot))
        out = ffi.new("GhosttyTerminal*")
        check(lib.ghostty_snapshot_decoder_decode(decoder, out))
        return Emulator(self.size, lambda _: None, ffi.gc(out[0], lib.ghostty_terminal_free))

    def set(self, option: str, value: Any) -> None:
        check(lib.ghostty_terminal_set(self.handle, getattr(lib, f"GHOSTTY_TERMINAL_OPT_{option}"), value))

    def _get(self, what: int) -> int:
        self._number[0] = 0  # Narrower values fill only its low bytes.
        lib.ghostty_terminal_get(self.handle, what, self._number)
        return int(self._number[0])

    def _listen(self, option: str, kind: str, listener: Callable[..., object]) -> None:
        callback = ffi.callback(f"GhosttyTerminal{kind}Fn", lambda _terminal, _context, *rest: listener(*rest))
        self._callbacks.append(callback)
        self.set(option, callback)

    def _count_bell(self) -> None:
        self.bells += 1

    def _read_title(self) -> None:
        title = ffi.new("GhosttyString*")
        lib.ghostty_terminal_get(self.handle, lib.GHOSTTY_TERMINAL_DATA_TITLE, title)
        self.title = bytes(ffi.buffer(title.ptr, title.len)).decode(errors="replace") if title.len else ""

    def _report_size(self, report: Any) -> bool:
        report.columns, report.rows = self.size
        report.cell_width, report.cell_height = CELL_PIXELS
        return True

    def _report_scheme(self, scheme: Any) -> bool:
        scheme[0] = lib.GHOSTTY_COLOR_SCHEME_DARK if self._dark else lib.GHOSTTY_COLOR_SCHEME_LIGHT
        return self._dark is not None


def encode_mouse(emulator: Emulator, mouse: Mouse) -> bytes:
    """Empty if the agent did not ask for this kind of event."""
    encoder = owned("GhosttyMouseEncoder", lib.ghostty_mouse_encoder_new, lib.ghostty_mouse_encoder_free)
    lib.ghostty_mouse_encoder_setopt_from_terminal(encoder, emulator.handle)
    size = sized("GhosttyMouseEncoderSize")
    size.cell_width, size.cell_height = CELL_PIXELS
    size.screen_width = emulator.size[0] * size.cell_width
    size.screen_height = emulator.size[1] * size.cell_height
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
