"""What is shared by the agents whose hooks report one call at a time, so that turns have to be put together."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from supervisor.agents.base import Activity
from supervisor.agents.hooks.agent import HookedAgent, in_the_users_name
from supervisor.agents.hooks.gate import Gate
from supervisor.agents.hooks.server import Answer
from supervisor.agents.hooks.silence import SilenceWatch
from supervisor.core import events
from supervisor.core.events import MAIN, Step
from supervisor.transcripts.answers import reply_in
from supervisor.transcripts.fields import Row
from supervisor.transcripts.todo import task_update

MOST_STEPS_A_TURN = 200


class StepwiseGate(Gate):
    def __init__(self) -> None:
        super().__init__()
        self._waiting: Counter[tuple[str, str]] = Counter()

    async def pass_on(self, actor: str) -> None:
        """For a hook on the way to a model request, which must not use up the one reply that a question allows."""
        await self._until(lambda: not self.closed or self._asked == actor)

    @contextmanager
    def standing_at(self, place: str, actor: str) -> Iterator[None]:
        self._waiting[place, actor] += 1
        try:
            yield
        finally:
            self._waiting -= Counter([(place, actor)])

    def waiting_at(self, place: str, actor: str = MAIN) -> int:
        """Where the agent stands decides how it can be spoken to."""
        return self._waiting[place, actor]


class StepwiseAgent(HookedAgent):
    gate: StepwiseGate
    silence: SilenceWatch
    can_ask = True

    def __init__(self) -> None:
        super().__init__()
        self.gate = StepwiseGate()
        self.mid_turn = False
        self.asking_permission = False
        self.conversation = ""
        self._silence_cause = ""
        self._steps: dict[str, list[tuple[Step, Row]]] = {}
        self._prose: dict[str, str] = {}

    def watch_for_silence(self, likely_cause: str) -> None:
        self.silence, self._silence_cause = SilenceWatch(self.host, likely_cause), likely_cause

    def let_end(self) -> None:
        """A short headless run is over before its silence is noticed."""
        cause, self._silence_cause = self._silence_cause, ""
        if cause and self.host.headless and self.silence.waiting:
            self.host.note(f"No hook arrived, so this run was not supervised ({cause})", warning=True)

    def set_mid_turn(self, mid_turn: bool) -> None:
        self.mid_turn = mid_turn
        self.set_asking_permission(self.asking_permission and mid_turn)
        if not mid_turn:
            self.gate.end_reply(MAIN)

    def set_asking_permission(self, asking: bool) -> None:
        self.asking_permission = asking
        working = Activity.WORKING if self.mid_turn else Activity.IDLE
        self.host.set_activity(Activity.PERMISSION if asking else working)

    def enter(self, conversation: str, *, resumed: bool) -> bool:
        """True if the goal has to come from the agent's log, since no earlier session of ours knows it."""
        if self.conversation:
            self.host.tell(events.NewConversation())
        self.conversation = conversation
        self._steps.pop(MAIN, None)
        return not self.host.enter_conversation(conversation, resumed=resumed) and resumed

    def add_step(self, step: Step, arguments: Row, actor: str) -> None:
        self.host.call_ended(step.call.id)
        if len(steps := self._steps.setdefault(actor, [])) < MOST_STEPS_A_TURN:
            steps.append((step, arguments))

    async def close_turn(self, actor: str) -> None:
        """Has the steps so far judged as one turn."""
        if not (entries := self._steps.pop(actor, None)):
            return
        await self.host.finish_turn(events.Turn(tuple(step for step, _ in entries), actor=actor))
        for step, arguments in entries:
            for event in filter(None, (task_update(step, arguments, actor=actor), reply_in(step))):
                self.host.tell(event)

    def tell(self, event: events.Event) -> None:
        if isinstance(event, events.Prose):
            self._prose[event.actor] = event.text
        elif isinstance(event, events.SubagentEnd):
            self._prose.pop(event.actor, None)
            self._steps.pop(event.actor, None)
            self.gate.end_reply(event.actor)
            self.gate.post(MAIN, self.unheard_direction(event.actor))
        self.host.tell(event)

    def say_through_hook(self, words: str, actor: str, obstacle: str) -> None:
        if actor != MAIN or self.mid_turn:
            self.gate.overtake(actor)
        self.gate.post(actor, in_the_users_name(words))
        self.host.note(f"Sent through the hook, not typed: {obstacle}")

    def unheard_direction(self, actor: str) -> str:
        """For an actor that is about to stop. A nudge is not worth another turn, and is dropped."""
        mail = self.gate.collect(actor)
        return mail if self.is_direction(mail) else ""

    @staticmethod
    def is_direction(mail: str) -> bool:
        return in_the_users_name("") in mail

    def allow_answer(self, actor: str) -> None:
        self._prose.pop(actor, None)
        self.gate.allow_one_reply(actor)

    def tell_answer(self, actor: str, text: str = "") -> None:
        """Ends a question, with the actor's latest words unless others are given. It is held again."""
        self.hold()
        self.host.tell(events.AgentAnswer(text or self._prose.get(actor, ""), actor=actor))

    def decline_to_ask(self, obstacle: str, actor: str) -> None:
        self.host.note(f"The agent cannot be asked now: {obstacle}", warning=True)
        self.host.tell(events.AgentAnswer("", actor=actor))


def with_context(hook: str, *texts: str) -> Answer:
    """Codex and Gemini CLI both take text for the model in this form."""
    context = "\n\n".join(filter(None, texts))
    return {"hookSpecificOutput": {"hookEventName": hook, "additionalContext": context}} if context else {}
