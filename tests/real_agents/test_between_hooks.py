"""A hold that finds the agent past one hook of ours, and not yet at the next."""

import os

import pytest

from tests.real_agents.bench import only
from tests.real_agents.model import FINISHED, Slow, shell
from tests.support.dialogs import KEEP_GOING, direct, hold_by_hand
from tests.support.waiting import stays, wait_until

pytestmark = pytest.mark.timeout(600)

HOOK_TIMEOUT_SECONDS = 8


def let_the_hook_finish(bench):
    """Its log is a pipe, so it has been waiting for a reader."""
    return os.open(bench.own_hook_log, os.O_RDWR)


def test_a_tool_does_not_start_when_a_slow_hook_of_the_users_ends_during_a_hold(bench):
    os.mkfifo(bench.own_hook_log)
    bench.model.script = [[shell("touch ran")]]
    screen = bench.start()
    bench.assert_still(1)
    hold_by_hand(screen)
    reader = let_the_hook_finish(bench)
    assert stays((bench.project / "ran").exists, False, 3)
    assert (bench.count(), (bench.project / "ran").exists()) == (1, False)
    screen.send(KEEP_GOING)
    screen.wait_for(FINISHED, 120)
    os.close(reader)
    assert (bench.project / "ran").exists() == (bench.name != "codex")


@only("claude-code", "gemini")
def test_a_refusal_by_a_slow_hook_of_the_users_outlasts_a_hold_that_is_longer_than_its_timeout(bench):
    os.mkfifo(bench.own_hook_log)
    bench.set_own_hook(
        f"touch began; cat >> {bench.own_hook_log}; echo Locked >&2; exit 2", seconds=HOOK_TIMEOUT_SECONDS
    )
    reply = Slow([shell("touch ran")])
    bench.model.script = [reply]
    screen = bench.start()
    reply.arrive()
    wait_until((bench.project / "began").exists)
    bench.assert_still(1)
    hold_by_hand(screen)
    reader = let_the_hook_finish(bench)
    bench.assert_still(HOOK_TIMEOUT_SECONDS)
    screen.send(KEEP_GOING)
    screen.wait_for(FINISHED, 120)
    os.close(reader)
    assert not (bench.project / "ran").exists()


def test_a_failed_request_is_not_retried_during_a_hold(bench):
    bench.model.is_overloaded = True
    screen = bench.start()
    hold_by_hand(screen)
    bench.assert_still(8)
    bench.model.is_overloaded = False
    bench.model.script = [[shell("true")]]
    direct(screen, "The service is back")
    screen.wait_for(FINISHED, 120)
    assert "The service is back" in bench.model.text(bench.count())
