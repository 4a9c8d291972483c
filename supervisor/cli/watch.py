"""The `watch` command: one session read-only, or the board of them all."""

import os

import click

from supervisor.cli.options import settings_of
from supervisor.client.catalogue import live_sessions, named_live
from supervisor.errors import UserError
from supervisor.ui.options import checked_options
from supervisor.ui.watching import Leaving, run_board, watch_one


@click.command(epilog="\b\nExamples:\n  supervise watch\n  ssh -t host supervise watch 5e1a")
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--board", is_flag=True, help="Show the board even if one session, or none, is live.")
@click.pass_context
def watch(ctx: click.Context, session_id: str | None, board: bool) -> None:
    """Watch a live session, or see which of several needs you.

    ID may be shortened. With several sessions live and no ID, a board lists them, the neediest first. q leaves.
    """
    addresses = [named_live(session_id)] if session_id else [session.address for session in live_sessions()]
    if not (addresses or board):
        raise UserError("No session is live. For those that have ended: supervise watch --board, or supervise replay")
    if not (os.isatty(0) and os.isatty(1)):
        raise UserError("Watching needs a terminal. Over ssh, use: ssh -t HOST supervise watch")
    settings = settings_of(ctx)
    options = checked_options(settings.ui.theme, settings.ui.keys)
    if board or len(addresses) > 1:
        run_board(options, addresses[0].id if session_id else None)
    elif watch_one(addresses[0], options) is Leaving.ENDED:
        click.echo(f"Session {addresses[0].id} has ended. See: supervise replay {addresses[0].id}")
