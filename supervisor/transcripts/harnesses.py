"""The trajectories of benchmark harnesses.

ATIF is what Harbor converts the logs of many agents to. SWE-agent writes its own tools as shell commands and records
no exit status. mini-swe-agent is a chat in which a fenced command is the call, and the next message its result.
OpenHands logs events, of version 0 or of the version 1 SDK, alone or as the history of an evaluation.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from supervisor.core.events import MAIN, CallKind, Compaction, Event, MachinePrompt, NewConversation, Outcome, Usage
from supervisor.core.patterns import pattern
from supervisor.transcripts import chat
from supervisor.transcripts.builder import TurnBuilder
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
    element_text,
    shell_words,
    without_element,
)
from supervisor.transcripts.formats import Dialect, Format, Unwrapped, Wrapper, whole_runs
from supervisor.transcripts.steps import bounded
from supervisor.transcripts.usage import make_usage

_ERROR_MARK = "[error] tool reported failure"
_SCREEN_TITLES = ("New Terminal Output:\n", "Current Terminal Screen:\n")

_WINDOW_TOOLS = ("open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert")
_SEARCH_TOOLS = ("search_dir", "search_file", "find_file")

# How its own tools say no: "No replacement was performed, old_str `x` did not appear verbatim"
_TOOL_ERROR = pattern(
    r"\s{0,9}(?:No replacement was performed|Your proposed edit has introduced|Your edit was not applied|Invalid `"
    r"|Parameter `|The path |File already exists|(?:File|Directory) \S{1,999} not found|No file open"
    r"|[Uu]sage: |Error|ERROR|Traceback)"
)

# "```bash\n" or "<mswea_bash_command>"
_COMMAND_START = pattern(r"```(?:bash|mswea_bash_command)[ \t\r]{0,80}\n|<mswea_bash_command>")
# "<returncode>1</returncode>"
_MINI_EXIT = pattern(r"<returncode>(-?\d{1,10})</returncode>\n?")
# "<output_head>" on a line of its own
_MINI_TAG = pattern(r"</?output(?:_head|_tail)?>\n?")

_SDK_KINDS = ("SystemPromptEvent", "MessageEvent", "ActionEvent", "ObservationEvent")
_NOT_CALLS = ("system", "recall", "change_agent_state", "null")
_NOT_RESULTS = (None, "null", "recall", "agent_state_changed")
_OWN_ARGUMENTS = ("kind", "impl_source", "confirmation_state", "translated_ipython_code", "start", "end")
_EDITOR_ERRORS = ("ERROR", "[Your proposed edit has introduced")


def task_statement(prompt: str) -> str:
    """The task itself, out of the standing instructions that a benchmark harness puts round it."""
    task = element_text(prompt, "pr_description") or element_text(prompt, "issue_description")
    task = task or prompt.partition("\nISSUE:\n")[2].partition("\nINSTRUCTIONS:\n")[0]
    task = task or prompt.partition("\nTask Description:\n")[2].partition("\nCurrent terminal state:")[0]
    return task.removeprefix("Consider the following PR description:").strip() or prompt


def _is_atif(row: Row) -> bool:
    return as_text(row.get("schema_version")).startswith("ATIF")


def _atif_events(document: Row) -> Iterator[Event]:
    main, subagent = TurnBuilder(MAIN), TurnBuilder("subagent")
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
                model = as_text(entry.get("model_name") or as_row(document.get("agent")).get("model_name"))
                yield replace(_atif_usage(str(number), model, metrics), at=at, actor=reply.actor)
    yield from subagent.close()
    yield from main.close()


def _agent_entry(reply: TurnBuilder, entry: Row, at: float) -> Iterator[Event]:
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


def _answer(reply: TurnBuilder, entry: Row, calls: list[Row]) -> None:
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


def _atif_usage(message_id: str, model: str, metrics: Row) -> Usage:
    prompt, cached = as_count(metrics.get("prompt_tokens")), as_count(metrics.get("cached_tokens"))
    written = as_count(as_row(metrics.get("extra")).get("cache_creation_input_tokens"))
    return make_usage(message_id, model, prompt, cached, as_count(metrics.get("completion_tokens")), written=written)


def _is_swe(row: Row) -> bool:
    return any("action" in entry and "observation" in entry for entry in as_rows(row.get("trajectory"))[:5])


def _swe_events(document: Row) -> Iterator[Event]:
    reply = TurnBuilder()
    yield from reply.prompt(_task(document))
    for number, entry in enumerate(as_rows(document.get("trajectory")), 1):
        yield from reply.say(as_text(entry.get("thought")))
        if action := as_text(entry.get("action")).strip():
            tool, arguments = _swe_call(action, as_text(as_arguments(entry.get("state")).get("open_file")))
            output = content_text(entry.get("observation"))
            yield from reply.call(str(number), tool, arguments)
            reply.answer(
                str(number), output, _swe_outcome(tool, output), seconds=as_number(entry.get("execution_time"))
            )
        yield from reply.close()


def _task(document: Row) -> str:
    prompts = (each for each in as_rows(document.get("history")) if each.get("role") == "user")
    return next((task_statement(content_text(each.get("content"))) for each in prompts if not each.get("is_demo")), "")


def _swe_outcome(tool: str, output: str) -> Outcome:
    if tool == "bash":
        return Outcome.UNKNOWN
    return Outcome.ERROR if _TOOL_ERROR.match(output) else Outcome.OK


def _swe_call(action: str, open_file: str) -> tuple[str, Row]:
    tool, *rest = action.split(maxsplit=1)
    operands = "".join(rest)
    if tool == "str_replace_editor":
        return tool, _editor_arguments(operands)
    if tool in _SEARCH_TOOLS:
        return tool, {"pattern": operands}
    if tool in _WINDOW_TOOLS:
        return tool, _window_arguments(tool, operands, open_file)
    if tool == "submit" or tool.startswith("exit_"):
        return tool, {}
    return "bash", {"command": action}


def _window_arguments(tool: str, operands: str, open_file: str) -> Row:
    if tool not in ("open", "create"):
        return {"path": open_file, "input": operands}
    path, line, *_ = [*shell_words(operands), "", ""]
    return {"path": path, "input": line}


def _editor_arguments(operands: str) -> Row:
    """From `str_replace app.py --old_str a --new_str b`, or `view app.py --view_range 1 50`."""
    words = shell_words(operands)
    if len(words) < 2:
        return {**dict(zip(("command", "path"), operands.split(maxsplit=2), strict=False)), "input": operands}
    arguments: dict[str, object] = {"command": words[0], "path": words[1]}
    for position, word in enumerate(words[:-1]):
        if word == "--view_range":
            arguments["view_range"] = [as_count(bound) for bound in words[position + 1 : position + 3]]
        elif word in ("--old_str", "--new_str", "--file_text", "--insert_line"):
            arguments[word[2:]] = words[position + 1]
    return arguments


def _is_mini(row: Row) -> bool:
    if as_text(row.get("trajectory_format")).startswith("mini-swe") or "mini_version" in as_row(row.get("info")):
        return True
    return any(map(is_result, as_rows(row.get("messages"))[:10]))


def is_result(message: Row) -> bool:
    return chat.role(message) == "user" and content_text(message.get("content")).startswith("<returncode>")


def _mini_events(document: Row) -> Iterator[Event]:
    return _mini_chat_events(as_rows(document.get("messages")))


def _mini_chat_events(messages: Iterable[Row]) -> Iterator[Event]:
    reply, has_task = TurnBuilder(), False
    for number, message in enumerate(messages):
        text, at = content_text(message.get("content")), as_time(message.get("timestamp"))
        if chat.role(message) == "user":
            yield from _after_reply(reply, text, at) if has_task else reply.prompt(task_statement(text), at)
            has_task = True
        elif chat.role(message) == "assistant" and not message.get("tool_calls"):
            yield from _fenced_reply(reply, text, at)
        else:
            yield from chat.message_events(reply, message)
        response = as_row(as_row(message.get("extra")).get("response"))
        if usage := as_row(response.get("usage")):
            yield _mini_usage(str(number), as_text(response.get("model")), usage, at)
    yield from reply.close()


def _fenced_reply(reply: TurnBuilder, text: str, at: float) -> Iterator[Event]:
    prose, commands = _split(text)
    yield from reply.close()
    yield from reply.say(prose, at)
    # With any other number of commands the harness runs nothing.
    if len(commands) == 1:
        yield from reply.call("", "bash", {"command": commands[0]}, at)


def _after_reply(reply: TurnBuilder, text: str, at: float) -> Iterator[Event]:
    if reply.awaits_result:
        timed_out = text.startswith("The last command") and "timed out" in text
        reply.answer("", text, Outcome.ERROR if timed_out else Outcome.UNKNOWN, at)
    elif text.strip():
        yield from reply.interject(MachinePrompt(bounded(text), at=at))


def _split(text: str) -> tuple[str, list[str]]:
    """A reply's prose and its commands."""
    prose, commands, position = [], [], 0
    while start := _COMMAND_START.search(text, position):
        closing = "\n```" if start[0].startswith("`") else "</mswea_bash_command>"
        if (end := text.find(closing, start.end())) < 0:
            break
        prose.append(text[position : start.start()])
        commands.append(text[start.end() : end])
        position = end + len(closing)
    return "".join([*prose, text[position:]]).removeprefix("THOUGHT:"), commands


