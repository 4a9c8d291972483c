"""A file's diff as rows, and the list of changed files."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rich.cells import chop_cells
from textual.content import Content

from supervisor.ui.drawing.text import BLANK, Rows, hanging, muted, one_line, plain, spaced, spread, styled
from supervisor.view.changes import what_a_rewind_does
from supervisor.view.snapshot import FileDiff

# "@@ -12,7 +12,8 @@ def total(cart):"
HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@(.*)")
# "old mode 100644", "Binary files a/logo.png and b/logo.png differ"
TELLING_HEADING = re.compile(r"(?:old|new) mode |Binary files ")
SIGN_STYLES = {"+": "$success", "-": "$error", " ": ""}
STAYING_WORDS = {"unsure": "unsure", "leave": "left alone", "not_covered": "not covered"}
NUMBER_COLUMNS = 4
LONGEST_LINE = 1000
CUT = "… lines left out. `supervise diff` has them all."


def file_line(file: FileDiff, width: int, lead: Content = BLANK) -> Content:
    counts = [(f"+{file.added}", "$success", file.added), (f"-{file.removed}", "$error", file.removed)]
    right = spaced((styled(text, style) for text, style, count in counts if count), 1)
    if not file.can_rewind:
        right = styled(STAYING_WORDS[file.action], "$warning")
    left = lead + muted(f"{file.kind:<9}")
    name = one_line(file.name, 4096)
    room = max(2, width - left.cell_length - right.cell_length - 2)
    return spread(left + (name if len(name) <= room else f"…{name[1 - room :]}"), right, width)


def diff_rows(file: FileDiff, width: int) -> Rows:
    """Numbered lines. Where one line replaces another, the part that differs stands out."""
    rows = hanging(styled("▲ ", "$warning"), note, width) if (note := what_a_rewind_does(file)) else []
    lines = file.diff.removesuffix("\n").split("\n") if file.diff else []
    if lines and not lines[0].startswith("diff --git"):
        return [*rows, *hanging(BLANK, file.diff, width, "$muted")]
    old = new = 0
    in_heading = True
    for line, differing in zip(lines, _differing_parts(lines), strict=True):
        if hunk := HUNK.match(line):
            old, new, in_heading = int(hunk[1]), int(hunk[2]), False
            rows += [muted(f"{'⋯':>{NUMBER_COLUMNS}}   {one_line(hunk[3])}")] if max(old, new) > 1 else []
        elif in_heading or line.startswith("diff --git"):
            in_heading = True
            rows += hanging(BLANK, line, width, "$muted") if TELLING_HEADING.match(line) else []
        elif (sign := line[:1]) in SIGN_STYLES:
            rows += _numbered(line, old if sign == "-" else new, differing, width)
            old, new = old + (sign != "+"), new + (sign != "-")
        elif line.startswith(("\\", "[cut ")):
            rows += hanging(BLANK, line if sign == "\\" else CUT, width, "$muted")
    return rows or [muted("No line differs: the file is empty, or only its mode changed.")]


def _numbered(line: str, number: int, differing: tuple[int, int] | None, width: int) -> Iterator[Content]:
    sign, style = line[0], SIGN_STYLES[line[0]]
    text = styled(_shown(line), style)
    if differing:
        text = text.stylize("bold reverse", *differing)
    gutter = muted(f"{number:>{NUMBER_COLUMNS}} ") + styled(f"{sign} ", style)
    start = 0
    for piece in chop_cells(text.plain, max(2, width - gutter.cell_length)) or [""]:
        yield (muted(f"{'↪ ':>{gutter.cell_length}}") if start else gutter) + text[start : start + len(piece)]
        start += len(piece)


def _shown(line: str) -> str:
    return plain(line[1:], LONGEST_LINE)


def _differing_parts(lines: Sequence[str]) -> list[tuple[int, int] | None]:
    """For each line, where it differs from its counterpart. It has one if as many lines were added as removed."""
    parts: list[tuple[int, int] | None] = [None] * len(lines)
    runs = [(sign, list(run)) for sign, run in groupby(range(len(lines)), lambda index: lines[index][:1])]
    for (sign, removed), (next_sign, added) in pairwise(runs):
        if (sign, next_sign) == ("-", "+") and len(removed) == len(added):
            for pair in zip(removed, added, strict=True):
                texts = [_shown(lines[index]) for index in pair]
                start = _shared_length(*texts)
                tail = _shared_length(*(text[start:][::-1] for text in texts))
                for index, text in zip(pair, texts, strict=True):
                    parts[index] = (start, len(text) - tail) if text[:start].strip() or tail else None
    return parts


def _shared_length(one: str, other: str) -> int:
    pairs = list(zip(one, other, strict=False))
    return next((index for index, (left, right) in enumerate(pairs) if left != right), len(pairs))
