"""Draws the panels beside the pane and in the details dialog: gauges, totals, tasks and warnings."""

from collections.abc import Callable

from textual.content import Content

from supervisor.core.events import TaskState
from supervisor.core.status import Ceiling, CeilingKind, Gauge, Status, TaskStatus
from supervisor.core.text import counted
from supervisor.core.verdicts import Flag, TurnKind
from supervisor.ui.drawing.feed import latest_entries
from supervisor.ui.drawing.text import (
    BLANK,
    Rows,
    clickable,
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
)
from supervisor.view.marks import CEILING_NAMES, DOUBTED_TASK, TASK_MARKS
from supervisor.view.snapshot import Snapshot

Guarded = Callable[[str, Callable[[], Rows]], Rows]
"""Draws the named part, or says that it is out of order."""
MOST_TASKS = 200
FLAG_MARK = "⚑"

NAME_COLUMNS = 15
BAR_COLUMNS = 12
SPARKS = "▁▂▃▄▅▆▇█"
SPARK_STYLES = {
    TurnKind.PROGRESS: "$success",
    TurnKind.PROVISIONAL: "$accent",
    TurnKind.NEUTRAL: "$muted",
    TurnKind.STALLED: "$warning",
}
NEAR_A_CEILING = 0.8

TASK_NAME_STYLES = {TaskState.ACTIVE: "bold", TaskState.DONE: "$muted", TaskState.DROPPED: "strike $muted"}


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
        "Flags": [row for flag in reversed(status.flags) for row in _flag(flag, width)],
        "No price known for": [row for model in status.unpriced_models for row in hanging(muted("- "), model, width)],
        "Not in the cost": [row for what in status.uncounted for row in hanging(muted("- "), what, width)],
        "Mode": hanging(BLANK, snapshot.mode, width) if snapshot.mode else [],
        "Impasse reasons": [
            row for reason in status.impasse_reasons for row in indented(muted("- "), prose(reason), width)
        ],
        "Tasks": tasks(status, width, MOST_TASKS),
        "Session": hanging(BLANK, f"{snapshot.id} in {snapshot.cwd}", width, "$muted"),
    }
    titled = [[styled(title, "bold $accent"), *rows] for title, rows in sections.items() if rows]
    return paragraphs([counters(snapshot, now, width), *titled])


def flag_text(flag: Flag) -> Content:
    """Its kind comes first, to survive a cut: "still broken: test_total fails"."""
    return prose(one_line(f"{flag.rule.replace('-', ' ')}: {flag.summary}"))


def _flag(flag: Flag, width: int) -> Rows:
    evidence = [row.pad_left(2) for text in flag.evidence for row in quoted(text, width - 2)]
    return [*indented(styled(f"{FLAG_MARK} ", "$warning"), flag_text(flag), width), *evidence]


def _opens_details(rows: Rows) -> Rows:
    return [clickable(row, "app.do('details')") for row in rows]


def _edged(rows: Rows) -> Rows:
    return [Content.assemble(("│ ", "$line"), row) for row in rows]


def _section(title: str, rows: Rows, width: int) -> Rows:
    return [*_edged([BLANK]), styled("├", "$line") + rule(title, width - 1), *_edged(rows)] if rows else []


def counters(snapshot: Snapshot, now: float, width: int) -> Rows:
    status = snapshot.status
    return [
        _gauge("Since progress", status.since_progress) if status.intern_mode else _without_limit(status),
        *_labelled_gauge("Same failure", status.same_failure, width),
        *(_labelled_gauge("Retries", status.retries, width) if status.retries.value else []),
        _name("Impasse") + _impasse(status),
        *(fit(_name(CEILING_NAMES[each.kind]) + _ceiling(each), width) for each in status.ceilings if each.limit),
        BLANK,
        fit(totals(snapshot, now), width),
        *([fit(spent, width)] if (spent := spend(status)) else []),
        *([muted(counted(status.subagents, "subagent") + " running")] if status.subagents else []),
        sparkline(status.recent_turns, width),
    ]


def folded_counters(snapshot: Snapshot, now: float) -> list[Content]:
    """Gives the panels as one line, from the fullest to the barest."""
    status = snapshot.status
    stalled = since_progress(status)
    gauges = [muted("since progress ") + stalled, muted("same failure ") + figure(status.same_failure)]
    alarms = [
        styled("▲ task alarm", "bold $warning") if status.task_alarms else BLANK,
        muted("retries ") + figure(status.retries) if status.retries.value else BLANK,
    ]
    impasse = muted("impasse ") + _impasse(status, word=False)
    turns = muted(counted(status.turns, "turn"))
    cost = BLANK if status.cost_usd is None else muted(status.cost)
    if ceilings := [each for each in status.ceilings if each.limit and each.kind is CeilingKind.COST]:
        cost = _ceiling(ceilings[0]) if status.cost_usd is not None else cost
    return [
        spaced([*gauges, *alarms, impasse, totals(snapshot, now), spend(status)]),
        spaced([*gauges, *alarms, impasse, turns, spend(status)]),
        spaced([*gauges, *alarms, impasse, turns, cost], 2),
        spaced([*gauges, *alarms, impasse, cost], 2),
        spaced([*gauges, *alarms, cost], 2),
        spaced([*gauges, *alarms], 2),
        spaced([stalled, figure(status.same_failure)], 1),
    ]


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
    parts = []
    if status.cost_usd is not None:
        parts.append(status.cost)
    elif status.unpriced_models:
        parts.append("cost unknown")
    if status.context_tokens:
        limit = f" of {_rounded(status.context_limit)}" if status.context_limit else ""
        parts.append(f"context {_rounded(status.context_tokens)}{limit}")
    return muted(" · ".join(parts))


def sparkline(turns: tuple[TurnKind, ...], width: int) -> Content:
    """Draws a mark for each turn. Each stalled one stands taller than the last, until there is progress."""
    marks, stalled = [], 0
    for kind in turns:
        stalled = 0 if kind is TurnKind.PROGRESS else stalled + (kind is TurnKind.STALLED)
        height = min(stalled + 1, len(SPARKS) - 1) if kind is TurnKind.STALLED else 0
        marks.append((SPARKS[height], SPARK_STYLES[kind]))
    return Content.assemble(*marks[-width:]).simplify()


def since_progress(status: Status) -> Content:
    return figure(status.since_progress) if status.intern_mode else Content(str(status.since_progress.value))


def _alarm_style(gauge: Gauge) -> str:
    if gauge.limit and gauge.value >= gauge.limit:
        return "$error"
    return "$warning" if gauge.warn_at and gauge.value >= gauge.warn_at else ""


def figure(gauge: Gauge) -> Content:
    count = f"{gauge.value}/{gauge.limit}" if gauge.limit else str(gauge.value)
    style = _alarm_style(gauge)
    return styled(f"{count} ▲", f"bold {style}") if style else Content(count)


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


def _without_limit(status: Status) -> Content:
    return Content.assemble(_name("Since progress"), str(status.since_progress.value), muted(" no limit"))


def _impasse(status: Status, word: bool = True) -> Content:
    score = status.impasse_score
    if score >= status.impasse_alert_at:
        return styled(f"{score} high ▲" if word else f"{score} ▲", "bold $warning")
    return Content(str(score)) + muted(" clear" if word else "")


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
