"""Which files are not the project's own work: dependencies, caches, build output, logs, and what git ignores."""

import fnmatch
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from supervisor.files import read_text
from supervisor.places import project_folders
from supervisor.workspace.repository import git_folders

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORED_FOLDERS = frozenset(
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
IGNORED_FILE_STARTS = (".coverage.", ".aider", ".claude.json", ".#", "junit", ".nfs")
IGNORED_FILE_ENDS = (
    *(".pyc", ".pyo", ".o", ".a", ".so", ".dylib", ".class", ".tsbuildinfo", ".gcda", ".gcno", ".profraw", ".prof"),
    *(".log", ".out", ".pid", ".tmp", ".swp", ".bak", "~", "_history", ".DS_Store", ".eslintcache"),
    *(".coverage", "coverage.xml", "coverage.json", "lcov.info", ".db", ".sqlite", ".sqlite3", "-journal", "-wal"),
    *("-shm", ".lcov", ".orig", ".rej", ".snap.new", ".rspec_status", ".testmondata", ".result.cache", "report.xml"),
)
# Files that mark their folder as a virtual environment, a cache or build output, whatever its name.
GENERATED_MARKS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", "CMakeCache.txt"})
# Listing these under a home folder makes macOS ask the user for access.
PRIVATE_HOME_FOLDERS = frozenset({"Library", "Desktop", "Documents", "Downloads", "Pictures", "Movies", "Music"})
# Each wildcard multiplies the time that a pattern can take.
MAX_WILDCARDS = 5
MAX_IGNORE_BYTES = 100_000


def is_generated_folder(path: str) -> bool:
    parent, name = path.split("/")[-2:]
    if name in OUTPUT_FOLDERS:
        return parent not in SOURCE_FOLDERS
    if name in PRIVATE_HOME_FOLDERS:
        return path == os.path.expanduser(f"~/{name}")  # noqa: PTH111
    if name.startswith("."):
        return name not in WATCHED_HIDDEN_FOLDERS
    return name in IGNORED_FOLDERS or name.endswith((".egg-info", ".dist-info"))


def is_generated_file(name: str) -> bool:
    return name.startswith(IGNORED_FILE_STARTS) or name.endswith(IGNORED_FILE_ENDS)


@dataclass(frozen=True)
class IgnoreFile:
    folder: str
    """The one that it speaks of, with a slash at the end."""
    lines: tuple[str, ...]
    spec: "GitIgnoreSpec" = field(compare=False)
    last_parts: re.Pattern[str] = field(compare=False)
    """Matches every name that a pattern could end in. Trying each pattern on each file takes far longer."""

    def ignores(self, path: str, name: str) -> bool | None:
        if not self.last_parts.match(name) or not path.startswith(self.folder) or path == self.folder:
            return None
        return self.spec.check_file(path.removeprefix(self.folder)).include


@dataclass(frozen=True)
class GitIgnores:
    """The ignore files in force in a folder, the nearest first.

    They are read here because running git would run what the repository configures.
    """

    files: tuple[IgnoreFile, ...] = ()

    @classmethod
    def above(cls, root: Path) -> "GitIgnores":
        folders = project_folders(root)
        top = folders[-1]
        config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
        ignores = cls().plus(top, config / "git/ignore").plus(top, git_folders(top)[1] / "info/exclude")
        for folder in reversed(folders[1:]):
            ignores = ignores.plus(folder, folder / ".gitignore")
        # Someone who works inside an ignored folder still means the work there to count.
        return cls() if any(ignores.match(f"{folder}/") for folder in folders[:-1]) else ignores

    def plus(self, folder: Path, file: Path) -> "GitIgnores":
        try:
            lines = read_text(file, MAX_IGNORE_BYTES).splitlines()
        except OSError:
            return self
        lines = [line for line in lines if line.replace("**", "*").count("*") <= MAX_WILDCARDS]
        added = IgnoreFile(str(folder).rstrip("/") + "/", tuple(lines), _compile(lines), _last_parts(lines))
        return GitIgnores((added, *self.files))

    def match(self, path: str) -> bool:
        """`path` is absolute, ends in a slash for a folder, and lies in a folder that is not ignored."""
        name = path.rstrip("/").rpartition("/")[2]
        for file in self.files:
            if (ignored := file.ignores(path, name)) is not None:
                return ignored
        return False


def _last_parts(lines: list[str]) -> re.Pattern[str]:
    patterns = (line.rstrip().removeprefix("!").rstrip("/") for line in lines if not line.startswith("#"))
    # Git and fnmatch differ on escapes and on some brackets, so such a pattern is tried on every name.
    parts = {"*" if "\\" in each or "[^" in each or "[:" in each else each.rpartition("/")[2] for each in patterns}
    return re.compile("|".join(map(fnmatch.translate, parts | {""})))


def _compile(lines: list[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError, re.error):  # Git skips a malformed line too.
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")
