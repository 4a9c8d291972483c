"""Declares the keys, for the menu, the buttons, the help and rebinding. A hold's come from `view/actions.py`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from supervisor.core.verdicts import HoldKind
from supervisor.errors import UserError
from supervisor.view import actions


class Place(StrEnum):
    """Says where a key works."""

    ANYWHERE = "Anywhere"
    MENU = "In the menu"
    REPORT = "In the stuck report"
    LIBRARY = "In the library question"
    REPLAY = "In a replay"
    BOARD = "On the board"


@dataclass(frozen=True)
class KeyAction:
    """Describes one thing that a key does, with its default key and its wording."""

    id: str
    key: str
    label: str
    tooltip: str
    places: tuple[Place, ...]


_MENU = (Place.MENU,)
_BOTH = (Place.REPORT, Place.LIBRARY)
_REPLAY = (Place.REPLAY,)
_BOARD = (Place.BOARD,)

HOLD_PLACES = {HoldKind.STUCK: Place.REPORT, HoldKind.BUDGET: Place.REPORT, HoldKind.LIBRARY: Place.LIBRARY}
# A watcher, a replay and the board take the menu's keys without the menu, so their keys must all differ.
SHARED_PLACES = ((Place.MENU, Place.REPLAY, Place.BOARD), (Place.REPORT,), (Place.LIBRARY,))

SCREEN_ACTIONS = (
    KeyAction("menu", "ctrl+backslash", "Menu", "Open the menu; twice sends the key on", (Place.ANYWHERE,)),
    KeyAction("report", "r", "Show the report", "Bring back a report that is tucked away", _MENU),
    KeyAction("suggest", "s", "Suggest a direction", "Offer the owner an answer to the hold", _MENU),
    KeyAction("hold", "h", "Hold now", "Stop the agent until you give direction", _MENU),
    KeyAction("intern", "i", "Intern mode", "Turn it off or on; the other rules stay", _MENU),
    KeyAction("second_opinion", "o", "Second opinion", "Turn it on or off; this is remembered", _MENU),
    KeyAction("receipt", "e", "Receipt", "See what was changed and checked", _MENU),
    KeyAction("feed", "f", "Progress feed", "Read each entry with its evidence", _MENU),
    KeyAction("changes", "c", "Changes", "See the agent's diff, and rewind it", _MENU),
    KeyAction("details", "d", "Details", "Counters, tasks and warnings in full", _MENU),
    KeyAction("panels", "p", "Panels", "Hide or show them; this is remembered", _MENU),
    KeyAction("scroll_back", "pageup", "Scroll back", "Show the page of output before", _MENU),
    KeyAction("scroll_forward", "pagedown", "Scroll forward", "Show the page of output after", _MENU),
    KeyAction("theme", "t", "Theme", "Change the colours for this session", _MENU),
    KeyAction("help", "question_mark", "Help", "Show the keys and the symbols", _MENU),
    KeyAction("detach", "D", "Detach", "Return to the shell; the agent runs on", _MENU),
    KeyAction("quit", "q", "Quit", "End the agent; a watcher only leaves", _MENU),
    KeyAction("take_suggestion", "f5", "Take the suggestion", "Fill the field with a watcher's", _BOTH),
    KeyAction("more", "f2", "More", "Show the rest of the actions", _BOTH),
    KeyAction("previous_step", "left", "Previous step", "Go back one step", _REPLAY),
    KeyAction("next_step", "right", "Next step", "Go on one step", _REPLAY),
    KeyAction("previous_finding", "b", "Previous finding", "Jump back to a nudge, hold or question", _REPLAY),
    KeyAction("next_finding", "n", "Next finding", "Jump on to a nudge, hold or question", _REPLAY),
    KeyAction("first_step", "home", "First step", "Go to the start", _REPLAY),
    KeyAction("last_step", "end", "Last step", "Go to the end", _REPLAY),
    KeyAction("attach", "a", "Attach", "Take control of the selected session", _BOARD),
)

SYMBOLS = {
    "backslash": "\\",
    "right_square_bracket": "]",
    "left_square_bracket": "[",
    "circumflex_accent": "^",
    "underscore": "_",
    "question_mark": "?",
    "slash": "/",
    "comma": ",",
    "full_stop": ".",
    "minus": "-",
    "equals_sign": "=",
    "semicolon": ";",
}
NAMED_KEYS = {"pageup": "PgUp", "pagedown": "PgDn", "home": "Home", "end": "End", "left": "←", "right": "→"}

# ctrl+g, ctrl+backslash. Terminals send Ctrl+H, I, J and M as Backspace, Tab and Enter.
CONTROL_KEY = re.compile(r"ctrl\+(?:[a-gk-ln-z]|backslash|right_square_bracket|circumflex_accent|underscore)")
FUNCTION_KEY = re.compile("f(?:[1-9]|1[0-2])")  # f5
CHARACTER_KEY = re.compile("[a-zA-Z0-9]")  # x
CHORDS = "ctrl+ with a letter (not h, i, j or m) or with one of \\ ] ^ _"


class Keymap:
    """Gives each action its key. Raises UserError for a rebinding that cannot work.

    The user's binding beats a default: an action whose key the user gave to another goes without one.
    """

    def __init__(self, rebound: Mapping[str, str]) -> None:
        self.actions = {action.id: action for action in (*_hold_actions(), *SCREEN_ACTIONS)}
        self._keys = {name: action.key for name, action in self.actions.items()}
        for name, key in rebound.items():
            if name not in self.actions:
                known = ", ".join(sorted(self.actions))
                raise UserError(f"keys: there is no action {name!r}. The actions are: {known}.")
            self._keys[name] = _checked(self.actions[name], key)
        for places in SHARED_PLACES:
            self._settle_clashes([action.id for action in self.in_places(Place.ANYWHERE, *places)], rebound)
        if not self._keys["menu"]:
            raise UserError("keys: the menu's key is given to another action. Give menu another key.")

    def key(self, name: str) -> str:
        """Gives an action's key as Textual names it, or "" if it has none."""
        return self._keys[name]

    def shown(self, name: str) -> str:
        control, _, base = self._keys[name].rpartition("+")
        is_letter = len(base) == 1 and not control
        symbol = SYMBOLS.get(base) or NAMED_KEYS.get(base) or (base if is_letter else base.upper())
        return f"^{symbol}" if control else symbol

    def in_places(self, *places: Place) -> list[KeyAction]:
        return [action for action in self.actions.values() if set(action.places) & set(places)]

    def _settle_clashes(self, names: list[str], rebound: Mapping[str, str]) -> None:
        owners: dict[str, str] = {}
        for name in names:
            key = self._keys[name]
            if name in rebound and owners.setdefault(key, name) != name:
                raise UserError(f"keys: {owners[key]} and {name} both have {key}. Give one of them another key.")
        for name in names:
            if name not in rebound and self._keys[name] in owners:
                self._keys[name] = ""


