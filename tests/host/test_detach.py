"""Detach, attach and stop, through real pseudo-terminals."""

import json
import os
import shlex
import signal
import sys
import termios

import psutil
import pytest

from supervisor.client.protocol import all_addresses
from tests.support.dialogs import DETACH, MENU, STUCK, direct, hold_by_hand, wait_for_report
from tests.support.endings import SHELL_IS_BACK, assert_terminal_is_sane, host_of, in_a_shell, is_alive, wait_until_gone
from tests.support.outer_terminal import SUPERVISE
from tests.support.user import LOOP
from tests.support.waiting import wait_until

SIZES = 'echo up; while read -r line; do echo "$line at $(stty size)"; done'
# Kitty keys, modifyOtherKeys, application cursor keys, a bar cursor and a title.
SET_MODES = r"printf '\033[>1u\033[>4;2m\033[?1h\033[5 q\033]0;its title\a'"
WORKER = "echo at work; while :; do printf x >> turns; sleep 0.1; done"


def start_detached(user, *command):
    done = user.run("--detach", *command)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.removesuffix("\n")


def attach(user, *args, size=(120, 30)):
    return user.open_program(*in_a_shell(SUPERVISE, "attach", *args), size=size)


def address_of(session_id):
    return next(address for address in all_addresses() if address.id == session_id)


def wait_until_detached(user):
    return wait_until(lambda: next((each["id"] for each in user.sessions() if each["detached"]), None), "a detach")


def test_the_menu_detaches_and_attach_brings_back_screen_scrollback_and_modes(user):
    first = user.open_program(*in_a_shell(SUPERVISE, "run", "--", "sh", "-c", f"{SET_MODES}; seq 1000 1500; {SIZES}"))
    first.wait_for("1500")
    terminal = first.device()
    first.send(MENU + DETACH)
    first.wait_for(f"{SHELL_IS_BACK}: 0")
    assert_terminal_is_sane(first)
    assert not first.emulator.mode(1)
    assert first.received.count(b"\x1b[>1u") == first.received.count(b"\x1b[<u") == 1
    session_id = wait_until_detached(user)
    assert f"supervise attach {session_id}" in first.text()
    assert "detached" in user.run("ls").stdout
    if sys.platform == "linux":  # Or an ssh login could not end.
        host = psutil.Process(address_of(session_id).pid)
        held = [f"/proc/{each.pid}/fd" for each in (host, *host.children())]
        assert terminal not in [os.path.realpath(entry) for folder in held for entry in os.scandir(folder)]

    second = attach(user, size=(100, 20))
    second.wait_for("1500")
    wait_until(lambda: all(each in second.received for each in (b"\x1b[>1u", b"\x1b[>4;2m", b"\x1b[5 q", b"its title")))
    assert second.emulator.mode(1)
    assert not user.sessions()[0]["detached"]
    second.send("\x1b[5;2~" * 40)
    second.wait_for("1000")
    second.send("hello\r")
    second.wait_for("hello at 18 100")
    second.resize(90, 25)
    wait_until(lambda: second.send("again\r") or "again at 23 90" in second.text(), second.text)
    second.send("\x04")
    second.wait_for(f"{SHELL_IS_BACK}: 0")
    assert "again at 23 90" in second.text()
    assert_terminal_is_sane(second)


def test_a_detached_start_is_judged_alerts_and_ends_with_the_agents_status(user):
    user.configure(f"[alerts]\ncommand = {json.dumps(['sh', '-c', 'cat > alert.json'])}\n")
    session_id = start_detached(user, "claude-code", "--lines", *LOOP)
    assert user.wait_until_held()["id"] == session_id
    alert = user.project / "alert.json"
    assert json.loads(wait_until(lambda: alert.exists() and alert.read_text()))["session"] == session_id
    screen = attach(user, session_id[:4], size=(80, 24))
    wait_for_report(screen)
    direct(screen, "Look at the minus sign")
    screen.wait_gone(STUCK)
    screen.send("exit 7\r")
    screen.wait_for(f"{SHELL_IS_BACK}: 7")
    assert "exited with status 7" in screen.text()


def test_a_hold_that_comes_back_in_a_detached_start_alerts(user):
    assert user.headless(*LOOP).returncode == 75
    user.configure(f"[alerts]\ncommand = {json.dumps(['sh', '-c', 'cat > alert.json'])}\n")
    session_id = start_detached(user, "claude-code", "--resume", "first")
    alert = user.project / "alert.json"
    assert json.loads(wait_until(lambda: alert.exists() and alert.read_text()))["session"] == session_id


def test_queries_are_answered_with_no_terminal(user):
    asks = r"""
import os, tty
tty.setraw(0)
os.write(1, b"\x1b]11;?\x07\x1b[6n\x1b[c")
answers = b""
while not answers.endswith(b"c"):
    answers += os.read(0, 100)
open("answers", "wb").write(answers)
"""
    start_detached(user, "run", "--", sys.executable, "-c", asks)
    answers = user.project / "answers"
    assert wait_until(lambda: answers.exists() and answers.read_bytes()).startswith(b"\x1b]11;rgb:0000/0000/0000")
    assert b"\x1b[1;1R\x1b[?" in answers.read_bytes()


