"""opencode's SQLite database, which is only ever read. `opencode.db#ses_1` names one of its sessions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from supervisor.transcripts.errors import DamageError, FormatError, TranscriptError
from supervisor.transcripts.fields import Row, as_text, embedded_object

_SQLITE_MARK = b"SQLite format 3\0"
# V2's table of sessions, then V1's. A database that was upgraded may have both.
_SESSION_TABLES = ("session_v2", "session")


def is_database(path: Path) -> bool:
    try:
        # Reading from a pipe would take its first bytes away.
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(_SQLITE_MARK)) == _SQLITE_MARK
    except OSError:
        return False


def split_session(path: Path) -> tuple[Path, str] | None:
    """The database and the session that a path names, if it does. The id is empty for the database alone."""
    if is_database(path):
        return path, ""
    database, _, session = str(path).rpartition("#")
    return (Path(database), session) if is_database(Path(database)) else None


def session_paths(database: Path) -> list[Path]:
    """A path for each session, the oldest first."""
    with _connected(database) as connection:
        return [Path(f"{database}#{session}") for session in _sessions(connection)]


@contextmanager
def session_messages(database: Path, session: str) -> Iterator[Iterator[Row]]:
    """The messages, as an export has them. With no id, those of the latest session that is not a subagent's."""
    with _connected(database) as connection:
        sessions = _sessions(connection, with_subagents=bool(session))
        session = session or next(reversed(sessions), "")
        if session not in sessions:
            raise TranscriptError("the database has no such session")
        read = _v2_messages if sessions[session] == "session_v2" else _v1_messages
        yield read(connection, session)


@contextmanager
def _connected(database: Path) -> Iterator[sqlite3.Connection]:
    database = database.resolve()
    # With no write-ahead log nobody has it open, and even a read-only connection would create one.
    mode = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?{mode}", uri=True)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise DamageError(f"the database could not be read ({error})") from error


def _sessions(connection: sqlite3.Connection, with_subagents: bool = True) -> dict[str, str]:
    """Each session's table by its id, the oldest first."""
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if not tables & {"session_message", "part"}:
        raise FormatError("it is a database, but not opencode's")
    sessions: dict[str, str] = {}
    for table in reversed(_SESSION_TABLES):
        if table in tables:
            found = connection.execute(f"SELECT id, parent_id FROM {table} ORDER BY time_created, id")
            sessions.update((as_text(id), table) for id, parent in found if with_subagents or not parent)
    return sessions


def _v2_messages(connection: sqlite3.Connection, session: str) -> Iterator[Row]:
    query = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq"
    for id, kind, data in connection.execute(query, [session]):
        yield {**_parsed(data), "id": id, "type": kind}


def _v1_messages(connection: sqlite3.Connection, session: str) -> Iterator[Row]:
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id, data in connection.execute(query, [session]):
        parts = connection.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [id])
        yield {"info": {**_parsed(data), "id": id}, "parts": [_parsed(part) for (part,) in parts]}


def _parsed(data: object) -> Row:
    if row := embedded_object(as_text(data)):
        return row
    raise DamageError("a message in the database is not JSON")
