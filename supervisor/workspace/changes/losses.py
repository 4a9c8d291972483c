"""Notices when one of the agent's commands has destroyed uncommitted work that was not its own.

Work is the lines of a file that its last commit lacks. It is lost if, after a command that deleted the file, wrote over
it, discarded its changes or dropped a stash, none of those lines is in the file, and no other place has half of them:
a file that the agent wrote lately, a branch or a stash. An edit that only changes some lines is ordinary work, and is
never reported.
"""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from supervisor.core.events import LostWork
from supervisor.core.recent import Recent
from supervisor.workspace.changes.authorship import Attribution
from supervisor.workspace.changes.git_commands import GitEffect
from supervisor.workspace.changes.ignoring import is_by_product
from supervisor.workspace.repository import Repository
from supervisor.workspace.undo.steps import name_in
from supervisor.workspace.versions import Version, digest_of, is_within

Lines = set[bytes]

MOST_FILES = 50
MOST_STASHES = 20
MOST_BRANCHES = 5
MOST_PICKED = 10


class _Origin(NamedTuple):
    """What a file held before the agent's present run of changes to it, and what those changes led to."""

    theirs: Version | None
    latest: Version | None


class _Places:
    """The files, branches and stashes in which work may have been kept. Each is read once, when it is first needed."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        self._lines_of = cache(lambda path: _lines(_read(path)))
        self._commits: dict[str, list[str]] = {}
        self._blobs: dict[tuple[str, str], dict[str, str]] = {}

    def lack(self, work: Lines, path: str, digest: str, repository: Repository) -> bool:
        """`digest` is that of the content that had the work, which a commit may have under another name."""
        if not work or not work.isdisjoint(self._lines_of(path)):
            return False
        if any(_keeps(self._lines_of(other), work) for other in self._files):
            return False
        versions = set()
        for blobs in self._committed_in(repository):
            if digest in blobs.values():
                return False
            versions.add(blobs.get(path, ""))
        return not any(_keeps(_lines(repository.content(version)), work) for version in versions)

    def _committed_in(self, repository: Repository) -> Iterator[dict[str, str]]:
        top = repository.top
        if top not in self._commits:
            # A stash keeps untracked files in its third parent.
            stashes = [part for stash in repository.stashes()[:MOST_STASHES] for part in (stash, f"{stash}^3")]
            self._commits[top] = [*stashes, "HEAD", *repository.newest_tips(MOST_BRANCHES)]
        for commit in self._commits[top]:
            if (top, commit) not in self._blobs:
                self._blobs[top, commit] = repository.blobs(commit)
            yield self._blobs[top, commit]


class LossWatch:
    """Looks at each decided change. Git and the snapshots are asked only after a command that could destroy work."""

    def __init__(self, session_id: str, folder: str, load: Callable[[str], bytes]) -> None:
        """`load` gives a saved content by its digest, or nothing if it was not saved."""
        self.found: list[LostWork] = []
        self._session_id, self._folder, self._load = session_id, folder, load
        self._origins: Recent[str, _Origin] = Recent(20_000)
        self._made_by_calls: Recent[str, Version | None] = Recent(20_000)
        """Maps the digest of each content that a call made to what that file had held before the agent changed it."""
        self._written: Recent[str, None] = Recent(MOST_FILES)

    def add(self, attributions: Sequence[Attribution], point: int) -> None:
        """`point` is the number of the restore point before these changes."""
        suspects: dict[str, tuple[Attribution, Version]] = {}
        for attribution in (each for each in attributions if each.writers):
            if (theirs := self._follow(attribution)) and _may_destroy(attribution):
                suspects.setdefault(attribution.change.path, (attribution, theirs))
        written = [each.change.path for each in attributions if each.writers and each.change.after]
        places = _Places([*written, *self._written])
        self._written.update(dict.fromkeys(written))
        uncommitted = [suspect for suspect in suspects.values() if not _was_committed(*suspect)]
        if lost := [each for each, theirs in uncommitted[:MOST_FILES] if self._is_lost(each, theirs, places)]:
            names = tuple(name_in(self._folder, each.change.path) for each in lost)
            self.found.append(LostWork(names, self._way_back(lost, names, point)))

    def add_dropped_stash(self, repository: Repository, commit: str) -> None:
        lost, places = [], _Places(list(self._written))
        for path, digest in list(repository.stashed_in(commit).items())[:MOST_FILES]:
            content = repository.content(digest)
            if digest in self._made_by_calls:  # Only what the agent began with is someone else's.
                theirs = self._made_by_calls[digest]
                work = _lines(self._load(theirs.digest)) & _lines(content) if theirs else set()
            else:
                work = _lines(content)
            if places.lack(work - _lines(repository.content(f"{commit}^", path)), path, digest, repository):
                lost.append(name_in(self._folder, path))
        if lost:
            self.found.append(LostWork(tuple(lost), self._git(repository, "stash", "apply", commit)))

    def _way_back(self, lost: Sequence[Attribution], names: Sequence[str], point: int) -> str:
        """A rewind takes back an unsure change only if its file is named, and only on the branch where it was made."""
        are_named = len(lost) <= MOST_PICKED or not all(each.is_certain for each in lost)
        picks = [word for name in names for word in ("--only", name)] if are_named else []
        rewind = shlex.join(["supervise", "rewind", self._session_id, "--since", str(point), *picks])
        writer = lost[0].writers[0]
        if not writer.checkout or writer.writes.git & GitEffect.BRANCHES:
            return rewind
        repository, before = writer.checkout.repository, writer.checkout.head_before
        if repository.head().branch == before.branch:
            return rewind
        return f"{self._git(repository, 'checkout', before.branch or before.commit)} && {rewind}"

    def _git(self, repository: Repository, *arguments: str) -> str:
        """Words a git command that works in the session's folder."""
        own = Repository.around(self._folder)
        return shlex.join(["git", *(() if own and own.top == repository.top else ("-C", repository.top)), *arguments])

    def _follow(self, attribution: Attribution) -> Version | None:
        """Gives the last version of the file that did not come from a call."""
        change = attribution.change
        origin = self._origins.get(change.path)
        theirs = origin.theirs if origin and origin.latest == change.before else change.before
        if theirs and theirs.digest in self._made_by_calls:  # It was moved here, or came back from a stash.
            theirs = self._made_by_calls[theirs.digest]
        self._origins[change.path] = _Origin(theirs, change.after)
        if change.after and change.after != theirs and not change.moved_in and not _is_a_copy(attribution):
            self._made_by_calls[change.after.digest] = theirs
        return theirs if theirs and theirs.has_content else None

    def _is_lost(self, attribution: Attribution, theirs: Version, places: _Places) -> bool:
        change, writer = attribution.change, attribution.writers[0]
        if not writer.checkout or not change.before:
            return False
        repository, commit = writer.checkout.repository, writer.checkout.head_before.commit
        if (own := Repository.around(str(Path(change.path).parent))) and own.top != repository.top:
            repository, commit = own, "HEAD"  # It lies in a submodule, or in a clone inside the project.
        committed = repository.content(commit, change.path)
        if committed and repository.is_filtered(change.path):
            return False  # Its lines cannot be compared with the commit's.
        before, present = _lines(self._load(change.before.digest)), _lines(_read(change.path))
        if not writer.writes.git & GitEffect.DISCARDS and not before.isdisjoint(present):
            return False
        work = (_lines(self._load(theirs.digest)) & before) - _lines(committed)
        if any(_keeps(_lines(_read(copy)), work) for copy in _copies_of(attribution)):
            return False
        return places.lack(work, change.path, change.before.digest, repository)


