"""opencode, V1 and V2: a session's export, its rows in the database, and the stream of `opencode run --format json`."""

from collections.abc import Iterator
from dataclasses import replace

from supervisor.core.events import CallKind, Compaction, Event, Interrupt, Outcome, Usage, UsageKind
from supervisor.transcripts.builder import TurnBuilder
from supervisor.transcripts.fields import Row, as_count, as_id, as_number, as_row, as_rows, as_text, content_text
from supervisor.transcripts.formats import Dialect, Format, whole_runs

_STREAM_ROWS = ("step_start", "step_finish", "tool_use", "text", "reasoning", "error")


def is_export(row: Row) -> bool:
    return "messages" in row and "projectID" in as_row(row.get("info"))


def is_stream(row: Row) -> bool:
    return "sessionID" in row and row.get("type") in _STREAM_ROWS


def export_events(export: Row) -> Iterator[Event]:
    return message_events(iter(as_rows(export.get("messages"))))


def message_events(messages: Iterator[Row]) -> Iterator[Event]:
    """A V1 message is `info` and `parts`. A V2 message is flat, and has its parts as `content`."""
    reply = TurnBuilder()
    for message in messages:
        info = as_row(message.get("info")) or message
        parts = as_rows(message.get("parts") or message.get("content"))
        kind = info.get("role") or info.get("type")
        at = _seconds(as_row(info.get("time")).get("created"))
        if kind == "compaction" or any(part.get("type") == "compaction" for part in parts):
            yield from compaction_usage(info, at)
            yield from reply.interject(Compaction(at=at))
        elif kind == "user":
            typed = [part for part in parts if not part.get("synthetic")]
            yield from reply.prompt(as_text(message.get("text")) or content_text(typed), at)
        elif kind == "assistant" and info.get("summary") is not True:
            yield from _assistant_events(reply, info, parts, at)
        elif kind == "assistant":
            yield from compaction_usage(info, at)
        if _was_interrupted(info):
            yield from reply.interject(Interrupt(at=at))
    yield from reply.close()


def stream_events(rows: Iterator[Row]) -> Iterator[Event]:
    reply = TurnBuilder()
    for row in rows:
        part = as_row(row.get("part"))
        at = _seconds(row.get("timestamp"))
        yield from _part_events(reply, part, at)
        if part.get("tokens"):
            yield usage(part.get("id"), "", part, at)
    yield from reply.close()


def usage(message_id: object, model: str, counts: Row, at: float = 0.0) -> Usage:
    """`counts` has the tokens, and opencode's own cost, which is 0 where it knows no price."""
    tokens = as_row(counts.get("tokens"))
    new_input, cache = as_count(tokens.get("input")), as_row(tokens.get("cache"))
    output = as_count(tokens.get("output")) + as_count(tokens.get("reasoning"))
    written = as_count(cache.get("write"))
    return Usage(
        as_id(message_id),
        new_input + output + written,
        model,
        input_tokens=new_input,
        output_tokens=output,
        cache_read_tokens=as_count(cache.get("read")),
        cache_write_tokens=written,
        cost_usd=max(as_number(counts.get("cost")), 0.0) or None,
        origin=f"{at} {new_input} {output}" if at else "",  # A fork gives the messages that it copies new ids.
        at=at,
    )


def compaction_usage(message: Row, at: float = 0.0) -> Iterator[Usage]:
    if message.get("tokens"):
        yield replace(usage(message.get("id"), model_in(message), message, at), kind=UsageKind.SIDE)


def model_in(message: Row) -> str:
    """ "provider/model". V1 has the two in the message itself, and V2 in its `model`."""
    model = as_row(message.get("model"))
    name = as_text(message.get("modelID") or model.get("modelID") or model.get("id"))
    provider = as_text(message.get("providerID") or model.get("providerID"))
    return f"{provider}/{name}" if provider and name else name


def _assistant_events(reply: TurnBuilder, info: Row, parts: list[Row], at: float) -> Iterator[Event]:
    yield from reply.close()
    for part in parts:
        yield from _part_events(reply, part, at)
    if info.get("tokens"):
        yield usage(info.get("id"), model_in(info), info, at)


def _was_interrupted(info: Row) -> bool:
    return info.get("outcome") == "interrupted" or as_row(info.get("error")).get("name") == "MessageAbortedError"


def _part_events(reply: TurnBuilder, part: Row, at: float) -> Iterator[Event]:
    kind = part.get("type")
    if kind == "step-start" and reply.has_calls:
        yield from reply.close()
    elif kind == "text" and not part.get("synthetic"):
        yield from reply.say(as_text(part.get("text")), at)
    elif kind == "tool":
        yield from _tool_events(reply, part, at)


def _tool_events(reply: TurnBuilder, part: Row, at: float) -> Iterator[Event]:
    state = as_row(part.get("state"))
    times = as_row(state.get("time") or part.get("time"))
    started = _seconds(times.get("start") or times.get("ran")) or at
    ended = _seconds(times.get("end") or times.get("completed")) or at
    id = as_id(part.get("callID") or part.get("id"))
    yield from reply.call(id, as_text(part.get("tool") or part.get("name")), as_row(state.get("input")), started)
    if state.get("status") == "error":
        error = state.get("error")
        reply.answer(id, as_text(as_row(error).get("message", error)), Outcome.ERROR, ended)
    elif state.get("status") == "completed":
        metadata = as_row(state.get("metadata"))
        # V2's stream nests the tool's own metadata.
        exit_status = as_row(metadata.get("metadata", metadata)).get("exit")
        output = content_text(state.get("output", state.get("content")))
        reply.answer(id, output, Outcome.ERROR if exit_status else Outcome.OK, ended)


def _seconds(milliseconds: object) -> float:
    return as_number(milliseconds) / 1000


FORMATS = (
    whole_runs("opencode", is_export, export_events),
    Format("opencode-stream", is_stream, stream_events),
)
DIALECT = Dialect(
    tools={
        CallKind.SEARCH: "list codesearch",
        CallKind.EDIT: "patch",
        CallKind.SPAWN: "subagent",
    },
    trailers=(r"Exited with code -?\d",),
    no_output=("(no output)",),
    refusals=(
        r"(?:Error: )?The user (?:rejected permission|dismissed)",
        r"Tool execution aborted",
    ),
    denials=(r"(?:Error: )?The user has specified a rule",),
)
