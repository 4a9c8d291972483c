import subprocess
from dataclasses import replace

import pytest

from supervisor.core.events import UserMessage
from supervisor.session.task_loop import task_loop
from supervisor.workspace.places import state_folder
from tests.session.live import live_session, play
from tests.support.scenario import GOAL, edit, run_tests, write


async def launch(folder, *steps, task="build"):
    async with live_session(folder, task=task) as session:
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


async def test_a_commit_by_the_outer_loop_is_progress(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    await launch(tmp_path)
    plan = await launch(tmp_path)
    assert task_loop(plan)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Work"], check=True)
    assert task_loop(plan) is None


async def test_a_damaged_count_starts_again(tmp_path):
    await launch(tmp_path)
    plan = await launch(tmp_path)
    next((state_folder() / "tasks").iterdir()).write_text("[")
    assert task_loop(plan) is None
