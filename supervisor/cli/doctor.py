"""`supervise doctor`."""

import os
import shutil
import textwrap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import click

from supervisor.agents.doctor import Diagnosis, diagnose
from supervisor.agents.registry import SPECS
from supervisor.places import working_folder
from supervisor.text import printable_line

LABEL_WIDTH = 12


@click.command(epilog="\b\nExample:\n  supervise doctor")
def doctor() -> None:
    """Say which agents are here, and how each would be supervised.

    For each agent on your PATH: its version, how it would be observed and held in this folder, and what stands in
    the way. It runs each agent only to ask about it, and changes no setting.
    """
    cwd = working_folder()
    with ThreadPoolExecutor() as pool:
        for diagnosis in pool.map(lambda spec: diagnose(spec, os.environ, cwd), SPECS):
            click.echo("\n".join(_lines(diagnosis)) + "\n")
    click.echo("Any other program is judged from its output: supervise run -- COMMAND")


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    spec = diagnosis.spec
    name = click.style(spec.name, bold=True)
    if not (install := diagnosis.install):
        yield f"{name}: not installed"
        yield _row("install", spec.install_hint)
        return
    state = click.style("needs attention", "yellow") if diagnosis.obstacles else click.style("ready", "green")
    version = ".".join(map(str, install.version))
    yield f"{name} {version}".rstrip() + f": {state}"
    yield _row("found at", click.format_filename(install.path))
    yield _row("observed by", spec.observed_by)
    yield _row("on a hold", spec.on_a_hold)
    if version not in spec.tested:
        yield _row("tested with", " and ".join(spec.tested))
    for obstacle in diagnosis.obstacles:
        yield _row("in the way", obstacle)


def _row(label: str, text: str) -> str:
    lead = f"  {label:<{LABEL_WIDTH}} "
    width = max(shutil.get_terminal_size().columns, 60)
    return textwrap.fill(
        printable_line(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
