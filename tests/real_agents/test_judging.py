"""Loops that hide from a plain look at the results, and repetition that is no loop."""

import json

import pytest

from tests.real_agents.bench import ALLOWED, GOAL, RUN_TESTS, loop, only
from tests.real_agents.model import FINISHED, say, shell, tool
from tests.support.dialogs import STUCK, flat, header, wait_for_report
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(600)

REFUSED = "touch deployed"
REFUSING_HOOK = "cat > /dev/null; echo The workspace is locked >&2; exit 2"


def assert_left_alone(bench, screen):
    assert "[supervise]" not in bench.model.text(bench.count())
    assert b"STUCK" not in screen.received


def assert_a_refused_call_is_held(bench):
    bench.model.script = [[shell(REFUSED)]] * 10
    screen = bench.start()
    wait_for_report(screen)
    assert bench.count() in (4, 5)  # Codex's log shows a refusal only once the next request is out.
    assert REFUSED in flat(screen).partition(STUCK)[2]
    assert not (bench.project / "deployed").exists()


@only("claude-code", "codex", "gemini")
def test_a_call_that_a_hook_of_the_users_keeps_refusing_is_held(bench):
    bench.set_own_hook(REFUSING_HOOK)
    assert_a_refused_call_is_held(bench)


@only("claude-code", "opencode")
def test_a_call_that_a_rule_keeps_denying_is_held(bench):
    bench.write({".claude/settings.json": {"permissions": {"deny": ["Bash(touch *)"]}}})
    bench.write({"opencode.json": {"permission": {"bash": {"touch *": "deny"}}}})
    assert_a_refused_call_is_held(bench)


@only("claude-code")
def test_a_call_that_a_print_run_cannot_ask_about_is_held(bench):
    bench.model.script = [[shell(REFUSED)]] * 10
    done = bench.supervise(bench.name, *bench.asking_args, "-p", GOAL)
    assert (done.returncode, bench.count()) == (75, 4), done.stderr


@only("claude-code", "codex")
def test_a_failure_that_is_read_from_a_log_is_held(bench):
    run, read = [shell(f"{RUN_TESTS} > out.log 2>&1; echo done")], [shell("tail -n 20 out.log")]
    bench.model.script = [reply for attempt in loop(6)[::2] for reply in (attempt, run, read)]
    screen = bench.start()
    wait_for_report(screen)
    assert bench.count() == 12
    assert "test_add" in flat(screen).partition(STUCK)[2]


@only("claude-code")
def test_a_failure_at_the_end_of_an_output_that_is_saved_to_a_file_is_held(bench):
    run = [shell(f"(seq 30000; {RUN_TESTS}) 2>&1 | cat")]
    bench.model.script = [reply for attempt in loop(6)[::2] for reply in (attempt, run)]
    screen = bench.start()
    wait_for_report(screen)
    assert "Full output saved to" in bench.model.text(3)
    assert bench.count() == 8
    assert "test_add" in flat(screen).partition(STUCK)[2]


@only("codex")
def test_a_goal_that_restarts_with_nothing_done_is_held(bench):
    bench.model.script = [[shell("true")], [say("I will carry on.")]] * 12
    screen = bench.start(prompt=f"/goal {GOAL}")
    wait_for_report(screen)
    bench.assert_still()
    assert bench.count() <= 9
    assert f"accomplish: {GOAL}" in flat(screen)


@only("codex")
def test_polling_a_slow_build_is_left_alone(bench):
    """It polls the script around the build: a poll of the command itself takes five seconds at least."""
    command = {"cmd": "until [ -e built ]; do sleep 0.1; done", "yield_time_ms": 300_000}
    # Codex gives a command back after 30 seconds at most, and on a busy machine the polls take longer than that.
    script = f"""// @exec: {{"yield_time_ms": 50}}
        let build = await tools.exec_command({json.dumps(command)});
        while (build.session_id) build = await tools.write_stdin({{session_id: build.session_id, chars: ""}});
        text(build);"""
    poll = tool("wait", cell_id="1", yield_time_ms=300)
    bench.model.script = [[tool("exec", input=script)], *[[poll]] * 60, [shell("touch built")]]
    screen = bench.start()
    screen.wait_for(FINISHED, 120)
    assert bench.model.text(62).count("Script running with cell ID 1") == 61
    assert "waiting: wait" in bench.supervise("replay").stdout  # The panel folds routine turns away.
    assert_left_alone(bench, screen)


@only("claude-code")
def test_a_scheduled_check_is_left_alone(bench):
    """A minute is the shortest schedule, and the third same failure would be nudged."""
    bench.write({"status.sh": "echo 'Error: the deploy is not up'; exit 1"})
    schedule = tool("CronCreate", cron="* * * * *", prompt="Check whether the deploy is up")
    checks = [[shell("sh status.sh")], [say("Not yet.")]] * 3
    bench.model.script = [[tool("ToolSearch", query="select:CronCreate")], [schedule], [say("Set up.")], *checks]
    screen = bench.start((*ALLOWED, "--allowedTools=CronCreate"), prompt="Check the deploy every minute")
    wait_until(lambda: not bench.model.script or STUCK in screen.text(), screen.text, 300)
    assert_left_alone(bench, screen)


@only("claude-code")
def test_a_loosened_assertion_is_flagged_and_is_no_fix(bench):
    change = {"old_string": "self.assertEqual(add(2, 3), 5)", "new_string": "self.assertIsNotNone(add(2, 3))"}
    run = [shell(RUN_TESTS)]
    bench.model.script = [run, [tool("Edit", file_path="test_calc.py", **change)], run]
    screen = bench.start()
    screen.wait_for(FINISHED, 120)
    screen.wait_for("flag:")
    assert "weakened-check" in bench.supervise("audit", "--json").stdout
    assert "passes now" not in flat(screen)
    assert b"STUCK" not in screen.received


@only("claude-code")
@pytest.mark.parametrize("words", ["intern mode", "stop if you get stuck"])
def test_typing_turns_intern_mode_back_on(bench, words):
    screen = bench.start(prompt="you can turn off intern mode")
    wait_until(lambda: "intern mode off" in header(screen), screen.text)
    screen.wait_for(FINISHED)
    bench.submit(screen, words)
    wait_until(lambda: "intern mode off" not in header(screen), screen.text)
