"""Where each session's and each project's files are kept, and for how long."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Container
from pathlib import Path

from supervisor.errors import UserError
from supervisor.files import replace_file
from supervisor.places import project_folders, state_folder

JOURNAL_FILE = "journal.jsonl"
CAST_FILE = "screen.cast"
RELEASED_FILE = "released"
"""Among a task's rounds, it says that the next launch begins a new series."""
DAY_SECONDS = 86_400


def session_folder(session_id: str) -> Path:
    return state_folder() / "sessions" / session_id


def journal_path(session_id: str) -> Path:
    return session_folder(session_id) / JOURNAL_FILE


def log_path(session_id: str) -> Path:
    return state_folder() / "logs" / f"{session_id}.log"


def project_root(folder: Path) -> Path:
    """Gives the repository's root, or else the folder itself. A home that is kept in git is not one project."""
    try:
        folders = project_folders(folder)
    except UnicodeEncodeError:  # A session in another locale has named it.
        return folder
    is_home = str(folders[-1]) == os.path.realpath(os.environ.get("HOME", "/"))
    return folders[0] if is_home else folders[-1]


def project_file(kind: str, root: Path) -> Path:
    return state_folder() / kind / f"{hashlib.sha256(bytes(root)).hexdigest()[:32]}.json"


def rounds_folder(task: str, root: Path) -> Path:
    return project_file("rounds", root).with_suffix("") / hashlib.sha256(task.encode(errors="replace")).hexdigest()[:16]


def recorded_sessions() -> list[str]:
    """Gives the ids of the sessions that have a journal, with the latest to be written first."""
    written_at = {folder.name: changed_at(folder / JOURNAL_FILE) for folder in _entries("sessions")}
    return sorted((name for name, at in written_at.items() if at), key=lambda name: -written_at[name])


def refuse_session_id(name: str) -> None:
    """Raises UserError, with the commands that take an ID, if what should name a transcript names a session."""
    if name.isalnum() and not os.path.lexists(name) and any(each.startswith(name) for each in recorded_sessions()):
        commands = f"supervise replay {name}, or supervise report {name}"
        raise UserError(f"{name} is the ID of a supervised session, and not a transcript. See: {commands}")


def remember_conversation(conversation: str, session_id: str) -> None:
    replace_file(_conversation_file(conversation), session_id)


def session_of_conversation(conversation: str) -> str | None:
    """Gives the latest session in which the agent had this conversation."""
    with contextlib.suppress(OSError, ValueError):
        session_id = _conversation_file(conversation).read_text().strip()
        return session_id if session_id.isalnum() and journal_path(session_id).is_file() else None
    return None


def forget_older_than(days: int, live: Container[str]) -> None:
    limit = time.time() - days * DAY_SECONDS
    for folder in _entries("sessions"):
        last_change = max(changed_at(folder / JOURNAL_FILE), changed_at(folder / CAST_FILE)) or changed_at(folder)
        if folder.name not in live and last_change < limit:
            shutil.rmtree(folder, ignore_errors=True)
    for file in _entries("logs"):
        with contextlib.suppress(OSError):
            if file.stem not in live and changed_at(file) < limit:
                file.unlink()
    for file in _entries("conversations"):
        with contextlib.suppress(OSError, ValueError):
            if changed_at(file) < limit and not session_folder(file.read_text()).is_dir():
                file.unlink()


def _conversation_file(conversation: str) -> Path:
    return state_folder() / "conversations" / hashlib.sha256(conversation.encode(errors="replace")).hexdigest()[:32]


def _entries(kind: str) -> list[Path]:
    try:
        return list((state_folder() / kind).iterdir())
    except OSError:
        return []


def changed_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
