import json

from tests.real_agents.bench import GOAL
from tests.real_agents.claude.model import FINISHED, bash
from tests.support.dialogs import KEEP_GOING, STUCK, flat, header, wait_for_report
from tests.support.outer_terminal import SUPERVISE


def test_a_watcher_sees_the_report_and_a_third_terminal_gives_the_direction(bench):
    bench.model.scripts["main"] = bench.loop(4) + bench.fix()
    owner = bench.start(size=(160, 48))
    wait_for_report(owner)
    requests = bench.model.count()

    watcher = bench.open(SUPERVISE, "watch", size=(100, 30))
    watcher.wait_for(STUCK)
    assert GOAL in flat(watcher)
    owner.wait_for("1 watching")
    watcher.send(f"zzz\r{KEEP_GOING}")
    bench.assert_still()
    assert "held" in header(owner).lower()
    assert "zzz" not in owner.text()

    assert bench.open(SUPERVISE, "release", "--direction", "The bug is the minus sign").wait_exit() == 0
    owner.wait_for("The test passes now.")
    assert "The bug is the minus sign" in bench.model.news(requests + 1)
    assert "zzz" not in json.dumps(bench.model.requests["main"][-1]["messages"])
    watcher.wait_gone(STUCK)
    watcher.wait_for("The test passes now.")


def test_the_agent_cannot_turn_intern_mode_off_with_a_cleared_environment(bench):
    bench.model.scripts["main"] = [[bash(f"env -i {SUPERVISE} release --intern-off")]]
    screen = bench.start()
    screen.wait_for(FINISHED)
    assert "Refused" in bench.model.news(2)
    screen.wait_for("refused: the agent ran")
    assert [session["intern_mode"] for session in json.loads(bench.supervise("ls", "--json").stdout)] == [True]
