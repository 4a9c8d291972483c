"""SWE-agent's trajectory. Its own tools are written as shell commands, and it records no exit status."""

from collections.abc import Iterator

from supervisor.core.events import Event, Outcome
from supervisor.core.patterns import pattern
from supervisor.transcripts.fields import (
    Row,
    as_arguments,
    as_count,
    as_number,
    as_rows,
    as_text,
    content_text,
    shell_words,
)
from supervisor.transcripts.prompts import task_statement
from supervisor.transcripts.reply import Reply

_WINDOW_TOOLS = ("open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert")
_SEARCH_TOOLS = ("search_dir", "search_file", "find_file")

# How its own tools say no: "No replacement was performed, old_str `x` did not appear verbatim"
_TOOL_ERROR = pattern(
    r"\s{0,9}(?:No replacement was performed|Your proposed edit has introduced|Your edit was not applied|Invalid `"
    r"|Parameter `|The path |File already exists|(?:File|Directory) \S{1,999} not found|No file open"
    r"|[Uu]sage: |Error|ERROR|Traceback)"
)


def is_trajectory(row: Row) -> bool:
    return any("action" in entry and "observation" in entry for entry in as_rows(row.get("trajectory"))[:5])


def events(document: Row) -> Iterator[Event]:
    reply = Reply()
    yield from reply.prompt(_task(document))
    for number, entry in enumerate(as_rows(document.get("trajectory")), 1):
        yield from reply.say(as_text(entry.get("thought")))
        if action := as_text(entry.get("action")).strip():
            tool, arguments = _call(action, as_text(as_arguments(entry.get("state")).get("open_file")))
            output = content_text(entry.get("observation"))
            yield from reply.call(str(number), tool, arguments)
            reply.answer(str(number), output, _outcome(tool, output), seconds=as_number(entry.get("execution_time")))
        yield from reply.close()


def _task(document: Row) -> str:
    prompts = (each for each in as_rows(document.get("history")) if each.get("role") == "user")
    return next((task_statement(content_text(each.get("content"))) for each in prompts if not each.get("is_demo")), "")


def _outcome(tool: str, output: str) -> Outcome:
    if tool == "bash":
        return Outcome.UNKNOWN
    return Outcome.ERROR if _TOOL_ERROR.match(output) else Outcome.OK


def _call(action: str, open_file: str) -> tuple[str, Row]:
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
