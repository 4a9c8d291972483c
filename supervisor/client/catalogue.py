"""The user's sessions, live and ended, and which of them a command means."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from supervisor.client.connection import GoneError, OtherReleaseError, RemoteError, SessionClient, own_address
from supervisor.client.protocol import Address, all_addresses, home_addresses, home_mark
from supervisor.core.status import Gauge, Status
from supervisor.errors import UserError
from supervisor.journal import store
from supervisor.journal.format import Counters, Journal
from supervisor.transcripts.errors import TranscriptError
from supervisor.view.events import End
from supervisor.view.needs import urgency
from supervisor.view.snapshot import NOT_ANSWERING, OTHER_RELEASE, Snapshot, State

RECENT = 20
ENDED_HELD = "ended while held"


@dataclass(frozen=True, slots=True)
class LiveSession:
    address: Address
    snapshot: Snapshot


def live_sessions() -> list[LiveSession]:
    """Lists this home's live sessions, the neediest first."""
    with ThreadPoolExecutor(16) as pool:
        found = [session for session in pool.map(live_session, home_addresses()) if session]
    return sorted(found, key=lambda session: urgency(session.snapshot))


def ended_sessions(live: Iterable[LiveSession], most: int | None = RECENT) -> list[Snapshot]:
    return list(islice(_each_ended(live), most))


def _each_ended(live: Iterable[LiveSession]) -> Iterator[Snapshot]:
    """Gives the latest first, and reads each journal only when its turn comes."""
    live_ids = {session.address.id for session in live}
    ids = (session_id for session_id in store.recorded_sessions() if session_id not in live_ids)
    return filter(None, map(as_recorded, ids))


def _up_to_this_folder(sessions: Iterable[Snapshot]) -> list[Snapshot]:
    """Stops at the first session of the current folder itself, since `here` would put no later one before it."""
    current, found = [str(folder) for folder in _upwards()[:1]], []
    for session in sessions:
        found.append(session)
        if session.cwd in current:
            break
    return found


def is_live(session_id: str) -> bool:
    return any(live_session(address) for address in all_addresses() if address.id == session_id)


def live_session(address: Address, last_seen: LiveSession | None = None) -> LiveSession | None:
    """Asks a session for its state, and gives None if it has ended."""
    try:
        snapshot = SessionClient(address).snapshot()
    except GoneError:
        return None
    except OtherReleaseError:
        return _out_of_reach(address, last_seen, OTHER_RELEASE)
    except RemoteError:
        return _out_of_reach(address, last_seen, NOT_ANSWERING)
    return None if snapshot.state is State.ENDED else LiveSession(address, snapshot)


def folder_of(address: Address) -> str:
    """Names a session's folder, even if the session does not answer."""
    session = live_session(address)
    return (session and session.snapshot.cwd) or "an unknown folder"


def _out_of_reach(address: Address, last_seen: LiveSession | None, why: str) -> LiveSession:
    """Gives what can be said of a session that does not tell its state."""
    known = last_seen.snapshot if last_seen else as_recorded(address.id)
    known = known or Snapshot(address.id, "", "", State.WAITING, 0.0)
    known = replace(known, status=replace(known.status, hold=None), needs=None, needs_since=None)
    known = replace(known, wanted="", is_seen=False, idle_since=None, was_killed=False)
    return LiveSession(address, replace(known, state=State.WAITING, detail=why, ended_at=None))


def as_recorded(session_id: str) -> Snapshot | None:
    """Gives a session as its journal's last row has it."""
    try:
        journal = Journal(store.journal_path(session_id))
    except TranscriptError:
        return None
    header, last = journal.header, journal.last_row()
    counters = last.counters if last else Counters(intern_mode=header.limits.intern.enabled)
    since_progress = Gauge(counters.turns_without_progress)
    status = counters.as_totals_of(Status(counters.intern_mode, since_progress))
    ended_at = last.event.at if last else header.started_at
    session = Snapshot(session_id, header.agent, header.cwd, State.ENDED, header.started_at, status)
    return replace(
        session,
        detail=ENDED_HELD if counters.held else "",
        ended_at=ended_at,
        was_killed=not (last and isinstance(last.event, End)),
        last_receipt=counters.receipt,
    )


Preference = Callable[[Sequence[Snapshot]], list[Snapshot]]


def held(sessions: Sequence[Snapshot]) -> list[Snapshot]:
    return [session for session in sessions if session.status.hold]


def running(sessions: Sequence[Snapshot]) -> list[Snapshot]:
    return [session for session in sessions if not session.status.hold]


def here(sessions: Sequence[Snapshot]) -> list[Snapshot]:
    """Keeps the sessions of the nearest folder, from the current one upwards, that has any."""
    folders = ([session for session in sessions if session.cwd == str(folder)] for folder in _upwards())
    return next(filter(None, folders), [])


def choose_live(prefix: str | None, *preferences: Preference) -> Address:
    """Finds the live session that a command means.

    With no ID, that is the one around this process, or else the only one of this project that the preferences leave.
    """
    if prefix:
        return named_live(prefix)
    if own := _enclosing():
        return own
    live = {session.snapshot.id: session for session in live_sessions()}
    if not live:
        raise UserError("No session is live.")
    sessions = [session.snapshot for session in live.values()]
    candidates = _preferred(_in_this_project(sessions), preferences)
    if not candidates:
        raise UserError(f"No session is live in this project. For another, give its ID: {_named(sessions)}.")
    if len(candidates) > 1:
        raise UserError(f"Several sessions are live. Say which: {_named(candidates)}. See: supervise ls")
    return live[candidates[0].id].address


