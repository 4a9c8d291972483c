"""Lists what a person can do about a hold, in the one table that every view reads.

A row gives the dialog and the board a button with its key, the help a line, the web page a button, and
`supervise release` a flag. The core decides which answers a hold offers, and what each one does.
"""

from dataclasses import dataclass, replace

from supervisor.core import events
from supervisor.core.events import Command, LibraryAnswer, LibraryChoice
from supervisor.core.verdicts import Hold, HoldAction, HoldKind

# The views carry out these three themselves, so the core does not list them among a hold's actions.
DIFF = "diff"
STOP = "stop"
COPY = "copy"

MOST_IN_FRONT = 5
"""This many actions are in sight, and the rest are behind More."""

IN_A_REPORT = (HoldKind.STUCK, HoldKind.BUDGET)
IN_A_LIBRARY_QUESTION = (HoldKind.LIBRARY,)
IN_ANY_HOLD = tuple(HoldKind)


@dataclass(frozen=True, slots=True)
class ActionSpec:
    """Describes one action: how it is worded, how it is chosen, and what it sends."""

    label: str
    hint: str
    key: str
    """This is its default key in the terminal."""
    kinds: tuple[HoldKind, ...] = IN_A_REPORT
    """Two actions can share a key if no kind of hold has both."""
    command: Command | None = None
    """This goes to the core. An action without one is carried out by the view."""
    flag: str = ""
    """This is its option of `supervise release`. A released name never changes."""
    warning: str = ""
    """The web page, where a stray tap is easy, asks the user to agree to this first."""
    keeps_words: bool = False
    """Typed words are sent with it or stay in the field. Any other action asks before it discards them."""


# The order is that of the buttons, so the first five that a hold offers stand in front.
ACTIONS: dict[str, ActionSpec] = {
    HoldAction.KEEP_GOING: ActionSpec(
        "Keep going",
        "Release it, and double any limit it reached",
        key="ctrl+g",
        command=events.KeepGoing(),
        flag="--keep-going",
    ),
    HoldAction.APPROVE: ActionSpec(
        "Approve",
        "Let it install what it asked for",
        key="ctrl+g",
        kinds=IN_A_LIBRARY_QUESTION,
        command=LibraryAnswer(LibraryChoice.APPROVE),
        flag="--approve",
    ),
    HoldAction.DO_WITHOUT: ActionSpec(
        "Do without",
        "Refuse the library that it asked for",
        key="ctrl+n",
        kinds=IN_A_LIBRARY_QUESTION,
        command=LibraryAnswer(LibraryChoice.DECLINE),
        flag="--decline",
    ),
    HoldAction.ALLOW_ALL: ActionSpec(
        "Allow all installs",
        "Stop asking in this session",
        key="ctrl+l",
        kinds=IN_A_LIBRARY_QUESTION,
        command=LibraryAnswer(LibraryChoice.APPROVE_ALL),
        flag="--allow-all",
        warning="For the rest of this session, the agent may install any package without asking.",
    ),
    HoldAction.ALLOW_ALL_HERE: ActionSpec(
        "Allow all here",
        "Stop asking in this project",
        key="f4",
        kinds=IN_A_LIBRARY_QUESTION,
        command=LibraryAnswer(LibraryChoice.APPROVE_ALL_HERE),
        flag="--allow-all-here",
        warning="Any agent in this project may install any package, until you remove the rule with `supervise rules`.",
    ),
    DIFF: ActionSpec("Diff", "Show what it changed since its last progress", key="ctrl+d", keeps_words=True),
    HoldAction.REWIND: ActionSpec("Rewind", "Pick changes to take back, or undo that", key="ctrl+r", keeps_words=True),
    HoldAction.FRESH: ActionSpec(
        "Start afresh",
        "Go on in a new conversation",
        key="ctrl+s",
        command=events.Direction("", fresh=True),
        flag="--fresh",
        keeps_words=True,
    ),
    HoldAction.ASK: ActionSpec(
        "Ask the agent",
        "Give it one reply, with no tool",
        key="ctrl+t",
        kinds=IN_ANY_HOLD,
        command=events.AskAgent(),
        keeps_words=True,
    ),
    HoldAction.IGNORE: ActionSpec(
        "Ignore this failure",
        "Release it and stop counting this one",
        key="ctrl+o",
        command=events.IgnoreFailure(),
        flag="--ignore",
    ),
    STOP: ActionSpec(
        "Stop the agent",
        "End it with no further turn",
        key="ctrl+x",
        kinds=IN_ANY_HOLD,
        warning="It takes no further turn, and this session ends. Your files stay as they are now.",
        keeps_words=True,
    ),
    COPY: ActionSpec("Copy", "Put the report on the clipboard", key="ctrl+y", kinds=IN_ANY_HOLD, keeps_words=True),
    HoldAction.NEVER_HOLD: ActionSpec(
        "Never hold for this here",
        "Release it and remember this loop",
        key="f4",
        command=events.NeverHold(),
        flag="--never-hold",
        warning="No session in this project is held for this again, until you remove the rule with `supervise rules`.",
    ),
    HoldAction.INTERN_OFF: ActionSpec(
        "Turn intern mode off",
        "Leave only the other rules on",
        key="ctrl+n",
        command=events.InternSwitch(on=False),
        flag="--intern-off",
        warning="The agent may then go any number of turns without progress. Only its terminal can turn it on again.",
    ),
}


def offered(hold: Hold) -> list[str]:
    """Names the actions for someone who may answer this hold, in order. A direction has the text field instead."""
    names = {*hold.actions, STOP, COPY}
    if HoldAction.REWIND in names:
        names.add(DIFF)
    return [name for name in ACTIONS if name in names]


def scope_of(name: str, hold: Hold) -> str:
    """Says what an action would cover in this hold, where its label cannot: "test_add failing again and again"."""
    if name == HoldAction.NEVER_HOLD and hold.never_hold:
        return hold.never_hold.description
    return ""


def command_of(name: str, words: str = "") -> Command:
    """Gives the command of an action that has one. Only a direction carries the typed words."""
    command = events.Direction("") if name == HoldAction.DIRECT else ACTIONS[name].command
    assert command, f"{name} is carried out by the view"
    if isinstance(command, events.Direction):
        return replace(command, text=words.strip())
    return command


def answer_to(hold: Hold, name: str, words: str = "") -> Command:
    """Gives the command that answers this hold. It names the hold, so it cannot end a later one."""
    if name == HoldAction.DIRECT and hold.kind is HoldKind.LIBRARY:
        return LibraryAnswer(LibraryChoice.OTHER, tuple(words.split()), hold_id=hold.id)
    return replace(command_of(name, words), hold_id=hold.id)