@pytest.mark.parametrize("how", ["hang up", "SIGHUP", "SIGTERM", "SIGKILL"])
def test_with_persist_losing_the_terminal_or_the_client_loses_nothing(user, how):
    user.configure("persist = true")
    first = user.open_program(*in_a_shell(SUPERVISE, "run", "--", "sh", "-c", SIZES))
    first.wait_for("up")
    first.send("half a li")
    first.wait_for("half a li")
    if how == "hang up":
        first.hang_up()
    else:
        psutil.Process(first.pid).children()[0].send_signal(signal.Signals[how])
        said = f"{SHELL_IS_BACK}: {128 + signal.Signals[how]}"
        # After SIGKILL the shell may print before the host has left the alternate screen, which takes the words along.
        wait_until(lambda: said.encode() in first.received if how == "SIGKILL" else said in first.text(), first.text)
    session_id = wait_until_detached(user)
    if how != "hang up":
        assert_terminal_is_sane(first)
    second = attach(user, session_id)
    second.wait_for("half a li")
    second.send("ne\r")
    second.wait_for("half a line at 28 82")
    second.hang_up()
    assert wait_until_detached(user) == session_id


def test_a_project_cannot_make_its_sessions_persist(user):
    (user.project / ".supervise.toml").write_text("persist = true")
    screen = user.start()
    host = host_of(screen.pid)
    screen.hang_up()
    wait_until_gone([host])


def test_a_second_attach_takes_over_and_tells_the_first(user):
    first = user.open_program(*in_a_shell(SUPERVISE, "run", "--", "sh", "-c", SIZES))
    first.wait_for("up")
    second = attach(user)
    first.wait_for("attached from another terminal")
    first.wait_for(f"{SHELL_IS_BACK}: 0")
    assert_terminal_is_sane(first)
    first.send("stray\r")
    first.hang_up()
    second.wait_for("up")
    second.send("mine\r")
    second.wait_for("mine at 28 82")
    assert "stray" not in second.text()


def test_attach_takes_over_from_a_link_that_has_stalled(user):
    flood = "echo up; read _; while [ ! -e enough ]; do seq -f '%070g' $$ 99999999 | head -n 5000; date; done; " + SIZES
    first = user.open_program(*in_a_shell(SUPERVISE, "--observe", "run", "--", "sh", "-c", flood))
    first.wait_for("up")
    terminal = os.open(first.device(), os.O_WRONLY | os.O_NOCTTY)
    try:
        termios.tcflow(terminal, termios.TCOOFF)
        first.send("\r")
        second = attach(user)
        second.wait_for("00000")
        (user.project / "enough").touch()
        second.send("after\r")
        second.wait_for("after at")
        termios.tcflow(terminal, termios.TCOON)
    finally:
        os.close(terminal)
    first.wait_for("attached from another terminal")
    assert_terminal_is_sane(first)


@pytest.fixture
def shell(user):
    user.env["PS1"] = "prompt> "
    screen = user.open_program("bash", "--norc")
    screen.wait_for("prompt>")
    return screen


def test_ctrl_z_and_fg_work_when_attached_and_another_terminal_can_take_a_suspended_session(user, shell):
    session_id = start_detached(user, "run", "--", "sh", "-c", SIZES)
    shell.send(f"{SUPERVISE} attach {session_id}\r")
    shell.wait_for("Intern mode")
    shell.send("\x1a")
    shell.wait_for("Stopped")
    shell.send("bg; echo back$?\r")
    shell.wait_for("back0")
    shell.send("clear; fg\r")
    shell.wait_for("Intern mode")
    shell.send("one\r")
    shell.wait_for("one at 46 122")
    shell.send("\x1a")
    shell.wait_for("Stopped")
    other = attach(user, session_id)
    other.wait_for("one at")
    other.send("two\r")
    other.wait_for("two at 28 82")
    shell.send("fg\r")
    shell.wait_for("attached from another terminal")


def test_a_stopped_client_leaves_the_keyboard_to_the_shell(user, shell):
    shell.send(shlex.join([SUPERVISE, "run", "--", "sh", "-c", SIZES]) + "\r")
    shell.wait_for("Intern mode")
    psutil.Process(shell.pid).children()[0].suspend()
    shell.wait_gone("Intern mode")
    shell.send("fg\r")
    shell.wait_for("Intern mode")
    shell.send("one\r")
    shell.wait_for("one at 46 122")


