"""`supervise run`, through a real pseudo-terminal and headless."""

import shutil
import sys

import pytest

from tests.support.dialogs import ESC, KEEP_GOING, MENU, STUCK, choose, direct, flat, header, wait_for_report
from tests.support.endings import end, in_a_shell
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import stays, wait_until

FAILED = "FAILED tests/test_login.py::test_token - assert 401 == 200"
FAIL = f"echo '{FAILED}'; echo '1 failed, 2 passed in 0.1s'"
LOOP = f"until [ -e $OUT/done ]; do echo . >> $OUT/runs; {FAIL}; sleep 0.3; done"
DETACH = f"""{sys.executable} -S -c '
import os, time
if os.fork(): raise SystemExit
os.setsid()
while os.path.exists(os.environ["OUT"] + "/alive"):
    with open(os.environ["OUT"] + "/detached", "a") as file: file.write(".")
    time.sleep(0.02)
' </dev/null >/dev/null 2>&1
until [ -s $OUT/detached ]; do sleep 0.05; done"""


def is_still(user, seconds=0.7):
    runs, detached = user.read("runs"), user.read("detached")
    assert runs, "The loop never ran."
    return stays(lambda: (user.read("runs"), user.read("detached")), (runs, detached), seconds)


def wait_for_growth(user, name):
    before = user.read(name)
    wait_until(lambda: user.read(name) != before, f"{name} to grow")


def test_a_looping_script_is_held_with_its_detached_child_and_goes_on_when_told(user):
    screen = user.supervise(user.script(f"{DETACH}\n{LOOP}"))
    screen.wait_for("sees less")
    wait_for_report(screen)
    assert "Run loop.sh" in flat(screen)
    assert "test_token" in flat(screen)
    assert is_still(user)
    screen.send(KEEP_GOING)
    wait_for_growth(user, "runs")
    wait_for_growth(user, "detached")
    screen.wait_for("alerted you")
    assert "nudged" not in screen.text()


def test_a_loop_with_no_pause_is_held(user):
    wait_for_report(user.supervise("sh", "-c", f"while :; do echo '{FAILED}'; done"))


def test_a_loop_that_clears_the_screen_before_each_run_is_held(user):
    wait_for_report(
        user.supervise(user.script(rf"while :; do printf '\e[H\e[2J\e[3J'; sleep 0.4; {FAIL}; sleep 0.4; done"))
    )


@pytest.mark.parametrize("asks_for_pastes", [False, True])
def test_a_direction_is_pasted_and_only_the_users_enter_sends_it(user, asks_for_pastes):
    mode = r"printf '\e[?2004h';" if asks_for_pastes else ""
    screen = user.supervise(
        user.script(f'{mode} {FAIL}; {FAIL}; {FAIL}; {FAIL}; read -r line; echo "$line" > $OUT/line')
    )
    wait_for_report(screen)
    assert "A direction is only pasted" in flat(screen)
    screen.send("\x1b[200~use the\nother token\x1b[201~")
    direct(screen, " instead")
    screen.wait_for("The direction was pasted.")
    screen.wait_for("Press Enter to send it")
    assert stays(lambda: user.read("line"), "", 0.3)
    screen.send("\r")
    assert screen.wait_exit() == 0
    words = "use the other token instead"
    assert user.read("line") == (f"\x1b[200~{words}\x1b[201~\n" if asks_for_pastes else f"{words}\n")


def test_a_direction_that_a_headless_program_cannot_take_is_refused_and_it_stays_held(user):
    user.configure("headless.on_hold = 'wait'")
    user.open("--headless", "run", "--", user.script(LOOP))
    session_id = user.wait_until_held()["id"]
    refused = user.run("release", session_id, "--direction", "Use the other token")
    assert (refused.returncode != 0, "takes no typing" in refused.stderr) == (True, True)
    assert user.sessions()[0]["state"] == "held"


