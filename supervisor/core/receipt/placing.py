"""Says when, within one turn, each change on disk was made. The disk is only looked at once the turn is over."""

from collections.abc import Sequence
from typing import NamedTuple

from supervisor.core.events import FileChange, Outcome, Step
from supervisor.core.receipt import effects
from supervisor.core.receipt.lines import edits_by
from supervisor.core.receipt.results import Script
from supervisor.core.text import file_name

Place = tuple[int, int]
"""Holds the index of a step in its turn, and the position of a command in that step's script."""

BEFORE_THE_TURN: Place = (-1, 0)


class Placing(NamedTuple):
    due: dict[Place, list[FileChange]]
    latest_doubt: Place | None = None
    """Some change may have been made as late as this, though it is due earlier."""


def place_changes(changes: Sequence[FileChange], steps: Sequence[tuple[Step, Script | None]]) -> Placing:
    """Puts each change at the last command that names its file for writing, or else at the first that could write.

    A check is taken for the writer only if nothing else could be, and what it writes does not make it stale.
    """
    naming: list[tuple[Place, str]] = []
    writers: list[Place] = []
    checks: list[Place] = []
    for index, (step, script) in enumerate(steps if changes else ()):
        if not script and step.outcome is not Outcome.ERROR:
            naming += [((index, 0), edit.path) for edit in edits_by(step)]
        positions_of_checks = {check.position for check in script.checks} if script else set()
        for position, command in enumerate(script.commands if script else ()):
            place = index, position
            if effects.is_meant_to_write(command):
                writers.append(place)
                naming.append((place, " ".join([*command.arguments, *command.writes, command.stdin or ""])))
            elif effects.could_write(command):
                (checks if position in positions_of_checks else writers).append(place)
    first, *later = writers or checks or [BEFORE_THE_TURN]
    due: dict[Place, list[FileChange]] = {}
    latest_doubt = None
    for change in changes:
        named = [place for place, words in naming if file_name(change.path) in words]
        due.setdefault(named[-1] if named else first, []).append(change)
        if later and not named:
            latest_doubt = later[-1]
    return Placing(due, latest_doubt)