def _mini_usage(message_id: str, model: str, usage: Row, at: float) -> Usage:
    details = as_row(usage.get("input_tokens_details") or usage.get("prompt_tokens_details"))
    total = as_count(usage.get("total_tokens"))
    output = min(as_count(usage.get("completion_tokens") or usage.get("output_tokens")), total)
    cached = as_count(details.get("cached_tokens"))
    written = as_count(usage.get("cache_creation_input_tokens"))
    return make_usage(message_id, model, total - output, cached, output, at, written)


def _mini_tags(output: str) -> Unwrapped | None:
    if not (match := _MINI_EXIT.match(output)):
        return None
    body = without_element(without_element(output[match.end() :], "warning"), "elided_chars")
    return Unwrapped(_MINI_TAG.sub("", body), int(match[1]) != 0)


def _is_openhands(row: Row) -> bool:
    return any(map(_is_event, _history(row) or [row]))


def _openhands_events(rows: Iterator[Row]) -> Iterator[Event]:
    reader = _OpenHandsReader()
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


class _OpenHandsReader:
    def __init__(self) -> None:
        self.reply = TurnBuilder()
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
            self.reply.answer(
                id, content_text(entry.get("content")), _openhands_outcome(entry, as_row(entry.get("extras"))), at
            )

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
                id, content_text(result.get("content", result.get("output"))), _openhands_outcome(result, result), at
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


