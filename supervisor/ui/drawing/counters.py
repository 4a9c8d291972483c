"""The gauges, the totals and the sparkline."""

from textual.content import Content

from supervisor.core.status import Gauge, Status
from supervisor.core.verdicts import TurnKind
from supervisor.session.view import Snapshot
from supervisor.ui.drawing.text import BLANK, Rows, fit, label, muted, spaced, styled

NAME_COLUMNS = 15
BAR_COLUMNS = 12
SPARKS = "▁▂▃▄▅▆▇█"
SPARK_STYLES = {
    TurnKind.PROGRESS: "$success",
    TurnKind.PROVISIONAL: "$accent",
    TurnKind.NEUTRAL: "$muted",
    TurnKind.STALLED: "$warning",
}


def counters(snapshot: Snapshot, now: float, width: int) -> Rows:
    status = snapshot.status
    return [
        _gauge("Since progress", status.since_progress) if status.intern_mode else _without_limit(status),
        *_labelled_gauge("Same failure", status.same_failure, width),
        *(_labelled_gauge("Retries", status.retries, width) if status.retries.value else []),
        _name("Impasse") + _impasse(status),
        BLANK,
        fit(totals(snapshot, now), width),
        *([muted(_count(status.subagents, "subagent") + " running")] if status.subagents else []),
        sparkline(status.recent_turns, width),
    ]


def folded_counters(snapshot: Snapshot, now: float) -> list[Content]:
    """The panels as one line, from the fullest to the barest."""
    status = snapshot.status
    stalled = since_progress(status)
    gauges = [muted("since progress ") + stalled, muted("same failure ") + figure(status.same_failure)]
    alarms = [
        styled("▲ task alarm", "bold $warning") if status.task_alarms else BLANK,
        muted("retries ") + figure(status.retries) if status.retries.value else BLANK,
    ]
    impasse = muted("impasse ") + _impasse(status, word=False)
    return [
        spaced([*gauges, *alarms, impasse, totals(snapshot, now)]),
        spaced([*gauges, *alarms, impasse, muted(_count(status.turns, "turn"))]),
        spaced([*gauges, *alarms, impasse], 2),
        spaced([*gauges, *alarms], 2),
        spaced([stalled, figure(status.same_failure)], 1),
    ]


def totals(snapshot: Snapshot, now: float) -> Content:
    status = snapshot.status
    seconds = (snapshot.ended_at or now) - snapshot.started_at
    parts = [
        _count(status.turns, "turn"),
        f"{_rounded(status.tokens)} tokens" if status.tokens else "",
        _duration(seconds) if snapshot.started_at else "",
    ]
    return muted(" · ".join(part for part in parts if part))


def sparkline(turns: tuple[TurnKind, ...], width: int) -> Content:
    """A mark a turn. Each stalled one stands taller than the last, until there is progress."""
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
    counted = [muted("└ ") + label(gauge.label, width - 2, "$muted")] if gauge.value and gauge.label else []
    return [_gauge(name, gauge), *counted]


def _without_limit(status: Status) -> Content:
    return Content.assemble(_name("Since progress"), str(status.since_progress.value), muted(" no limit"))


def _impasse(status: Status, word: bool = True) -> Content:
    score = status.impasse_score
    if score >= status.impasse_alert_at:
        return styled(f"{score} high ▲" if word else f"{score} ▲", "bold $warning")
    return Content(str(score)) + muted(" clear" if word else "")


def _name(name: str) -> Content:
    return Content(name.ljust(NAME_COLUMNS))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _rounded(number: int) -> str:
    if number >= 1_000_000:
        return f"{number / 1_000_000:.1f}M"
    return f"{number // 1000}k" if number >= 1000 else str(number)


def _duration(seconds: float) -> str:
    hours, minutes = divmod(max(0, int(seconds // 60)), 60)
    return f"{hours} h {minutes:02}" if hours else f"{minutes or '<1'} min"
