"""The user's sessions, live and ended."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

from supervisor.core.status import Gauge, Status
from supervisor.session.journal import store
from supervisor.session.journal.format import Counters
from supervisor.session.journal.reader import Journal
from supervisor.session.remote.addresses import Address, all_addresses, home_addresses
from supervisor.session.remote.client import GoneError, RemoteError, snapshot_of
from supervisor.session.view import Snapshot, State
from supervisor.transcripts.errors import TranscriptError

RECENT = 20
NOT_ANSWERING, ENDED_HELD = "not answering", "ended while held"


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
    session = Snapshot(session_id, header.agent, header.cwd, State.ENDED, header.started_at, status)
    return replace(session, detail=ENDED_HELD if counters.held else "", ended_at=ended_at)
