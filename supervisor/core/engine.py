"""Events in, verdicts out. Live sessions, `check`, `audit` and `replay` all go through here.

For each event the engine finds its actor, has a turn analysed, asks every rule, and settles what they answer: at most
one hold, or else at most one nudge. A person's commands go to the `HoldState`.
"""

import traceback
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from supervisor.core import events
from supervisor.core.actor import Actor, Totals
from supervisor.core.analysis.tracker import TrackedFailure
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import MAIN, Event
from supervisor.core.hold import (
    ALREADY_HELD,
    BY_HAND,
    ENDINGS,
    GUARD_FAILED,
    NOT_FOR_A_LOOP,
    Ending,
    HoldState,
    Phase,
)
from supervisor.core.intent import Meaning, as_meant, goal_after, meaning_of
from supervisor.core.library.needs import packages_named
from supervisor.core.limits import Limits
from supervisor.core.receipt.facts import NO_RECEIPT
from supervisor.core.receipt.ledger import Ledger
from supervisor.core.recent import Recent
from supervisor.core.report.history import evidence_of
from supervisor.core.rules.base import CountingRule, Rule, never_hold_for
from supervisor.core.rules.impasse import ImpasseRule
from supervisor.core.rules.intern_mode import InternMode
from supervisor.core.rules.registry import all_rules
from supervisor.core.status import FEWEST_TURNS, ImpasseScore, Status
from supervisor.core.text import one_line
from supervisor.core.verdicts import (
    CommandRejected,
    Fault,
    Hold,
    HoldKind,
    Impasse,
    Nudge,
    Release,
    Remark,
    Report,
    TurnVerdict,
    Verdict,
)

if TYPE_CHECKING:
    from supervisor.core.opinion.adviser import Adviser

T = TypeVar("T")

MOST_SUBAGENTS = 100
RECEIPT = "receipt"
OTHER_HOLD = "intern mode is off, but it did not cause this hold, which stays"
WITHOUT_THE_GUARD = "If you let the agent go on, a hold may be missed, and this fault will not stop it again."
PARTS_OF_AN_ANSWER = (events.Turn, events.Stop, events.Prose, events.UserMessage, events.MachinePrompt)


