"""Decides whose change it was, from what each call is there to write and from when it ran.

There are three kinds of change:

- It is **the agent's** if a tool wrote the file, a command names it as written, or it came during a brief command
  that is there to write. The file must have been seen unchanged just before, or someone's save could hide in it.
- It is **someone else's** if no call that can write was running, or if git brought the content in. It is not recorded.
- It is **unsure** otherwise, as when a file changes during a test run or at a permission prompt.
"""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from supervisor.core.events import Outcome, Step
from supervisor.workspace.changes.files import Change
from supervisor.workspace.changes.git_commands import GitEffect
from supervisor.workspace.changes.writes import Timing, Writes
from supervisor.workspace.repository import Head, Repository
from supervisor.workspace.versions import SECOND_NS, Version, fingerprint_of, is_folder, is_within

NEVER = 2**63
BRIEF_NS = 3 * SECOND_NS
# The files that a running call names are checked several times in this long.
JUST_BEFORE_NS = SECOND_NS
# A command ends a moment before the hook that reports it.
REPORT_DELAY_NS = SECOND_NS // 4
MAX_WRITERS = 500

CERTAIN = ""
DURING_A_COMMAND = "it changed during a command that does not show that it writes this file"
DURING_A_LONG_COMMAND = "it changed during a command that ran long enough for someone else to save it"
WHILE_WAITING = "it changed while a call waited for permission or for its turn"
NOT_SEEN_BEFORE = "someone else may have saved it just before the agent changed it"
EDIT_FAILED = "it changed during an edit that failed"
DURING_A_MERGE = "it changed during a merge or a rebase, and may be part of that"
RESET_ELSEWHERE = "git replaced it with the content of another commit"


class Claim(IntEnum):
    """Says how well a call explains a change."""

    NONE = 0
    COULD_HAVE = 1
    NAMES_IT = 2


class Position(NamedTuple):
    """Places a change among those that one call explains in the same file."""

    is_first: bool
    is_last: bool


@dataclass
class Checkout:
    """The repository that a call works in, as it was before and after that call."""

    repository: Repository
    head_before: Head
    was_merging: bool
    head_after: Head | None = None

    @cached_property
    def blobs_before(self) -> dict[str, str]:
        return self.repository.blobs(self.head_before.commit)

    @cached_property
    def blobs_after(self) -> dict[str, str]:
        return (
            self.repository.blobs(self.head_after.commit) if self.head_after and self.has_moved else self.blobs_before
        )

    @property
    def has_moved(self) -> bool:
        return self.head_after is not None and self.head_after.commit != self.head_before.commit

    def differs_between_commits(self, path: str) -> bool:
        return self.blobs_before.get(path) != self.blobs_after.get(path)