def _openhands_outcome(result: Row, details: Row) -> Outcome:
    if result.get("observation") == "error" or result.get("is_error"):
        return Outcome.ERROR
    if result.get("observation") == "user_rejected":
        return Outcome.REFUSED
    code = details.get("exit_code", as_row(details.get("metadata")).get("exit_code"))
    if code is None:
        return Outcome.ERROR if content_text(result.get("content")).startswith(_EDITOR_ERRORS) else Outcome.UNKNOWN
    # -1 stands for a command that is still running.
    return Outcome.OK if code == 0 else Outcome.ERROR if as_number(code) > 0 else Outcome.UNKNOWN


def _chat_events(rows: Iterator[Row]) -> Iterator[Event]:
    """Early versions of mini-swe-agent saved only the list of messages."""
    head = list(islice(rows, 10))
    read = _mini_chat_events if any(map(is_result, head)) else chat.events
    yield from read(chain(head, rows))


FORMATS = (
    whole_runs("atif", _is_atif, _atif_events),
    whole_runs("mini-swe-agent", _is_mini, _mini_events),
    whole_runs("swe-agent", _is_swe, _swe_events),
    Format("openhands", _is_openhands, _openhands_events),
    Format("chat", chat.is_chat, _chat_events),
)
DIALECT = Dialect(
    tools={
        CallKind.SHELL: "terminal run executebash bashcommand runipython executeipythoncell",
        CallKind.READ: "open goto scrollup scrolldown",
        CallKind.SEARCH: "searchdir searchfile findfile browse",
        CallKind.EDIT: "insert undoedit",
        CallKind.SPAWN: "delegate",
        CallKind.PLAN: "tasktracker tasktracking think",
    },
    todo_lists={"tasktracker": "task_list", "tasktracking": "task_list"},
    wrappers=(Wrapper(_mini_tags, shell_only=True, passed=False),),
    trailers=(
        r"\[(?:The command completed with|Command finished with|Current working directory:|Python interpreter:) ",
    ),
    no_output=("Your command ran successfully and did not produce any output.",),
    sent_back=("Please continue working on the task",),
)
