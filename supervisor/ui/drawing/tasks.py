"""The agent's to-do list, and what is wrong with it."""

from supervisor.core.events import TaskState
from supervisor.core.status import Status, TaskStatus
from supervisor.ui.drawing.text import Rows, hanging, label, muted, spread, styled

MARKS = {
    TaskState.ACTIVE: ("▸ ", "$accent", "bold"),
    TaskState.PENDING: ("○ ", "$muted", ""),
    TaskState.DONE: ("✓ ", "$success", "$muted"),
    TaskState.DROPPED: ("– ", "$muted", "strike $muted"),
}


def tasks(status: Status, width: int, most: int) -> Rows:
    """At most `most` tasks, in their own order: first the active and the doubted ones are kept, then the pending."""
    by_interest = sorted(range(len(status.tasks)), key=lambda index: _rank(status.tasks[index]))
    left_out = len(status.tasks) - most
    return [
        *warnings(status.task_alarms, width),
        *(row for index in sorted(by_interest[:most]) for row in _task(status.tasks[index], width)),
        *([muted(f"  and {left_out} more")] if left_out > 0 else []),
    ]


def warnings(texts: tuple[str, ...], width: int) -> Rows:
    return [row for text in texts for row in hanging(styled("▲ ", "$warning"), text, width, "$warning")]


def _rank(task: TaskStatus) -> int:
    return 0 if task.flag else list(MARKS).index(task.state)


def _task(task: TaskStatus, width: int) -> Rows:
    mark, mark_style, name_style = ("? ", "bold $warning", "") if task.flag else MARKS[task.state]
    name = styled(mark, mark_style) + label(task.name.strip() or "(no name)", width, name_style)
    repeats = styled(f"×{task.selections}" if task.selections > 1 else "", "bold $warning")
    return [spread(name, repeats, width), *(hanging(muted("  "), task.flag, width, "$warning") if task.flag else [])]
