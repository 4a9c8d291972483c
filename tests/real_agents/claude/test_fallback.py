"""The real Claude Code with its hooks switched off: it is not judged, says so, and can still be held by hand."""

from tests.real_agents.bench import ALLOWED
from tests.real_agents.claude.model import bash
from tests.support.dialogs import KEEP_GOING, STUCK, choose, direct, header, wait_for_report
from tests.support.waiting import stays


def start_working_without_hooks(bench):
    bench.model.scripts["main"] = [[bash(f"echo {number} >> ran.txt; sleep 0.3")] for number in range(300)]
    screen = bench.start(args=("--bare", *ALLOWED))
    screen.wait_for("UNSUPERVISED")
    bench.wait_for_requests(2)
    return screen


def hold_by_hand(bench, screen):
    choose(screen, "h")
    wait_for_report(screen)
    bench.assert_still()
    ran = (bench.project / "ran.txt").read_text()
    assert stays((bench.project / "ran.txt").read_text, ran, 1)


def test_a_hold_by_hand_stops_it_and_keep_going_continues_it(bench):
    screen = start_working_without_hooks(bench)
    hold_by_hand(bench, screen)
    held_at = bench.model.count()
    screen.send(KEEP_GOING)
    screen.wait_gone(STUCK)
    bench.wait_for_requests(held_at + 2)
    assert "UNSUPERVISED" in header(screen)


def test_a_direction_waits_in_its_prompt_for_the_users_enter(bench):
    screen = start_working_without_hooks(bench)
    hold_by_hand(bench, screen)
    held_at = bench.model.count()
    direct(screen, "Stop counting now")
    screen.wait_gone(STUCK)
    screen.wait_for("Stop counting now")
    bench.wait_for_requests(held_at + 2)
    assert "Stop counting now" not in str(bench.model.requests["main"][-1])
    screen.send("\r")
    bench.wait_for_requests(bench.model.count() + 3)
    assert "Stop counting now" in str(bench.model.requests["main"][-1])
