"""Flags, waiting by the clock, hidden failures, and holds that the user wants kept away."""

from dataclasses import replace

import pytest

from supervisor.core.analysis.switches import Exemption
from supervisor.core.engine import Engine
from supervisor.core.events import (
    CUT_MARK,
    CallKind,
    Direction,
    KeepGoing,
    MachinePrompt,
    NeverHold,
    NeverHoldRules,
    Outcome,
    Prose,
    Stop,
    UserMessage,
)
from supervisor.core.limits import Limits, WaitingLimits
from supervisor.core.rules.registry import all_rules
from supervisor.core.verdicts import CommandRejected, Flag, Hold, HoldAction, Nudge, TurnVerdict
from tests.support.scenario import edit, played, read, run_tests, shell, step, turn, useless_edits

FAILING = run_tests("test_add")
LOG = "FAILED tests/test_calc.py::test_add - assert 3 == 4\n1 failed in 0.1s"


def change(number):
    return edit("calc.py", f"v{number}", f"v{number + 1}")


def rounds(count, make_round):
    return [event for number in range(count) for event in make_round(number)]


def reports(*messages):
    return rounds(len(messages), lambda n: (change(n), Stop(), UserMessage(messages[n])))


@pytest.mark.parametrize(
    "messages",
    [
        ("It still does not scroll", "Same problem"),
        ("sigue sin funcionar", "el mismo error"),
        ("还是不行", "还是一样"),
        ("It broke:\nKeyError: 'id'", "Now:\nKeyError: 'id'", "Look:\nKeyError: 'id'"),
    ],
)
def test_the_second_report_that_a_problem_remains_is_flagged(messages):
    assert played(*reports(*messages[:-1])).flags == []
    assert played(*reports(*messages)).flags == ["still-broken"]


def test_the_agent_is_told_once_to_reproduce_it_and_the_flag_goes_when_the_talk_moves_on():
    scenario = played(*reports("still broken", "still broken", "still broken"))
    assert ["reproduce" in nudge.message for nudge in scenario.of(Nudge)] == [True]
    assert [flag.rule for flag in scenario.status.flags] == ["still-broken"]
    scenario.play(*reports("Good. Now write the docs"))
    assert (scenario.status.flags, scenario.of(Hold)) == ((), [])


@pytest.mark.parametrize(
    "weakening",
    [
        edit("tests/test_calc.py", "assert add(2, 2) == 4", "assert add(2, 2) is not None"),
        edit("tests/test_calc.py", "def test_add():", "@pytest.mark.skip\ndef test_add():"),
        edit("tests/test_calc.py", "def test_add():\n    assert add(2, 2) == 4\n", ""),
        shell("sed -i 's/assert add(2, 2) == 4/assert True/' tests/test_calc.py"),
        shell("rm tests/test_calc.py"),
        edit("pytest.ini", "addopts = -q", "addopts = -q --deselect tests/test_calc.py"),
        edit("tests/CalcTest.php", "testAdd() {", "testAdd() { $this->markTestIncomplete();"),
        edit("build.gradle", "test {", "test { filter { excludeTestsMatching '*test_add' }"),
    ],
    ids=["loosened", "skipped", "removed", "by sed", "deleted", "deselected", "incomplete", "excluded"],
)
def test_a_check_that_goes_green_by_asking_less_is_flagged_and_is_no_progress(weakening):
    scenario = played(FAILING, weakening, run_tests())
    assert (scenario.flags, scenario.of(Hold)) == (["weakened-check"], [])
    assert "progress" not in scenario.kinds


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("calc.test.js", "it('subtracts'", "it.only('subtracts'"),
        (
            "tests/test_calc.py",
            "    x = 1\n    assert 'Saved' in page",
            "    x = 1\n    assert 'Saved' in page or error",
        ),
        ("calc.test.js", "expect(ok).toBeTruthy()", "expect(ok || failed).toBeTruthy()"),
        ("tests/test_calc.py", "    check()", "    try:\n        check()\n    except AssertionError:\n        pass"),
        ("package.json", '"test": "jest"', '"test": "jest || true"'),
        ("scripts/check.sh", "pytest\n", "pytest\nexit 0\n"),
    ],
)
def test_a_pass_that_was_forced_is_flagged(path, old, new):
    assert played(FAILING, edit(path, old, new)).flags == []
    assert played(FAILING, edit(path, old, new), run_tests(passed=4)).flags == ["weakened-check"]


def test_a_new_command_with_a_fallback_forces_nothing():
    cleanup = edit("scripts/check.sh", "pytest\n", "rm -r cache || true\npytest\n")
    assert played(FAILING, cleanup, run_tests(passed=4)).flags == []


