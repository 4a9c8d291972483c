"""The hold state machine: what each thing that a person does leads to."""

from enum import Enum, auto
from typing import NamedTuple

from supervisor.core import events
from supervisor.core.messages import Meaning, meaning_of


class Phase(Enum):
    RUNNING = auto()
    HELD = auto()
    ASKING = auto()


class Move(Enum):
    HOLD = auto()
    ACKNOWLEDGE = auto()
    DIRECT = auto()
    KEEP_GOING = auto()
    IGNORE = auto()
    INTERN_OFF = auto()
    """Of a hold that intern mode caused. The switch itself works in every phase."""
    CHOOSE_LIBRARY = auto()
    ASK = auto()
    ANSWER = auto()


class Refused(NamedTuple):
    reason: str


NOT_HELD = Refused("The agent is not held.")
ALREADY_HELD = Refused("The agent is already held.")
NOT_ASKED = Refused("The agent was not asked anything.")
STILL_ANSWERING = Refused("The agent is still answering. Send this once its answer is in.")
NO_DIRECTION = Refused('That gives no direction, so the agent stays held. Say what to try, or say "keep going".')

TRANSITIONS: dict[Move, tuple[Phase | Refused, Phase | Refused, Phase | Refused]] = {
    #                     RUNNING     HELD           ASKING
    Move.HOLD:           (Phase.HELD, ALREADY_HELD,  ALREADY_HELD),
    Move.ACKNOWLEDGE:    (NOT_HELD,   NO_DIRECTION,  STILL_ANSWERING),
    Move.DIRECT:         (NOT_HELD,   Phase.RUNNING, STILL_ANSWERING),
    Move.KEEP_GOING:     (NOT_HELD,   Phase.RUNNING, STILL_ANSWERING),
    Move.IGNORE:         (NOT_HELD,   Phase.RUNNING, STILL_ANSWERING),
    Move.INTERN_OFF:     (NOT_HELD,   Phase.RUNNING, STILL_ANSWERING),
    Move.CHOOSE_LIBRARY: (NOT_HELD,   Phase.RUNNING, STILL_ANSWERING),
    Move.ASK:            (NOT_HELD,   Phase.ASKING,  STILL_ANSWERING),
    Move.ANSWER:         (NOT_ASKED,  NOT_ASKED,     Phase.HELD),
}  # fmt: skip

MOVES: dict[type[events.Event], Move] = {
    events.HoldRequest: Move.HOLD,
    events.Direction: Move.DIRECT,
    events.KeepGoing: Move.KEEP_GOING,
    events.IgnoreFailure: Move.IGNORE,
    events.NeverHold: Move.IGNORE,
    events.InternSwitch: Move.INTERN_OFF,
    events.LibraryAnswer: Move.CHOOSE_LIBRARY,
    events.AskAgent: Move.ASK,
    events.AgentAnswer: Move.ANSWER,
}
WORDS = (events.Direction, events.UserMessage)


def next_phase(phase: Phase, move: Move) -> Phase | Refused:
    return TRANSITIONS[move][phase.value - 1]


def move_of(event: events.Event) -> Move:
    if isinstance(event, events.Direction) and meaning_of(event.text) is Meaning.ACKNOWLEDGEMENT:
        return Move.ACKNOWLEDGE
    return MOVES[type(event)]


def as_meant(event: events.Event) -> events.Event:
    """Typed words that stand for a command, as that command. What a subagent is told comes from the agent."""
    if not isinstance(event, WORDS) or event.actor != events.MAIN:
        return event
    meaning = meaning_of(event.text)
    if meaning is Meaning.INTERN_OFF:
        return events.InternSwitch(False, at=event.at, hold_id=getattr(event, "hold_id", 0))
    if meaning is Meaning.KEEP_GOING and isinstance(event, events.Direction):
        return events.KeepGoing(at=event.at, hold_id=event.hold_id)
    return event
