"""Finds a project's `.env`-like files, also those that appear or change later, and reads what they assign."""

import contextlib
import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from supervisor.files import read_bytes
from supervisor.places import project_folders
from supervisor.text import decode

# ".env", ".env.local", ".env-prod", ".envrc", "prod.env", ".flaskenv", ".dev.vars"
ENV_FILE = re.compile(r"\.env(?:rc)?(?:[._-].*)?|.+\.env|\.flaskenv|\.dev\.vars(?:\..+)?")
# 'export NAME="value"', "NAME='two\nlines'", "NAME: value", and the same in a comment or after a diff's mark
ASSIGNMENT = re.compile(
    r"""(?mx) ^[ \t#+\ufffd-]{0,40} (?:(?:export|set|declare[ ]-x)[ \t]+)?
    (?P<name>[A-Za-z_][\w.-]{0,200}) (?:[ \t]{0,40}=|:[ \t]) [ \t]{0,40}
    (?: "(?P<double>(?:[^"\\]|\\.){0,20000}+)" | '(?P<single>[^']{0,20000}+)' | (?P<bare>.*) ) (?P<rest>.*)"""
)
# " # the staging key"
COMMENT = re.compile(r"(?:^|\s)#.*")
# '\"' or "\&" for a shell, and "$$" for Docker Compose
ESCAPED = re.compile(r"\\(\W)|\$(\$)")
# What may stand around a secret in a longer value: "key1,key2", "${OTHER:-key}", "`key`", "key; export B=key2"
AROUND_A_PART = re.compile(r"""[\s,;#=`"'{}]|:-""")
# "hunter2", and not "staging" or "3000"
LETTERS_AND_DIGITS = re.compile(r"(?=\D*\d)[\W\d]*[^\W\d]")

NEAR_FOLDERS = 40
"""This many folders, the nearest first, are looked at before each write. The others are searched on a thread."""
MOST_FOLDERS = 20_000
MOST_ENTRIES = 2_000
"""A folder with more holds data, and listing all of it would take too long."""
SEARCH_EVERY_SECONDS = 5.0
SKIPPED_FOLDERS = frozenset(
    {".git", ".cache", ".venv", "venv", "node_modules", "site-packages", "__pycache__", "target", "Pods"}
)


def is_env_file(path: str) -> bool:
    return ENV_FILE.fullmatch(path.rpartition("/")[2]) is not None


def assignments(text: str) -> Iterator[tuple[str, str]]:
    """Yields each name with its value. Programs disagree on escapes and comments, so a name may get several."""
    for found in ASSIGNMENT.finditer(text):
        value = found["double"] or found["single"] or COMMENT.sub("", found["bare"] or "")
        unescaped = ESCAPED.sub(r"\1\2", value).replace("\\n", "\n")
        parts = AROUND_A_PART.split(f"{unescaped} {COMMENT.sub('', found['rest'])}")
        for reading in {*value.splitlines(), *unescaped.splitlines(), *filter(LETTERS_AND_DIGITS.match, parts)}:
            yield found["name"], reading.strip()


class _SearchedFolder(NamedTuple):
    changed_at: int
    env_files: list[str]
    folders: list[str]


class EnvFiles:
    """The `.env`-like files in and around one working folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._starts = [str(each) for each in project_folders(folder)]
        self._listings: dict[str, _SearchedFolder] = {}
        self._versions: dict[str, tuple[int, ...]] = {}
        """Maps each file that was found to how it stood when it was last read."""
        self._search: threading.Thread | None = None
        self._next_search_at = 0.0
        # dotenv and direnv look upwards without end, as from a worktree that lies inside its repository.
        for above in Path(self._starts[-1]).parents:
            self.add(str(above / ".env"))
            self.add(str(above / ".envrc"))

    def add(self, path: str) -> None:
        """Follows a file that is known by name, wherever it is and whether or not it exists yet."""
        self._versions.setdefault(os.path.join(self._folder, os.path.expanduser(path)), ())  # noqa: PTH111, PTH118

    def search_all(self) -> None:
        """Searches the whole project, however long that takes."""
        started_at = time.monotonic()
        self._find(MOST_FOLDERS)
        now = time.monotonic()
        # However large the project is, searching it takes at most a fiftieth of the time.
        self._next_search_at = now + max(SEARCH_EVERY_SECONDS, 50 * (now - started_at))

    def changed_texts(self) -> Iterator[str]:
        """Yields the text of each file that is new or has changed since the last call."""
        has_seen_all = self._find(NEAR_FOLDERS)
        is_searching = self._search is not None and self._search.is_alive()
        if not has_seen_all and not is_searching and time.monotonic() >= self._next_search_at:
            self._search = threading.Thread(target=self.search_all, name="env files", daemon=True)
            self._search.start()
        for path, known in self._versions.copy().items():
            with contextlib.suppress(OSError, ValueError):
                facts = os.stat(path)  # noqa: PTH116
                self._versions[path] = version = (facts.st_ino, facts.st_size, facts.st_ctime_ns)
                if version != known or _is_recent(facts.st_ctime_ns):
                    yield _text_of(path)

    def _find(self, most_folders: int) -> bool:
        """Looks through the nearest folders, and says whether those were all."""
        home = os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111
        waiting = deque(self._starts)
        seen = set(waiting)
        for _ in range(most_folders):
            if not waiting:
                break
            folder = waiting.popleft()
            inner = self._list(folder)
            # A home folder is not one project, and macOS asks the user before its folders may be listed.
            if folder not in (home, "/"):
                waiting.extend(each for each in inner if each not in seen)
        return not waiting

    def _list(self, folder: str) -> list[str]:
        """Notes a folder's `.env`-like files, and gives its subfolders."""
        try:
            changed_at = os.stat(folder).st_mtime_ns  # noqa: PTH116
            listing = self._listings.get(folder)
            if not listing or listing.changed_at != changed_at:
                listing = self._listings[folder] = _listing_of(folder, 0 if _is_recent(changed_at) else changed_at)
        except (OSError, ValueError):
            return []
        for path in listing.env_files:
            self._versions.setdefault(path, ())
        return listing.folders


def _text_of(path: str) -> str:
    """No file is refused, since that would leave its values unmasked. Without its zeros, UTF-16 is readable enough."""
    return "\n".join(decode(read_bytes(path)).replace("\0", "").splitlines())


def _listing_of(folder: str, changed_at: int) -> _SearchedFolder:
    with os.scandir(folder) as scan:
        entries = list(islice(scan, MOST_ENTRIES))
    env_files = [entry.path for entry in entries if ENV_FILE.fullmatch(entry.name) and entry.is_file()]
    if len(entries) == MOST_ENTRIES:
        env_files.append(f"{folder}/.env")
    folders = [
        entry.path
        for entry in entries
        if entry.is_dir(follow_symlinks=False) and entry.name not in SKIPPED_FOLDERS and not is_env_file(entry.name)
    ]
    return _SearchedFolder(changed_at, env_files, folders)


def _is_recent(changed_at: int) -> bool:
    """A file's clock moves in ticks, so a second change within the same tick would not show."""
    return abs(time.time_ns() - changed_at) < 20_000_000
