"""Draws the panels beside the pane and in the details dialog: the goal, gauges, checks, changes, tasks and totals."""

from collections.abc import Callable
from functools import lru_cache

from textual.content import Content, Span

from supervisor.core.events import TaskState
from supervisor.core.status import Ceiling, CeilingKind, Gauge, Status, TaskStatus
from supervisor.core.text import counted
from supervisor.core.verdicts import Flag
from supervisor.ui.drawing.feed import latest_entries
from supervisor.ui.drawing.receipt import changes_panel, checks_in_brief, checks_panel
from supervisor.ui.drawing.text import (
    BLANK,
    Rows,
    clickable,
    first_rows,
    fit,
    hanging,
    indented,
    label,
    muted,
    one_line,
    paragraphs,
    prose,
    quoted,
    rule,
    spaced,
    spread,
    styled,
    symbol_of,
    wrapped,
)
from supervisor.view.marks import CEILING_NAMES, DOUBTED_TASK, TASK_MARKS
from supervisor.view.receipt import changes_words
from supervisor.view.snapshot import Snapshot

Guarded = Callable[[str, Callable[[], Rows]], Rows]
"""Draws the named part, or says that it is out of order."""
MOST_TASKS = 200
FLAG_MARK = "⚑"

NAME_COLUMNS = 15
BAR_COLUMNS = 12
AIRY_FROM = 34
"""From this height on, a blank row stands above each panel's title."""
SHORTEST_CHECK = 12
EDGE = styled("│ ", "$line")
NEAR_A_CEILING = 0.8

TASK_NAME_STYLES = {TaskState.ACTIVE: "bold", TaskState.DONE: "$muted", TaskState.DROPPED: "strike $muted"}


