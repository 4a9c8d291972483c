"""Holds an agent that keeps selecting one task, and doubts a "done" that has nothing behind it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from supervisor.core import events
from supervisor.core.events import MAIN, CallKind, TaskState
from supervisor.core.limits import Limits
from supervisor.core.reading.turn import ReadTurn
from supervisor.core.recent import Recent
from supervisor.core.rules.base import Ending, Rule, Scene
from supervisor.core.status import Status, TaskStatus
from supervisor.core.tasks.board import Board, Task
from supervisor.core.tasks.names import prompt_key, prompt_name, task_key
from supervisor.core.text import counted, one_line
from supervisor.core.verdicts import Hold, Remark, Verdict

NO_WORK = "marked done with no work behind it"


@dataclass(slots=True)
class Run:
    """Selections of one task with no other task between them."""

    key: str = ""
    name: str = ""
    selections: int = 0
    strikes: int = 0
    """Selections since the last progress or completion."""
    patience: int = 1


@dataclass(slots=True)
class Desk:
    """Prompts and to-do items run apart: a prompt and the item that it makes the agent start are one round."""

    board: Board = field(default_factory=Board)
    runs: dict[str, Run] = field(default_factory=lambda: {"item": Run(), "prompt": Run()})


class TaskLoop(Rule):
    """One instance serves the session, because a subagent's work is work on the task that it was given."""

    name = "task-loop"

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._desks: Recent[str, Desk] = Recent(100)
        self._main = Desk()
        self._work = 0
        self._empty_names = 0

    def on_event(self, event: events.Event, scene: Scene) -> Iterable[Verdict]:
        match event:
            case events.TaskUpdate():
                return self._update(event, self._desk(scene.actor), scene)
            case events.MachinePrompt(text=text, sends_back=True):
                return self._select(self._desk(scene.actor), "prompt", prompt_key(text), prompt_name(text), scene)
            case events.CallRequest(call=call):
                self._work += call.kind is not CallKind.PLAN
            case events.NewConversation():
                self._desks.clear()
                self._main, self._empty_names = Desk(), 0
            case events.SubagentEnd():
                self._desks.pop(scene.actor, None)
        return ()

    def on_turn(self, turn: ReadTurn, scene: Scene) -> Iterable[Verdict]:
        self._work += any(read.call.kind is not CallKind.PLAN for read in turn.steps)
        if turn.landed_work:
            self._forgive()
        return ()

    def on_direction(self) -> None:
        for desk in (self._main, *self._desks.values()):
            desk.runs = Desk().runs

    def on_release(self, hold: Hold, ending: Ending) -> None:
        for run in self._desk(hold.actor).runs.values():
            run.strikes = 0
            run.patience *= 2 if ending is Ending.KEEP_GOING else 1

    def contribute(self, status: Status) -> Status:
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

    def _desk(self, actor: str) -> Desk:
        if actor == MAIN:
            return self._main
        self._desks[actor] = self._desks.get(actor) or Desk()
        return self._desks[actor]

    def _runs(self) -> list[Run]:
        return [run for desk in (self._main, *self._desks.values()) for run in desk.runs.values()]

    def _forgive(self) -> None:
        for run in self._runs():
            run.strikes = 0

    def _update(self, update: events.TaskUpdate, desk: Desk, scene: Scene) -> Iterator[Verdict]:
        if desk is self._main and desk.board.is_new_sprint(update):
            self._empty_names = 0
        for task in desk.board.apply(update, self._work):
            if task.state is TaskState.ACTIVE:
                yield from self._select(desk, "item", task_key(task.name), task.name, scene)
            else:
                yield from self._complete(task, scene)

    def _complete(self, task: Task, scene: Scene) -> Iterator[Verdict]:
        task.flag = NO_WORK if self._work == task.work_before else _failing_check(task, scene)
        if task.flag:
            yield Remark(f'"{one_line(task.name, 50)}" {task.flag}', warning=True)
        else:
            self._forgive()

    def _select(self, desk: Desk, source: str, key: str, name: str, scene: Scene) -> Iterator[Verdict]:
        if not key:
            self._empty_names += 1
            yield from [Remark(self._empty_names_warning(), warning=True)] if self._empty_names == 1 else []
            return
        run = desk.runs[source] = desk.runs[source] if desk.runs[source].key == key else Run(key, name)
        run.selections += 1
        run.strikes += 1
        if run.selections == self.limits.tasks.alarm_at:
            yield Remark(_repeats(run, run.selections), warning=True)
        if run.strikes >= self.limits.tasks.hold_at * run.patience:
            summary = f"{_repeats(run, run.strikes)} with no progress"
            yield Remark(f"forcing idle: {summary}", warning=True)
            yield Hold(self.name, summary, scene.report("task loop", f"{summary}.", _options(run, source)))

    def _empty_names_warning(self) -> str:
        return f"{counted(self._empty_names, 'task')} with an empty name: the briefing may be broken"


def _repeats(run: Run, times: int) -> str:
    return f'"{one_line(run.name, 60)}" selected {times} times running'


def _failing_check(task: Task, scene: Scene) -> str:
    """A task to write or run tests is done when they fail, too."""
    failing = scene.ledger.still_failing()
    verb = task_key(task.name).partition(" ")[0]
    is_about_tests = verb in ("write", "add", "run", "reproduce", "create") and "test" in task.name.lower()
    return f"marked done while {failing.name} still fails" if failing and not is_about_tests else ""


def _options(run: Run, source: str) -> tuple[str, ...]:
    if source == "prompt":
        return (
            "A hook keeps sending you back. Say what it asks for, and what stops you from doing that.",
            "Do the smallest concrete step that the hook asks for, and show me the result.",
        )
    name = one_line(run.name, 50)
    return f'Set "{name}" aside, say what blocks it, and take the next task.', f'Split "{name}" and do its first step.'
