"""The board, suggestions and answers from elsewhere, through real pseudo-terminals."""

import os
import signal

import pytest

from supervisor.client.protocol import all_addresses
from supervisor.ui.pane.painter import rows_that_matter
from tests.support.dialogs import DETACH, ESC, KEEP_GOING, MENU, STUCK, direct, flat, hold_by_hand, wait_for_report
from tests.support.user import LOOP
from tests.support.waiting import stays, wait_until

SMALL = (80, 24)
DOWN, F5, STOP = "\x1b[B", "\x1b[15~", "\x18"


def start_in(user, project, *lines):
    user.project = user.home / project
    user.project.mkdir()
    return user.start(lines=[f'print "the screen of {project}"', *lines])


def wait_for_order(board, *projects):
    def listed():
        return [line.split()[1] for line in board.text().splitlines()[2 : 2 + len(projects)] if line.strip()]

    wait_until(lambda: listed() == list(projects), board.text)


def test_the_neediest_come_first_and_the_selection_stays_with_its_session(user):
    done = start_in(user, "done", "hook Stop")
    busy = start_in(user, "busy")
    start_in(user, "asks", "dialog AskUserQuestion")
    board = user.open("watch", size=SMALL)
    wait_for_order(board, "asks", "done", "busy")
    for reason in ("has a question", "has finished", "working", "2 need you"):
        board.wait_for(reason)
    assert "$0" not in board.text()

    board.wait_for("the screen of asks")
    board.send(DOWN)
    board.wait_for("─ ~/done")
    busy.send("dialog Bash\r")
    start_in(user, "new", *LOOP)
    wait_for_order(board, "new", "busy", "asks", "done")
    board.send("\r")
    board.wait_for("read-only")
    board.wait_for("the screen of done")
    board.send("q")
    board.wait_for("4 live")
    board.wait_for("─ ~/done")

    done.send("exit\r")
    board.wait_for("has ended")
    wait_for_order(board, "new", "busy", "asks", "done")
    board.wait_for("3 live, 1 ended")
    busy.send("hook Stop\r")
    board.wait_for("↑↓ choose")
    os.kill(board.pid, signal.SIGTERM)
    assert board.wait_exit() == 0


def test_a_finish_is_seen_on_the_board_or_in_its_terminal_but_not_by_a_board_left_open(user):
    first = start_in(user, "first", "hook Stop")
    first.wait_for("done 2.")
    start_in(user, "second", "pass", "hook Stop").wait_for("done 3.")
    board = user.open("watch", size=SMALL)
    board.wait_for("2 need you")
    assert stays(lambda: "2 need you" in board.text(), True, 2)
    first.send("\x1b[I")  # Its window gets the focus.
    board.wait_for("1 needs you")
    wait_for_order(board, "second", "first")
    board.send("\x1b[A")
    board.wait_for("none needs you")
    assert [(session["needs"], session["seen"]) for session in user.sessions()] == [("finished", True)] * 2


def test_a_reply_that_fails_keeps_its_words_even_past_the_sessions_end(user):
    owner = start_in(user, "first", "hook Stop")
    board = user.open("watch", "--board", size=SMALL)
    board.wait_for("r reply")
    board.send("r")
    board.wait_for("Your next message to first")
    board.send("quit [b]guessing\r")
    board.wait_for("prompt is not in sight")  # The stand-in draws none.
    board.send(ESC)
    board.wait_gone("Your next message")
    board.send("r")
    board.wait_for("quit [b]guessing")
    owner.send("exit\r")
    board.wait_for("Quitting prints your unsent words")
    os.kill(board.pid, signal.SIGTERM)
    board.wait_for("these words were not sent: quit [b]guessing")


def test_a_hold_is_answered_in_place_beside_a_stalled_session(user):
    start_in(user, "stalled")
    [stalled] = user.sessions()
    [pid] = [address.pid for address in all_addresses() if address.id == stalled["id"]]
    owner = start_in(user, "stuck", *LOOP)
    wait_for_report(owner)
    os.kill(pid, signal.SIGSTOP)
    try:
        board = user.open("watch", size=SMALL)
        board.wait_for("not answering")
        board.wait_for("r answer")
        board.send("r")
        wait_for_report(board)
        direct(board, "ok")
        board.wait_for("»")
        direct(board, ", a quick look at the minus sign")
        owner.wait_for("heard: ok, a quick look at the minus sign")
        owner.wait_for("released from the board")
        board.wait_gone(STUCK)
        board.wait_for("none needs you")
    finally:
        os.kill(pid, signal.SIGCONT)
    board.wait_gone("not answering")

    hold_by_hand(owner)
    board.wait_for("r answer")
    board.send("r")
    wait_for_report(board)
    board.send(KEEP_GOING)
    owner.wait_for("released from the board: keep going")
    board.wait_gone(STUCK)
    board.send("q")
    assert board.wait_exit() == 0


