"""Makes the pieces of rows. Text from an agent, a tool or a user passes through `plain` on its way in."""

import re
from collections.abc import Iterable, Sequence
from itertools import cycle

from rich.cells import cell_len
from textual.content import Content, Span

from supervisor.text import replace_unprintable
from supervisor.view.marks import Mark

LONGEST_TEXT = 8000
CONTROL_PICTURES = 0x2400

# What does no harm in a terminal, but could hide words from the reader: a zero-width space, a tag character.
INVISIBLE = re.compile("[\u061c\u200b\u200e\u200f\u2028\u2029\u2060-\u206f\ufeff\ufff9-\ufffb\U000e0000-\U000e007f]")

Rows = list[Content]
BLANK = Content("")
CLICK = "@click="
CODE_STYLE = "$accent"
COLOURS = {"good": "$success", "accent": "$accent", "warning": "$warning", "danger": "$error", "muted": "$muted"}
# The span in "ran `make test` twice".
CODE_SPAN = re.compile(r"(?<![\w`])`(?! )([^`\n]+)(?<! )`(?![\w`])")


def plain(text: str, limit: int = LONGEST_TEXT) -> str:
    """Makes control characters and invisible ones visible, and keeps line breaks."""
    shown = replace_unprintable(text[:limit].replace("\r\n", "\n"), _visible, keep="\n")
    shown = INVISIBLE.sub(lambda found: _visible(found[0]), shown)
    return shown + "…" if len(text) > limit else shown


def one_line(text: str, limit: int = 400) -> str:
    return " ".join(plain(text, limit).split())


def _visible(character: str) -> str:
    if character == "\t":
        return "    "
    code = ord(character)
    return chr(CONTROL_PICTURES + code) if code < ord(" ") else f"<U+{code:04X}>"


def styled(text: str, style: str = "") -> Content:
    return Content.styled(text, style) if style else Content(text)


def muted(text: str) -> Content:
    return styled(text, "$muted")


def style_of(mark: Mark) -> str:
    return f"bold {COLOURS[mark.colour]}" if mark.is_loud else COLOURS[mark.colour]


def symbol_of(mark: Mark) -> Content:
    return styled(mark.symbol, style_of(mark))


def clickable(content: Content, action: str) -> Content:
    return content.stylize(CLICK + action)


def without_actions(content: Content) -> Content:
    return Content(content.plain, [span for span in content.spans if not _action_of(span)])


def action_at(content: Content, column: int) -> str:
    def covers(span: Span) -> bool:
        return cell_len(content.plain[: span.start]) <= column < cell_len(content.plain[: span.end])

    return next((action for span in reversed(content.spans) if (action := _action_of(span)) and covers(span)), "")


def _action_of(span: Span) -> str:
    return span.style.removeprefix(CLICK) if isinstance(span.style, str) and span.style.startswith(CLICK) else ""


def key_hint(key: str, label: str, action: str = "") -> Content:
    hint = Content.assemble((key, "bold $accent"), " ", muted(label))
    return clickable(hint, action) if action else hint


def spaced(parts: Iterable[Content], gap: int = 3) -> Content:
    return Content(" " * gap).join(part for part in parts if part)


def fit(content: Content, width: int) -> Content:
    return content.truncate(max(0, width), ellipsis=True)


def fit_words(content: Content, width: int) -> Content:
    """Cuts between two words, unless the first is too long by itself."""
    if content.cell_length <= width:
        return content
    kept = content.truncate(max(0, width - 1)).plain
    end = content.plain.rfind(" ", 0, len(kept) + 1)
    return content[: len(kept[:end].rstrip(" ,;:"))] + muted("…") if end > 2 else fit(content, width)


def spread(left: Content, right: Content, width: int, filler: str = " ") -> Content:
    """`right` sits at the far edge, and `left` gives way to it."""
    if not right:
        return fit(left, width)
    left = fit(left, width - right.cell_length - 2)
    gap = width - left.cell_length - right.cell_length
    between = styled(f" {filler * (gap - 2)} ", "$line") if gap > 4 else Content(" " * gap)
    return fit(left + between + right, width)


def first_that_fits(choices: Sequence[Content], width: int) -> Content:
    return next((choice for choice in choices if choice.cell_length <= width), choices[-1])


def wrapped(content: Content, width: int) -> Rows:
    return [row.rstrip() for row in content.wrap(max(2, width))] or [BLANK]


def first_rows(rows: Rows, most: int, width: int) -> Rows:
    """Keeps at most `most` rows, and ends the last with an ellipsis if there were more."""
    return rows if len(rows) <= most else [*rows[: most - 1], fit(rows[most - 1] + "…", width)]


def verbatim(text: str, style: str = "") -> Content:
    return styled(plain(text).strip("\n"), style)


def prose(text: str, style: str = "") -> Content:
    """Styles the backticked spans of foreign text as code. Nothing else in it is markup."""
    shown = plain(text)
    pieces = CODE_SPAN.split(shown)
    if any("`" in piece for piece in pieces):
        # These may be a shell's own backticks, and a command must be shown as it would run.
        return styled(shown, style)
    return Content.assemble(*map(styled, pieces, cycle([style, CODE_STYLE])))


def indented(lead: Content, content: Content, width: int) -> Rows:
    """Wraps the content, and indents it to clear `lead`."""
    first, *rest = wrapped(content, width - lead.cell_length)
    return [lead + first, *(row.pad_left(lead.cell_length) for row in rest)]


def hanging(lead: Content, text: str, width: int, style: str = "") -> Rows:
    """Shows foreign text as it is, indented to clear `lead`."""
    return indented(lead, verbatim(text, style), width)


def quoted(text: str, width: int, style: str = "") -> Rows:
    """Puts foreign text behind a bar on every row, so that it cannot pass for ours."""
    return behind_bar(verbatim(text, style), width)


def behind_bar(content: Content, width: int) -> Rows:
    return [styled("│ ", "$line") + row for row in wrapped(content, width - 2)]


def label(text: str, width: int, style: str = "") -> Content:
    """Fits foreign text on one row."""
    return fit(styled(one_line(text), style), width)


def rule(title: str, width: int) -> Content:
    tail = "─" * (width - cell_len(title) - 3)
    return Content.assemble(("─ ", "$line"), (title, "bold"), " ", (tail, "$line"))


def paragraphs(blocks: Iterable[Rows]) -> Rows:
    """Joins the blocks, with a blank row between those that have something."""
    return [row for block in blocks if block for row in (BLANK, *block)][1:]
