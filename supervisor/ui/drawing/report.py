"""The text of the stuck report and of the library question."""

from dataclasses import dataclass
from string import ascii_uppercase

from textual.content import Content

from supervisor.core.verdicts import Hold, HoldKind, LibraryQuestion, Report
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
from supervisor.view.printing import options_heading
from supervisor.view.snapshot import Role, Snapshot, Suggestion

HEADING = "bold $accent"
AGENT_WORDS = "The agent's own words"
SUGGESTION_ROWS = 2
FEWEST_ATTEMPTS = 3
LAST_THEORY = "My last theory (my words, unverified):"
FIELD_WORDS = {
    HoldKind.STUCK: ("Waiting for direction.", "Tell the agent what to do", "↑↓ pick an option"),
    HoldKind.BUDGET: ("Waiting for direction.", "Tell the agent what to do", "↑↓ pick an option"),
    HoldKind.LIBRARY: ("Waiting for your choice.", "Name the package to use", "↑↓ pick a candidate"),
}


def choices(report: Report) -> list[str]:
    """What can be picked to fill the field."""
    offered = [candidate.name for candidate in report.library.candidates] if report.library else report.options
    return [plain(text) for text in offered[: len(ascii_uppercase)]]


@dataclass(frozen=True)
class ReportPage:
    """Lays a report out as rows."""

    report: Report
    width: int
    height: int
    typed: str = ""
    """What is in the field: the choice that it equals is marked."""

    def rows(self) -> Rows:
        """Airy where there is room, and dense where that avoids scrolling."""
        blocks = self._library(self.report.library) if self.report.library else self._stuck(self._attempts())
        airy = paragraphs(blocks)
        return airy if len(airy) <= self.height else [row for block in blocks for row in block]

    def _attempts(self) -> tuple[str, ...]:
        """The oldest are left out where the options would otherwise be out of sight."""
        attempts = self.report.attempts
        while len(attempts) > FEWEST_ATTEMPTS and sum(map(len, self._stuck(attempts)[:-3])) > self.height:
            attempts = attempts[1:]
        return attempts

    def _stuck(self, attempts: tuple[str, ...]) -> list[Rows]:
        report = self.report
        options = [self._choice(index, "Option {}: ", text) for index, text in enumerate(choices(report))]
        return [
            [row for line in report.error for row in hanging(styled("✗ ", "bold $error"), line, self.width, "$error")],
            self._sentence("What I'm trying to accomplish:", report.goal),
            self._sentence("Why it is held:", report.ceiling),
            self._list("Spent so far:", report.spent if report.ceiling else ()),
            self._list("Tried so far:", attempts),
            self._sentence("What keeps failing:", report.failing),
            self._sentence(LAST_THEORY, f'"{report.theory}"' if report.theory else ""),
            _headed(options_heading(report), options),
            self._sentence("Spent so far:", "" if report.ceiling else "; ".join(report.spent)),
            self._agent_words(f"{AGENT_WORDS}:"),
            self._list("Likely causes:", report.causes),
        ]

    def _library(self, question: LibraryQuestion) -> list[Rows]:
        candidates = [
            self._choice(index, "{}: ", " — ".join(filter(None, (candidate.name, candidate.description))))
            + hanging(muted("     $ "), candidate.install, self.width, "$muted")
            for index, candidate in enumerate(question.candidates[: len(ascii_uppercase)])
        ]
        return [
            self._sentence("What I'm trying to accomplish:", self.report.goal),
            self._sentence("The gap:", question.gap),
            self._sentence("Manifests checked:", ", ".join(question.manifests) or "none found, so nothing is declared"),
            _headed("Candidates (none is a recommendation):", candidates),
            self._agent_words(f"{AGENT_WORDS} (possibly incomplete):"),
        ]

    def _sentence(self, heading: str, text: str) -> Rows:
        return wrapped(Content.assemble((heading, HEADING), " ", prose(text.strip())), self.width) if text else []

    def _list(self, heading: str, items: tuple[str, ...]) -> Rows:
        if len(items) == 1:
            return self._sentence(heading, one_line(items[0], 1000))
        return _headed(heading, [indented(muted("- "), prose(one_line(item, 1000)), self.width) for item in items])

    def _choice(self, index: int, name: str, text: str) -> Rows:
        picked = choices(self.report)[index] == self.typed
        bullet = styled("▸ ", "bold $accent") if picked else muted("- ")
        title = styled(name.format(ascii_uppercase[index]), "bold $accent" if picked else "bold")
        first, *rest = wrapped(title + prose(one_line(text, 2000), "$accent" if picked else ""), self.width - 2)
        return [clickable(row, f"screen.pick({index})") for row in (bullet + first, *(row.pad_left(2) for row in rest))]

    def _agent_words(self, heading: str) -> Rows:
        words = self.report.agent_words
        return _headed(heading, [quoted(words, self.width, "italic")] if words else [])


def field_labels(hold: Hold, settling: bool) -> tuple[Content, Content, Content]:
    """The field's title, its placeholder, which leaves a cell for the cursor, and the hint below it."""
    title, placeholder, picking = FIELD_WORDS[hold.kind]
    if settling:
        return Content(title), Content(" Keys are ignored until you pause typing…"), BLANK
    hint = f"{picking} · Enter sends" if choices(hold.report) else "Enter sends"
    return Content(title), Content(f" {placeholder}"), muted(hint)


def notes(snapshot: Snapshot, role: Role, remark: str, width: int) -> Rows:
    """What stays in sight below the report, however it is scrolled."""
    asking = "Waiting for the agent's one reply. It can run no tool." if snapshot.status.asking else ""
    watching = "Waiting for direction. You are watching: only the owner can answer." if role is Role.WATCHER else ""
    return [
        *(hanging(styled("» ", "bold $accent"), remark, width, "bold") if remark else []),
        *(hanging(styled("… ", "bold $accent"), asking, width, "bold") if asking else []),
        *warnings(snapshot.hold_notes, width),
        *(warnings((snapshot.direction_caveat,), width) if snapshot.direction_caveat else []),
        *(hanging(BLANK, watching, width, "bold") if watching else []),
    ]


def suggested(suggestion: Suggestion, key: str, width: int) -> Rows:
    """Its start. All of it shows in the field, once it is taken, and in the feed."""
    title = styled(f"Suggested by {one_line(suggestion.source)}:", HEADING)
    taking = key_hint(key, "puts it in the field") if key else BLANK
    rows = quoted(one_line(suggestion.text), width)
    if len(rows) > SUGGESTION_ROWS:
        rows[SUGGESTION_ROWS - 1 :] = [fit(rows[SUGGESTION_ROWS - 1] + " …", width)]
    return [clickable(row, "screen.take_suggestion") for row in (spaced([title, taking]), *rows)]


def first_row_with(rows: Rows, start: str) -> int:
    return next((index for index, row in enumerate(rows) if row.plain.startswith(start)), 0)


def _headed(heading: str, items: list[Rows]) -> Rows:
    return [styled(heading, HEADING), *(row for item in items for row in item)] if items else []
