"""Codex's rollout."""

from collections.abc import Iterator

from supervisor.core.events import Compaction, Event, Interrupt, Outcome, Usage
from supervisor.core.patterns import pattern
from supervisor.transcripts.fields import (
    Row,
    as_arguments,
    as_count,
    as_id,
    as_number,
    as_row,
    as_rows,
    as_text,
    as_time,
    content_text,
)
from supervisor.transcripts.reply import MOST_CALLS, Reply

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
# In code mode these run a script, and the log has an item for each call that the script made.
_SCRIPT_TOOLS = ("exec", "wait")
_ITEM_OUTCOMES = {"completed": Outcome.OK, "failed": Outcome.ERROR, "declined": Outcome.REFUSED}

# A result has no error flag, but Codex's own errors begin so: "apply_patch verification failed: ..."
_OWN_ERROR = pattern(r"\w{1,40} (?:verification )?failed[: ]|failed (?:to|in) |unsupported |execution error|error: ")


def is_rollout(row: Row) -> bool:
    if row.get("type") in _ENVELOPES:
        return "payload" in row
    # Early rollouts have no envelope.
    return row.get("record_type") == "state" or row.keys() >= {"id", "timestamp", "instructions"}


def events(rows: Iterator[Row]) -> Iterator[Event]:
    reader = CodexReader()
    for row in rows:
        yield from reader.read(row)
    yield from reader.finish()


class CodexReader:
    """Feed it rows in order. A turn comes out once the next reply or prompt shows that it is complete."""

    def __init__(self) -> None:
        self._reply = Reply()
        self._script: str | None = None
        self._script_items: list[Row] = []

    def read(self, row: Row) -> list[Event]:
        kind, payload, at = row.get("type"), as_row(row.get("payload")), as_time(row.get("timestamp"))
        if kind == "event_msg":
            return list(self._notice(payload, at))
        if kind == "compacted":
            return list(self._reply.interject(Compaction(at=at)))
        return list(self._item(payload if kind == "response_item" else row, at))

    def finish(self) -> list[Event]:
        return list(self._reply.close())

    def _notice(self, notice: Row, at: float) -> Iterator[Event]:
        kind = notice.get("type")
        if kind == "token_count" and (info := as_row(notice.get("info"))):
            yield _usage(info, at)
        elif kind == "turn_aborted":
            yield from self._reply.interject(Interrupt(at=at))
        elif kind == "task_complete":
            yield from self._reply.close()
        elif kind == "item_completed" and self._script is not None and len(self._script_items) < MOST_CALLS:
            item = as_row(notice.get("item"))
            if item.get("type") in ("CommandExecution", "FileChange"):
                self._script_items.append(item)

    def _item(self, item: Row, at: float) -> Iterator[Event]:
        kind = item.get("type")
        if kind in _CALLS:
            yield from self._call(item, at)
        elif kind in _RESULTS:
            yield from self._result(item, at)
        elif kind == "message" and item.get("role") == "assistant":
            yield from self._reply.resume()
            yield from self._reply.say(content_text(item.get("content")), at)
        elif kind == "message" and item.get("role") == "user":
            for block in as_rows(item.get("content")):
                if not (text := as_text(block.get("text"))).startswith(("<image", "</image", "<turn_aborted>")):
                    yield from self._reply.prompt(text, at)

    def _call(self, item: Row, at: float) -> Iterator[Event]:
        id, tool = as_id(item.get("call_id")), as_text(item.get("name")) or "shell"
        if tool in _SCRIPT_TOOLS:
            self._script = id
        yield from self._reply.resume()
        arguments = as_arguments(item.get("arguments") or item.get("input") or item.get("action"))
        yield from self._reply.call(id, tool, arguments, at)

    def _result(self, item: Row, at: float) -> Iterator[Event]:
        id, output = as_id(item.get("call_id")), item.get("output")
        text = content_text(as_row(output).get("content", output))
        if id == self._script:
            yield from self._end_script(id, text.startswith("Script failed"), at)
        failed = as_row(output).get("success") is False or _OWN_ERROR.match(text)
        self._reply.answer(id, text, Outcome.ERROR if failed else Outcome.UNKNOWN, at)

    def _end_script(self, id: str, failed: bool, at: float) -> Iterator[Event]:
        """The calls that a script made take its place, unless it has a failure of its own to show."""
        items, self._script_items, self._script = self._script_items, [], None
        is_replaced = bool(items) and (not failed or any(item.get("status") != "completed" for item in items))
        if is_replaced:
            self._reply.withdraw(id)
        for position, item in enumerate(items):
            item_id = as_id(item.get("id"))
            yield from self._reply.call(item_id, *_item_call(item), at, continues=position > 0 or not is_replaced)
            outcome = _ITEM_OUTCOMES.get(as_text(item.get("status")), Outcome.UNKNOWN)
            output = as_text(item.get("aggregated_output")) or as_text(item.get("stdout")) + as_text(item.get("stderr"))
            self._reply.answer(item_id, output, outcome, at, as_number(as_row(item.get("duration")).get("secs")))


def _item_call(item: Row) -> tuple[str, Row]:
    if item["type"] == "CommandExecution":
        return "exec_command", {"command": item.get("command")}
    files = "".join(_file_patch(path, as_row(change)) for path, change in as_row(item.get("changes")).items())
    return "apply_patch", {"input": f"*** Begin Patch\n{files}*** End Patch\n"}


def _file_patch(path: str, change: Row) -> str:
    if change.get("type") == "delete":
        return f"*** Delete File: {path}\n"
    if change.get("type") == "add":
        return f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in as_text(change.get("content")).splitlines())
    return f"*** Update File: {path}\n{as_text(change.get('unified_diff')).rstrip()}\n"


def _usage(info: Row, at: float) -> Usage:
    """The count is logged again whenever rate limits change; the running total tells one reply from the next."""
    last = as_row(info.get("last_token_usage"))
    new_input = max(as_count(last.get("input_tokens")) - as_count(last.get("cached_input_tokens")), 0)
    total = as_count(as_row(info.get("total_token_usage")).get("total_tokens"))
    return Usage(str(total), new_input + as_count(last.get("output_tokens")), at=at)
