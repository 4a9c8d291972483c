import os
import select
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.dialogs import hold_by_hand
from tests.support.endings import ENDINGS, SHELL_IS_BACK, assert_terminal_is_sane, end, in_a_shell, is_alive
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import stays, wait_until

pytestmark = pytest.mark.cold

# It takes a "turn" ten times a second, and has a child that would write for ever.
WORKER = """\
import subprocess, time
subprocess.Popen(["sh", "-c", "while :; do sleep 0.1; done"])
print("at work", flush=True)
while True:
    with open("turns", "a") as turns:
        turns.write("x")
    time.sleep(0.1)
"""
CASES = [(how, False) for how in ENDINGS] + [(how, True) for how in (*ENDINGS, "stop")]


def run(tmp_path, source):
    argv = in_a_shell(SUPERVISE, "run", "--", sys.executable, "-c", source)
    return OuterTerminal(argv, env=scratch_environment(tmp_path), cwd=tmp_path, size=(120, 30))


@pytest.mark.parametrize(("how", "held"), CASES)
def test_every_ending_leaves_nothing_behind(tmp_path, how, held):
    with run(tmp_path, WORKER) as screen:
        screen.wait_for("at work")
        if held:
            hold_by_hand(screen)
        turns = (tmp_path / "turns").read_text()
        end(screen, how)
        assert_terminal_is_sane(screen)
        if held:
            assert (tmp_path / "turns").read_text() == turns
        if how not in ("SIGKILL", "host killed"):
            screen.wait_for(SHELL_IS_BACK)
            assert "at work\nsupervise: " in screen.text()
    assert not [*tmp_path.glob("tmp/*"), *tmp_path.rglob("running/*")]


@pytest.mark.parametrize(
    ("trap", "held"), [("-", True), (":", False), (":", True), ("''", True)], ids=["plain", "trap", "held", "ignored"]
)
def test_a_lost_terminal_ends_the_session_with_or_without_a_sighup(tmp_path, trap, held):
    script = f'trap {trap} HUP; "$@"; echo $? > status'
    argv = ["/bin/sh", "-c", script, "sh", SUPERVISE, "run", "--", sys.executable, "-c", WORKER]
    with OuterTerminal(argv, env=scratch_environment(tmp_path), cwd=tmp_path) as screen:
        screen.wait_for("at work")
        if held:
            hold_by_hand(screen)
        turns = (tmp_path / "turns").read_text()
        end(screen, "hang up")
        screen.wait_exit()
    assert not held or (tmp_path / "turns").read_text() == turns
    assert trap == "-" or (tmp_path / "status").read_text() == "143\n"
    assert not [*tmp_path.glob("tmp/*"), *tmp_path.rglob("running/*")]


def test_an_agent_that_ignores_the_polite_signals_is_ended_too(tmp_path):
    stubborn = "import signal\nfor number in (1, 15): signal.signal(number, signal.SIG_IGN)\n"
    with run(tmp_path, stubborn + WORKER) as screen:
        screen.wait_for("at work")
        end(screen, "quit")
        screen.wait_for(f"{SHELL_IS_BACK}: 137")


def test_a_crash_on_the_alternate_screen_keeps_its_last_words(tmp_path):
    crash = "import os\nprint('\\x1b[?1049h\\x1b[?1003hout of memory', flush=True)\nos.kill(os.getpid(), 9)"
    with run(tmp_path, crash) as screen:
        screen.wait_for(f"{SHELL_IS_BACK}: 137")
        assert_terminal_is_sane(screen)
        assert "out of memory" in screen.text()
        assert "exited with status 137" in screen.text()


FLOOD = "import itertools\nprint('at work')\nfor n in itertools.count(): print(str(hash((n, 1))) * 8, flush=True)"


@pytest.mark.parametrize("options", [(), ("--headless",)], ids=["attended", "headless"])
def test_sigterm_ends_us_while_nobody_reads_the_terminal(user, options):
    screen = user.open(*options, "--observe", "run", "--", sys.executable, "-c", FLOOD)
    wait_until(lambda: len(screen.received) > 50_000)
    screen.stop_reading()
    terminal = os.open(screen.device(), os.O_WRONLY | os.O_NOCTTY)
    try:
        wait_until(lambda: not select.select([], [terminal], [], 0.5)[1], "the terminal to fill up")
    finally:
        os.close(terminal)
    os.kill(screen.pid, signal.SIGTERM)
    assert screen.wait_exit(30) == 143
    assert '"type":"end"' in user.journal().read_text()


def test_sigterm_ends_us_while_nobody_reads_a_terminal_that_we_do_not_control(user):
    argv = [SUPERVISE, "--headless", "--observe", "run", "--", sys.executable, "-c", FLOOD]
    far_end, terminal = os.openpty()
    run = subprocess.Popen(argv, env=user.env, cwd=user.project, stdin=subprocess.DEVNULL, stdout=terminal)
    try:
        wait_until(lambda: not select.select([], [terminal], [], 0.5)[1], "the terminal to fill up")
        run.terminate()
        assert run.wait(40) == 143
    finally:
        run.kill()
        os.close(far_end)
        os.close(terminal)


def test_sigterm_ends_us_while_nobody_reads_the_pipe(user):
    argv = [SUPERVISE, "--observe", "run", "--", sys.executable, "-c", FLOOD]
    with subprocess.Popen(argv, env=user.env, cwd=user.project, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        [agent] = [child for child in psutil.Process(run.pid).children() if FLOOD in child.cmdline()]
        wait_until(lambda: stays(agent.cpu_times, agent.cpu_times(), 0.5), "the pipe to fill up")
        run.terminate()
        assert run.wait(40) == 143
    wait_until(lambda: not is_alive(agent.pid))
