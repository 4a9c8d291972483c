"""The hold that is in force, and what a person's commands do to it."""

from dataclasses import dataclass, replace

from supervisor.core.actor import Actor, Orders
from supervisor.core.events import AgentAnswer, Command, Direction, NeverHold
from supervisor.core.holding import Move, Phase, Refused, move_of, next_phase
from supervisor.core.report.question import as_agent_words, question_for
from supervisor.core.roster import Roster
from supervisor.core.rules.base import Ending, Rule
from supervisor.core.verdicts import CommandRejected, Hold, HoldAction, NeverHoldRule, Question, Release, Verdict

BY_HAND = "by-hand"
ENDINGS = {
    Move.DIRECT: Ending.DIRECTION,
    Move.KEEP_GOING: Ending.KEEP_GOING,
    Move.IGNORE: Ending.IGNORE,
    Move.INTERN_OFF: Ending.INTERN_OFF,
    Move.CHOOSE_LIBRARY: Ending.ANSWER,
}

Raised = list[tuple[Rule | None, Hold]]
"""Every hold that was asked for at one moment, each with its rule. The first is the one that is shown."""


@dataclass(slots=True)
class Held:
    hold: Hold
    raised: Raised
    marks: tuple[str, ...]
    """The failure that the user may choose to ignore."""


class Custody:
    def __init__(self, roster: Roster, orders: Orders) -> None:
        self.phase = Phase.RUNNING
        self._roster = roster
        self._orders = orders
        self._held: Held | None = None
        self._holds = 0
        self.can_ask = True

    @property
    def hold(self) -> Hold | None:
        return replace(self._held.hold, actions=self._actions(self._held.hold)) if self._held else None

    def _actions(self, hold: Hold) -> tuple[HoldAction, ...]:
        library = hold.report.library
        offered = {
            HoldAction.DIRECT: True,
            HoldAction.KEEP_GOING: not library,
            HoldAction.APPROVE: library,
            HoldAction.DO_WITHOUT: library,
            HoldAction.ALLOW_ALL: library and not library.manifests,
            HoldAction.ASK: self.can_ask,
            HoldAction.IGNORE: hold.report.ignorable,
            HoldAction.NEVER_HOLD: hold.never_hold,
            HoldAction.INTERN_OFF: not library and self._orders.intern_mode,
        }
        return tuple(action for action, is_offered in offered.items() if is_offered)

    def begin(self, hold: Hold, raised: Raised, actor: Actor) -> Hold:
        entry = actor.main_failure()
        self._holds += 1
        rule = NeverHoldRule(entry.mark, f"{entry.name} failing again and again") if entry else None
        hold = replace(hold, id=self._holds, never_hold=rule if hold.report.ignorable else None)
        self.phase, self._held = Phase.HELD, Held(hold, raised, entry.failure.marks if entry else ())
        return replace(hold, actions=self._actions(hold))

    def wave_through(self, hold: Hold, raised: Raised) -> None:
        """As if it had been held and told to keep going."""
        self._end(Held(hold, raised, ()), Ending.KEEP_GOING)

    def obey(self, command: Command | AgentAnswer, step: int) -> Verdict:
        if isinstance(command, Command) and self._held and command.hold_id not in (0, self._held.hold.id):
            return CommandRejected("That answers an earlier hold. The agent is now held for something else.")
        move = move_of(command)
        phase = next_phase(self.phase, move)
        if isinstance(phase, Refused):
            return CommandRejected(phase.reason)
        if self._held is None:
            return self._hold_by_hand(step)
        if isinstance(command, AgentAnswer):
            report = replace(self._held.hold.report, agent_words=as_agent_words(command.text))
            self.phase, self._held.hold = phase, replace(self._held.hold, report=report)
            return replace(self._held.hold, actions=self._actions(self._held.hold))
        if move is Move.ASK:
            self.phase = phase
            return Question(question_for(self._held.hold.report), actor=self._held.hold.actor)
        return self._release(self._held, command, ENDINGS[move])

    def _hold_by_hand(self, step: int) -> Hold:
        hold = Hold(BY_HAND, "held by hand", self._roster.main.report("held by hand"), step=step)
        return self.begin(hold, [(None, hold)], self._roster.main)

    def _release(self, held: Held, command: Command, ending: Ending) -> Release | CommandRejected:
        owner = held.raised[0][0]
        decision = self._roster.guarded(owner.name, owner.decide, command, held.hold) if owner else None
        decision = decision or _usual_decision(command, ending, held.hold)
        if isinstance(decision, Release):
            self.phase, self._held = Phase.RUNNING, None
            self._end(held, ending)
            decision = replace(decision, never_hold=held.hold.never_hold if isinstance(command, NeverHold) else None)
        return replace(decision, actor=held.hold.actor)

    def _end(self, held: Held, ending: Ending) -> None:
        for mark in held.marks if ending is Ending.IGNORE else ():
            self._orders.ignored[mark] = None
        for rule, hold in held.raised:
            if rule is not None:
                self._roster.guarded(rule.name, rule.on_release, hold, ending)
        for actor in self._roster.actors():
            actor.window.empty(patient=ending is Ending.KEEP_GOING)
            if actor.actor == held.hold.actor and _is_waved_on(held.hold, ending):
                self._wave_on(actor)
        if ending is Ending.DIRECTION:
            self._roster.take_direction()

    def _wave_on(self, actor: Actor) -> None:
        """Otherwise the next rule would hold it for the same loop a few turns later."""
        for rule in actor.rules:
            self._roster.guarded(rule.name, rule.on_keep_going)


def _is_waved_on(hold: Hold, ending: Ending) -> bool:
    return ending in (Ending.KEEP_GOING, Ending.IGNORE) and hold.rule != BY_HAND and not hold.report.library


def _usual_decision(command: Command, ending: Ending, hold: Hold) -> Release | CommandRejected:
    if ending is Ending.ANSWER:
        return CommandRejected("No library question is open.")
    if ending is Ending.IGNORE and not hold.report.ignorable:
        return CommandRejected("This hold is not about one failure, so there is none to ignore.")
    return Release(ending.value, command.text.strip() if isinstance(command, Direction) else "")
