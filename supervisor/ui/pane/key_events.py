"""Between the bytes of a key and Textual's name for it."""

from functools import lru_cache

from textual import events
from textual.keys import key_to_character

from supervisor.terminal.tokens import PAGE_DOWN, PAGE_UP, is_press, parse_chord
from supervisor.ui.pane.textual_private import parse_key

_SAME_KEY = {"ctrl+@": "ctrl+space", "ctrl+at": "ctrl+space"}
_NAMED = {
    "enter": b"\r",
    "tab": b"\t",
    "shift+tab": b"\x1b[Z",
    "escape": b"\x1b",
    "backspace": b"\x7f",
    "delete": b"\x1b[3~",
    "up": b"\x1b[A",
    "down": b"\x1b[B",
    "right": b"\x1b[C",
    "left": b"\x1b[D",
    "home": b"\x1b[H",
    "end": b"\x1b[F",
    "pageup": PAGE_UP,
    "pagedown": PAGE_DOWN,
    "ctrl+space": b"\0",
}


def key_events(data: bytes) -> list[events.Key]:
    """Empty for a key going up, or one that Textual has no name for."""
    if not is_press(data):
        return []
    chord = parse_chord(data)
    sequence = chord.as_typed() if chord else data.decode(errors="replace")
    if found := parse_key(sequence):
        return [event.copy() for event in found if event.key != "<ignore>" and _is_text(event.character)]
    return _with_alt(sequence)


@lru_cache(maxsize=256)
def is_key(data: bytes, name: str) -> bool:
    # Textual reads ESC b as ctrl+left, so the Alt reading is tried as well.
    readings = key_events(data) + _with_alt(data.decode(errors="replace"))
    return any(_canonical(event.key) == _canonical(name) for event in readings)


def key_bytes(name: str, character: str | None = None) -> bytes:
    """A legacy encoding, for keys that reach the pane with no bytes behind them."""
    if name in _NAMED:
        return _NAMED[name]
    if name.startswith("alt+"):
        return b"\x1b" + key_bytes(name.removeprefix("alt+"))
    if name.startswith("ctrl+"):
        base = key_to_character(name.removeprefix("ctrl+"))
        return bytes([ord(base) & 0x1F]) if base else b""
    return (character or key_to_character(name) or "").encode()


def _with_alt(sequence: str) -> list[events.Key]:
    if len(sequence) != 2 or sequence[0] != "\x1b":
        return []
    return [events.Key(f"alt+{event.key}", None) for event in parse_key(sequence[1])]


def _is_text(character: str | None) -> bool:
    """A kitty sequence can name half of a surrogate pair, which could never be written out again."""
    return not any("\ud800" <= letter <= "\udfff" for letter in character or "")


def _canonical(name: str) -> frozenset[str]:
    return frozenset(_SAME_KEY.get(name, name).split("+"))
