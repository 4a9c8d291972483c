"""Every key, declared once. The menu, the buttons, the help and rebinding all read this table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from supervisor.errors import UserError


class Place(StrEnum):
    """Where a key works."""

    ANYWHERE = "Anywhere"
    MENU = "In the menu"
    REPORT = "In the stuck report"
    LIBRARY = "In the library question"
    REPLAY = "In a replay"
    BOARD = "On the board"


@dataclass(frozen=True)
class KeyAction:
    """One thing that a key does, with its default key and its wording."""

    id: str
    key: str
    label: str
    tooltip: str
    places: tuple[Place, ...]
    gives_way: bool = False
    """It goes without its key if the user gave that to another action: their settings may be older than it."""


_MENU = (Place.MENU,)
_REPORT = (Place.REPORT,)
_LIBRARY = (Place.LIBRARY,)
_BOTH = (Place.REPORT, Place.LIBRARY)
_REPLAY = (Place.REPLAY,)
_BOARD = (Place.BOARD,)

ACTIONS = (
    KeyAction("menu", "ctrl+backslash", "Menu", "Open the menu; twice sends the key on", (Place.ANYWHERE,)),
    KeyAction("report", "r", "Show the report", "Bring back a report that is tucked away", _MENU),
    KeyAction("suggest", "s", "Suggest a direction", "Offer the owner an answer to the hold", _MENU, gives_way=True),
    KeyAction("hold", "h", "Hold now", "Stop the agent until you give direction", _MENU),
    KeyAction("intern", "i", "Intern mode", "Turn the check-in limit off or on", _MENU),
    KeyAction("feed", "f", "Progress feed", "Read each entry with its evidence", _MENU),
    KeyAction("changes", "c", "Changes", "See the agent's diff, and rewind it", _MENU, gives_way=True),
    KeyAction("details", "d", "Details", "Counters, tasks and warnings in full", _MENU),
    KeyAction("panels", "p", "Panels", "Hide or show the side panels", _MENU),
    KeyAction("scroll_back", "pageup", "Scroll back", "Show the page of output before", _MENU),
    KeyAction("scroll_forward", "pagedown", "Scroll forward", "Show the page of output after", _MENU),
    KeyAction("theme", "t", "Theme", "Change the colours for this session", _MENU),
    KeyAction("help", "question_mark", "Help", "Show the keys and the symbols", _MENU),
    KeyAction("detach", "D", "Detach", "Return to the shell; the agent runs on", _MENU, gives_way=True),
    KeyAction("quit", "q", "Quit", "End the agent; a watcher only leaves", _MENU),
    KeyAction("keep_going", "ctrl+g", "Keep going", "Release it with twice the limit", _REPORT),
    KeyAction("diff", "ctrl+d", "Diff", "Show what it changed since its last progress", _REPORT, gives_way=True),
    KeyAction("rewind", "ctrl+r", "Rewind", "Pick changes to take back, or undo a rewind", _REPORT, gives_way=True),
    KeyAction("fresh", "ctrl+s", "Start afresh", "Go on in a new conversation", _REPORT, gives_way=True),
    KeyAction("ignore", "ctrl+o", "Ignore this failure", "Release it and stop counting this one", _REPORT),
    KeyAction(
        "never_hold", "f4", "Never hold for this here", "Release it and remember this loop", _REPORT, gives_way=True
    ),
    KeyAction("intern_off", "ctrl+n", "Turn intern mode off", "Drop the check-in limit; other rules stay", _REPORT),
    KeyAction("approve", "ctrl+g", "Approve", "Let it install what it asked for", _LIBRARY),
    KeyAction("do_without", "ctrl+n", "Do without", "Refuse, and tell it to do without", _LIBRARY),
    KeyAction("allow_all", "ctrl+l", "Allow all installs", "With no manifest: stop asking this session", _LIBRARY),
    KeyAction("ask", "ctrl+t", "Ask the agent", "Give it one reply, with no tool", _BOTH),
    KeyAction("take_suggestion", "f5", "Take the suggestion", "Fill the field with a watcher's", _BOTH, gives_way=True),
    KeyAction("copy", "ctrl+y", "Copy", "Put the report on the clipboard", _BOTH),
    KeyAction("stop", "ctrl+x", "Stop the agent", "End it with no further turn", _BOTH),
    KeyAction("more", "f2", "More", "Show the actions that had no room", _BOTH, gives_way=True),
    KeyAction("previous_step", "left", "Previous step", "Go back one step", _REPLAY),
    KeyAction("next_step", "right", "Next step", "Go on one step", _REPLAY),
    KeyAction("previous_finding", "b", "Previous finding", "Jump back to a nudge, hold or question", _REPLAY),
    KeyAction("next_finding", "n", "Next finding", "Jump on to a nudge, hold or question", _REPLAY),
    KeyAction("first_step", "home", "First step", "Go to the start", _REPLAY),
    KeyAction("last_step", "end", "Last step", "Go to the end", _REPLAY),
    KeyAction("attach", "a", "Attach", "Take control of the selected session", _BOARD, gives_way=True),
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
    """The actions with the user's keys. Raises UserError for a rebinding that cannot work."""

    def __init__(self, rebound: Mapping[str, str]) -> None:
        self.actions = {action.id: action for action in ACTIONS}
        self._keys = {action.id: action.key for action in ACTIONS}
        for name, key in rebound.items():
            if name not in self.actions:
                raise UserError(f"keys: there is no action {name!r}. The actions are: {', '.join(self.actions)}.")
            self._keys[name] = _checked(self.actions[name], key)
        for action in ACTIONS:
            if action.gives_way and action.id not in rebound and action.key in map(self.key, rebound):
                self._keys[action.id] = ""
        # A watcher, a replay and the board take the menu's keys without the menu.
        for together in ((Place.MENU, Place.REPLAY, Place.BOARD), (Place.REPORT,), (Place.LIBRARY,)):
            self._refuse_clashes(self.in_places(Place.ANYWHERE, *together))

    def key(self, name: str) -> str:
        """As Textual names it."""
        return self._keys[name]

    def shown(self, name: str) -> str:
        control, _, base = self._keys[name].rpartition("+")
        is_letter = len(base) == 1 and not control
        symbol = SYMBOLS.get(base) or NAMED_KEYS.get(base) or (base if is_letter else base.upper())
        return f"^{symbol}" if control else symbol

    def in_places(self, *places: Place) -> list[KeyAction]:
        return [action for action in ACTIONS if set(action.places) & set(places)]

    def _refuse_clashes(self, actions: list[KeyAction]) -> None:
        owners: dict[str, str] = {}
        for action in actions:
            key = self._keys[action.id]
            if key and (owner := owners.setdefault(key, action.id)) != action.id:
                raise UserError(f"keys: {owner} and {action.id} both have {key}. Give one of them another key.")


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
