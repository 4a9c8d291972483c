"""Finding transcripts: in a folder, or where the agents keep the user's own."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".traj")
_FOREIGN_FOLDERS = (".git", "node_modules", ".venv")


def history_folders(environment: Mapping[str, str]) -> list[Path]:
    """Where Claude Code and Codex keep their sessions. They need not exist."""
    home = Path(environment.get("HOME") or Path.home())
    claude = Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    codex = Path(environment.get("CODEX_HOME") or home / ".codex")
    return [claude / "projects", codex / "sessions", codex / "archived_sessions"]


def files_under(folder: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """The files whose names could be a transcript's. Links to folders are not followed."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [name for name in folders if name not in _FOREIGN_FOLDERS]
        found += (Path(parent, name) for name in names if name.removesuffix(".gz").endswith(_SUFFIXES))
    return sorted(filter(os.path.isfile, found))
