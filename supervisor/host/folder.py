"""The private folder of a running session, where the agent finds our hooks.

It is in the state folder, because macOS deletes temporary files after three days, and a session may well last longer.
"""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from supervisor.files import locked, make_folder
from supervisor.places import state_folder

PREFIX = "supervise-"
NEW_SECONDS = 3600
"""A folder that is younger may not be locked yet."""


@contextlib.contextmanager
def running_folder() -> Iterator[Path]:
    """Falls back on the temporary folder where the state folder is read-only or full. Raises OSError."""
    try:
        parent = make_folder(state_folder() / "running")
        _remove_abandoned(parent)
        folder = tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent, ignore_cleanup_errors=True)
    except (OSError, RuntimeError):  # A user with no home gets the latter.
        folder = tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)
    with folder as name, contextlib.ExitStack() as lock:
        with contextlib.suppress(OSError):
            lock.enter_context(locked(Path(name)))
        yield Path(name)


def _remove_abandoned(parent: Path) -> None:
    """A power cut leaves a folder behind. That of a live session is locked."""
    for folder in parent.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - NEW_SECONDS:
                with locked(folder, seconds=0):
                    shutil.rmtree(folder)