@pytest.mark.parametrize("how", ["stop", "host killed"])
def test_ending_a_held_and_detached_session_lets_no_turn_through_and_leaves_nothing(user, how):
    screen = user.open("run", "--", "sh", "-c", WORKER)
    screen.wait_for("at work")
    host = host_of(screen.pid)
    hold_by_hand(screen)
    screen.send(MENU + DETACH)
    assert screen.wait_exit() == 0
    session_id = wait_until_detached(user)
    started = [host, *host.children(recursive=True)]
    turns = (user.project / "turns").read_text()
    if how == "stop":
        assert "has ended" in user.run("stop", session_id).stdout
        assert not is_alive(host.pid)
    else:
        host.kill()
    wait_until_gone(started)
    assert (user.project / "turns").read_text() == turns
    assert not [*user.home.glob("tmp/*"), *user.home.rglob("running/*")]
    assert "has ended" in user.run("stop", session_id).stderr


def test_stop_ends_an_attached_session_and_a_headless_one(user):
    screen = user.open("run", "--", "sh", "-c", WORKER)
    screen.wait_for("at work")
    assert user.run("stop", user.sessions()[0]["id"]).returncode == 0
    assert screen.wait_exit() == 143

    headless = user.open("--headless", "--task", "night", "run", "--", "sh", "-c", f"trap 'exit 0' TERM HUP; {WORKER}")
    headless.wait_for("at work")
    session = wait_until(lambda: next((each for each in user.sessions() if each["state"] != "ended"), None))
    assert not session["detached"]
    attach(user, session["id"]).wait_for("no screen to attach to")
    assert user.run("stop", session["id"]).returncode == 0
    assert headless.wait_exit() == 143
    assert "stopped by hand" in user.run("report", "--task", "night").stdout


def test_an_attached_client_says_so_when_the_host_is_killed(user):
    session_id = start_detached(user, "run", "--", "sh", "-c", f"{SET_MODES}; {SIZES}")
    screen = attach(user, session_id)
    screen.wait_for("Intern mode")
    os.kill(address_of(session_id).pid, signal.SIGKILL)
    screen.wait_for(f"{SHELL_IS_BACK}: 2")
    assert "was killed" in screen.text()
    assert_terminal_is_sane(screen)


@pytest.mark.parametrize("verb", ["attach", "stop"])
def test_the_agent_can_neither_attach_nor_stop(user, verb):
    screen = user.start(lines=[f"system env -i {SUPERVISE} {verb} $SUPERVISE_SESSION"])
    screen.wait_for("status 2")
    assert "Refused" in screen.text()
    screen.wait_for("refused: the agent ran")
    screen.send("exit 5\r")
    assert screen.wait_exit() == 5


def test_what_cannot_be_done_gets_one_line(user):
    assert "headless" in user.run("--detach", "claude-code", "-p", "pass").stderr
    (broken := user.project / "broken").write_text("#!/no/such/interpreter\n")
    broken.chmod(0o755)
    done = user.run("--detach", "run", "--", "./broken")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "No session is live" in user.run("attach").stderr
    session_id = start_detached(user, "run", "--", "cat")
    assert "needs a terminal" in user.run("attach", session_id).stderr


def test_with_no_id_another_projects_session_is_reached_only_by_attach_from_home(user, tmp_path):
    session_id = start_detached(user, "run", "--", "cat")
    (other := tmp_path / "other").mkdir()
    for verb in ("attach", "diff"):
        assert "in this project" in user.run(verb, cwd=other).stderr
    assert f"supervise attach {session_id}" in user.run("attach", cwd=user.home).stderr  # It lacks only a terminal.
    assert f"in {user.project.resolve()} has ended" in user.run("stop", session_id, cwd=other).stdout


# One interpreter for all rounds, since starting it would be most of their time.
ROUNDS = """
import sys
from supervisor.client.catalogue import named_live
from supervisor.client.lifetime import lend_terminal
address = named_live(sys.argv[1])
while lend_terminal(address).status == 0:
    input("between rounds")
"""


def test_a_hundred_rounds_leak_no_descriptor_process_or_terminal_mode(user):
    session_id = start_detached(user, "run", "--", "sh", "-c", f"{SET_MODES}; {SIZES}")
    host = psutil.Process(address_of(session_id).pid)
    screen = user.open_program(sys.executable, "-c", ROUNDS, session_id, size=(80, 24))
    settings = []
    counts = []
    for number in range(1, 101):
        wait_until(lambda: screen.emulator.mode(1), screen.text)
        screen.send(MENU + DETACH)
        wait_until(lambda number=number: screen.received.count(b"between rounds") == number, screen.text)
        assert_terminal_is_sane(screen)
        assert not screen.emulator.mode(1)
        settings.append(termios.tcgetattr(screen.child.child_fd))
        counts.append((host.num_fds(), len(host.children())))
        screen.send("\r" * (number < 100))
    assert min(counts[-10:]) <= min(counts[10:20])
    assert all(each == settings[0] for each in settings)
    assert screen.received.count(b"\x1b[>1u") == screen.received.count(b"\x1b[<u") == 100
    assert screen.received.count(b"\x1b[22;0t") == screen.received.count(b"\x1b[23;0t")
