import subprocess
import sys

import pytest

from supervisor.demo.script import FILES
from tests.support.dialogs import (
    ASK,
    DIFF,
    ESC,
    FRESH,
    PREVIEW_IS_READY,
    REWIND,
    STOP,
    direct,
    flat,
    start_afresh,
    wait_for_report,
)
from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment


@pytest.mark.shipped
def test_the_demo_is_held_unaided_and_fixes_its_bug_on_a_direction(tmp_path):
    # A path with a space and an accent reaches the hooks' command line.
    home = tmp_path / "zoë's home"
    with OuterTerminal([SUPERVISE, "--theme", "dark", "demo"], env=scratch_environment(home), cwd=tmp_path) as screen:
        screen.wait_for("scripted")
        wait_for_report(screen)
        assert "5994 != 5997" in flat(screen)
        screen.send(DIFF)
        screen.wait_for("9 + ")
        assert "debug_total.py" in screen.text()
        screen.send(f"{REWIND}\r")
        screen.wait_for("Rewind 2 files?")
        screen.send("y")
        screen.wait_for("Rewound 2 files.")
        (cart,) = home.glob("tmp/*/shop/cart.py")
        assert cart.read_text() == FILES["cart.py"].replace("len(cart)", "sum(quantity for _, quantity in cart)")
        assert not cart.with_name("debug_total.py").exists()
        screen.send(ASK)
        screen.wait_for("agent's own words")
        direct(screen, "Look at money.py")
        screen.wait_for("Both tests pass")
        assert "I was told that the user rewound" in flat(screen)
        assert "through the hook" not in flat(screen)
        screen.wait_for("end of the demo")
        screen.send("\x1ce")
        screen.wait_for("Receipt · since the last message")
        screen.send(ESC)
        screen.wait_gone("Receipt · since the last message")
        screen.send("\x03")
        assert screen.wait_exit() == 0
        assert "Both tests pass" in screen.text()
        assert "held once" in flat(screen)
        assert "Receipt: unittest: 2 passed · 2 files, +2 −2" in flat(screen)
    assert not [*home.glob("tmp/*"), *home.rglob("running/*")]


def test_the_demo_starts_afresh_with_an_edited_request_and_really_fixes_its_bug(user):
    screen = user.open("demo", size=(80, 24))
    wait_for_report(screen)
    screen.send(f"Mind the cents{FRESH}")
    screen.wait_for("Start afresh in a new conversation?")
    screen.send(FRESH)
    screen.wait_for(PREVIEW_IS_READY)
    assert "Your direction follows the message: Mind the cents" in flat(screen)
    screen.send("Please: ")
    screen.wait_for("Please: Make the cart tests pass")
    screen.send(ESC)
    screen.wait_gone(PREVIEW_IS_READY)
    user.wait_until_held()

    start_afresh(screen)
    screen.wait_for("Both tests pass")
    (shop,) = user.home.glob("tmp/*/shop")
    assert subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=shop, capture_output=True).returncode == 0
    assert '"Please: Make the cart tests pass\\n\\nMind the cents"' in user.journal().read_text()


def test_with_no_terminal_the_demo_ends_with_its_report(tmp_path):
    done = subprocess.run([SUPERVISE, "demo"], env=scratch_environment(tmp_path), capture_output=True, text=True)
    assert done.returncode == 75
    assert "STUCK REPORT" in done.stderr
    assert "STUCK REPORT" not in done.stdout
    assert ("supervise diff" in done.stderr, "supervise rewind" in done.stderr) == (True, False)
    told = subprocess.run([SUPERVISE, "report"], env=scratch_environment(tmp_path), capture_output=True, text=True)
    assert "stopped by supervise (nobody was there to answer)" in told.stdout


def test_at_a_cost_ceiling_the_demo_gives_one_figure_and_estimates_nothing(user):
    report = user.run("--max-cost", "0.05", "demo").stderr
    spent = report.partition("It has spent ")[2].partition(",")[0]
    assert f"- {spent} in this session" in report
    assert "estimated" not in report


def test_a_small_window_shows_its_watcher_and_the_postmortem_says_who_stopped_the_agent(user):
    screen = user.open("--max-turns", "2", "demo", size=(80, 24))
    wait_for_report(screen)
    assert "2 turns without progress" in flat(screen)
    user.open("watch")
    screen.wait_for("1 watching")
    screen.send(STOP)
    screen.wait_for("Stop the agent?")
    screen.send("y")
    screen.wait_exit()
    assert "The agent was stopped by the user while it was held" in user.run("report").stdout
