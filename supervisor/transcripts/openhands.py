"""OpenHands' events, of version 0 and of the version 1 SDK, alone or as the history of an evaluation."""

from collections.abc import Iterator

from supervisor.core.events import Compaction, Event, NewConversation, Outcome
from supervisor.transcripts.fields import Row, as_id, as_number, as_row, as_rows, as_text, as_time, content_text
from supervisor.transcripts.prompts import task_statement
from supervisor.transcripts.reply import Reply

_SDK_KINDS = ("SystemPromptEvent", "MessageEvent", "ActionEvent", "ObservationEvent")
_NOT_CALLS = ("system", "recall", "change_agent_state", "null")
_NOT_RESULTS = (None, "null", "recall", "agent_state_changed")
_OWN_ARGUMENTS = ("kind", "impl_source", "confirmation_state", "translated_ipython_code", "start", "end")
_EDITOR_ERRORS = ("ERROR", "[Your proposed edit has introduced")


def is_log(row: Row) -> bool:
    return any(map(_is_event, _history(row) or [row]))


def events(rows: Iterator[Row]) -> Iterator[Event]:
    reader = _Reader()
    for number, row in enumerate(rows):
        history = _history(row)
        if history and number:
            yield from reader.reply.interject(NewConversation())
        for entry in history or [row]:
            yield from reader.read(entry)
    yield from reader.reply.close()


def _is_event(row: Row) -> bool:
    return row.get("kind") in _SDK_KINDS or ("source" in row and "action" in row and "args" in row)


def _history(row: Row) -> list[Row]:
    """Early versions list [action, observation] pairs."""
    entries = row.get("history") or row.get("trajectory")
    if not isinstance(entries, list):
        return []
    return [each for entry in entries for each in as_rows(entry if isinstance(entry, list) else [entry])]


class _Reader:
    def __init__(self) -> None:
        self.reply = Reply()
        self._last_call = ""
        self._response = ""

    def read(self, entry: Row) -> Iterator[Event]:
        at, action = as_time(entry.get("timestamp")), entry.get("action")
        if "kind" in entry:
            yield from self._sdk_event(entry, at)
        elif action == "message":
            yield from self._message(entry, as_row(entry.get("args")), at)
        elif action == "condensation":
            yield from self.reply.interject(Compaction(at=at))
        elif action and action not in _NOT_CALLS and entry.get("source") == "agent":
            response = as_row(as_row(entry.get("tool_call_metadata")).get("model_response")).get("id")
            yield from self._begin(as_text(response), as_row(entry.get("args")).get("thought"), at)
            yield from self._call(as_id(entry.get("id")), as_text(action), as_row(entry.get("args")), at)
        elif entry.get("observation") not in _NOT_RESULTS:
            id = as_id(entry.get("cause")) or self._last_call
            self.reply.answer(id, content_text(entry.get("content")), _outcome(entry, as_row(entry.get("extras"))), at)

    def _sdk_event(self, entry: Row, at: float) -> Iterator[Event]:
        kind, id = entry["kind"], as_id(entry.get("tool_call_id"))
        if kind == "MessageEvent":
            yield from self._message(entry, as_row(entry.get("llm_message")), at)
        elif kind == "ActionEvent":
            yield from self._begin(as_text(entry.get("llm_response_id")), entry.get("thought"), at)
            yield from self._call(id, as_text(entry.get("tool_name")), as_row(entry.get("action")), at)
        elif kind == "ObservationEvent":
            result = as_row(entry.get("observation"))
            self.reply.answer(
                id, content_text(result.get("content", result.get("output"))), _outcome(result, result), at
            )
        elif kind == "AgentErrorEvent":
            self.reply.answer(id, as_text(entry.get("error")), Outcome.ERROR, at)
        elif kind == "UserRejectObservation":
            self.reply.answer(id, as_text(entry.get("rejection_reason")), Outcome.REFUSED, at)
        elif kind == "Condensation":
            yield from self.reply.interject(Compaction(at=at))

    def _message(self, entry: Row, message: Row, at: float) -> Iterator[Event]:
        if entry.get("source") == "user":
            yield from self.reply.prompt(task_statement(content_text(message.get("content"))), at)
        else:
            yield from self._begin("", message.get("content"), at)

    def _begin(self, response: str, thought: object, at: float) -> Iterator[Event]:
        if self.reply.has_calls and (not response or response != self._response):
            yield from self.reply.close()
        self._response = response
        yield from self.reply.say(content_text(thought), at)

    def _call(self, id: str, action: str, arguments: Row, at: float) -> Iterator[Event]:
        self._last_call = id
        kept = {key: value for key, value in arguments.items() if value and key not in _OWN_ARGUMENTS}
        tool = "str_replace_editor" if action == "edit" and "command" in kept else action
        yield from self.reply.call(id, tool, kept, at)


def _outcome(result: Row, details: Row) -> Outcome:
    if result.get("observation") == "error" or result.get("is_error"):
        return Outcome.ERROR
    if result.get("observation") == "user_rejected":
        return Outcome.REFUSED
    code = details.get("exit_code", as_row(details.get("metadata")).get("exit_code"))
    if code is None:
        return Outcome.ERROR if content_text(result.get("content")).startswith(_EDITOR_ERRORS) else Outcome.UNKNOWN
    # -1 stands for a command that is still running.
    return Outcome.OK if code == 0 else Outcome.ERROR if as_number(code) > 0 else Outcome.UNKNOWN
