"""Records what a session's calls do to its repositories, beside their files: the branch, the index and the stashes."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from supervisor.workspace.changes.authorship import Checkout, Writer
from supervisor.workspace.changes.git_commands import GitEffect
from supervisor.workspace.changes.writes import Writes
from supervisor.workspace.repository import Head, IndexEntry, Repository
from supervisor.workspace.undo.log import DroppedStash, Row, Staging
from supervisor.workspace.versions import is_within


@dataclass
class _Before:
    """What a git command may be about to change."""

    staged: dict[str, IndexEntry] = field(default_factory=dict)
    stashes: list[str] = field(default_factory=list)


class Checkouts:
    """Looks at a repository before and after each call. Git is run only for a call that itself runs git."""

    def __init__(self, record: Callable[[Row], None]) -> None:
        self.dropped_stashes: list[tuple[Repository, str]] = []
        self._record = record
        self._repositories: dict[str, Repository] = {}
        self._before: dict[int, _Before] = {}
        self._branches: dict[str, str] = {}

    def open(self, writes: Writes, folder: str) -> Checkout | None:
        """Gives the repository in which this call is about to run, as it is now."""
        found = Repository.around(writes.git_folder or folder)
        if not found:
            return None
        repository = self._known(found)
        checkout = Checkout(repository, repository.head(), was_merging=bool(repository.operation()))
        if writes.git & (GitEffect.STAGES | GitEffect.DROPS_STASH):
            staged = repository.staged() if writes.git & GitEffect.STAGES else {}
            stashes = repository.stashes() if writes.git & GitEffect.DROPS_STASH else []
            self._before[id(checkout)] = _Before(staged, stashes)
        return checkout

    def close(self, writer: Writer) -> None:
        """Records what the call that has just ended staged and dropped."""
        checkout, git = writer.checkout, writer.writes.git
        if not checkout or checkout.head_after:
            return
        repository = checkout.repository
        checkout.head_after = repository.head()
        before, at = self._before.pop(id(checkout), _Before()), min(writer.end, time.time_ns())
        if git & GitEffect.STAGES and not (git & GitEffect.BRINGS or checkout.was_merging):
            for path, entry in repository.staged().items():
                earlier = before.staged[path].staged if path in before.staged else entry.committed
                if earlier != entry.staged and any(is_within(path, each) for each in writer.writes.stages):
                    self._record(Staging(at, repository.top, path, earlier, entry.staged))
        if before.stashes:
            for commit in set(before.stashes) - set(repository.stashes()):
                self._record(DroppedStash(at, commit))
                self.dropped_stashes.append((repository, commit))

    def heads(self, repositories: Iterable[Repository]) -> dict[str, Head]:
        """Gives each checkout's HEAD for a restore point."""
        heads = {each.top: self._known(each).head() for each in repositories}
        self._branches = {top: head.branch for top, head in heads.items()}
        return heads

    def new_branch(self, repositories: Iterable[Repository]) -> str | None:
        """Gives the branch that a checkout has moved to since the last restore point. A detached HEAD has no name."""
        for each in repositories:
            branch = self._known(each).head().branch
            if self._branches.setdefault(each.top, branch) != branch:
                return branch
        return None

    def _known(self, repository: Repository) -> Repository:
        """Gives the object that already knows this checkout's HEAD."""
        return self._repositories.setdefault(repository.top, repository)
