"""Which session needs a person most, how that is worded, and what a person can answer. Every view shares these."""

from dataclasses import replace

from supervisor.core import events
from supervisor.core.events import Command, LibraryAnswer, LibraryChoice
from supervisor.core.verdicts import Hold, HoldAction, HoldKind
from supervisor.view.snapshot import OUT_OF_REACH, Need, Snapshot, State

REASONS = {
    Need.PERMISSION: "needs permission",
    Need.QUESTION: "has a question",
    Need.FINISHED: "has finished",
}
"""Each follows the agent's name."""
STOPPED_ON_AN_ERROR = "stopped on an error"

COMMANDS: dict[str, Command] = {
    HoldAction.KEEP_GOING: events.KeepGoing(),
    HoldAction.IGNORE: events.IgnoreFailure(),
    HoldAction.NEVER_HOLD: events.NeverHold(),
    HoldAction.INTERN_OFF: events.InternSwitch(on=False),
    HoldAction.ASK: events.AskAgent(),
    HoldAction.APPROVE: LibraryAnswer(LibraryChoice.APPROVE),
    HoldAction.DO_WITHOUT: LibraryAnswer(LibraryChoice.DECLINE),
    HoldAction.ALLOW_ALL: LibraryAnswer(LibraryChoice.APPROVE_ALL),
    HoldAction.FRESH: events.Direction("", fresh=True),
}
"""The answers that need no words. A fresh start may have some."""


def urgency(session: Snapshot) -> tuple[int, float]:
    """A sort key, the neediest first: by need and then the longest wait, and the rest from the newest."""
    if session.needs:
        return list(Need).index(session.needs), session.needs_since or session.started_at
    return len(Need), -session.started_at


def reason(session: Snapshot) -> str:
    """What the session needs, or else what it is doing: "needs permission", "held: test_add failed 4 times"."""
    if session.detail in (*OUT_OF_REACH, STOPPED_ON_AN_ERROR):
        return session.detail
    if hold := session.status.hold:
        return hold.summary if hold.summary.startswith("held") else f"held: {hold.summary}"
    if session.needs:
        return REASONS[session.needs]
    if session.state is State.UNSUPERVISED:
        return "not known: unsupervised"
    return f"{session.state} {session.detail}".strip()


def answer_to(hold: Hold, action: str, words: str = "") -> Command:
    """The command for one of the hold's actions. It names the hold, so it cannot end a later one."""
    command: Command
    if action == HoldAction.FRESH:
        command = events.Direction(words.strip(), fresh=True)
    elif action != HoldAction.DIRECT:
        command = COMMANDS[action]
    elif hold.kind is HoldKind.LIBRARY:
        command = LibraryAnswer(LibraryChoice.OTHER, tuple(words.split()))
    else:
        command = events.Direction(words.strip())
    return replace(command, hold_id=hold.id)
