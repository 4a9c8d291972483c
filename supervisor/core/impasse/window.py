"""One actor's last turns, as the impasse score sees them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from supervisor.core.impasse.score import ImpasseScore, Signal, score_of
from supervisor.core.impasse.wording import Wording, wording_of, wording_signals
from supervisor.core.limits import ImpasseLimits
from supervisor.core.reading.step import Activity
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.verdicts import Hold, TurnKind


@dataclass(slots=True)
class Slot:
    """One turn."""

    replies: list[Wording] = field(default_factory=list)
    failed: bool = False
    repeats: int = 0
    """How often its most frequent failure had come."""
    reread: bool = False
    redone: bool = False
    undone: bool = False
    edited: bool = False
    false_claim: bool = False


class Window:
    def __init__(self, limits: ImpasseLimits) -> None:
        self._limits = limits
        self._slots: deque[Slot] = deque(maxlen=limits.lookback)
        self._next = Slot()
        self._standing: Hold | None = None
        self._standing_for = 0
        self._score: ImpasseScore | None = None

    def empty(self) -> None:
        self._slots.clear()
        self._next, self._standing, self._score = Slot(), None, None

    @property
    def is_held_otherwise(self) -> bool:
        return self._standing is not None

    def forget_hold(self) -> None:
        self._standing, self._score = None, None

    def stand(self, hold: Hold) -> None:
        """A rule holds, or would. That stands until work resolves it or it leaves the window."""
        self._standing, self._standing_for, self._score = hold, 0, None

    def add_prose(self, text: str, check_fails: bool) -> bool:
        """Whether it claims a success that the results do not show."""
        wording = wording_of(text)
        self._next.replies = [*self._next.replies[-self._limits.lookback :], wording]
        self._next.false_claim |= wording.claims_success and check_fails
        self._score = None
        return wording.claims_success and check_fails

    def add_stop(self) -> None:
        self._advance()

    def add_turn(self, turn: ReadTurn) -> None:
        if turn.kind is TurnKind.PROGRESS:
            self.empty()
        elif turn.kind is TurnKind.PROVISIONAL and self._standing and not self._standing.report.ignorable:
            self._standing = None
        slot, steps = self._next, [read for read in turn.steps if not (read.paced or read.exempt)]
        slot.failed = bool(turn.failures) and not turn.gains
        slot.repeats = max((seen.count for seen in turn.failures), default=0)
        slot.edited = turn.kind is TurnKind.PROVISIONAL
        slot.undone = any(change.returned for change in turn.changes)
        if steps and not (turn.new_steps or turn.failures or turn.landed_work):
            slot.reread = all(read.activity is Activity.LOOK for read in steps)
            slot.redone = not slot.reread
        self._advance()

    def score(self) -> ImpasseScore:
        if self._score is None:
            held_for = self._standing.summary if self._standing else ""
            self._score = score_of(self._signals(), len(self._slots), self._limits, held_for)
        return self._score

    def _advance(self) -> None:
        self._slots.append(self._next)
        self._next, self._score = Slot(), None
        self._standing_for += 1
        if self._standing_for > self._limits.lookback:
            self._standing = None

    def _signals(self) -> Iterator[Signal]:
        slots = [*self._slots, self._next]
        if replies := [reply for slot in slots for reply in slot.replies]:
            yield from wording_signals(replies)
        repeats = failed = reread = redone = undone = claims = 0
        for slot in slots:
            repeats, failed, claims = max(repeats, slot.repeats), failed + slot.failed, claims + slot.false_claim
            reread, redone, undone = reread + slot.reread, redone + slot.redone, undone + slot.undone
        if repeats > 1:
            yield Signal(min(repeats * 15 - 5, 50), f"The same failure keeps coming ({repeats} times)")
        if failed > 3:
            yield Signal(min((failed - 3) * 8, 32), f"Many turns fail ({failed} in window)")
        if reread > 1:
            yield Signal(
                min(reread * 7 - 7, 50), f"High frequency of file reads that show nothing new ({reread} in window)"
            )
        if redone > 1:
            yield Signal(min(redone * 10 - 10, 50), f"Identical calls with identical results ({redone} in window)")
        if undone > 1:
            yield Signal(min(undone * 12, 40), f"Edits go back and forth ({undone} undone)")
        if claims:
            yield Signal(min(claims * 12, 60), f"Claims success while the check fails ({claims} in window)")
