"""What the page is told of a session, as JSON. Every text passes through `clean`, and the page shows it as text."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil

from supervisor.core.text import without_escapes
from supervisor.core.verdicts import Hold, HoldAction
from supervisor.masking import Masker
from supervisor.text import printable
from supervisor.view import changes as wording
from supervisor.view.events import to_json
from supervisor.view.needs import reason
from supervisor.view.printing import report_text
from supervisor.view.snapshot import OUT_OF_REACH, Changes, FeedEntry, FileDiff, Snapshot, State, Tone

Clean = Callable[[str], str]
Json = dict[str, Any]

STOP = "stop"
"""Like the dialog, the page offers it beside the hold's own actions."""


@dataclass(frozen=True, slots=True)
class ButtonWording:
    """The wording of one answer to a hold."""

    label: str
    hint: str
    confirm: str = ""
    """What the user must agree to first, where the answer is hard to take back."""


ACTIONS: dict[str, ButtonWording] = {
    HoldAction.KEEP_GOING: ButtonWording("Keep going", "Release it with twice the limit"),
    HoldAction.APPROVE: ButtonWording("Approve", "Let it install what it asked for"),
    HoldAction.DO_WITHOUT: ButtonWording("Do without", "Refuse, and tell it to do without"),
    HoldAction.ASK: ButtonWording("Ask the agent", "Give it one reply, with no tool"),
    HoldAction.REWIND: ButtonWording("Rewind", "Take back the files that it changed"),
    HoldAction.FRESH: ButtonWording(
        "Start afresh",
        "Go on in a new conversation",
        "The agent starts a new conversation, with your goal, the error and the direction that you have typed. "
        "Your files stay as they are now.",
    ),
    HoldAction.IGNORE: ButtonWording("Ignore this failure", "Release it and stop counting this one"),
    HoldAction.NEVER_HOLD: ButtonWording(
        "Never hold for this here",
        "Release it and remember this loop",
        "No session in this project is held for this again, until you remove the rule with `supervise rules`.",
    ),
    HoldAction.INTERN_OFF: ButtonWording(
        "Turn intern mode off",
        "Drop the check-in limit; other rules stay",
        "The agent may then go any number of turns without progress. Only its terminal can turn the limit on again.",
    ),
    HoldAction.ALLOW_ALL: ButtonWording(
        "Allow all installs",
        "Stop asking in this session",
        "For the rest of this session, the agent may install any package without asking.",
    ),
    STOP: ButtonWording(
        "Stop the agent",
        "End it with no further turn",
        "It takes no further turn, and this session ends. Your files stay as they are now.",
    ),
}
"""In the page's order. A direction has the text field instead."""


def masker_for(session_pid: int, own_secrets: Iterable[str]) -> Masker:
    """It knows the secret variables of both processes, the project's `.env` values, and the page's own secrets."""
    try:
        process = psutil.Process(session_pid)
        theirs, folder = process.environ(), Path(process.cwd())
    except (psutil.Error, OSError):
        theirs, folder = {}, None
    ours = {f"OUR_{name}": value for name, value in os.environ.items()}
    masker = Masker(theirs | ours | {f"{number}_SECRET": secret for number, secret in enumerate(own_secrets)}, folder)
    masker.search_project()  # The page shows the session's whole past at once.
    return masker


def cleaner(masker: Masker) -> Clean:
    """Remembers its latest texts, since most of a session's are the same at each update."""
    remembered = lru_cache(maxsize=256)(lambda text, _: printable(masker.clean(without_escapes(text))))
    return lambda text: remembered(text, masker.count_known())


def board_row(session: Snapshot, clean: Clean) -> Json:
    status = session.status
    cost = status.cost
    row = {
        "id": session.id,
        "agent": session.agent,
        "project": Path(session.cwd).name or session.id,
        "goal": session.goal,
        "mark": _mark(session),
        "reason": reason(session),
        "needs_you": bool(session.needs),
        "needs_since": session.needs_since,
        "turns": status.turns,
        "cost": None if cost == "?" else cost,
        "flags": len(status.flags),
        "recent_turns": status.recent_turns,
    }
    return _cleaned(row, clean)


