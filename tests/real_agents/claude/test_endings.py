import pytest

from tests.real_agents.bench import ALLOWED, GOAL
from tests.real_agents.claude.model import bash
from tests.support.dialogs import wait_for_report
from tests.support.endings import ENDINGS, assert_terminal_is_sane, end, in_a_shell
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until


def start(bench):
    screen = bench.open(*in_a_shell(SUPERVISE, "claude-code", *ALLOWED))
    screen.wait_for("❯")
    bench.submit(screen, GOAL)
    return screen


def end_with_no_further_turn(bench, screen, how):
    requests = bench.model.count()
    end(screen, how)
    assert bench.model.count() == requests
    assert_terminal_is_sane(screen)
    assert not list(bench.home.rglob("running/*"))


@pytest.mark.parametrize("how", ["stop", *ENDINGS])
def test_ending_a_held_agent(bench, how):
    bench.model.scripts["main"] = bench.loop(8)
    screen = start(bench)
    wait_for_report(screen)
    end_with_no_further_turn(bench, screen, how)


@pytest.mark.parametrize("how", ENDINGS)
def test_ending_a_working_agent(bench, how):
    bench.model.scripts["main"] = [[bash("touch started; python -c 'import time; time.sleep(300)'")]]
    screen = start(bench)
    wait_until((bench.project / "started").exists)
    end_with_no_further_turn(bench, screen, how)
