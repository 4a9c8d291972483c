"""Says which changes count as an actor's work, for the rules.

The rules destroy nothing, so an unsure change may count too. It does not if it is a by-product, or if the file keeps
changing by itself as a dev server's does. A watcher may also act during every call, so a turn that makes new content
is not blamed for a file that went back to old content, unless it names that file.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from supervisor.core.recent import Recent
from supervisor.workspace.changes.authorship import Attribution, Claim
from supervisor.workspace.changes.files import Change
from supervisor.workspace.changes.ignoring import is_by_product, is_generated_file
from supervisor.workspace.versions import SECOND_NS, Version, is_folder

# A file that changed twice in this time, with no call to explain it, changes by itself.
SELF_CHANGING_NS = 120 * SECOND_NS
MAX_VERSIONS = 30


@dataclass
class FileRecord:
    unexplained_at: list[int] = field(default_factory=list)
    versions: list[Version | None] = field(default_factory=list)


class Credit(NamedTuple):
    change: Change
    is_doubtful: bool
    """The file went back to an earlier content, and no call named it."""
    is_certain: bool
    is_edit: bool
    """An editing tool wrote the file, though someone else's save may hide in the change."""


class Credits:
    """Collects each actor's changes until its turn is judged."""

    def __init__(self) -> None:
        self._credited: dict[str, list[Credit]] = defaultdict(list)
        self._files: Recent[str, FileRecord] = Recent(5_000)

    def add(self, attributions: Iterable[Attribution]) -> None:
        unexplained: set[str] = set()
        for attribution in attributions:
            change = attribution.change
            if attribution.writers and self._counts(attribution):
                self._credit(attribution)
            elif not attribution.writers and change.path not in unexplained:
                unexplained.add(change.path)
                record = self._record(change.path)
                record.unexplained_at = [*record.unexplained_at[-1:], change.at]

    def take(self, actor: str) -> list[Credit]:
        credited = self._credited.pop(actor, [])
        sure = {credit.change.path for credit in credited if not credit.is_doubtful}
        return [credit for credit in credited if credit.change.path in sure or not sure]

    def peek(self, actor: str, undecided: Iterable[Change]) -> list[Change]:
        """Gives what changed since the actor's last turn, by anyone's doing."""
        return [*(credit.change for credit in self._credited.get(actor, ())), *filter(self._may_be_work, undecided)]

    def _counts(self, attribution: Attribution) -> bool:
        change = attribution.change
        if is_folder(change.path):
            return False
        if attribution.writers[0].writes.is_edit:
            return True
        if attribution.claim is Claim.NAMES_IT or attribution.is_certain:
            return not change.ignored and not is_generated_file(os.path.basename(change.path))
        return self._may_be_work(change)

    def _may_be_work(self, change: Change) -> bool:
        if change.ignored or is_folder(change.path):
            return False
        return not (is_by_product(change.path, change.root) or self._changes_by_itself(change))

    def _changes_by_itself(self, change: Change) -> bool:
        times = self._files.get(change.path, FileRecord()).unexplained_at
        return len(times) == 2 and change.at - times[0] < SELF_CHANGING_NS

    def _credit(self, attribution: Attribution) -> None:
        """Where several actors could have made it, each gets new content, and none is blamed for old content."""
        change = attribution.change
        record = self._record(change.path)
        actors = {writer.actor for writer in attribution.writers}
        went_back = change.after in record.versions
        if len(actors) == 1 or not went_back:
            is_doubtful = went_back and attribution.claim is Claim.COULD_HAVE
            is_edit = any(writer.writes.is_edit and not writer.has_failed for writer in attribution.writers)
            for actor in actors:
                self._credited[actor].append(Credit(change, is_doubtful, attribution.is_certain, is_edit))
        record.versions = [*record.versions[-MAX_VERSIONS:], change.before, change.after]

    def _record(self, path: str) -> FileRecord:
        record = self._files[path] = self._files.get(path) or FileRecord()
        return record
