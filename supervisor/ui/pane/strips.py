"""Rows as Textual strips, for the times when Textual draws the pane: under a dialog, or for a screenshot."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from rich.color import Color
from rich.segment import ControlType, Segment
from rich.style import Style
from textual.strip import Strip

from supervisor.terminal.rows import attributes, runs
from supervisor.ui.pane.textual_private import drawn_with

_FLAGS = {
    "1": "bold",
    "2": "dim",
    "3": "italic",
    "4": "underline",
    "5": "blink",
    "7": "reverse",
    "8": "conceal",
    "9": "strike",
    "53": "overline",
}
_GROUNDS = {"3": "color", "9": "color", "4": "bgcolor", "10": "bgcolor"}


@lru_cache(maxsize=256)
def strip_of(row: str, column: int | None) -> Strip:
    """Given the row's column on a real terminal, what follows an emoji is put in its place there."""
    segments = []
    for run in runs(row):
        segments.append(Segment(run.text, _style(run.style, run.link)))
        if run.next_column and column is not None:
            move = [(ControlType.CURSOR_MOVE_TO_COLUMN, column + run.next_column - 1)]
            segments.append(Segment(f"\x1b[{column + run.next_column}G", None, move))
    return Strip(segments)


@lru_cache(maxsize=1024)
def _style(parameters: str, link: str) -> Style:
    settings: dict[str, Any] = {"link": link or None}
    for group in attributes(parameters):
        code = group[0].partition(":")[0]
        if code in _FLAGS:
            settings[_FLAGS[code]] = True
        elif code[:-1] in _GROUNDS:
            settings[_GROUNDS[code[:-1]]] = _colour([int(number) for number in group])
    return drawn_with(Style(**settings), parameters)


def _colour(numbers: list[int]) -> Color:
    if len(numbers) == 1:
        return Color.from_ansi(numbers[0] % 10 + (8 if numbers[0] >= 90 else 0))
    return Color.from_ansi(numbers[2]) if len(numbers) == 3 else Color.from_rgb(*numbers[2:])
