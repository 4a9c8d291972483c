"""What the rows of Claude Code's transcript say about tokens and dollars."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from supervisor.core.events import Usage, UsageKind
from supervisor.core.recent import Recent
from supervisor.transcripts.fields import Row, as_count, as_number, as_row, as_rows, as_text, content_text
from supervisor.transcripts.usage import COMPACTIONS, WEB_FETCHES, WEB_SEARCHES, unlogged_request

CHARACTERS_A_TOKEN = 4
STREAMED_OUTPUT = "replies whose output the stream does not count"
TOOLS_THAT_ASK_A_MODEL = {"WebSearch": WEB_SEARCHES, "WebFetch": WEB_FETCHES}
TOOLS_THAT_START_SUBAGENTS = ("Agent", "Task", "Workflow")


def own_total(row: Row) -> tuple[int, float] | None:
    """Reads when Claude Code's own count began, and its dollars so far. It logs them on leaving a conversation.

    The count has subagents and unlogged requests in it, and goes on through a resume or a fork.
    """
    if row.get("type") != "cost-state" or row.get("hasUnknownModelCost"):
        return None
    return as_count(row.get("startTime")), as_number(row.get("totalCostUSD"))


def subagent_logs_of(transcript: Path) -> list[Path]:
    return list((transcript.parent / transcript.stem / "subagents").rglob("agent-*.jsonl"))


class ClaudeUsageReader:
    """Finds the usage in rows that come in order. A request with no logged tokens gets the least that it can cost."""

    def __init__(self) -> None:
        self._model = self._main_model = ""
        self._last_reply: tuple[object, ...] = ()
        self._asking_calls: Recent[str, str] = Recent()
        self._total_covers_more = False
        """Claude Code's own total has replies in it that are in other logs: a subagent's, or a parent's."""
        self._totals: dict[int, float] = {}
        self._streamed_output: dict[str, int] = {}
        """The main agent's output tokens since the stream's last result, as they stood when each reply began."""

    def reply(self, row: Row, message: Row, at: float) -> Iterator[Usage]:
        """Each block of a message has a row of its own, which mostly repeats the usage."""
        counts = as_row(message.get("usage"))
        # Some providers give every message the same id.
        reply = message.get("id"), row.get("requestRef"), counts
        if not counts or (reply[0] and reply == self._last_reply):
            return
        self._last_reply = reply
        id = as_text(reply[0]) + as_text(reply[1]) if reply[0] else as_text(row.get("uuid"))
        model = as_text(message.get("model"))
        if model != "<synthetic>":
            self._model = model
        self._total_covers_more |= "forkedFrom" in row
        whole = _usage(id, model, counts, at)
        if row.get("parent_tool_use_id") and "session_id" in row:
            whole = replace(whole, missing=STREAMED_OUTPUT)
        elif "parent_tool_use_id" in row and "session_id" in row:
            self._streamed_output[id], self._main_model = whole.output_tokens, model
        iterations = as_rows(counts.get("iterations"))
        yield from _iterations(whole, iterations) if len(iterations) > 1 else (whole,)

    def end_of_run(self, result: Row) -> Iterator[Usage]:
        """A stream prints each reply before its output is counted. Only the result, if one comes, has the sum."""
        if not self._streamed_output:
            return
        id, streamed = f"{max(self._streamed_output)}/rest", sum(self._streamed_output.values())
        self._streamed_output.clear()
        if not result:
            yield unlogged_request(STREAMED_OUTPUT)
        elif (rest := as_count(as_row(result.get("usage")).get("output_tokens")) - streamed) > 0:
            yield Usage(id, rest, self._main_model, output_tokens=rest, kind=UsageKind.SIDE)

    def note_call(self, id: str, tool: str) -> None:
        self._total_covers_more |= tool in TOOLS_THAT_START_SUBAGENTS
        if tool in TOOLS_THAT_ASK_A_MODEL:
            self._asking_calls[id] = TOOLS_THAT_ASK_A_MODEL[tool]

    def result(self, id: str, row: Row, has_failed: bool, at: float) -> Iterator[Usage]:
        what = self._asking_calls.pop(id, None)
        if not what or has_failed:
            return
        # Older versions, and subagents, do not log how many searches a call made.
        searches = as_count(as_row(row.get("toolUseResult")).get("searchCount", what == WEB_SEARCHES))
        yield replace(unlogged_request(what, id, at), model=self._model, web_searches=searches)

    def compaction(self, row: Row, at: float) -> Usage:
        """The request read the whole context, at best from the cache."""
        self._total_covers_more |= not self._model  # A fork begins at its parent's last compaction.
        context = as_count(as_row(row.get("compactMetadata")).get("preTokens"))
        request = unlogged_request(COMPACTIONS, as_text(row.get("uuid")), at)
        return replace(request, model=self._model, cache_read_tokens=context) if self._model else request

    def summary(self, row: Row, at: float) -> Usage:
        """The compaction wrote at least this summary."""
        tokens = len(content_text(as_row(row.get("message")).get("content"))) // CHARACTERS_A_TOKEN
        return Usage(as_text(row.get("uuid")), 0, self._model, output_tokens=tokens, kind=UsageKind.SIDE, at=at)

    def total(self, row: Row) -> Iterator[Usage]:
        if (total := own_total(row)) and not self._total_covers_more:
            began, usd = total
            self._totals[began] = usd
            yield Usage("", 0, kind=UsageKind.TOTAL, cost_usd=sum(self._totals.values()), origin=str(began))


def _iterations(whole: Usage, iterations: list[Row]) -> Iterator[Usage]:
    """One reply took several requests. The message's own counts add some of them up, and leave the advisor's out."""
    *earlier, last = sorted(iterations, key=lambda counts: counts.get("type") == "message")
    for number, counts in enumerate(earlier):
        model = as_text(counts.get("model")) or whole.model
        usage = _usage(f"{whole.message_id}/{number}", model, counts, whole.at)
        yield replace(usage, kind=UsageKind.SIDE, tier=whole.tier if model == whole.model else "")
    usage = _usage(whole.message_id, whole.model, last, whole.at)
    yield replace(usage, web_searches=whole.web_searches, tier=whole.tier)


def _usage(message_id: str, model: str, counts: Row, at: float) -> Usage:
    new_input, output = as_count(counts.get("input_tokens")), as_count(counts.get("output_tokens"))
    written = as_count(counts.get("cache_creation_input_tokens"))
    written_for_an_hour = min(as_count(as_row(counts.get("cache_creation")).get("ephemeral_1h_input_tokens")), written)
    return Usage(
        message_id,
        new_input + written + output,
        model,
        input_tokens=new_input,
        output_tokens=output,
        cache_read_tokens=as_count(counts.get("cache_read_input_tokens")),
        cache_write_tokens=written - written_for_an_hour,
        cache_write_1h_tokens=written_for_an_hour,
        web_searches=as_count(as_row(counts.get("server_tool_use")).get("web_search_requests")),
        tier="fast" if counts.get("speed") == "fast" else "",
        at=at,
    )
