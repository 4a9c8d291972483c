import json

import pytest

from tests.real_agents.bench import ALLOWED, GOAL
from tests.real_agents.claude import model
from tests.real_agents.claude.model import FINISHED, bash, say, tool
from tests.support.dialogs import KEEP_GOING, flat, wait_for_report

SONNET = ("--model", "claude-sonnet-4-5")
CACHE_WRITES = {"ephemeral_5m_input_tokens": 8000, "ephemeral_1h_input_tokens": 20_000}
USAGE = {
    "input_tokens": 10_000,
    "cache_read_input_tokens": 50_000,
    "cache_creation_input_tokens": 28_000,
    "cache_creation": CACHE_WRITES,
    "output_tokens": 7000,
}
"""$0.30 on Sonnet."""
BUDGET = "BUDGET REPORT"


@pytest.fixture(autouse=True)
def dear_replies(monkeypatch):
    monkeypatch.setattr(model, "USAGE", USAGE)


@pytest.mark.parametrize("choice", [SONNET, ()], ids=["sonnet", "its default"])
def test_the_cost_is_claude_codes_own_with_a_subagent(bench, choice):
    helper = tool("Agent", description="Read", prompt="SCRIPT:helper", run_in_background=False)
    bench.model.scripts["main"] = [[say("First a look."), *bench.read("calc.py")], [helper]]
    bench.model.scripts["helper"] = bench.read_new_files(2)
    done = bench.supervise("claude", *ALLOWED, *choice, "--output-format", "json", "-p", GOAL)
    (session,) = json.loads(bench.supervise("ls", "--json").stdout)
    assert bench.model.count("helper") == 3
    assert session["cost_usd"] == pytest.approx(json.loads(done.stdout)["total_cost_usd"])
    audits = map(json.loads, bench.supervise("audit", "--json").stdout.splitlines())
    assert sum(audit["cost_usd"] for audit in audits) == pytest.approx(session["cost_usd"])


def test_max_cost_holds_at_the_turn_that_passes_it_and_keep_going_grants_as_much(bench):
    bench.model.scripts["main"] = bench.read_new_files(9)
    screen = bench.start("--max-cost", "1", args=(*ALLOWED, *SONNET))
    wait_for_report(screen, BUDGET)
    bench.assert_still()
    assert bench.model.count() == 4
    assert "It has spent $1.20, and the ceiling is $1.00" in flat(screen)

    screen.send(KEEP_GOING)
    bench.wait_for_requests(8)
    wait_for_report(screen, BUDGET)
    bench.assert_still()
    assert bench.model.count() == 8
    screen.send(KEEP_GOING)
    screen.wait_for(FINISHED)
    screen.wait_for("$3.00 · context 95k of 200k")

    bench.submit(screen, "/cost")  # It also counts the request for a title, which is in no log.
    screen.wait_for(f"(${3 + 0.3 * bench.model.count('side'):.2f})")


def test_max_cost_adds_up_across_headless_rounds_and_exits_75(bench):
    def one_round(*replies):
        bench.model.scripts["main"] = list(replies)
        return bench.supervise("--task", "night", "--max-cost", "1", "claude", *ALLOWED, *SONNET, "-p", GOAL)

    assert one_round([tool("Write", file_path=str(bench.project / "new.py"), content="1")]).returncode == 0
    done = one_round(*bench.read_new_files(9))
    assert (done.returncode, bench.model.count(), BUDGET in done.stderr) == (75, 4, True)
    assert (one_round().returncode, bench.model.count()) == (75, 4)
    assert "Cost: $1.20 at list price" in bench.supervise("report", "--task", "night").stdout


def test_max_time_holds_in_the_middle_of_a_call(bench):
    bench.model.scripts["main"] = [[bash("until [ -e done ]; do sleep 0.1; done")]]
    screen = bench.start("--max-time", "4s")
    wait_for_report(screen, BUDGET)
    (bench.project / "done").touch()
    bench.assert_still()
    assert bench.model.count() == 1
    screen.send(KEEP_GOING)
    bench.wait_for_requests(2)
