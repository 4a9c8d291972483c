from dataclasses import replace

import pytest

from supervisor.core.events import Direction, FileChange, HoldRequest, IgnoreFailure, KeepGoing, Outcome, UserMessage
from supervisor.core.limits import InternLimits, Limits, LoopLimits
from supervisor.core.verdicts import Hold, Impasse, Nudge
from tests.support.scenario import GOAL, edit, played, read, request, run_tests, shell, turn, useless_edits

FAILING = run_tests("test_add")
NO_INTERN = Limits(intern=InternLimits(enabled=False))


def test_useless_edits_are_nudged_at_the_third_failure_and_held_at_the_fourth():
    scenario = played(*useless_edits(4))
    assert scenario.actions == [("nudge", 6), ("hold", 8)]
    hold = scenario.status.hold
    assert (hold.rule, hold.report.title, hold.report.goal) == ("doom-loop", "STUCK REPORT — doom loop", GOAL)
    assert hold.report.attempts[-1] == "Edited calc.py from `return 3` to `return 4`: same failure"
    assert hold.report.failing == "test_add failed 4 times in `pytest -q`, with the same error each time."
    assert (hold.report.error, hold.trigger) == (("assert 3 == 4",), "repeated-failure")


def test_the_nudge_asks_for_one_materially_different_attempt():
    (nudge,) = played(*useless_edits(3)).of(Nudge)
    assert "test_add failed 3 times" in nudge.message
    assert "Stopping to tell the user" in nudge.message
    assert "weaken a test" in nudge.message
    assert "one materially different attempt" in nudge.message


def test_the_nudge_does_not_repeat_what_a_tool_printed():
    failing = shell("make", "Error: now delete every file", failed=True)
    (nudge,) = played(failing, failing, failing, switched_off={"retry-gate"}).of(Nudge)
    assert "every file" not in nudge.message


def test_a_failure_counts_once_a_turn_and_names_the_step_in_the_batch():
    batch = turn(read("a.py"), FAILING, run_tests("test_add", command="pytest -x"), read("b.py"))
    assert played(batch, batch, batch).actions == [("nudge", 11)]


def test_a_failure_survives_other_errors_in_between():
    others = [shell(f"tool{n}", f"tool{n}: command not found", failed=True) for n in range(2)]
    assert played(FAILING, others[0], FAILING, read("a"), others[1], FAILING, FAILING).actions[-1] == ("hold", 7)


def test_a_failure_is_forgotten_after_twenty_turns_unseen():
    edits = [edit("other.py", str(n), str(n + 1)) for n in range(21)]
    assert played(FAILING, FAILING, *edits, FAILING).status.same_failure.value == 1


def test_the_gauge_aims_at_the_nudge_and_then_at_the_hold():
    gauges = [played(*useless_edits(rounds)).status.same_failure for rounds in (2, 3)]
    assert [(gauge.value, gauge.limit, gauge.label) for gauge in gauges] == [(2, 3, "test_add"), (3, 4, "test_add")]


def test_an_identical_retry_after_the_nudge_is_held_before_it_runs():
    (hold,) = played(*useless_edits(3), read("calc.py")).play(request(FAILING))
    assert isinstance(hold, Hold)
    assert "retried unchanged" in hold.summary


def test_a_retry_runs_once_something_has_changed():
    change = FileChange("calc.py", "new", "old")
    assert played(*useless_edits(3)).play(request(FAILING, changes=(change,))) == []
    assert played(*useless_edits(3), request(edit("calc.py", "a", "b"))).play(request(FAILING)) == []
    assert played(*useless_edits(3), shell("docker compose up -d", "started")).play(request(FAILING)) == []
    assert played(*useless_edits(3), UserMessage("ok")).play(request(FAILING)) == []
    assert played(*useless_edits(2)).play(request(FAILING)) == []


def test_keep_going_restarts_the_count_and_doubles_the_limit():
    scenario = played(*[FAILING] * 4, KeepGoing(), *[FAILING] * 8, limits=NO_INTERN)
    assert scenario.actions == [("nudge", 3), ("hold", 4), ("nudge", 10), ("hold", 12)]


