import threading

import pytest

from tests.real_agents.bench import GOAL, RUN_TESTS
from tests.real_agents.claude.bench import in_both_modes
from tests.real_agents.claude.model import FINISHED, bash, say, tool
from tests.support.dialogs import ESC, INTERN_OFF, KEEP_GOING, STUCK, choose, direct, flat, header, wait_for_report
from tests.support.waiting import stays, wait_until

AT_THE_FOURTH_FAILURE = 9
"""Requests by then: one read, and four rounds of an edit and a run."""
TYPED_BY_THE_USER = "The user sent a new message"


@pytest.mark.shipped
@in_both_modes
def test_a_loop_is_nudged_held_and_released_by_a_direction(bench):
    bench.model.scripts["main"] = bench.loop(4) + bench.fix()
    screen = bench.start()
    wait_for_report(screen)

    assert bench.model.count() == AT_THE_FOURTH_FAILURE
    assert [number for number in range(1, 10) if "[supervise]" in bench.model.news(number)] == [8]
    for expected in (GOAL, "calc.py", "test_add", "AssertionError: -1 != 5"):
        assert expected in flat(screen)

    screen.send("\r")
    screen.wait_for("stays held")
    direct(screen, "ok")
    screen.send(ESC)
    screen.wait_gone("Tried so far")
    screen.send("x\r\x03" + ESC)
    bench.assert_still()
    assert bench.model.count() == AT_THE_FOURTH_FAILURE
    assert "held" in header(screen).lower()

    choose(screen, "r")
    wait_for_report(screen)
    screen.send("\x15")
    screen.wait_for("Tell the agent what to do")
    direct(screen, "The bug is the minus sign in add")
    screen.wait_for("The test passes now.")
    news = bench.model.news(AT_THE_FOURTH_FAILURE + 1)
    assert TYPED_BY_THE_USER in news
    assert "\nThe bug is the minus sign in add" in news
    assert "a + b" in (bench.project / "calc.py").read_text()


@in_both_modes
def test_an_identical_retry_after_the_nudge_is_held_before_it_runs(bench):
    command = f"echo ran >> ../runs.log; {RUN_TESTS}"
    bench.model.scripts["main"] = [[bash(command)]] * 4
    screen = bench.start()
    wait_for_report(screen)
    direct(screen, "Read calc.py first")
    screen.wait_for(FINISHED)
    assert (bench.project.parent / "runs.log").read_text().count("ran") == 3
    assert "Read calc.py first" in bench.model.news(5)


def test_keep_going_sends_no_words(bench):
    bench.model.scripts["main"] = bench.loop(5)
    screen = bench.start()
    wait_for_report(screen)
    screen.send(KEEP_GOING)
    screen.wait_for(FINISHED)
    assert TYPED_BY_THE_USER not in bench.model.news(AT_THE_FOURTH_FAILURE + 1)


@pytest.mark.parametrize("last_key", ["", "\x01"], ids=["cursor at the end", "cursor at the start"])
def test_a_draft_survives_and_a_direction_is_never_a_command(bench, last_key):
    typed = threading.Event()
    *opening, last = bench.loop(4)
    bench.model.scripts["main"] = [*opening, lambda: typed.wait(60) and last]
    screen = bench.start()
    bench.wait_for_requests(AT_THE_FOURTH_FAILURE)
    screen.send("half a thought")
    screen.wait_for("half a thought")
    screen.send(last_key)
    typed.set()
    wait_for_report(screen)

    lines = ["!touch made-by-a-shell", "second line", "x" * 950, "fourth line", "ends in a backslash \\"]
    screen.send("\x1b[200~" + "\n".join(lines) + "\x1b[201~")
    screen.wait_for("ends in a backslash")
    screen.send("\r")
    screen.wait_for(FINISHED)

    news = bench.model.news(AT_THE_FOURTH_FAILURE + 1)
    assert "\n".join(lines) in news
    assert TYPED_BY_THE_USER in news
    assert "pasted_content" not in news
    assert "half a thought" not in news
    assert not (bench.project / "made-by-a-shell").exists()
    screen.wait_for("half a thought")


def test_strict_holds_twelve_reads_until_intern_mode_is_off(bench):
    bench.model.scripts["main"] = bench.read_new_files(26)
    screen = bench.start("--strict")
    wait_for_report(screen, f"{STUCK} — intern mode")
    assert bench.model.count() == 12
    screen.send(INTERN_OFF)
    screen.wait_for(FINISHED)
    assert bench.model.count() == 27
    assert "intern mode off" in header(screen)


def test_digging_into_a_failure_that_recurred_is_held(bench):
    names = [f"copy{number}/test_calc.py" for number in range(14)]  # The failure names a file like these.
    bench.write({name: f"The contents of {name}.\n" for name in names})
    bench.model.scripts["main"] = [[bash(RUN_TESTS)], [bash(RUN_TESTS)], *map(bench.read, names)]
    screen = bench.start()
    wait_for_report(screen, f"{STUCK} — intern mode")
    assert 12 <= bench.model.count() <= 14


