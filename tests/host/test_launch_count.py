import asyncio
import hashlib
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from supervisor.agents.starter import Launch
from supervisor.core.events import KeepGoing, ServiceError, Stop, Usage, UserMessage
from supervisor.core.limits import BudgetLimits
from supervisor.files import replace_file
from supervisor.host.rounds import Rounds, summary
from supervisor.host.task_loop import refuse_task_loop, task_loop
from supervisor.places import state_folder
from supervisor.session.plan import Plan
from supervisor.settings.schema import AlertSettings, Settings
from supervisor.view.events import to_json
from tests.session.live import IdleAgent, live_session, play
from tests.support.scenario import GOAL, edit, read, run_tests, shell, write

RELEASED_ROUND = Path(__file__).with_name("samples") / "round-1.json"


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
    assert task_loop(replace(plan, launch=plan.launch._replace(cwd=tmp_path.parent))) is None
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
    Rounds("build", tmp_path).release()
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


async def test_the_summary_has_the_commits_the_question_and_the_error(tmp_path):
    await launch(tmp_path, shell("git commit -qm 'Add sums'"), run_tests(), Stop("Done. Which database is it?"))
    await launch(tmp_path, Stop(), ServiceError("API Error: 529"))
    page = summary("build", Rounds("build", tmp_path).all(), is_live=False, is_released=False)
    assert "## Commits\n\n- Round 1: Add sums" in page
    assert "## The agent asks\n\n- Round 1: Which database is it?" in page
    assert "## Errors\n\n- Round 2: API Error: 529" in page
    assert "receipt: pytest: 3 passed" in page


async def test_a_refusal_calls_a_person_once(tmp_path):
    alerts = AlertSettings(command=("sh", "-c", 'cat >> "$0"', str(tmp_path / "sent")))
    await launch(tmp_path)
    plan = await launch(tmp_path, alerts=alerts)
    assert [await asyncio.to_thread(refuse_task_loop, plan) for _ in range(2)] == [True, True]
    assert (tmp_path / "sent").read_text().count('"kind": "task"') == 1


@pytest.fixture
def folders_in_a_home_repository():
    for name in (".git", "a", "b"):
        (Path.home() / name).mkdir()
    return Path.home() / "a", Path.home() / "b"


async def test_a_home_that_is_a_repository_is_not_one_project(folders_in_a_home_repository):
    a, b = folders_in_a_home_repository
    plans = [await launch(folder, Usage("1", 9, cost_usd=3.0), budget=BudgetLimits(max_cost=5)) for folder in (a, b)]
    assert [task_loop(plan) for plan in plans] == [None, None]
    assert [len(Rounds("build", folder).all()) for folder in (a, b)] == [1, 1]


def store_as_released(root, rounds, count):
    """Writes the files as 0.2.0 did. `rounds` maps each session to the folder that its journal names, if any."""
    project = hashlib.sha256(bytes(root)).hexdigest()[:32]
    folder = state_folder() / "rounds" / project / hashlib.sha256(b"build").hexdigest()[:16]
    for number, (session, cwd) in enumerate(rounds.items(), 1):
        stored = json.loads(RELEASED_ROUND.read_text()) | {"session": session, "started_at": number}
        replace_file(folder / f"{session}.json", json.dumps(stored))
        if cwd:
            header = {"type": "supervise_journal", "version": 1, "id": session, "cwd": str(cwd)}
            replace_file(state_folder() / "sessions" / session / "journal.jsonl", json.dumps(header))
    replace_file(state_folder() / "tasks" / f"{project}.json", count)


def plan_in(folder):
    return Plan("5e1a", IdleAgent(), Launch(["cat"], {}, folder), folder, Settings(), task="build")


UNVERSIONED_COUNT = {"task": "build", "without_progress": 2, "commit": "", "last_session": "b2", "alerted": False}
COUNT = UNVERSIONED_COUNT | {"in_a_row": 2, "version": 2}


def test_rounds_1_and_count_2_open_whole(tmp_path):
    store_as_released(tmp_path, {"b1": None, "b2": None}, json.dumps(COUNT))
    for _ in range(2):
        assert "no progress in 2 runs" in task_loop(plan_in(tmp_path)).summary
    first, _ = Rounds("build", tmp_path).all()
    released = json.loads(RELEASED_ROUND.read_text()) | {"session": "b1", "started_at": 1}
    assert released.items() <= to_json(first).items()
    assert list((state_folder() / "tasks").iterdir()) == []
    assert Rounds("build", tmp_path).release()
    assert task_loop(plan_in(tmp_path)) is None


async def test_a_released_count_is_counted_on(tmp_path):
    store_as_released(tmp_path, {"b1": None, "b2": None}, json.dumps(COUNT | {"without_progress": 1}))
    assert task_loop(plan_in(tmp_path)) is None
    assert "no progress in 2 runs" in task_loop(await launch(tmp_path)).summary


def test_a_count_with_no_version_and_no_rounds_still_counts(tmp_path):
    store_as_released(tmp_path, {}, json.dumps(UNVERSIONED_COUNT))
    assert "no progress in 2 runs" in task_loop(plan_in(tmp_path)).summary


@pytest.mark.parametrize("count", ["[", '{"without_progress": 1e999}'])
def test_a_damaged_count_starts_again_and_the_rounds_stay(tmp_path, count):
    store_as_released(tmp_path, {"b1": None, "b2": None}, count)
    assert task_loop(plan_in(tmp_path)) is None
    assert len(Rounds("build", tmp_path).all()) == 2


def test_released_rounds_of_a_home_repository_go_to_the_folders_that_they_ran_in(folders_in_a_home_repository):
    a, b = folders_in_a_home_repository
    store_as_released(Path.home(), {"a1": a, "unknown": None, "b1": b, "b2": b}, json.dumps(COUNT))
    assert [each.session for each in Rounds("build", a).all()] == ["a1", "unknown"]
    assert [each.session for each in Rounds("build", b).all()] == ["b1", "b2"]
    assert task_loop(plan_in(a)) is None
    assert task_loop(plan_in(b))
