from itertools import count

import pytest

from supervisor.core.engine import Engine
from supervisor.core.events import (
    Call,
    CallKind,
    FileChange,
    KeepGoing,
    MachinePrompt,
    NewConversation,
    Outcome,
    Step,
    TaskItem,
    TaskState,
    TaskUpdate,
    Turn,
    UserMessage,
)
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Fault, Hold, Remark

PENDING, ACTIVE, DONE = TaskState.PENDING, TaskState.ACTIVE, TaskState.DONE
SENT_BACK = MachinePrompt("Stop hook feedback:\nWork on Playtest", sends_back=True)
numbers = count()


@pytest.fixture
def judge():
    return Engine(Limits())


def feed(judge, *events):
    verdicts = [verdict for event in events for verdict in judge.feed(event)]
    assert not [verdict for verdict in verdicts if isinstance(verdict, Fault)]
    return verdicts


def holds(judge, *events):
    return [verdict for verdict in feed(judge, *events) if isinstance(verdict, Hold)]


def todos(**states):
    return TaskUpdate(tuple(TaskItem(name, name, state) for name, state in states.items()), whole_list=True)


def item(id, state, name=None):
    return TaskUpdate((TaskItem(id, name, state),))


def edit(actor=""):
    path = f"file{next(numbers)}.py"
    step = Step(Call("1", "Write", CallKind.WRITE, path, path=path, new_text=path), "", Outcome.OK)
    return Turn((step,), (FileChange(path, path),), actor=actor)


def run(command, output, outcome=Outcome.OK):
    return Turn((Step(Call("1", "Bash", CallKind.SHELL, command, command), output, outcome),), ())


def test_sent_back_to_one_task_with_nothing_done_is_held_at_the_third_time(judge):
    assert holds(judge, SENT_BACK, run("ls", "a"), SENT_BACK) == []
    warning, hold = feed(judge, SENT_BACK)
    assert (type(warning), warning.warning) == (Remark, True)
    assert (hold.rule, hold.report.title) == ("task-loop", "STUCK REPORT — task loop")
    assert hold.summary == '"Work on Playtest" selected 3 times running with no progress'


def test_a_round_counter_does_not_make_it_another_task_but_a_task_number_does(judge):
    assert holds(judge, *(MachinePrompt(f"Do task {n}", sends_back=True) for n in range(6))) == []
    assert holds(judge, *(MachinePrompt(f"Iteration {n}/50: go on", sends_back=True) for n in range(3)))


def test_notifications_select_nothing(judge):
    assert holds(judge, *[MachinePrompt("A background task finished")] * 6) == []
    assert judge.status().tasks == ()


@pytest.mark.parametrize("worker", ["", "subagent"])
def test_rounds_that_make_progress_are_not_held_but_five_raise_the_alarm(judge, worker):
    for round_number in range(1, 8):
        assert holds(judge, SENT_BACK, edit(worker)) == []
        assert len(judge.status().task_alarms) == (round_number >= 5)
    assert judge.status().tasks[0].selections == 7


def test_keep_going_doubles_the_limit_and_a_direction_starts_afresh(judge):
    feed(judge, *[SENT_BACK] * 3, KeepGoing())
    assert holds(judge, *[SENT_BACK] * 5) == []
    assert holds(judge, SENT_BACK)
    feed(judge, KeepGoing(), UserMessage("Play the first level only"))
    assert judge.status().task_alarms == ()
    assert holds(judge, *[SENT_BACK] * 3)


def test_restarting_one_item_is_held_and_repeating_the_list_is_not(judge):
    assert holds(judge, *[todos(a=ACTIVE, b=PENDING)] * 5) == []
    assert holds(judge, todos(a=PENDING), todos(a=ACTIVE)) == []
    assert holds(judge, todos(a=PENDING), todos(a=ACTIVE))


def test_a_prompt_and_the_item_that_it_starts_are_one_round(judge):
    one_round = (SENT_BACK, item("1", ACTIVE))
    assert holds(judge, item("1", PENDING, "Playtest"), *one_round * 2) == []
    assert holds(judge, SENT_BACK)


def test_a_real_completion_between_selections_forgives_and_an_empty_one_does_not(judge):
    feed(judge, todos(a=PENDING, b=PENDING, c=PENDING), SENT_BACK, SENT_BACK, run("ls", "a"))
    assert holds(judge, todos(a=DONE, b=PENDING, c=PENDING), SENT_BACK, SENT_BACK) == []
    assert holds(judge, todos(d=PENDING), todos(d=DONE), SENT_BACK)


def test_done_without_work_is_flagged(judge):
    feed(judge, todos(a=ACTIVE, b=PENDING), edit(), todos(a=DONE, b=ACTIVE))
    (remark,) = feed(judge, todos(a=DONE, b=DONE))
    assert remark.summary == '"b" marked done with no work behind it'
    assert [bool(task.flag) for task in judge.status().tasks] == [False, True]


def test_ticking_off_several_tasks_after_the_work_is_not_flagged(judge):
    feed(judge, todos(a=ACTIVE, b=PENDING), edit())
    assert feed(judge, todos(a=DONE, b=DONE)) == []


@pytest.mark.parametrize(("name", "flag"), [("Fix login", "marked done while"), ("Write a failing test", "")])
def test_done_while_its_check_fails(judge, name, flag):
    failing = run("pytest", "FAILED t.py::test_login - assert 1 == 2\n1 failed in 1s", Outcome.ERROR)
    feed(judge, item("1", ACTIVE, name), edit(), failing, item("1", DONE))
    assert judge.status().tasks[0].flag[:17] == flag


def test_empty_names_are_counted_apart(judge):
    assert holds(judge, *[item("1", ACTIVE, " ")] * 7) == []
    assert judge.status().task_alarms == ("7 tasks with an empty name: the briefing may be broken",)


def test_a_new_list_is_a_new_sprint(judge):
    feed(
        judge, item("1", ACTIVE, "Old"), edit(), item("1", DONE), item("2", PENDING, "New"), item("3", PENDING, "Next")
    )
    assert [task.name for task in judge.status().tasks] == ["New", "Next"]
    feed(judge, todos(other=PENDING))
    assert [task.name for task in judge.status().tasks] == ["other"]
    feed(judge, NewConversation())
    assert judge.status().tasks == ()


def test_a_counter_in_brackets_makes_no_new_task():
    prompts = [MachinePrompt(f"Release not finished (check {n}). Continue.", sends_back=True) for n in range(3)]
    assert holds(Engine(Limits()), *prompts)
