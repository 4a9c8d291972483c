"""Events in, verdicts out. Live sessions, `check`, `audit` and `replay` all go through here."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from supervisor.core import events
from supervisor.core.actor import IMPASSE_RULE, Actor, Orders
from supervisor.core.custody import BY_HAND, Custody
from supervisor.core.goal import Goal
from supervisor.core.holding import Phase, as_meant
from supervisor.core.impasse.score import FEWEST_TURNS, ImpasseScore
from supervisor.core.limits import Limits
from supervisor.core.messages import Meaning, is_bare_question, is_complaint, meaning_of
from supervisor.core.roster import Finding, Roster
from supervisor.core.rules.base import Rule
from supervisor.core.rules.intern import InternMode
from supervisor.core.rules.registry import RULES
from supervisor.core.status import Status
from supervisor.core.tally import Tally
from supervisor.core.verdicts import DenyCall, Hold, Nudge, Question, Release, Remark, TurnVerdict, Verdict

__all__ = ["BY_HAND", "Engine"]

NO_TOOLS = "No tool may run now. Answer the user's question in words."
OTHER_HOLD = "intern mode is off, but it did not cause this hold, which stays"
ORDERS = (events.Command, events.AgentAnswer)
PARTS_OF_AN_ANSWER = (events.Turn, events.Stop, events.Prose, events.UserMessage, events.MachinePrompt)


class Engine:
    def __init__(self, limits: Limits, holds: bool = True, rules: Sequence[type[Rule]] = RULES) -> None:
        """Without `holds`, what would be held is only scored, and no release is simulated."""
        self._limits = limits
        self._holds = holds
        self._orders = Orders(limits.intern.enabled)
        self._roster = Roster(limits, self._orders, rules)
        self._custody = Custody(self._roster, self._orders)
        self.tally = Tally()
        self._waiting: deque[events.CallRequest] = deque(maxlen=200)
        self._released_with = ""

    @property
    def steps(self) -> int:
        """The main agent's calls so far."""
        return self.tally.steps

    @property
    def hold(self) -> Hold | None:
        """The hold that is in force."""
        return self._custody.hold

    def allow_asking(self, can_ask: bool) -> None:
        """Say whether the agent can give one reply while it is held, and so whether holds offer that."""
        self._custody.can_ask = can_ask

    def feed(self, event: events.Event) -> list[Verdict]:
        if isinstance(event, events.Usage):
            self.tally.add(event)
            return []
        verdicts = self._roster.guarded("judge", self._judge, as_meant(event)) or []
        verdicts += self._roster.take_faults()
        return verdicts and [verdict if verdict.step else replace(verdict, step=self.steps) for verdict in verdicts]

    def status(self) -> Status:
        impasse = self._impasse()
        status = Status(
            intern_mode=self._orders.intern_mode,
            impasse_score=impasse.score,
            impasse_reasons=impasse.reasons,
            impasse_alert_at=self._limits.impasse.alert_at,
            turns=self.tally.turns,
            tokens=self.tally.tokens,
            subagents=len(self._roster.subagents),
            recent_turns=tuple(self.tally.recent_turns),
        )
        for rule in self._roster.rules():
            status = self._roster.guarded(rule.name, rule.contribute, status) or status
        return replace(status, hold=self._custody.hold, asking=self._custody.phase is Phase.ASKING)

    def impasse(self) -> ImpasseScore:
        """For the end of the events as they stand."""
        return self._impasse() if self.tally.turns >= FEWEST_TURNS else ImpasseScore()

    def _impasse(self) -> ImpasseScore:
        scores = (self._roster.guarded(IMPASSE_RULE, actor.window.score) for actor in self._roster.actors())
        return max(filter(None, scores), key=lambda impasse: impasse.score, default=ImpasseScore())

    def _judge(self, event: events.Event) -> list[Verdict]:
        phase = self._custody.phase
        if isinstance(event, ORDERS):
            return self._switch_intern_mode(event) if isinstance(event, events.InternSwitch) else self._obey(event)
        if phase is Phase.ASKING and isinstance(event, events.CallRequest):
            return [DenyCall(NO_TOOLS, actor=event.actor)]
        if phase is Phase.ASKING and isinstance(event, PARTS_OF_AN_ANSWER):
            return []
        if phase is Phase.HELD and isinstance(event, events.CallRequest):
            self._waiting.append(event)
            return []
        return self._follow(event)

    def _follow(self, event: events.Event) -> list[Verdict]:
        numbers = self.tally.add(event)
        if event.actor == events.MAIN:
            self._follow_conversation(event)
        elif isinstance(event, events.Prose) and event.actor not in self._roster.subagents:
            return []  # It can trail a subagent's end, and must not bring it back.
        actor = self._roster.actor(event.actor)
        findings = self._roster.hear(event, actor, numbers)
        if isinstance(event, events.SubagentEnd):
            self._roster.subagents.pop(event.actor, None)
        return self._settle(findings, actor) if findings else []

    def _follow_conversation(self, event: events.Event) -> None:
        if isinstance(event, events.NewConversation):
            self._orders.goal = Goal()
            self._roster.start_conversation()
        elif isinstance(event, events.UserMessage):
            self._hear_user(event.text)
        elif isinstance(event, events.Stop):
            self._released_with = ""

    def _hear_user(self, text: str) -> None:
        """The words of a release come back as a message once they are typed, and have been acted on."""
        if self._released_with and self._released_with in " ".join(text.split()):
            self._released_with = ""
        elif meaning_of(text) is Meaning.DIRECTION and self._custody.phase is Phase.RUNNING:
            earlier, self._orders.goal = self._orders.goal, self._orders.goal.after(text, self.tally.mid_work)
            if self._orders.goal.request != earlier.request:
                self._roster.main.start_task()
            if self.tally.mid_work and is_bare_question(text):
                self._roster.take_question()
            else:
                self._roster.take_direction(keep_window=is_complaint(text))

    def _settle(self, findings: list[Finding], actor: Actor) -> list[Verdict]:
        """At most one hold, and then no nudge; otherwise at most one nudge."""
        if actor.actor != events.MAIN:
            findings = [(rule, replace(verdict, actor=actor.actor)) for rule, verdict in findings]
        self.tally.recent_turns.extend(verdict.kind for _, verdict in findings if isinstance(verdict, TurnVerdict))
        raised = [(rule, verdict) for rule, verdict in findings if isinstance(verdict, Hold)]
        verdicts = [verdict for _, verdict in findings if not (raised and isinstance(verdict, Hold | Nudge))]
        if not raised or self._custody.hold:
            return _with_one_nudge(verdicts) if len(verdicts) > 1 else verdicts
        hold = replace(raised[0][1], step=raised[0][1].step or self.steps)
        actor.note_hold(hold)
        if self._holds and self._limits.observe:
            self._custody.wave_through(hold, raised)
        elif self._holds:
            hold = self._custody.begin(hold, raised, actor)
        return [*verdicts, hold]

    def _switch_intern_mode(self, switch: events.InternSwitch) -> list[Verdict]:
        verdicts: list[Verdict] = []
        if switch.on != self._orders.intern_mode:
            self._orders.intern_mode = switch.on
            verdicts.append(Remark(f"intern mode {'on' if switch.on else 'off'}"))
            for actor in self._roster.actors():
                self._roster.hear(switch, actor, [])
        hold = None if switch.on else self._custody.hold
        if hold and hold.rule == InternMode.name:
            return [*verdicts, *self._obey(switch)]
        return [Remark(OTHER_HOLD, warning=True)] if hold else verdicts

    def _obey(self, command: events.Command | events.AgentAnswer) -> list[Verdict]:
        hold = self._custody.hold
        verdict = self._custody.obey(command, self.steps)
        if not isinstance(verdict, Release | Question):
            return [verdict]
        waiting = list(self._waiting)
        self._waiting.clear()
        if isinstance(verdict, Release):
            self._released_with = " ".join(verdict.words.split())
            if isinstance(command, events.Direction) and hold and not hold.report.library:
                self._roster.hear(command, self._roster.main, [])  # Words that a hook delivers never come back.
        # Calls that were asked for during the hold run now, unless there are words, and no rule has seen them.
        return [verdict, *(later for request in waiting if not verdict.words for later in self._judge(request))]


def _with_one_nudge(verdicts: list[Verdict]) -> list[Verdict]:
    """The agent gets one message a turn, under the name of the first rule that has something to say."""
    nudges = [verdict for verdict in verdicts if isinstance(verdict, Nudge)]
    if len(nudges) < 2:
        return verdicts
    summary, message = "; ".join(each.summary for each in nudges), "\n".join(each.message for each in nudges)
    others = [verdict for verdict in verdicts if not isinstance(verdict, Nudge)]
    return [*others, replace(nudges[0], summary=summary, message=message)]
