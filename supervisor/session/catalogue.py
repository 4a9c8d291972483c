"""The user's sessions, live and ended, and which one an ID means."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from supervisor.core.status import Gauge, Status
from supervisor.session.journal import store
from supervisor.session.journal.format import Counters
from supervisor.session.journal.reader import Journal
from supervisor.session.remote.addresses import Address, all_addresses, home_addresses
from supervisor.session.remote.client import GoneError, RemoteError, own_address, snapshot_of
from supervisor.session.view import Snapshot, State
from supervisor.transcripts.errors import TranscriptError

RECENT = 20
NOT_ANSWERING = "not answering"


class ChoiceError(Exception):
    """No session fits, or several do. The message is for the user."""


@dataclass(frozen=True, slots=True)
class LiveSession:
    address: Address
    snapshot: Snapshot


def live_sessions() -> list[LiveSession]:
    """Held ones first, then the newest."""
    with ThreadPoolExecutor(16) as pool:
        found = [session for session in pool.map(_live_session, home_addresses()) if session]
    return sorted(found, key=lambda session: (session.snapshot.state is not State.HELD, -session.snapshot.started_at))


def ended_sessions(live: Iterable[LiveSession], most: int | None = RECENT) -> list[Snapshot]:
    live_ids = {session.address.id for session in live}
    ids = (session_id for session_id in store.recorded_sessions() if session_id not in live_ids)
    return list(islice(filter(None, map(_as_recorded, ids)), most))


def is_live(session_id: str) -> bool:
    return any(_live_session(address) for address in all_addresses() if address.id == session_id)


def choose_live(prefix: str | None, fits: Callable[[Snapshot], bool]) -> Address:
    """With no ID: the session around this process, else the only one, the only one that fits, or that is here."""
    if prefix:
        return named_live(prefix)
    if own := own_address():
        return own
    if not (sessions := live_sessions()):
        raise ChoiceError("No session is live.")
    sessions = [session for session in sessions if fits(session.snapshot)] or sessions
    sessions = [session for session in sessions if _is_here(session.snapshot)] or sessions
    if len(sessions) > 1:
        ids = ", ".join(session.address.id for session in sessions)
        raise ChoiceError(f"Several sessions are live. Say which: {ids}. See: supervise ls")
    return sessions[0].address


def named_live(prefix: str) -> Address:
    """A whole ID also finds a session that was started with another HOME."""
    if address := next((address for address in all_addresses() if address.id == prefix), None):
        return address
    addresses = {session.address.id: session.address for session in live_sessions()}
    if session_id := _only_match(prefix, list(addresses)):
        return addresses[session_id]
    if session_id := _only_match(prefix, store.recorded_sessions()):
        raise ChoiceError(f"Session {session_id} has ended. See: supervise replay {session_id}")
    raise ChoiceError(f"No live session has the ID {prefix!r}. See: supervise ls")


def choose_journal(wanted: str | None) -> Path:
    """`wanted` is a file or an ID. With neither: the session around this process, else the latest here or anywhere."""
    ids = store.recorded_sessions()
    if wanted:
        if not os.path.isfile(wanted) and (session_id := _only_match(wanted, ids)):  # noqa: PTH113 (never raises)
            return store.journal_path(session_id)
        if os.access(wanted, os.F_OK):
            return _journal_in(Path(wanted))
        raise ChoiceError(f"{wanted!r} is neither a file nor the ID of a session with a journal. See: supervise ls")
    if not ids:
        raise ChoiceError("No session has left a journal yet.")
    if (own := own_address()) and own.id in ids:
        return store.journal_path(own.id)
    recent = filter(None, map(_as_recorded, ids[:RECENT]))
    return store.journal_path(next((session.id for session in recent if _is_here(session)), ids[0]))


def _journal_in(path: Path) -> Path:
    return path / store.JOURNAL_FILE if (path / store.JOURNAL_FILE).is_file() else path


def _only_match(prefix: str, ids: Sequence[str]) -> str | None:
    matches = [session_id for session_id in ids if session_id.startswith(prefix)]
    if len(matches) > 1:
        raise ChoiceError(f"Several sessions begin with {prefix!r}: {', '.join(matches[:RECENT])}.")
    return matches[0] if matches else None


def _is_here(session: Snapshot) -> bool:
    try:
        return bool(session.cwd) and Path.cwd().is_relative_to(session.cwd)
    except OSError:
        return False


def _live_session(address: Address) -> LiveSession | None:
    try:
        snapshot = snapshot_of(address)
    except GoneError:
        return None
    except RemoteError:
        known = _as_recorded(address.id) or Snapshot(address.id, "", "", State.WAITING, 0.0)
        snapshot = replace(known, state=State.WAITING, detail=NOT_ANSWERING, ended_at=None)
    return None if snapshot.state is State.ENDED else LiveSession(address, snapshot)


def _as_recorded(session_id: str) -> Snapshot | None:
    try:
        journal = Journal(store.journal_path(session_id))
    except TranscriptError:
        return None
    header, last = journal.header, journal.last_row()
    counters = last.counters if last else Counters(intern_mode=header.limits.intern.enabled)
    since_progress = Gauge(counters.turns_without_progress)
    status = Status(counters.intern_mode, since_progress, turns=counters.turns, tokens=counters.tokens)
    ended_at = last.event.at if last else header.started_at
    return Snapshot(session_id, header.agent, header.cwd, State.ENDED, header.started_at, status, ended_at=ended_at)
