"""Events in, verdicts out. Live sessions, `check`, `audit` and `replay` all go through here."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from supervisor.core import events
from supervisor.core.actor import IMPASSE_RULE, Actor, Orders
from supervisor.core.goal import Goal
from supervisor.core.holding import Move, Phase, Refused, as_meant, move_of, next_phase
from supervisor.core.impasse.score import FEWEST_TURNS, ImpasseScore
from supervisor.core.limits import Limits
from supervisor.core.messages import Meaning, is_complaint, meaning_of
from supervisor.core.panel import Finding, Panel
from supervisor.core.report.question import as_agent_words, question_for
from supervisor.core.rules.base import Ending, Rule
from supervisor.core.rules.intern import InternMode
from supervisor.core.rules.registry import RULES
from supervisor.core.status import Status
from supervisor.core.tally import Tally
from supervisor.core.verdicts import (
    Hold,
    Nudge,
    Question,
    Refusal,
    Rejection,
    Release,
    Remark,
    TurnVerdict,
    Verdict,
)

BY_HAND = "by-hand"
NO_TOOLS = "No tool may run now. Answer the user's question in words."
REPLY_TO_QUESTION = (events.Turn, events.Stop, events.Prose, events.UserMessage, events.MachinePrompt)
ENDINGS = {
    Move.DIRECT: Ending.DIRECTION,
    Move.KEEP_GOING: Ending.KEEP_GOING,
    Move.IGNORE: Ending.IGNORE,
    Move.INTERN_OFF: Ending.INTERN_OFF,
    Move.CHOOSE_LIBRARY: Ending.ANSWER,
}


@dataclass(slots=True)
class Held:
    hold: Hold
    raised: list[tuple[Rule | None, Hold]]
    """Every rule that asked for a hold at that moment. The first is the one that is shown."""
    marks: tuple[str, ...]
    """The failure that the user may choose to ignore."""


class Judge:
    def __init__(self, limits: Limits, holds: bool = True, rules: Sequence[type[Rule]] = RULES) -> None:
        """Without `holds`, what would be held is only scored, and no release is simulated."""
        self._limits = limits
        self._holds = holds
        self._orders = Orders(limits.intern.enabled)
        self._panel = Panel(limits, self._orders, rules)
        self._tally = Tally()
        self._phase = Phase.RUNNING
        self._held: Held | None = None
        self._released_with = ""
        self._waiting: deque[events.CallRequest] = deque(maxlen=200)

    @property
    def steps(self) -> int:
        """The main agent's calls so far."""
        return self._tally.steps

    def feed(self, event: events.Event) -> list[Verdict]:
        verdicts = self._panel.guarded("judge", self._judge, event) or []
        verdicts += self._panel.take_faults()
        return [verdict if verdict.step else replace(verdict, step=self.steps) for verdict in verdicts]

    def status(self) -> Status:
        impasse = self._impasse()
        status = Status(
            intern_mode=self._orders.intern_mode,
            impasse_score=impasse.score,
            impasse_reasons=impasse.reasons,
            turns=self._tally.turns,
            tokens=self._tally.tokens,
            subagents=len(self._panel.subagents),
            recent_turns=tuple(self._tally.recent_turns),
        )
        for rule in self._panel.rules():
            status = self._panel.guarded(rule.name, rule.contribute, status) or status
        return replace(status, hold=self._held.hold if self._held else None, asking=self._phase is Phase.ASKING)

    def impasse(self) -> ImpasseScore:
        """For the end of the events as they stand."""
        return self._impasse() if self._tally.turns >= FEWEST_TURNS else ImpasseScore()

    def _impasse(self) -> ImpasseScore:
        scores = (self._panel.guarded(IMPASSE_RULE, actor.window.score) for actor in self._panel.actors())
        return max(filter(None, scores), key=lambda impasse: impasse.score, default=ImpasseScore())

    def _judge(self, event: events.Event) -> list[Verdict]:
        event = as_meant(event)
        if isinstance(event, events.InternSwitch):
            return self._switch_intern_mode(event)
        if isinstance(event, events.Command | events.AgentAnswer):
            return self._obey(event)
        if self._phase is Phase.ASKING and isinstance(event, events.CallRequest):
            return [Refusal(NO_TOOLS, actor=event.actor)]
        if self._phase is Phase.ASKING and isinstance(event, REPLY_TO_QUESTION):
            return []
        if self._phase is Phase.HELD and isinstance(event, events.CallRequest):
            self._waiting.append(event)
            return []
        return self._follow(event)

    # What the agent does.

    def _follow(self, event: events.Event) -> list[Verdict]:
        numbers = self._tally.add(event)
        if isinstance(event, events.Stop) and event.actor == events.MAIN:
            self._released_with = ""
        if isinstance(event, events.NewConversation):
            self._orders.goal = Goal()
            self._panel.start_conversation()
        elif isinstance(event, events.UserMessage) and event.actor == events.MAIN:
            self._hear_user(event.text)
        # Tokens and prose can trail a subagent's end, and must not bring it back.
        is_trailing = isinstance(event, events.Usage | events.Prose) and event.actor not in self._panel.subagents
        if is_trailing and event.actor != events.MAIN:
            return []
        actor = self._panel.actor(event.actor)
        if isinstance(event, events.SubagentStart):
            actor.name = event.name[:100]
        verdicts = self._settle(self._panel.hear(event, actor, numbers), actor)
        if isinstance(event, events.SubagentEnd):
            self._panel.subagents.pop(event.actor, None)
        return verdicts

    def _settle(self, findings: list[Finding], actor: Actor) -> list[Verdict]:
        """At most one hold, and then no nudge."""
        if not findings:
            return []
        findings = [
            (rule, replace(verdict, actor=actor.actor) if actor.actor else verdict) for rule, verdict in findings
        ]
        self._tally.recent_turns.extend(verdict.kind for _, verdict in findings if isinstance(verdict, TurnVerdict))
        raised = [(rule, verdict) for rule, verdict in findings if isinstance(verdict, Hold)]
        verdicts = [verdict for _, verdict in findings if not (raised and isinstance(verdict, Hold | Nudge))]
        if not raised or self._held:
            return verdicts
        hold = replace(raised[0][1], step=raised[0][1].step or self.steps)
        held = Held(hold, raised, _marks_of(actor))
        if hold.rule != IMPASSE_RULE:
            actor.window.stand(hold)
        if self._holds and self._limits.observe:
            self._end(held, Ending.KEEP_GOING)
        elif self._holds:
            self._phase, self._held = Phase.HELD, held
        return [*verdicts, hold]

    # What a person does.

    def _hear_user(self, text: str) -> None:
        """The words of a release come back as a message once they are typed, and have been acted on."""
        if self._released_with and " ".join(self._released_with.split()) in " ".join(text.split()):
            self._released_with = ""
        elif meaning_of(text) is Meaning.DIRECTION and self._phase is Phase.RUNNING:
            self._orders.goal = self._orders.goal.after(text, self._tally.mid_work)
            self._take_direction(keep_window=is_complaint(text))

    def _take_direction(self, keep_window: bool = False) -> None:
        for rule in self._panel.rules():
            self._panel.guarded(rule.name, rule.on_direction)
        for actor in self._panel.actors():
            actor.start_afresh(keep_window)

    def _switch_intern_mode(self, switch: events.InternSwitch) -> list[Verdict]:
        verdicts: list[Verdict] = []
        if switch.on != self._orders.intern_mode:
            self._orders.intern_mode = switch.on
            verdicts.append(Remark(f"intern mode {'on' if switch.on else 'off'}"))
            for actor in self._panel.actors():
                self._panel.hear(switch, actor, [])
        if not switch.on and self._held and self._held.hold.rule == InternMode.name:
            verdicts += self._obey(switch)
        elif not switch.on and self._held:
            verdicts.append(Remark("intern mode is off, but it did not cause this hold, which stays", warning=True))
        return verdicts

    def _obey(self, command: events.Command | events.AgentAnswer) -> list[Verdict]:
        move = move_of(command)
        phase = next_phase(self._phase, move)
        if isinstance(phase, Refused):
            return [Rejection(phase.reason)]
        if self._held is None:
            hold = Hold(BY_HAND, "held by hand", self._panel.main.report("held by hand"), step=self.steps)
            self._phase, self._held = phase, Held(hold, [(None, hold)], _marks_of(self._panel.main))
            return [hold]
        hold = self._held.hold
        if isinstance(command, events.AgentAnswer):
            report = replace(hold.report, agent_words=as_agent_words(command.text))
            self._phase, self._held.hold = phase, replace(hold, report=report)
            return [self._held.hold]
        if move is Move.ASK:
            self._phase = phase
            self._waiting.clear()
            return [Question(question_for(hold.report), actor=hold.actor)]
        return self._release(self._held, command, ENDINGS[move])

    def _release(self, held: Held, command: events.Command, ending: Ending) -> list[Verdict]:
        owner = held.raised[0][0]
        decision = self._panel.guarded(owner.name, owner.decide, command, held.hold) if owner else None
        decision = replace(decision or _usual_decision(command, ending, held.hold), actor=held.hold.actor)
        if isinstance(decision, Rejection):
            return [decision]
        self._phase, self._held = Phase.RUNNING, None
        self._end(held, ending)
        self._released_with = decision.words.strip()
        if ending is Ending.DIRECTION:
            self._take_direction()
        return [decision, *self._let_waiting_calls_through(run=not decision.words)]

    def _end(self, held: Held, ending: Ending) -> None:
        if ending is Ending.IGNORE:
            for mark in held.marks:
                self._orders.ignored[mark] = None
        for rule, hold in held.raised:
            if rule is not None:
                self._panel.guarded(rule.name, rule.on_release, hold, ending)
        for actor in self._panel.actors():
            actor.window.empty(patient=ending is Ending.KEEP_GOING)

    def _let_waiting_calls_through(self, run: bool) -> list[Verdict]:
        """They were asked for during the hold, so no rule has seen them yet."""
        waiting = list(self._waiting) if run else []
        self._waiting.clear()
        return [verdict for request in waiting for verdict in self._judge(request)]


def _marks_of(actor: Actor) -> tuple[str, ...]:
    entry = actor.main_failure()
    return entry.failure.marks if entry else ()


def _usual_decision(command: events.Command, ending: Ending, hold: Hold) -> Release | Rejection:
    if ending is Ending.ANSWER:
        return Rejection("No library question is open.")
    if ending is Ending.IGNORE and not hold.report.ignorable:
        return Rejection("This hold is not about one failure, so there is none to ignore.")
    return Release(ending.value, command.text.strip() if isinstance(command, events.Direction) else "")