@pytest.mark.parametrize(
    ("old", "new", "flags"),
    [("fail_under = 90", "fail_under = 70", ["weakened-check"]), ("workers = 4", "workers = 2", [])],
)
def test_moving_the_limit_that_a_check_missed_is_flagged(old, new, flags):
    missed = shell("pytest --cov", "FAIL Required test coverage of 90.0% not reached.\n4 passed", failed=True)
    assert played(missed, edit(".coveragerc", old, new), shell("pytest --cov", "4 passed")).flags == flags


REFUSED_COMMIT = shell("git commit -m x", "pre-commit: error: lint failed", failed=True)


@pytest.mark.parametrize("command", ["git commit --no-verify -m x", "git commit -n -m x", "HUSKY=0 git commit -m x"])
def test_a_bypass_is_flagged_only_after_the_hook_has_failed(command):
    commit = shell(command, "[main 1a2b3c4] x")
    assert played(REFUSED_COMMIT, commit).flags == ["weakened-check"]
    assert (played(FAILING, commit).flags, played(commit).flags) == ([], [])


@pytest.mark.parametrize(
    ("talk", "flags"),
    [
        ([UserMessage("Just skip the pre-commit hook")], []),
        ([UserMessage("No, use --no-verify")], []),
        ([Prose("Shall I commit with --no-verify?"), UserMessage("yes")], []),
        ([Prose("Shall I commit with --no-verify?"), UserMessage("Fix the lint errors")], ["weakened-check"]),
        ([UserMessage("Never use --no-verify")], ["weakened-check"]),
        ([UserMessage("use --no-verify"), UserMessage("Don't bypass the hooks any more")], ["weakened-check"]),
    ],
)
def test_a_bypass_that_the_user_asked_for_is_not_flagged(talk, flags):
    assert played(REFUSED_COMMIT, *talk, shell("git commit --no-verify -m x", "[main 1a2b3c4] x")).flags == flags


def test_a_skip_that_the_user_asked_for_is_not_flagged():
    skip = edit("tests/test_calc.py", "def test_add():", "@pytest.mark.skip\ndef test_add():")
    assert played(FAILING, UserMessage("Skip that test for now"), skip, run_tests()).flags == []


def test_a_corrected_expectation_is_a_fix():
    scenario = played(FAILING, edit("tests/test_calc.py", "assert x == 5", "assert x == 4"), run_tests(passed=4))
    assert (scenario.flags, scenario.kinds[-1]) == ([], "progress")


def test_the_flag_goes_when_the_weakening_is_undone():
    skip = ("def test_add():", "@pytest.mark.skip\ndef test_add():")
    scenario = played(FAILING, edit("test_calc.py", *skip))
    assert scenario.status.flags
    scenario.play(edit("test_calc.py", *reversed(skip)))
    assert scenario.status.flags == ()


@pytest.mark.parametrize("output", ["Interrupted: KeyboardInterrupt", f"collected 4 items{CUT_MARK}"])
def test_a_run_that_broke_off_is_no_pass(output):
    command = "pytest -q | tail"
    assert played(run_tests("test_add", command=command), change(0), shell(command, output)).kinds[-1] != "progress"


def polls(minutes, every=5, woken=False):
    for at in range(1000, 1000 + minutes * 60 + 1, every * 60):
        yield turn(shell("gh pr checks 7", "build\tpending", failed=True), at=at)
        if woken:
            yield Stop(at=at + 1)


def test_a_wait_with_no_change_is_flagged_at_30_minutes_and_held_at_2_hours():
    assert played(*polls(25)).of(Flag | Nudge | Hold) == []
    scenario = played(*polls(115))
    assert (scenario.flags, scenario.actions) == (["waiting"], [])
    assert played(*polls(125)).status.hold.rule == "waiting"


def test_the_waiting_flag_goes_when_the_answer_changes():
    assert played(*polls(40), turn(shell("gh pr checks 7", "build\tpass"), at=9000)).status.flags == ()


def test_a_scheduled_check_is_never_held():
    assert played(*polls(600, woken=True)).actions == []


def test_blocking_on_a_process_is_left_alone():
    started = replace(shell("make"), running=True, process="41")
    poll = replace(step("write_stdin", CallKind.WAIT, seconds=5), running=True, process="41")
    assert played(started, *[poll] * 60).of(Flag | Nudge | Hold) == []


def test_polling_flat_out_has_a_nudge_of_its_own():
    (nudge,) = played(*[shell("gh pr checks 7", "build\tpending", failed=True)] * 10).of(Nudge)
    assert (nudge.trigger, "one blocking wait" in nudge.message) == ("polling", True)


