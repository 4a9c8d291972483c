"""Gives each state, feed entry and task its words, symbol and colour, for the terminal and the web page."""

from dataclasses import dataclass
from typing import Literal

from supervisor.core.events import TaskState
from supervisor.core.status import CeilingKind
from supervisor.view.snapshot import NOT_ANSWERING, OUT_OF_REACH, STOPPED_ON_AN_ERROR, Need, Snapshot, State, Tone

Colour = Literal["good", "accent", "warning", "danger", "muted"]
"""These are keys of a terminal's theme, and classes of the page's style sheet."""


@dataclass(frozen=True, slots=True)
class Mark:
    """Says how one state is shown. It has words and a shape, so that nothing is told by colour alone."""

    words: str
    symbol: str
    """The terminal draws this."""
    icon: str
    """The page draws the picture of this name."""
    colour: Colour
    is_loud: bool = False


SILENT = "silent"
HELD = Mark("held", "■", "pause", "danger", is_loud=True)

SESSION_MARKS: dict[str, Mark] = {
    Need.HOLD: HELD,
    Need.PERMISSION: Mark("needs permission", "◆", "lock", "warning", is_loud=True),
    Need.QUESTION: Mark("has a question", "?", "question", "warning", is_loud=True),
    Need.FINISHED: Mark("has finished", "◇", "diamond", "accent"),
    State.WORKING: Mark("working", "●", "pulse", "good"),
    State.WAITING: Mark("waiting", "○", "ring", "muted"),
    State.HELD: HELD,
    State.UNSUPERVISED: Mark("unsupervised", "▲", "alert", "warning", is_loud=True),
    State.ENDED: Mark("ended", "□", "square", "muted"),
    SILENT: Mark(NOT_ANSWERING, "▲", "alert", "warning"),
}
SERVICE_ERROR = Mark(STOPPED_ON_AN_ERROR, "!", "alert", "danger")
RED = Mark("finished, and a check failed", "✗", "cross", "danger")
ASKS = Mark("finished with a question", "?", "question", "accent")
STILL_RUNNING = Mark("finished, with a command left running", "…", "ellipsis", "accent")
GREEN = Mark("finished, and its checks passed", "✓", "check", "good")
STALE = Mark("finished, with edits since its checks", "~", "edit", "warning")

TONE_MARKS = {
    Tone.MESSAGE: Mark("your message", "›", "play", "accent", is_loud=True),
    Tone.PROGRESS: Mark("progress", "✓", "check", "good"),
    Tone.PROVISIONAL: Mark("unproven change", "~", "edit", "accent"),
    Tone.NEUTRAL: Mark("new information, or waiting", "·", "dot", "muted"),
    Tone.STALLED: Mark("nothing new", "=", "equal", "warning"),
    Tone.FAILURE: Mark("failure", "✗", "cross", "danger"),
    Tone.NUDGE: Mark("nudge", "»", "nudge", "warning", is_loud=True),
    Tone.HOLD: Mark("hold", "■", "pause", "danger"),
    Tone.RELEASE: Mark("release", "▶", "play", "good"),
    Tone.NOTE: Mark("note", "i", "info", "muted"),
    Tone.WARNING: Mark("warning", "▲", "alert", "warning"),
}
TASK_MARKS = {
    TaskState.ACTIVE: Mark("active", "▸", "play", "accent"),
    TaskState.PENDING: Mark("pending", "○", "ring", "muted"),
    TaskState.DONE: Mark("done", "✓", "check", "good"),
    TaskState.DROPPED: Mark("dropped", "–", "cross", "muted"),
}
DOUBTED_TASK = Mark("doubted", "?", "question", "warning", is_loud=True)

CEILING_NAMES = {
    CeilingKind.COST: "Cost ceiling",
    CeilingKind.COST_WITHOUT_PROGRESS: "Stalled cost",
    CeilingKind.TIME: "Time ceiling",
}


def standing(session: Snapshot) -> str:
    """Gives a session's key in `SESSION_MARKS`: what it needs, or else its state."""
    if session.detail in OUT_OF_REACH:
        return SILENT
    if session.state is State.ENDED:
        return session.state  # One that was killed last said what it needed, but needs nothing now.
    return session.needs or session.state


def finish_mark(session: Snapshot) -> Mark:
    """Tells the ways to finish apart. Only checks that passed after the last edit earn the tick."""
    receipt = session.status.receipt
    if receipt.error or session.detail == STOPPED_ON_AN_ERROR:
        return SERVICE_ERROR
    if receipt.failed_checks:
        return RED
    if receipt.question:
        return ASKS
    if receipt.running:
        return STILL_RUNNING
    if receipt.is_green_and_fresh:
        return GREEN
    if any(check.edits_since for check in receipt.checks):
        return STALE
    return SESSION_MARKS[Need.FINISHED]
