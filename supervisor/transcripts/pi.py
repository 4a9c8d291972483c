"""Pi's session file."""

from collections.abc import Iterator

from supervisor.core.events import CallKind, Compaction, Event, Interrupt, Outcome, Usage
from supervisor.core.patterns import pattern
from supervisor.transcripts.builder import TurnBuilder
from supervisor.transcripts.fields import (
    Row,
    as_count,
    as_id,
    as_number,
    as_row,
    as_rows,
    as_text,
    as_time,
    content_text,
)
from supervisor.transcripts.formats import Dialect, Format

# "\n\nCommand exited with code 1"
_EXIT_TRAILER = pattern(r"\n{0,2}Command exited with code -?\d{1,10}\Z")
_TOKEN_FIELDS = ("input", "output", "cacheRead", "cacheWrite")


def is_session(row: Row) -> bool:
    if row.get("type") == "session":
        return "cwd" in row and "id" in row
    return row.get("type") == "message" and "parentId" in row and "role" in as_row(row.get("message"))


def events(rows: Iterator[Row]) -> Iterator[Event]:
    reply = TurnBuilder()
    for row in rows:
        at = as_time(row.get("timestamp"))
        if row.get("type") == "compaction":
            yield from reply.interject(Compaction(at=at))
        elif row.get("type") == "message":
            yield from _message_events(reply, as_id(row.get("id")), as_row(row.get("message")), at)
    yield from reply.close()


def _message_events(reply: TurnBuilder, id: str, message: Row, at: float) -> Iterator[Event]:
    role = message.get("role")
    text = content_text(message.get("content"))
    if role == "user":
        yield from reply.prompt(text, at)
    elif role == "toolResult" and message.get("isError"):
        reply.answer(as_id(message.get("toolCallId")), _EXIT_TRAILER.sub("", text), Outcome.ERROR, at)
    elif role == "toolResult":
        reply.answer(as_id(message.get("toolCallId")), text, Outcome.OK, at)
    elif role == "assistant":
        yield from reply.close()
        yield from reply.say(text, at)
        for block in as_rows(message.get("content")):
            if block.get("type") == "toolCall":
                arguments = as_row(block.get("arguments"))
                yield from reply.call(as_id(block.get("id")), as_text(block.get("name")), arguments, at)
        if usage := as_row(message.get("usage")):
            new_input, output, read, written = (as_count(usage.get(key)) for key in _TOKEN_FIELDS)
            model = as_text(message.get("model"))
            cost = max(as_number(as_row(usage.get("cost")).get("total")), 0.0) or None
            yield Usage(id, new_input + output + written, model, new_input, output, read, written, cost_usd=cost, at=at)
        if message.get("stopReason") == "aborted":
            yield from reply.interject(Interrupt(at=at))


FORMATS = (Format("pi", is_session, events),)
DIALECT = Dialect(
    tools={
        CallKind.SEARCH: "find",
    },
)
