"""One step of a rewind or an undo: a file or a folder to put back, or an entry of git's index."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from supervisor.workspace.versions import Owner, Version, is_within

ANY_STEP = "*"
"""Stands in `goes_with` for whatever else is done."""


class Action(StrEnum):
    RESTORE = "restore"
    REMOVE = "remove"
    MOVE_BACK = "move_back"
    UNSTAGE = "unstage"
    UNSURE = "unsure"
    """It may not be the agent's change, so it is taken back only if the user picks it."""
    LEAVE = "leave"
    NOT_COVERED = "not_covered"


class Move(NamedTuple):
    """A folder that was renamed at some time, by the agent, a rewind or an undo."""

    at: int
    old: str
    new: str


@dataclass(frozen=True)
class UndoStep:
    """Takes one path from `after` back to `before`."""

    name: str
    """This is relative to the session's folder, or absolute outside it. It may hold any character."""
    root: str
    """This is the top of the tree, or of the checkout for an entry of the index."""
    path: str
    """This is where it is now. A folder's path ends in a slash."""
    before: Version | None
    after: Version | None
    action: Action
    reason: str = ""
    owner: Owner | None = None
    old_path: str = ""
    """This is where a renamed folder was."""
    entries: tuple[str, ...] = ()
    """These are the index's entry as it was and as it is, each a "MODE ID"."""
    needs: tuple[str, ...] = ()
    """It may hold the only copy of what these paths held, so it stays unless they are put back."""
    goes_with: tuple[str, ...] = ()
    """It is not listed, and is done if any of these paths is. So it is with the folders around a file."""

    @property
    def old_name(self) -> str:
        return self.old_path.removeprefix(self.path.removesuffix(self.name))

    @property
    def kind(self) -> str:
        if self.entries:
            return "staged"
        if self.old_path:
            return "renamed"
        if self.before and self.after:
            return "modified"
        return "created" if self.after else "deleted"

    @property
    def can_rewind(self) -> bool:
        return self.action not in (Action.UNSURE, Action.LEAVE, Action.NOT_COVERED)

    def picked(self) -> "UndoStep":
        """Gives the step as it is carried out."""
        if self.entries:
            return replace(self, action=Action.UNSTAGE, reason="")
        if self.old_path:
            return replace(self, action=Action.MOVE_BACK, reason="")
        return replace(self, action=Action.RESTORE if self.before else Action.REMOVE, reason="")

    def left(self, reason: str, action: Action = Action.LEAVE) -> "UndoStep":
        return replace(self, action=action, reason=reason)


def name_in(folder: str, path: str) -> str:
    return path.removeprefix(folder.rstrip("/") + "/")


def moved(path: str, renames: Iterable[tuple[str, str]]) -> str:
    """Gives where a path is once each of these folders has gone, in turn, from its first place to its second."""
    for old, new in renames:
        if is_within(path, old):
            path = new + path.removeprefix(old) if path.startswith(old) else path
    return path
