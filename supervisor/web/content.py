"""Tells the page what to draw, as JSON. Every text passes through `clean`, and the page shows it as text."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil

from supervisor.core.text import without_escapes
from supervisor.core.verdicts import Hold, HoldAction
from supervisor.masking import Masker
from supervisor.text import printable
from supervisor.view import changes as wording
from supervisor.view.actions import ACTIONS, DIFF, MOST_IN_FRONT, offered, scope_of
from supervisor.view.events import to_json
from supervisor.view.marks import CEILING_NAMES, DOUBTED_TASK, SESSION_MARKS, TASK_MARKS, TONE_MARKS, standing
from supervisor.view.needs import reason
from supervisor.view.printing import from_home
from supervisor.view.report import ASKING, field_wording, report_text, sections
from supervisor.view.snapshot import Changes, FeedEntry, FileDiff, Snapshot, Tone

Clean = Callable[[str], str]
Json = dict[str, Any]


def masker_for(session_pid: int, own_secrets: Iterable[str]) -> Masker:
    """Makes a masker for both processes' secret variables, the project's `.env` values and the page's secrets."""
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
        "standing": standing(session),
        "mark": SESSION_MARKS[standing(session)],
        "reason": reason(session),
        "needs_you": bool(session.needs),
        "needs_since": session.needs_since,
        "turns": status.turns,
        "cost": None if cost == "?" else cost,
        "flags": len(status.flags),
        "recent_turns": status.recent_turns,
    }
    return _cleaned(row, clean)


def session_page(session: Snapshot, clean: Clean) -> Json:
    """Gives all but the feed and the screen, which are sent by themselves."""
    status = session.status
    page = {
        "folder": from_home(session.cwd),
        "mode": session.mode,
        "started_at": session.started_at,
        "ended_at": session.ended_at,
        "warnings": (*session.warnings, *status.task_alarms),
        "status": replace(status, hold=None, tasks=(), ceilings=()),
        "tasks": [
            {**to_json(task), "mark": DOUBTED_TASK if task.flag else TASK_MARKS[task.state]} for task in status.tasks
        ],
        "ceilings": [{**to_json(each), "name": CEILING_NAMES[each.kind]} for each in status.ceilings if each.limit],
        "hold": _hold(status.hold, session) if status.hold else None,
    }
    return board_row(session, clean) | _cleaned(page, clean)


def file_id(file: FileDiff) -> str:
    """Two names may look the same once they are cleaned. A change that has become unsure gets another id."""
    return hashlib.sha256(os.fsencode(f"{file.action} {file.name}")).hexdigest()[:16]


def _hold(hold: Hold, session: Snapshot) -> Json:
    names = offered(hold)
    return {
        "id": hold.id,
        "kind": hold.kind,
        "summary": hold.summary,
        "title": hold.report.title,
        "sections": sections(hold.report),
        "agent_words": hold.report.agent_words,
        "field": field_wording(hold.kind),
        "asking": ASKING if session.status.asking else "",
        "text": report_text(hold.report),
        "notes": session.hold_notes,
        "suggestion": session.suggestion,
        "direction_caveat": session.direction_caveat,
        "takes_words": HoldAction.DIRECT in hold.actions,
        # The page shows the diff below the report, so that action needs no button.
        "in_front": [_button(name, hold) for name in names[:MOST_IN_FRONT] if name != DIFF],
        "behind_more": [_button(name, hold) for name in names[MOST_IN_FRONT:] if name != DIFF],
    }


def _button(name: str, hold: Hold) -> Json:
    return {**to_json(replace(ACTIONS[name], command=None)), "id": name, "scope": scope_of(name, hold)}


def feed_line(entry: FeedEntry, clean: Clean) -> Json:
    """Its output and its diff are sent only once it is opened."""
    line = _cleaned(to_json(replace(entry, output="", calls=())), clean)
    return line | {
        "mark": to_json(TONE_MARKS[entry.tone]),
        "is_on_timeline": entry.tone not in (Tone.NOTE, Tone.WARNING, Tone.MESSAGE),
        "has_more": bool(entry.output or entry.calls),
    }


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
