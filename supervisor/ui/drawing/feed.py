"""The progress feed."""

import time
from functools import lru_cache

from textual.content import Content

from supervisor.session.view import FeedEntry, Tone
from supervisor.ui.drawing.text import BLANK, Rows, clickable, fit, hanging, label, muted, one_line, quoted, styled

MARKS = {
    Tone.PROGRESS: ("✓", "$success", "progress"),
    Tone.PROVISIONAL: ("~", "$accent", "a change, not yet proven"),
    Tone.NEUTRAL: ("·", "$muted", "new information, or waiting"),
    Tone.STALLED: ("=", "$warning", "nothing new"),
    Tone.FAILURE: ("✗", "$error", "a failure"),
    Tone.NUDGE: ("»", "bold $warning", "a nudge"),
    Tone.HOLD: ("■", "$error", "a hold"),
    Tone.RELEASE: ("▶", "$success", "a release"),
    Tone.NOTE: ("i", "$muted", "a note"),
    Tone.WARNING: ("▲", "$warning", "a warning"),
}
SUMMARY_STYLES = {Tone.NEUTRAL: "$muted", Tone.NOTE: "$muted", Tone.NUDGE: "bold", Tone.HOLD: "bold"}
ROWS_AN_ENTRY = 2
MOST_EVIDENCE = 100


def latest_entries(feed: tuple[FeedEntry, ...], width: int, height: int) -> Rows:
    """As many whole entries as fit, the newest last. A click opens one."""
    rows: Rows = []
    for entry in reversed(feed):
        entry_rows = _short_entry(entry, width)
        if len(rows) + len(entry_rows) > height:
            break
        rows[:0] = entry_rows
    return rows if feed else [muted("Each turn will show here.")][:height]


def entry_line(entry: FeedEntry, width: int) -> Content:
    return fit(_lead(entry) + label(entry.summary, width, SUMMARY_STYLES.get(entry.tone, "")), width)


def evidence(entry: FeedEntry, width: int) -> Rows:
    found = [row for text in entry.evidence[:MOST_EVIDENCE] for row in quoted(text, width)]
    return [*hanging(_lead(entry), entry.summary, width, "bold"), BLANK, *(found or [muted("No further evidence.")])]


@lru_cache(maxsize=128)
def _short_entry(entry: FeedEntry, width: int) -> Rows:
    summary = one_line(entry.summary, width * (ROWS_AN_ENTRY + 1))
    rows = hanging(_lead(entry), summary, width, SUMMARY_STYLES.get(entry.tone, ""))
    if len(rows) > ROWS_AN_ENTRY:
        rows[ROWS_AN_ENTRY - 1 :] = [rows[ROWS_AN_ENTRY - 1].truncate(width - 1) + "…"]
    return [clickable(row, f"app.open_entry({entry.number:d})") for row in rows]


def _lead(entry: FeedEntry) -> Content:
    mark, style, _ = MARKS[entry.tone]
    clock = time.strftime("%H:%M ", time.localtime(entry.at)) if entry.at else ""
    return Content.assemble(muted(clock), styled(mark, style), " ")
