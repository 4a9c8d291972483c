"""Every agent's tool calls in the core's terms, and the changes that they make to its to-do list."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping

from supervisor.core.events import MAIN, Call, CallKind, Event, Outcome, Step, TaskItem, TaskState, TaskUpdate
from supervisor.core.patterns import pattern
from supervisor.transcripts.answers import reply_in
from supervisor.transcripts.fields import Row, as_arguments, as_count, as_id, as_rows, as_text, embedded_object
from supervisor.transcripts.formats import table, tool_kinds

# These take the real operation as their `command`.
_EDITORS = frozenset({"strreplaceeditor", "strreplacebasededittool", "fileeditor"})
# These type into a running program; typing nothing is waiting for it.
_KEYBOARDS = frozenset({"writestdin", "bashcommand"})

_SPELLINGS = {
    "command": ("cmd", "keystrokes", "chars"),
    "path": ("file_path", "filePath", "absolute_path", "notebook_path", "dir_path"),
    "old_string": ("oldString", "oldText", "old_str"),
    "new_string": ("newString", "newText", "new_str", "new_source"),
    "content": ("file_text", "contents"),
    "patch": ("patchText",),
}
_COMMON_NAMES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}

# They say why or how patiently, not what. An unknown tool keeps them: its `description` may be an issue's text.
_INCIDENTAL = frozenset(
    {"description", "instruction", "explanation", "justification", "thought", "summary", "security_risk"}
    | {"timeout", "timeout_ms", "yield_time_ms", "duration", "max_output_tokens", "prefix_rule", "initial_wait"}
)

# "*** Update File: src/app.py"
_PATCHED_FILE = pattern(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
# 'tools.exec_command(' in a script of Codex's code mode
_SCRIPTED_CALL = pattern(r"\btools\.(\w{1,80})\(\s{0,80}")
# 'cmd: "ls"' or 'session_id: 7' in a JavaScript object, whose keys need no quotes
_SCRIPTED_ARGUMENT = pattern(r'\b(cmd|command|chars|session_id)"?: ?(?=["\d])')

_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":"), default=str)
_LINES_PER_READ = 2000

_TASK_KEYS = ("description", "task_name", "prompt", "objective", "message")
_NAME_KEYS = ("content", "step", "description", "title")
_STATES = {
    "pending": TaskState.PENDING,
    "in_progress": TaskState.ACTIVE,
    "completed": TaskState.DONE,
    "done": TaskState.DONE,
    "cancelled": TaskState.DROPPED,
    "deleted": TaskState.DROPPED,
}
# "Task #3 created successfully: Add a filter"
_CREATED_TASK = pattern(r"Task #(\w{1,40}) created")


def make_call(id: str, tool: str, arguments: Mapping[str, object]) -> Call:
    if tool == "exec":
        tool, arguments = _scripted_call(as_text(arguments.get("input"))) or (tool, arguments)
    named = {_COMMON_NAMES.get(key, key): value for key, value in arguments.items() if value is not None}
    kind = _kind(tool, named)
    task = _first_text(named, *_TASK_KEYS)[:200] if kind is CallKind.SPAWN else ""
    if kind is not CallKind.OTHER:
        named = {key: value for key, value in named.items() if key not in _INCIDENTAL}
    command = _command(kind, named)
    if kind is CallKind.SHELL and "command" in named:
        named["command"] = command
    old_text, new_text = _texts(kind, named)
    return Call(
        id=id,
        tool=as_text(tool),
        kind=kind,
        arguments=_canonical(named),
        command=command,
        path=as_text(named.get("path")) or _patched_file(new_text),
        old_text=old_text,
        new_text=new_text,
        lines=_lines(named) if kind is CallKind.READ else None,
        task=task,
    )


def call_in_hook(payload: Row) -> Call:
    """Reads the call in a tool hook of Claude Code's or Codex's."""
    arguments = as_arguments(payload.get("tool_input"))
    return make_call(as_id(payload.get("tool_use_id")), as_text(payload.get("tool_name")), arguments)


def plain_name(tool: str) -> str:
    return tool.lower().replace("_", "")


def _canonical(arguments: Row) -> str:
    try:
        return as_text(_CANONICAL.encode(arguments))
    except RecursionError:
        return "{}"


def _kind(tool: str, arguments: Row) -> CallKind:
    name = plain_name(tool)
    if name in _EDITORS:
        return tool_kinds().get(plain_name(as_text(arguments.get("command"))), CallKind.EDIT)
    if name in _KEYBOARDS and not as_text(arguments.get("command")).strip():
        return CallKind.WAIT
    kind = tool_kinds().get(name, CallKind.OTHER)
    if kind is CallKind.SHELL and _shell_command(arguments).startswith("apply_patch"):
        return CallKind.EDIT
    return kind


def _command(kind: CallKind, arguments: Row) -> str:
    if kind is CallKind.SHELL:
        return _shell_command(arguments)
    if kind is CallKind.WAIT:
        return _first_text(arguments, "command").strip()
    if kind is CallKind.SEARCH:
        return _first_text(arguments, "pattern", "glob_pattern", "query", "url", "prompt")
    return _first_text(arguments, "url")


def _shell_command(arguments: Row) -> str:
    command = arguments.get("command")
    if not isinstance(command, list):
        return _first_text(arguments, "command", "code", "input").strip()
    words = [as_text(word) for word in command]
    if len(words) == 3 and words[1] in ("-c", "-lc", "-Command"):
        return words[2].strip()
    return "\n".join(words) if words[:1] == ["apply_patch"] else shlex.join(words)


def _texts(kind: CallKind, arguments: Row) -> tuple[str, str]:
    if kind is CallKind.WRITE:
        return "", _first_text(arguments, "content")
    if kind is not CallKind.EDIT:
        return "", ""
    if edits := as_rows(arguments.get("edits")):
        old = "\n".join(_first_text(edit, "old_string", "oldString", "oldText") for edit in edits)
        return old, "\n".join(_first_text(edit, "new_string", "newString", "newText") for edit in edits)
    new = _first_text(arguments, "new_string", "insert_text", "patch", "input", "content")
    if not new and "*** Begin Patch" in (command := _shell_command(arguments)):
        new = command
    return _first_text(arguments, "old_string"), new


def _patched_file(patch: str) -> str:
    match = _PATCHED_FILE.search(patch)
    return match[1].strip() if match else ""


def _lines(arguments: Row) -> tuple[int, int] | None:
    span = arguments.get("view_range")
    if not (isinstance(span, list) and len(span) == 2):
        span = [arguments.get("offset", arguments.get("start_line")), arguments.get("end_line")]
    first, last, count = as_count(span[0]), as_count(span[1]), as_count(arguments.get("limit"))
    if not (first or last or count):
        return None
    first = max(first, 1)
    return first, last if last >= first else first + (count or _LINES_PER_READ) - 1


def _first_text(arguments: Row, *keys: str) -> str:
    for key in keys:
        if text := as_text(arguments.get(key)):
            return text
    return ""


def _scripted_call(script: str) -> tuple[str, Row] | None:
    """The one call that a code-mode script amounts to. Several commands count as one list of commands."""
    calls = list(_SCRIPTED_CALL.finditer(script))
    if len({call[1] for call in calls}) != 1:
        return None
    tool = calls[0][1]
    if tool == "apply_patch" and (patch := script.find('"*** Begin Patch')) >= 0:
        return tool, {"input": _literal_at(script, patch)}
    argument = _literal_at(script, calls[0].end()) if len(calls) == 1 else None
    if isinstance(argument, str):
        return tool, embedded_object(argument) or {"input": argument}
    if isinstance(argument, dict):
        return tool, argument
    named = [(name[1], _literal_at(script, name.end())) for name in _SCRIPTED_ARGUMENT.finditer(script)]
    if commands := [as_text(value) for name, value in named if name in ("cmd", "command")]:
        return tool, {"command": "\n".join(commands)}
    if tool_kinds().get(plain_name(tool)) is CallKind.SHELL and not named:
        return None
    return tool, dict(named) or {"script": script}


def _literal_at(script: str, position: int) -> object:
    try:
        return json.JSONDecoder().raw_decode(script, position)[0]
    except (ValueError, RecursionError):
        return None


def follow_ups(step: Step, arguments: Row, at: float = 0.0, actor: str = MAIN) -> Iterator[Event]:
    """Yields what the step did to the to-do list, and what the user answered inside it."""
    if step.call.kind is CallKind.PLAN and (update := task_update(step, arguments, at, actor)):
        yield update
    if words := reply_in(step, at):
        yield words


def task_update(step: Step, arguments: Row, at: float = 0.0, actor: str = MAIN) -> TaskUpdate | None:
    """What the step did to the list, if anything. `arguments` are the call's own, as the agent gave them."""
    if step.outcome not in (Outcome.OK, Outcome.UNKNOWN):
        return None
    tool = plain_name(step.call.tool)
    if isinstance(entries := arguments.get(table("todo_lists").get(tool, "")), list):
        return TaskUpdate(tuple(map(_listed, as_rows(entries))), whole_list=True, at=at, actor=actor)
    item = _created(step, arguments) if tool == "taskcreate" else _updated(arguments) if tool == "taskupdate" else None
    return TaskUpdate((item,), at=at, actor=actor) if item else None


def _listed(entry: Row) -> TaskItem:
    """A whole list is sent afresh each time, in any order, so an item's name is its id."""
    name = next((as_text(entry[key]).strip() for key in _NAME_KEYS if key in entry), "")
    return TaskItem(name, name, _STATES.get(as_text(entry.get("status")), TaskState.PENDING))


def _created(step: Step, arguments: Row) -> TaskItem:
    name = as_text(arguments.get("subject")).strip()
    match = _CREATED_TASK.match(step.output)
    return TaskItem(match[1] if match else name, name, TaskState.PENDING)


def _updated(arguments: Row) -> TaskItem | None:
    state = _STATES.get(as_text(arguments.get("status")))
    name = as_text(arguments["subject"]).strip() if "subject" in arguments else None
    return TaskItem(as_id(arguments.get("taskId")), name, state) if state else None
