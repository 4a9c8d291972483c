"""What happens only in auto mode. The main tests of holding run in that mode too."""

from tests.real_agents.bench import RUN_TESTS
from tests.real_agents.claude.bench import in_auto_mode
from tests.real_agents.claude.model import bash

pytestmark = in_auto_mode


def test_calls_that_the_check_blocks_are_failures_and_its_question_at_the_third_needs_the_user(bench):
    bench.model.risky_commands = {RUN_TESTS}
    bench.model.scripts["main"] = [[bash(RUN_TESTS)]] * 3
    screen = bench.start()
    screen.wait_for("waiting for permission")
    screen.wait_for("2/3")
    assert bench.model.count() == 3


def test_the_dialog_about_a_missing_check_needs_the_user(bench):
    bench.model.checks_calls = False
    bench.model.scripts["main"] = [[bash(RUN_TESTS)]]
    screen = bench.start()
    screen.wait_for("Auto mode can't check actions")
    screen.wait_for("waiting for an answer")