def _was_committed(attribution: Attribution, theirs: Version) -> bool:
    checkout = attribution.writers[0].checkout
    return not checkout or checkout.blobs_before.get(attribution.change.path) == theirs.digest


def _is_a_copy(attribution: Attribution) -> bool:
    """A copy of someone's file does not make its content the agent's."""
    change = attribution.change
    sources = attribution.writers[0].sources_of(change)
    return change.after is not None and any(digest_of(_read(source)) == change.after.digest for source in sources)


def _copies_of(attribution: Attribution) -> Iterator[str]:
    """Gives the paths to which the same call copied or moved the file, which may lie outside the project."""
    path = attribution.change.path
    for target, sources in attribution.writers[0].writes.sources.items():
        yield from (target + path.removeprefix(source) for source in sources if target and is_within(path, source))


def _may_destroy(attribution: Attribution) -> bool:
    change, writes = attribution.change, attribution.writers[0].writes
    if writes.is_edit or change.ignored or not change.before or is_by_product(change.path, change.root):
        return False
    if writes.git & GitEffect.DISCARDS:
        return attribution.doubt is not None
    return attribution.is_certain and (not change.after or change.path in writes.overwrites)


def _keeps(lines: Lines, work: Lines) -> bool:
    """Any file may have a line or two in common with the work, such as `return None`."""
    return 2 * len(work & lines) >= len(work)


def _lines(content: bytes) -> Lines:
    """A line with no letter or digit, such as a closing brace, is in any file, so it shows nothing."""
    stripped = (line.strip() for line in content.splitlines())
    return {line for line in stripped if len(line) > 3 or any(chr(byte).isalnum() for byte in line)}


def _read(path: str) -> bytes:
    with suppress(OSError):
        if Path(path).is_file() and Path(path).stat().st_size < 10_000_000:
            return Path(path).read_bytes()
    return b""
