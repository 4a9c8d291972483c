"""The actors and their rules: it hands each event round, and survives a rule that raises."""

import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from supervisor.core.actor import IMPASSE_RULE, Actor, Orders
from supervisor.core.events import MAIN, CallRequest, Event, Stop, Turn
from supervisor.core.limits import Limits
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.recent import Recent
from supervisor.core.rules.base import Rule
from supervisor.core.verdicts import Fault, Hold, Verdict

T = TypeVar("T")
MOST_SUBAGENTS = 100
REPLIES = (Turn, Stop)

Finding = tuple[Rule | None, Verdict]
"""A verdict, with the rule that gave it."""


class Roster:
    def __init__(self, limits: Limits, orders: Orders, rule_types: Sequence[type[Rule]]) -> None:
        self._limits = limits
        self._orders = orders
        self._rule_types = rule_types
        self._shared = {rule_type: rule_type(limits) for rule_type in rule_types if not rule_type.per_actor}
        self._faults: Recent[str, Fault] = Recent(20)
        self.subagents: Recent[str, Actor] = Recent(MOST_SUBAGENTS)
        self.main = self._new_actor(MAIN)

    def actor(self, name: str) -> Actor:
        if name == MAIN:
            return self.main
        self.subagents[name] = self.subagents.get(name) or self._new_actor(name)
        return self.subagents[name]

    def actors(self) -> list[Actor]:
        return [self.main, *self.subagents.values()]

    def rules(self) -> list[Rule]:
        return [*self._shared.values(), *(rule for actor in self.actors() for rule in actor.rules if rule.per_actor)]

    def start_conversation(self) -> None:
        self.subagents.clear()
        self.main = self._new_actor(MAIN)

    def take_direction(self, keep_window: bool = False) -> None:
        for rule in self.rules():
            self.guarded(rule.name, rule.on_direction)
        for actor in self.actors():
            actor.start_afresh(keep_window)

    def take_question(self) -> None:
        """The user has checked in but given no direction, so the failures count on."""
        for rule in self.rules():
            self.guarded(rule.name, rule.on_question)
        for actor in self.actors():
            actor.forget_what_was_read()
            actor.window.empty()

    def guarded(self, name: str, action: Callable[..., T], *arguments: object) -> T | None:
        try:
            return action(*arguments)
        except Exception:
            self._note_fault(name)
            return None

    def take_faults(self) -> list[Fault]:
        if not self._faults:
            return []
        faults = list(self._faults.values())
        self._faults.clear()
        return faults

    def hear(self, event: Event, actor: Actor, numbers: list[int]) -> list[Finding]:
        """`numbers` are those of a turn's steps."""
        findings: list[Finding] = []
        turn = None
        if isinstance(event, Turn) and (reading := self.guarded("reading", actor.read, event, numbers)):
            turn = reading[0]
            findings.append((None, reading[1]))
        elif not isinstance(event, CallRequest):
            self._collect(findings, actor.notice, event)
        self._ask_rules(findings, event, turn, actor)
        if isinstance(event, REPLIES) and not any(isinstance(verdict, Hold) for _, verdict in findings):
            self._collect(findings, actor.weigh_impasse)
        return findings

    def _ask_rules(self, findings: list[Finding], event: Event, turn: ReadTurn | None, actor: Actor) -> None:
        request = event if isinstance(event, CallRequest) else None
        for rule in actor.rules:
            try:
                for verdict in rule.on_event(event, actor):
                    findings.append((rule, verdict))
                if turn is not None:
                    for verdict in rule.on_turn(turn, actor):
                        findings.append((rule, verdict))
                elif request is not None:
                    for verdict in rule.on_request(request, actor):
                        findings.append((rule, verdict))
            except Exception:
                self._note_fault(rule.name)

    def _collect(self, findings: list[Finding], ask: Callable[..., Iterable[Verdict]], *arguments: object) -> None:
        try:
            for verdict in ask(*arguments):
                findings.append((None, verdict))
        except Exception:
            self._note_fault(IMPASSE_RULE)

    def _note_fault(self, name: str) -> None:
        self._faults[name] = Fault(name, traceback.format_exc())

    def _new_actor(self, name: str) -> Actor:
        rules = [self._shared.get(rule_type) or rule_type(self._limits) for rule_type in self._rule_types]
        return Actor(name, self._limits, self._orders, rules)