def sidebar(snapshot: Snapshot, now: float, width: int, height: int, guarded: Guarded) -> Rows:
    """Gives each panel a share of the height at most. The feed has what is left, above the totals."""
    status, inner = snapshot.status, width - 3
    gap = [EDGE] if height >= AIRY_FROM else []
    share = max(2, height // 9)

    def panel(name: str, action: str, draw: Callable[[], Rows]) -> Rows:
        return [_edged(row.plain, tuple(row.spans), action) for row in guarded(f"{name} panel", draw)]

    def titled(title: str, rows: Rows) -> Rows:
        return [*gap, _title(title, width), *rows] if rows else []

    goal = panel("goal", "receipt", lambda: _goal(snapshot.goal, inner, 3 if gap else 2))
    gauges = panel("counters", "details", lambda: counters(status, inner))
    warned = panel("warnings", "details", lambda: warnings(snapshot.warnings, inner))
    checks = panel("checks", "receipt", lambda: checks_panel(status.receipt, inner, min(share, 4)))
    changes = panel("changes", "receipt", lambda: changes_panel(status.receipt, status.session_receipt, inner, share))
    listed = panel("task", "details", lambda: tasks(status, inner, share))
    below = [EDGE, *panel("totals", "details", lambda: _totals_rows(snapshot, now, inner))]
    above = [
        *([*gap, *goal] if goal else []),
        *gap,
        *gauges,
        *titled("Warnings", warned[: height // 4]),
        *titled("Checks", checks),
        *titled("Changes", changes),
        *titled("Tasks", listed[: height // 4]),
    ]
    room = max(0, height - len(below))
    feed = panel("progress", "", lambda: latest_entries(snapshot.feed, inner, room - len(above) - len(gap) - 1))
    return [*above, *titled("Progress", feed), *[EDGE] * room][:room] + below


def details(snapshot: Snapshot, now: float, width: int) -> Rows:
    status = snapshot.status
    sections = {
        "Warnings": warnings(snapshot.warnings, width),
        "Flags": [row for flag in reversed(status.flags) for row in _flag(flag, width)],
        "No price known for": [row for model in status.unpriced_models for row in hanging(muted("- "), model, width)],
        "Not in the cost": [row for what in status.uncounted for row in hanging(muted("- "), what, width)],
        "Mode": hanging(BLANK, snapshot.mode, width) if snapshot.mode else [],
        f"Impasse score {status.impasse_score}, for these reasons": [
            row for reason in status.impasse_reasons for row in indented(muted("- "), prose(reason), width)
        ],
        "Tasks": tasks(status, width, MOST_TASKS),
        "Session": hanging(BLANK, f"{snapshot.id} in {snapshot.cwd}", width, "$muted"),
    }
    titled = [[styled(title, "bold $accent"), *rows] for title, rows in sections.items() if rows]
    return paragraphs([counters(status, width), _totals_rows(snapshot, now, width), *titled])


def flag_text(flag: Flag) -> Content:
    """Its kind comes first, to survive a cut: "still broken: test_total fails"."""
    return prose(one_line(f"{flag.rule.replace('-', ' ')}: {flag.summary}"))


def _flag(flag: Flag, width: int) -> Rows:
    evidence = [row.pad_left(2) for text in flag.evidence for row in quoted(text, width - 2)]
    return [*indented(styled(f"{FLAG_MARK} ", "$warning"), flag_text(flag), width), *evidence]


@lru_cache(maxsize=128)
def _edged(text: str, spans: tuple[Span, ...], action: str) -> Content:
    """Puts a row behind the edge. Few change between two redraws, and a `Content` is no key: it ignores its styles."""
    row = Content(text, list(spans))
    return EDGE + (clickable(row, f"app.do('{action}')") if action else row)


@lru_cache(maxsize=8)
def _title(title: str, width: int) -> Content:
    return styled("├", "$line") + rule(title, width - 1)


@lru_cache(maxsize=1)
def _goal(goal: str, width: int, most_rows: int) -> Rows:
    return first_rows(wrapped(prose(one_line(goal), "bold"), width), most_rows, width) if goal else []


def counters(status: Status, width: int) -> Rows:
    """Draws the two gauges that lead to most holds, and the others only while they have something to say."""
    return [
        _gauge("Intern mode", status.since_progress) if status.intern_mode else _name("Intern mode") + "off",
        *_labelled_gauge("Same failure", status.same_failure, width),
        *(_labelled_gauge("Retries", status.retries, width) if status.retries.value else []),
        *([_name("Impasse") + impasse] if (impasse := _impasse(status)) else []),
        *(fit(_name(CEILING_NAMES[each.kind]) + _ceiling(each), width) for each in status.ceilings if each.limit),
    ]


def status_line(snapshot: Snapshot, now: float, width: int) -> Content:
    """Gives the panels as one line. The gauges and the worst check always show, and the rest as far as it fits."""
    status = snapshot.status
    gauges = spaced(_gauges_in_brief(status), 2)
    worst, *other_checks = checks_in_brief(status.receipt) or [BLANK]
    checks = [fit(worst, max(SHORTEST_CHECK, width - gauges.cell_length - 2))]
    room = width - spaced([*checks, gauges], 2).cell_length

    def if_it_fits(part: Content) -> Content:
        nonlocal room
        if not part or part.cell_length + 2 > room:
            return BLANK
        room -= part.cell_length + 2
        return part

    checks += map(if_it_fits, other_checks)
    cost = if_it_fits(_cost(status))
    changes = if_it_fits(muted(changes_words(status.receipt)) if status.receipt.files else BLANK)
    turns = if_it_fits(totals(snapshot, now)) or if_it_fits(muted(counted(status.turns, "turn")))
    context = if_it_fits(muted(_context(status)))
    facts = clickable(spaced([*checks, changes], 2), "app.do('receipt')")
    return fit(spaced([facts, clickable(spaced([gauges, turns, cost, context], 2), "app.do('details')")], 2), width)


def _gauges_in_brief(status: Status) -> list[Content]:
    impasse = _impasse(status)
    return [
        muted("intern mode ") + (figure(status.since_progress) if status.intern_mode else "off"),
        muted("same failure ") + figure(status.same_failure) if status.same_failure.value else BLANK,
        styled("▲ task alarm", "bold $warning") if status.task_alarms else BLANK,
        muted("retries ") + figure(status.retries) if status.retries.value else BLANK,
        muted("impasse ") + impasse if impasse else BLANK,
    ]


def _totals_rows(snapshot: Snapshot, now: float, width: int) -> Rows:
    subagents = snapshot.status.subagents
    running = muted(f"{counted(subagents, 'subagent')} running") if subagents else BLANK
    return [fit(row, width) for row in (running, totals(snapshot, now), spend(snapshot.status)) if row]


def totals(snapshot: Snapshot, now: float) -> Content:
    status = snapshot.status
    seconds = (snapshot.ended_at or now) - snapshot.started_at
    parts = [
        counted(status.turns, "turn"),
        f"{_rounded(status.tokens)} tokens" if status.tokens else "",
        _duration(seconds) if snapshot.started_at else "",
    ]
    return muted(" · ".join(part for part in parts if part))


def spend(status: Status) -> Content:
    """Gives "$1.20 · context 84k of 200k", or a blank for an agent that reports no usage."""
    return muted(" · ".join(filter(None, [_cost_words(status), _context(status)])))


def _cost_words(status: Status) -> str:
    if status.cost_usd is None:
        return "cost unknown" if status.unpriced_models else ""
    return status.cost


def _cost(status: Status) -> Content:
    """Gives the cost, against its ceiling if there is one."""
    ceilings = [each for each in status.ceilings if each.limit and each.kind is CeilingKind.COST]
    return _ceiling(ceilings[0]) if ceilings and status.cost_usd is not None else muted(_cost_words(status))


def _context(status: Status) -> str:
    limit = f" of {_rounded(status.context_limit)}" if status.context_limit else ""
    return f"context {_rounded(status.context_tokens)}{limit}" if status.context_tokens else ""


def _alarm_style(gauge: Gauge) -> str:
    if gauge.limit and gauge.value >= gauge.limit:
        return "$error"
    return "$warning" if gauge.warn_at and gauge.value >= gauge.warn_at else ""


def figure(gauge: Gauge) -> Content:
    count = f"{gauge.value}/{gauge.limit}" if gauge.limit else str(gauge.value)
    style = _alarm_style(gauge)
    return styled(f"{count} ▲", f"bold {style}") if style else Content(count)


@lru_cache(maxsize=8)
def _gauge(name: str, gauge: Gauge) -> Content:
    filled = min(BAR_COLUMNS, max(gauge.value > 0, BAR_COLUMNS * gauge.value // max(1, gauge.limit)))
    bar = Content.assemble(("━" * filled, _alarm_style(gauge) or "$accent"), ("─" * (BAR_COLUMNS - filled), "$line"))
    return Content.assemble(_name(name), bar, " ", figure(gauge))


def _labelled_gauge(name: str, gauge: Gauge, width: int) -> Rows:
    rows = [_gauge(name, gauge)]
    if gauge.value and gauge.label:
        rows.append(muted("└ ") + fit(prose(one_line(gauge.label), "$muted"), width - 2))
    return rows


def _ceiling(ceiling: Ceiling) -> Content:
    text = f"{ceiling.amount(ceiling.used)}/{ceiling.amount(ceiling.limit)}"
    if ceiling.kind is CeilingKind.TIME:
        length, unit = (60, "min") if ceiling.limit >= 300 else (1, "s")
        text = f"{ceiling.used // length:.0f}/{ceiling.limit / length:.0f} {unit}"
    if ceiling.used < NEAR_A_CEILING * ceiling.limit:
        return Content(text)
    return styled(f"{text} ▲", "bold $error" if ceiling.is_reached else "bold $warning")


def _impasse(status: Status) -> Content:
    """Gives the score once it is high enough for an alert, and until then a blank."""
    is_high = status.impasse_score >= status.impasse_alert_at
    return styled(f"{status.impasse_score} ▲", "bold $warning") if is_high else BLANK


def _name(name: str) -> Content:
    return Content(name.ljust(NAME_COLUMNS))


def _rounded(number: int) -> str:
    if number >= 1_000_000:
        return f"{number / 1_000_000:.1f}M"
    return f"{number // 1000}k" if number >= 1000 else str(number)


def _duration(seconds: float) -> str:
    hours, minutes = divmod(max(0, int(seconds // 60)), 60)
    return f"{hours} h {minutes:02}" if hours else f"{minutes or '<1'} min"


def tasks(status: Status, width: int, most: int) -> Rows:
    """Draws at most `most` tasks in their own order. It keeps the active and doubted ones first, then the pending."""
    by_interest = sorted(range(len(status.tasks)), key=lambda index: _rank(status.tasks[index]))
    left_out = len(status.tasks) - most
    return [
        *warnings(status.task_alarms, width),
        *(row for index in sorted(by_interest[:most]) for row in _task(status.tasks[index], width)),
        *([muted(f"  and {left_out} more")] if left_out > 0 else []),
    ]


def warnings(texts: tuple[str, ...], width: int) -> Rows:
    return [row for text in texts for row in hanging(styled("▲ ", "$warning"), text, width, "$warning")]


def _rank(task: TaskStatus) -> int:
    return 0 if task.flag else list(TASK_MARKS).index(task.state)


def _task(task: TaskStatus, width: int) -> Rows:
    mark = DOUBTED_TASK if task.flag else TASK_MARKS[task.state]
    name_style = "" if task.flag else TASK_NAME_STYLES.get(task.state, "")
    name = symbol_of(mark) + " " + label(task.name.strip() or "(no name)", width, name_style)
    repeats = styled(f"×{task.selections}" if task.selections > 1 else "", "bold $warning")
    return [spread(name, repeats, width), *(hanging(muted("  "), task.flag, width, "$warning") if task.flag else [])]
