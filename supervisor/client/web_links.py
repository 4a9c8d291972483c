"""Makes the web page's links, and says what each one allows.

A link ends in `#key=KEY`. The key is shown once, and only its hash is stored, so reading the state folder lets nobody
in. Whoever needs a link later gets a further one, and the earlier ones keep working. A key has 144 random bits, so it
cannot be guessed, and a plain SHA-256 of it cannot be reversed.
"""

import contextlib
import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from supervisor.errors import UserError
from supervisor.files import locked, make_folder, replace_file
from supervisor.places import state_folder

FORMAT_VERSION = 2
KEY_BYTES = 18
KEY_PREFIX = "svk_"
"""The masker knows a key by this, should an agent print one."""
# "Zq7-Zq7_Zq7Zq7Zq7Zq7Zq7Z"
VERSION_1_KEY = re.compile(r"[A-Za-z0-9_-]{24,}")


class LinksError(UserError):
    """The file of links cannot be read or written."""


class Access(StrEnum):
    CONTROL = "control"
    VIEW = "view"


@dataclass(frozen=True, slots=True)
class Link:
    """What one key allows."""

    access: Access
    session: str | None = None
    """The only session that it shows, or None for all."""


@dataclass(frozen=True, slots=True)
class Rights:
    """What a browser may do, with all of the links that it has opened."""

    links: frozenset[Link]

    @property
    def access(self) -> Access:
        return Access.CONTROL if Link(Access.CONTROL) in self.links else Access.VIEW

    def may_see(self, session_id: str) -> bool:
        return any(link.session in (None, session_id) for link in self.links)


def new_key() -> str:
    return KEY_PREFIX + secrets.token_urlsafe(KEY_BYTES)


def hash_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def address_of(origin: str, key: str, session_id: str | None = None) -> str:
    """Spells a link out, for a browser to open."""
    path = f"/s/{session_id}" if session_id else "/"
    return f"{origin}{path}#key={key}"


def rights_of(keys: Iterable[str], links: Mapping[str, Link]) -> Rights | None:
    """Gives None unless one of the keys is a link's."""
    known = frozenset(links[digest] for digest in map(hash_of, keys) if digest in links)
    return Rights(known) if known else None


def links_path() -> Path:
    return state_folder() / "web" / "links.json"


def stored_links() -> dict[str, Link]:
    """Maps each key's hash to its link. Raises LinksError."""
    return _read()[1]


def add_link(link: Link, *, ends_the_others: bool = False) -> str:
    """Stores a new link, and gives its key. Raises LinksError."""
    key = new_key()
    with _writing():
        others = {} if ends_the_others else stored_links()
        _write(others | {hash_of(key): link})
    return key


def hash_stored_keys() -> None:
    """Rewrites a file of version 1, which has the keys themselves. `supervise web` reports a file that is unusable."""
    with contextlib.suppress(LinksError):
        if _read()[0] < FORMAT_VERSION:
            with _writing():
                _write(stored_links())


def _read() -> tuple[int, dict[str, Link]]:
    """Gives the file's version and its links."""
    path = links_path()
    try:
        match json.loads(path.read_bytes()):
            case {"version": 1, "view": str(view), "control": str(control)}:
                return 1, _from_version_1(view, Access.VIEW) | _from_version_1(control, Access.CONTROL)
            case {"version": 2, "links": list(links)}:
                return 2, {each["sha256"]: Link(Access(each["access"]), each["session"]) for each in links}
    except FileNotFoundError:
        return FORMAT_VERSION, {}
    except OSError as error:
        raise LinksError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        pass
    raise LinksError(f"{path} is damaged, or of a later version. To replace it: supervise web --new-links")


def _from_version_1(key: str, access: Access) -> dict[str, Link]:
    """A browser that opened such a link has kept only a cookie that was derived from it, so that is a key too."""
    if not VERSION_1_KEY.fullmatch(key):
        raise ValueError("not a key")
    cookie = hmac.new(key.encode(), b"cookie", hashlib.sha256).hexdigest()
    return {hash_of(key): Link(access), hash_of(cookie): Link(access)}


def _write(links: Mapping[str, Link]) -> None:
    rows = [{"sha256": digest, "access": link.access, "session": link.session} for digest, link in links.items()]
    replace_file(links_path(), json.dumps({"version": FORMAT_VERSION, "links": rows}), durable=True)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    path = links_path()
    try:
        with locked(make_folder(path.parent)):
            yield
    except OSError as error:
        raise LinksError(f"{path} cannot be written: {error.strerror}.") from None
