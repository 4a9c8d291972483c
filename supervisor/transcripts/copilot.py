"""GitHub Copilot CLI's session events."""

from collections.abc import Iterator

from supervisor.core.events import (
    MAIN,
    CallKind,
    Compaction,
    Event,
    Interrupt,
    MachinePrompt,
    Outcome,
    SubagentEnd,
    SubagentStart,
    Usage,
)
from supervisor.core.patterns import pattern
from supervisor.transcripts.builder import TurnBuilder
from supervisor.transcripts.fields import Row, as_arguments, as_count, as_id, as_row, as_text, as_time, content_text
from supervisor.transcripts.formats import Dialect, Format
from supervisor.transcripts.steps import bounded

_OWN_ROWS = ("session.start", "user.message", "assistant.message", "tool.execution_start", "tool.execution_complete")
# "<exited with exit code 1>" or "<shellId: 3 completed with exit code 0>"
_EXIT_TRAILER = pattern(r"<(?:exited|shellId: \S{1,80} completed) with exit code (-?\d{1,10})>\s{0,9}\Z")


def is_session(row: Row) -> bool:
    return row.get("type") in _OWN_ROWS and "data" in row


def events(rows: Iterator[Row]) -> Iterator[Event]:
    replies = {MAIN: TurnBuilder()}
    for row in rows:
        data = as_row(row.get("data"))
        actor = as_text(row.get("agentId") or data.get("parentToolCallId"))
        at = as_time(row.get("timestamp"))
        if actor not in replies and (is_session(row) or row.get("type") == "subagent.started"):
            replies[actor] = TurnBuilder(actor)
            yield SubagentStart(as_text(data.get("agentName")) or "subagent", at=at, actor=actor)
        if actor not in replies:
            continue
        yield from _row_events(replies[actor], row, data, at)
        if actor != MAIN and row.get("type") in ("subagent.completed", "subagent.failed"):
            yield from replies.pop(actor).close()
            yield SubagentEnd(at=at, actor=actor)
    for reply in reversed(replies.values()):
        yield from reply.close()


def _row_events(reply: TurnBuilder, row: Row, data: Row, at: float) -> Iterator[Event]:
    text = content_text(data.get("content"))
    call_id = as_id(data.get("toolCallId"))
    match row.get("type"):
        case "user.message" if data.get("source", "user") != "user":
            yield from reply.interject(MachinePrompt(bounded(text), at=at))
        case "user.message":
            yield from reply.prompt(text, at)
        case "assistant.message":
            if reply.has_calls:
                yield from reply.close()
            yield from reply.say(text, at)
            if tokens := as_count(data.get("outputTokens")):
                yield Usage(as_id(row.get("id")), tokens, at=at, actor=reply.actor)
        case "tool.execution_start":
            yield from reply.call(call_id, as_text(data.get("toolName")), as_arguments(data.get("arguments")), at)
        case "tool.execution_complete":
            reply.answer(call_id, *_result(data), at)
        case "abort":
            yield from reply.interject(Interrupt(at=at))
        case "session.compaction_complete":
            yield from reply.interject(Compaction(at=at))


def _result(data: Row) -> tuple[str, Outcome]:
    """A command that ran is a success, whatever its exit status."""
    if not data.get("success"):
        error = as_row(data.get("error"))
        was_refused = error.get("code") in ("denied", "rejected")
        return as_text(error.get("message")), Outcome.REFUSED if was_refused else Outcome.ERROR
    output = content_text(as_row(data.get("result")).get("content"))
    if trailer := _EXIT_TRAILER.search(output):
        return output[: trailer.start()], Outcome.ERROR if int(trailer[1]) else Outcome.OK
    return output, Outcome.OK


FORMATS = (Format("copilot-cli", is_session, events),)
DIALECT = Dialect(
    tools={
        CallKind.READ: "view",
        CallKind.SEARCH: "rg",
        CallKind.WRITE: "create",
        CallKind.WAIT: "readbash readpowershell readagent",
        CallKind.PLAN: "reportintent",
    },
)
