"""The cost ceiling on each agent. Claude Code's own sums are checked in claude/test_cost.py."""

import json

import pytest

from tests.real_agents.model import shell

MODELS = {"claude-code": "claude-sonnet-4-5", "codex": "scripted", "gemini": "gemini-2.5-pro", "opencode": "m"}
LATE_BY = {"codex": 1, "opencode": 1}
"""These report a reply's usage only as their next request goes out."""


def test_a_headless_run_ends_within_a_turn_of_the_ceiling(bench):
    bench.env["ANTHROPIC_MODEL"] = model = MODELS[bench.name.partition("-v")[0]]
    bench.write({"prices.toml": f'[prices."{model}"]\ninput = 10000\noutput = 0\n'}, bench.home)  # $1 a reply.
    bench.model.script = [[shell(f"echo {number}")] for number in range(9)]
    args = (*bench.headless_args, "-m", model) if bench.name == "codex" else bench.headless_args
    done = bench.supervise("--config", bench.home / "prices.toml", "--max-cost", "2.5", bench.name, *args)
    print("REQUESTS", bench.name, bench.count())
    assert (done.returncode, "cannot be enforced" in done.stderr) == (75, False), done.stderr
    assert 3 <= bench.count() <= 3 + LATE_BY.get(bench.name, 0)
    (session,) = json.loads(bench.supervise("ls", "--json").stdout)
    assert session["cost_usd"] in (pytest.approx(3), pytest.approx(bench.count()))
