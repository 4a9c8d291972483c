"""Decides when to ask for a second opinion on one actor, and what the answer does.

The rules choose when to look: at a nudge, when many recent turns failed or stalled, after long with no progress, and
when a loop rule would hold. Only that last look makes the agent wait.

    answer        on a rule's hold                       on any other look
    stuck         holds                                  holds
    struggling    puts it off, and looks again soon      looks again soon
    fine          puts it off                            does nothing
    none usable   holds                                  does nothing

`struggling` at three looks running counts as `stuck`. A hold is never put off past twice its rule's limit.
"""

from collections import deque
from collections.abc import Sequence

from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.text import counted
from supervisor.core.verdicts import Hold, Judgement, Look, Opinion, TurnKind

WINDOW = 12
FAILED_IN_WINDOW = 4
STALLED_IN_WINDOW = 6
LONG_WITHOUT_PROGRESS = 40
# The fewest turns between two looks.
USUAL_GAP = 8
GAP_WHILE_STRUGGLING = 4
GAP_FOR_A_RULE = 3
MOST_STRUGGLING = 3
QUIET_AFTER_KEEP_GOING = 20


class Looks:
    """Follows one actor's turns, and the looks that were taken at them since the user last gave direction."""

    def __init__(self) -> None:
        self.waiting_hold: Hold | None = None
        """A rule has asked for this, and the agent waits for the answer that decides it."""
        self.is_asking = False
        """A look is out, and its answer still counts."""
        self._turn = 0
        self._window: deque[TurnAnalysis] = deque(maxlen=WINDOW)
        self._turns_without_progress = 0
        self._last_look = self._last_sign = self._last_put_off = -USUAL_GAP
        self._struggling = 0
        self._leeway: dict[str, int] = {}
        """By trigger, how many more times its hold may be put off."""
        self._opinion: Opinion | None = None
        self._quiet_turns = QUIET_AFTER_KEEP_GOING
        self._quiet_until = 0

    @property
    def recent_opinion(self) -> Opinion | None:
        """Gives the last opinion, if it names an obstacle and is recent enough to speak for a hold."""
        is_recent = self._turn - self._last_look <= WINDOW
        return self._opinion if is_recent and self._opinion and self._opinion.obstacle else None

    def follow(self, turn: TurnAnalysis) -> None:
        self._turn += 1
        self._window.append(turn)
        self._turns_without_progress += not turn.waits
        if turn.kind is TurnKind.PROGRESS:
            self._turns_without_progress = 0
            self.forget_answers()  # Whether a struggle is over is still for the next look to say.

    def stop_asking(self) -> None:
        self.is_asking = False
        self.waiting_hold = None

    def forget_answers(self) -> None:
        """Things have moved on, so the last answer is out of date, and so is one that is on its way."""
        self.stop_asking()
        self._opinion = None
        self._last_put_off = -USUAL_GAP
        self._leeway.clear()

    def keep_going(self) -> None:
        """The user has seen the trouble and lets the agent go on, so it is left alone for longer each time."""
        self.forget_answers()
        self._struggling = 0
        self._quiet_until = self._turn + self._quiet_turns
        self._quiet_turns *= 2

    def look_after_turn(self, was_nudged: bool) -> Look | None:
        """Gives the look that is due, if one is. The agent does not wait for it."""
        reason = self._sign_of_trouble(was_nudged)
        if reason:
            self._last_sign = self._turn
            self._turns_without_progress %= LONG_WITHOUT_PROGRESS
        elif self._struggling and self._turn - self._last_look >= GAP_WHILE_STRUGGLING:
            reason = "it was struggling at the last look"
        return self._look(reason) if reason and self._turn >= self._quiet_until else None

    def may_put_off(self, holds: Sequence[Hold], is_new_turn: bool) -> bool:
        """Uses up some of each hold's leeway. A count that forgets old turns might never reach twice its limit."""
        for trigger, leeway in {hold.trigger: hold.leeway for hold in holds}.items():
            left = self._leeway[trigger] - is_new_turn if trigger in self._leeway else leeway
            self._leeway[trigger] = min(left, leeway)
        return all(self._leeway[hold.trigger] > 0 for hold in holds)

    def look_before(self, hold: Hold) -> Look | None:
        """Gives the look that this hold waits for, or None if an answer has only just put it off or is on its way."""
        if self.waiting_hold or self._turn - self._last_put_off < GAP_FOR_A_RULE:
            return None
        self.waiting_hold = hold
        self._last_sign = self._turn
        return self._look(hold.summary)

    def take(self, opinion: Opinion | None) -> bool:
        """Takes the answer to the look that is out, and says whether the actor is to be held."""
        was_waiting = self.waiting_hold is not None
        self.stop_asking()
        if opinion is None:
            self._struggling = 0
            return was_waiting
        self._opinion = None if opinion.verdict is Judgement.FINE else opinion
        self._struggling = self._struggling + 1 if opinion.verdict is Judgement.STRUGGLING else 0
        if was_waiting:
            self._last_put_off = self._turn
        return opinion.verdict is Judgement.STUCK or self._struggling >= MOST_STRUGGLING

    def _look(self, reason: str) -> Look:
        self.is_asking = True
        self._last_look = self._turn
        return Look(reason, waits=self.waiting_hold is not None)

    def _sign_of_trouble(self, was_nudged: bool) -> str:
        gap = self._turn - self._last_sign
        if was_nudged and gap >= GAP_FOR_A_RULE:
            return "it was nudged"
        if gap < USUAL_GAP or self._window[-1].kind is TurnKind.PROGRESS:
            return ""
        lately = f"of the last {counted(len(self._window), 'turn')}"
        failed = sum(bool(turn.failures) for turn in self._window)
        stalled = sum(turn.kind is TurnKind.STALLED for turn in self._window)
        if failed >= FAILED_IN_WINDOW:
            return f"{failed} {lately} failed"
        if stalled >= STALLED_IN_WINDOW:
            return f"{stalled} {lately} stalled"
        if self._turns_without_progress >= LONG_WITHOUT_PROGRESS:
            return f"{LONG_WITHOUT_PROGRESS} turns with no sign of progress"
        return ""
