"""Gemini CLI's chat, as one JSON document or as JSON Lines, and the stream of `--output-format stream-json`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, groupby

from supervisor.core.events import CallKind, Event, Outcome, Usage
from supervisor.core.recent import Recent
from supervisor.transcripts.builder import TurnBuilder
from supervisor.transcripts.fields import Row, as_count, as_id, as_row, as_rows, as_text, as_time, content_text
from supervisor.transcripts.formats import Dialect, Format
from supervisor.transcripts.usage import WEB_FETCHES, WEB_SEARCHES, make_usage, unlogged_request

_TOOLS_THAT_ASK_A_MODEL = {"google_web_search": WEB_SEARCHES, "web_fetch": WEB_FETCHES}
_OUTCOMES = {"success": Outcome.OK, "error": Outcome.ERROR, "cancelled": Outcome.REFUSED}
_UNSETTLED_MESSAGES = 20
_STAND_INS = (
    "[The previous response was interrupted before it completed.]",
    "Binary content received. Proceeding with analysis.",
)
"""Gemini CLI logs these in the model's role, so that the roles keep taking turns."""


def is_chat(row: Row) -> bool:
    return "projectHash" in row or row.get("type") == "gemini"


def events(rows: Iterator[Row]) -> Iterator[Event]:
    reply = TurnBuilder()
    for message in _settled_messages(rows):
        at = as_time(message.get("timestamp"))
        if message.get("type") == "user":
            yield from reply.prompt(content_text(message.get("content")), at)
        elif message.get("type") == "gemini":
            yield from _model_message(reply, message, at)
    yield from reply.close()


def _settled_messages(rows: Iterator[Row]) -> Iterator[Row]:
    """A message is logged again under its id each time it changes, so it is given only once later ones have come."""
    waiting: dict[str, Row] = {}
    settled: Recent[str, None] = Recent(10_000)
    numbers = count()
    for row in rows:
        for message in messages_in(row):
            id = as_id(message.get("id")) or f"#{next(numbers)}"
            if id not in settled:
                waiting[id] = message
            if len(waiting) > _UNSETTLED_MESSAGES:
                oldest = next(iter(waiting))
                settled[oldest] = None
                yield waiting.pop(oldest)
    yield from waiting.values()


def messages_in(row: Row) -> list[Row]:
    return [row] if "type" in row else as_rows(as_row(row.get("$set", row)).get("messages"))


def words_in(message: Row) -> str:
    """What the model itself said in one of its messages."""
    text = content_text(message.get("content"))
    return "" if text.strip() in _STAND_INS else text


def _model_message(reply: TurnBuilder, message: Row, at: float) -> Iterator[Event]:
    if reply.has_calls:
        yield from reply.close()
    yield from reply.say(words_in(message), at)
    for usage in usage_in(message):
        yield replace(usage, at=at)
    for call in as_rows(message.get("toolCalls")):
        id = as_id(call.get("id"))
        yield from reply.call(id, as_text(call.get("name")), as_row(call.get("args")), at)
        if result := result_of(call):
            reply.answer(id, *result, as_time(call.get("timestamp")))


def usage_in(message: Row) -> Iterator[Usage]:
    """Gives the reply's own usage, and then that of the tools which ask a model."""
    id = as_id(message.get("id"))
    if tokens := as_row(message.get("tokens")):
        prompt, cached = as_count(tokens.get("input")), as_count(tokens.get("cached"))
        output = as_count(tokens.get("output")) + as_count(tokens.get("thoughts"))
        yield make_usage(id, as_text(message.get("model")), prompt, cached, output)
    for number, call in enumerate(as_rows(message.get("toolCalls"))):
        if call.get("status") == "success" and (what := _TOOLS_THAT_ASK_A_MODEL.get(as_text(call.get("name")))):
            yield unlogged_request(what, f"{id}/{number}")


