"""The agent's screen for the page: rows of styled text, with its secrets hidden where they stand."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from supervisor.masking import Masker
from supervisor.terminal.rows import attributes, runs
from supervisor.text import replace_unprintable

HIDDEN = "•"
MARGIN = " │┃▌⎿"
"""What agents draw around text that they wrap themselves."""
WRAP_COLUMNS = 8
"""A row that ends this near the right edge may go on in the next."""

FLAGS = {"1": "bold", "2": "faint", "3": "italic", "4": "underline", "7": "reverse", "8": "hidden", "9": "strike"}
CUBE_LEVELS = (0, 95, 135, 175, 215, 255)

Style = dict[str, Any]
"""Flags, and "fg" and "bg": the number of one of the 16 colours that the page chooses, or "#rrggbb"."""


def screen_content(rows: Sequence[str], columns: int, masker: Masker) -> dict[str, Any]:
    """`rows` are a terminal's. Links are dropped, so nothing that the agent prints can be clicked."""
    styled = [[(replace_unprintable(run.text, " "), _style(run.style)) for run in runs(row)] for row in rows]
    lines = _without_secrets(["".join(text for text, _ in row) for row in styled], columns, masker)
    shown = [list(_restyled(line, row)) for line, row in zip(lines, styled, strict=True)]
    while shown and not lines[len(shown) - 1].strip():
        shown.pop()
    return {"columns": columns, "rows": shown}


def _restyled(line: str, row: Sequence[tuple[str, Style]]) -> Iterator[tuple[str, Style]]:
    start = 0
    for text, style in row:
        yield (" " * len(text) if style.get("hidden") else line[start : start + len(text)]), style
        start += len(text)


def _without_secrets(lines: Sequence[str], columns: int, masker: Masker) -> list[str]:
    """A secret may be wrapped over several rows, so they are also read joined, and it is hidden in all its parts."""
    joined = "".join(line.strip(MARGIN) + ("" if _may_go_on(line, columns) else "\n") for line in lines)
    secrets = {secret for text in {"\n".join(lines), joined} for secret in masker.secrets_in(text)}
    if not secrets:
        return list(lines)
    cells = [list(line) for line in lines]
    places = [(y, x) for y, line in enumerate(lines) for x, character in enumerate(line) if character not in MARGIN]
    squeezed = "".join(cells[y][x] for y, x in places)
    for secret in secrets:
        wanted = "".join(character for character in secret if character not in MARGIN + "\n")
        start = squeezed.find(wanted) if wanted else -1
        while start >= 0:
            for y, x in places[start : start + len(wanted)]:
                cells[y][x] = HIDDEN
            start = squeezed.find(wanted, start + len(wanted))
    return ["".join(row) for row in cells]


def _may_go_on(line: str, columns: int) -> bool:
    return len(line.rstrip(MARGIN)) >= columns - WRAP_COLUMNS


@lru_cache(maxsize=1024)
def _style(parameters: str) -> Style:
    style: Style = {}
    for code, *rest in attributes(parameters):
        if flag := FLAGS.get(code.partition(":")[0]):
            style[flag] = True
        elif rest:
            style["fg" if code == "38" else "bg"] = _colour([int(number) for number in rest[1:]])
        elif code.isdigit() and (basic := _basic_colour(int(code))):
            style[basic[0]] = basic[1]
    return style


def _basic_colour(code: int) -> tuple[str, int] | None:
    for first, part, brightness in ((30, "fg", 0), (40, "bg", 0), (90, "fg", 8), (100, "bg", 8)):
        if first <= code < first + 8:
            return part, code - first + brightness
    return None


def _colour(numbers: list[int]) -> int | str:
    """From red, green and blue, or from a place in xterm's 256 colours: 16 basic ones, a cube, and greys."""
    if len(numbers) == 1:
        index = numbers[0]
        if index < 16:
            return index
        cube = [CUBE_LEVELS[(index - 16) // step % 6] for step in (36, 6, 1)]
        numbers = cube if index < 232 else [8 + 10 * (index - 232)] * 3
    return "#" + bytes(numbers).hex()