def test_the_board_stops_a_held_agent(user):
    owner = start_in(user, "stuck", *LOOP)
    wait_for_report(owner)
    board = user.open("watch", "--board", size=SMALL)
    board.wait_for("r answer")
    board.send("r")
    wait_for_report(board)
    board.send(STOP)
    board.wait_for("Stop the agent?")
    board.send("y")
    owner.wait_exit()
    board.wait_for("has ended")
    board.wait_for("Hold 1: ")
    assert "ended from the board" in user.journal().read_text()


def test_a_key_attaches_and_the_board_comes_back_however_the_session_is_left(user):
    owner = start_in(user, "first")
    [session] = user.sessions()
    board = user.open("watch", "--board", size=SMALL)

    def attach():
        board.wait_for("1 live")
        board.send("a")
        board.wait_gone("1 live")
        board.wait_for("intern mode")

    attach()
    owner.wait_for("attached from another terminal")
    assert owner.wait_exit() == 0
    board.send('print "typed on the board"\r')
    board.wait_for("done 2.")
    board.send(MENU + DETACH)
    attach()
    user.open("attach", session["id"]).wait_for("typed on the board")
    board.wait_for(f"Session {session['id']} was attached from another terminal")
    attach()
    board.send("exit 3\r")
    board.wait_for(f"Session {session['id']} has ended")
    board.send("q")
    assert board.wait_exit() == 0


def test_the_board_says_why_it_cannot_attach_and_a_signal_leaves_the_session_running(user):
    headless = user.open("--headless", "run", "--", "cat")
    board = user.open("watch", "--board", size=SMALL)
    board.wait_for("1 live")
    board.send("a")
    board.wait_for("This run is headless")
    board.wait_for("1 live")
    headless.send("\x04")
    # Keys are dropped for a moment after a session goes, so the next one must not come in the same round of the list.
    board.wait_for("has ended")
    start_in(user, "first")
    board.wait_for("the screen of first")
    board.send("a")
    board.wait_for("intern mode")
    os.kill(board.pid, signal.SIGTERM)
    board.wait_for("supervise: detached")
    assert board.wait_exit() == 0
    assert not board.emulator.mode(1049)
    assert user.sessions()[0]["detached"]


def test_an_empty_board_waits_for_a_session_and_rings_for_its_alert(user):
    board = user.open("watch", "--board", size=SMALL)
    board.wait_for("No session is live")
    board.send(f"\r{DOWN}ar")
    user.configure("[alerts]\nwaiting_seconds = 1")
    owner = start_in(user, "first")
    board.wait_for("the screen of first")
    board.wait_for("Goal: Make the addition test pass")
    owner.send("hook Stop\r")
    wait_until(board.bells, "the bell")
    board.resize(12, 4)
    board.wait_gone("Goal")
    board.resize(*SMALL)
    board.wait_for("has finished")


def test_a_watchers_suggestion_reaches_the_agent_only_through_the_owner(user):
    owner = user.start(lines=LOOP)
    wait_for_report(owner)
    watcher = user.open("watch", size=SMALL)
    watcher.wait_for("Suggest a direction")
    watcher.send("squit [b]guessing[/b]\r")
    watcher.wait_for("Suggested. The owner")
    owner.wait_for("Suggested by a watcher")
    owner.wait_for("│ quit [b]guessing[/b]")
    assert user.sessions()[0]["state"] == "held"

    owner.send(f"{F5}\r")
    owner.wait_for("heard: quit [b]guessing[/b]")
    owner.wait_for("released from a watcher's suggestion")
    watcher.wait_gone(STUCK)
    hold_by_hand(owner)
    assert "Suggested by" not in owner.text()


@pytest.mark.parametrize("ending", ["\r", ESC], ids=["pasted", "kept"])
def test_half_typed_words_outlast_a_release_from_elsewhere(user, ending):
    owner = user.start(lines=LOOP)
    wait_for_report(owner)
    owner.send("call half")
    owner.wait_for("call half")
    assert user.run("release", user.sessions()[0]["id"], "--keep-going").returncode == 0
    owner.wait_for("It was released from supervise release: keep going")
    owner.send(" a thought")
    owner.wait_for("call half a thought")
    owner.send(ending)
    owner.wait_gone("were not sent")
    if ending == ESC:
        assert "half a thought" not in owner.text()
        hold_by_hand(owner)
    wait_until(lambda: "call half a thought" in flat(owner), owner.text)
    assert "done 5." not in owner.text()


def test_a_small_watcher_sees_the_words_at_the_top_and_the_prompt_at_the_bottom(user):
    user.start(lines=['print "\\u001b[2J\\u001b[Hthe last answer\\u001b[42;1Hthe prompt"']).wait_for("done 1.")
    watcher = user.open("watch", size=SMALL)
    watcher.wait_for("the prompt")
    assert "the last answer" in watcher.text()


@pytest.mark.parametrize(("cursor", "first"), [((0, 0), 0), ((0, 20), 16), ((0, 39), 30), (None, 30)])
def test_a_full_screen_is_cut_around_its_cursor(cursor, first):
    assert rows_that_matter(["text"] * 40, cursor, 10) == list(range(first, first + 10))
