"""The cost ceiling on each agent. Claude Code's own sums are checked in claude/test_cost.py."""

import json

import pytest

from tests.real_agents.bench import GOAL, only
from tests.real_agents.model import FINISHED, INPUT_TOKENS, OUTPUT_TOKENS, edit, say, shell, tool
from tests.real_agents.test_particulars import SUBAGENT_CALLS
from tests.support.dialogs import KEEP_GOING, flat, wait_for_report
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until

MODELS = {"claude-code": "claude-sonnet-4-5", "gemini": "gemini-2.5-pro", "opencode": "m"}


def model_of(bench):
    if bench.name != "codex":
        bench.env["ANTHROPIC_MODEL"] = MODELS["claude-code"]
        return MODELS[bench.name]
    screen = bench.start()  # Its hooks have to be trusted once, on its screen.
    screen.wait_for(FINISHED, 120)
    screen.wait_for("· context 110")
    screen.close()
    return bench.model.requests.pop()["model"]


def test_a_headless_run_sends_no_request_past_the_ceiling(bench):
    prices = f'[prices."{model_of(bench)}"]\ninput = 10000\noutput = 0\n'  # $1 a reply.
    bench.write({"prices.toml": prices}, bench.home)
    bench.model.script = [[shell(f"echo {number}")] for number in range(9)]
    options = ("--config", bench.home / "prices.toml", "--max-cost", "2.5")
    done = bench.supervise(*options, bench.name, *bench.headless_args)
    assert (done.returncode, "cannot be enforced" in done.stderr) == (75, False), done.stderr
    assert bench.count() == 3
    session = max(json.loads(bench.supervise("ls", "--json").stdout), key=lambda each: each["started_at"])
    assert session["cost_usd"] == pytest.approx(3)


@only("opencode")
def test_a_headless_run_on_a_model_with_no_price_is_ended_and_told_the_setting(bench):
    bench.model.script = [[shell(f"echo {number}")] for number in range(9)]
    done = bench.supervise("--max-cost", "5", bench.name, *bench.headless_args)
    assert (done.returncode, bench.count()) == (75, 1), done.stderr
    assert '[prices."scripted/m"]' in done.stderr


@only("claude-code", "codex")
def test_a_run_that_keeps_no_log_is_ended_since_nothing_can_be_counted(bench):
    model_of(bench)
    no_log = {"claude-code": "--no-session-persistence", "codex": "--ephemeral"}[bench.name]
    bench.model.script = [[shell(f"echo {number}")] for number in range(9)]
    done = bench.supervise("--max-cost", "5", bench.name, *bench.headless_args, no_log)
    assert (done.returncode, bench.count(), "shows no usage" in done.stderr) == (75, 2, True), done.stderr


@only("codex")
def test_codex_on_the_fast_tier_is_held_before_a_call_that_no_hook_would_follow(bench):
    prices = f'[prices."{model_of(bench)}"]\ninput = 10000\noutput = 0\n'  # $2 a reply, on that tier.
    bench.write({"prices.toml": prices}, bench.home)
    bench.model.script = [[shell("echo 1")], [edit("no such line", "fails")], [say("Going on.")]]
    options = ("--config", bench.home / "prices.toml", "--max-cost", "3")
    screen = bench.open(SUPERVISE, *options, "codex", "-c", 'service_tier="fast"', *bench.args)
    bench.wait_until_ready(screen)
    bench.submit(screen, GOAL)
    wait_for_report(screen, "BUDGET REPORT")
    bench.assert_still()
    assert (bench.count(), "It has spent $4.00" in flat(screen)) == (2, True)
    screen.send(KEEP_GOING)
    screen.wait_for("Going on.")


@only(*SUBAGENT_CALLS)
def test_a_subagents_replies_are_counted(bench):
    bench.model.script = [[SUBAGENT_CALLS[bench.name]]]
    ending = tool("complete_task", result={"response": "Done."}) if bench.name == "gemini" else say("Done.")
    bench.model.subagent_script = [[shell("echo 1")], [shell("echo 2")], [ending]]
    screen = bench.start()
    screen.wait_for(FINISHED, 120)

    def is_all_counted():
        (session,) = json.loads(bench.supervise("ls", "--json").stdout)
        return not bench.model.subagent_script and session["tokens"] == bench.count() * (INPUT_TOKENS + OUTPUT_TOKENS)

    wait_until(is_all_counted, lambda: f"{bench.count()} replies: {bench.supervise('ls', '--json').stdout}", 30)
