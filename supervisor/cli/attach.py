"""The commands for a session that runs on without its terminal: `attach` and `stop`."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from supervisor.cli.output import print_line
from supervisor.client.catalogue import choose_live, folder_of, here, live_sessions
from supervisor.client.lifetime import lend_terminal, stop_session
from supervisor.client.protocol import Address
from supervisor.errors import UserError
from supervisor.places import working_folder
from supervisor.view.snapshot import Snapshot


@click.command(epilog="\b\nExamples:\n  supervise attach\n  ssh -t host supervise attach 5e1a")
@click.argument("session_id", metavar="[ID]", required=False)
@click.pass_context
def attach(ctx: click.Context, session_id: str | None) -> None:
    """Take full control of a live session in this terminal.

    ID may be shortened, or left out when one session of this project is the obvious one. A terminal that has the
    session loses it. Detach, in the menu, leaves again; so does closing this terminal. If the agent ends, its
    exit status is ours.
    """
    address = _to_attach(session_id)
    if not (os.isatty(0) and os.isatty(1)):
        raise UserError(f"Attaching needs a terminal. Over ssh, use: ssh -t HOST supervise attach {address.id}")
    ctx.exit(lend_terminal(address).status)


def _to_attach(session_id: str | None) -> Address:
    """A fresh login is in the home folder, which is no project, so there the only detached session is meant."""
    try:
        return choose_live(session_id, _detached, here)
    except UserError:
        if session_id or working_folder().resolve() != Path.home().resolve():
            raise
        detached = [each.address for each in live_sessions() if each.snapshot.detached]
        if len(detached) != 1:
            raise
        return detached[0]


def _detached(sessions: Sequence[Snapshot]) -> list[Snapshot]:
    return [session for session in sessions if session.detached]


@click.command(epilog="\b\nExample:\n  supervise stop 5e1a")
@click.argument("session_id", metavar="[ID]", required=False)
def stop(session_id: str | None) -> None:
    """End a live session and its agent, with no further turn.

    ID may be shortened, or left out when this project has only one live session. The agent's own processes are refused.
    """
    address = choose_live(session_id)
    folder = folder_of(address)
    stop_session(address)
    print_line(f"Session {address.id} in {folder} has ended. See: supervise replay {address.id}")
