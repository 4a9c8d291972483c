"""Lets a session learn which of the user's others need a person, without waking them.

A session that needs someone keeps a small file beside its socket. Looking for these costs one listing of that folder.
"""

import contextlib
import json
import os
from dataclasses import dataclass

from supervisor.client.protocol import PROTOCOL, Address, home_addresses
from supervisor.files import read_text, replace_file
from supervisor.view.snapshot import Need

LOOK_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class Neighbour:
    """Another live session that needs a person."""

    need: Need
    folder: str


def post_need(address: Address, need: Need | None, folder: str = "") -> None:
    """Tells the other sessions what this one needs, if anything. A failure costs only that hint, so it is ignored."""
    with contextlib.suppress(OSError):
        if need:
            replace_file(address.need_path, json.dumps({"protocol": PROTOCOL, "need": need, "folder": folder}))
        else:
            address.need_path.unlink(missing_ok=True)


def neighbours_in_need(own_id: str) -> tuple[Neighbour, ...]:
    """Lists the other sessions that need a person, the most urgent first."""
    try:
        others = [address for address in home_addresses() if address.id != own_id]
    except OSError:
        return ()  # The sockets' folder was cleared away meanwhile.
    found = filter(None, map(_posted, others))
    return tuple(sorted(found, key=lambda neighbour: (list(Need).index(neighbour.need), neighbour.folder)))


def _posted(address: Address) -> Neighbour | None:
    try:
        posted = json.loads(read_text(address.need_path))
        os.kill(address.pid, 0)  # This raises if the session was killed, and left its files behind.
        return Neighbour(Need(posted["need"]), str(posted["folder"])) if posted["protocol"] == PROTOCOL else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
