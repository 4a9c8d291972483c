"""Where control sockets are, and what is said on them: one line of JSON from the client, then frames from the session.

The place depends on no variable, because an ssh login, a desktop and a cleared environment all differ in those, and
it is short, because a socket's path has about 100 bytes. Each name says which home the session belongs to.

Every request and every answer carries the protocol's number. A session carries out no request with another number.
"""

import contextlib
import hashlib
import json
import os
import re
import stat
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

PROTOCOL = 2
"""Raise this with any change, here or in `terminal_client.py`, that the other side could misread."""
SHARED_FOLDER = Path("/tmp")

# "9f2c41d07b3e-5e1ab2c4-4711.sock": the home, the session, the supervisor's process
SOCKET_NAME = re.compile(r"([0-9a-f]{12})-(\w{1,32})-(\d{1,9})\.sock")


@dataclass(frozen=True, slots=True)
class Address:
    """A session's socket, and what its name says of the session."""

    path: Path
    home: str
    id: str
    pid: int

    @property
    def need_path(self) -> Path:
        """Gives the file in which the session tells the others that it needs a person."""
        return self.path.with_suffix(".need")


def new_address(session_id: str) -> Address:
    """Chooses the place for this process's socket. Raises OSError if there is no private folder to be had."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
        if _is_private(folder) and os.access(folder, os.W_OK):
            home, pid = home_mark(), os.getpid()
            return Address(folder / f"{home}-{session_id}-{pid}.sock", home, session_id, pid)
    raise PermissionError(f"{next(_folders())} cannot be made, or is not private to this user")


def all_addresses() -> list[Address]:
    """Lists this user's sockets, whatever their home. One may be left over from a session that was killed."""
    paths = [path for folder in dict.fromkeys(_folders()) if _is_private(folder) for path in folder.iterdir()]
    names = ((path, SOCKET_NAME.fullmatch(path.name)) for path in paths)
    return [Address(path, name[1], name[2], int(name[3])) for path, name in names if name]


def home_addresses() -> list[Address]:
    home = home_mark()
    return [address for address in all_addresses() if address.home == home]


def _folders() -> Iterator[Path]:
    name = f"supervise-sockets-{os.geteuid()}"
    yield SHARED_FOLDER / name
    with contextlib.suppress(OSError):
        yield Path(tempfile.gettempdir()) / name


def _is_private(folder: Path) -> bool:
    try:
        facts = folder.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(facts.st_mode) and facts.st_uid == os.geteuid() and not facts.st_mode & 0o077


def home_mark() -> str:
    # Unlike Path.home, this does not raise for a user who has no home.
    home = os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111
    return hashlib.sha256(os.fsencode(home)).hexdigest()[:12]


LONGEST_REQUEST = 1 << 20
FRAME_HEAD = struct.Struct("!BI")
"""A frame begins with its kind and the length of what follows."""
SCREEN_SIZE = struct.Struct("!HH")


class Frame(IntEnum):
    ANSWER = 1
    """It holds JSON, with "error" if nothing was done."""
    SNAPSHOT = 2
    """It holds JSON, whose feed has the entries that are new since the last one."""
    SCREEN = 3
    """It holds a size, and then the output that draws the whole screen."""
    OUTPUT = 4


def frame(kind: Frame, payload: bytes) -> bytes:
    return FRAME_HEAD.pack(kind, len(payload)) + payload


def json_frame(kind: Frame, value: object) -> bytes:
    return frame(kind, json.dumps(value).encode())


def request_line(verb: str, **fields: Any) -> bytes:
    return json.dumps({"protocol": PROTOCOL, "verb": verb, **fields}).encode() + b"\n"


def answer_frame(**fields: Any) -> bytes:
    return json_frame(Frame.ANSWER, {"protocol": PROTOCOL, **fields})


def restart_advice(address: Address) -> str:
    """Words the one error for a client and a session that do not speak the same protocol."""
    return (
        f"Session {address.id} is run by another release of supervise. "
        f"Restart it: quit its agent, or end its process ({address.pid}), and launch it again."
    )
