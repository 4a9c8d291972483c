"""Asks git about one of the user's checkouts.

An agent or a clone can write a repository's settings, so git runs here with every program that they could name
switched off. `set_index` is our only write to a `.git`.
"""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor.places import project_folders
from supervisor.workspace.versions import Stamp, stamp_of

GIT_SECONDS = 120
# The mode of an entry of the index that stands for no file.
NO_FILE = "000000"
NO_PROGRAMS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "protocol.allow=never")
# The variables that choose the user's own settings. Git's others could point it at another repository.
SETTINGS_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
# What git leaves in its folder while an operation waits for a person, and that operation's command.
OPERATION_MARKS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}


class GitError(OSError):
    """Git is missing, or it failed."""


class Head(NamedTuple):
    branch: str
    """This is empty while HEAD is detached."""
    commit: str
    """This is empty before the first commit."""


class IndexEntry(NamedTuple):
    """What the last commit and the index hold for one path, each as "MODE ID". A mode of zeros means no file."""

    committed: str
    staged: str


def git_environment(git_folder: str, top: str) -> dict[str, str]:
    """Names the repository outright, so that git also answers where another user owns it, as in a container."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return {
        **inherited,
        **{name: os.environ[name] for name in SETTINGS_VARIABLES if name in os.environ},
        "PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
        "GIT_DIR": git_folder,
        "GIT_WORK_TREE": top,
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_FLUSH": "1",
    }


def git_command(*arguments: str) -> list[str]:
    return ["git", *(word for setting in NO_PROGRAMS for word in ("-c", setting)), *arguments]


def run_git(command: list[str], environment: Mapping[str, str], folder: str, feed: bytes = b"") -> bytes:
    """Gives what git printed, or raises GitError."""
    try:
        done = subprocess.run(
            command,
            input=feed,
            capture_output=True,
            env=environment,
            cwd=folder,
            timeout=GIT_SECONDS,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise GitError("git is not installed" if Path(folder).is_dir() else f"{folder} is gone") from error
    except subprocess.TimeoutExpired as error:
        raise GitError("git does not answer") from error
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitError(f"git failed: {cause}")
    return done.stdout


class Repository:
    """One checkout. Where git cannot answer a question, the answer is empty."""

    def __init__(self, top: str) -> None:
        self.top = top
        link = _text(Path(top, ".git")).removeprefix("gitdir: ")
        self.folder = os.path.normpath(Path(top, link or ".git"))
        self.shared_folder = os.path.normpath(Path(self.folder, _text(Path(self.folder, "commondir"))))
        """This is the git folder that all worktrees of the repository share."""
        self._head: tuple[tuple[Stamp | None, ...], Head] | None = None

    @classmethod
    def around(cls, folder: str) -> "Repository | None":
        """Gives the nearest checkout that holds this folder."""
        top = project_folders(Path(folder))[-1]
        return cls(str(top)) if os.path.lexists(top / ".git") else None

    @property
    def is_linked_worktree(self) -> bool:
        return self.folder != self.shared_folder

    def git(self, *arguments: str, feed: bytes = b"") -> bytes:
        """Raises GitError."""
        return run_git(git_command(*arguments), git_environment(self.folder, self.top), self.top, feed)

    def head(self) -> Head:
        """Runs git only if HEAD may have moved since the last answer."""
        stamps = tuple(stamp_of(f"{self.folder}/{name}") for name in ("HEAD", "logs/HEAD", "reftable/tables.list"))
        if not self._head or self._head[0] != stamps:
            branch = self._line("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
            self._head = stamps, Head(branch, self._line("rev-parse", "--quiet", "--verify", "HEAD"))
        return self._head[1]

    def operation(self) -> str:
        """Names the merge, rebase or cherry-pick that is under way, if one is."""
        marks = OPERATION_MARKS.items()
        return next((operation for mark, operation in marks if stamp_of(f"{self.folder}/{mark}")), "")

    def descends_from(self, commit: str) -> bool:
        try:
            self.git("merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
        except GitError:
            return False
        return True

    def tracked_though_ignored(self) -> list[str]:
        return self._paths("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")

    def uncommitted(self) -> list[str]:
        """Lists the files whose content git may hold no copy of."""
        changed = self._paths(*self._no_filters(), "diff-index", "-z", "--name-only", "--ignore-submodules", "HEAD")
        return [*changed, *self._paths("ls-files", "-z", "--others", "--exclude-standard")]

    def blobs(self, commit: str) -> dict[str, str]:
        """Maps each file of a commit to the id of its content."""
        entries = (entry.partition("\t") for entry in self._fields("ls-tree", "-r", "-z", commit))
        return {f"{self.top}/{name}": about.rpartition(" ")[2] for about, _, name in entries}

    def content(self, revision: str, path: str = "") -> bytes:
        """Gives a file as a commit has it, or with no path the content that has this id."""
        name = f"{revision}:{path.removeprefix(self.top + '/')}" if path else revision
        try:
            return self.git("cat-file", "blob", name) if revision else b""
        except OSError:
            return b""

    def stashed_in(self, stash: str) -> dict[str, str]:
        """Maps each file that a stash changes or adds to the id of its content."""
        base = self.blobs(f"{stash}^")
        stashed = {**self.blobs(stash), **self.blobs(f"{stash}^3")}
        return {path: digest for path, digest in stashed.items() if base.get(path) != digest}

    def stashes(self) -> list[str]:
        return self._line("rev-list", "--walk-reflogs", "refs/stash", "--").split()

    def newest_tips(self, most: int) -> list[str]:
        """Gives the last commit of each of the branches and tags that were committed to last."""
        return self._line("rev-list", "--no-walk", "--branches", "--tags", "--").split()[:most]

    def is_filtered(self, path: str) -> bool:
        """Says whether git keeps this file in another form than the disk does, as it does for LFS or git-crypt."""
        return self._fields("check-attr", "-z", "filter", "--", path)[2:] not in ([], ["unspecified"], ["unset"])

    def staged(self) -> dict[str, IndexEntry]:
        """Lists the paths at which the index differs from the last commit. Those with a conflict are left out."""
        commit = self.head().commit or self._line("hash-object", "-t", "tree", "--stdin")
        fields = self._fields("diff-index", "--cached", "-z", "--no-renames", commit, "--")
        entries = {}
        for about, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, status = about.removeprefix(":").split()
            if status != "U":
                entries[f"{self.top}/{name}"] = IndexEntry(f"{old_mode} {old_id}", f"{new_mode} {new_id}")
        return entries

    def index(self) -> dict[str, str]:
        """Maps each path in the index to its "MODE ID"."""
        entries = (entry.partition("\t") for entry in self._fields("ls-files", "--stage", "-z"))
        return {f"{self.top}/{name}": about.rpartition(" ")[0] for about, _, name in entries}

    def set_index(self, entries: Mapping[str, str]) -> None:
        """Stages a "MODE ID" at each path, and touches no file. Raises GitError."""
        lines = (f"{entry}\t{path.removeprefix(self.top + '/')}\0" for path, entry in entries.items())
        self.git(*self._no_filters(), "update-index", "-z", "--index-info", feed=os.fsencode("".join(lines)))
        with suppress(OSError):  # Git makes the index anew, so under root it would stop being the user's.
            owner = Path(self.folder).stat()
            os.chown(f"{self.folder}/index", owner.st_uid, owner.st_gid, follow_symlinks=False)

    def _no_filters(self) -> list[str]:
        """Gives the options that switch off each filter, which git would run to compare a file with the index."""
        keys = self._fields("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        return [word for key in keys for word in ("-c", f"{key}=")]

    def _line(self, *arguments: str) -> str:
        return "".join(self._fields(*arguments)).strip()

    def _paths(self, *arguments: str) -> list[str]:
        return [f"{self.top}/{name}" for name in self._fields(*arguments)]

    def _fields(self, *arguments: str) -> list[str]:
        try:
            return [field for field in os.fsdecode(self.git(*arguments)).split("\0") if field]
        except OSError:
            return []


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip() if path.is_file() else ""
    except OSError:
        return ""
