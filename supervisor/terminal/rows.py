"""A row of the screen is the string that draws it, so showing one takes no further work.

Besides text it holds only these, and it starts and ends with no style or link:

    ESC[0;1;31m     a style, from scratch; without the 0, it adds to the one before
    ESC]8;;URL ST   a link; an empty URL ends it
    ESC[nX          n blank cells, without moving: the rest of the row, or the ground under an emoji
    ESC[nG          go to column n: after an emoji, whose width terminals disagree on
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

PLAIN = "\x1b[0m"

# ESC[0;1m, ESC[12X, ESC[7G or ESC]8;;https://example.com ESC\
_CODE = re.compile(r"\x1b\[([\d;:]*)([mXG])|\x1b\]8;[^;]*;([^\x1b]*)\x1b\\")
# ESC[7G
_COLUMN = re.compile(r"\x1b\[(\d+)G")
# ESC[12X or ESC[7G
_PLACEMENT = re.compile(r"\x1b\[\d+[XG]")
_COLOUR_INTRODUCERS = ("38", "48")


class StyledRun(NamedTuple):
    """A stretch of a row in one style."""

    text: str
    style: str
    """SGR parameters, such as "1;31"."""
    link: str
    next_column: int = 0
    """For an emoji, the column after it, from 1."""


def runs(row: str) -> Iterator[StyledRun]:
    style = link = ""
    position = 0
    for code in _CODE.finditer(row):
        if code.start() > position:
            yield StyledRun(row[position : code.start()], style, link, int(code[1]) if code[2] == "G" else 0)
        position = code.end()
        if code[2] == "m":
            style = code[1][2:] if code[1][0] == "0" else f"{style};{code[1]}"
        elif code[2] is None:
            link = code[3]
    if position < len(row):
        yield StyledRun(row[position:], style, link)


def attributes(style: str) -> Iterator[list[str]]:
    """Groups a style's parameters: "1;38;5;200" gives ["1"] and ["38", "5", "200"]."""
    parameters = style.split(";") if style else []
    while parameters:
        count = 1
        if parameters[0] in _COLOUR_INTRODUCERS:
            count = 3 if parameters[1] == "5" else 5
        yield parameters[:count]
        del parameters[:count]


def plain_text(row: str, *, without_faint: bool = False) -> str:
    if not without_faint:
        return _CODE.sub("", row).rstrip(" ")
    return "".join(" " * len(run.text) if ["2"] in attributes(run.style) else run.text for run in runs(row)).rstrip(" ")


def shifted(row: str, columns: int) -> str:
    """The row as drawn `columns` from the left edge."""
    return _COLUMN.sub(lambda code: f"\x1b[{int(code[1]) + columns}G", row)


def flowing(row: str) -> str:
    """The row as ordinary output, for a terminal of any width."""
    return _PLACEMENT.sub("", row)
