"""Stacks the panels beside the pane, and in the details dialog."""

from collections.abc import Callable

from textual.content import Content

from supervisor.session.view import Snapshot
from supervisor.ui.drawing.counters import counters
from supervisor.ui.drawing.feed import latest_entries
from supervisor.ui.drawing.tasks import tasks, warnings
from supervisor.ui.drawing.text import BLANK, Rows, clickable, hanging, muted, paragraphs, rule, styled

Guarded = Callable[[str, Callable[[], Rows]], Rows]
"""Draws the named part, or says that it is out of order."""
MOST_TASKS = 200


def sidebar(snapshot: Snapshot, now: float, width: int, height: int, guarded: Guarded) -> Rows:
    inner = width - 3
    top = guarded("counters panel", lambda: counters(snapshot, now, inner))
    listed = guarded("task panel", lambda: tasks(snapshot.status, inner, max(2, height // 6)))[: height // 3]
    warned = guarded("warnings panel", lambda: warnings(snapshot.warnings, inner))[: height // 4]
    above = _edged(_opens_details([BLANK, *top]))
    below = _section("Tasks", _opens_details(listed), width) + _section("Warnings", _opens_details(warned), width)
    room = max(1, height - len(above) - len(below) - 2)
    feed = guarded("progress panel", lambda: latest_entries(snapshot.feed, inner, room))
    return above + _section("Progress", feed + [BLANK] * (room - len(feed)), width) + below


def details(snapshot: Snapshot, now: float, width: int) -> Rows:
    status = snapshot.status
    sections = {
        "Warnings": warnings(snapshot.warnings, width),
        "Mode": hanging(BLANK, snapshot.mode, width) if snapshot.mode else [],
        "Impasse reasons": [row for reason in status.impasse_reasons for row in hanging(muted("- "), reason, width)],
        "Tasks": tasks(status, width, MOST_TASKS),
        "Session": hanging(BLANK, f"{snapshot.id} in {snapshot.cwd}", width, "$muted"),
    }
    titled = [[styled(title, "bold $accent"), *rows] for title, rows in sections.items() if rows]
    return paragraphs([counters(snapshot, now, width), *titled])


def _opens_details(rows: Rows) -> Rows:
    return [clickable(row, "app.do('details')") for row in rows]


def _edged(rows: Rows) -> Rows:
    return [Content.assemble(("│ ", "$line"), row) for row in rows]


def _section(title: str, rows: Rows, width: int) -> Rows:
    return [*_edged([BLANK]), styled("├", "$line") + rule(title, width - 1), *_edged(rows)] if rows else []