def test_a_job_of_an_interactive_shell_keeps_the_foreground_through_a_hold(user):
    screen = user.supervise("bash", "--norc")
    screen.wait_for("ready$")
    screen.send(user.script(LOOP) + "\r")
    wait_for_report(screen)
    assert is_still(user)
    screen.send(KEEP_GOING)
    wait_for_growth(user, "runs")
    screen.wait_gone(STUCK)
    (user.outside / "done").touch()
    screen.send("echo jobs: $(jobs | wc -l | tr -d ' ')\r")
    screen.wait_for("jobs: 0")
    assert "Stopped" not in screen.text()


def test_a_person_who_reruns_a_failing_test_is_not_held(user):
    screen = user.supervise("bash", "--norc")
    command = user.script(FAIL)
    screen.wait_for("ready$")
    for runs in range(1, 7):
        screen.send(f"{command}\r")
        screen.wait_for(f"{runs} turn")
    assert "HELD" not in header(screen)
    assert "again" not in screen.text()


def test_a_log_viewer_is_not_held(user):
    screen = user.supervise(user.script("touch $OUT/log; echo viewing; tail -f $OUT/log; :"))
    screen.wait_for("viewing")
    for number in range(6):
        with (user.outside / "log").open("a") as log:
            log.write(f"{FAILED}\n1 failed in 0.1s\nentry {number}\n")
        screen.wait_for(f"entry {number}")
    screen.wait_for("log viewer")
    assert stays(lambda: "0 turns" in screen.text(), True, 0.5)
    assert "HELD" not in header(screen)


def test_an_edit_is_provisional_progress_and_a_pass_clears_the_failure(user):
    gate = "until [ -e $OUT/{} ]; do sleep 0.05; done"
    steps = [FAIL, gate.format(1), "echo fix > auth.py", FAIL.replace("token", "name"), gate.format(2)]
    screen = user.supervise(user.script("\n".join([*steps, "echo 3 passed in 0.1s", "read"])))
    screen.wait_for("└ test_token")
    (user.outside / "1").touch()
    screen.wait_for("2 turns")
    screen.send(f"{MENU}f")
    screen.wait_for("edited auth.py")
    screen.send(ESC)
    screen.wait_gone("Evidence")
    (user.outside / "2").touch()
    screen.wait_for("test_name and 1 more pass")


@pytest.mark.parametrize("how", ["stop", "SIGKILL"])
def test_an_ending_while_held_takes_no_turn_and_leaves_nothing_stopped(user, how):
    inner = user.script(LOOP, "inner.sh")
    screen = user.open_program(*in_a_shell(SUPERVISE, "run", "--", user.script(f"{DETACH}\n{inner}\n{inner}")))
    wait_for_report(screen)
    runs = user.read("runs")
    end(screen, how)
    wait_for_growth(user, "detached")
    assert user.read("runs") == runs


@pytest.mark.skipif(not shutil.which("vim"), reason="vim is not installed")
def test_vim_full_of_failures_is_not_judged_but_can_be_held_by_hand(user):
    (user.project / "log").write_text(f"{FAILED}\n1 failed in 0.1s\n" * 200 + "the end\n")
    screen = user.supervise("vim", "--clean", "log")
    screen.wait_for("not judged")
    screen.send("\x06" * 12)
    screen.wait_for("the end")
    assert "0 turns" in screen.text()
    choose(screen, "h")
    wait_for_report(screen)
    screen.send(KEEP_GOING)
    screen.wait_gone(STUCK)
    screen.send(":q\r")
    assert screen.wait_exit() == 0


def test_headless_a_loop_exits_75_with_the_report(user):
    result = user.supervise_headless(user.script(LOOP))
    assert result.returncode == 75
    assert STUCK in result.stderr
    assert result.stdout.count(FAILED) >= 4
    assert is_still(user, 0.5)


def test_headless_a_flood_of_errors_and_a_build_full_of_warnings_pass_untouched(user):
    build = 'for n in $(seq 30); do echo "cc f$n.c"; echo "all.h:3:1: warning: unused"; sleep 0.05; done'
    result = user.supervise_headless(user.script(f"{build}; yes 'Error: no luck' | head -n 300000; sleep 0.3; exit 3"))
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout.count("\n") == 300_060
