"""One actor's to-do list, and when two selections are of the same task."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from supervisor.core.events import TaskItem, TaskState, TaskUpdate
from supervisor.core.intent import MARKUP
from supervisor.core.patterns import pattern
from supervisor.core.recent import Recent
from supervisor.core.text import one_line

MOST_TASKS = 200
FINISHED = (TaskState.DONE, TaskState.DROPPED)
NAME_WIDTH = 120
LONGEST_COMPARED = 2000
# What a loop adds to count its rounds: "iteration 4 of 50", "attempt #2", "14:02:11", "Tokens used: 1370", "(check 3)".
ROUND_COUNTER = pattern(
    r"\b(?:iteration|attempt|round|retry|try|cycle|loop|pass|run)[ :#]{0,3}\d{1,9}(?: ?(?:/|of) ?\d{1,9})?"
    r"|\b\d{1,2}:\d\d:\d\d\b|\b\d{1,9}\.\d{1,9} ?m?s\b|(?<=[a-z]: )\d[\d,]{0,20}\b"
    r"|[(\[][a-z ]{0,20}#?\d{1,9}(?: ?(?:/|of) ?\d{1,9})?[)\]]"
)
# What the agent's harness puts before a hook's words: "Stop hook feedback:\n[./check.sh]: ".
HOOK_HEADING = pattern(r"\w{1,20} hook feedback:\s*+(?:\[[^\n]{0,300}?\]: )?")


@dataclass(slots=True)
class Task:
    name: str
    state: TaskState
    work_before: int
    """How much work had been done when it was listed, or last started."""
    flag: str = ""
    """Why its "done" is doubted."""
    failing_test: str = ""
    """The test that the doubt rests on, if any."""


class TaskBoard:
    """Follows the updates to a to-do list."""

    def __init__(self) -> None:
        self.tasks: Recent[str, Task] = Recent(MOST_TASKS)

    def is_new_sprint(self, update: TaskUpdate) -> bool:
        """The list shares nothing with the last one, or adds to one that was finished."""
        if not self.tasks or any(item.id in self.tasks for item in update.items):
            return False
        return update.whole_list or all(task.state in FINISHED for task in self.tasks.values())

    def apply(self, update: TaskUpdate, work: int) -> list[Task]:
        """Gives the tasks that were just finished, and then those that were just started."""
        if self.is_new_sprint(update):
            self.tasks.clear()
        items = update.items[:MOST_TASKS]
        moved = [task for item in items for task in self._apply(item, update.whole_list, work)]
        if update.whole_list:
            listed = {item.id: self.tasks[item.id] for item in items if item.id in self.tasks}
            self.tasks.clear()
            self.tasks.update(listed)
        return sorted(moved, key=lambda task: task.state is TaskState.ACTIVE)

    def _apply(self, item: TaskItem, whole_list: bool, work: int) -> Iterator[Task]:
        task = self.tasks.get(item.id)
        before = task.state if task else None
        if task is None:
            # A resumed session may update a task that was created before we were there.
            task = self.tasks[item.id] = Task(shown(f"task {item.id}"), item.state, work)
        task.name, task.state = task.name if item.name is None else shown(item.name), item.state
        # A whole list repeats the active item each time; that is not a new start.
        if item.state is TaskState.ACTIVE and not (whole_list and before is TaskState.ACTIVE):
            task.flag = ""
            task.work_before = task.work_before if before is TaskState.ACTIVE else work
            yield task
        elif item.state is TaskState.DONE and before not in (None, TaskState.DONE):
            yield task


def task_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name[:LONGEST_COMPARED]).casefold().split()).removesuffix(".")


def prompt_key(prompt: str) -> str:
    return ROUND_COUNTER.sub("#", task_key(_words_of(prompt)))


def prompt_name(prompt: str) -> str:
    return shown(MARKUP.sub(" ", _words_of(prompt)[:2000]))


def shown(name: str) -> str:
    return one_line(name, NAME_WIDTH)


def _words_of(prompt: str) -> str:
    heading = HOOK_HEADING.match(prompt)
    return prompt[heading.end() :] if heading else prompt
