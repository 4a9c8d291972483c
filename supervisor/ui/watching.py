"""Runs the screens of `supervise watch`: one session read-only, or the board and the sessions chosen from it."""

import asyncio
import contextlib
import os
import signal
import sys
from enum import Enum, auto

from supervisor.client.connection import RemoteError
from supervisor.client.lifetime import lend_terminal
from supervisor.client.protocol import Address
from supervisor.client.remote_session import RemoteSession
from supervisor.client.terminal_client import ENDED, TAKEN_OVER
from supervisor.ui.board.board_app import BoardApp
from supervisor.ui.dialogs.draft import Drafts
from supervisor.ui.options import UiOptions
from supervisor.ui.run import run_ui
from supervisor.view.printing import say

NICENESS = 10


class Leaving(Enum):
    """Says why a session's screen closed."""

    QUIT = auto()
    ENDED = auto()
    SIGNALLED = auto()
    TAKEN_OVER = auto()


NOTICES = {
    Leaving.ENDED: "Session {id} has ended.",
    Leaving.TAKEN_OVER: "Session {id} was attached from another terminal.",
}


def watch_one(address: Address, options: UiOptions) -> Leaving:
    # Where processors are few, the owner's typing comes before a watcher's drawing.
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
    return asyncio.run(_watch(address, options))


def run_board(options: UiOptions, selected: str | None) -> None:
    """Shows the board. It gives up the terminal while a session has it, and comes back with that session selected."""
    notice = ""
    drafts: dict[str, Drafts] = {}
    while choice := asyncio.run(BoardApp(options, drafts, selected, notice).run_async()):
        address, selected = choice.address, choice.address.id
        try:
            leaving = _attach(address) if choice.attaches else asyncio.run(_watch(address, options))
        except RemoteError as error:
            notice = str(error)
            continue
        if leaving is Leaving.SIGNALLED:
            break
        notice = NOTICES.get(leaving, "").format(id=selected)
    for unsent in filter(None, map(Drafts.farewell, drafts.values())):
        say(unsent, sys.stdout)


def _attach(address: Address) -> Leaving:
    ending = lend_terminal(address)
    if ending.reason == ENDED:
        return Leaving.ENDED
    if ending.status:
        return Leaving.SIGNALLED
    return Leaving.TAKEN_OVER if ending.reason == TAKEN_OVER else Leaving.QUIT


async def _watch(address: Address, options: UiOptions) -> Leaving:
    session = await RemoteSession.join(address)
    following = asyncio.create_task(session.follow())
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, following.cancel)
    if unsent := await run_ui(session, options):
        say(unsent, sys.stdout)
    if following.cancel():
        return Leaving.QUIT
    return Leaving.SIGNALLED if following.cancelled() else Leaving.ENDED
