import json

import pytest

from tests.real_agents.bench import ALLOWED, GOAL
from tests.real_agents.claude import model
from tests.real_agents.claude.model import FINISHED, Slow, bash, say, tool
from tests.real_agents.dialects import CUT_SHORT
from tests.support.dialogs import KEEP_GOING, flat, wait_for_report
from tests.support.waiting import wait_until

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


def last_session(bench):
    return max(json.loads(bench.supervise("ls", "--json").stdout), key=lambda each: each["started_at"])


def test_a_search_a_compaction_and_a_fork_come_to_claude_codes_own_total(bench):
    def run(*args):
        done = bench.supervise(
            "claude", *ALLOWED[:2], "--allowedTools=WebSearch", *SONNET, "--output-format=json", *args
        )
        return json.loads(done.stdout)["total_cost_usd"]

    def audited():
        audits = list(map(json.loads, bench.supervise("audit", "--json").stdout.splitlines()))
        return sum(audit["cost_usd"] for audit in audits), [what for audit in audits for what in audit["uncounted"]]

    bench.model.scripts["main"] = [[tool("WebSearch", query="cache designs")]]
    for args, usd in (
        (("-p", GOAL), 0.9),
        (("--continue", "-p", "/compact"), 1.2),
        (("--continue", "-p", "More"), 1.5),
    ):
        assert run(*args) == pytest.approx(usd)
        assert (last_session(bench)["cost_usd"], last_session(bench)["uncounted"]) == (pytest.approx(usd), [])
    assert run("--continue", "--fork-session", "-p", "Another way") == pytest.approx(1.8)
    assert last_session(bench)["cost_usd"] == pytest.approx(0.3)
    assert audited()[0] == pytest.approx(1.8)


def test_a_compaction_is_marked_until_claude_code_gives_its_total(bench):
    screen = bench.start(args=(*ALLOWED, *SONNET))
    screen.wait_for("$0.30 · context")
    bench.submit(screen, "/compact")
    screen.wait_for("$0.33+")
    bench.submit(screen, "/clear")
    requests = sum(map(len, bench.model.requests.values()))
    screen.wait_for(f"${0.3 * requests:.2f}")
    assert last_session(bench)["uncounted"] == []


def test_the_context_gauge_has_claude_codes_window_and_not_the_price_lists(bench):
    bench.env["CLAUDE_CODE_DISABLE_1M_CONTEXT"] = "1"
    bench.start(args=(*ALLOWED, "--model", "claude-sonnet-4-6")).wait_for("context 95k of 200k")


def test_replies_cut_at_max_tokens_are_held_though_no_hook_comes(bench):
    under_way = Slow([say(CUT_SHORT)])
    bench.model.scripts["main"] = [[say(CUT_SHORT)], under_way]
    screen = bench.start("--max-cost", "0.5", args=(*ALLOWED, *SONNET))
    wait_for_report(screen, BUDGET)
    wait_until(lambda: "its process is stopped" in flat(screen), screen.text)
    under_way.arrive()
    bench.assert_still()
    assert bench.model.count() <= 2


def test_a_headless_run_is_ended_while_it_retries_a_cut_reply(bench):
    never = Slow([say(CUT_SHORT)])
    bench.model.scripts["main"] = [[say(CUT_SHORT)], never]
    done = bench.supervise("--max-cost", "0.5", "claude", *ALLOWED, *SONNET, "-p", GOAL)
    never.arrive()
    assert (done.returncode, "It has spent $0.60" in done.stderr) == (75, True), done.stderr
    assert bench.model.count() <= 2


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
