"""Gemini CLI's chat: one JSON document in older versions, JSON Lines in newer ones."""

from collections.abc import Iterator
from dataclasses import replace

from supervisor.core.events import Event, Outcome, Usage
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import Row, as_count, as_id, as_row, as_rows, as_text, as_time, content_text
from supervisor.transcripts.reply import Reply

_OUTCOMES = {"success": Outcome.OK, "error": Outcome.ERROR, "cancelled": Outcome.REFUSED}
_UNSETTLED_MESSAGES = 20


def is_chat(row: Row) -> bool:
    return "projectHash" in row or row.get("type") == "gemini"


def events(rows: Iterator[Row]) -> Iterator[Event]:
    reply = Reply()
    for message in _settled_messages(rows):
        at = as_time(message.get("timestamp"))
        if message.get("type") == "user":
            yield from reply.prompt(content_text(message.get("content")), at)
        elif message.get("type") == "gemini":
            yield from _model_message(reply, message, at)
    yield from reply.close()


def _settled_messages(rows: Iterator[Row]) -> Iterator[Row]:
    """A message is logged again under its id each time it changes, so each waits a while for its last form."""
    waiting: dict[str, Row] = {}
    settled: Recent[str, None] = Recent(10_000)
    for number, message in enumerate(message for row in rows for message in _messages(row)):
        id = as_id(message.get("id")) or f"#{number}"
        if id not in settled:
            waiting[id] = message
        if len(waiting) > _UNSETTLED_MESSAGES:
            oldest = next(iter(waiting))
            settled[oldest] = None
            yield waiting.pop(oldest)
    yield from waiting.values()


def _messages(row: Row) -> list[Row]:
    return [row] if "type" in row else as_rows(as_row(row.get("$set", row)).get("messages"))


def _model_message(reply: Reply, message: Row, at: float) -> Iterator[Event]:
    if reply.has_calls:
        yield from reply.close()
    yield from reply.say(content_text(message.get("content")), at)
    if usage := usage_in(message):
        yield replace(usage, at=at)
    for call in as_rows(message.get("toolCalls")):
        id = as_id(call.get("id"))
        yield from reply.call(id, as_text(call.get("name")), as_row(call.get("args")), at)
        if result := result_of(call):
            reply.answer(id, *result, as_time(call.get("timestamp")))


def usage_in(message: Row) -> Usage | None:
    if not (tokens := as_row(message.get("tokens"))):
        return None
    new_input = max(as_count(tokens.get("input")) - as_count(tokens.get("cached")), 0)
    output = as_count(tokens.get("output")) + as_count(tokens.get("thoughts"))
    return Usage(as_id(message.get("id")), new_input + output)


def result_of(call: Row) -> tuple[str, Outcome] | None:
    """The output and outcome of a logged call, or None while it has not ended."""
    outcome = _OUTCOMES.get(as_text(call.get("status")))
    return (_output(call), outcome) if outcome else None


def _output(call: Row) -> str:
    responses = [as_row(as_row(part.get("functionResponse")).get("response")) for part in as_rows(call.get("result"))]
    return "\n".join(content_text(response.get("output") or response.get("error")) for response in responses)
