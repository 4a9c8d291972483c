"""Gathering one model reply, which a log spreads over many rows, into a turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from supervisor.core.events import (
    MAIN,
    Call,
    Event,
    Interrupt,
    MachinePrompt,
    Outcome,
    Prose,
    Step,
    Stop,
    Turn,
    UserMessage,
)
from supervisor.transcripts.calls import follow_ups, make_call
from supervisor.transcripts.fields import Row
from supervisor.transcripts.prompts import prompt_event
from supervisor.transcripts.steps import bounded, make_step

MOST_CALLS = 500
"""In one turn. Past that, a new turn begins."""


@dataclass(slots=True)
class _Issued:
    call: Call
    arguments: Row
    at: float
    continues: bool
    step: Step | None = None


class TurnBuilder:
    """An actor's current reply. `close` gives its events and makes way for the next."""

    def __init__(self, actor: str = MAIN) -> None:
        self.actor = actor
        self._issued: list[_Issued] = []
        self._spoke = False
        self._at = 0.0

    @property
    def has_calls(self) -> bool:
        return bool(self._issued)

    @property
    def awaits_result(self) -> bool:
        """The latest call is unanswered, so whatever the model says next is part of this same reply."""
        return bool(self._issued) and self._issued[-1].step is None

    def has_answered(self, id: str) -> bool:
        return any(issued.step and issued.call.id == id for issued in self._issued)

    def resume(self) -> Iterator[Event]:
        """The model speaks again. In a log with no message ids, that is a new reply if it has seen results."""
        if self.has_calls and not self.awaits_result:
            yield from self.close()

    def say(self, text: str, at: float = 0.0) -> Iterator[Event]:
        if text := text.strip():
            self._spoke, self._at = True, at
            yield Prose(bounded(text), at=at, actor=self.actor)

    def call(self, id: str, tool: str, arguments: Row, at: float = 0.0, continues: bool = False) -> Iterator[Event]:
        if len(self._issued) >= MOST_CALLS:
            yield from self.close()
        self._issued.append(_Issued(make_call(id, tool or "unknown", arguments), arguments, at, continues))
        self._at = at

    def answer(self, id: str, output: str, outcome: Outcome, at: float = 0.0, seconds: float = 0.0) -> None:
        """Some models reuse ids, so a result goes to the first call of that id that has none."""
        if issued := self._unanswered(id):
            elapsed = max(at - issued.at, 0.0) if issued.at else 0.0
            step = make_step(issued.call, output, outcome, seconds or elapsed)
            issued.step = replace(step, continues=True) if issued.continues else step
            self._at = max(at, self._at)

    def withdraw(self, id: str) -> None:
        """Forget a call that turned out to be only a wrapper round others."""
        if issued := self._unanswered(id):
            self._issued.remove(issued)

    def prompt(self, text: str, at: float = 0.0) -> Iterator[Event]:
        if event := prompt_event(text, at):
            yield from self.interject(event)

    def interject(self, event: Event) -> Iterator[Event]:
        """Put something that was not the model's doing after the reply that it follows."""
        if isinstance(event, UserMessage):
            words = bounded(event.text)
            event = UserMessage(words, at=event.at) if self.actor == MAIN else MachinePrompt(words, at=event.at)
        if isinstance(event, Interrupt):
            self._spoke = False
        if not (isinstance(event, MachinePrompt) and self.awaits_result):
            yield from self.close()
        yield event if self.actor == MAIN else replace(event, actor=self.actor)

    def close(self) -> Iterator[Event]:
        issued, spoke = self._issued, self._spoke
        self._issued, self._spoke = [], False
        if issued:
            yield from self._turn(issued)
        elif spoke:
            yield Stop(at=self._at, actor=self.actor)

    def _unanswered(self, id: str) -> _Issued | None:
        for issued in self._issued:
            if issued.step is None and issued.call.id == id:
                return issued
        return None

    def _turn(self, issued: list[_Issued]) -> Iterator[Event]:
        steps = tuple(each.step or Step(each.call, "", Outcome.UNANSWERED) for each in issued)
        yield Turn(steps, at=self._at, actor=self.actor)
        for step, each in zip(steps, issued, strict=True):
            yield from follow_ups(step, each.arguments, self._at, self.actor)
