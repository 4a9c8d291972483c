"""The table of live sessions."""

from collections.abc import Sequence

from textual.content import Content

from supervisor.session.view import Snapshot
from supervisor.ui.drawing.counters import figure, since_progress
from supervisor.ui.drawing.header import short_path, state_label
from supervisor.ui.drawing.text import Rows, label, muted, spaced

TITLES = ("State", "Id", "Agent", "No progress", "Same failure")


def session_table(sessions: Sequence[Snapshot], width: int) -> Rows:
    """A row of titles, then a row a session."""
    table = [[muted(title) for title in TITLES], *map(_cells, sessions)]
    widths = [max(cell.cell_length for cell in column) for column in zip(*table, strict=True)]
    room = width - sum(widths) - 2 * len(widths)
    folders = [muted("Folder"), *(Content(short_path(session.cwd, room)) for session in sessions)]
    return [
        spaced([*(cell.truncate(columns, pad=True) for cell, columns in zip(cells, widths, strict=True)), folder], 2)
        for cells, folder in zip(table, folders, strict=True)
    ]


def _cells(session: Snapshot) -> list[Content]:
    status = session.status
    return [
        state_label(session.state),
        label(session.id, 24),
        label(session.agent, 14),
        since_progress(status),
        figure(status.same_failure),
    ]