class Engine:
    """Judges one session. It has no I/O and no clock, so the same events always give the same verdicts."""

    def __init__(
        self,
        limits: Limits,
        makes_holds: bool = True,
        rules: Sequence[type[Rule]] = (),
        switched_off: Collection[str] = (),
        keeps_receipts: bool = True,
        explains_turns: bool = True,
    ) -> None:
        """Without `makes_holds`, a hold is only scored. `switched_off` names triggers, signs and exemptions.

        Without `explains_turns`, a `TurnVerdict` has no summary and no evidence.
        """
        self.limits = limits
        self.switched_off = switched_off
        self.hold_state = HoldState(limits.intern.enabled)
        self.totals = Totals()
        self.ledger = Ledger(self.totals.spend, packages_named) if keeps_receipts else None
        self.goal = ""
        self._request = ""
        """The whole message that `goal` is the headline of."""
        self._makes_holds = makes_holds
        self._explains_turns = explains_turns
        self._rule_types = [rule for rule in rules or all_rules() if (rule.trigger or rule.name) not in switched_off]
        self._shared_rules = {rule: rule(limits) for rule in self._rule_types if not rule.per_actor}
        self._faults: dict[str, Fault] = {}
        self._adviser: Adviser | None = None
        """There is one while the second opinion is on."""
        self._subagents: Recent[str, Actor] = Recent(MOST_SUBAGENTS)
        self._main = self._new_actor(MAIN)

    @property
    def steps(self) -> int:
        """Counts the main agent's calls so far."""
        return self.totals.steps

    @property
    def hold(self) -> Hold | None:
        return self.hold_state.hold

    @property
    def awaits_opinion(self) -> bool:
        """Says whether the agent must wait, because a hold depends on a second opinion that is on its way."""
        return bool(self._adviser and self._adviser.waiting_holds) and not self.hold and not self.limits.observe

    def question_for(self, name: str, clean: Callable[[str], str]) -> str:
        """Words the question for a `Look` that has just been asked for. Each text in it passes through `clean`."""
        from supervisor.core.opinion.question import question_about

        actor = self._subagents.get(name, self._main)
        return question_about(self._request, actor.name, list(actor.happenings), clean)

    def feed(self, event: Event) -> list[Verdict]:
        verdicts = self._guarded("engine", self._judge, event) or []
        if verdicts:
            verdicts = [verdict if verdict.step else replace(verdict, step=self.steps) for verdict in verdicts]
        if self.ledger:
            self._guarded(RECEIPT, self.ledger.follow, event, verdicts)
        if self._faults:
            verdicts += [replace(fault, step=self.steps) for fault in self._faults.values()]
            self._faults = {}
        return verdicts

    def without_file_bodies(self, turn: events.Turn, digest: Callable[[str], str]) -> events.Turn:
        """Gives a turn that is judged as this one would be, but holds no text that was only read from a file."""
        return self._subagents.get(turn.actor, self._main).analyser.without_file_bodies(turn, digest)

    def needs_changes(self, event: Event) -> bool:
        """Says whether the actor is so near a limit that this event's verdict may depend on what changed on disk."""
        actor = self._subagents.get(event.actor, self._main)
        return any(isinstance(rule, CountingRule) and rule.is_near_limit for rule in actor.rules)

    def status(self) -> Status:
        spend = self.totals.spend
        receipts = self._guarded(RECEIPT, self.ledger.receipts) if self.ledger else None
        receipt, session_receipt = receipts or (NO_RECEIPT, NO_RECEIPT)
        status = Status(
            intern_mode=self.hold_state.intern_mode,
            second_opinion=self._adviser is not None,
            impasse_alert_at=self.limits.impasse.alert_at,
            turns=self.totals.turns,
            tokens=spend.tokens,
            cost_usd=spend.cost_usd,
            recalled_usd=spend.recalled_usd,
            unpriced_models=spend.unpriced_models,
            uncounted=spend.gaps.names,
            context_tokens=spend.context_tokens,
            context_limit=spend.context_limit,
            subagents=len(self._subagents),
            recent_turns=tuple(self.totals.recent_turns),
            hold=self.hold_state.hold,
            asking=self.hold_state.phase is Phase.ASKING,
            receipt=receipt,
            session_receipt=session_receipt,
        )
        for rule, actor in self._each_rule():
            status = self._guarded(rule.name, rule.contribute, status, actor) or status
        return status

    def open_failures(self) -> list[TrackedFailure]:
        """Gives the main agent's open failures, with the latest last."""
        return self._main.failures.open

    def impasse(self) -> ImpasseScore:
        """Gives the highest impasse score of any actor, after the events so far."""
        scores = [rule.score() for rule, _ in self._each_rule() if isinstance(rule, ImpasseRule)]
        if self.totals.turns < FEWEST_TURNS or not scores:
            return ImpasseScore()
        return max(scores, key=lambda impasse: impasse.score)

    # What the agent does.

    def _judge(self, event: Event) -> list[Verdict]:
        if isinstance(event, events.GuardFailed):
            return [] if self.hold_state.hold else [self.hold_for_failed_guard(event)]
        if isinstance(event, events.Abilities):
            self.hold_state.abilities = event
            return []
        if isinstance(event, events.EarlierHold):
            self.hold_state.stand_for(event)
            return []
        if isinstance(event, events.SecondOpinion):
            return self._take_opinion(event)
        event = as_meant(event)
        if isinstance(event, events.Usage):
            return self._count_usage(event)
        if isinstance(event, events.Command):
            return self._obey(event)
        if isinstance(event, events.AgentAnswer):
            return [self.hold_state.take_agents_answer(event)]
        return self._follow_agent(event)

    def _take_opinion(self, answer: events.SecondOpinion) -> list[Verdict]:
        if not self._adviser:
            return []
        if actor := self._main if answer.actor == MAIN else self._subagents.get(answer.actor):
            return self._settle(self._adviser.take(answer.opinion, actor), actor)
        self._adviser.forget(answer.actor)  # Newer subagents have pushed it out, and nothing may wait for it.
        return []

    def _follow_agent(self, event: Event) -> list[Verdict]:
        phase = self.hold_state.phase
        if phase is not Phase.RUNNING and isinstance(event, events.CallRequest):
            return []  # It waits at the barrier, and is asked for again if the release lets it run.
        if phase is Phase.ASKING and isinstance(event, PARTS_OF_AN_ANSWER):
            return []
        if event.actor == MAIN:
            self._follow_conversation(event)
        elif isinstance(event, events.Prose) and event.actor not in self._subagents:
            return []  # It can trail a subagent's end, and must not bring it back.
        actor = self._actor(event.actor)
        verdicts = self._ask_rules(event, actor)
        if isinstance(event, events.SubagentEnd):
            self._subagents.pop(event.actor, None)
            if self._adviser:
                self._adviser.forget(event.actor)
        return self._settle(verdicts, actor) if verdicts else []

    def _count_usage(self, usage: events.Usage) -> list[Verdict]:
        self.totals.spend.add(usage)
        verdicts = [verdict for rule in self._shared_rules.values() for verdict in rule.on_usage(usage, self._main)]
        return self._settle(verdicts, self._main) if verdicts else []

    def _follow_conversation(self, event: Event) -> None:
        if isinstance(event, (events.Compaction, events.NewConversation)):
            self.totals.spend.forget_context()
        if isinstance(event, events.NeverHoldRules):
            self.hold_state.ignored.set_project_rules(event.keys)
        elif isinstance(event, events.Rewound):
            for actor in self._actors():
                actor.analyser.note_rewind(event.paths)
        elif isinstance(event, events.NewConversation):
            self.goal = self._request = ""
            self.totals.spend.begin_conversation()
            self._subagents.clear()
            self._main = self._new_actor(MAIN)
            if self._adviser:
                self._adviser.restart()
        elif isinstance(event, events.FreshStart):
            self.goal, self._request = goal_after("", event.request), event.request
        elif isinstance(event, events.MachinePrompt) and not self.goal and not self.totals.turns:
            self._follow_goal(event.text)  # A scheduled run has no other request.
        elif isinstance(event, events.UserMessage) and self.hold_state.phase is Phase.RUNNING:
            is_direction = meaning_of(event.text) is Meaning.DIRECTION
            if is_direction and not event.question:
                self._follow_goal(event.text, mid_work=self._main.is_working)
            if is_direction or event.question:
                self._take_direction()

    def _follow_goal(self, message: str, *, mid_work: bool = False) -> None:
        goal = goal_after(self.goal, message, mid_work=mid_work)
        if goal != self.goal:
            self.goal, self._request = goal, message

    def _ask_rules(self, event: Event, actor: Actor) -> list[Verdict]:
        verdicts: list[Verdict] = []
        turn = None
        self.totals.turns += isinstance(event, (events.Turn, events.Stop))
        if isinstance(event, events.Turn):
            turn = self._guarded("analysis", actor.analyse, event, self.totals.number_steps(event))
        else:
            actor.notice(event)
        request = event if isinstance(event, events.CallRequest) else None
        for rule, hears in actor.listeners(type(event)):
            try:
                if hears:
                    verdicts += rule.on_event(event, actor)
                if turn:
                    verdicts += rule.on_turn(turn, actor)
                elif request:
                    verdicts += rule.on_request(request, actor)
            except Exception:
                self._note_fault(rule.name)
        if turn:
            self.totals.recent_turns.append(turn.kind)
            verdicts.insert(0, self._verdict_on(turn, actor))
        nudges = [verdict for verdict in verdicts if isinstance(verdict, Nudge)]
        if nudges and not any(isinstance(verdict, Hold) for verdict in verdicts):
            verdicts += [hold for rule in actor.rules for hold in rule.on_nudges(nudges, actor)]
        if self._adviser and not self.hold:
            return self._adviser.review(verdicts, turn, actor)
        return verdicts

    def _verdict_on(self, turn: TurnAnalysis, actor: Actor) -> TurnVerdict:
        exemptions = actor.switches.take_applied()
        summary, evidence = (turn.summary, evidence_of(turn, exemptions)) if self._explains_turns else ("", ())
        return TurnVerdict(turn.kind, summary, evidence, bool(turn.failures), step=self.steps)

    def _settle(self, verdicts: list[Verdict], actor: Actor) -> list[Verdict]:
        if actor.actor != MAIN:
            verdicts = [replace(verdict, actor=actor.actor) for verdict in verdicts]
        others = [verdict for verdict in verdicts if not isinstance(verdict, (Hold, Nudge))]
        if len(others) == len(verdicts):
            return others
        holds = [verdict for verdict in verdicts if isinstance(verdict, Hold)]
        if holds:
            others = [verdict for verdict in others if not isinstance(verdict, Impasse)]  # One alert is enough.
            return others if self.hold_state.hold else [*others, self._begin_hold(holds[0], actor)]
        actor.turns_since_nudge = 0
        return [*others, _as_one([verdict for verdict in verdicts if isinstance(verdict, Nudge)])]

    def _begin_hold(self, hold: Hold, actor: Actor) -> Hold:
        # A ceiling is the session's, whoever reached it, so a direction goes to the main agent.
        hold = replace(hold, step=hold.step or self.steps, actor=MAIN if hold.kind is HoldKind.BUDGET else hold.actor)
        if hold.report.ignorable and not hold.never_hold and (worst := actor.failures.worst()):
            hold = replace(hold, never_hold=never_hold_for(worst))
        actor.note_hold(hold)
        if self._adviser:
            hold = self._adviser.begin_hold(hold)
        elif self.hold_state.abilities.can_get_opinion and hold.rule != BY_HAND:
            hold = replace(hold, report=replace(hold.report, opinion_is_off=True))
        if hold.rule == BY_HAND or (self._makes_holds and not self.limits.observe):
            return self.hold_state.begin(hold)
        if self._makes_holds:
            self._end_hold(hold, Ending.KEEP_GOING)  # It is only observed, so it ends at once.
        return hold

    def hold_for_failed_guard(self, failure: events.GuardFailed) -> Hold:
        """Asks no rule and builds no stuck report, since either may be what has failed."""
        report = Report(
            title="SUPERVISE FAULT — a guard has failed",
            goal=self.goal or "(not known)",
            error=(one_line(failure.reason, 200),),
            failing=f"Not the agent, but a part of supervise: {failure.part}. {WITHOUT_THE_GUARD}",
        )
        hold = Hold(GUARD_FAILED, f"{failure.part} failed", report, step=self.steps)
        return self.hold_state.begin(hold) if self._makes_holds and not self.limits.observe else hold

    # What a person does.

    def _obey(self, command: events.Command) -> list[Verdict]:
        if isinstance(command, events.InternSwitch):
            return self._switch_intern_mode(command)
        if isinstance(command, events.OpinionSwitch):
            return self._switch_opinion(command.on)
        if not isinstance(command, events.HoldRequest):
            return [self._answer_hold(command)]
        if self.hold_state.hold:
            return [ALREADY_HELD]
        if command.again and self.hold_state.last_released:
            return [self.hold_state.begin(self.hold_state.last_released)]
        return [self._begin_hold(Hold(BY_HAND, "held by hand", self._main.report("held by hand")), self._main)]

    def _switch_intern_mode(self, switch: events.InternSwitch) -> list[Verdict]:
        verdicts: list[Verdict] = []
        if switch.on != self.hold_state.intern_mode:
            self.hold_state.intern_mode = switch.on
            verdicts.append(Remark(f"intern mode {'on' if switch.on else 'off'}"))
            for actor in self._actors():
                self._ask_rules(switch, actor)
        hold = self.hold_state.hold
        if switch.on or hold is None:
            return verdicts
        if hold.rule == InternMode.name:
            return [*verdicts, self._answer_hold(switch)]
        return [Remark(OTHER_HOLD, warning=True)]

    def _switch_opinion(self, on: bool) -> list[Verdict]:
        from supervisor.core.opinion.adviser import Adviser  # Most sessions never need it.

        waiting = self._adviser.waiting_holds if self._adviser and not on else {}
        self._adviser = (self._adviser or Adviser(MOST_SUBAGENTS + 1)) if on else None
        return [verdict for name, hold in waiting.items() for verdict in self._settle([hold], self._actor(name))]

    def _answer_hold(self, command: events.Command) -> Verdict:
        verdict = self.hold_state.answer(command, self._decide)
        if isinstance(verdict, Release) and (hold := self.hold_state.last_released):
            self._guarded("engine", self._end_hold, hold, ENDINGS[type(command)])  # The release must go out.
            if isinstance(command, events.Direction) and hold.kind is HoldKind.STUCK:
                self._ask_rules(command, self._main)
        return verdict

    def _decide(self, command: events.Command, hold: Hold) -> Release | CommandRejected | None:
        owner = next((rule for rule in self._main.rules if rule.name == hold.rule), None)
        return self._guarded(owner.name, owner.decide, command, hold) if owner else None

    def _end_hold(self, hold: Hold, ending: Ending) -> None:
        actor = self._subagents.get(hold.actor, self._main)
        for rule in actor.rules:
            self._guarded(rule.name, rule.on_release, hold, ending)
        if ending is Ending.DIRECTION:
            self._take_direction()
        elif hold.kind is HoldKind.STUCK and hold.rule not in NOT_FOR_A_LOOP:
            actor.failures.restart()
            if self._adviser:
                self._adviser.keep_going(hold.actor)

    def _take_direction(self) -> None:
        if self._adviser:
            self._adviser.restart()
        self.totals.spend.note_progress()
        for rule, _ in self._each_rule():
            self._guarded(rule.name, rule.on_direction)
        for actor in self._actors():
            actor.analyser.restart()
            actor.history.restart()

    # Actors and their rules.

    def _actor(self, name: str) -> Actor:
        if name == MAIN:
            return self._main
        self._subagents[name] = self._subagents.get(name) or self._new_actor(name)
        return self._subagents[name]

    def _new_actor(self, name: str) -> Actor:
        return Actor(name, self, [self._shared_rules.get(rule) or rule(self.limits) for rule in self._rule_types])

    def _actors(self) -> list[Actor]:
        return [self._main, *self._subagents.values()]

    def _each_rule(self) -> Iterable[tuple[Rule, Actor]]:
        """A rule that serves the whole session comes once, with the main agent."""
        for actor in self._actors():
            yield from ((rule, actor) for rule in actor.rules if rule.per_actor or actor is self._main)

    def _guarded(self, name: str, action: Callable[..., T], *arguments: object) -> T | None:
        """A rule that raises is reported. The others go on, and no hold is lifted."""
        try:
            return action(*arguments)
        except Exception:
            self._note_fault(name)
            return None

    def _note_fault(self, name: str) -> None:
        never_holds = name == RECEIPT or any(rule.name == name and not rule.can_hold for rule in self._rule_types)
        self._faults[name] = Fault(name, traceback.format_exc(), may_miss_holds=not never_holds)


def _as_one(nudges: list[Nudge]) -> Nudge:
    """The agent gets one message a turn, with the first nudge of each rule that has something to say."""
    firsts = list({nudge.rule: nudge for nudge in reversed(nudges)}.values())
    firsts.sort(key=nudges.index)
    summary = "; ".join(nudge.summary for nudge in firsts)
    return replace(firsts[0], summary=summary, message="\n".join(nudge.message for nudge in firsts))
