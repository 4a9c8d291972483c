"""Rewrites the manual's generated parts from the code: make docs

A page marks such a part with `<!-- make docs: NAME -->` and `<!-- end -->`, where NAME is a key of `PARTS`.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import click

from supervisor.cli.main import COMMANDS, main
from supervisor.core.analysis.switches import Exemption
from supervisor.settings.schema import all_settings, spell
from supervisor.settings.trust import project_may_set
from supervisor.ui.keys import Keymap, Place
from supervisor.view import marks
from supervisor.view.events import EVENT_TYPES, VERDICT_TYPES

DOCS = Path(__file__).parent
HELP_WIDTH = 110
# <!-- make docs: keys -->, whatever was generated before, and <!-- end -->
GENERATED_PART = re.compile(r"<!-- make docs: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(columns), "|---" * len(columns) + "|", *map(line, rows)])


def commands() -> str:
    """Gives the help of `supervise` and of each command, as it is printed."""
    root = click.Context(main, info_name="supervise", terminal_width=HELP_WIDTH, **main.context_settings)
    helps = {"supervise": root.get_help()}
    for name in COMMANDS:
        helps[name] = click.Context(main.get_command(root, name), info_name=name, parent=root).get_help()
    return "\n\n".join(f"## {name}\n\n```text\n{text}\n```" for name, text in helps.items())


def keys() -> str:
    keymap = Keymap({})
    sections = []
    for place in Place:
        rows = [
            (f"`{keymap.shown(action.id).replace('^', 'Ctrl+')}`", f"`{action.id}`", action.label, action.tooltip)
            for action in keymap.in_places(place)
        ]
        sections.append(f"### {place}\n\n{table(('Key', 'Id', 'Action', 'Does'), rows)}")
    return "\n\n".join(sections)


def symbols() -> str:
    finishes = (marks.SERVICE_ERROR, marks.RED, marks.ASKS, marks.STILL_RUNNING, marks.GREEN, marks.STALE)
    groups = {
        "A session": (*marks.SESSION_MARKS.values(), *finishes),
        "An entry of the feed": marks.TONE_MARKS.values(),
        "A task": (*marks.TASK_MARKS.values(), marks.DOUBTED_TASK),
    }
    return "\n\n".join(
        table(("Symbol", title), [(f"`{mark.symbol}`", mark.words) for mark in dict.fromkeys(group)])
        for title, group in groups.items()
    )


def settings() -> str:
    sections: dict[str, list[Sequence[str]]] = {}
    for key, setting in all_settings().items():
        section, _, name = key.rpartition(".")
        default = f"`{spell(setting.default)}`"
        row = (f"`{name}`", default, setting.values, project_may_set(setting), setting.description)
        sections.setdefault(f"`[{section}]`" if section else "Top level", []).append(row)
    columns = ("Key", "Default", "Values", "A project may set", "Meaning")
    return "\n\n".join(f"### {title}\n\n{table(columns, rows)}" for title, rows in sections.items())


def exemptions() -> str:
    """Reads each exemption's docstring from the source, because Python keeps none for the members of an enum."""
    statements = ast.parse(inspect.getsource(Exemption)).body[0].body
    rows = [
        (f"`{member.value.value}`", " ".join(docstring.value.value.split()))
        for member, docstring in pairwise(statements)
        if isinstance(member, ast.Assign)
    ]
    return table(("Exemption", "The idea"), rows)


def journal_types() -> str:
    groups = {"An event": EVENT_TYPES, "A verdict": VERDICT_TYPES}
    rows = [(title, ", ".join(f"`{name}`" for name in names)) for title, names in groups.items()]
    return table(("In", "`type` is one of"), rows)


PARTS: dict[str, Callable[[], str]] = {
    "commands": commands,
    "keys": keys,
    "marks": symbols,
    "settings": settings,
    "exemptions": exemptions,
    "journal": journal_types,
}


def regenerated(page: str) -> str:
    """Gives a page's text with each of its generated parts written afresh."""
    return GENERATED_PART.sub(lambda part: f"<!-- make docs: {part[1]} -->\n\n{PARTS[part[1]]()}\n\n<!-- end -->", page)


if __name__ == "__main__":
    for path in DOCS.rglob("*.md"):
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")
