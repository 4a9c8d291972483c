"""Real programs in the pane, and the user's shell around it."""

import random
import shlex
import shutil
import termios

import psutil
import pytest

from tests.support.endings import end
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import wait_until
from tests.ui.pane.stage import HOST, HOTKEY, LEFT, RIGHT, TOP, hosted

MODES = (1, 66, 1000, 1002, 1003, 1004, 1006, 1049, 2004, 2026, 2031)
SET_EVERYTHING = r"printf '\033[>7u\033[?1h\033=\033[?1003h\033[?2031h\033[?25l\033[5 q\033[>4;2m'"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def assert_restored(outer):
    assert [mode for mode in MODES if outer.emulator.mode(mode)] == []
    assert outer.emulator.mode(25) and outer.emulator.mode(7)
    assert outer.emulator.get("kitty_keyboard_flags", "uint8_t") == 0


@pytest.fixture
def shell(tmp_path):
    with OuterTerminal(["bash", "--norc"], env=scratch_environment(tmp_path, PS1="shell> "), cwd=tmp_path) as outer:
        outer.wait_for("shell>")
        yield outer


@needs("vim")
def test_the_agent_can_open_an_editor(tmp_path):
    with hosted(
        tmp_path, "sh", "-c", 'echo before; $EDITOR note; echo "saved $(cat note)"', EDITOR="vim -u NONE"
    ) as outer:
        outer.wait_for('"note"')
        outer.send("ihello\x1b:wq\r")
        assert outer.wait_exit() == 0
        assert outer.text() == "before\nsaved hello"


@needs("less")
def test_less_pages(tmp_path):
    with hosted(tmp_path, "sh", "-c", "seq -f 'row %g.' 200 | less") as outer:
        outer.wait_for("row 23.")
        outer.send("\x1b[6~")
        outer.wait_for("row 46.")
        outer.send("q")
        assert outer.wait_exit() == 0


@needs("top")
def test_top_runs(tmp_path):
    with hosted(tmp_path, "top") as outer:
        outer.wait_for("PID")
        outer.send("q")
        assert outer.wait_exit() == 0


def test_ctrl_c_stops_a_flood(tmp_path):
    with hosted(tmp_path, "yes", "flood") as outer:
        outer.wait_for("flood")
        outer.send("\x03")
        assert outer.wait_exit() == 130


def test_a_stalled_link_holds_up_neither_the_agent_nor_its_input(tmp_path):
    script = "echo up; read _; seq -f '%070g' 300000; read _; touch done; echo finished; read _"
    with hosted(tmp_path, "sh", "-c", script, size=(200, 100)) as outer:
        outer.wait_for("up")
        with outer.lock:  # The user's terminal reads nothing meanwhile.
            outer.send("\r\r")
            wait_until((tmp_path / "done").exists)
        outer.wait_for("finished")


def test_a_tiny_window_works(tmp_path):
    with OuterTerminal(
        [SUPERVISE, "run", "--", "cat"], env=scratch_environment(tmp_path), cwd=tmp_path, size=(20, 5)
    ) as outer:
        wait_until(lambda: b"\x1b[?1049h" in outer.received, outer.text)
        outer.send("hello")
        outer.wait_for("hello")
        outer.send("\r\x04")
        assert outer.wait_exit() == 0
        assert_restored(outer)


@pytest.mark.parametrize("how", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_the_terminal_is_restored_after_a_signal(shell, how):
    shell.send(shlex.join([SUPERVISE, "run", "--", "sh", "-c", f"{SET_EVERYTHING}; exec cat"]) + "\r")
    wait_until(lambda: b"\x1b[5 q" in shell.received)
    end(shell, how)
    shell.send("exit\r")
    shell.wait_exit()
    assert_restored(shell)


def test_a_storm_of_resizes_ends_at_the_right_size_with_no_copies(tmp_path):
    script = "seq -f 'row %g.' 40; while read _; do stty size; done"
    with hosted(tmp_path, "sh", "-c", script) as outer:
        outer.wait_for("row 40.")
        sizes = random.Random(1)
        for _ in range(300):
            outer.resize(sizes.randint(1, 200), sizes.randint(1, 60))
        for columns, rows in ((20, 5), (1, 1), (120, 30)):
            outer.resize(columns, rows)
        wait_until(lambda: outer.send("\r") or f"{30 - TOP} {120 - LEFT - RIGHT}" in outer.text())
        outer.send("\x04")
        assert outer.wait_exit() == 0
        assert [outer.emulator.contents().count(f"row {number}.") for number in range(1, 41)] == [1] * 40


@pytest.mark.parametrize(("ending", "keys"), [("exit 3", "\r"), ("kill -KILL $$", "\r"), ("", HOTKEY + b"x")])
def test_the_terminal_is_restored_after_an_exit_a_crash_or_our_own_error(tmp_path, ending, keys):
    with hosted(tmp_path, "sh", "-c", f"{SET_EVERYTHING}; echo up; read _; {ending}") as outer:
        wait_until(lambda: b"\x1b[5 q" in outer.received)
        outer.send(keys)
        assert outer.wait_exit() == {"exit 3": 3, "": 1}.get(ending, 137)
        assert_restored(outer)
        assert termios.tcgetattr(outer.child.child_fd)[3] & termios.ECHO
        assert all(undo in outer.received for undo in (b"\x1b[0 q", b"\x1b[>4m", b"\x1b[23;0t"))


@pytest.mark.parametrize(
    "agent",
    ["echo up; exec cat", "stty -isig -icanon; echo up; head -c1; kill -STOP 0; stty sane; exec cat"],
    ids=["by the terminal", "by itself"],
)
def test_ctrl_z_returns_to_the_shell_and_fg_comes_back(shell, agent):
    shell.send(shlex.join([*HOST, "sh", "-c", agent]) + "\r")
    shell.wait_for("  up ")
    shell.send("\x1a")
    shell.wait_for("Stopped")
    assert "panel" not in shell.text()
    assert sum(process.status() == psutil.STATUS_STOPPED for process in shell.descendants()) == 2
    shell.send("fg\r")
    shell.wait_for("  up ")
    shell.send("again\r")
    wait_until(lambda: shell.text().count("again") == 2)
    shell.send("\x04")
    shell.wait_gone("panel")


def test_the_agent_inherits_the_users_terminal_settings(shell):
    shell.send("stty erase ^H iutf8; stty -g > before; " + shlex.join([*HOST, "sh", "-c", "stty -g > inside"]))
    shell.send("; stty -g > after; cmp before inside && cmp before after; echo status $?.\r")
    shell.wait_for("status 0.", 20)


def test_a_suspended_session_can_be_killed_from_the_shell(shell):
    shell.send(shlex.join([SUPERVISE, "run", "--", "sh", "-c", "printf '%s\\n' UP | tr A-Z a-z; exec cat"]) + "\r")
    wait_until(lambda: shell.emulator.mode(1049) and "\nup " in shell.text())
    shell.send("\x1a")
    shell.wait_for("Stopped")
    shell.send("kill %1\r")
    shell.wait_for("status 143")
