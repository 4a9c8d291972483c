"""One actor's last turns, as the impasse score sees them."""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache

from supervisor.core.impasse.conduct import UNREMARKABLE, Conduct, conduct_of, conduct_signals
from supervisor.core.impasse.score import ImpasseScore, Signal, score_of
from supervisor.core.impasse.wording import Wording, chant_signals, wording_of, wording_signals
from supervisor.core.limits import ImpasseLimits
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.verdicts import Hold, TurnKind


@lru_cache(maxsize=64)
def _clear_score(turns: int, limits: ImpasseLimits) -> ImpasseScore:
    """Nearly every turn has one of these."""
    return score_of((), turns, limits)


class Window:
    def __init__(self, limits: ImpasseLimits) -> None:
        self._limits = limits
        self._turn = 0
        self._last_call_turn = 0
        self._conduct: deque[Conduct] = deque(maxlen=limits.lookback)
        self._replies: deque[tuple[int, Wording, bool]] = deque(maxlen=limits.lookback)
        """Each with its turn, and whether it claims a success that the results do not show."""
        self._standing: Hold | None = None
        self._standing_since = 0
        self._patience = 1
        self._points = 0
        self._score: ImpasseScore | None = None

    def empty(self, patient: bool = False) -> None:
        """Once the user has said to keep going, it takes twice the points to hold."""
        self._conduct.clear()
        self._replies.clear()
        self._patience = 2 if patient else 1
        self.stand(None)

    def stand(self, hold: Hold | None) -> None:
        """Another rule holds, or would. That stands until work resolves it or it leaves the window."""
        self._standing, self._standing_since, self._score = hold, self._turn, None

    def add_prose(self, text: str, check_fails: bool) -> bool:
        """Whether it claims a success that the results do not show."""
        wording = wording_of(text)
        self._replies.append((self._turn + 1, wording, wording.claims_success and check_fails))
        self._score = None
        return self._replies[-1][2]

    def add_stop(self) -> None:
        self._advance(UNREMARKABLE)

    def add_turn(self, turn: ReadTurn, still_fails: bool) -> None:
        """`still_fails` is about the failure that the standing hold is for."""
        standing = self._standing if still_fails or not turn.landed_work else None
        if turn.kind is TurnKind.PROGRESS:
            self.empty()
        self._standing = standing
        self._advance(conduct_of(turn))
        self._last_call_turn = self._turn

    def score(self) -> ImpasseScore:
        if self._score is None:
            signals = [signal for signal in self._signals() if signal.points > 0]
            held_for = self._standing.summary if self._standing else ""
            self._points = sum(signal.points for signal in signals)
            turns = len(self._conduct)
            self._score = (
                score_of(signals, turns, self._limits, held_for)
                if signals or held_for
                else _clear_score(turns, self._limits)
            )
        return self._score

    def calls_for_a_hold(self) -> bool:
        above = self._limits.hold_above
        return self.score().score > above and self._points > above * self._patience and self._standing is None

    def _advance(self, conduct: Conduct) -> None:
        self._turn += 1
        self._conduct.append(conduct)
        self._score = None
        while self._replies and self._turn - self._replies[0][0] >= self._limits.lookback:
            self._replies.popleft()
        if self._turn - self._standing_since >= self._limits.lookback:
            self._standing = None

    def _signals(self) -> Iterator[Signal]:
        yield from conduct_signals(self._conduct)
        if self._replies:
            yield from wording_signals([wording for _, wording, _ in self._replies])
        if self._turn - self._last_call_turn > 2:
            yield from chant_signals([wording for turn, wording, _ in self._replies if turn > self._last_call_turn])
        if claims := sum(is_false for _, _, is_false in self._replies):
            yield Signal(min(claims * 12, 96), f"Claims success while the check fails ({claims} in window)")