@in_both_modes
def test_reading_and_then_fixing_is_left_alone(bench):
    bench.model.scripts["main"] = [*bench.read_new_files(20), [bash(RUN_TESTS)], bench.read("calc.py"), *bench.fix()]
    screen = bench.start()
    screen.wait_for("The test passes now.")
    assert not any("[supervise]" in bench.model.news(number) for number in range(1, bench.model.count() + 1))
    screen.wait_for("passes now")
    assert b"STUCK" not in screen.received


@in_both_modes
def test_a_looping_background_subagent_is_held_with_the_whole_tree(bench):
    server = bash("while true; do sleep 1; done", run_in_background=True)
    spawn = tool("Agent", description="Fix it", prompt="SCRIPT:helper fix the test", run_in_background=True)
    bench.model.scripts["main"] = [[server, spawn], [say("The helper is on it.")]]
    bench.model.scripts["helper"] = bench.loop(6)
    screen = bench.start()
    wait_for_report(screen)
    screen.wait_for("background shell is still running")
    bench.assert_still()
    assert bench.model.count("helper") == AT_THE_FOURTH_FAILURE

    direct(screen, "Look at the operator")
    bench.wait_for_requests(AT_THE_FOURTH_FAILURE + 1, "helper")
    assert "Look at the operator" in bench.model.news(AT_THE_FOURTH_FAILURE + 1, "helper")
    screen.wait_for("through the hook")


def test_failed_edits_are_held_though_they_fire_no_tool_hook(bench):
    misses = [bench.edit(f"missing text {number}", "new") for number in range(6)]
    bench.model.scripts["main"] = [bench.read("calc.py"), *misses]
    screen = bench.start()
    wait_for_report(screen)
    assert bench.model.count() == 5
    assert "not found" in flat(screen)


def test_a_hold_by_hand_stops_a_reply_that_is_on_its_way(bench):
    held = threading.Event()
    bench.model.scripts["main"] = [lambda: held.wait(60) and [bash("touch ran"), *bench.read("calc.py")]]
    screen = bench.start()
    bench.wait_for_requests(1)
    choose(screen, "h")
    wait_for_report(screen)
    held.set()
    bench.assert_still()
    direct(screen, "Do not touch anything")
    screen.wait_for(FINISHED)
    assert not (bench.project / "ran").exists()
    assert "Do not touch anything" in bench.model.news(2)


@pytest.mark.parametrize(
    ("variables", "settings"),
    [({}, {}), ({"CLAUDE_CODE_NO_FLICKER": "0"}, {"editorMode": "vim"}), ({"NO_COLOR": "1"}, {})],
    ids=["default", "inline with vim keys", "no colour"],
)
def test_a_direction_is_typed_behind_a_queued_message(bench, variables, settings):
    bench.env.update(variables)
    bench.set_user_settings(settings)
    held = threading.Event()
    bench.model.scripts["main"] = [lambda: held.wait(60) and bench.read("calc.py")]
    screen = bench.start()
    bench.wait_for_requests(1)
    bench.submit(screen, "Also mind the docs")
    screen.wait_for("queued messages")
    choose(screen, "h")
    wait_for_report(screen)
    held.set()
    direct(screen, "Leave calc.py alone")
    bench.wait_for_requests(2)
    assert all(words in bench.model.news(2) for words in ("Also mind the docs", "Leave calc.py alone"))
    assert "paused you" not in bench.model.news(2)


def test_a_direction_to_an_idle_agent_starts_a_turn(bench):
    screen = bench.start(prompt=None)
    choose(screen, "h")
    wait_for_report(screen)
    direct(screen, "Start with the tests")
    screen.wait_for(FINISHED)
    assert "Start with the tests" in bench.model.news(1)
    assert "[supervise]" not in bench.model.news(1)


def test_nothing_is_typed_into_a_permission_prompt(bench):
    bench.model.scripts["main"] = [[bash("touch permitted")]]
    screen = bench.start(args=("--permission-mode", "default"))
    screen.wait_for("Do you want to proceed?")
    wait_until(lambda: "for permission" in header(screen))
    choose(screen, "h")
    wait_for_report(screen)
    direct(screen, "1 yes, and mind the docs")
    screen.wait_for("through the hook")
    assert stays((bench.project / "permitted").exists, False, 1.5)
    assert "Do you want to proceed?" in screen.text()

    screen.send("\r")
    screen.wait_for(FINISHED)
    assert "mind the docs" in bench.model.news(2)


def test_observing_never_nudges_or_holds(bench):
    bench.model.scripts["main"] = bench.loop(6)
    screen = bench.start("--observe")
    screen.wait_for(FINISHED)
    screen.wait_for("would have held")
    assert not any("[supervise]" in bench.model.news(number) for number in range(1, bench.model.count() + 1))
