"""What the rows of Codex's rollout say about tokens."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

from supervisor.core.events import Usage
from supervisor.transcripts.fields import Row, as_count, as_id, as_row, as_text, content_text
from supervisor.transcripts.usage import COMPACTIONS, make_usage, unlogged_request

CALL_TYPES = ("function_call", "custom_tool_call", "local_shell_call")
TIERS = {"priority": "fast", "fast": "fast", "flex": "flex"}


class CodexUsageReader:
    """Finds the usage in rows that come in order.

    Newer versions log a record as soon as a reply is whole. All log a count once its calls have ended too, and again
    whenever the rate limits change.
    """

    def __init__(self) -> None:
        self.model = ""
        self._tier = ""
        self._window: int | None = None
        self._thread = ""
        """The last to be named, which in a fork is the one whose history was copied."""
        self._last_output = ""
        self._has_calls = False
        self._searches = 0
        self._running_total: int | None = None
        self._recorded: Usage | None = None

    def read(self, kind: object, payload: Row, at: float) -> Iterator[Usage]:
        match payload.get("type") if kind in ("event_msg", "response_item") else kind:
            case "session_meta":
                self._thread = as_id(payload.get("id"))
            case "turn_context":
                self.model = as_text(payload.get("model"))
            case "task_started":
                self._window = as_count(payload.get("model_context_window")) or self._window
            case "thread_settings_applied":
                self._tier = TIERS.get(as_text(as_row(payload.get("thread_settings")).get("service_tier")), "")
            case "message" if payload.get("role") == "assistant":
                self._last_output = f"{zlib.crc32(content_text(payload.get('content')).encode()):x}"
            case call if call in CALL_TYPES:
                self._last_output, self._has_calls = as_id(payload.get("call_id")), True
            case "web_search_call":
                # Opening a page and finding in one have no fee.
                self._searches += as_row(payload.get("action")).get("type", "search") == "search"
            case "token_usage_record":
                self._recorded = self._reply(payload.get("response_id"), payload, as_row(payload.get("usage")), at)
                yield self._recorded
            case "token_count" if info := as_row(payload.get("info")):
                yield from self._count(info, at)
            # A compaction on the server leaves no message, and older versions log none of its tokens.
            case "compacted" if not payload.get("message") and not payload.get("compaction_response_id"):
                id = f"{self._thread} {self._last_output} {self._running_total} compaction"
                yield replace(unlogged_request(COMPACTIONS, id, at), origin=id)

    def _count(self, info: Row, at: float) -> Iterator[Usage]:
        total = as_count(as_row(info.get("total_token_usage")).get("total_tokens"))
        if total and total == self._running_total:
            return
        self._running_total = total
        id = f"{self._thread} {self._last_output} {total}"
        self._window = as_count(info.get("model_context_window")) or None
        recorded, self._recorded = self._recorded, None
        if recorded:  # It is given again, for a reader that began after it.
            yield replace(recorded, context_limit=self._window)
        else:
            yield self._reply(id, {}, as_row(info.get("last_token_usage")), at)

    def _reply(self, id: object, record: Row, counts: Row, at: float) -> Usage:
        """Its id is its origin too, since a fork gives the rows that it copies new times."""
        usage = usage_of(as_id(id), as_text(record.get("model")) or self.model, counts)
        searches, has_calls = self._searches, self._has_calls
        self._searches, self._has_calls = 0, False
        return replace(
            usage,
            web_searches=searches,
            tier=self._tier,
            context_limit=self._window,
            goes_on=has_calls,
            origin=usage.message_id,
            at=at,
        )


def usage_of(message_id: str, model: str, counts: Row) -> Usage:
    prompt, cached = as_count(counts.get("input_tokens")), as_count(counts.get("cached_input_tokens"))
    output, written = as_count(counts.get("output_tokens")), as_count(counts.get("cache_write_input_tokens"))
    return make_usage(message_id, model, prompt, cached, output, written=written)
