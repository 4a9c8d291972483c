"""Which files are not the project's own work: dependencies, caches, build output, logs, and what git ignores."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from supervisor.workspace.places import project_folders
from supervisor.workspace.text import read_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORED_FOLDERS = frozenset(
    {
        *("node_modules", "bower_components", "vendor", "venv", "site-packages", "Pods", "_build", "DerivedData"),
        *("build", "dist", "target", "obj", "CMakeFiles", "__pycache__"),
        *("coverage", "htmlcov", "test-results", "playwright-report", "TestResults", "log", "logs", "tmp"),
    }
)
# Other hidden folders hold the state of tools, the agent's own transcript among them.
WATCHED_HIDDEN_FOLDERS = frozenset(
    {".github", ".gitlab", ".circleci", ".ci", ".devcontainer", ".husky", ".storybook", ".vscode", ".changeset"}
)
IGNORED_FILE_STARTS = (".coverage.", ".aider", ".claude.json", ".#", "junit", ".nfs")
IGNORED_FILE_ENDS = (
    *(".pyc", ".pyo", ".o", ".a", ".so", ".dylib", ".class", ".tsbuildinfo", ".gcda", ".gcno", ".profraw", ".prof"),
    *(".log", ".out", ".pid", ".tmp", ".swp", ".bak", "~", "_history", ".DS_Store", ".eslintcache"),
    *(".coverage", "coverage.xml", "coverage.json", "lcov.info", ".db", ".sqlite", ".sqlite3", "-journal", "-wal"),
)
# Files that mark their folder as a virtual environment, a cache or build output, whatever its name.
GENERATED_MARKS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", "CMakeCache.txt"})
# Each wildcard multiplies the time that a pattern can take.
MAX_WILDCARDS = 5
MAX_IGNORE_BYTES = 100_000


def is_generated_folder(name: str) -> bool:
    if name.startswith("."):
        return name not in WATCHED_HIDDEN_FOLDERS
    return name in IGNORED_FOLDERS or name.endswith((".egg-info", ".dist-info"))


def is_generated_file(name: str) -> bool:
    return name.startswith(IGNORED_FILE_STARTS) or name.endswith(IGNORED_FILE_ENDS)


@dataclass(frozen=True)
class GitIgnores:
    """The ignore files in force in a folder, each with the folder that it speaks of; the nearest comes first.

    They are read here because running git would run what the repository configures.
    """

    specs: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()

    @classmethod
    def above(cls, root: Path) -> "GitIgnores":
        folders = project_folders(root)
        top = folders[-1]
        config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
        ignores = cls().plus(top, config / "git/ignore").plus(top, top / ".git/info/exclude")
        for folder in reversed(folders[1:]):
            ignores = ignores.plus(folder, folder / ".gitignore")
        # Someone who works inside an ignored folder still means the work there to count.
        return cls() if root != top and ignores.match(f"{root}/") else ignores

    def plus(self, folder: Path, file: Path) -> "GitIgnores":
        try:
            lines = read_text(file, MAX_IGNORE_BYTES).splitlines()
        except OSError:
            return self
        return GitIgnores(((str(folder).rstrip("/") + "/", _compile(lines)), *self.specs))

    def match(self, path: str) -> bool:
        """`path` is absolute, and ends in a slash for a folder."""
        for folder, spec in self.specs:
            ignored = spec.check_file(path.removeprefix(folder)).include
            if ignored is not None:
                return ignored
        return False


def _compile(lines: list[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        if line.replace("**", "*").count("*") <= MAX_WILDCARDS:
            with suppress(ValueError, re.error):  # Git skips a malformed line too.
                patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")
