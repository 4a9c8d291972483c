"""Notices when one of the agent's commands has destroyed uncommitted work that was not its own.

Work is the lines of a file that its last commit lacks. It is lost if, after a command that deleted the file, wrote over
it, discarded its changes or dropped a stash, none of those lines is in the file, in another that the command wrote, in
the last commit or in a stash. An edit that only changes some lines is ordinary work, and is never reported.
"""

import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor.core.events import LostWork
from supervisor.core.recent import Recent
from supervisor.workspace.changes.authorship import Attribution
from supervisor.workspace.changes.files import Change
from supervisor.workspace.changes.git_commands import GitEffect
from supervisor.workspace.changes.ignoring import is_by_product
from supervisor.workspace.repository import Repository
from supervisor.workspace.undo.steps import name_in
from supervisor.workspace.versions import Version, digest_of

Lines = set[bytes]

MOST_FILES = 50
MOST_STASHES = 20
MOST_PICKED = 10


class _Origin(NamedTuple):
    """What a file held before the agent's present run of changes to it, and what those changes led to."""

    theirs: Version | None
    latest: Version | None


class LossWatch:
    """Looks at each decided change. Git and the snapshots are asked only after a command that could destroy work."""

    def __init__(self, session_id: str, folder: str, load: Callable[[str], bytes]) -> None:
        """`load` gives a saved content by its digest, or nothing if it was not saved."""
        self.found: list[LostWork] = []
        self._session_id, self._folder, self._load = session_id, folder, load
        self._origins: Recent[str, _Origin] = Recent(20_000)
        self._made_by_calls: Recent[str, Version | None] = Recent(20_000)
        """Maps the digest of each content that a call made to what that file had held before the agent changed it."""

    def add(self, attributions: Sequence[Attribution], point: int) -> None:
        """`point` is the number of the restore point before these changes."""
        suspects: dict[str, tuple[Attribution, Version]] = {}
        for attribution in attributions:
            if attribution.writers and (theirs := self._follow(attribution.change)) and _may_destroy(attribution):
                suspects.setdefault(attribution.change.path, (attribution, theirs))
        written = [each.change.path for each in attributions if each.writers and each.change.after]
        lost = [path for path, suspect in list(suspects.items())[:MOST_FILES] if self._is_lost(*suspect, written)]
        if lost:
            names = [name_in(self._folder, path) for path in lost]
            picks = [word for name in names for word in ("--only", name)] if len(names) <= MOST_PICKED else []
            way_back = ["supervise", "rewind", self._session_id, "--since", str(point), *picks]
            self.found.append(LostWork(tuple(names), shlex.join(way_back)))

    def add_dropped_stash(self, repository: Repository, commit: str) -> None:
        lost = []
        for path, digest in list(repository.stashed_in(commit).items())[:MOST_FILES]:
            content = repository.content(digest)
            if digest in self._made_by_calls:  # Only what the agent began with is someone else's.
                theirs = self._made_by_calls[digest]
                work = _lines(self._load(theirs.digest)) & _lines(content) if theirs else set()
            else:
                work = _lines(content)
            if _is_nowhere(work - _lines(repository.content(f"{commit}^", path)), path, repository, ()):
                lost.append(name_in(self._folder, path))
        if lost:
            self.found.append(LostWork(tuple(lost), f"git stash apply {commit}"))

    def _follow(self, change: Change) -> Version | None:
        """Gives the last version of the file that did not come from a call."""
        origin = self._origins.get(change.path)
        theirs = origin.theirs if origin and origin.latest == change.before else change.before
        if theirs and theirs.digest in self._made_by_calls:  # It was moved here, or came back from a stash.
            theirs = self._made_by_calls[theirs.digest]
        self._origins[change.path] = _Origin(theirs, change.after)
        if change.after and change.after != theirs and not change.moved_in:
            self._made_by_calls[change.after.digest] = theirs
        return theirs if theirs and theirs.has_content else None

    def _is_lost(self, attribution: Attribution, theirs: Version, written: Sequence[str]) -> bool:
        change, checkout = attribution.change, attribution.writers[0].checkout
        if not checkout or not change.before:
            return False
        repository = checkout.repository
        committed = repository.content(checkout.head_before.commit, change.path)
        if digest_of(committed) == theirs.digest:
            return False
        before, present = _lines(self._load(change.before.digest)), _lines(_read(change.path))
        is_discarded = attribution.writers[0].writes.git & GitEffect.DISCARDS
        if not is_discarded and not before.isdisjoint(present):
            return False
        work = (_lines(self._load(theirs.digest)) & before) - _lines(committed)
        return _is_nowhere(work, change.path, repository, written)


def _may_destroy(attribution: Attribution) -> bool:
    change, writes = attribution.change, attribution.writers[0].writes
    if writes.is_edit or change.ignored or not change.before or is_by_product(change.path, change.root):
        return False
    if writes.git & GitEffect.DISCARDS:
        return attribution.doubt is not None
    return attribution.is_certain and (not change.after or change.path in writes.overwrites)


def _is_nowhere(work: Lines, path: str, repository: Repository, others: Iterable[str]) -> bool:
    if not work:
        return False
    if any(not work.isdisjoint(_lines(_read(each))) for each in (path, *others)):
        return False
    stashes = repository.stashes()[:MOST_STASHES]
    # A stash keeps untracked files in its third parent.
    commits = ["HEAD", *stashes, *(f"{stash}^3" for stash in stashes)]
    return all(work.isdisjoint(_lines(repository.content(commit, path))) for commit in commits)


def _lines(content: bytes) -> Lines:
    """A line with no letter or digit, such as a closing brace, is in any file, so it shows nothing."""
    stripped = (line.strip() for line in content.splitlines())
    return {line for line in stripped if len(line) > 3 or any(chr(byte).isalnum() for byte in line)}


def _read(path: str) -> bytes:
    with suppress(OSError):
        if Path(path).is_file() and Path(path).stat().st_size < 10_000_000:
            return Path(path).read_bytes()
    return b""
