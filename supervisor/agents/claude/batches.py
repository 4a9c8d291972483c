"""Makes turns out of Claude Code's tool hooks.

A batch lists every call and its result, but no outcome. That comes from which other hooks fired for the call.
"""

from collections.abc import Iterator, Sequence

from supervisor.agents.hooks.server import Payload
from supervisor.core.events import Call, Event, Outcome, Step
from supervisor.core.recent import Recent
from supervisor.transcripts.answers import reply_in
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.fields import as_arguments, as_count, as_id, as_row, as_text, content_text
from supervisor.transcripts.steps import make_step
from supervisor.transcripts.todo import task_update

REMEMBERED_CALLS = 2000


def call_in(payload: Payload) -> Call:
    arguments = as_arguments(payload.get("tool_input"))
    return make_call(as_id(payload.get("tool_use_id")), as_text(payload.get("tool_name")), arguments)


def as_batch_entry(payload: Payload) -> Payload:
    """For versions with no batch hook: one call's own result, in the batch's shape."""
    response = as_row(payload.get("tool_response"))
    streams = "\n".join(filter(None, (as_text(response.get(name)) for name in ("stdout", "stderr"))))
    text = as_text(payload.get("error")) or streams or as_text(as_row(response.get("file")).get("content"))
    return {**payload, "tool_response": text}


def follow_ups(entries: Sequence[Payload], steps: Sequence[Step], actor: str) -> Iterator[Event]:
    """What the steps did to the to-do list, and what the user answered inside them."""
    for entry, step in zip(entries, steps, strict=True):
        yield from filter(None, (task_update(step, as_arguments(entry.get("tool_input")), actor=actor), reply_in(step)))


class Batches:
    def __init__(self) -> None:
        self._outcomes: Recent[str, tuple[Outcome, float]] = Recent(REMEMBERED_CALLS)
        self._judged: Recent[str, None] = Recent(REMEMBERED_CALLS)

    def requested(self, call: Call) -> None:
        """Until a hook says that it ran, someone refused it."""
        self._outcomes[call.id] = Outcome.REFUSED, 0.0

    def finished(self, payload: Payload, outcome: Outcome) -> None:
        outcome = Outcome.REFUSED if payload.get("is_interrupt") else outcome
        seconds = as_count(payload.get("duration_ms")) / 1000
        self._outcomes[as_id(payload.get("tool_use_id"))] = outcome, seconds

    def is_new(self, entry: Payload) -> bool:
        """Anthropic's ids are unique, so a repeat is a duplicate. Other models behind a proxy reuse theirs."""
        call_id = as_id(entry.get("tool_use_id"))
        is_duplicate = call_id.startswith("toolu_") and call_id in self._judged
        self._judged[call_id] = None
        return not is_duplicate

    def step(self, entry: Payload) -> Step:
        call, output = call_in(entry), content_text(entry.get("tool_response"))
        outcome, seconds = self._outcomes.get(call.id) or (Outcome.UNKNOWN, 0.0)
        # A failed edit, an unknown tool and invalid input fire no hook of their own.
        if output.startswith("<tool_use_error>"):
            outcome = Outcome.ERROR
        return make_step(call, output, outcome, seconds)
