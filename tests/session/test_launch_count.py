import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from supervisor.core.events import KeepGoing, Stop, Usage, UserMessage
from supervisor.core.limits import BudgetLimits
from supervisor.places import state_folder
from supervisor.session.rounds import Rounds, summary
from supervisor.session.task_loop import clear_count, refuse_task_loop, task_loop
from tests.session.live import live_session, play
from tests.support.scenario import GOAL, edit, read, run_tests, shell, write


async def launch(folder, *steps, task="build", **settings):
    async with live_session(folder, task=task, **settings) as session:
        play(session, UserMessage(GOAL), *steps)
    return session.plan


@pytest.mark.parametrize(
    ("steps", "is_a_loop"),
    [
        ((), True),
        ((run_tests("test_add"), edit("calc.py", "1", "2"), run_tests("test_add")), True),
        ((run_tests("test_add"), edit("calc.py", "1", "2"), run_tests(), run_tests("test_new")), False),
        ((write("feature.py", "print(1)"),), False),
    ],
    ids=["nothing", "a useless edit", "a fix", "a new file"],
)
async def test_only_progress_clears_the_count(tmp_path, steps, is_a_loop):
    assert task_loop(await launch(tmp_path)) is None
    assert bool(task_loop(await launch(tmp_path, *steps))) == is_a_loop


async def test_the_count_is_of_one_name_running_in_one_project(tmp_path):
    await launch(tmp_path)
    plan = await launch(tmp_path)
    assert task_loop(plan)
    assert task_loop(replace(plan, settings=replace(plan.settings, observe=True))) is None
    assert task_loop(replace(plan, launch=replace(plan.launch, cwd=tmp_path.parent))) is None
    await launch(tmp_path, task="playtest")
    assert task_loop(plan) is None


def commit(folder, notes=None):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    (folder / "notes.md").write_text(notes or "")
    for command in (["init", "-q"], ["add", "notes.md"], ["commit", "-q", "--allow-empty", "-m", "wip"]):
        subprocess.run([*git, *command], check=True)


async def test_a_commit_is_progress_only_if_it_changes_a_file(tmp_path):
    commit(tmp_path)
    await launch(tmp_path)
    plan = await launch(tmp_path, shell("git commit --allow-empty -m wip", "[main 1a2b3c4] wip"))
    commit(tmp_path)
    assert task_loop(plan)
    commit(tmp_path, "Work")
    assert task_loop(plan) is None


@pytest.mark.parametrize(
    ("ending", "is_a_loop"),
    [
        (lambda n: [run_tests("test_add"), shell("git commit -am wip", f"[main {n}] wip")], True),
        (lambda n: [shell("mypy .", "a.py:3: error: Name 'x' is not defined", failed=True), read("a.py")], True),
        (lambda n: [run_tests(f"test_{n}")], False),
        (
            lambda n: [run_tests("test_add", f"test_{n}"), edit("a.py", "1", "2"), run_tests("test_add", passed=4)],
            False,
        ),
        (lambda n: [shell("ls notes", "ls: notes: No such file or directory", failed=True), read("a.py")], False),
    ],
    ids=["one test", "one check", "another test each time", "other tests get fixed", "a slip along the way"],
)
async def test_the_same_failure_ending_three_rounds_is_a_loop_whatever_is_committed(tmp_path, ending, is_a_loop):
    refusals = []
    for number in range(3):
        plan = await launch(tmp_path, edit("calc.py", f"{number}", f"{number + 1}"), *ending(number))
        commit(tmp_path, f"Round {number}")
        refusals.append(bool(task_loop(plan)))
    assert refusals == [False, False, is_a_loop]
    clear_count("build", tmp_path)
    assert task_loop(plan) is None


async def test_spend_adds_up_and_the_summary_tells_the_night(tmp_path):
    budget = BudgetLimits(max_cost=5)
    fix = (run_tests("test_add"), edit("calc.py", "1", "2"), run_tests())
    await launch(tmp_path, Usage("1", 9, cost_usd=4.0), *fix, budget=budget)
    await launch(tmp_path, task="playtest")
    await launch(tmp_path, Usage("1", 9, cost_usd=2.0), write("a.py", "1"), KeepGoing(), budget=budget)
    plan = await launch(tmp_path, Usage("1", 9, cost_usd=4.0), run_tests("test_<b>"), budget=budget)
    assert task_loop(plan) is None
    await launch(tmp_path, run_tests("test_sub"), Stop(), Usage("1", 9, cost_usd=1.0), budget=budget)
    assert refuse_task_loop(plan)

    page = summary("build", Rounds("build", tmp_path).all(), is_live=False, is_released=False)
    for expected in ("Rounds: 4", "$11.00", "Round 1: test_add passes now", "has used $5.00", "failing: test_sub"):
        assert expected in page
    assert "\\<b>" in page


async def test_a_count_of_version_1_still_counts(tmp_path):
    plan = await launch(tmp_path)
    shutil.rmtree(state_folder() / "rounds")
    stored = {"task": "build", "without_progress": 2, "commit": "", "last_session": "5e1a", "alerted": False}
    next((state_folder() / "tasks").iterdir()).write_text(json.dumps(stored))
    assert "no progress in 2 runs" in task_loop(plan).summary


@pytest.mark.parametrize("content", ["[", '{"without_progress": 1e999}'])
async def test_a_damaged_count_starts_again(tmp_path, content):
    await launch(tmp_path)
    plan = await launch(tmp_path)
    next((state_folder() / "tasks").iterdir()).write_text(content)
    assert task_loop(plan) is None
