"""The events of opencode V1 and V2 in one set of terms, and what they show of each of its sessions."""

from dataclasses import dataclass, field
from enum import Enum, auto

from supervisor.core.events import Call, Compaction, Event, Outcome, Prose, Step
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.fields import Row, as_arguments, as_id, as_row, as_text, content_text
from supervisor.transcripts.opencode import usage
from supervisor.transcripts.steps import make_step


class SessionChange(Enum):
    CREATED = auto()
    STREAMED = auto()
    """The model's reply is whole, so all of its calls are known. V1 does not say."""
    FINISHED = auto()
    FAILED = auto()
    INTERRUPTED = auto()
    ASKS_PERMISSION = auto()
    HAS_PERMISSION = auto()


@dataclass(frozen=True, slots=True)
class CallChosen:
    call_id: str


@dataclass(frozen=True, slots=True)
class Failed:
    """A call that threw, which may get no hook after it."""

    call_id: str
    error: str


News = SessionChange | CallChosen | Failed | Event

CHANGES = {
    "session.created": SessionChange.CREATED,
    "session.step.streamed": SessionChange.STREAMED,
    "session.execution.succeeded": SessionChange.FINISHED,
    "session.execution.failed": SessionChange.FAILED,
    "session.execution.interrupted": SessionChange.INTERRUPTED,
    "session.idle": SessionChange.FINISHED,
    "permission.asked": SessionChange.ASKS_PERMISSION,
    "permission.replied": SessionChange.HAS_PERMISSION,
}


def news_in(kind: str, data: Row) -> News | None:
    match kind:
        case "session.tool.called":
            return CallChosen(as_id(data.get("id")))
        case "session.tool.failed":
            return Failed(as_id(data.get("id")), as_text(as_row(data.get("error")).get("message")))
        case "session.text.ended":
            return Prose(as_text(data.get("text")))
        case "session.step.ended":
            return usage(data.get("assistantMessageID"), "", data)
        case "session.compaction.ended" | "session.compacted":
            return Compaction()
        case "session.error" if as_row(data.get("error")).get("name") == "MessageAbortedError":
            return SessionChange.INTERRUPTED
        case "message.part.updated":
            return _in_part(as_row(data.get("part")))
    return CHANGES.get(kind)


def session_of(data: Row) -> str:
    info = as_row(data.get("info"))
    inner = as_row(data.get("part")).get("sessionID") or info.get("sessionID") or info.get("id")
    return as_text(data.get("sessionID") or inner)


def parent_of(data: Row) -> str:
    return as_text(data.get("parentID") or as_row(data.get("info")).get("parentID"))


def _in_part(part: Row) -> News | None:
    state = as_row(part.get("state"))
    match part.get("type"), state.get("status"):
        case "tool", "pending":
            return CallChosen(as_id(part.get("callID")))
        case "tool", "error":
            return Failed(as_id(part.get("callID")), as_text(state.get("error")))
        case "text", _ if not part.get("synthetic"):
            return Prose(as_text(part.get("text")))
        case "step-finish", _:
            return usage(part.get("id"), "", part)
    return None


@dataclass(slots=True)
class Thread:
    """One of opencode's own sessions. The one last prompted is the main agent; the rest are subagents."""

    id: str
    instance: str = ""
    """The copy of the plugin that serves it."""
    model: str = ""
    """That of its latest request."""
    owes_usage: bool = False
    """A reply has made a call, and its usage has not come yet."""
    is_new: bool = False
    """It was created in this launch, not resumed."""
    is_child: bool = False
    is_left_behind: bool = False
    """By a fresh start. It takes no turn until it is prompted again."""
    busy: bool = False
    streamed: bool = False
    chosen: set[str] = field(default_factory=set)
    requests: dict[str, tuple[Row, float]] = field(default_factory=dict)
    """The hook before each call that is under way, and when the call was let through."""
    over: set[str] = field(default_factory=set)

    @property
    def is_complete(self) -> bool:
        return not self.requests and self.chosen <= self.over

    def end_call(self, call_id: str) -> tuple[Row, float] | None:
        self.over.add(call_id)
        return self.requests.pop(call_id, None)

    def begin_reply(self) -> list[str]:
        """Gives the calls of the last reply that never ended."""
        unfinished = list(self.requests)
        self.streamed, self.chosen, self.requests, self.over = False, set(), {}, set()
        return unfinished


def call_in(payload: Row) -> Call:
    return make_call(as_id(payload.get("id")), as_text(payload.get("tool")), as_arguments(payload.get("input")))


def step_in(payload: Row, seconds: float) -> Step:
    error = as_text(payload.get("error"))
    outcome = Outcome.ERROR if error or payload.get("exit") else Outcome.OK
    return make_step(call_in(payload), error or content_text(payload.get("output")), outcome, seconds)
