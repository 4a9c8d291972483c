"""The cost ceiling on each agent. Claude Code's own sums are checked in claude/test_cost.py."""

import json

import pytest

from tests.real_agents.bench import only
from tests.real_agents.model import FINISHED, INPUT_TOKENS, OUTPUT_TOKENS, say, shell, tool
from tests.real_agents.test_particulars import SUBAGENT_CALLS
from tests.support.waiting import wait_until

MODELS = {"claude-code": "claude-sonnet-4-5", "gemini": "gemini-2.5-pro", "opencode": "m"}
LATE_BY = {"codex": 1}
"""It logs a reply's usage only as its next request goes out."""


def model_of(bench):
    if bench.name != "codex":
        bench.env["ANTHROPIC_MODEL"] = MODELS["claude-code"]
        return MODELS[bench.name]
    screen = bench.start()  # Its hooks have to be trusted once, on its screen.
    screen.wait_for(FINISHED, 120)
    screen.wait_for("· context 110")
    screen.close()
    return bench.model.requests.pop()["model"]


def test_a_headless_run_ends_within_a_turn_of_the_ceiling(bench):
    prices = f'[prices."{model_of(bench)}"]\ninput = 10000\noutput = 0\n'  # $1 a reply.
    bench.write({"prices.toml": prices}, bench.home)
    bench.model.script = [[shell(f"echo {number}")] for number in range(9)]
    options = ("--config", bench.home / "prices.toml", "--max-cost", "2.5")
    done = bench.supervise(*options, bench.name, *bench.headless_args)
    assert (done.returncode, "cannot be enforced" in done.stderr) == (75, False), done.stderr
    assert 3 <= bench.count() <= 3 + LATE_BY.get(bench.name, 0)
    session = max(json.loads(bench.supervise("ls", "--json").stdout), key=lambda each: each["started_at"])
    assert session["cost_usd"] in (pytest.approx(3), pytest.approx(bench.count()))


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
