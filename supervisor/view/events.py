"""What a session records besides the core's events, and every event and verdict as JSON."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from typing import Any, Protocol, TypeVar

from supervisor.core import events, verdicts
from supervisor.core.events import Event
from supervisor.core.records import record
from supervisor.core.text import counted
from supervisor.core.verdicts import Verdict


@record
class SessionEvent(Event):
    pass


@record
class Note(SessionEvent):
    text: str
    warning: bool = False


@record
class Conversation(SessionEvent):
    """The agent's own name for its conversation, by which a resumed one is recognised."""

    id: str


@record
class End(SessionEvent):
    exit_status: int
    ended_by: str = ""
    """This is "user", "signal" or "unattended" if we ended the agent, and is empty if it exited by itself."""


@record
class JournalGap(SessionEvent):
    """Marks where a journal lacks events, because it could not be written. `at` is the time of the first."""

    events: int


def gap_notice(lost_events: int) -> str:
    return f"the journal has a gap: {counted(lost_events, 'event')} could not be written" if lost_events else ""


class Output(Protocol):
    """A reader of the session's one event stream. One that raises is dropped, with a warning."""

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None: ...


T = TypeVar("T")

# These names are stored in journals: add to them, and never change one.
EVENT_TYPES: dict[str, type[events.Event]] = {
    "turn": events.Turn,
    "call_request": events.CallRequest,
    "prose": events.Prose,
    "stop": events.Stop,
    "service_error": events.ServiceError,
    "usage": events.Usage,
    "work_time": events.WorkTime,
    "earlier_rounds": events.EarlierRounds,
    "compaction": events.Compaction,
    "new_conversation": events.NewConversation,
    "fresh_start": events.FreshStart,
    "interrupt": events.Interrupt,
    "subagent_start": events.SubagentStart,
    "subagent_end": events.SubagentEnd,
    "machine_prompt": events.MachinePrompt,
    "task_update": events.TaskUpdate,
    "manifests": events.Manifests,
    "abilities": events.Abilities,
    "earlier_hold": events.EarlierHold,
    "user_message": events.UserMessage,
    "hold_request": events.HoldRequest,
    "direction": events.Direction,
    "keep_going": events.KeepGoing,
    "ignore_failure": events.IgnoreFailure,
    "never_hold": events.NeverHold,
    "never_hold_rules": events.NeverHoldRules,
    "lost_work": events.LostWork,
    "guard_failed": events.GuardFailed,
    "intern_switch": events.InternSwitch,
    "ask_agent": events.AskAgent,
    "library_answer": events.LibraryAnswer,
    "agent_answer": events.AgentAnswer,
    "opinion_switch": events.OpinionSwitch,
    "second_opinion": events.SecondOpinion,
    "rewound": events.Rewound,
    "note": Note,
    "conversation": Conversation,
    "gap": JournalGap,
    "end": End,
}
VERDICT_TYPES: dict[str, type[verdicts.Verdict]] = {
    "turn": verdicts.TurnVerdict,
    "nudge": verdicts.Nudge,
    "hold": verdicts.Hold,
    "flag": verdicts.Flag,
    "release": verdicts.Release,
    "question": verdicts.Question,
    "look": verdicts.Look,
    "refusal": verdicts.DenyCall,
    "rejection": verdicts.CommandRejected,
    "impasse": verdicts.Impasse,
    "remark": verdicts.Remark,
    "fault": verdicts.Fault,
}
TYPE_NAMES: dict[type, str] = {kind: name for name, kind in (*EVENT_TYPES.items(), *VERDICT_TYPES.items())}


def to_json(value: object, clean: Callable[[str], str] = str) -> Any:
    """Every text in the value passes through `clean`."""
    if isinstance(value, Enum):
        return value if isinstance(value, str) else value.value
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, tuple | list):
        return [to_json(item, clean) for item in value]
    if is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name), clean) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: to_json(item, clean) for key, item in value.items()}
    return value


def from_json(kind: type[T], value: object) -> T:
    """Skips unknown fields, and raises ValueError if the rest does not fit."""
    result: T = _validator(kind)(value)  # type: ignore[arg-type]
    return result


def from_named_json(types: Mapping[str, type[T]], name: object, value: object) -> T:
    if not isinstance(name, str) or name not in types:
        raise ValueError("unknown type")
    return from_json(types[name], value)


@cache
def _validator(kind: type) -> Callable[[object], Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(kind).validate_python
