"""Finding transcripts: in a folder, or where the agents keep the user's own."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from supervisor.transcripts.errors import TranscriptError
from supervisor.transcripts.opencode_database import is_database, session_paths

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".traj", "opencode.db")
_FOREIGN_FOLDERS = (".git", "node_modules", ".venv")


def history_paths(environment: Mapping[str, str]) -> list[Path]:
    """Where the agents keep their sessions. They need not exist."""
    home = Path(environment.get("HOME") or Path.home())
    claude = Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    codex = Path(environment.get("CODEX_HOME") or home / ".codex")
    gemini = Path(environment.get("GEMINI_CLI_HOME") or home) / ".gemini" / "tmp"
    data = Path(environment.get("XDG_DATA_HOME") or home / ".local" / "share")
    chats = sorted(gemini.glob("*/chats")) or [gemini / "*" / "chats"]
    return [
        claude / "projects",
        codex / "sessions",
        codex / "archived_sessions",
        *chats,
        data / "opencode" / "opencode.db",
    ]


def transcripts_in(path: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """A file itself, the sessions of a database, or all of those in a folder."""
    files = _files_under(path, on_error) if os.path.isdir(path) else [path]  # noqa: PTH112 (this never raises)
    return [transcript for file in files for transcript in _sessions_in(file)]


def _sessions_in(file: Path) -> list[Path]:
    # A database that cannot be listed is reported when it is opened.
    with suppress(TranscriptError):
        if is_database(file):
            return session_paths(file)
    return [file]


def _files_under(folder: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """The files whose names could be a transcript's. Links to folders are not followed."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [name for name in folders if name not in _FOREIGN_FOLDERS]
        found += (
            Path(parent, name) for name in names if name.removesuffix(".gz").removesuffix(".zst").endswith(_SUFFIXES)
        )
    return sorted(filter(os.path.isfile, found))
