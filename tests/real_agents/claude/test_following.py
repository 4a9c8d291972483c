import json
import threading

from supervisor.agents.hooks.silence import AFTER_LAUNCH_SECONDS
from tests.real_agents.bench import ALLOWED, GOAL, RUN_TESTS, command_hook
from tests.real_agents.claude.model import FINISHED, TOKENS_A_REPLY, bash, say
from tests.support.dialogs import ESC, flat, header, wait_for_report
from tests.support.waiting import stays, wait_until

UP, DOWN = "\x1b[A", "\x1b[B"


def wait_until_idle(screen):
    wait_until(lambda: "waiting" in header(screen), lambda: screen.text())


def leave(bench, screen):
    bench.submit(screen, "/exit")
    return screen.wait_exit()


def test_the_users_hooks_run_and_their_files_are_untouched(bench):
    bench.set_user_settings(command_hook("PreToolUse", "echo user >> ../hooks.log"))
    before = (bench.config / "settings.json").read_bytes()
    flag = json.dumps(command_hook("PreToolUse", "echo flag >> ../hooks.log"))
    bench.model.scripts["main"] = [[say("Two at once."), bash("echo one"), bash("echo two")]]
    screen = bench.start(args=(*ALLOWED, "--settings", flag))
    screen.wait_for(FINISHED)
    wait_until_idle(screen)
    screen.wait_for(f"{2 * TOKENS_A_REPLY} tokens")

    assert leave(bench, screen) == 0
    assert sorted((bench.project.parent / "hooks.log").read_text().split()) == ["flag", "flag", "user", "user"]
    assert (bench.config / "settings.json").read_bytes() == before
    assert sorted(path.name for path in bench.project.iterdir()) == ["calc.py", "test_calc.py"]
    assert not list(bench.home.rglob("running/*"))
    assert "exited with status 0" in screen.text()
    assert "--resume" in screen.text()


def test_a_parallel_batch_that_fails_together_counts_once(bench):
    bench.model.scripts["main"] = [[bash(f"{RUN_TESTS} # {number}") for number in range(6)]]
    screen = bench.start()
    screen.wait_for(FINISHED)
    assert "[supervise]" not in bench.model.news(2)


def test_an_interrupt_leaves_it_waiting(bench):
    bench.model.scripts["main"] = [[bash("touch started; python -c 'import time; time.sleep(300)'")]]
    screen = bench.start()
    wait_until((bench.project / "started").exists)
    wait_until(lambda: "working" in header(screen))
    screen.send(ESC)
    screen.wait_for("interrupted by you")
    wait_until_idle(screen)


def test_an_interrupt_before_the_first_word_leaves_it_waiting_too(bench):
    finished = threading.Event()
    bench.model.scripts["main"] = [lambda: finished.wait(90) and [say("Too late.")]]
    screen = bench.start()
    bench.wait_for_requests(1)
    wait_until(lambda: "working" in header(screen))
    screen.send(ESC)
    wait_until_idle(screen)
    finished.set()


def test_clear_starts_afresh_and_compaction_does_not(bench):
    bench.model.scripts["main"] = [*bench.loop(3), [say("First conversation over.")], *bench.loop(4, start=3)]
    screen = bench.start()
    screen.wait_for("First conversation over.")
    wait_until_idle(screen)
    bench.submit(screen, "/compact")
    screen.wait_for("conversation compacted")
    screen.wait_for("Compacted")
    assert "3/4" in flat(screen)
    wait_until_idle(screen)

    bench.submit(screen, "/clear")
    screen.wait_for("new conversation")
    bench.submit(screen, "Repair the calculator instead")
    wait_for_report(screen)
    assert bench.model.count() == 8 + 9
    assert "accomplish: Repair the calculator instead" in flat(screen)


def test_continue_keeps_the_goal_and_reads_no_old_row_as_new(bench):
    first = bench.open("claude", *ALLOWED)
    first.wait_for("❯")
    bench.submit(first, GOAL)
    first.wait_for(FINISHED)
    leave(bench, first)

    bench.model.scripts["main"] = bench.loop(4)
    screen = bench.start(args=(*ALLOWED, "--continue"), prompt=None)
    screen.wait_for(FINISHED)
    wait_until(lambda: "starting" not in header(screen))
    bench.submit(screen, "go on")
    wait_for_report(screen)
    assert f"accomplish: {GOAL}" in flat(screen)


def test_resume_from_inside_brings_back_the_counters_and_counts_no_turn_twice(bench):
    bench.model.scripts["main"] = [*bench.loop(3), [say("First over.")], [say("Second over.")], *bench.loop(4, start=3)]
    screen = bench.start()
    screen.wait_for("First over.")
    wait_until_idle(screen)
    bench.submit(screen, "/clear")
    screen.wait_for("new conversation")
    bench.submit(screen, "Say something else")
    screen.wait_for("9 turns")
    wait_until_idle(screen)
    bench.submit(screen, "/resume")
    screen.wait_for("enter to resume")
    screen.send("\r")
    screen.wait_for("resumed from session")
    screen.wait_for("First over.")
    bench.submit(screen, "carry on")
    wait_for_report(screen)
    assert bench.model.count() == 12
    screen.wait_for("12 turns")
    assert f"accomplish: {GOAL}" in flat(screen)


def test_a_long_while_at_the_trust_dialog_is_not_taken_for_missing_hooks(bench):
    bench.skip_first_run_dialogs(trusted=False)
    bench.model.scripts["main"] = bench.loop(5)
    screen = bench.start(prompt=None)

    def move_to(key, choice):
        screen.send(key)
        screen.wait_for(f"❯ {choice}")

    def waver():
        move_to(DOWN, "Yes")
        move_to(UP, "No")
        return "UNSUPERVISED" in header(screen)

    def keeps_a_choice():
        """Claude Code, bare too, puts the choice back to No a moment after it first draws this dialog."""
        if "❯ No" in screen.text():
            screen.send(DOWN)
            stays(lambda: "❯ No" in screen.text(), True, 2)  # It has this long to show the key.
        return stays(lambda: "❯ Yes" in screen.text(), True, 2)

    wait_until(keeps_a_choice, screen.text)
    move_to(UP, "No")
    assert stays(waver, False, AFTER_LAUNCH_SECONDS + 1)
    move_to(DOWN, "Yes")
    screen.send("\r")
    wait_until_idle(screen)
    screen.wait_for("for shortcuts")
    bench.submit(screen, GOAL)
    wait_for_report(screen)
    assert bench.model.count() == 9


def test_hooks_fall_back_to_commands_where_http_is_forbidden(bench):
    bench.set_user_settings({"allowedHttpHookUrls": ["https://hooks.example.com/*"]})
    bench.model.scripts["main"] = bench.loop(5)
    screen = bench.start()
    wait_for_report(screen)
    bench.assert_still(1)
    assert bench.model.count() == 9


def test_hooks_that_are_switched_off_are_announced(bench):
    bench.set_user_settings({"disableAllHooks": True})
    screen = bench.start(prompt=None)
    wait_until(lambda: "UNSUPERVISED" in header(screen), screen.text)


def test_a_printing_run_with_no_hooks_says_so(bench):
    done = bench.supervise("claude-code", "--bare", "-p", stdin=GOAL)
    assert (done.returncode, done.stdout.strip()) == (0, FINISHED)
    assert "Unsupervised" in done.stderr
