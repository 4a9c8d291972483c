"""`supervise replay`."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING

import click

from supervisor.cli.choosing import chosen_file
from supervisor.cli.options import checked_ui_options, settings_of

if TYPE_CHECKING:
    from supervisor.session.replay import Replay
    from supervisor.ui.options import UiOptions

SECONDS_BEFORE_THE_SCREEN = 0.5
EXAMPLES = """\b
Examples:
  supervise replay
  supervise --strict replay session.jsonl
  supervise replay 5e1a | grep hold"""


@click.command(epilog=EXAMPLES)
@click.argument("source", metavar="[ID|FILE]", required=False)
@click.pass_context
def replay(ctx: click.Context, source: str | None) -> None:
    """Step through a session, or any agent's transcript.

    The arrow keys move by a step, n and b jump between findings, and q leaves. With no terminal, the progress feed is
    printed instead. ID may be shortened; without it, this folder's held or latest session is meant.
    """
    import asyncio

    from supervisor.session.replay_sources import open_replay

    settings, has_a_screen = settings_of(ctx), os.isatty(0) and os.isatty(1)
    with chosen_file(source) as path:
        view = open_replay(path, settings, SECONDS_BEFORE_THE_SCREEN if has_a_screen else math.inf)
    if has_a_screen:
        asyncio.run(_show(view, checked_ui_options(settings)))
    else:
        _print_feed(view)


async def _show(view: Replay, options: UiOptions) -> None:
    import asyncio

    from supervisor.ui.run import run_ui

    reading = asyncio.create_task(view.read_the_rest())
    await run_ui(view, options)
    reading.cancel()


def _print_feed(view: Replay) -> None:
    from supervisor.session.report_text import printable
    from supervisor.session.wording import moment

    for warning in view.warnings:
        click.echo(f"supervise: warning: {warning}", err=True)
    for entry in view.entries:
        when = f"{moment(entry.at)}  " if entry.at else ""
        click.echo(f"{when}{entry.tone.value:11}  {printable(' '.join(entry.summary.split()))}")
