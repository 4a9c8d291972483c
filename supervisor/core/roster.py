"""The actors and their rules: it hands each event round, and survives a rule that raises."""

import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from supervisor.core.actor import IMPASSE_RULE, Actor, Orders
from supervisor.core.events import MAIN, CallRequest, Event, Stop, Turn
from supervisor.core.limits import Limits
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

    def guarded(self, name: str, action: Callable[..., T], *arguments: object) -> T | None:
        try:
            return action(*arguments)
        except Exception:
            self._faults[name] = Fault(name, traceback.format_exc())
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
        self._collect(findings, None, actor.notice, event)
        for rule in actor.rules:
            self._collect(findings, rule, rule.on_event, event, actor)
            if turn is not None:
                self._collect(findings, rule, rule.on_turn, turn, actor)
            elif isinstance(event, CallRequest):
                self._collect(findings, rule, rule.on_request, event, actor)
        if isinstance(event, REPLIES) and not any(isinstance(verdict, Hold) for _, verdict in findings):
            self._collect(findings, None, actor.weigh_impasse)
        return findings

    def _collect(
        self, findings: list[Finding], rule: Rule | None, ask: Callable[..., Iterable[Verdict]], *arguments: object
    ) -> None:
        try:
            for verdict in ask(*arguments):
                findings.append((rule, verdict))
        except Exception:
            name = rule.name if rule else IMPASSE_RULE
            self._faults[name] = Fault(name, traceback.format_exc())

    def _new_actor(self, name: str) -> Actor:
        rules = [self._shared.get(rule_type) or rule_type(self._limits) for rule_type in self._rule_types]
        return Actor(name, self._limits, self._orders, rules)
