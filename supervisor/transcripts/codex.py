"""Codex's rollout, and the stream that `codex exec --json` prints."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from supervisor.core.events import CallKind, Compaction, Event, Interrupt, Outcome
from supervisor.core.patterns import pattern
from supervisor.transcripts.builder import MOST_CALLS, TurnBuilder
from supervisor.transcripts.codex_usage import CALL_TYPES, CodexUsageReader, usage_of
from supervisor.transcripts.fields import (
    Row,
    as_arguments,
    as_id,
    as_number,
    as_row,
    as_rows,
    as_text,
    as_time,
    content_text,
    embedded_object,
    shell_words,
)
from supervisor.transcripts.formats import Dialect, Format, Unwrapped, Wrapper
from supervisor.transcripts.steps import exit_failed

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context")
RESULT_TYPES = ("function_call_output", "custom_tool_call_output")
# In code mode these run a script, and the log has an item for each call that the script made.
_SCRIPT_TOOLS = ("exec", "wait")
ITEM_TYPES = ("CommandExecution", "FileChange")
_ITEM_OUTCOMES = {"completed": Outcome.OK, "failed": Outcome.ERROR, "declined": Outcome.REFUSED}

# A result has no error flag, but Codex's own errors begin so: "apply_patch verification failed: ..."
_OWN_ERROR = pattern(r"\w{1,40} (?:verification )?failed[: ]|failed (?:to|in) |unsupported |execution error|error: ")
# "Chunk ID: 72800a\nWall time: 0.2 seconds\nProcess exited with code 3\nOutput:\n"
_CODEX_HEADER = pattern(
    r"(?:Command: (?s:.{0,20000}?)\n(?=Chunk ID))?"
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token count|Total output lines|Script)\b.{0,80}\n){1,6}"
    r"Output:(?:\n|\Z)"
)
# "Wall time: 0.2 seconds"
_CODEX_SECONDS = pattern(r"Wall time:? (\d{1,9}(?:\.\d{1,9})?)")
# "Process running with session ID 4411", "Script running with cell ID 3"
_CODEX_RUNNING = pattern(r"(?m)^(?:Process|Script) running with (?:session|cell) ID (\w{1,40})")


class LoggedResult(NamedTuple):
    id: str
    output: str
    outcome: Outcome
    seconds: float = 0.0

    @property
    def is_failed_script(self) -> bool:
        return self.output.startswith("Script failed")


def logged_call(item: Row) -> tuple[str, str, Row]:
    """The id, tool and arguments of one of the model's own calls."""
    arguments = as_arguments(item.get("arguments") or item.get("input") or item.get("action"))
    return as_id(item.get("call_id")), as_text(item.get("name")) or "shell", arguments


def logged_result(item: Row) -> LoggedResult:
    """What the model was given for one of its calls. It is an error only if Codex could not carry the call out."""
    output = item.get("output")
    text = content_text(as_row(output).get("content", output))
    failed = as_row(output).get("success") is False or _OWN_ERROR.match(text)
    return LoggedResult(as_id(item.get("call_id")), text, Outcome.ERROR if failed else Outcome.UNKNOWN)


def item_result(item: Row) -> LoggedResult:
    """How a command or a patch ended."""
    outcome = _ITEM_OUTCOMES.get(as_text(item.get("status")), Outcome.UNKNOWN)
    output = as_text(item.get("aggregated_output")) or as_text(item.get("stdout")) + as_text(item.get("stderr"))
    return LoggedResult(as_id(item.get("id")), output, outcome, as_number(as_row(item.get("duration")).get("secs")))


