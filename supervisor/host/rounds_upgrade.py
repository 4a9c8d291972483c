"""Brings what releases up to 0.2.0 stored of `--task` into today's one store, the rounds.

They kept a project's count of launches with no progress in a file of its own. They also took a home folder that is a
git repository for one project, so the rounds of all the folders in it lie together.
"""

import os
import shutil
from pathlib import Path

from supervisor.files import locked, make_folder, read_text
from supervisor.journal import store
from supervisor.masked_files import save_json
from supervisor.masking import Masker
from supervisor.places import project_folders
from supervisor.transcripts.fields import Row, embedded_object

ONLY_COUNTED = 0
"""The version of a round that stands for launches of which nothing but their number was kept."""


def upgrade(task: str, cwd: Path) -> None:
    """Does nothing once it has been done. Raises OSError."""
    root, old_root = store.project_root(cwd), project_folders(cwd)[-1]
    count_file = store.project_file("tasks", old_root)
    if count_file.exists():
        with locked(count_file.parent):
            _move_count_into_rounds(count_file, old_root)
    if root != old_root and (shared := store.rounds_folder(task, old_root)).is_dir():
        with locked(shared):
            _take_own_rounds(shared, store.rounds_folder(task, root), root)


def _move_count_into_rounds(count_file: Path, root: Path) -> None:
    """The task's last round takes over the whole count. A count that cannot be read starts again, as it always did."""
    match _object_in(count_file):
        case {"task": str(task), "without_progress": int(count), "last_session": str(session)} as stored:
            path = store.rounds_folder(task, root) / f"{Path(session).name}.json"
            only_counted = {"session": session, "started_at": count_file.stat().st_mtime, "version": ONLY_COUNTED}
            counted = {
                "without_progress": count,
                "starts_count": True,
                "commit": str(stored.get("commit", "")),
                "alerted": bool(stored.get("alerted")),
            }
            save_json(path, {**(_object_in(path) or only_counted), **counted}, Masker(os.environ))
    count_file.unlink(missing_ok=True)


def _take_own_rounds(shared: Path, own: Path, root: Path) -> None:
    """A round with no journal to say where it ran goes to the first folder that asks, so that no cost is forgotten."""
    for path in list(shared.glob("*.json")):
        folder = _folder_of_session(path.stem)
        if _object_in(path).get("version") in (ONLY_COUNTED, 1) and (not folder or store.project_root(folder) == root):
            make_folder(own)
            if (shared / store.RELEASED_FILE).exists():
                shutil.copy(shared / store.RELEASED_FILE, own)
            path.rename(own / path.name)


def _folder_of_session(session_id: str) -> Path | None:
    from supervisor.journal.format import Journal
    from supervisor.transcripts.errors import TranscriptError

    try:
        cwd = Journal(store.journal_path(session_id)).header.cwd
    except TranscriptError:
        return None
    return Path(cwd) if cwd else None


def _object_in(path: Path) -> Row:
    """Gives an empty one if the file is gone or damaged."""
    try:
        return embedded_object(read_text(path))
    except FileNotFoundError:
        return {}
