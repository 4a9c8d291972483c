"""The `watch` command: one session read-only, or the board of them all."""

from __future__ import annotations

import contextlib
import os
import signal
from enum import Enum, auto
from typing import TYPE_CHECKING

import click

from supervisor.cli.options import checked_ui_options, settings_of
from supervisor.errors import UserError

if TYPE_CHECKING:
    from supervisor.client.protocol import Address
    from supervisor.ui.options import UiOptions

NICENESS = 10


class Leaving(Enum):
    """Why a session's screen closed."""

    QUIT = auto()
    ENDED = auto()
    SIGNALLED = auto()
    TAKEN_OVER = auto()


NOTICES = {
    Leaving.ENDED: "Session {id} has ended.",
    Leaving.TAKEN_OVER: "Session {id} was attached from another terminal.",
}


@click.command(epilog="\b\nExamples:\n  supervise watch\n  ssh -t host supervise watch 5e1a")
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--board", is_flag=True, help="Show the board even if one session, or none, is live.")
@click.pass_context
def watch(ctx: click.Context, session_id: str | None, board: bool) -> None:
    """Watch a live session, or see which of several needs you.

    ID may be shortened. With several sessions live and no ID, a board lists them, the neediest first. q leaves.
    """
    import asyncio

    from supervisor.client.catalogue import live_sessions, named_live

    addresses = [named_live(session_id)] if session_id else [session.address for session in live_sessions()]
    if not (addresses or board):
        raise UserError("No session is live. For one that has ended: supervise replay")
    if not (os.isatty(0) and os.isatty(1)):
        raise UserError("Watching needs a terminal. Over ssh, use: ssh -t HOST supervise watch")
    options = checked_ui_options(settings_of(ctx))
    if board or len(addresses) > 1:
        _run_board(options, addresses[0] if session_id else None)
        return
    # Where processors are few, the owner's typing comes before a watcher's drawing.
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
    if asyncio.run(_watch(addresses[0], options)) is Leaving.ENDED:
        click.echo(f"Session {addresses[0].id} has ended. See: supervise replay {addresses[0].id}")


def _run_board(options: UiOptions, selected: Address | None) -> None:
    """The board gives up the terminal while a session has it, and comes back with that session selected."""
    import asyncio

    from supervisor.client.connection import RemoteError
    from supervisor.ui.board.board_app import BoardApp
    from supervisor.ui.dialogs.draft import Drafts

    notice = ""
    drafts: dict[Address, Drafts] = {}
    while choice := asyncio.run(BoardApp(options, drafts, selected, notice).run_async()):
        selected = choice.address
        try:
            leaving = _attach(selected) if choice.attaches else asyncio.run(_watch(selected, options))
        except RemoteError as error:
            notice = str(error)
            continue
        if leaving is Leaving.SIGNALLED:
            break
        notice = NOTICES.get(leaving, "").format(id=selected.id)
    for unsent in filter(None, map(Drafts.farewell, drafts.values())):
        click.echo(unsent)


def _attach(address: Address) -> Leaving:
    from supervisor.client.lifetime import lend_terminal
    from supervisor.client.terminal_client import ENDED, TAKEN_OVER

    ending = lend_terminal(address)
    if ending.reason == ENDED:
        return Leaving.ENDED
    if ending.status:
        return Leaving.SIGNALLED
    return Leaving.TAKEN_OVER if ending.reason == TAKEN_OVER else Leaving.QUIT


async def _watch(address: Address, options: UiOptions) -> Leaving:
    import asyncio

    from supervisor.client.remote_session import RemoteSession
    from supervisor.ui.run import run_ui

    session = await RemoteSession.join(address)
    following = asyncio.create_task(session.follow())
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, following.cancel)
    if unsent := await run_ui(session, options):
        click.echo(unsent)
    if following.cancel():
        return Leaving.QUIT
    return Leaving.SIGNALLED if following.cancelled() else Leaving.ENDED
