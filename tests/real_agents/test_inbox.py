"""The board and the page as an inbox: what a real agent is shown to want, and a reply in place."""

import json

import pytest
from playwright.sync_api import expect

from supervisor.client.catalogue import live_sessions
from supervisor.client.connection import RemoteError, SessionClient
from supervisor.view.snapshot import Reply
from tests.real_agents.bench import RUN_TESTS, only
from tests.real_agents.model import edit, say, shell
from tests.real_agents.test_questions import ask, choose_first_option
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until
from tests.support.web import Chromium, WebServer, send_words


@pytest.fixture
def session_where(bench, monkeypatch):
    """Waits until the one session's snapshot meets a condition, and gives the session."""
    monkeypatch.setenv("HOME", str(bench.home))

    def wait(condition):
        return wait_until(
            lambda: next((each for each in live_sessions() if condition(each.snapshot)), None), live_sessions
        )

    return wait


def reply(session, words):
    SessionClient(session.address).reply(Reply(words, session.snapshot.idle_since or 0.0, "a test"))


def last_request(bench):
    return json.dumps(bench.model.requests[-1])


def test_a_reply_answers_no_dialog_and_mixes_with_no_draft(bench, session_where):
    bench.model.script = [[bench.call_that_needs_permission("touch begun")], [say("All done.")]]
    screen = bench.start(bench.asking_args)
    screen.wait_for(bench.permission_dialog, 120)
    asking = session_where(lambda session: session.needs == "permission")
    assert asking.snapshot.wanted == "touch begun"
    with pytest.raises(RemoteError, match="not idle"):
        reply(asking, "1")
    assert not (bench.project / "begun").exists()

    bench.press_enter(screen)
    finished = session_where(lambda session: session.needs == "finished")
    assert not finished.snapshot.is_seen
    screen.send("half")
    session_where(lambda session: session.is_seen)  # The keys have come, but the agent may not have drawn them.
    with pytest.raises(RemoteError, match="unsent words"):
        reply(finished, "Now the subtraction")
    screen.send(" typed")
    screen.wait_for("half typed")
    screen.send("\x7f" * len("half typed"))
    screen.wait_gone("half")

    bench.model.script = [[say("Subtracted.")]]
    reply(finished, "Now the subtraction\nand its test")
    screen.wait_for("Subtracted.")
    assert "Now the subtraction\\nand its test" in last_request(bench)
    again = session_where(lambda session: session.needs == "finished" and not session.is_seen)
    assert again.snapshot.status.receipt.request.split() == ["Now", "the", "subtraction", "and", "its", "test"]


@only("claude-code")
def test_a_reply_answers_no_question_and_goes_into_no_menu(bench, session_where):
    bench.model.script = [ask(bench, "pendulum", "Yes", "No")]
    screen = bench.start()
    asking = session_where(lambda session: session.needs == "question")
    assert "pendulum" in asking.snapshot.wanted
    with pytest.raises(RemoteError, match="not idle"):
        reply(asking, "1")
    choose_first_option(bench, screen, "Yes to pendulum")
    finished = session_where(lambda session: session.needs == "finished")

    screen.send("/model")
    screen.wait_for("/model")
    screen.send("\r")
    screen.wait_for("Select model")
    with pytest.raises(RemoteError, match="not in sight"):
        reply(finished, "1")
    assert "Select model" in screen.text()


@only("claude-code")
def test_a_stale_all_tests_pass_shows_on_the_board_and_the_page_and_each_replies(bench):
    fixed, broken = edit("    return a - b", "    return a + b"), edit("    return a + b", "    return a * b")
    bench.model.script = [[fixed], [shell(RUN_TESTS)], [broken], [say("All tests pass.")]]
    screen = bench.start()
    screen.wait_for("All tests pass.")
    board = bench.open(SUPERVISE, "watch", "--board", size=(80, 24))
    board.wait_for("1 edit since")
    row = board.text().splitlines()[2]
    assert (row.split()[0], "1 edit since" in row) == ("~", True)
    board.wait_for("│ All tests pass.")

    with WebServer(bench.env) as server, Chromium() as browser:
        page = browser.open(server.link)
        expect(page.locator(".row .reason")).to_contain_text("1 edit since")
        expect(page.locator(".row .badge")).to_have_accessible_name("finished, with edits since its checks")
        board.wait_for("1 needs you")
        page.locator(".row").click()
        expect(page.locator("#receipt .check.warning")).to_contain_text("1 edit since")
        expect(page.locator("#receipt blockquote")).to_have_text("All tests pass.")
        board.wait_for("none needs you")

        bench.model.script = [[shell(RUN_TESTS)], [say("One fails.")]]
        board.send("r")
        board.wait_for("Your next message")
        board.send("Run them again\r")
        screen.wait_for("One fails.")
        assert "Run them again" in last_request(bench)
        board.wait_for("✗ project")
        expect(page.locator("#receipt")).to_contain_text("Run them again")

        bench.model.script = [[edit("    return a * b", "    return a + b")], [shell(RUN_TESTS)], [say("Mended.")]]
        send_words(page, "Put the plus sign back")
        screen.wait_for("Mended.")
        assert "Put the plus sign back" in last_request(bench)
        board.wait_for("✓ project")
        expect(page.locator("#state")).to_contain_text("its checks passed")
        expect(page.get_by_role("textbox")).to_have_value("")
    board.send("q")
    assert board.wait_exit() == 0
    assert "not sent" not in board.text()