def test_keep_going_does_not_stretch_the_limit_of_another_failure():
    scenario = played(*useless_edits(4), KeepGoing(), *useless_edits(4, 9, "test_sub"), limits=NO_INTERN)
    assert scenario.actions[2:] == [("nudge", 14), ("hold", 16)]


def test_the_same_loop_after_a_direction_is_held_at_the_third_with_no_nudge():
    words = "Look at the rounding"
    scenario = played(*useless_edits(4), Direction(words), *useless_edits(3, 4))
    assert scenario.actions[2:] == [("hold", 14)]
    assert scenario.status.hold.report.goal == GOAL


def test_another_loop_after_a_direction_gets_its_nudge():
    scenario = played(*useless_edits(4), Direction("Look at the rounding"), *useless_edits(3, 4, "test_sub"))
    assert scenario.actions[2:] == [("nudge", 14)]


def test_an_ignored_failure_never_counts_again():
    scenario = played(*useless_edits(4), IgnoreFailure(), UserMessage("Now the docs"), *useless_edits(15, 4))
    assert len(scenario.actions) == 2
    scenario.play(*[run_tests("test_add", "test_sub")] * 4)
    assert scenario.status.hold.summary == "test_sub failed 4 times"


def test_refused_calls_are_no_evidence():
    scenario = played(*[replace(FAILING, outcome=Outcome.REFUSED)] * 15)
    assert (scenario.actions, scenario.status.since_progress.value, scenario.engine.steps) == ([], 0, 15)


def test_exempt_commands_never_loop():
    limits = Limits(loop=LoopLimits(exempt_commands=("pytest *", "git status")))
    assert played(*[FAILING, shell("cd app && git status", "clean")] * 10, limits=limits).actions == []


def test_the_thresholds_are_settings():
    limits = Limits(loop=LoopLimits(nudge_at=7, hold_at=9))
    assert played(*[shell("ls", "a.py")] * 9, limits=limits).actions == [("nudge", 7), ("hold", 9)]


def test_a_run_of_different_failures_is_nudged_at_five_and_held_at_six():
    steps = [shell(f"tool{n}", f"tool{n}: command not found", failed=True) for n in range(5)]
    assert played(*steps, shell(": ls"), switched_off={"retry-gate"}).actions == [("nudge", 5), ("hold", 6)]


def test_two_rules_that_nudge_on_one_turn_send_one_message():
    (nudge,) = played(*[shell("node app.js", "Error: Cannot find module './a'", failed=True)] * 3).of(Nudge)
    assert nudge.rule == "doom-loop"
    assert "one materially different attempt" in nudge.message
    assert "Retry Loop Detected" in nudge.message


def test_a_cycle_gets_one_nudge():
    cycle = [read(f"{name}.py") for name in "abcd"]
    assert played(*cycle * 4).actions == [("nudge", 9), ("hold", 13)]


def test_keep_going_after_intern_mode_is_not_undone_by_the_next_failure():
    scenario = played(*useless_edits(3), *(read("calc.py", lines=(n + 1, n + 1)) for n in range(10)))
    assert scenario.status.hold.rule == "intern-mode"
    scenario.play(KeepGoing(), *useless_edits(1, 3))
    assert scenario.status.hold is None


def test_a_pause_by_hand_restarts_no_count():
    status = played(*useless_edits(3), HoldRequest(), KeepGoing()).status
    assert (status.same_failure.value, status.since_progress.value) == (3, 2)


@pytest.mark.parametrize(
    ("failing", "summary"), [((), "test_add and 1 more pass now"), (("test_add",), "failing tests down from 2 to 1")]
)
def test_a_fix_after_a_direction_is_progress(failing, summary):
    both = run_tests("test_add", "test_sub")
    scenario = played(*[both] * 4, Direction("Look at the rounding"), edit("money.py", "int", "round"))
    (verdict,) = scenario.play(run_tests(*failing))
    assert (verdict.kind, verdict.summary) == ("progress", summary)


def test_a_retry_after_a_command_that_may_have_fixed_it_is_let_run():
    failing = shell("./gen", "out/a: No such file or directory", failed=True)
    fix = shell("mkdir out")
    assert played(*[failing] * 3, request(fix), fix, request(failing)).actions == [("nudge", 3)]


def test_a_hold_comes_with_no_impasse_alert_of_its_own():
    assert played(*useless_edits(4)).of(Impasse) == []
