"""Knows which calls have begun and not ended, so that a wait for a person can say what it is for."""

from collections.abc import Sequence

from supervisor.core.events import Call, CallKind, CallRequest, Event, Interrupt, Stop, SubagentEnd, Turn
from supervisor.core.recent import Recent
from supervisor.core.verdicts import DenyCall, Verdict
from supervisor.transcripts.answers import QUESTION_TOOLS, questions_in

MOST_CALLS = 256


class OpenCalls:
    """Follows each call from its request to its end."""

    def __init__(self) -> None:
        self._requests: Recent[str, CallRequest] = Recent(MOST_CALLS)

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if isinstance(event, CallRequest) and not any(isinstance(verdict, DenyCall) for verdict in verdicts):
            self._requests[event.call.id] = event
        elif isinstance(event, Turn | Stop | Interrupt | SubagentEnd):
            for request in [request for request in self._requests.values() if request.actor == event.actor]:
                self.forget(request.call.id)

    def forget(self, call_id: str) -> None:
        self._requests.pop(call_id, None)

    def question(self) -> str:
        """Gives what the agent asks through its question tool."""
        calls = (request.call for request in self._requests.values() if request.call.tool in QUESTION_TOOLS)
        return " ".join(question for call in calls for question in questions_in(call))

    def awaiting_permission(self) -> str:
        """Names the call that a permission prompt is for. Of several open ones, it does not guess which."""
        calls = [request.call for request in self._requests.values()]
        # A call that starts a subagent stays open while the subagent asks for its own.
        names = [_name_of(call) for call in calls if call.kind is not CallKind.SPAWN]
        return f"one of {'; '.join(names)}" if len(names) > 1 else "".join(names)


def _name_of(call: Call) -> str:
    """Gives a command whole, since any part of it may be the reason to say no."""
    return call.script or f"{call.tool} {call.path or call.command}".strip()
