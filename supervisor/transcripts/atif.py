"""The Agent Trajectory Interchange Format, to which Harbor converts the logs of many agents."""

from collections.abc import Iterator

from supervisor.core.events import MAIN, Event, Outcome, Usage
from supervisor.transcripts.fields import (
    Row,
    as_arguments,
    as_count,
    as_id,
    as_row,
    as_rows,
    as_text,
    as_time,
    content_text,
)
from supervisor.transcripts.prompts import task_statement
from supervisor.transcripts.reply import Reply

_ERROR_MARK = "[error] tool reported failure"
_SCREEN_TITLES = ("New Terminal Output:\n", "Current Terminal Screen:\n")


def is_trajectory(row: Row) -> bool:
    return as_text(row.get("schema_version")).startswith("ATIF")


def events(document: Row) -> Iterator[Event]:
    main, subagent = Reply(MAIN), Reply("subagent")
    for number, entry in enumerate(as_rows(document.get("steps"))):
        reply = subagent if as_row(entry.get("extra")).get("is_sidechain") else main
        at = as_time(entry.get("timestamp"))
        if entry.get("is_copied_context"):
            continue
        if entry.get("source") == "user":
            yield from reply.prompt(task_statement(content_text(entry.get("message"))), at)
        elif entry.get("source") == "agent":
            yield from _agent_entry(reply, entry, at)
            if metrics := as_row(entry.get("metrics")):
                yield Usage(str(number), _tokens(metrics), at=at, actor=reply.actor)
    yield from subagent.close()
    yield from main.close()


def _agent_entry(reply: Reply, entry: Row, at: float) -> Iterator[Event]:
    calls, message = _as_typed(entry), content_text(entry.get("message"))
    if not (calls and message.startswith("Executed ")):
        yield from reply.say(message, at)
    for call in calls:
        id, arguments = as_id(call.get("tool_call_id")), as_arguments(call.get("arguments"))
        yield from reply.call(id, as_text(call.get("function_name")), arguments, at)
    if calls:
        _answer(reply, entry, calls)
        yield from reply.close()


def _as_typed(entry: Row) -> list[Row]:
    """Terminus gives one screen, with no id, for a whole batch of keystrokes: the last call stands for them all."""
    calls = as_rows(entry.get("tool_calls"))
    results = as_rows(as_row(entry.get("observation")).get("results"))
    typed = [as_text(as_row(call.get("arguments")).get("keystrokes")) for call in calls]
    if not any(typed[:-1]) or any(result.get("source_call_id") for result in results):
        return calls
    batch = "\n".join(keys.rstrip("\n") for keys in typed if keys)
    is_typing = "keystrokes" in as_row(calls[-1].get("arguments"))
    return [*calls[:-1], {**calls[-1], "arguments": {"keystrokes": batch}}] if is_typing else calls


def _answer(reply: Reply, entry: Row, calls: list[Row]) -> None:
    results = as_rows(as_row(entry.get("observation")).get("results"))
    ids = [as_id(call.get("tool_call_id")) for call in calls]
    for result in results:
        extra = as_row(result.get("extra")) or as_row(entry.get("extra"))
        reply.answer(as_id(result.get("source_call_id")) or ids[-1], *_result(result, extra))


def _result(result: Row, extra: Row) -> tuple[str, Outcome]:
    text = content_text(result.get("content"))
    flag = extra.get("tool_result_is_error", True if text.endswith(_ERROR_MARK) else None)
    outcome = Outcome.UNKNOWN if flag is None else Outcome.ERROR if flag else Outcome.OK
    if original := as_row(as_row(extra.get("tool_result_metadata")).get("raw_tool_result")):
        return content_text(original.get("content")), outcome
    for title in _SCREEN_TITLES:
        text = text.removeprefix(title)
    return text.removesuffix(_ERROR_MARK).partition("\n\n[metadata] {")[0], outcome


def _tokens(metrics: Row) -> int:
    new_input = max(as_count(metrics.get("prompt_tokens")) - as_count(metrics.get("cached_tokens")), 0)
    return new_input + as_count(metrics.get("completion_tokens"))