def prompts_in(message: Row) -> list[str]:
    """The texts of a message in the user's role."""
    blocks = as_rows(message.get("content")) if message.get("role") == "user" else []
    texts = (as_text(block.get("text")) for block in blocks)
    return [text for text in texts if not text.startswith(("<image", "</image", "<turn_aborted>"))]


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
        self._reply = TurnBuilder()
        self._usage = CodexUsageReader()
        self._script: str | None = None
        self._script_items: list[Row] = []

    def read(self, row: Row) -> list[Event]:
        kind, payload, at = row.get("type"), as_row(row.get("payload")), as_time(row.get("timestamp"))
        events: list[Event] = list(self._usage.read(kind, payload, at))
        if kind == "event_msg":
            events += self._notice(payload, at)
        elif kind == "compacted":
            events += self._reply.interject(Compaction(at=at))
        else:
            events += self._item(payload if kind == "response_item" else row, at)
        return events

    def finish(self) -> list[Event]:
        return list(self._reply.close())

    def _notice(self, notice: Row, at: float) -> Iterator[Event]:
        kind = notice.get("type")
        if kind == "turn_aborted":
            yield from self._reply.interject(Interrupt(at=at))
        elif kind == "task_complete":
            yield from self._reply.close()
        elif kind == "item_completed" and self._script is not None and len(self._script_items) < MOST_CALLS:
            item = as_row(notice.get("item"))
            if item.get("type") in ITEM_TYPES:
                self._script_items.append(item)

    def _item(self, item: Row, at: float) -> Iterator[Event]:
        kind = item.get("type")
        if kind in CALL_TYPES:
            yield from self._call(item, at)
        elif kind in RESULT_TYPES:
            yield from self._result(item, at)
        elif kind == "message" and item.get("role") == "assistant":
            yield from self._reply.resume()
            yield from self._reply.say(content_text(item.get("content")), at)
        elif kind == "message":
            for text in prompts_in(item):
                yield from self._reply.prompt(text, at)

    def _call(self, item: Row, at: float) -> Iterator[Event]:
        id, tool, arguments = logged_call(item)
        if tool in _SCRIPT_TOOLS:
            self._script = id
        yield from self._reply.resume()
        yield from self._reply.call(id, tool, arguments, at)

    def _result(self, item: Row, at: float) -> Iterator[Event]:
        result = logged_result(item)
        if result.id == self._script:
            yield from self._end_script(result.id, result.is_failed_script, at)
        self._reply.answer(result.id, result.output, result.outcome, at)

    def _end_script(self, id: str, failed: bool, at: float) -> Iterator[Event]:
        """The calls that a script made take its place, unless it has a failure of its own to show."""
        items, self._script_items, self._script = self._script_items, [], None
        is_replaced = bool(items) and (not failed or any(item.get("status") != "completed" for item in items))
        if is_replaced:
            self._reply.withdraw(id)
        for position, item in enumerate(items):
            result = item_result(item)
            yield from self._reply.call(result.id, *_item_call(item), at, continues=position > 0 or not is_replaced)
            self._reply.answer(result.id, result.output, result.outcome, at, result.seconds)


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


def is_stream(row: Row) -> bool:
    if row.get("type") == "thread.started":
        return "thread_id" in row
    return row.get("type") in ("item.started", "item.completed") and "item" in row


def stream_events(rows: Iterator[Row]) -> Iterator[Event]:
    """The stream has items, not replies. Items that start together are taken for one reply."""
    reply = TurnBuilder()
    running: set[str] = set()
    for number, row in enumerate(rows):
        kind = row.get("type")
        item = as_row(row.get("item"))
        id = as_id(item.get("id"))
        if kind == "turn.completed":
            yield replace(usage_of(str(number), "", as_row(row.get("usage"))), is_sum=True)
            yield from reply.close()
        elif item.get("type") == "agent_message" and kind == "item.completed":
            yield from reply.resume()
            yield from reply.say(as_text(item.get("text")))
        elif item.get("type") == "todo_list" and kind != "item.completed":
            yield from reply.resume()
            yield from reply.call(id, "update_plan", {"plan": list(map(_plan_step, as_rows(item.get("items"))))})
            reply.answer(id, "", Outcome.OK)
        elif kind == "item.started":
            running.add(id)
            yield from reply.resume()
        elif kind == "item.completed" and (call := _streamed_call(item, number)):
            if id not in running:
                yield from reply.resume()
            running.discard(id)
            yield from reply.call(id, *call)
            reply.answer(id, *_streamed_result(item))
    yield from reply.close()


def _plan_step(item: Row) -> Row:
    return {"step": item.get("text"), "status": "completed" if item.get("completed") else "pending"}


