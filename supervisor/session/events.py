"""What a session records besides the core's events. The core never sees these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from supervisor.core.events import Event
from supervisor.core.verdicts import Verdict


@dataclass(frozen=True, slots=True)
class SessionEvent(Event):
    pass


@dataclass(frozen=True, slots=True)
class Note(SessionEvent):
    text: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Conversation(SessionEvent):
    """The agent's own name for its conversation, by which a resumed one is recognised."""

    id: str


@dataclass(frozen=True, slots=True)
class End(SessionEvent):
    exit_status: int


class Output(Protocol):
    """A reader of the session's one event stream. One that raises is dropped, with a warning."""

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None: ...
