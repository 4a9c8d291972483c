"""Says which files are not the project's own, so that they are neither followed nor copied.

In a repository git alone decides. Elsewhere git still reads any `.gitignore`, and a list of well-known names stands in
for the rest.
"""

import os
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from supervisor.workspace.repository import Repository, git_command, git_environment
from supervisor.workspace.versions import FolderListing, Stamp, is_within, stamp_of

DEPENDENCY_FOLDERS = frozenset(
    {
        *("node_modules", "bower_components", "vendor", "venv", "site-packages", "Pods", "_build", "DerivedData"),
        *("CMakeFiles", "__pycache__", "htmlcov", "test-results", "test-reports", "playwright-report", "TestResults"),
        *("allure-results", "mlruns", "wandb"),
    }
)
# These hold output, unless they lie straight in a folder of sources: "internal/log", "packages/build".
OUTPUT_FOLDERS = frozenset({"build", "dist", "target", "obj", "coverage", "log", "logs", "tmp"})
SOURCE_FOLDERS = frozenset({"src", "internal", "pkg", "cmd", "packages", "crates"})
# Other hidden folders hold the state of tools, the agent's own transcript among them.
WATCHED_HIDDEN_FOLDERS = frozenset(
    {".github", ".gitlab", ".circleci", ".ci", ".devcontainer", ".husky", ".storybook", ".vscode", ".changeset"}
)
BY_PRODUCT_STARTS = (".coverage.", ".aider", ".claude.json", ".#", "junit", ".nfs")
BY_PRODUCT_ENDS = (
    *(".pyc", ".pyo", ".o", ".a", ".so", ".dylib", ".class", ".tsbuildinfo", ".gcda", ".gcno", ".profraw", ".prof"),
    *(".log", ".out", ".pid", ".tmp", ".swp", ".bak", "~", "_history", ".DS_Store", ".eslintcache"),
    *(".coverage", "coverage.xml", "coverage.json", "lcov.info", ".db", ".sqlite", ".sqlite3", "-journal", "-wal"),
    *("-shm", ".lcov", ".orig", ".rej", ".snap.new", ".rspec_status", ".testmondata", ".result.cache", "report.xml"),
)
# Files that mark their folder as a virtual environment, a cache or build output, whatever its name.
GENERATED_MARKS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", "CMakeCache.txt"})
# Listing these under a home folder makes macOS ask the user for access.
PRIVATE_HOME_FOLDERS = frozenset({"Library", "Desktop", "Documents", "Downloads", "Pictures", "Movies", "Music"})
# More files than this with one extension in one folder are data.
MAX_ALIKE = 5_000
# Git's answers are read only after the question is written, so a question must fit in a pipe.
QUESTION_BYTES = 4096


def is_by_product(path: str, root: str) -> bool:
    """Says whether a file looks like something that a test run or a build leaves behind."""
    folder, _, name = path.rpartition("/")
    while is_within(folder, root) and len(folder) > len(root):
        if _is_generated_folder(folder):
            return True
        folder = os.path.dirname(folder)
    return is_generated_file(name)


