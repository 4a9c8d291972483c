"""Records where each `supervise web` listens, so that a later command can print a link to it."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from supervisor.client.web_links import links_path
from supervisor.files import locked, make_folder, replace_file

FORMAT_VERSION = 1
RECORD = "server.json"


@dataclass(frozen=True, slots=True)
class RunningServer:
    host: str
    port: int
    origin: str
    """What its links begin with."""


@contextlib.contextmanager
def recorded(server: RunningServer) -> Iterator[None]:
    """The record counts only while its folder is locked, so that of a killed server misleads nobody."""
    folder = _servers_folder() / str(os.getpid())
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # The page works without it.
            stack.enter_context(locked(make_folder(folder)))
            replace_file(folder / RECORD, json.dumps({"version": FORMAT_VERSION, **asdict(server)}))
        yield


def running_servers() -> Iterator[RunningServer]:
    """Also removes the records of those that have ended."""
    for record in sorted(_servers_folder().glob(f"*/{RECORD}")):
        with contextlib.suppress(OSError, ValueError):
            if _is_locked(record.parent):
                match json.loads(record.read_bytes()):
                    case {"version": 1, "host": str(host), "port": int(port), "origin": str(origin)}:
                        yield RunningServer(host, port, origin)
            else:
                record.unlink()
                record.parent.rmdir()


def _is_locked(folder: Path) -> bool:
    try:
        with locked(folder, seconds=0):
            return False
    except TimeoutError:
        return True


def _servers_folder() -> Path:
    return links_path().with_name("servers")
