"""Where the contents that files have had are kept, with each session's change log.

The sessions of one project share the folder `snapshots/v2/<project>` in our state folder:

    git/                a bare repository that holds only contents, each once
    <session id>.jsonl  that session's change log, locked while it runs

Every live session has a shared lock on the folder itself, so whoever gets the lock alone may drop contents.

Version 1 had a folder for each session, `snapshots/v1/<session id>`, with `git/` and `log.jsonl`. It is read in place.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from supervisor.files import try_lock
from supervisor.places import state_folder
from supervisor.workspace.repository import Repository, run_git
from supervisor.workspace.undo.log import LoggedChange, Row, read_log

VERSION = 2
GIT_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.compression": "1",
    "core.fsync": "none",
    "core.quotePath": "false",
    "core.protectNTFS": "false",
    "core.protectHFS": "false",
    "core.ignoreCase": "false",
    "core.precomposeUnicode": "false",
}


class SnapshotError(Exception):
    """The snapshots cannot be used. The message says why, for the user."""


def stores_folder(version: int = VERSION) -> Path:
    return state_folder() / "snapshots" / f"v{version}"


def stored_sessions() -> list[str]:
    shared = [log.stem for log in stores_folder().glob("*/*.jsonl")]
    return [*shared, *(log.parent.name for log in stores_folder(1).glob("*/log.jsonl"))]


class Store:
    """One project's contents and logs, for any process. Its methods raise SnapshotError or OSError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.version = int(folder.parent.name.removeprefix("v"))
        self.objects = folder / "git" / "objects"

    @classmethod
    def of_project(cls, root: str) -> "Store":
        """All folders and worktrees of one repository are one project."""
        repository = Repository.around(root)
        key = os.fsencode(repository.shared_folder if repository else root)
        return cls(stores_folder() / hashlib.sha256(key).hexdigest()[:16])

    @classmethod
    def of_session(cls, session_id: str) -> "Store | None":
        if not session_id.isalnum():
            raise SnapshotError(f"{session_id!r} is not a session's id")
        logs = [*stores_folder().glob(f"*/{session_id}.jsonl"), *stores_folder(1).glob(f"{session_id}/log.jsonl")]
        return cls(logs[0].parent) if logs else None

    def log_of(self, session_id: str) -> Path:
        return self.folder / ("log.jsonl" if self.version == 1 else f"{session_id}.jsonl")

    def logs(self) -> list[Path]:
        return list(self.folder.glob("*.jsonl"))

    def rows(self, log: Path) -> list[Row]:
        return read_log(log, self.version)

    def git(self, *arguments: str, feed: bytes = b"", variables: Mapping[str, str] | None = None) -> bytes:
        """Runs git on the store alone. It sees no work tree, and no settings but ours."""
        environment = {
            "PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
            "HOME": str(self.folder),
            "GIT_DIR": str(self.objects.parent),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_DEFAULT_HASH": "sha1",
            **(variables or {}),
        }
        options = [word for key, value in GIT_SETTINGS.items() for word in ("-c", f"{key}={value}")]
        return run_git(["git", *options, *arguments], environment, str(self.folder), feed)

    def save(self, contents: Mapping[str, bytes]) -> None:
        """Adds those of these contents, given by digest, that no session has saved yet."""
        if not contents:
            return
        new = [contents[digest] for digest in contents.keys() - self.saved_among(contents)]
        if new:
            stream = b"".join(b"blob\ndata %d\n%b\n" % (len(content), content) for content in new)
            self.git("fast-import", "--quiet", "--depth=0", feed=stream)

    def load(self, digests: Iterable[str]) -> dict[str, bytes]:
        wanted = sorted(set(digests))
        output = self.git("cat-file", "--batch", feed=_lines(wanted))
        contents, start = {}, 0
        for digest in wanted:
            end = output.index(b"\n", start) + 1
            size = output[start:end].split()[-1]
            if not size.isdigit():
                raise SnapshotError("a saved file is missing from the snapshots")
            contents[digest], start = output[end : end + int(size)], end + int(size) + 1
        return contents

    def saved_among(self, digests: Iterable[str]) -> set[str]:
        output = self.git("cat-file", "--batch-check", feed=_lines(digests))
        return {line.split()[0] for line in output.decode().splitlines() if " blob " in line}

    def drop_unused(self) -> None:
        """Drops each content that no log refers to, unless a session of the project is live."""
        with if_unused(self.folder) as is_unused:
            if is_unused:
                self._keep_only({digest for log in self.logs() for digest in _digests_in(self.rows(log))})

    def _keep_only(self, digests: set[str]) -> None:
        if not self.logs():
            shutil.rmtree(self.folder)
            return
        # The new pack is complete before anything goes, so a reader or a kill finds every content that is in use.
        options = ("-c", "core.fsync=pack,pack-metadata", "pack-objects", "--quiet", "--window=0")
        name = self.git(*options, str(self.objects / "pack/pack"), feed=_lines(self.saved_among(digests)))
        for path in list(self.objects.glob("*/*")):
            if path.stem != f"pack-{name.decode().strip()}":
                path.unlink()


@contextmanager
def if_unused(path: Path) -> Iterator[bool]:
    """Says whether no live session has this file or folder locked, and then keeps it locked meanwhile."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield try_lock(descriptor)
    finally:
        os.close(descriptor)


def _digests_in(rows: Iterable[Row]) -> set[str]:
    changes = (row for row in rows if isinstance(row, LoggedChange) and not row.ignored)
    versions = (version for change in changes for version in (change.before, change.after))
    return {version.digest for version in versions if version and version.has_content}


def _lines(digests: Iterable[str]) -> bytes:
    return "".join(f"{digest}\n" for digest in digests).encode()
