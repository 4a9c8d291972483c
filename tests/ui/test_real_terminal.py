"""The menu and the report through a real pseudo-terminal, where input is parsed from bytes."""

import re
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment
from tests.support.waiting import wait_until

MENU = "\x1c"
READY = "Enter sends"
ECHO = """
import os, tty
tty.setraw(0)
os.write(1, b"listening\\r\\n")
while data := os.read(0, 100):
    os.write(1, data.hex().encode())
"""
SIZES = """
import os, signal
def show(*_):
    os.write(1, b"%dx%d " % tuple(os.get_terminal_size()))
signal.signal(signal.SIGWINCH, show)
show()
while True:
    signal.pause()
"""
WATCHER = """
import asyncio, signal
from textual.app import active_app
from supervisor.view.snapshot import Role
from supervisor.terminal.terminal import Terminal
from supervisor.ui.options import UiOptions
from supervisor.ui.run import run_ui
from tests.ui.sessions import SetSession

class Session(SetSession):
    def subscribe(self, changed):
        super().subscribe(changed)
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, active_app.get().call_later, lambda: 1 / 0)
        terminal.on_output(lambda _: 1 / 0)
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, terminal.feed, b".")

    def degrade(self, part, error):
        self.set(warnings=(f"{part}: {error}",))

terminal = Terminal((80, 24))
terminal.feed(b"the agent's output")
asyncio.run(run_ui(Session(Role.WATCHER, terminal), UiOptions()))
"""
# A foreground or background colour, as in ESC[1;36m.
COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:[34][0-8]|9[0-7])(?:;\d+)*m")


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, size=(120, 36), **environment):
        env = scratch_environment(tmp_path, **environment)
        started.append(OuterTerminal([SUPERVISE, *arguments], env=env, cwd=tmp_path, size=size))
        return started[-1]

    yield start
    for terminal in started:
        terminal.close()


@pytest.fixture
def echo(start):
    """A program that shows each byte it gets, in hex."""
    terminal = start("run", "--", sys.executable, "-c", ECHO)
    terminal.wait_for("listening")
    return terminal


@contextmanager
def watcher(folder):
    env = scratch_environment(folder, PYTHONPATH=str(Path(__file__).parents[2]))
    with OuterTerminal([sys.executable, "-c", WATCHER], env=env, cwd=folder) as terminal:
        terminal.wait_for("the agent's output")
        terminal.send("x")
        terminal.wait_for("You are watching")
        yield terminal


def click(terminal, text):
    terminal.wait_for(text)
    y, line = next((y, line) for y, line in enumerate(terminal.text().split("\n"), 1) if text in line)
    terminal.send(f"\x1b[<0;{line.index(text) + 1};{y}M\x1b[<0;{line.index(text) + 1};{y}m")


def test_menu_keys_stay_ours_and_the_rest_reaches_the_program_even_in_one_burst(echo):
    echo.send(f"a{MENU}ib{MENU}{MENU}c\x11\x10\t")
    echo.wait_for("61621c63111009")
    echo.wait_for("intern mode off")
    click(echo, "Progress")
    echo.send("d")
    echo.wait_for("61621c6311100964")
    click(echo, "Intern mode")
    echo.wait_for("Details")
    echo.send("\x1b")
    echo.wait_gone("Details")
    echo.send("e")
    echo.wait_for("61621c631110096465")


def test_quit_asks_first_and_leaves_nothing_behind(echo):
    echo.send(f"{MENU}qna")
    echo.wait_for("61")
    processes = echo.descendants()
    echo.send(f"{MENU}q")
    echo.wait_for("Stop the agent?")
    echo.send("y")
    echo.wait_exit()
    wait_until(lambda: not any(process.is_running() and process.status() != "zombie" for process in processes))
    assert not echo.emulator.mode(1049)


def test_typing_in_flight_does_not_answer_the_report_and_escape_leaves_it_held(start):
    terminal = start("demo", size=(80, 24))
    terminal.wait_for("working")
    terminal.send(f"{MENU}hand then this\r\x07")
    terminal.wait_for(READY)
    assert "Tell the agent what to do" in terminal.text()
    terminal.send("ox\x7fk\r")
    terminal.wait_for("»")
    terminal.send("\x1b")
    terminal.wait_for("shows the report")
    terminal.send("x\r")
    terminal.wait_for("keys do not reach the agent")
    assert "HELD" in terminal.text()
    terminal.send(f"{MENU}r")
    terminal.wait_for("│ ok ")
    terminal.send("\x15\x1b[200~Look at money.py\rand its rounding\x1b[201~")
    terminal.wait_for("│ and its rounding")
    terminal.send("\r")
    terminal.wait_gone("STUCK REPORT")
    terminal.wait_for("Both tests pass")


def test_hidden_panels_stay_hidden_and_the_next_agent_starts_at_the_full_width(start):
    first = start("run", "--", sys.executable, "-c", SIZES)
    first.wait_for("82x34")
    first.send(f"{MENU}p")
    first.wait_for("120x34")
    second = start("run", "--", sys.executable, "-c", SIZES)
    second.wait_for("intern mode 0/12")
    second.wait_for("120x34")
    assert "82x34" not in second.text()


