"""Writes the tables of docs/settings.md from the models: python -m supervisor.settings.reference FILE"""

import sys
from itertools import groupby
from pathlib import Path

from supervisor.settings.catalogue import Entry, catalogue, spell
from supervisor.settings.trust import trust_in

HEADING = "## Reference\n"
COLUMNS = "| Key | Default | Values | A project may set | Meaning |\n|---|---|---|---|---|"


def with_reference(page: str) -> str:
    """The page, with everything under its last heading written afresh."""
    sections = []
    for table, entries in groupby(catalogue().values(), lambda entry: entry.key.rpartition(".")[0]):
        title = f"`[{table}]`" if table else "Top level"
        sections.append("\n".join([f"\n### {title}\n", COLUMNS, *map(_row, entries), ""]))
    return page.partition(HEADING)[0] + HEADING + "".join(sections)


def _row(entry: Entry) -> str:
    name, default = entry.key.rpartition(".")[2], spell(entry.default)
    return f"| `{name}` | `{default}` | {entry.allowed} | {trust_in(entry.key).summary} | {entry.description} |"


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(with_reference(file.read_text(encoding="utf-8")), encoding="utf-8")