def _streamed_call(item: Row, number: int) -> tuple[str, Row] | None:
    match item.get("type"):
        case "command_execution":
            return "exec_command", {"command": _without_shell(as_text(item.get("command")))}
        case "file_change":
            # The stream leaves out what changed. The row's number keeps two edits from reading as the same one.
            paths = (as_text(change.get("path")) for change in as_rows(item.get("changes")))
            files = "".join(f"*** Update File: {path}\n@@\n+change {number}\n" for path in paths)
            return "apply_patch", {"input": f"*** Begin Patch\n{files}*** End Patch\n"}
        case "mcp_tool_call":
            tool = f"mcp__{as_text(item.get('server'))}__{as_text(item.get('tool'))}"
            return tool, as_arguments(item.get("arguments"))
        case "collab_tool_call":
            return as_text(item.get("tool")), {"message": item.get("prompt"), "ids": item.get("receiver_thread_ids")}
        case "web_search":
            return "web_search", {"query": item.get("query")}
    return None


def _without_shell(command: str) -> str:
    """`make test`, from `/bin/bash -lc 'make test'`."""
    words = shell_words(command)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc", "-Command") else command


def _streamed_result(item: Row) -> tuple[str, Outcome]:
    output = as_text(item.get("aggregated_output"))
    output = output or as_text(as_row(item.get("error")).get("message"))
    output = output or content_text(as_row(item.get("result")).get("content"))
    if item.get("exit_code") and item.get("status") != "declined":
        return output, Outcome.ERROR
    return output, _ITEM_OUTCOMES.get(as_text(item.get("status")), Outcome.UNKNOWN)


def _codex_header(output: str) -> Unwrapped | None:
    if not (match := _CODEX_HEADER.match(output)):
        return None
    seconds = _CODEX_SECONDS.search(match[0])
    failed = output.startswith("Script failed") or exit_failed(match[0])
    body = output[match.end() :].lstrip("\n").removeprefix("Script error:\n")
    running = _CODEX_RUNNING.search(match[0])
    return Unwrapped(body, failed, float(seconds[1]) if seconds else 0.0, running[1] if running else "")


def _json_envelope(output: str) -> Unwrapped | None:
    """Codex and mini-swe-agent may give the output and the exit status as one JSON object."""
    envelope = embedded_object(output) if '"output' in output[:300] else {}
    status = as_row(envelope.get("metadata")) or envelope
    code = status.get("exit_code", status.get("returncode"))
    if not isinstance(code, int) and "chunk_id" not in envelope:
        return None
    parts = (as_text(envelope.get(key)) for key in ("output", "output_head", "output_tail"))
    if code is None:
        return Unwrapped("\n".join(filter(None, parts)), running=str(envelope.get("session_id", "")))
    return Unwrapped("\n".join(filter(None, parts)), code != 0)


FORMATS = (
    Format("codex", is_rollout, events),
    Format("codex-stream", is_stream, stream_events),
)
DIALECT = Dialect(
    tools={
        CallKind.SHELL: "shell execcommand shellcommand localshell container.exec writestdin",
        CallKind.READ: "viewimage",
        CallKind.SEARCH: "listdir grepfiles",
        CallKind.EDIT: "applypatch",
        CallKind.WAIT: "wait waitagent",
        CallKind.SPAWN: "spawnagent",
        CallKind.PLAN: "updateplan",
    },
    todo_lists={"updateplan": "plan"},
    wrappers=(Wrapper(_codex_header), Wrapper(_json_envelope, passed=False)),
    sent_back=(
        "<hook_prompt",
        "<goal_context>",
        '<codex_internal_context source="goal"',
        "Continue working toward the active thread goal",
    ),
    notifications=("<subagent_notification>",),
    noise=(
        "<user_shell_command>",
        "<environment_context>",
        "<user_instructions>",
        "<permissions",
        "<skill>",
        "<codex_internal_context",
        "<recommended_plugins>",
        "# AGENTS.md instructions",
    ),
    refusals=(
        r"(?:exec command |patch )?rejected by user",
        r"(?:Wall time: .{0,40}\n)?aborted(?: by user|\Z)",
    ),
    denials=(r"(?:Command|Tool call) blocked by PreToolUse hook",),
)
