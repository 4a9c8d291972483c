"""The events of opencode V1 and V2, in one set of terms."""

from dataclasses import dataclass
from enum import Enum, auto

from supervisor.core.events import Compaction, Event, Prose, Usage
from supervisor.transcripts.fields import Row, as_count, as_id, as_row, as_text


class Change(Enum):
    CREATED = auto()
    STREAMED = auto()
    """The model's reply is whole, so all of its calls are known. V1 does not say."""
    FINISHED = auto()
    INTERRUPTED = auto()
    ASKS_PERMISSION = auto()
    HAS_PERMISSION = auto()


@dataclass(frozen=True, slots=True)
class Chosen:
    call_id: str


@dataclass(frozen=True, slots=True)
class Failed:
    """A call that threw, which may get no hook after it."""

    call_id: str
    error: str


Happening = Change | Chosen | Failed | Event

CHANGES = {
    "session.created": Change.CREATED,
    "session.step.streamed": Change.STREAMED,
    "session.execution.succeeded": Change.FINISHED,
    "session.execution.failed": Change.FINISHED,
    "session.execution.interrupted": Change.INTERRUPTED,
    "session.idle": Change.FINISHED,
    "permission.asked": Change.ASKS_PERMISSION,
    "permission.replied": Change.HAS_PERMISSION,
}


def happening(kind: str, data: Row) -> Happening | None:
    match kind:
        case "session.tool.called":
            return Chosen(as_id(data.get("id")))
        case "session.tool.failed":
            return Failed(as_id(data.get("id")), as_text(as_row(data.get("error")).get("message")))
        case "session.text.ended":
            return Prose(as_text(data.get("text")))
        case "session.step.ended":
            return _usage(data.get("assistantMessageID"), as_row(data.get("tokens")))
        case "session.compaction.ended" | "session.compacted":
            return Compaction()
        case "session.error" if as_row(data.get("error")).get("name") == "MessageAbortedError":
            return Change.INTERRUPTED
        case "message.part.updated":
            return _in_part(as_row(data.get("part")))
    return CHANGES.get(kind)


def session_of(data: Row) -> str:
    inner = as_row(data.get("part")).get("sessionID") or as_row(data.get("info")).get("id")
    return as_text(data.get("sessionID") or inner)


def parent_of(data: Row) -> str:
    return as_text(data.get("parentID") or as_row(data.get("info")).get("parentID"))


def _in_part(part: Row) -> Happening | None:
    state = as_row(part.get("state"))
    match part.get("type"), state.get("status"):
        case "tool", "pending":
            return Chosen(as_id(part.get("callID")))
        case "tool", "error":
            return Failed(as_id(part.get("callID")), as_text(state.get("error")))
        case "text", _ if not part.get("synthetic"):
            return Prose(as_text(part.get("text")))
        case "step-finish", _:
            return _usage(part.get("id"), as_row(part.get("tokens")))
    return None


def _usage(message_id: object, tokens: Row) -> Usage:
    counts = (
        tokens.get("input"),
        tokens.get("output"),
        tokens.get("reasoning"),
        as_row(tokens.get("cache")).get("write"),
    )
    return Usage(as_id(message_id), sum(map(as_count, counts)))
