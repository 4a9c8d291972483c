"""A list of chat messages, with tool calls in OpenAI's or Anthropic's form if it has any."""

from collections.abc import Iterable, Iterator

from supervisor.core.events import Event, NewConversation, Outcome
from supervisor.transcripts.builder import TurnBuilder
from supervisor.transcripts.fields import Row, as_arguments, as_id, as_row, as_rows, as_text, as_time, content_text

_MODEL_ROLES = ("assistant", "model", "ai", "agent")
_USER_ROLES = ("user", "human")
_TOOL_ROLES = ("tool", "function")


def is_chat(row: Row) -> bool:
    return any(role(message) in (*_MODEL_ROLES, *_USER_ROLES, *_TOOL_ROLES) for message in _messages(row))


def events(rows: Iterable[Row]) -> Iterator[Event]:
    reply = TurnBuilder()
    for number, row in enumerate(rows):
        if number and "messages" in row:
            yield from reply.interject(NewConversation())
        for message in _messages(row):
            yield from message_events(reply, message)
    yield from reply.close()


def role(message: Row) -> str:
    return as_text(message.get("role")).lower()


def message_events(reply: TurnBuilder, message: Row) -> Iterator[Event]:
    at, content = as_time(message.get("timestamp")), message.get("content", message.get("parts", message.get("text")))
    if role(message) in _MODEL_ROLES:
        yield from reply.close()
        yield from reply.say(content_text(content), at)
        for id, tool, arguments in _calls(message):
            yield from reply.call(as_id(id), as_text(tool), as_arguments(arguments), at)
    elif role(message) in _TOOL_ROLES:
        reply.answer(as_id(message.get("tool_call_id")), content_text(content), _outcome(message), at)
    elif role(message) in _USER_ROLES:
        for block in as_rows(content):
            if block.get("type") == "tool_result":
                reply.answer(as_id(block.get("tool_use_id")), content_text(block.get("content")), _outcome(block), at)
        yield from reply.prompt(content_text(content), at)


def _messages(row: Row) -> list[Row]:
    return as_rows(row["messages"]) if "messages" in row else [row]


def _calls(message: Row) -> Iterator[tuple[object, object, object]]:
    for block in as_rows(message.get("content")):
        if block.get("type") == "tool_use":
            yield block.get("id"), block.get("name"), block.get("input")
    for call in as_rows(message.get("tool_calls") or [message.get("function_call")]):
        function = as_row(call.get("function", call))
        yield call.get("id"), function.get("name"), function.get("arguments", function.get("args"))


def _outcome(result: Row) -> Outcome:
    if "is_error" not in result:
        return Outcome.UNKNOWN
    return Outcome.ERROR if result["is_error"] else Outcome.OK
