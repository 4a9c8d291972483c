"""Tells the page what to draw, as JSON. Every text passes through `clean`, and the page shows it as text."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

from supervisor.client.inbox import EndedSession
from supervisor.core.receipt.facts import NO_RECEIPT
from supervisor.core.text import without_escapes
from supervisor.core.verdicts import Hold, HoldAction
from supervisor.masking import Masker
from supervisor.text import printable
from supervisor.view import changes as wording
from supervisor.view.actions import ACTIONS, DIFF, MOST_IN_FRONT, offered, scope_of
from supervisor.view.events import to_json
from supervisor.view.feed import FEED_LENGTH, folded
from supervisor.view.marks import CEILING_NAMES, DOUBTED_TASK, TASK_MARKS, TONE_MARKS, standing
from supervisor.view.printing import from_home
from supervisor.view.receipt import receipt_line, receipt_sections
from supervisor.view.report import ASKING, Section, field_wording, report_text, sections
from supervisor.view.rows import InboxRow, has_finished, row_of
from supervisor.view.snapshot import Changes, FeedEntry, FileDiff, Snapshot, Tone

Clean = Callable[[str], str]
Json = dict[str, Any]

MOST_FOLDED_LINES = 12


def masker_for(session_pid: int | None, own_secrets: Iterable[str]) -> Masker:
    """Makes a masker for both processes' secret variables, the project's `.env` values and the page's secrets."""
    theirs: dict[str, str] = {}
    folder = None
    if session_pid:  # One that has ended is read from its journal, which it has masked itself.
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(session_pid)
            theirs, folder = process.environ(), Path(process.cwd())
    ours = {f"OUR_{name}": value for name, value in os.environ.items()}
    masker = Masker(theirs | ours | {f"{number}_SECRET": secret for number, secret in enumerate(own_secrets)}, folder)
    masker.search_project()  # The page shows the session's whole past at once.
    return masker


def cleaner(masker: Masker) -> Clean:
    """Remembers its latest texts, since most of a session's are the same at each update."""
    remembered = lru_cache(maxsize=256)(lambda text, _: printable(masker.clean(without_escapes(text))))
    return lambda text: remembered(text, masker.count_known())


def board_row(session: Snapshot, row: InboxRow, clean: Clean) -> Json:
    status = session.status
    cost = status.cost
    card = {
        "id": session.id,
        "agent": session.agent,
        "project": row.name,
        "goal": session.goal,
        "standing": standing(session),
        "mark": row.mark,
        "reason": row.reason,
        "detail": row.detail,
        "is_quiet": row.is_quiet,
        "since": row.since,
        "needs_you": session.needs_you,
        "turns": status.turns,
        "cost": None if cost == "?" else cost,
        "flags": len(status.flags),
        "recent_turns": status.recent_turns,
    }
    return _cleaned(card, clean)


def session_page(session: Snapshot, clean: Clean, ended: EndedSession | None = None) -> Json:
    """Gives all but the feed and the screen, which are sent by themselves."""
    status, row = session.status, row_of(session)
    releases = [entry.summary for entry in session.feed if entry.tone is Tone.RELEASE]
    page = {
        "folder": from_home(session.cwd),
        "mode": session.mode,
        "started_at": session.started_at,
        "ended_at": session.ended_at,
        "warnings": (*session.warnings, *status.task_alarms),
        "status": replace(status, hold=None, tasks=(), ceilings=(), receipt=NO_RECEIPT, session_receipt=NO_RECEIPT),
        "tasks": [
            {**to_json(task), "mark": DOUBTED_TASK if task.flag else TASK_MARKS[task.state]} for task in status.tasks
        ],
        "ceilings": [{**to_json(each), "name": CEILING_NAMES[each.kind]} for each in status.ceilings if each.limit],
        "hold": _hold(status.hold, session) if status.hold else None,
        "latest_release": releases[-1] if releases else "",
        "receipt": _receipt(session, ended),
        "so_far": "" if ended or has_finished(session) or not status.turns else receipt_line(status.receipt),
        "receipt_title": "the whole session" if ended else "since your last message",
        "idle_since": session.idle_since,
    }
    return board_row(session, row, clean) | _cleaned(page, clean)


def _receipt(session: Snapshot, ended: EndedSession | None) -> list[Section]:
    if ended:
        return [*receipt_sections(ended.receipt), *ended.holds]
    return receipt_sections(session.status.receipt) if has_finished(session) else []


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


def folded_feed(entries: Sequence[FeedEntry], clean: Clean) -> list[Json]:
    """Gives the lines that the page shows until it is asked for every step. Each stands in its entry's place."""
    lines = islice(folded(entries[-FEED_LENGTH:]), MOST_FOLDED_LINES)
    return [
        {"number": line.number, "summary": clean(line.summary), "mark": to_json(TONE_MARKS[line.tone])}
        for line in lines
    ]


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