def _mark(session: Snapshot) -> str:
    """A key of MARKS in board.js. A session that was killed last said what it needed, but needs nothing now."""
    if session.detail in OUT_OF_REACH:
        return "silent"
    return session.state if session.state is State.ENDED else session.needs or session.state


def session_page(session: Snapshot, clean: Clean) -> Json:
    """All but the feed and the screen, which are sent by themselves."""
    hold = session.status.hold
    page = {
        "folder": _from_home(session.cwd),
        "mode": session.mode,
        "started_at": session.started_at,
        "ended_at": session.ended_at,
        "warnings": (*session.warnings, *session.status.task_alarms),
        "status": replace(session.status, hold=None),
        "hold": _hold(hold, session) if hold else None,
    }
    return board_row(session, clean) | _cleaned(page, clean)


def _from_home(folder: str) -> str:
    home = os.path.expanduser("~")  # noqa: PTH111 (never raises)
    return "~" + folder.removeprefix(home) if f"{folder}/".startswith(f"{home}/") else folder


def _offered(hold: Hold) -> list[str]:
    """A session of release 0.1.0, whose holds have no id, cannot be stopped over its socket."""
    return [name for name in ACTIONS if name in hold.actions or (name == STOP and hold.id)]


def hold_id(hold: Hold, session: Snapshot) -> int:
    """Where the hold has none, the number of its entry in the feed stands in."""
    return hold.id or max((entry.number for entry in session.feed if entry.tone is Tone.HOLD), default=1)


def file_id(file: FileDiff) -> str:
    """Two names may look the same once they are cleaned. A change that has become unsure gets another id."""
    return hashlib.sha256(os.fsencode(f"{file.action} {file.name}")).hexdigest()[:16]


def _hold(hold: Hold, session: Snapshot) -> Json:
    return {
        "id": hold_id(hold, session),
        "kind": hold.kind,
        "summary": hold.summary,
        "report": hold.report,
        "text": report_text(hold.report),
        "notes": session.hold_notes,
        "suggestion": session.suggestion,
        "direction_caveat": session.direction_caveat,
        "takes_words": HoldAction.DIRECT in hold.actions,
        "actions": [{"id": name, **to_json(_button(name, hold))} for name in _offered(hold)],
    }


def _button(action: str, hold: Hold) -> ButtonWording:
    button = ACTIONS[action]
    if action == HoldAction.NEVER_HOLD and hold.never_hold:
        return replace(button, hint=hold.never_hold.description)
    return button


def feed_line(entry: FeedEntry, clean: Clean) -> Json:
    """Its output and its diff are sent only once it is opened."""
    line = _cleaned(to_json(replace(entry, output="", calls=())), clean)
    return line | {"has_more": bool(entry.output or entry.calls)}


def changes_page(changes: Changes, clean: Clean) -> Json:
    page = {
        "files": [_file(file) for file in changes.files],
        "count": wording.count_words(changes),
        "since": wording.since_words(changes),
        "point": changes.since.number,
        "points": [{**to_json(point), "words": wording.point_words(point)} for point in changes.points],
        "remarks": changes.remarks,
        "commits": wording.HEAD_MOVED if changes.head_moved else wording.COMMITS_STAY,
        "can_undo": changes.can_undo,
        "undoable": [_file(file) for file in changes.undoable],
        "kept_in": changes.kept_in,
        "refusal": changes.refusal,
        "problem": changes.problem,
    }
    return _cleaned(page, clean)


def _file(file: FileDiff) -> Json:
    choices = {"id": file_id(file), "can_rewind": file.can_rewind, "is_unsure": file.is_unsure}
    return {**to_json(file), **choices, "note": wording.what_a_rewind_does(file)}


def _cleaned(values: Json, clean: Clean) -> Json:
    cleaned: Json = to_json(values, clean)
    return cleaned