@dataclass(eq=False)
class Writer:
    """A call that can change files, and the time in which it could. Times are nanoseconds since the epoch."""

    actor: str
    call_id: str
    root: str
    """This is the root of the tree that the actor works in."""
    writes: Writes
    checkout: Checkout | None
    start: int
    end: int = NEVER
    turn_end: int = NEVER
    hooks_end: int = NEVER
    """Until the actor's next call, a hook of the user's may format the file that an edit wrote."""
    announced: bool = True
    """We heard of it before it ran."""
    asked_permission: bool = False
    ran_for: int = 0
    """This is how long the command itself ran, where the agent says so."""
    has_failed: bool = False

    def __post_init__(self) -> None:
        self._timings = {_folded(path): timing for path, timing in self.writes.targets.items()}
        paths = {path for each in self.writes.sources.values() for path in each}
        self.fingerprints = {path: each for path in paths if (each := fingerprint_of(path))}
        """Describes each source as it was before the call."""

    def claim(self, change: Change) -> Claim:
        end = min(self.hooks_end, self.end + BRIEF_NS) if self.writes.is_edit else self.end
        if not self.start <= change.at <= min(end, self.turn_end):
            return Claim.NONE
        if self._timing(change) is not None:
            return Claim.NAMES_IT
        could_have = self.writes.may_write_any and change.root == self.root and change.at <= self.end
        return Claim.COULD_HAVE if could_have and not change.ignored else Claim.NONE

    def doubt(self, change: Change, position: Position) -> str | None:
        """Gives CERTAIN for the agent's change, the reason for an unsure one, and None for one that git brought in."""
        if self.checkout and self._brings_files:
            doubt = self._doubt_beside_git(self.checkout, change, position)
        elif self._brings_files:
            doubt = None
        elif change.after and self._is_discarded(change):
            doubt = CERTAIN
        else:
            doubt = self._doubt_by_time(change, position)
        # To take back how a conflict was resolved would leave half of a merge.
        return DURING_A_MERGE if doubt is not None and self.checkout and self.checkout.was_merging else doubt

    def sources_of(self, change: Change) -> list[str]:
        """Lists the older files and folders that the change's content may have come from."""
        sources = self.writes.sources
        paths = {path for target in ("", *_path_and_parents(change.path)) for path in sources.get(target, ())}
        return sorted((paths & self.fingerprints.keys()) - {change.path}) if change.after else []

    @property
    def branched_in_place(self) -> bool:
        """Says whether the call made a new branch, and did not go to another commit for that."""
        went_elsewhere = self._brings_files and self.checkout is not None and self.checkout.has_moved
        return GitEffect.BRANCHES in self.writes.git and not went_elsewhere

    @property
    def _brings_files(self) -> bool:
        git = self.writes.git
        only_commits = GitEffect.COMMITS in git and GitEffect.DISCARDS not in git
        return GitEffect.BRINGS in git or bool(self.checkout and self.checkout.has_moved and not only_commits)

    @property
    def _ran_from(self) -> int | None:
        """Gives the time when the command itself began, unless it may have waited for an unknown time."""
        if self.ran_for:
            ran_from = self.end - self.ran_for
            return ran_from if self.asked_permission or ran_from > self.start + REPORT_DELAY_NS else self.start
        return self.start if self.announced and not self.asked_permission else None

    def _timing(self, change: Change) -> Timing | None:
        """Gives None unless the call names the file, a folder around it, or a file that this folder is made for."""
        path = _folded(change.path.rstrip("/"))
        for each in (_folded(change.path), *_path_and_parents(path)):
            if each in self._timings:
                return self._timings[each]
        if is_folder(change.path) and not change.before:
            return next((timing for target, timing in self._timings.items() if is_within(target, path)), None)
        return None

    def _doubt_by_time(self, change: Change, position: Position) -> str:
        ran_from, timing = self._ran_from, self._timing(change)
        if self.has_failed:
            return EDIT_FAILED
        if timing is None and not self._sweeps(change):
            return DURING_A_COMMAND
        if self.announced and change.seen_at < self.start:
            return NOT_SEEN_BEFORE
        if ran_from is not None and self.writes.only_writes and self.end - ran_from <= BRIEF_NS:
            is_after_the_wait = change.at >= ran_from and change.seen_at >= ran_from - JUST_BEFORE_NS
            if is_after_the_wait:
                return CERTAIN
        if timing is not None and self._fits(timing, change, position):
            return CERTAIN
        has_waited = ran_from is None or change.at < ran_from
        return WHILE_WAITING if has_waited and self.announced else DURING_A_LONG_COMMAND

    def _fits(self, timing: Timing, change: Change, position: Position) -> bool:
        """Says whether a named file changed just when the call would write it, and not while it tested or waited."""
        is_one_write = change.at - change.seen_at <= JUST_BEFORE_NS
        if timing & Timing.LATE and position.is_last and is_one_write and change.at >= self.end - BRIEF_NS:
            return True
        ran_from = self._ran_from
        if ran_from is None or change.at < ran_from - REPORT_DELAY_NS:
            return False
        if timing & Timing.THROUGHOUT:
            return True
        return bool(timing & Timing.EARLY) and position.is_first and is_one_write and change.at <= ran_from + BRIEF_NS

    def _sweeps(self, change: Change) -> bool:
        is_rewritten = bool(change.before and change.after)
        return any(
            is_within(change.path, top) and (creates or is_rewritten) for top, creates in self.writes.sweeps.items()
        )

    def _is_discarded(self, change: Change) -> bool:
        """Says whether the call throws away uncommitted work, and this change left the file as a commit has it."""
        if not self.checkout or GitEffect.DISCARDS not in self.writes.git:
            return False
        before, after = self.checkout.blobs_before.get(change.path), self.checkout.blobs_after.get(change.path)
        return _digest(change.after) in (before, after)

    def _doubt_beside_git(self, checkout: Checkout, change: Change, position: Position) -> str | None:
        """The call moved HEAD or brought files in. What else it did shows in the commits before and after."""
        if is_folder(change.path):
            return None
        if self._is_discarded(change):
            return self._doubt_of_discard(checkout, change)
        if self._timing(change) is None or GitEffect.POPS in self.writes.git:
            return None
        if checkout.differs_between_commits(change.path) or checkout.repository.operation():
            return None  # The call names the file, but what it holds may be git's.
        return self._doubt_by_time(change, position)

    def _doubt_of_discard(self, checkout: Checkout, change: Change) -> str | None:
        was_uncommitted = _digest(change.before) != checkout.blobs_before.get(change.path)
        if GitEffect.BRINGS not in self.writes.git:
            return CERTAIN if was_uncommitted else RESET_ELSEWHERE
        if not was_uncommitted:
            return None
        holds_new_content = _digest(change.after) != checkout.blobs_before.get(change.path)
        return RESET_ELSEWHERE if holds_new_content else CERTAIN


class Attribution(NamedTuple):
    """A change, with the calls that explain it best."""

    change: Change
    claim: Claim
    writers: list[Writer]
    doubt: str | None = None
    """This is as `Writer.doubt` gives it, and None too where no call could have made the change."""

    @property
    def is_certain(self) -> bool:
        return self.doubt == CERTAIN


