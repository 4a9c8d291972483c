"""Draws the text of the board: its heading, a row for each session, and the caption of the preview."""

from collections.abc import Sequence

from textual.content import Content

from supervisor.core.status import Status
from supervisor.ui.drawing.bars import project_name, short_path
from supervisor.ui.drawing.sidebar import FLAG_MARK
from supervisor.ui.drawing.text import (
    BLANK,
    Rows,
    fit,
    label,
    muted,
    one_line,
    spaced,
    spread,
    style_of,
    styled,
    symbol_of,
)
from supervisor.view.marks import SESSION_MARKS, standing
from supervisor.view.needs import reason
from supervisor.view.printing import duration
from supervisor.view.snapshot import Snapshot

GAP = 2
NAMES_FROM = 120
"""From this width on, the agent and the ID have columns too."""
FIGURES = ("Waiting", "Cost")


def heading(sessions: Sequence[Snapshot], width: int) -> Content:
    needy = sum(session.needs is not None for session in sessions)
    summary = muted("none needs you")
    if needy:
        summary = styled(f"{needy} {'needs' if needy == 1 else 'need'} you", "bold $warning")
    return spread(styled("Sessions", "bold"), spaced([summary, muted(f"{len(sessions)} live")]), width, filler="─")


def table(sessions: Sequence[Snapshot], now: float, width: int) -> Rows:
    """Draws a row of titles, then a row for each session. The goal takes the room that is left."""
    columns = {
        "  Project": [_project(session, width // 5) for session in sessions],
        "Reason": [_reason(session, width // 3) for session in sessions],
        "Waiting": [_waiting(session, now) for session in sessions],
        "Cost": [_cost(session.status) for session in sessions],
    }
    if width >= NAMES_FROM:
        columns["Agent"] = [label(session.agent, 14, "$muted") for session in sessions]
        columns["ID"] = [label(session.id, 12, "$muted") for session in sessions]
    columns["Goal"] = [Content(one_line(session.goal)) for session in sessions]
    aligned = [_aligned([muted(title), *cells], right=title in FIGURES) for title, cells in columns.items()]
    return [fit(Content(" " * GAP).join(cells).rstrip(), width) for cells in zip(*aligned, strict=True)]


def caption(session: Snapshot, width: int) -> Rows:
    """Shows what the session's row may have had to cut, then a rule that says whose screen is below."""
    about = muted(one_line(f"{session.agent} {session.id}"))
    folder = styled(short_path(session.cwd, width - about.cell_length - 8), "bold")
    goal = muted("Goal: ") + one_line(session.goal) if session.goal else BLANK
    held = _reason(session, width) if session.status.hold else BLANK
    return [fit(spaced([held, goal]), width), spread(styled("─ ", "$line") + folder, about, width, filler="─")]


def _project(session: Snapshot, width: int) -> Content:
    mark = SESSION_MARKS[standing(session)]
    return symbol_of(mark) + " " + label(project_name(session.cwd) or session.id, width, "bold")


def _reason(session: Snapshot, width: int) -> Content:
    flagged = styled(f" {FLAG_MARK}", "$warning") if session.status.flags else BLANK
    return label(reason(session), width - flagged.cell_length, style_of(SESSION_MARKS[standing(session)])) + flagged


def _waiting(session: Snapshot, now: float) -> Content:
    return Content(duration(now - session.needs_since)) if session.needs_since else BLANK


def _cost(status: Status) -> Content:
    text = status.cost
    return muted(text) if status.cost_usd is None else Content(text)


def _aligned(cells: Rows, *, right: bool) -> Rows:
    width = max(cell.cell_length for cell in cells)
    pad = Content.pad_left if right else Content.pad_right
    return [pad(cell, width - cell.cell_length) for cell in cells]