def result_of(call: Row) -> tuple[str, Outcome] | None:
    """The output and outcome of a logged call, or None while it has not ended."""
    outcome = _OUTCOMES.get(as_text(call.get("status")))
    return (_output(call), outcome) if outcome else None


def _output(call: Row) -> str:
    responses = [as_row(as_row(part.get("functionResponse")).get("response")) for part in as_rows(call.get("result"))]
    return "\n".join(content_text(response.get("output") or response.get("error")) for response in responses)


def is_stream(row: Row) -> bool:
    if row.get("type") == "init":
        return "session_id" in row
    return _is_prose(row) or (row.get("type") in ("tool_use", "tool_result") and "tool_id" in row)


def stream_events(rows: Iterator[Row]) -> Iterator[Event]:
    reply = TurnBuilder()
    for is_prose, group in groupby(rows, _is_prose):
        if is_prose:
            pieces = list(group)
            text = "".join(as_text(piece.get("content")) for piece in pieces)
            yield from reply.resume()
            yield from reply.say(text, as_time(pieces[0].get("timestamp")))
        else:
            for row in group:
                yield from _stream_row(reply, row)
    yield from reply.close()


def _is_prose(row: Row) -> bool:
    """The model's words come in pieces."""
    return row.get("type") == "message" and row.get("role") == "assistant" and "delta" in row


def _stream_row(reply: TurnBuilder, row: Row) -> Iterator[Event]:
    id = as_id(row.get("tool_id"))
    at = as_time(row.get("timestamp"))
    match row.get("type"):
        case "message" if row.get("role") == "user":
            yield from reply.prompt(content_text(row.get("content")), at)
        case "tool_use":
            yield from reply.resume()
            yield from reply.call(id, as_text(row.get("tool_name")), as_row(row.get("parameters")), at)
        case "tool_result" if row.get("status") == "success":
            # The stream calls a failed command a success, and leaves its exit status out.
            reply.answer(id, as_text(row.get("output")), Outcome.UNKNOWN, at)
        case "tool_result":
            error = as_text(as_row(row.get("error")).get("message"))
            reply.answer(id, error or as_text(row.get("output")), Outcome.ERROR, at)
        case "result":
            yield from _run_usage(as_row(row.get("stats")), at)


def _run_usage(stats: Row, at: float) -> Iterator[Usage]:
    """Later versions give the counts for each model too."""
    for model, value in (as_row(stats.get("models")) or {"": stats}).items():
        prompt, cached, output = (
            as_count(as_row(value).get(key)) for key in ("input_tokens", "cached", "output_tokens")
        )
        yield replace(make_usage(f"{at} {model}", model, prompt, cached, output, at), is_sum=True)


FORMATS = (
    Format("gemini-cli", is_chat, events),
    Format("gemini-stream", is_stream, stream_events),
)
DIALECT = Dialect(
    tools={
        CallKind.SHELL: "runshellcommand",
        CallKind.READ: "readfile readmanyfiles",
        CallKind.SEARCH: "listdirectory grepsearch searchfilecontent googlewebsearch",
        CallKind.EDIT: "replace",
        CallKind.WRITE: "writefile",
        CallKind.WAIT: "readbackgroundoutput",
        CallKind.SPAWN: "invokeagent delegatetoagent",
        CallKind.PLAN: "writetodos",
    },
    todo_lists={"writetodos": "todos"},
    tags={"untrusted_context": None},
    trailers=("(?:Process Group PGID|Background PIDs|Exit Code|Signal): ", r"(?:Error|Stderr): \((?:none|empty)\)$"),
    no_output=("(empty)",),
    notifications=("System: Potential loop detected", "System: Please continue"),
    noise=("<session_context>",),
    refusals=(
        r"Tool execution cancelled",
        r"Agent execution stopped",
        r"\[Operation Cancelled\]",
        r"(?:Command was cancelled by user|User cancelled)",
    ),
    denials=(r"Tool execution (?:blocked|denied)",),
)
