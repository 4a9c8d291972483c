"""Draws what a terminal emulator shows as an SVG. Lines and blocks are shapes, so they join up in any font."""

import re
from dataclasses import dataclass
from html import escape
from itertools import groupby

from pyghostty import Terminal
from rich.cells import cell_len
from rich.color import Color

WIDTH, HEIGHT, MARGIN, TITLE_BAR = 9, 20, 10, 32
FONT = "'Fira Code', 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace"
BLOCKS = "▁▂▃▄▅▆▇█"
LINES = {
    "─": "m0 10h9",
    "━": "m0 10h9",
    "│": "m4.5 0v20",
    "├": "m4.5 0v20m0 -10h4.5",
    "└": "m4.5 0v10h4.5",
    "╭": "m4.5 20v-5.5q0 -4.5 4.5 -4.5",
    "╮": "m4.5 20v-5.5q0 -4.5 -4.5 -4.5",
    "╰": "m4.5 0v5.5q0 4.5 4.5 4.5",
    "╯": "m4.5 0v5.5q0 4.5 -4.5 4.5",
}
PIECE = re.compile(r"[0-9A-Za-z_]+|\S")  # A word, or one other character, so that no ligature forms: "cart", "!".


@dataclass(frozen=True)
class Palette:
    foreground: str
    background: str
    named: str
    """The terminal's eight colours, then its grey. The other bright ones are drawn like the plain ones."""

    def colour(self, value: tuple | None, default: str) -> str:
        if value is None:
            return default
        if value[0] == "rgb":
            return "#{:02x}{:02x}{:02x}".format(*value[1])
        if (index := value[1]) < 16:
            return "#" + self.named.split()[index if index <= 8 else index - 8]
        return Color.from_ansi(index).get_truecolor().hex


DARK = Palette("#d5d9e3", "#14161c", "14161c f0757f 8bcf96 e9be6e 7aa8f5 c79bea 6cc7d6 c5cad6 596175")
LIGHT = Palette("#242936", "#ffffff", "242936 bf2438 17733c 965a00 1a5cc8 8a3fb8 0f7385 d5d9e3 7b8394")


@dataclass(frozen=True)
class Look:
    ink: str
    paper: str
    attributes: str
    faint: bool


def picture(terminal: Terminal, palette: Palette, title: str) -> str:
    columns, rows = terminal.size
    width, height = columns * WIDTH + 2 * MARGIN, rows * HEIGHT + TITLE_BAR + MARGIN
    runs = [run for y, line in enumerate(terminal.text().split("\n")) for run in _runs(terminal, palette, y, line)]
    papers = [_paper(*run) for run in runs if run[3].paper != palette.background]
    lights = [f'<circle cx="{x}" cy="16" r="5.5" fill="#888" opacity=".45"/>' for x in (22, 40, 58)]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
            f' font-family="{FONT}" font-size="14.6" style="font-variant-ligatures:none">',
            f'<rect x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="9" fill="{palette.background}"'
            ' stroke="#888" stroke-opacity=".45"/>',
            *lights,
            f'<text x="{width / 2}" y="21" text-anchor="middle" font-size="13" fill="#888">{escape(title)}</text>',
            f'<g transform="translate({MARGIN} {TITLE_BAR})">',
            *papers,
            *(shape for run in runs for shape in _inks(*run)),
            "</g></svg>\n",
        ]
    )


def _runs(terminal: Terminal, palette: Palette, y: int, line: str) -> list[tuple[int, int, str, Look]]:
    """Neighbouring cells that look alike, each with its place."""
    # A wide character gets a space for its second cell.
    cells = "".join(character.ljust(cell_len(character)) for character in line).ljust(terminal.size[0])
    looks = [_look(terminal.style(x, y), palette) for x in range(terminal.size[0])]
    groups = ((look, list(xs)) for look, xs in groupby(range(len(looks)), looks.__getitem__))
    return [(xs[0], y, cells[xs[0] : xs[-1] + 1], look) for look, xs in groups]


def _look(style: dict, palette: Palette) -> Look:
    ink, paper = palette.colour(style["fg"], palette.foreground), palette.colour(style["bg"], palette.background)
    attributes = ' font-weight="bold"' * style["bold"] + ' font-style="italic"' * style["italic"]
    return Look(*((paper, ink) if style["inverse"] else (ink, paper)), attributes, style["faint"])


def _paper(x: int, y: int, text: str, look: Look) -> str:
    place = f'x="{x * WIDTH}" y="{y * HEIGHT}" width="{len(text) * WIDTH}" height="{HEIGHT}"'
    return f'<rect {place} fill="{look.paper}" shape-rendering="crispEdges"/>'


def _inks(x: int, y: int, text: str, look: Look) -> list[str]:
    return [_ink((x + piece.start()) * WIDTH, y * HEIGHT, piece[0], look) for piece in PIECE.finditer(text)]


def _ink(left: int, top: int, piece: str, look: Look) -> str:
    faint = ' opacity=".55"' * look.faint
    if piece in LINES:
        weight = ' stroke-width="3"' * (piece == "━")
        return f'<path d="M{left} {top}{LINES[piece]}" fill="none" stroke="{look.ink}"{weight}{faint}/>'
    if piece in BLOCKS:
        tall = (BLOCKS.index(piece) + 1) * HEIGHT / 8
        return f'<path d="M{left} {top + HEIGHT}v{-tall}h{WIDTH}v{tall}z" fill="{look.ink}"{faint}/>'
    stretch = f' textLength="{len(piece) * WIDTH}"' * (len(piece) > 1)
    return f'<text x="{left}" y="{top + 15}" fill="{look.ink}"{stretch}{look.attributes}{faint}>{escape(piece)}</text>'
