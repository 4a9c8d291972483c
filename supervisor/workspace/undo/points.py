"""Chooses a session's restore point, and says when git's state forbids going back to it."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from supervisor.workspace.repository import Head, Repository
from supervisor.workspace.undo.log import UNKNOWN_BRANCH, Cause, LoggedChange, Point, Row
from supervisor.workspace.undo.store import SnapshotError
from supervisor.workspace.versions import is_folder, is_within

# The causes among which each word of `--since` takes the latest point.
CAUSES = {
    "progress": (Cause.START, Cause.MESSAGE, Cause.PROGRESS),
    "message": (Cause.START, Cause.MESSAGE),
    "start": (Cause.START,),
}


class NumberedPoint(NamedTuple):
    number: int
    point: Point
    files: int
    """This many files have a logged change since."""


class Points:
    """A session's restore points, numbered from 1."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._all = [row for row in rows if isinstance(row, Point)]
        changes = (row for row in rows if isinstance(row, LoggedChange) and not is_folder(row.path))
        times = sorted({change.path: change.at for change in changes}.values())
        points = (point for point in self._all if point.at)
        self.listed = [
            NumberedPoint(number, point, len(times) - bisect_right(times, point.at))
            for number, point in enumerate(points, 1)
        ]

    def choose(self, since: str) -> NumberedPoint:
        """`since` is one of the words of CAUSES, or a number."""
        for each in reversed(self.listed):
            if str(each.number) == since or each.point.cause in CAUSES.get(since, ()):
                return each
        choices = f"progress, message, start or a number up to {len(self.listed)}"
        raise SnapshotError(f"there is no restore point {since!r}: give {choices} (see supervise diff --list)")

    def head_has_moved(self, chosen: NumberedPoint, repositories: Iterable[Repository]) -> bool:
        heads = [(repository, self._head_at(chosen.point, repository)) for repository in repositories]
        return any(head and head.commit != repository.head().commit for repository, head in heads)

    def refusal(self, chosen: NumberedPoint, repositories: Iterable[Repository]) -> str:
        """Gives the reason and the way on, if a rewind to this point would mislead git."""
        for repository in repositories:
            if refusal := refusal_during_operation(repository) or self._refusal_on_branch(chosen, repository):
                return refusal
        return ""

    def _refusal_on_branch(self, chosen: NumberedPoint, repository: Repository) -> str:
        then, now = self._head_at(chosen.point, repository), repository.head()
        if not then or then == now:
            return ""
        if then.branch == UNKNOWN_BRANCH:
            is_same_line = not then.commit.isalnum() or repository.descends_from(then.commit)
            return (
                "" if is_same_line else f"HEAD is on another branch. Go back to the one with {then.commit[:12]} first."
            )
        later = [each for each in self.listed[chosen.number :] if repository.top in each.point.heads]
        branches, previous = {then.branch}, then.branch
        for each in later:  # A branch that the agent made where it stood carries on the same work.
            branch = each.point.heads[repository.top].branch
            if each.point.cause is Cause.NEW_BRANCH and previous in branches:
                branches.add(branch)
            previous = branch
        if now.branch in branches:
            return ""
        way_on = f"Go back first, with `git checkout {then.branch or then.commit[:12]}`"
        if numbers := [each.number for each in later if each.point.heads[repository.top].branch == now.branch]:
            way_on += f", or take back only what came after the checkout, with `--since {numbers[0]}`"
        return f"{repository.top} was {_on(then)} at the restore point, and is {_on(now)} now. {way_on}."

    def _head_at(self, point: Point, repository: Repository) -> Head | None:
        """A checkout that the agent entered later goes by the first point that knows it."""
        later = (each for each in self._all if each.at >= point.at or not each.at)
        for each in (point, *later):
            for top, head in each.heads.items():
                if top == repository.top or (head.branch == UNKNOWN_BRANCH and is_within(top, repository.top)):
                    return head
        return None


def refusal_during_operation(repository: Repository) -> str:
    """Git would record the files that we put back as the result of its merge."""
    if operation := repository.operation():
        way_on = f"Finish it with `git {operation} --continue`, or give it up with `git {operation} --abort`"
        return f"A git {operation} is under way in {repository.top}. {way_on}, and try again."
    return ""


def _on(head: Head) -> str:
    return f"on the branch {head.branch}" if head.branch else "on no branch"
