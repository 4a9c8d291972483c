"""Reads the little that we need from the user's repository. Running git there would run what it configures."""

from pathlib import Path

from supervisor.files import read_text
from supervisor.places import project_folders

MAX_REFS_BYTES = 50_000_000


def git_folders(top: Path) -> tuple[Path, Path]:
    """A checkout's own git folder, and the one that it shares with other worktrees."""
    link = _text(top / ".git")
    own = top / (link.removeprefix("gitdir: ") or ".git")
    return own, own / _text(own / "commondir")


def head_of(folder: Path) -> str:
    """A text that differs whenever HEAD is at another commit. Empty outside a repository."""
    own, shared = git_folders(project_folders(folder)[-1])
    head = _text(own / "HEAD")
    if tables := _text(own / "reftable/tables.list"):  # A binary format, so any change of a ref counts.
        return tables + _text(shared / "reftable/tables.list")
    if not head.startswith("ref: "):
        return head
    branch = head.removeprefix("ref: ")
    if commit := _text(shared / branch):
        return commit
    packed = (line.partition(" ") for line in _text(shared / "packed-refs").splitlines())
    return next((commit for commit, _, name in packed if name == branch), head)


def _text(path: Path) -> str:
    try:
        return read_text(path, MAX_REFS_BYTES).strip()
    except (OSError, ValueError):
        return ""
