"""What is known of each of opencode's own sessions. The one last prompted is the main agent; the rest are subagents."""

from dataclasses import dataclass, field

from supervisor.core.events import Call, Outcome, Step
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.fields import Row, as_arguments, as_id, as_text, content_text
from supervisor.transcripts.steps import make_step


@dataclass(slots=True)
class Thread:
    id: str
    instance: str = ""
    """The copy of the plugin that serves it."""
    is_new: bool = False
    """It was created in this launch, not resumed."""
    is_child: bool = False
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
