"""`supervise replay`."""

import asyncio
import io
import math
import os
import sys

import click

from supervisor.cli.collector import collect_seldom
from supervisor.cli.options import settings_of
from supervisor.cli.output import warn
from supervisor.client.catalogue import chosen_file
from supervisor.errors import UserError
from supervisor.journal.replay import Replay, open_replay
from supervisor.text import printable
from supervisor.transcripts.secrets import masker_for
from supervisor.ui.options import UiOptions, checked_options
from supervisor.view.printing import moment

SECONDS_BEFORE_THE_SCREEN = 0.5
REPLAY_EXAMPLES = """\b
Examples:
  supervise replay
  supervise --strict replay session.jsonl
  supervise replay 5e1a | grep hold"""


@click.command(epilog=REPLAY_EXAMPLES)
@click.argument("source", metavar="[ID|FILE]", required=False)
@click.option("--step", type=click.IntRange(min=0), metavar="N", help="Open at step N, as audit numbers it.")
@click.pass_context
def replay(ctx: click.Context, source: str | None, step: int | None) -> None:
    """Step through a session, or any agent's transcript.

    The arrow keys move by a step, n and b jump between findings, and q leaves. With no terminal, the progress feed is
    printed instead. ID may be shortened; without it, this folder's held or latest session is meant.
    """
    collect_seldom()
    settings = settings_of(ctx)
    has_a_screen = os.isatty(0) and os.isatty(1)
    with chosen_file(source) as path:
        seconds = SECONDS_BEFORE_THE_SCREEN if has_a_screen else math.inf
        view = open_replay(path, settings, seconds, has_panels=has_a_screen)
    if step is not None and not view.seek_step(step):
        raise UserError(f"The session has no step {step}.")
    if has_a_screen:
        # Textual draws on standard error. As with a live session's screen, it does so in UTF-8 in every locale.
        if isinstance(sys.__stderr__, io.TextIOWrapper):
            sys.__stderr__.reconfigure(encoding="utf-8", errors="replace")
        asyncio.run(_show_replay(view, checked_options(settings.ui.theme, settings.ui.keys)))
    else:
        _print_feed(view)


async def _show_replay(view: Replay, options: UiOptions) -> None:
    from supervisor.ui.run import run_ui  # Textual is slow to import, and a piped replay has no screen.

    reading = asyncio.create_task(view.read_the_rest())
    await run_ui(view, options)
    reading.cancel()


def _print_feed(view: Replay) -> None:
    for warning in view.warnings:
        warn(warning)
    mask = masker_for(view.folder()).for_one_printing()
    for entry in view.entries:
        when = f"{moment(entry.at)}  " if entry.at else ""
        click.echo(f"{when}{entry.tone.value:11}  {printable(' '.join(mask(entry.summary).split()))}")
