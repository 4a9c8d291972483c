import asyncio
import subprocess

import pytest

from supervisor.agents.base import Activity
from supervisor.core.events import KeepGoing, Usage, UserMessage
from supervisor.core.limits import BudgetLimits
from supervisor.transcripts.usage import late_reply
from tests.session.live import IdleAgent, journal_of, live_session, play, recorded_and_replayed
from tests.support.hooked_session import HookedSession
from tests.support.outer_terminal import SUPERVISE, scratch_environment
from tests.support.scenario import GOAL, read


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def test_time_counts_only_while_the_agent_works(tmp_path):
    async with live_session(tmp_path, budget=BudgetLimits(max_minutes=0.005)) as session:
        session.subscribe(session.meter.on_change)
        following = asyncio.create_task(session.meter.follow())
        for activity in (Activity.IDLE, Activity.PERMISSION, Activity.QUESTION, Activity.FINISHED):
            session.host.set_activity(activity)
            await asyncio.sleep(0)
        assert session.meter.seconds == 0
        session.host.set_activity(Activity.WORKING)
        await until(lambda: session.snapshot().status.hold)
        assert session.meter.seconds == session.meter.seconds >= 0.3
        session.submit(KeepGoing())
        await until(lambda: session.snapshot().status.hold)
        assert session.meter.seconds >= 0.6
        following.cancel()
    recorded, replayed = recorded_and_replayed(journal_of(session))
    assert [type(each) for each in recorded] == [type(each) for each in replayed]


@pytest.mark.parametrize(
    ("usage", "cause"),
    [
        ((Usage("1", 10, "local", input_tokens=10),), 'under [prices."local"]'),
        ((late_reply(), late_reply()), "shows no usage"),
    ],
)
async def test_spending_that_cannot_be_counted_is_held_once_and_stays_in_the_header(
    tmp_path, monkeypatch, usage, cause
):
    monkeypatch.setattr(IdleAgent, "reports_usage", True)
    async with live_session(tmp_path, budget=BudgetLimits(max_cost=1)) as session:
        await session.meter.follow()
        play(session, UserMessage(GOAL), *usage, read("a.py"))
        await session.meter.catch_up()
        assert cause in session.snapshot().status.hold.report.ceiling
        session.submit(KeepGoing())
        play(session, *usage, read("b.py"))
        assert not session.snapshot().status.hold
        assert "cost ceiling not enforced" in session.snapshot().warnings
    recorded, replayed = recorded_and_replayed(journal_of(session))
    assert [type(each) for each in recorded] == [type(each) for each in replayed]


async def test_a_reply_that_claude_code_has_not_logged_is_estimated(tmp_path):
    async with HookedSession(tmp_path, budget=BudgetLimits(max_cost=0.5)) as claude:
        call = claude.call(command="ls")
        block = {"type": "tool_use", "id": call["tool_use_id"], "name": "Bash", "input": call["tool_input"]}
        usage = {"input_tokens": 95_000, "output_tokens": 1000}
        claude.log({"type": "assistant", "message": {"model": "claude-sonnet-4-5", "content": [block], "usage": usage}})
        await claude.turn(call, "a.py")
        waiting = asyncio.create_task(claude.turn(claude.call(command="pwd"), "/app"))
        await until(lambda: claude.snapshot.status.hold)
        assert claude.snapshot.status.hold.summary == "cost ceiling reached: $0.60 of $0.50"
        assert (claude.snapshot.status.cost, waiting.done()) == ("$0.30+", False)
        claude.session.submit(KeepGoing())
        await waiting


async def test_the_context_gauge_has_the_window_that_the_hook_reports(tmp_path):
    async with HookedSession(tmp_path) as claude:
        await claude.hook("Stop", context_window={"context_window_size": 200_000})
        claude.log({"type": "assistant", "message": {"model": "claude-sonnet-4-6", "usage": {"input_tokens": 900}}})
        await until(lambda: claude.snapshot.status.context_tokens)
        assert claude.snapshot.status.context_limit == 200_000


@pytest.fixture
def supervise(tmp_path):
    def run(*args):
        env = scratch_environment(tmp_path / "home")
        return subprocess.run([SUPERVISE, *args], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize(("then", "status"), [("", 75), ("echo '4 passed in 0.1s'", 0)], ids=["left red", "fixed"])
def test_a_script_that_fails_one_test_and_commits_is_stopped_after_three_rounds(supervise, then, status):
    script = f"""
        echo 'FAILED test_calc.py::test_add - assert 3 == 4'; echo '1 failed, 3 passed in 0.1s'
        {then}
        echo again >> notes; git init -q; git add notes; git -c user.name=a -c user.email=a@example.com commit -qm wip
    """
    rounds = [supervise("--task", "night", "run", "--", "sh", "-c", script) for _ in range(4)]
    assert [each.returncode for each in rounds] == [0, 0, 0, status]
    assert ("same failure (test_add)" in supervise("report", "--task", "night").stdout) == bool(status)


def test_any_command_is_ended_at_the_time_ceiling_and_its_rounds_add_up(tmp_path, supervise):
    options = ("--task", "nap", "--max-time", "1s", "--max-cost", "1", "run", "--")
    done = supervise(*options, "sleep", "50")
    assert done.returncode == 75
    assert done.stderr.startswith("supervise: The cost ceiling cannot be enforced: this agent reports no usage")
    assert "BUDGET REPORT — time ceiling" in done.stderr

    assert (supervise(*options, "touch", "ran").returncode, (tmp_path / "ran").exists()) == (75, False)
    assert "ended while held: time ceiling reached" in supervise("report", "--task", "nap").stdout
    supervise("release", "--task", "nap")
    assert (supervise(*options, "touch", "ran").returncode, (tmp_path / "ran").exists()) == (0, True)
    assert supervise("report", "--task", "other").returncode == 2