class IgnoreRules:
    """Answers for one checkout, or for one folder that is in none, through a git that stays running."""

    def __init__(self, top: str, repository: Repository | None = None) -> None:
        self.repository = repository
        self._top = top
        self._git: subprocess.Popen[bytes] | None = None
        self._stamps: dict[str, Stamp | None] = {}
        """Maps each ignore file that the running git may have read to its stamp at that time."""
        self._tracked: frozenset[str] = frozenset()
        """Holds the ignored files that git tracks all the same, and the folders above them."""
        self._index_stamp: Stamp | None = None

    @classmethod
    def for_root(cls, root: str) -> "IgnoreRules":
        """Someone who works in an ignored folder, or under a repository of dotfiles, still means that work to count."""
        repository = Repository.around(root)
        if repository and repository.top != os.path.realpath(Path.home()):
            rules = cls(repository.top, repository)
            parent, name = os.path.split(root)
            if root == repository.top or not rules.ignored(parent, FolderListing(set(), {name}, False)):
                return rules
            rules.close()
        return cls(root)

    def ignored(self, folder: str, listing: FolderListing) -> set[str]:
        """Gives the names in this listing that are left out."""
        names = listing.files | listing.folders
        by_git = self._ask(folder, names) if names else set()
        if by_git is None or not self.repository:
            return (by_git or set()) | _ignored_by_name(folder, listing)
        if by_git and not self._index_stamp:
            self._read_tracked(self.repository)
        return {name for name in by_git if f"{folder}/{name}" not in self._tracked}

    def is_generated(self, listing: FolderListing) -> bool:
        """Says whether a folder outside any repository shows by its files that a tool made it."""
        return not self.repository and not GENERATED_MARKS.isdisjoint(listing.files | listing.folders)

    def folders_with_new_tracking(self) -> set[str]:
        """Gives the folders in which git has begun or ceased to track an ignored file since it was last asked."""
        if not (self.repository and self._index_stamp) or self._index_stamp == _index_stamp(self.repository):
            return set()
        earlier = self._tracked
        self._read_tracked(self.repository)
        return {os.path.dirname(path) for path in earlier ^ self._tracked}

    def close(self) -> None:
        """Ends git. The next question starts it again, with the user's settings as they are then."""
        git, self._git = self._git, None
        self._stamps.clear()
        if git:
            git.kill()
            with suppress(OSError):
                git.communicate()

    def _read_tracked(self, repository: Repository) -> None:
        self._index_stamp = _index_stamp(repository)
        tracked = set()
        for path in repository.tracked_though_ignored():
            while path not in tracked and len(path) > len(self._top):
                tracked.add(path)
                path = os.path.dirname(path)
        self._tracked = frozenset(tracked)

    def _ask(self, folder: str, names: set[str]) -> set[str] | None:
        """Gives the names that a pattern matches, or None if git cannot say."""
        stamps = {path: stamp_of(path) for path in self._ignore_files(folder)}
        if any(self._stamps.get(path, stamp) != stamp for path, stamp in stamps.items()):
            self.close()
        for _ in range(2):  # Git exits if a folder becomes a link under it.
            self._stamps.update(stamps)
            with suppress(OSError):
                return self._matching(folder, names)
            self.close()
        return None

    def _ignore_files(self, folder: str) -> list[str]:
        files = [f"{self.repository.shared_folder}/info/exclude"] if self.repository else []
        while len(folder) > len(self._top):
            files.append(f"{folder}/.gitignore")
            folder = os.path.dirname(folder)
        return [*files, f"{self._top}/.gitignore"]

    def _matching(self, folder: str, names: set[str]) -> set[str]:
        git = self._git or self._start()
        prefix = os.fsencode(f".{folder.removeprefix(self._top.rstrip('/'))}/")
        matching, waiting = set(), list(names)
        while waiting:
            asked, question = [], b""
            while waiting and len(question) < QUESTION_BYTES:
                asked.append(waiting.pop())
                question += prefix + os.fsencode(asked[-1]) + b"\0"
            matching |= {name for name, is_ignored in zip(asked, _answers(git, question), strict=True) if is_ignored}
        return matching

    def _start(self) -> subprocess.Popen[bytes]:
        if self.repository:
            return self._start_in(self.repository.folder)
        with tempfile.TemporaryDirectory() as empty:  # Git needs a repository only to start.
            Path(empty, "HEAD").write_text("ref: refs/heads/none\n")
            Path(empty, "objects").mkdir()
            Path(empty, "refs").mkdir()
            git = self._start_in(empty)
            _answers(git, b"./started\0")
        return git

    def _start_in(self, git_folder: str) -> subprocess.Popen[bytes]:
        # With the index, git would search all of it for each name.
        self._git = subprocess.Popen(
            git_command("check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd=self._top,
            env=git_environment(git_folder, self._top),
            start_new_session=True,
        )
        return self._git


def _answers(git: subprocess.Popen[bytes], question: bytes) -> list[bool]:
    """Each path is answered with four fields: the ignore file, the line, the pattern and the path."""
    assert git.stdin and git.stdout
    git.stdin.write(question)
    answer, fields = b"", 4 * question.count(b"\0")
    while answer.count(b"\0") < fields:
        if not (more := git.stdout.read(65536)):
            raise BrokenPipeError
        answer += more
    return [pattern[:1] not in (b"", b"!") for pattern in answer.split(b"\0")[2::4]]


def _index_stamp(repository: Repository) -> Stamp:
    return stamp_of(f"{repository.folder}/index") or (0, 0, 0, 0)


def _ignored_by_name(folder: str, listing: FolderListing) -> set[str]:
    folders = {name for name in listing.folders if _is_generated_folder(f"{folder}/{name}")}
    return folders | set(filter(is_generated_file, listing.files)) | _data_among(listing.files)


def _is_generated_folder(path: str) -> bool:
    parent, name = path.split("/")[-2:]
    if name in OUTPUT_FOLDERS:
        return parent not in SOURCE_FOLDERS
    if name in PRIVATE_HOME_FOLDERS:
        return path == os.path.expanduser(f"~/{name}")
    if name.startswith("."):
        return name not in WATCHED_HIDDEN_FOLDERS
    return name in DEPENDENCY_FOLDERS or name.endswith((".egg-info", ".dist-info"))


def is_generated_file(name: str) -> bool:
    return name.startswith(BY_PRODUCT_STARTS) or name.endswith(BY_PRODUCT_ENDS)


def _data_among(names: set[str]) -> set[str]:
    if len(names) <= MAX_ALIKE:
        return set()
    extensions = {name: name.rpartition(".")[2] if "." in name else "" for name in names}
    counts = Counter(extensions.values())
    return {name for name, extension in extensions.items() if counts[extension] > MAX_ALIKE}