def _hold_actions() -> list[KeyAction]:
    return [
        KeyAction(name, action.key, action.label, action.hint, tuple(HOLD_PLACES[kind] for kind in action.kinds))
        for name, action in actions.ACTIONS.items()
    ]


def _checked(action: KeyAction, written: str) -> str:
    key = _normalised(written)
    if Place.ANYWHERE in action.places:
        usable, allowed = _is_chord(key), f"{CHORDS}, or f1 to f12"
    elif action.places in (_MENU, _REPLAY, _BOARD):
        usable = _is_chord(key) or bool(CHARACTER_KEY.fullmatch(key)) or key in SYMBOLS or key in NAMED_KEYS
        allowed = (
            f"a letter, a digit, {', '.join(NAMED_KEYS)}, one of {' '.join(SYMBOLS.values())}, f1 to f12, or {CHORDS}"
        )
    else:
        usable = _is_chord(key)
        allowed = f"f1 to f12, or {CHORDS}, since other keys type into the field"
    if not usable:
        raise UserError(f"keys: {action.id} cannot be {written!r}. Use {allowed}.")
    return key


def _is_chord(key: str) -> bool:
    return bool(CONTROL_KEY.fullmatch(key) or FUNCTION_KEY.fullmatch(key))


def _normalised(written: str) -> str:
    names = {symbol: name for name, symbol in SYMBOLS.items()}
    parts = (written if len(written) == 1 else written.lower()).split("+")
    return "+".join(names.get(part.strip(), part.strip()) for part in parts)
