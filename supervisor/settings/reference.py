"""Writes the tables of docs/settings.md from the declarations: python -m supervisor.settings.reference FILE"""

import sys
from pathlib import Path

from supervisor.settings.schema import all_settings, spell
from supervisor.settings.trust import project_may_set

HEADING = "## Reference\n"
COLUMNS = "| Key | Default | Values | A project may set | Meaning |\n|---|---|---|---|---|"


def with_reference(page: str) -> str:
    """Gives the page with everything under its reference heading written afresh."""
    tables: dict[str, list[str]] = {}
    for key, setting in all_settings().items():
        table, _, name = key.rpartition(".")
        title = f"`[{table}]`" if table else "Top level"
        cells = (f"`{name}`", f"`{spell(setting.default)}`", setting.values, project_may_set(setting))
        tables.setdefault(title, []).append(f"| {' | '.join(cells)} | {setting.description} |\n")
    sections = (f"\n### {title}\n\n{COLUMNS}\n{''.join(rows)}" for title, rows in tables.items())
    return page.partition(HEADING)[0] + HEADING + "".join(sections)


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(with_reference(file.read_text(encoding="utf-8")), encoding="utf-8")
