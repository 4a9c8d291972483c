"""Holds an agent that keeps selecting one task, and doubts a "done" that has nothing behind it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from supervisor.core import events
from supervisor.core.analysis.turn import TurnAnalysis
from supervisor.core.events import MAIN, CallKind, TaskState
from supervisor.core.hold import Ending
from supervisor.core.limits import Limits
from supervisor.core.recent import Recent
from supervisor.core.rules.base import Rule, RuleContext
from supervisor.core.status import Status, TaskStatus
from supervisor.core.tasks.board import Task, TaskBoard, prompt_key, prompt_name, task_key
from supervisor.core.text import counted, one_line
from supervisor.core.verdicts import Hold, Remark, TurnKind, Verdict

NO_WORK = "marked done with no work behind it"


@dataclass(slots=True)
class SelectionStreak:
    """Selections of one task with no other task between them."""

    key: str = ""
    name: str = ""
    selections: int = 0
    strikes: int = 0
    """Selections since the last progress or completion."""
    patience: int = 1


@dataclass(slots=True)
class ActorTasks:
    """Prompts and to-do items run apart: a prompt and the item that it makes the agent start are one round."""

    board: TaskBoard = field(default_factory=TaskBoard)
    runs: dict[str, SelectionStreak] = field(
        default_factory=lambda: {"item": SelectionStreak(), "prompt": SelectionStreak()}
    )


class TaskLoop(Rule):
    """One instance serves the session, because a subagent's work is work on the task that it was given."""

    name = "task-loop"
    per_actor = False

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._by_actor: Recent[str, ActorTasks] = Recent(100)
        self._main = ActorTasks()
        self._work = 0
        self._last_progress = -1
        self._empty_names = 0

    def on_event(self, event: events.Event, context: RuleContext) -> Iterable[Verdict]:
        match event:
            case events.TaskUpdate():
                return self._update(event, self._tasks_of(context.actor), context)
            case events.MachinePrompt(text=text, sends_back=True):
                return self._select(
                    self._tasks_of(context.actor), "prompt", prompt_key(text), prompt_name(text), context
                )
            case events.CallRequest(call=call):
                self._work += call.kind is not CallKind.PLAN
            case events.NewConversation():
                self._by_actor.clear()
                self._main, self._empty_names = ActorTasks(), 0
            case events.SubagentEnd():
                self._by_actor.pop(context.actor, None)
        return ()

    def on_turn(self, turn: TurnAnalysis, context: RuleContext) -> Iterable[Verdict]:
        self._work += any(read.call.kind is not CallKind.PLAN for read in turn.steps)
        # A blocking wait is judged by the clock.
        if turn.landed_work or turn.waits:
            self._forgive()
        if turn.kind is TurnKind.PROGRESS:
            self._last_progress = self._work
            self._clear_doubts(context)
        return ()

    def on_direction(self) -> None:
        for tasks in (self._main, *self._by_actor.values()):
            tasks.runs = ActorTasks().runs

    def on_release(self, hold: Hold, ending: Ending) -> None:
        for run in self._tasks_of(hold.actor).runs.values() if hold.rule == self.name else ():
            run.strikes = 0
            run.patience *= 2 if ending is Ending.KEEP_GOING else 1

    def contribute(self, status: Status, context: RuleContext) -> Status:
        item, prompt = self._main.runs["item"], self._main.runs["prompt"]
        tasks = [
            TaskStatus(task.name, task.state, item.selections if task_key(task.name) == item.key else 0, task.flag)
            for task in self._main.board.tasks.values()
        ]
        if prompt.selections:
            tasks.append(TaskStatus(prompt.name, TaskState.ACTIVE, prompt.selections))
        alarms = [_repeats(run, run.selections) for run in self._runs() if run.selections >= self.limits.tasks.alarm_at]
        alarms += [self._empty_names_warning()] if self._empty_names else []
        return replace(status, tasks=tuple(tasks), task_alarms=tuple(alarms))

    def _tasks_of(self, actor: str) -> ActorTasks:
        if actor == MAIN:
            return self._main
        self._by_actor[actor] = self._by_actor.get(actor) or ActorTasks()
        return self._by_actor[actor]

    def _runs(self) -> list[SelectionStreak]:
        return [run for tasks in (self._main, *self._by_actor.values()) for run in tasks.runs.values()]

    def _forgive(self) -> None:
        for run in self._runs():
            run.strikes = 0

    def _update(self, update: events.TaskUpdate, tasks: ActorTasks, context: RuleContext) -> Iterator[Verdict]:
        if tasks is self._main and tasks.board.is_new_sprint(update):
            self._empty_names = 0
        for task in tasks.board.apply(update, self._work):
            if task.state is TaskState.ACTIVE:
                yield from self._select(tasks, "item", task_key(task.name), task.name, context)
            else:
                yield from self._complete(task, context)

    def _complete(self, task: Task, context: RuleContext) -> Iterator[Verdict]:
        failing = context.failures.failing_test()
        if self._work == task.work_before:
            task.flag = NO_WORK
        elif failing and self._is_about(task, failing.failure.name):
            task.failing_test = failing.failure.name
            task.flag = f"marked done while {task.failing_test} still fails"
        if task.flag:
            yield Remark(f'"{one_line(task.name, 50)}" {task.flag}', warning=True)
        else:
            self._forgive()

    def _is_about(self, task: Task, test: str) -> bool:
        """A task that fixed something is not blamed for another test, and one to write tests is done when they fail."""
        words = task_key(task.name)
        if words.partition(" ")[0] in ("write", "add", "run", "reproduce", "create") and "test" in words:
            return False
        return self._last_progress <= task.work_before or test.casefold() in words

    def _clear_doubts(self, context: RuleContext) -> None:
        failing = {each.failure.name for each in context.failures.open}
        for task in self._tasks_of(context.actor).board.tasks.values():
            if task.failing_test and task.failing_test not in failing:
                task.flag = task.failing_test = ""

    def _select(self, tasks: ActorTasks, source: str, key: str, name: str, context: RuleContext) -> Iterator[Verdict]:
        if not key:
            self._empty_names += 1
            yield from [Remark(self._empty_names_warning(), warning=True)] if self._empty_names == 1 else []
            return
        run = tasks.runs[source] = tasks.runs[source] if tasks.runs[source].key == key else SelectionStreak(key, name)
        run.selections += 1
        run.strikes += 1
        if run.selections == self.limits.tasks.alarm_at:
            yield Remark(_repeats(run, run.selections), warning=True)
        if run.strikes >= self.limits.tasks.hold_at * run.patience:
            summary = f"{_repeats(run, run.strikes)} with no progress"
            yield Remark(f"forcing idle: {summary}", warning=True)
            yield Hold(self.name, summary, context.report("task loop", f"{summary}.", _options(run, source)))

    def _empty_names_warning(self) -> str:
        return f"{counted(self._empty_names, 'task')} with an empty name: the briefing may be broken"


def _repeats(run: SelectionStreak, times: int) -> str:
    return f'"{one_line(run.name, 60)}" selected {times} times running'


def _options(run: SelectionStreak, source: str) -> tuple[str, ...]:
    if source == "prompt":
        return (
            "A hook keeps sending you back. Say what it asks for, and what stops you from doing that.",
            "Do the smallest concrete step that the hook asks for, and show me the result.",
        )
    name = one_line(run.name, 50)
    return f'Set "{name}" aside, say what blocks it, and take the next task.', f'Split "{name}" and do its first step.'
