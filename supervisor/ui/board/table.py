"""Draws the text of the board: its heading, a row for each session, and what is shown of the selected one."""

from collections.abc import Sequence

from textual.content import Content

from supervisor.client.inbox import EndedSession
from supervisor.core.status import Status
from supervisor.ui.drawing.bars import short_path
from supervisor.ui.drawing.receipt import receipt_page
from supervisor.ui.drawing.sidebar import FLAG_MARK
from supervisor.ui.drawing.text import (
    BLANK,
    Rows,
    first_rows,
    fit,
    indented,
    label,
    muted,
    one_line,
    paragraphs,
    spaced,
    spread,
    style_of,
    styled,
    symbol_of,
    wrapped,
)
from supervisor.view.printing import duration
from supervisor.view.report import Section
from supervisor.view.rows import InboxRow, has_finished, row_of, rows_of, tally
from supervisor.view.snapshot import Snapshot

GAP = 2
ALL_COLUMNS_FROM = 120
"""Below this width the cost, the agent and the ID are left to the caption."""
LEAST_FOR_A_GOAL = 16
WANTED_ROWS = 4
FIGURES = ("Since", "Cost")


def heading(sessions: Sequence[Snapshot], width: int) -> Content:
    needy, count = tally(sessions)
    style = "bold $warning" if any(session.needs_you for session in sessions) else "$muted"
    return spread(styled("Sessions", "bold"), spaced([styled(needy, style), muted(count)]), width, filler="─")


def table(sessions: Sequence[Snapshot], now: float, width: int) -> Rows:
    """Draws a row of titles, then a row for each session. What it wants gets room first, and the goal what is left."""
    rows = rows_of(sessions)
    projects = _column("  Project", [_project(row, width // 5) for row in rows])
    facts = [_column("Since", [muted(duration(now - row.since)) if row.since else BLANK for row in rows])]
    if width >= ALL_COLUMNS_FROM:
        facts.append(_column("Cost", [_cost(session.status) for session in sessions]))
        facts.append(_column("Agent", [label(session.agent, 14, "$muted") for session in sessions]))
        facts.append(_column("ID", [label(session.id, 12, "$muted") for session in sessions]))
    room = width - sum(column[0].cell_length + GAP for column in (projects, *facts))
    most = room * 2 // 3 if width >= ALL_COLUMNS_FROM else room
    wants = _column("State", [_wants(row, session, most) for row, session in zip(rows, sessions, strict=True)])
    columns = [projects, wants, *facts]
    if room - wants[0].cell_length - GAP >= LEAST_FOR_A_GOAL:
        goals = [styled(one_line(session.goal), _ink(row)) for row, session in zip(rows, sessions, strict=True)]
        columns.append(_column("Goal", goals))
    return [fit(Content(" " * GAP).join(cells).rstrip(), width) for cells in zip(*columns, strict=True)]


def caption(session: Snapshot, width: int) -> Rows:
    """Draws a rule that names the selected session, then what its row may have had to cut."""
    cost = "" if session.status.cost_usd is None else session.status.cost
    about = muted(one_line(f"{cost} {session.agent} {session.id}"))
    folder = styled(short_path(session.cwd, width - about.cell_length - 8), "bold")
    rows = [BLANK, spread(styled("─ ", "$line") + folder, about, width, filler="─")]
    if has_finished(session) or session.ended_at:
        return rows  # Its receipt follows, and says all of this.
    if session.goal:
        rows.append(fit(muted("Goal: ") + one_line(session.goal), width))
    if session.needs:
        rows += first_rows(wrapped(_summary(row_of(session), 4000), width), WANTED_ROWS, width)
    return [*rows, BLANK]


def record(session: Snapshot, ended: EndedSession | None, width: int, height: int) -> Rows:
    """Draws the receipt of a session that has finished, or that of an ended one with its holds."""
    if ended:
        return paragraphs([receipt_page(ended.receipt, width, height), *(_hold(hold, width) for hold in ended.holds)])
    return receipt_page(session.status.receipt, width, height) if has_finished(session) else []


def _hold(hold: Section, width: int) -> Rows:
    lines = (indented(muted("- "), Content(one_line(item.text, 2000)), width) for item in hold.items)
    return [*wrapped(styled(one_line(hold.heading), "bold $accent"), width), *(row for line in lines for row in line)]


def _ink(row: InboxRow) -> str:
    return "$muted" if row.is_quiet else ""


def _project(row: InboxRow, width: int) -> Content:
    """Cuts the project's name, and never the ID that tells it from its twin."""
    twin = muted(f" {one_line(row.short_id)}") if row.short_id else BLANK
    return symbol_of(row.mark) + " " + label(row.project, width - twin.cell_length, _ink(row) or "bold") + twin


def _summary(row: InboxRow, limit: int = 400) -> Content:
    reason = styled(one_line(row.reason), _ink(row) or style_of(row.mark))
    return reason + styled(f" · {one_line(row.detail, limit)}", _ink(row)) if row.detail else reason


def _wants(row: InboxRow, session: Snapshot, width: int) -> Content:
    flagged = styled(f" {FLAG_MARK}", "$warning") if session.status.flags else BLANK
    return fit(_summary(row), width - flagged.cell_length) + flagged


def _cost(status: Status) -> Content:
    text = status.cost
    return muted(text) if status.cost_usd is None else Content(text)


def _column(title: str, cells: Rows) -> Rows:
    cells = [muted(title), *cells]
    width = max(cell.cell_length for cell in cells)
    pad = Content.pad_left if title in FIGURES else Content.pad_right
    return [pad(cell, width - cell.cell_length) for cell in cells]