def choose_live_or_ended(prefix: str | None) -> tuple[Snapshot, Address | None]:
    """Finds a session, and its address if it is live. With no ID, it is this project's live one, or else its latest."""
    # Only `diff` and `rewind` come here, so `ls` and `hold` are spared this import.
    from supervisor.workspace.undo.rewind import sessions_with_history

    live = live_sessions()
    if prefix:
        live_ids = [session.address.id for session in live]
        session_id = (
            _only_match(prefix, list({*live_ids, *store.recorded_sessions(), *sessions_with_history()})) or prefix
        )
        if is_live(session_id):
            address = named_live(session_id)
            return SessionClient(address).snapshot(), address
        if session_id not in (*store.recorded_sessions(), *sessions_with_history()):
            raise UserError(f"No session has the ID {prefix!r}. See: supervise ls")
        return as_recorded(session_id) or _from_header(session_id), None
    if _enclosing() or _in_this_project([session.snapshot for session in live]):
        address = choose_live(None, held, here)
        return SessionClient(address).snapshot(), address
    if ended := _in_this_project(_up_to_this_folder(_each_ended(live))):
        return _preferred(ended, [here])[0], None
    raise UserError("No session is known in this project. For another, give its ID. See: supervise ls")


def _enclosing() -> Address | None:
    """A command that was given a home of its own, as a test's is, means that home's sessions."""
    own = own_address()
    return own if own and (own.home == home_mark() or "HOME" not in os.environ) else None


def _in_this_project(sessions: Sequence[Snapshot]) -> list[Snapshot]:
    roots = [store.project_root(folder) for folder in _upwards()[:1]]
    folders = {session.cwd for session in sessions if session.cwd}
    inside = {folder for folder in folders if store.project_root(Path(folder)) in roots}
    return [session for session in sessions if session.cwd in inside]


def _named(sessions: Sequence[Snapshot]) -> str:
    return ", ".join(f"{session.id} in {session.cwd or 'an unknown folder'}" for session in sessions[:RECENT])


def named_live(prefix: str) -> Address:
    """A whole ID also finds a session that was started with another HOME."""
    if address := next((address for address in all_addresses() if address.id == prefix), None):
        return address
    addresses = {session.address.id: session.address for session in live_sessions()}
    if session_id := _only_match(prefix, list(addresses)):
        return addresses[session_id]
    if session_id := _only_match(prefix, store.recorded_sessions()):
        raise UserError(f"Session {session_id} has ended. See: supervise replay {session_id}")
    raise UserError(f"No live session has the ID {prefix!r}. See: supervise ls")


def choose_journal(wanted: str | None) -> Path:
    """Finds the journal that a file's name or an ID stands for.

    With neither, it prefers the session around this process, then one here, then a held one, and then the latest.
    """
    ids = store.recorded_sessions()
    if wanted:
        return _named_journal(wanted, ids)
    if not ids:
        raise UserError("No session has left a journal yet.")
    if (own := own_address()) and own.id in ids:
        return store.journal_path(own.id)
    live = {session.snapshot.id: session.snapshot for session in live_sessions()}
    sessions = [live.get(session_id) or _from_header(session_id) for session_id in ids]
    return store.journal_path(_preferred(sessions, (here, held))[0].id)


@contextmanager
def chosen_file(wanted: str | None) -> Iterator[Path]:
    """Gives the file that `choose_journal` finds, and names it in any failure to read it."""
    path = choose_journal(wanted)
    try:
        yield path
    except MemoryError:
        raise UserError(f"Could not read {path}: there is not enough memory.") from None
    except TranscriptError as error:
        raise UserError(f"Could not read {path}: {error}.") from None


def _preferred(sessions: list[Snapshot], preferences: Iterable[Preference]) -> list[Snapshot]:
    for prefer in preferences:
        sessions = prefer(sessions) or sessions
    return sessions


def _named_journal(wanted: str, ids: Sequence[str]) -> Path:
    if not os.path.isfile(wanted) and (session_id := _only_match(wanted, ids)):  # noqa: PTH113 (never raises)
        return store.journal_path(session_id)
    if not (os.access(wanted, os.F_OK) or os.path.isfile(wanted.rpartition("#")[0])):  # noqa: PTH113 (db#session)
        raise UserError(f"{wanted!r} is neither a file nor the ID of a session with a journal. See: supervise ls")
    inside = Path(wanted, store.JOURNAL_FILE)
    return inside if os.access(inside, os.F_OK) else Path(wanted)


def _only_match(prefix: str, ids: Sequence[str]) -> str | None:
    matches = [session_id for session_id in ids if session_id.startswith(prefix)]
    if len(matches) > 1:
        raise UserError(f"Several sessions begin with {prefix!r}: {', '.join(matches[:RECENT])}.")
    return matches[0] if matches else None


def _from_header(session_id: str) -> Snapshot:
    try:
        cwd = Journal(store.journal_path(session_id)).header.cwd
    except TranscriptError:
        cwd = ""
    return Snapshot(session_id, "", cwd, State.ENDED, 0.0)


def _upwards() -> list[Path]:
    try:
        return [Path.cwd(), *Path.cwd().parents]
    except OSError:
        return []
