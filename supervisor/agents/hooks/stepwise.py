"""What is shared by the agents whose hooks report one call at a time, so that turns have to be put together."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto

import psutil

from supervisor.agents.hooks.adapter import MESSAGE_AHEAD, HookedAgent
from supervisor.agents.hooks.starter import HookedStarter
from supervisor.core import events
from supervisor.core.events import MAIN, Step
from supervisor.transcripts.calls import follow_ups
from supervisor.transcripts.fields import Row

MOST_STEPS_A_TURN = 200


class HookPoint(Enum):
    """Where an actor's hook waits, which decides how it can be spoken to."""

    PROMPT = auto()
    TOOL = auto()
    MODEL = auto()


class StepwiseAgent(HookedAgent):
    """Collects each actor's steps until its reply is over, and has them judged as one turn."""

    def __init__(self, starter: HookedStarter) -> None:
        super().__init__(starter)
        self._steps: dict[str, list[tuple[Step, Row]]] = {}
        self._waiting: Counter[tuple[HookPoint, str]] = Counter()
        self._has_ended = False

    def let_end(self) -> None:
        """A short headless run is over before its silence is noticed."""
        super().let_end()
        if self.host.headless and self.silence.waiting and not self.reads_output and not self._has_ended:
            self.host.note(f"No hook arrived, so this run was not supervised ({self.silence_causes})", warning=True)
        self._has_ended = True

    def enter(self, conversation: str, *, resumed: bool) -> bool:
        """True if the goal has to come from the agent's log, since no earlier session of ours knows it."""
        if self.conversation:
            self.host.tell(events.NewConversation())
        self._steps.pop(MAIN, None)
        return not self.enter_conversation(conversation, resumed=resumed) and resumed

    def obstacle_to_fresh_start(self) -> str | None:
        return MESSAGE_AHEAD if self.waits_at(HookPoint.PROMPT) else super().obstacle_to_fresh_start()

    def add_step(self, step: Step, arguments: Row, actor: str) -> None:
        self.call_ended(step.call.id)
        if len(steps := self._steps.setdefault(actor, [])) < MOST_STEPS_A_TURN:
            steps.append((step, arguments))

    async def close_turn(self, actor: str) -> None:
        """Has the steps so far judged as one turn."""
        if not (entries := self._steps.pop(actor, None)):
            return
        await self.host.finish_turn(events.Turn(tuple(step for step, _ in entries), actor=actor))
        for step, arguments in entries:
            for event in follow_ups(step, arguments, actor=actor):
                self.host.tell(event)

    def tell(self, event: events.Event) -> None:
        if isinstance(event, events.SubagentEnd):
            self._steps.pop(event.actor, None)
            self.outbox.add(MAIN, self.outbox.take_directions(event.actor))
        super().tell(event)

    @contextlib.contextmanager
    def waiting_at(self, place: HookPoint, actor: str) -> Iterator[None]:
        self._waiting[place, actor] += 1
        try:
            yield
        finally:
            self._waiting -= Counter([(place, actor)])

    def waits_at(self, place: HookPoint, actor: str = MAIN) -> bool:
        return self._waiting[place, actor] > 0


class OwnProcess:
    """Tells our agent from another that it started, which inherits the way to our endpoint."""

    def __init__(self) -> None:
        self._process: psutil.Process | None = None

    def is_ours(self, pid: int) -> bool:
        """The first process to report is ours. Another takes its place only once it is gone, as after a restart."""
        if self._process and self._process.pid == pid:
            return True
        with contextlib.suppress(psutil.Error):
            if self._process and self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE:
                return False
        with contextlib.suppress(psutil.Error):
            self._process = psutil.Process(pid)
        return True
