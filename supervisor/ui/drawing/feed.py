"""Draws the progress feed."""

import re
import time
from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len
from textual.content import Content

from supervisor.core.analysis.turn import COMMITTED
from supervisor.core.text import without_escapes
from supervisor.ui.drawing.diff import diff_rows, file_line
from supervisor.ui.drawing.text import (
    BLANK,
    Rows,
    behind_bar,
    clickable,
    first_rows,
    indented,
    muted,
    one_line,
    paragraphs,
    prose,
    quoted,
    styled,
    symbol_of,
    verbatim,
)
from supervisor.view.feed import folded
from supervisor.view.marks import TONE_MARKS
from supervisor.view.snapshot import FeedEntry, FileDiff, Tone

SUMMARY_STYLES = {Tone.MESSAGE: "bold", Tone.NEUTRAL: "$muted", Tone.NOTE: "$muted"}
ROWS_AN_ENTRY = 2
LAST_WORDS = 4
LONGEST_SUMMARY = 2000
SPACE = Content(" ")
ELLIPSIS = muted("…")
# In "tests/test_cart.py::test_total".
SEPARATOR = re.compile(r"/|::")
MOST_EVIDENCE = 100
MOST_DIFFS = 10


def latest_entries(feed: tuple[FeedEntry, ...], width: int, height: int) -> Rows:
    """Draws as much of the folded feed as fits, the newest last. A click opens a line."""
    rows: Rows = []
    for entry in folded(feed):
        entry_rows = _short_entry(entry, width)
        if len(rows) + len(entry_rows) > height:
            break
        rows[:0] = [BLANK, *entry_rows] if entry.tone is Tone.MESSAGE else entry_rows
    if rows and not rows[0]:
        del rows[0]
    return rows if feed else [muted("nothing yet")][:height]


def entry_line(entry: FeedEntry, width: int) -> Content:
    return _abridged(entry, width, most_rows=1)[0]


def evidence(entry: FeedEntry, width: int, files: Sequence[FileDiff] = ()) -> Rows:
    """Shows why it was judged so, then what its calls changed in `files`, then what they printed."""
    heading = indented(_lead(entry), prose(entry.summary, "bold"), width)
    # These quote our own sentences. Any other evidence may be a tool's output, which is shown as it is.
    draw = prose if entry.tone in (Tone.HOLD, Tone.NUDGE) else verbatim
    found = [row for text in entry.evidence[:MOST_EVIDENCE] for row in behind_bar(draw(text), width)]
    diffs = [[file_line(file, width), *diff_rows(file, width)] for file in files[:MOST_DIFFS]]
    more = [muted(f"and {len(files) - MOST_DIFFS:,} more files")] if len(files) > MOST_DIFFS else []
    output = [styled("Output", "bold"), *quoted(without_escapes(entry.output), width)] if entry.output else []
    return [*heading, BLANK, *(paragraphs([found, *diffs, more, output]) or [muted("No further evidence.")])]


@lru_cache(maxsize=128)
def _short_entry(entry: FeedEntry, width: int) -> Rows:
    return [clickable(row, f"app.open_entry({entry.number:d})") for row in _abridged(entry, width, ROWS_AN_ENTRY)]


def _abridged(entry: FeedEntry, width: int, most_rows: int) -> Rows:
    """Cuts a sentence at its end, and any other line in its middle, to keep the verb of "`make` fails again (3)"."""
    lead = _lead(entry)
    room = max(2, width - lead.cell_length)
    summary = prose(one_line(entry.summary, LONGEST_SUMMARY), SUMMARY_STYLES.get(entry.tone, ""))
    if summary.cell_length <= room:
        return [lead + summary]
    if entry.tone in (Tone.MESSAGE, Tone.NUDGE, Tone.HOLD) or entry.summary.startswith(COMMITTED):
        return first_rows(indented(lead, summary[: room * (most_rows + 1)], width), most_rows, width)
    words = [_shortened(word, room) for word in summary.split(" ")]
    rows = indented(lead, SPACE.join(words), width)
    start, ending = words[:-LAST_WORDS], words[-LAST_WORDS:]
    start = start[: room * most_rows // 2]  # No more could fit.
    while len(rows) > most_rows and len(start) + len(ending) > 2:
        if len(start) > 1:
            start.pop()
        elif start:
            ending.pop(0)
        else:
            start.append(ending.pop(0))
            continue
        rows = indented(lead, SPACE.join([*start, ELLIPSIS, *ending]), width)
    return rows[:most_rows]


def _shortened(word: Content, width: int) -> Content:
    """A word wider than a row is mostly a path or a test's id. It keeps its end, from a separator if it has one."""
    if word.cell_length <= width:
        return word
    start = max(0, len(word) - width)
    while cell_len(word.plain[start:]) >= width:
        start += 1
    separator = SEPARATOR.search(word.plain, start)
    return ELLIPSIS + word[separator.start() if separator else start :]


def _lead(entry: FeedEntry) -> Content:
    clock = time.strftime("%H:%M ", time.localtime(entry.at)) if entry.at else ""
    return Content.assemble(muted(clock), symbol_of(TONE_MARKS[entry.tone]), " ")


def latest_release(feed: Sequence[FeedEntry]) -> str:
    """Says how the last hold ended: "released from the board: keep going"."""
    return next((entry.summary for entry in reversed(feed) if entry.tone is Tone.RELEASE), "")