class Authorship:
    """Keeps changes until the turns that could have made them have ended, and then says whose they are."""

    def __init__(self) -> None:
        self.undecided: list[Change] = []
        self._writers: list[Writer] = []

    @property
    def has_writers(self) -> bool:
        return bool(self._writers)

    def actors(self) -> set[str]:
        return {writer.actor for writer in self._writers if writer.turn_end == NEVER}

    def running(self) -> list[Writer]:
        return [writer for writer in self._writers if writer.end == NEVER]

    def begin(self, writer: Writer) -> None:
        """A call that is asked about again starts again."""
        earlier = [each for each in self.running() if (each.actor, each.call_id) == (writer.actor, writer.call_id)]
        self._writers = [each for each in self._writers[-MAX_WRITERS:] if each not in earlier]
        self._writers.append(writer)

    def end_hooks(self, actor: str, at: int) -> None:
        """The actor has gone on to another call, so the hooks of its earlier ones are done."""
        for writer in self._open(actor):
            if writer.end != NEVER:
                writer.hooks_end = min(writer.hooks_end, at)

    def close_ended(self, at: int) -> None:
        """The calls that have ended get nothing later than this, though their turns may still be open."""
        for writer in self._writers:
            if writer.end != NEVER:
                writer.turn_end = min(writer.turn_end, at)

    def resume(self, at: int) -> None:
        """The calls that waited for a hold to end start now."""
        for writer in self.running():
            if writer.start == NEVER:
                writer.start = at

    def end_turn(self, actor: str, steps: Iterable[Step] | None, at: int) -> list[Writer]:
        """Gives the calls of the turn that could write. With no `steps` the turn was cut short."""
        by_id = {step.call.id: step for step in steps or ()}
        writers = [each for each in self._open(actor) if steps is None or each.call_id in by_id or each.end != NEVER]
        for writer in writers:
            step = by_id.get(writer.call_id)
            was_refused = step.outcome is Outcome.REFUSED if step else writer.asked_permission and writer.end == NEVER
            writer.end, writer.turn_end = min(writer.end, at), at
            writer.has_failed = writer.writes.is_edit and step is not None and step.outcome is Outcome.ERROR
            if step and step.seconds and writer.announced:
                writer.ran_for = int(step.seconds * SECOND_NS)
            elif was_refused:
                writer.start = NEVER
        return writers

    def decide(self) -> list[Attribution]:
        """Says whose each change is, but for those that wait for a turn to end."""
        changes, self.undecided = self.undecided, []
        claimed = []
        for change in changes:
            attribution = self._best_claims(change)
            if attribution.writers and all(writer.turn_end == NEVER for writer in attribution.writers):
                self.undecided.append(change)
            else:
                claimed.append(attribution)
        keys = [(each.change.path, id(each.writers[0]) if each.writers else 0) for each in claimed]
        last = {key: index for index, key in enumerate(keys)}
        first = {key: index for index, key in reversed(list(enumerate(keys)))}
        return [
            _judged(each, Position(first[key] == index, last[key] == index))
            for index, (key, each) in enumerate(zip(keys, claimed, strict=True))
        ]

    def forget_before(self, complete_at: int) -> None:
        """Every change up to this time has been found, so calls that ended earlier have no more to claim."""
        oldest = min([complete_at, *(change.at for change in self.undecided)])
        self._writers = [writer for writer in self._writers if writer.turn_end >= oldest]

    def _open(self, actor: str) -> list[Writer]:
        return [writer for writer in self._writers if writer.actor == actor and writer.turn_end == NEVER]

    def _best_claims(self, change: Change) -> Attribution:
        claims = [(writer.claim(change), writer) for writer in reversed(self._writers)]
        best = max((claim for claim, _ in claims), default=Claim.NONE)
        return Attribution(change, best, [writer for claim, writer in claims if best and claim == best])


def _judged(attribution: Attribution, position: Position) -> Attribution:
    """Puts the call that settles the matter first. A change that git may have brought in is never the agent's."""
    ended = [writer for writer in attribution.writers if writer.turn_end != NEVER]
    doubts = [(writer.doubt(attribution.change, position), writer) for writer in ended]
    if not doubts:
        return attribution
    doubt, writer = min(doubts, key=lambda each: (each[0] is not None, each[0] != CERTAIN))
    others = [each for each in attribution.writers if each is not writer]
    return attribution._replace(writers=[writer, *others], doubt=doubt)


def _digest(version: Version | None) -> str | None:
    return version.digest if version else None


def _folded(path: str) -> str:
    """A call may spell a name in another case than the disk does, which a Mac allows."""
    return unicodedata.normalize("NFC", path).casefold()


def _path_and_parents(path: str) -> Iterable[str]:
    while len(path) > 1:
        yield path
        path = os.path.dirname(path)
