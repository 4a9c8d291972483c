"""What an agent's calls give away. No one of these signals is enough for a hold: that is the other rules' job."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from supervisor.core.impasse.score import Signal
from supervisor.core.reading.step import Activity
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.verdicts import TurnKind


class Conduct(NamedTuple):
    """One turn. `failed`, `reread` and `redone` say which failure or call it was, or are 0."""

    failed: int = 0
    repeats: int = 0
    """How often its most frequent failure had come."""
    missed_edits: int = 0
    reread: int = 0
    redone: int = 0
    undone: bool = False


UNREMARKABLE = Conduct()
FAILED_TURN_POINTS = (0, 0, 0, 0, 15, 35, 66, 75)
"""By their number. Up to five in ten is what trying an edit and running it again comes to."""


def conduct_of(turn: ReadTurn) -> Conduct:
    undone = any(change.returned for change in turn.changes)
    if turn.failures and not turn.landed_work:
        worst = max(turn.failures, key=lambda seen: seen.count)
        missed_edits = sum(bool(seen.failure.edited_file) for seen in turn.failures)
        return Conduct(hash(worst.worst.mark), worst.count, missed_edits, undone=undone)
    steps = [read for read in turn.steps if not (read.paced or read.exempt or read.failure)]
    if not steps or undone or turn.new_steps or turn.kind is not TurnKind.STALLED:
        return Conduct(undone=True) if undone else UNREMARKABLE
    if all(read.activity is Activity.LOOK for read in steps):
        return Conduct(reread=steps[0].key)
    return Conduct(redone=steps[0].key)


def conduct_signals(window: Sequence[Conduct]) -> Iterator[Signal]:
    turns = [turn for turn in window if turn is not UNREMARKABLE]
    if len(turns) < 2:
        return
    if (repeats := max(turn.repeats for turn in turns)) > 1:
        yield Signal(min(repeats * 15 - 5, 50), f"The same failure keeps coming ({repeats} times)")
    weight, total = _weighed((turn.failed for turn in turns), most_each=3)
    yield Signal(FAILED_TURN_POINTS[min(weight, len(FAILED_TURN_POINTS) - 1)], f"Many turns fail ({total} in window)")
    if sum(turn.missed_edits > 0 for turn in turns) > 2:
        missed = sum(turn.missed_edits for turn in turns)
        yield Signal(min((missed - 2) * 8, 40), f"Edits keep failing to apply ({missed} in window)")
    weight, total = _weighed((turn.reread for turn in turns), most_each=2)
    yield Signal(min(weight * 10 - 5, 70), f"High frequency of file reads that show nothing new ({total} in window)")
    weight, total = _weighed((turn.redone for turn in turns), most_each=2)
    yield Signal(min(weight * 14, 84), f"Identical calls with identical results ({total} in window)")
    if (undone := sum(turn.undone for turn in turns)) > 0:
        yield Signal(min(undone * 12, 36), f"Edits go back and forth ({undone} undone)")


def _weighed(subjects: Iterable[int], most_each: int) -> tuple[int, int]:
    """One thing over and over is the doom loop's business, so it weighs only so much here."""
    times = Counter(filter(None, subjects)).values()
    return sum(min(count, most_each) for count in times), sum(times)
