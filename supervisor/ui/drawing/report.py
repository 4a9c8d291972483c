"""Draws a report's sections, and the notes and labels around them."""

from dataclasses import dataclass, replace

from textual.content import Content

from supervisor.core.verdicts import Hold, Report
from supervisor.ui.drawing.sidebar import warnings
from supervisor.ui.drawing.text import (
    BLANK,
    Rows,
    clickable,
    fit,
    hanging,
    indented,
    key_hint,
    muted,
    one_line,
    paragraphs,
    plain,
    prose,
    quoted,
    spaced,
    styled,
    wrapped,
)
from supervisor.view.report import ASKING, Form, Item, Section, choices, field_wording, sections
from supervisor.view.snapshot import Role, Snapshot, Suggestion

HEADING = "bold $accent"
SUGGESTION_ROWS = 2
FEWEST_ATTEMPTS = 2


@dataclass(frozen=True)
class ReportPage:
    """Lays a report out as rows. The oldest attempts are left out where the options would be out of sight."""

    report: Report
    width: int
    height: int
    typed: str = ""
    """This is the text in the field. The choice that it equals is marked."""

    def rows(self) -> Rows:
        """Gives airy rows where there is room, and dense ones where that avoids scrolling."""
        report = self.report
        while len(report.attempts) > FEWEST_ATTEMPTS and self._rows_to_last_choice(report) > self.height:
            report = replace(report, attempts=report.attempts[1:])
        blocks = [self._section(section) for section in sections(report)]
        airy = paragraphs(blocks)
        return airy if len(airy) <= self.height else [row for block in blocks for row in block]

    def _rows_to_last_choice(self, report: Report) -> int:
        parts = sections(report)
        while parts and parts[-1].form is not Form.CHOICES:
            parts.pop()
        return sum(len(self._section(section)) for section in parts)

    def _section(self, section: Section) -> Rows:
        heading = styled(f"{section.heading}:", HEADING)
        if section.form in (Form.TEXT, Form.LIST) and len(section.items) == 1:
            return wrapped(heading + " " + prose(section.items[0].text.strip()), self.width)
        rows = [row for item in section.items for row in self._item(section.form, item)]
        return rows if section.form is Form.ERROR else [heading, *rows]

    def _item(self, form: Form, item: Item) -> Rows:
        match form:
            case Form.ERROR:
                return hanging(styled("✗ ", "bold $error"), item.text, self.width, "$error")
            case Form.QUOTE:
                return quoted(item.text, self.width, "italic")
            case Form.TEXT | Form.LIST:
                return indented(muted("- "), prose(one_line(item.text, 1000)), self.width)
            case Form.CHOICES:
                return self._choice(item)

    def _choice(self, item: Item) -> Rows:
        text = one_line(item.text, 2000)
        if plain(item.words) == self.typed:
            rows = indented(
                styled("▸ ", HEADING), styled(f"{item.label}: ", HEADING) + prose(text, "$accent"), self.width
            )
        else:
            rows = indented(muted("- "), styled(f"{item.label}: ", "bold") + prose(text), self.width)
        return [clickable(row, f"screen.pick({choices(self.report).index(item.words)})") for row in rows]


def field_labels(hold: Hold, settling: bool) -> tuple[Content, Content, Content]:
    """Gives the field's title, its placeholder, which leaves a cell for the cursor, and the hint below it."""
    wording = field_wording(hold.kind)
    if settling:
        return Content(wording.title), Content(" Keys are ignored until you pause typing…"), BLANK
    hint = "↑↓ pick an option · Enter sends" if choices(hold.report) else "Enter sends"
    return Content(wording.title), Content(f" {wording.to_answer}"), muted(hint)


def notes(snapshot: Snapshot, role: Role, remark: str, width: int) -> Rows:
    """Draws what stays in sight below the report, however it is scrolled."""
    rows: Rows = []
    if remark:
        rows += hanging(styled("» ", HEADING), remark, width, "bold")
    if snapshot.status.asking:
        rows += hanging(styled("… ", HEADING), ASKING, width, "bold")
    rows += warnings(snapshot.hold_notes, width)
    if snapshot.direction_caveat:
        rows += warnings((snapshot.direction_caveat,), width)
    if role is Role.WATCHER:
        rows += hanging(BLANK, "Waiting for direction. You are watching: only the owner can answer.", width, "bold")
    return rows


def suggested(suggestion: Suggestion, key: str, width: int) -> Rows:
    """Draws the start of a suggestion. All of it shows in the field, once it is taken, and in the feed."""
    title = styled(f"Suggested by {one_line(suggestion.source)}:", HEADING)
    taking = key_hint(key, "puts it in the field") if key else BLANK
    rows = quoted(one_line(suggestion.text), width)
    if len(rows) > SUGGESTION_ROWS:
        rows[SUGGESTION_ROWS - 1 :] = [fit(rows[SUGGESTION_ROWS - 1] + " …", width)]
    return [clickable(row, "screen.take_suggestion") for row in (spaced([title, taking]), *rows)]


def first_row_with(rows: Rows, start: str) -> int:
    return next((index for index, row in enumerate(rows) if row.plain.startswith(start)), 0)
