"""Keeps others out of the web page: its links' secrets, and the checks that every request passes.

A link ends in `#key=SECRET`. A browser never sends that part by itself, so it is in no log of ours or of a proxy. The
page posts it once, and gets a cookie that is derived from it. Another site is kept out by the Host check (DNS
rebinding), the Origin check and SameSite. The agent runs as the user and can read the stored secrets, so a request to
act is also traced to the process that sent it.
"""

import contextlib
import hashlib
import hmac
import ipaddress
import json
import re
import secrets
import socket
import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from starlette.exceptions import HTTPException

from supervisor.files import locked, make_folder, replace_file
from supervisor.places import state_folder
from supervisor.session.ipc.peers import runs_under
from supervisor.session.ipc.protocol import home_addresses

FORMAT_VERSION = 1
SECRET_BYTES = 18
# "Zq7-Zq7_Zq7Zq7Zq7Zq7Zq7Z"
SECRET = re.compile(r"[A-Za-z0-9_-]{24,}")


class Access(StrEnum):
    CONTROL = "control"
    VIEW = "view"


class LinksError(Exception):
    """The message is for the user."""


@dataclass(frozen=True, slots=True)
class Secrets:
    """Those of the two links. Without one for control, nobody has it."""

    view: str
    control: str | None = None

    @classmethod
    def new(cls, *, with_control: bool = True) -> "Secrets":
        return cls(secrets.token_urlsafe(SECRET_BYTES), secrets.token_urlsafe(SECRET_BYTES) if with_control else None)

    def by_access(self) -> dict[Access, str]:
        return {Access.VIEW: self.view} | ({Access.CONTROL: self.control} if self.control else {})


def secrets_path() -> Path:
    return state_folder() / "web" / "links.json"


def stored_secrets(*, replace: bool = False) -> Secrets:
    """Makes them on first use. Raises LinksError."""
    path = secrets_path()
    try:
        with locked(make_folder(path.parent)):
            if replace or not path.exists():
                replace_file(path, json.dumps({"version": FORMAT_VERSION, **asdict(Secrets.new())}), durable=True)
    except OSError as error:
        raise LinksError(f"{path} cannot be written: {error.strerror}.") from None
    return read_secrets()


def read_secrets() -> Secrets:
    """Raises LinksError."""
    path = secrets_path()
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise LinksError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError:
        stored = None
    match stored:
        case {"version": int(version), "view": str(view), "control": str(control)}:
            if version == FORMAT_VERSION and SECRET.fullmatch(view) and SECRET.fullmatch(control):
                return Secrets(view, control)
    raise LinksError(f"{path} is damaged, or of a later version. To replace it: supervise web --new-links")


def cookie_for(secret: str) -> str:
    """It outlives a restart, and does not give the link away."""
    return hmac.new(secret.encode(), b"cookie", hashlib.sha256).hexdigest()


MOST_GUESSES = 10
GUESS_SECONDS = 60.0
MOST_GUESSERS = 1000
NO_SECRET = "Open the link that `supervise web` printed. If the links were replaced, this one has ended."
TOO_MANY_GUESSES = "Too many wrong links. Try again in a minute."


class Guard:
    """Decides who a request is from, and raises HTTPException to refuse it."""

    def __init__(self, known: Secrets, host: str, public_url: str) -> None:
        """`host` is what we listen on, and `public_url` where a proxy offers the page, if anywhere."""
        self.secrets = known
        self._public_origin = public_url
        self._names = {"localhost", host.lower(), urlsplit(public_url).hostname} - {None}
        if not is_loopback(host):
            self._names.add(socket.gethostname().lower())
        self._takes_any_address = not is_loopback(host)
        self._guesses: dict[str, deque[float]] = {}

    def check_host(self, host: str) -> None:
        """Any port will do, since `ssh -L` can change it. Only a name can be made to point here by another site."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if not (name in self._names or is_loopback(name) or (self._takes_any_address and _ip_address(name))):
            raise HTTPException(421, "This is not an address of the page. For a proxy's, set web.url in config.toml.")

    def check_origin(self, method: str, headers: Mapping[str, str]) -> None:
        """A browser names the origin of every POST, and of a GET that another site's script makes."""
        origin, host = headers.get("origin"), headers.get("host")
        is_ours = origin in (f"http://{host}", f"https://{host}", self._public_origin) and bool(origin)
        is_unnamed = origin is None and method in ("GET", "HEAD")
        if not (is_ours or is_unnamed) or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(403, "This request comes from another site.")

    def enter(self, secret: str, client: str) -> tuple[Access, str]:
        """Swaps a link's secret for its cookie. After too many wrong ones, not even the right one is looked at."""
        if self._has_guessed_too_often(client):
            raise HTTPException(429, TOO_MANY_GUESSES)
        cookie = cookie_for(secret) if SECRET.fullmatch(secret) else "malformed"
        return self.access_of(cookie, client), cookie

    def access_of(self, cookie: str | None, client: str) -> Access:
        """A browser that is in stays in whatever others guess, since behind a proxy all share one address."""
        if not cookie:
            raise HTTPException(401, NO_SECRET)
        if access := self.current_access(cookie):
            return access
        if self._has_guessed_too_often(client):
            raise HTTPException(429, TOO_MANY_GUESSES)
        if len(self._guesses) >= MOST_GUESSERS:
            del self._guesses[next(iter(self._guesses))]
        self._guesses.setdefault(client, deque(maxlen=MOST_GUESSES)).append(time.monotonic())
        raise HTTPException(401, NO_SECRET)

    def current_access(self, cookie: str) -> Access | None:
        for access, secret in self.secrets.by_access().items():
            if hmac.compare_digest(cookie.encode(errors="replace"), cookie_for(secret).encode()):
                return access
        return None

    def _has_guessed_too_often(self, client: str) -> bool:
        times = self._guesses.get(client, deque())
        return len(times) == MOST_GUESSES and time.monotonic() - times[0] < GUESS_SECONDS


def is_loopback(host: str) -> bool:
    address = _ip_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_an_agents(pid: int) -> bool:
    """Whether the process was started from inside one of the sessions that the page shows."""
    return any(runs_under(pid, address.pid, address.id) for address in home_addresses())


def is_from_an_agent(client: tuple[str, int], own_port: int) -> bool:
    """Whether an agent's process holds the far end of this connection.

    The session's own check sees only this server. A proxy or another machine is no process of ours, and passes.
    """
    host, port = client
    return any(
        is_an_agents(pid)
        for pid, near, far in _connections()
        if (_ip_address(near[0]), near[1], far[1]) == (_ip_address(host), port, own_port)
    )


def _connections() -> Iterator[tuple[int, tuple[str, int], tuple[str, int]]]:
    """The TCP connections of the processes that we may look at: the process, its end and the other."""
    try:
        found = [(each.pid, each.laddr, each.raddr) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:  # macOS tells a user only of one process at a time.
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                found += [(process.pid, each.laddr, each.raddr) for each in process.net_connections("tcp")]
    return ((pid, near, far) for pid, near, far in found if pid and near and far)
