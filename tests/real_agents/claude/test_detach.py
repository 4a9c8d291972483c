import json

import psutil
import pytest

from tests.real_agents.bench import FIXED
from tests.real_agents.claude.model import bash, say
from tests.support.dialogs import direct, wait_for_report
from tests.support.endings import end_host, host_of, wait_until_gone
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until

WAIT_FOR_THE_TEST = "touch started; until [ -e go ]; do sleep 0.1; done"


@pytest.fixture
def held(bench):
    """The host and the ID of a session whose terminal was killed in mid-work, and which then got stuck."""
    bench.model.scripts["main"] = [[bash(WAIT_FOR_THE_TEST)], *bench.loop(4), *bench.fix(), [say("You are welcome.")]]
    screen = bench.start("--persist")
    host = host_of(screen.pid)

    def session():
        return json.loads(bench.supervise("ls", "--json").stdout)[0]

    try:
        wait_until((bench.project / "started").exists)
        screen.hang_up()
        wait_until(lambda: session()["detached"])
        (bench.project / "go").touch()
        wait_until(lambda: session()["state"] == "held", session)
        bench.assert_still()
        yield host, session()["id"]
    finally:
        end_host(host)


def test_a_loop_is_held_with_no_terminal_and_answered_from_another(bench, held):
    host, session_id = held
    requests = bench.model.count()
    killed = bench.open(SUPERVISE, "attach", session_id)
    wait_for_report(killed)
    killed.send("The bug is ")
    killed.wait_for("The bug is")
    psutil.Process(killed.pid).kill()

    screen = bench.open(SUPERVISE, "attach", session_id, size=(100, 30))
    wait_for_report(screen)
    assert bench.model.count() == requests
    direct(screen, "the minus sign")
    screen.wait_for(FIXED)
    assert "The bug is the minus sign" in bench.model.news(requests + 1)
    bench.submit(screen, "Thanks for the fix")
    screen.wait_for("You are welcome.")
    assert "Thanks for the fix" in bench.model.news(bench.model.count())

    started = [host, *host.children(recursive=True)]
    assert bench.supervise("stop", session_id).returncode == 0
    screen.wait_exit()
    wait_until_gone(started)


def test_killing_the_host_during_a_hold_lets_no_turn_through_and_leaves_no_process(bench, held):
    host, _ = held
    requests = bench.model.count()
    started = host.children(recursive=True)
    host.kill()
    wait_until_gone(started)
    assert bench.model.count() == requests
    assert not list(bench.home.rglob("running/*"))