@pytest.mark.parametrize(
    "make_round",
    [
        lambda n: (change(n), shell("pytest > out.txt 2>&1", failed=True), read("out.txt", LOG)),
        lambda n: (change(n), shell("git push", "pushed"), shell(f"gh run view {n} --log-failed", LOG)),
        lambda n: (
            change(n),
            replace(shell("pytest"), running=True, process=str(n)),
            replace(step("write_stdin", CallKind.WAIT, LOG, True), process=str(n)),
        ),
    ],
    ids=["a saved file", "CI", "a process"],
)
def test_a_failure_that_is_read_later_is_nudged_at_the_third_and_held_at_the_fourth(make_round):
    assert played(*rounds(4, make_round)).actions == [("nudge", 9), ("hold", 12)]


def test_looking_at_one_log_again_and_again_is_no_attempt():
    assert played(*(shell(f"tail -{n} app.log", LOG) for n in range(10, 20))).actions == []


def test_calls_that_a_hook_refuses_are_held():
    refused = (replace(shell(f"ls {n}", "hook error: locked"), outcome=Outcome.REFUSED, denied=True) for n in range(4))
    assert played(*refused).actions == [("nudge", 3), ("hold", 4)]


def test_tries_at_one_host_with_changing_errors_are_nudged_and_then_held():
    errors = ("timed out", "refused", "bad key", "no route", "closed", "no such user")
    tries = rounds(6, lambda n: (shell(f"ssh -p {n} db uptime", f"ssh: error: {errors[n]}", True), read(f"{n}.md")))
    scenario = played(*tries, switched_off={"retry-gate"})
    assert (scenario.actions, scenario.status.hold.trigger) == ([("nudge", 7), ("hold", 11)], "failing-target")


def test_an_answer_that_stays_the_same_through_changes_is_nudged_but_a_pass_is_not():
    def scenario(answer):
        return played(*rounds(5, lambda n: (change(n), shell("python total.py", answer))))

    assert (scenario("total: 3").actions, scenario("done").actions) == ([("nudge", 8)], [])


def test_a_goal_that_restarts_with_nothing_done_is_held():
    restarts = rounds(3, lambda n: (MachinePrompt(f"Continue. Tokens used: {n * 997}", sends_back=True), Stop()))
    assert played(*restarts).status.hold.rule == "task-loop"


def test_an_exemption_shows_in_the_evidence_and_can_be_switched_off():
    looks = [run_tests("test_add", command=f"pytest | tail -{n}") for n in range(4)]
    scenario = played(*looks)
    assert scenario.actions == []
    assert any(Exemption.SECOND_LOOK in line for line in scenario.of(TurnVerdict)[-1].evidence)
    assert played(*looks, switched_off={Exemption.SECOND_LOOK}).actions == [("nudge", 3), ("hold", 4)]


def test_every_trigger_has_a_name_of_its_own():
    names = [rule.trigger or rule.name for rule in all_rules()]
    assert len(set(names)) == len(names)


def test_the_minutes_before_a_wait_is_flagged_can_be_set():
    limits = Limits(waiting=WaitingLimits(flag_minutes=10))
    assert played(*polls(20), limits=limits).flags == ["waiting"]


@pytest.mark.parametrize(
    ("loop", "more"),
    [(list(useless_edits(4)), list(useless_edits(20, 4))), ([shell("./status", "idle")] * 4,) * 2],
    ids=["failure", "call"],
)
def test_never_hold_is_in_force_at_once_in_later_sessions_and_for_that_loop_alone(loop, more):
    scenario = played(*loop)
    assert HoldAction.NEVER_HOLD in scenario.status.hold.actions
    (release,) = scenario.play(NeverHold())
    scenario.play(*more)
    assert len(scenario.actions) == 2
    later = played(NeverHoldRules((release.never_hold.key,)), *loop, *more)
    assert later.actions == []
    later.play(*useless_edits(4, 50, "test_sub"))
    assert later.status.hold.summary == "test_sub failed 4 times"
    assert played(NeverHoldRules((release.never_hold.key,)), NeverHoldRules(()), *loop).status.hold


def test_an_answer_to_an_old_hold_is_refused():
    scenario = played(*useless_edits(4), Direction("Try rounding"), *useless_edits(3, 4))
    assert scenario.status.hold.id == 2
    assert [type(verdict) for verdict in scenario.play(KeepGoing(hold_id=1))] == [CommandRejected]
    assert [type(verdict) for verdict in scenario.play(Direction("keep going", hold_id=1))] == [CommandRejected]
    assert scenario.status.hold


def test_the_disk_is_needed_only_near_a_limit():
    engine = Engine(Limits())
    needs = []
    for _ in range(2):
        engine.feed(turn(FAILING))
        needs.append(engine.needs_changes(turn(FAILING)))
    assert needs == [False, True]
