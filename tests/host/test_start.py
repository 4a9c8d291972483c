"""The agent starts, and shows its first screen, before most of our code is imported."""

import sys

import psutil
import pytest
from pyghostty import Terminal

from tests.support.waiting import stays, wait_until

ENTER_SCREEN, LEAVE_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"

WITH_A_SLOW_IMPORT = """
import os, sys, time
from supervisor.cli.entry import main

def wait_for_go(event, arguments):
    while event == "import" and arguments[0] == "textual" and not os.path.exists("go"):
        time.sleep(0.01)

sys.addaudithook(wait_for_go)
main()
"""

TELLS_ITS_IMPORTS = """
import pathlib, sys
from supervisor.cli.entry import main

def tell(event, arguments):
    if event == "os.forkpty":
        pathlib.Path("imported").write_text(" ".join(sys.modules))

sys.addaudithook(tell)
main()
"""

INTERRUPTED_IN_AN_IMPORT = """
import signal, sys

module = sys.argv.pop(1)
sys.addaudithook(lambda event, arguments: event == "import" and arguments[0] == module and signal.raise_signal(2))
from supervisor.cli.entry import main

main()
"""


@pytest.mark.parametrize(
    ("module", "command"),
    [("supervisor.agents.registry", "claude-code"), ("supervisor.host.launch", "claude-code"), ("click", "ls")],
)
def test_ctrl_c_during_the_first_imports_leaves_no_traceback(user, module, command):
    screen = user.open_program(sys.executable, "-c", INTERRUPTED_IN_AN_IMPORT, module, command)
    assert (screen.wait_exit(), screen.text().strip()) == (130, "")


def test_the_first_screen_shows_before_the_panels_and_stays_and_no_key_is_lost(user):
    agent = "printf '\\033[6n'; read -rs -d R; echo my prompt; read -r line; echo got $line; read -r"
    screen = user.open_program(sys.executable, "-c", WITH_A_SLOW_IMPORT, "run", "bash", "-c", agent)
    wait_until(lambda: "my prompt" in screen.text(), screen.text)
    assert [line.rstrip() for line in screen.text().rstrip().splitlines()] == [" supervise is starting", "my prompt"]
    shown_after = len(screen.received)
    screen.send("typed early\r")
    (user.project / "go").touch()
    screen.wait_for("got typed early")
    screen.wait_for("Intern mode")

    received, replay = bytes(screen.received), Terminal(160, 48)
    replay.feed(received[:shown_after])
    for piece in received[shown_after:].split(b"\x1b")[1:]:
        replay.feed(b"\x1b" + piece)
        assert replay.text().splitlines()[1].startswith("my prompt")
    screen.send("\r")
    assert screen.wait_exit() == 0
    assert (screen.received.count(ENTER_SCREEN), screen.received.count(LEAVE_SCREEN)) == (1, 1)


def test_a_hook_that_comes_before_the_session_waits_for_it(user):
    screen = user.open_program(sys.executable, "-c", WITH_A_SLOW_IMPORT, "claude-code", "--lines", "run touch ran")
    wait_until(lambda: any("relay.py" in command_line(each) for each in screen.descendants()), "the first hook")
    assert stays((user.project / "ran").exists, False, 0.5)
    (user.project / "go").touch()
    wait_until((user.project / "ran").exists, "the call to run")


def command_line(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def test_nothing_slow_is_imported_before_the_agent_starts(user):
    user.open_program(sys.executable, "-c", TELLS_ITS_IMPORTS, "claude-code").wait_for("stand-in ready")
    imported = set((user.project / "imported").read_text().split())
    assert "supervisor.agents.claude.launch" in imported
    assert not imported & {
        "asyncio",
        "click",
        "dataclasses",
        "h11",
        "psutil",
        "rich",
        "supervisor.core",
        "_cffi_backend",
    }


@pytest.mark.parametrize(
    ("file", "text", "problem"),
    [
        ("config.toml", '[ui]\ntheme = "plaid"', "There is no theme 'plaid'"),
        ("config.toml", '[ui.keys]\nnothing = "f2"', "nothing"),
        ("themes/terminal.toml", 'accent = "plaid"', "is not a colour"),
    ],
)
def test_a_wrong_theme_or_key_stops_the_launch_before_the_agent_starts(user, file, text, problem):
    path = user.home / "config" / "supervise" / file
    path.parent.mkdir(parents=True)
    path.write_text(text)
    screen = user.open("run", "touch", "ran", size=(400, 24))
    assert screen.wait_exit() == 2
    assert problem in screen.text()
    assert not (user.project / "ran").exists()
