"""Stands between the rules and the hold while the second opinion is on. `looks.py` has the policy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.opinion.looks import Looks
from supervisor.core.recent import Recent
from supervisor.core.rules.base import RuleContext
from supervisor.core.text import one_line
from supervisor.core.verdicts import Hold, HoldKind, Impasse, Judgement, Nudge, Opinion, Verdict

RULE = "second-opinion"
"""Stands for the rule in a hold that no rule asked for."""
WORDS = {Judgement.STUCK: "stuck", Judgement.STRUGGLING: "still struggling"}


class Watched(RuleContext, Protocol):
    """An actor, as the adviser needs to know it."""

    is_working: bool

    def note_hold(self, hold: Hold) -> None: ...


class Adviser:
    """Keeps the looks at every actor, and turns their answers into holds."""

    def __init__(self, most_actors: int) -> None:
        self._looks: Recent[str, Looks] = Recent(most_actors)

    @property
    def waiting_holds(self) -> dict[str, Hold]:
        """Gives, by actor, the holds that wait for an answer."""
        return {actor: looks.waiting_hold for actor, looks in self._looks.items() if looks.waiting_hold}

    def review(self, verdicts: Sequence[Verdict], turn: TurnAnalysis | None, actor: Watched) -> list[Verdict]:
        """Gives the rules' verdicts without the holds that wait or are put off, and with any look that is due."""
        looks = self._looks[actor.actor] = self._looks.get(actor.actor) or Looks()
        if turn:
            looks.follow(turn)
        holds = [verdict for verdict in verdicts if isinstance(verdict, Hold)]
        if holds and not looks.may_put_off(holds, is_new_turn=turn is not None):
            return list(verdicts)
        look = None
        if holds:
            actor.note_hold(holds[0])  # Or the impasse score would hold for the same loop.
            verdicts = [verdict for verdict in verdicts if not isinstance(verdict, Hold | Impasse)]
            look = looks.look_before(holds[0])
        elif turn and not any(each.is_asking for each in self._looks.values()):
            look = looks.look_after_turn(was_nudged=any(isinstance(verdict, Nudge) for verdict in verdicts))
        return [*verdicts, look] if look else list(verdicts)

    def take(self, opinion: Opinion | None, actor: Watched) -> list[Verdict]:
        """Gives the hold that an answer leads to, if it does. An agent that has stopped by itself is left alone."""
        looks = self._looks.get(actor.actor)
        if not looks or not looks.is_asking:
            return []
        hold = looks.waiting_hold
        if not looks.take(opinion):
            return []
        if not hold and opinion and actor.is_working:
            summary = f"second opinion: {WORDS[opinion.verdict]}. {opinion.obstacle}".rstrip(". ")
            hold = Hold(RULE, one_line(summary, 200), actor.report("second opinion"))
        return [hold] if hold else []

    def begin_hold(self, hold: Hold) -> Hold:
        """Adds the last opinion to a stuck report. The user decides from here on, so no answer is waited for."""
        looks = self._looks.get(hold.actor)
        if looks and hold.kind is HoldKind.STUCK:
            hold = replace(hold, report=replace(hold.report, opinion=looks.recent_opinion))
        for each in self._looks.values():
            each.stop_asking()
        return hold

    def keep_going(self, actor: str) -> None:
        if looks := self._looks.get(actor):
            looks.keep_going()

    def forget(self, actor: str) -> None:
        self._looks.pop(actor, None)

    def restart(self) -> None:
        self._looks.clear()