def test_the_header_says_that_another_session_is_held_until_that_one_is_gone(start, echo):
    other = start("run", "--", sys.executable, "-c", ECHO)
    other.wait_for("listening")
    other.send(f"{MENU}h")
    other.wait_for(READY)
    echo.wait_for("is held")
    assert "is held" not in other.text().split("\n")[0]
    other.close()
    echo.wait_gone("is held")


def test_a_finished_session_leaves_the_others_headers_once_it_is_seen(user):
    finished, working = user.start(lines=["hook Stop"]), user.start(lines=["pass"])
    working.wait_for("has finished")
    finished.send(MENU)
    working.wait_gone("has finished")


def test_the_counters_stay_in_sight_beside_the_report(echo):
    echo.send(f"{MENU}h")
    echo.wait_for(READY)
    assert "│ Intern mode" in echo.text()


def test_the_program_is_resized_once_for_each_new_window_and_never_by_a_hold(start):
    terminal = start("run", "--", sys.executable, "-c", SIZES, size=(160, 48))
    terminal.wait_for("122x46")
    terminal.resize(100, 30)
    terminal.wait_for("122x46 100x28")
    terminal.send(f"{MENU}h")
    terminal.wait_for(READY)
    terminal.resize(140, 40)
    terminal.wait_for("│ Intern mode")
    terminal.send("\x07")
    terminal.wait_for("122x46 100x28 102x38")


def test_a_watcher_sees_the_pane_survives_a_crash_of_the_screen_and_leaves_with_q(tmp_path):
    with watcher(tmp_path) as terminal:
        terminal.child.kill(signal.SIGUSR1)
        terminal.wait_for("screen: division by zero")
        terminal.wait_for("the agent's output")
        terminal.send("q")
        assert terminal.wait_exit() == 0
        assert b"Traceback" not in terminal.received


@pytest.mark.parametrize("before", ["", "read _;"], ids=["before the screen is up", "just before the exit"])
def test_a_bell_a_clipboard_write_and_a_notification_are_never_lost(start, before):
    said = r"printf '\033]52;c;aGk=\a\033]9;done\a\a'"
    terminal = start("run", "--", "sh", "-c", f"{before} {said}")
    if before:
        terminal.wait_for("Intern mode")
        terminal.send("\r")
    assert terminal.wait_exit() == 0
    assert terminal.received.count(b"\x1b]52;c;aGk=\a\x1b]9;done\a\a") == 1


def test_the_menu_and_the_report_take_kitty_keys_with_num_lock_and_releases(echo):
    def tap(code, modifiers=1):
        return f"\x1b[{code};{modifiers + 128}u\x1b[{code};{modifiers + 128}:3u"

    echo.send(tap(92, 5) + tap(ord("h")))
    echo.wait_for(READY)
    echo.send(tap("103:71", 2) + tap(ord("o")) + tap(ord("x")) + tap(127, 2) + tap(32, 2) + tap(57400))
    echo.wait_for("│ Go 1 ")
    echo.send(tap(27))
    echo.wait_for("shows the report")
    echo.send(tap(92, 5) + tap(ord("r")))
    echo.wait_for("│ Go 1 ")
    echo.send(tap(ord("g"), 5))
    echo.wait_for("Discard your words?")
    echo.send(tap(ord("y")))
    echo.wait_gone("HELD")


def test_a_release_ends_a_look_at_the_scrollback(start):
    terminal = start("run", "--", "sh", "-c", "seq 1000 1500; cat")
    terminal.wait_for("1500")
    terminal.send(f"{MENU}h")
    terminal.wait_for(READY)
    terminal.send("\x1b")
    terminal.wait_for("shows the report")
    terminal.send("\x1b[5~" * 3)
    terminal.wait_for("scrolled back")
    terminal.send(f"{MENU}r\x07")
    terminal.wait_gone("scrolled back")
    terminal.wait_for("1500")


def test_no_color_draws_the_panels_and_the_report_without_colour(start):
    terminal = start("--theme", "dark", "run", "--", "cat", NO_COLOR="1")
    terminal.wait_for("Intern mode")
    terminal.send(f"{MENU}h")
    terminal.wait_for(READY)
    assert not COLOUR.search(terminal.received)


def test_an_error_while_the_pane_paints_is_reported_and_the_screen_stays(tmp_path):
    with watcher(tmp_path) as terminal:
        terminal.child.kill(signal.SIGUSR2)
        terminal.wait_for("background work: division by zero")
        assert terminal.received.count(b"\x1b[?1049h") == 1


def test_the_pane_is_faint_behind_a_dialog_and_itself_again_afterwards(start):
    terminal = start("run", "--", "sh", "-c", "echo output; cat")

    def is_faint():
        with terminal.lock:
            return terminal.emulator.style(0, 1)["faint"]

    terminal.wait_for("output")
    terminal.send(f"{MENU}h")
    terminal.wait_for(READY)
    wait_until(is_faint)
    terminal.send("\x1b")
    wait_until(lambda: not is_faint())


def test_never_hold_says_what_it_covers_and_ends_the_hold(start):
    terminal = start("demo", size=(80, 24))
    terminal.wait_for(READY)
    terminal.send("\x1bOQ")
    terminal.wait_for("failing again and again")
    assert re.search("F4 Never hold for this here: .*test_total", terminal.text())
    terminal.send("\x1bOS")
    terminal.wait_gone("STUCK REPORT")
