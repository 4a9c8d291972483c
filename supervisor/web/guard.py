"""Keeps others out of the web page, with the checks that every request passes.

A link ends in `#key=KEY`. A browser never sends that part by itself, so it is in no log of ours or of a proxy. The page
keeps the key in the storage of its own origin, and sends it in a header. A cookie would go to every port of the host.
Another site is also kept out by the Host check (DNS rebinding) and the Origin check. The agent runs as the user and
could come by a key, so a request to act is traced to the process that sent it.
"""

import contextlib
import ipaddress
import socket
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import urlsplit

import psutil
from starlette.exceptions import HTTPException

from supervisor.client.peers import runs_under
from supervisor.client.protocol import home_addresses
from supervisor.client.web_links import Link, LinksError, Rights, rights_of, stored_links

UNREADABLE_LINKS = "The stored links cannot be read. Run `supervise web` to see why."


class Guard:
    """Decides who a request is from, and raises HTTPException to refuse it."""

    def __init__(self, host: str, public_url: str, agents_links: Mapping[str, Link] | None = None) -> None:
        """`host` is what we listen on, and `public_url` where a proxy offers the page, if anywhere.

        A server that an agent started takes only `agents_links`, and none of the stored ones.
        """
        self.agents_links = agents_links
        self.public_origin = public_url
        self._names = {"localhost", host.lower(), urlsplit(public_url).hostname} - {None}
        if not is_loopback(host):
            self._names.add(socket.gethostname().lower())
        self._takes_any_address = not is_loopback(host)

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
        is_ours = origin in (f"http://{host}", f"https://{host}", self.public_origin) and bool(origin)
        is_unnamed = origin is None and method in ("GET", "HEAD")
        if not (is_ours or is_unnamed) or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(403, "This request comes from another site.")

    def rights_of(self, keys: Iterable[str]) -> Rights | None:
        """Reads the stored links each time, so that one that another command adds or ends counts at once."""
        try:
            return rights_of(keys, self.agents_links or stored_links())
        except LinksError:
            raise HTTPException(503, UNREADABLE_LINKS) from None


def is_loopback(host: str) -> bool:
    address = _ip_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def session_that_started(pid: int) -> str | None:
    """Gives the ID of the session, among those that the page shows, from inside which the process was started."""
    return next((address.id for address in home_addresses() if runs_under(pid, address.pid, address.id)), None)


def is_from_an_agent(client: tuple[str, int], own_port: int) -> bool:
    """Whether an agent's process holds the far end of this connection.

    The session's own check sees only this server. A proxy or another machine is no process of ours, and passes.
    """
    host, port = client
    return any(
        session_that_started(pid)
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
