"""Makes steps out of Codex's tool hooks and its rollout, and tells when a reply has had them all.

No hook carries an exit code, marks the end of a reply, or follows a failed patch or a command that is never polled.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from supervisor.core.events import Call, CallKind, Outcome, Step
from supervisor.core.recent import Recent
from supervisor.transcripts.calls import make_call
from supervisor.transcripts.fields import Row, as_arguments, as_id, as_number, as_row, as_text, content_text
from supervisor.transcripts.steps import make_step

REMEMBERED_CALLS = 256
OUTCOMES = {"completed": Outcome.OK, "failed": Outcome.ERROR, "declined": Outcome.REFUSED}

SCRIPTED_CALL = re.compile(r"\btools\.(?!write_stdin)\w{1,120}\(")
"""A call in a script of code mode that has hooks of its own: 'tools.exec_command('."""

FAILURE = re.compile(r"Script failed|\w{1,40} (?:verification )?failed[: ]|failed (?:to|in) |unsupported ")
"""How a result begins when Codex itself could not carry the call out: "apply_patch verification failed: ..."."""

Entry = tuple[Step, Row]


@dataclass(frozen=True, slots=True)
class _Request:
    call: Call
    arguments: Row


def call_in(payload: Row) -> Call:
    tool, arguments = as_text(payload.get("tool_name")), as_arguments(payload.get("tool_input"))
    return make_call(as_id(payload.get("tool_use_id")), tool, arguments)


class Replies:
    """One actor's."""

    def __init__(self) -> None:
        self._unfinished: Recent[str, _Request] = Recent(REMEMBERED_CALLS)
        self._items: Recent[str, Step] = Recent(REMEMBERED_CALLS)
        self._reported: Recent[str, None] = Recent(REMEMBERED_CALLS)
        self._open: Recent[str, _Request] = Recent(REMEMBERED_CALLS)
        """The model's own calls that have no result yet; in code mode, its scripts."""
        self._in_flight: list[str] = []
        self._yet_to_come = 0
        self._heard_of_calls = False

    @property
    def is_complete(self) -> bool:
        """Every call that the reply was seen to hold has finished. With no rollout, each call stands alone."""
        return self.is_over or (not self._in_flight and self._yet_to_come <= 0)

    @property
    def is_over(self) -> bool:
        """The model has been given every result."""
        return not self._open

    def requested(self, payload: Row) -> Call:
        call = call_in(payload)
        self._unfinished[call.id] = _Request(call, as_arguments(payload.get("tool_input")))
        self._in_flight = [*self._in_flight[-REMEMBERED_CALLS:], call.id]
        self._yet_to_come -= 1
        self._heard_of_calls = True
        return call

    def refused(self, call: Call) -> None:
        self._settle(call.id)

    def awaits_item(self, payload: Row) -> bool:
        call = call_in(payload)
        return call.kind is CallKind.SHELL and call.id not in self._items and call.id not in self._reported

    def finished(self, payload: Row) -> Iterator[Entry]:
        call, response = call_in(payload), payload.get("tool_response")
        if call.id in self._reported:
            return
        item = self._items.get(call.id)
        outcome = item.outcome if item else Outcome.ERROR if as_row(response).get("isError") else Outcome.UNKNOWN
        # A command that was polled gives the hook only the last part of its output.
        output = item.output if item and item.output else content_text(as_row(response).get("content", response))
        self._settle(call.id)
        yield make_step(call, output, outcome, item.seconds if item else 0.0), as_arguments(payload.get("tool_input"))

    # From the rollout.

    def called(self, item: Row) -> None:
        if not self._open:
            self._in_flight, self._yet_to_come, self._heard_of_calls = [], 0, False
        call_id, tool = as_id(item.get("call_id")), as_text(item.get("name"))
        arguments = as_arguments(item.get("arguments") or item.get("input"))
        self._open[call_id] = _Request(make_call(call_id, tool, arguments), arguments)
        is_script = tool == "exec"
        self._yet_to_come += len(SCRIPTED_CALL.findall(as_text(item.get("input")))) if is_script else 1
        # The hook can overtake the row.
        self._yet_to_come -= call_id in self._unfinished

    def item_completed(self, item: Row) -> None:
        item_id = as_id(item.get("id"))
        outcome = OUTCOMES.get(as_text(item.get("status")), Outcome.UNKNOWN)
        output = as_text(item.get("aggregated_output")) or as_text(item.get("stdout")) + as_text(item.get("stderr"))
        call = request.call if (request := self._unfinished.get(item_id)) else make_call(item_id, "Bash", {})
        seconds = as_number(as_row(item.get("duration")).get("secs"))
        self._items[item_id] = make_step(call, output, outcome, seconds)

    def went_unhooked(self, item: Row) -> bool:
        """Whether the model's command or patch ran with no PreToolUse before it."""
        item_id = as_id(item.get("id"))
        is_known = item_id in self._unfinished or item_id in self._reported
        return not is_known and not self.is_over and item.get("source") != "user_shell"

    def answered(self, item: Row) -> Iterator[Entry]:
        """The steps that no hook reported, now that the model has this result."""
        own, output = self._open.pop(as_id(item.get("call_id")), None), item.get("output")
        text = content_text(as_row(output).get("content", output))
        unreported = [call_id for call_id in self._unfinished if call_id in self._items] if self.is_over else []
        for call_id in unreported:
            yield self._items[call_id], self._unfinished[call_id].arguments
            self._settle(call_id)
        if own and FAILURE.match(text) and (culprit := self._culprit(own)):
            self._settle(culprit.call.id)
            yield make_step(culprit.call, text, Outcome.ERROR), culprit.arguments

    def abandon(self) -> list[str]:
        """The turn is over. Gives the calls that were still in flight."""
        in_flight, self._in_flight = self._in_flight, []
        self._open.clear()
        return in_flight

    def _culprit(self, own: _Request) -> _Request | None:
        """A script fails in the last call that it made, or before it made any."""
        if own.call.id in self._unfinished or not self._heard_of_calls:
            return own
        return self._unfinished.get(self._in_flight[-1]) if self._in_flight else None

    def _settle(self, call_id: str) -> None:
        self._unfinished.pop(call_id, None)
        self._items.pop(call_id, None)
        self._reported[call_id] = None
        if call_id in self._in_flight:
            self._in_flight.remove(call_id)
