"""`supervise watch`."""

from __future__ import annotations

import contextlib
import os
import signal
from typing import TYPE_CHECKING

import click

from supervisor.cli.choosing import plain_errors
from supervisor.cli.options import CommandError, checked_ui_options, settings_of

if TYPE_CHECKING:
    from supervisor.session.remote.addresses import Address
    from supervisor.ui.options import UiOptions

NICENESS = 10


@click.command(epilog="\b\nExamples:\n  supervise watch\n  ssh -t host supervise watch 5e1a")
@click.argument("session_id", metavar="[ID]", required=False)
@click.pass_context
def watch(ctx: click.Context, session_id: str | None) -> None:
    """Watch a live session, without being able to change it.

    ID may be shortened. With several sessions live and no ID, pick one from a list. q leaves.
    """
    import asyncio

    with plain_errors():
        addresses = _candidates(session_id)
        if not (os.isatty(0) and os.isatty(1)):
            raise CommandError("Watching needs a terminal. Over ssh, use: ssh -t HOST supervise watch")
        if farewell := asyncio.run(_pick_and_watch(addresses, checked_ui_options(settings_of(ctx)))):
            click.echo(farewell)


def _candidates(session_id: str | None) -> list[Address]:
    from supervisor.session.catalogue import live_sessions
    from supervisor.session.choice import named_live

    if addresses := [named_live(session_id)] if session_id else [session.address for session in live_sessions()]:
        return addresses
    raise CommandError("No session is live. For one that has ended: supervise replay")


async def _pick_and_watch(addresses: list[Address], options: UiOptions) -> str | None:
    from supervisor.session.catalogue import live_sessions
    from supervisor.session.choice import named_live
    from supervisor.ui.run import pick_session

    if len(addresses) == 1:
        return await _watch(addresses[0], options)
    picked = await pick_session(lambda: [session.snapshot for session in live_sessions()], options)
    return await _watch(named_live(picked), options) if picked else None


async def _watch(address: Address, options: UiOptions) -> str | None:
    import asyncio

    from supervisor.session.remote.watcher import Watcher
    from supervisor.ui.run import run_ui

    watcher = await Watcher.join(address)
    # Where processors are few, the owner's typing comes before a watcher's drawing.
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
    following = asyncio.create_task(watcher.follow())
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, following.cancel)
    await run_ui(watcher, options)
    has_ended = following.done() and not following.cancelled()
    following.cancel()
    return f"Session {address.id} has ended. See: supervise replay {address.id}" if has_ended else None
