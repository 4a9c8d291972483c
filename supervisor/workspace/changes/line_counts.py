"""Counts the lines by which a changed file differs from what it held earlier, for the receipt."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from supervisor.core.events import FileChange
from supervisor.core.receipt.lines import Counts, count_lines
from supervisor.core.recent import Recent
from supervisor.workspace.changes.credit import Credit
from supervisor.workspace.versions import Version, file_status, is_within, read_version

SHORT_DIGEST = 16
KEPT_BYTES = 16_000_000
MOST_BASES = 4
SECONDS_A_TURN = 0.1
"""The agent waits while lines are counted. Those of the files that are left after this long stay unknown."""


@dataclass
class _History:
    latest: str
    bases: list[str] = field(default_factory=list)
    """These are its digests before the agent's first change, and before its first after each of the latest messages."""
    message: int = -1


class LineCounter:
    """Keeps the contents that were read last, and asks for any other from `load`. No file has the empty digest."""

    def __init__(self, load: Callable[[Iterable[str]], Mapping[str, bytes]]) -> None:
        self._load = load
        self._contents: OrderedDict[str, bytes] = OrderedDict()
        self._size = 0
        self._histories: Recent[str, _History] = Recent(5000)
        self._messages = 0

    def add_content(self, digest: str, content: bytes) -> None:
        if digest not in self._contents:
            self._size += len(content)
        self._contents[digest] = content
        self._contents.move_to_end(digest)
        while self._size > KEPT_BYTES:
            self._size -= len(self._contents.popitem(last=False)[1])

    def mark_message(self) -> None:
        self._messages += 1

    def count_own(self, credited: Iterable[Credit]) -> dict[str, dict[str, Counts]]:
        """Counts the lines of each file whose changes in a turn are all certainly the agent's."""
        changes: dict[str, tuple[str, str]] = {}
        mixed = set()
        for credit in credited:
            path = credit.change.path
            before, after = _digest(credit.change.before), _digest(credit.change.after)
            first, latest = changes.get(path, (before, before))
            changes[path] = first, after
            if not credit.is_certain or latest != before:
                mixed.add(path)
        for path in mixed:
            self._histories[path] = _History(changes.pop(path)[1])
        return self._count(changes)

    def measure(self, places: Sequence[str], max_bytes: int) -> list[FileChange]:
        """Reads each file that has been counted and is at or under one of these places, and counts it again."""
        changes = {}
        for path, history in self._histories.items():
            if any(is_within(path, place) for place in places):
                with suppress(OSError):
                    status = file_status(path)
                    version, content = read_version(path, status, max_bytes) if status else (None, None)
                    if content is not None:
                        self.add_content(_digest(version), content)
                    changes[path] = history.latest, _digest(version)
        lines = self._count(changes)
        return [
            FileChange(path, after[:SHORT_DIGEST], before[:SHORT_DIGEST], lines_since=lines[path])
            for path, (before, after) in changes.items()
            if before != after
        ]

    def _count(self, changes: Mapping[str, tuple[str, str]]) -> dict[str, dict[str, Counts]]:
        """Takes each path's digests before and after, and gives its lines since each earlier digest that matters."""
        bases = {path: self._follow(path, *digests) for path, digests in changes.items()}
        wanted = {digest for path, (_, after) in changes.items() for digest in (after, *bases[path])} - {""}
        contents = {digest: self._contents[digest] for digest in wanted if digest in self._contents}
        if missing := wanted - contents.keys():
            contents |= self._load(missing)
        for digest, content in contents.items():
            self.add_content(digest, content)
        contents[""] = b""
        counted: dict[str, dict[str, Counts]] = {path: {} for path in changes}
        deadline = time.monotonic() + SECONDS_A_TURN
        for path, (_, after) in changes.items():
            for base in bases[path]:
                if time.monotonic() < deadline and (counts := _compare(contents.get(base), contents.get(after))):
                    counted[path][base[:SHORT_DIGEST]] = counts
        return counted

    def _follow(self, path: str, before: str, after: str) -> list[str]:
        history = self._histories.get(path)
        if not history or history.latest != before:  # Someone else has changed it, and those lines are not the agent's.
            history = _History(before)
        if history.message != self._messages:
            history.bases = [*history.bases[:1], *history.bases[1:][-MOST_BASES + 2 :], before]
        history.latest, history.message = after, self._messages
        self._histories[path] = history
        return history.bases


def _digest(version: Version | None) -> str:
    return version.digest if version else ""


def _compare(old: bytes | None, new: bytes | None) -> Counts | None:
    if old is None or new is None:
        return None
    if b"\0" in old[:8000] or b"\0" in new[:8000]:
        return 0, 0  # A binary file has no lines.
    return count_lines(old.splitlines(keepends=True), new.splitlines(keepends=True))
