"""Changes to the agent's to-do list, from the calls that make them."""

from supervisor.core.events import MAIN, Outcome, Step, TaskItem, TaskState, TaskUpdate
from supervisor.core.patterns import pattern
from supervisor.transcripts.calls import plain_name
from supervisor.transcripts.fields import Row, as_id, as_rows, as_text

_LIST_ARGUMENT = {
    "todowrite": "todos",
    "writetodos": "todos",
    "updateplan": "plan",
    "tasktracker": "task_list",
    "tasktracking": "task_list",
}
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


def task_update(step: Step, arguments: Row, at: float = 0.0, actor: str = MAIN) -> TaskUpdate | None:
    """What the step did to the list, if anything. `arguments` are the call's own, as the agent gave them."""
    if step.outcome not in (Outcome.OK, Outcome.UNKNOWN):
        return None
    tool = plain_name(step.call.tool)
    if isinstance(entries := arguments.get(_LIST_ARGUMENT.get(tool, "")), list):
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
