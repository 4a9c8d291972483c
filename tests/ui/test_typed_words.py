"""Words typed in the report are never lost or misused, in the owner's terminal and on the board."""

import os
import signal
import sys

import pytest

from supervisor.ui import pacing
from supervisor.ui.board.board_app import BoardApp
from supervisor.ui.options import UiOptions
from tests.support.dialogs import (
    ESC,
    IGNORE,
    KEEP_GOING,
    STUCK,
    flat,
    hold_by_hand,
    wait_for_report,
)
from tests.support.user import LOOP
from tests.ui.sessions import Viewer

ASKS = "Discard your words?"
NEVER_HOLD, DOWN, UP = "\x1bOS", "\x1b[B", "\x1b[A"
WORDS = "half a direction"


def open_report(user, place):
    """Gives the screen that shows the report, and the owner's."""
    owner = user.start(lines=LOOP)
    wait_for_report(owner)
    if place == "owner":
        return owner, owner
    board = user.open("watch", "--board", size=(80, 24))
    reopen(board)
    return board, owner


def reopen(board):
    board.wait_for("r answer")
    board.send("r")
    wait_for_report(board)


def type_words(screen):
    screen.send(WORDS)
    screen.wait_for(WORDS)


@pytest.mark.parametrize("place", ["owner", "board"])
def test_no_key_releases_the_agent_past_typed_words_without_asking(user, place):
    screen, owner = open_report(user, place)
    # The first key comes in one burst with the words, which are then not yet in the field.
    for keys in (WORDS + KEEP_GOING, IGNORE, NEVER_HOLD):
        screen.send(keys)
        screen.wait_for(ASKS)
        screen.send(keys[-1] if keys == IGNORE else "n")  # The same key again confirms nothing.
        screen.wait_gone(ASKS)
    assert user.sessions()[0]["state"] == "held"
    screen.send("\r")
    owner.wait_for(f"heard: {WORDS}")


def test_words_that_the_user_discards_are_neither_sent_nor_brought_back(user):
    screen, _ = open_report(user, "owner")
    screen.send(WORDS + KEEP_GOING)
    screen.wait_for(ASKS)
    screen.send("y")
    screen.wait_for("keep going")
    screen.wait_gone(STUCK)
    hold_by_hand(screen)
    assert WORDS not in flat(screen)


@pytest.mark.parametrize("place", ["owner", "board"])
def test_unsent_words_are_left_on_the_terminal_when_the_session_ends(user, place):
    screen, _ = open_report(user, place)
    type_words(screen)
    user.run("stop", user.sessions()[0]["id"])
    if place == "board":
        screen.wait_for("Quitting prints your unsent words")
        os.kill(screen.pid, signal.SIGTERM)
    screen.wait_for(f"these words were not sent: {WORDS}")


def test_the_board_keeps_a_draft_while_another_session_is_selected_or_entered(user):
    user.start()
    board, owner = open_report(user, "board")
    type_words(board)
    board.send(ESC)
    board.wait_gone(STUCK)
    board.send(DOWN)
    board.wait_gone("r answer")
    board.send("\r")
    board.wait_for("read-only")
    board.send("q")
    board.wait_for("2 live")
    board.send(UP)
    reopen(board)
    board.send("\r")
    owner.wait_for(f"heard: {WORDS}")


async def test_on_the_board_a_key_that_was_meant_for_one_hold_does_not_approve_the_next(user, monkeypatch):
    monkeypatch.setenv("HOME", user.env["HOME"])
    monkeypatch.setattr(pacing, "PAUSE_SECONDS", 1000)
    user.start(lines=[*LOOP, "call pip install pendulum"])
    session_id = user.wait_until_held()["id"]
    async with BoardApp(UiOptions(), {}).run_test() as pilot:
        board = Viewer(pilot)
        await board.sees("stand-in ready")
        await board.press("r")
        await board.sees("Enter sends")
        await board.press("h", "m")
        user.run("release", session_id, "--keep-going")
        await board.sees("Keys are ignored")
        await board.press("ctrl+g")
        monkeypatch.setattr(pacing, "PAUSE_SECONDS", 0.01)
        await board.press("x")
        await board.sees("Name the package to use")
    assert user.sessions()[0]["hold_kind"] == "library"


BREAKS_WITH_A_FILE = """
import pathlib
from supervisor.cli.main import main
from supervisor.ui.app import SupervisorApp

def subscribe(app, subscribe=SupervisorApp._subscribe):
    subscribe(app)
    app.set_interval(0.05, lambda: 1 / (not pathlib.Path("broken").exists()))

SupervisorApp._subscribe = subscribe
main()
"""


def test_a_screen_that_keeps_crashing_says_so_and_leaves_the_unsent_words(user):
    screen = user.open_program(sys.executable, "-c", BREAKS_WITH_A_FILE, "claude-code", "--lines", *LOOP)
    wait_for_report(screen)
    screen.send("Mind the minus sign")
    screen.wait_for("Mind the minus sign")
    (user.project / "broken").touch()
    screen.wait_exit()
    screen.wait_for("the session was ended. The screen crashed 3 times in a row (ZeroDivisionError).")
    screen.wait_for("these words were not sent: Mind the minus sign")
