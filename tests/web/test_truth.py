"""The page says what is so: which sessions there are, who answered, whether it is live, and what went through."""

import os
import signal

import pytest
from playwright.sync_api import expect

from supervisor.client.protocol import all_addresses
from tests.support.user import LOOP
from tests.support.waiting import stays, wait_until
from tests.support.web import button, choose, confirm, key_in, send_words

SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
    return document.getElementById("connection").textContent;
}"""
HURRY_THE_NEXT_ANSWER = """() => {
    const timeout = AbortSignal.timeout;
    AbortSignal.timeout = (ms) => (AbortSignal.timeout = timeout).call(AbortSignal, ms / 100);
}"""


@pytest.fixture
def open_page(server, browser):
    def open_page(session_id="", key=server.key):
        return browser.open(f"{server.origin}/{session_id and f's/{session_id}'}#key={key}")

    return open_page


def test_the_page_says_who_answered_and_an_ended_session_keeps_each_hold(user, open_page):
    screen = user.start(lines=LOOP)
    session_id = user.wait_until_held()["id"]
    page = open_page(session_id)
    choose(page, "Keep going")
    expect(page.locator("#toast")).to_have_text("The hold was released from the web page: keep going.")
    user.run("hold", session_id)
    expect(page.locator("#report")).to_be_visible()
    user.run("release", session_id, "--direction", "Look at the minus sign")
    expect(page.locator("#toast")).to_contain_text("released from supervise release")
    user.run("hold", session_id)
    choose(page, "Stop the agent")
    confirm(page, "Stop the agent")
    expect(page.locator("#toast")).to_have_text("The session has ended.")
    screen.wait_exit()

    # The second is what a push's link opens, and it has a short ID.
    for shown in (page, open_page(session_id[:4])):
        holds = shown.locator("#receipt section", has_text="Hold ")
        expect(holds).to_contain_text(["keep going.The answer came from the web page", "minus sign", "No direction"])
        expect(shown.locator("#receipt")).to_contain_text("1 failed")
        expect(shown.locator("#feed .release")).to_have_count(2)
        assert shown.url.endswith(f"/s/{session_id}")
    expect(open_page("zzzz").locator("#missing")).to_contain_text("No session with this ID")


def test_the_board_tells_twins_apart_and_shows_a_suggestion_and_a_killed_session(user, server, open_page):
    user.start(lines=LOOP)
    held = user.wait_until_held()["id"]
    user.start(lines=["ask rm -rf build"]).wait_for("done 1.")
    other = next(session["id"] for session in user.sessions() if session["id"] != held)
    page = open_page()
    expect(page.locator(".project")).to_have_text([f"my projét {held[:4]}", f"my projét {other[:4]}"])
    expect(page.locator(".reason").last).to_have_text("Needs permission: rm -rf build")
    server.request(f"/supervise/sessions/{held}/suggest", {"hold_id": 1, "words": "Read calc.py"}, server.key)
    expect(page.locator(".reason").first).to_have_text("Held, with a suggestion: Read calc.py")

    os.kill(next(address.pid for address in all_addresses() if address.id == held), signal.SIGKILL)
    expect(page.locator(".reason").last).to_contain_text("Was killed")
    expect(page.locator("#board-summary")).to_have_text("1 needs you · 1 live, 1 ended")
    page.locator(".row").last.click()
    expect(page.locator("#receipt")).to_contain_text("No answer was recorded")


def test_opening_a_finished_session_marks_it_seen_and_a_partner_can_neither_do_that_nor_reply(user, server, open_page):
    user.start(args=["--lines", "pass", "hook Stop"]).wait_for("done 2.")
    session = wait_until(lambda: next((each for each in user.sessions() if each["needs"]), None))
    path, partners_key = f"/supervise/sessions/{session['id']}", key_in(server.share(session["id"]))
    partner = open_page(session["id"], partners_key)
    expect(partner.locator("#receipt")).to_contain_text("1 passed")
    expect(partner.get_by_role("textbox")).to_have_count(0)
    since = session["needs_since"]
    for name, body in (("reply", {"words": "Go on", "idle_since": since}), ("seen", {"needs_since": since})):
        assert server.request(f"{path}/{name}", body, partners_key).status == 403
    page = open_page()
    expect(page.locator("#board-summary")).to_contain_text("1 needs you")
    assert stays(lambda: user.sessions()[0]["seen"], False, 1)

    page.locator(".row").click()
    wait_until(lambda: user.sessions()[0]["seen"], "the finish to be seen")
    # The stand-in draws no prompt, so it must not be typed to.
    send_words(page, "Now the subtraction")
    expect(page.locator("#reply-refusal")).to_contain_text("prompt is not in sight")
    page.reload()
    expect(page.get_by_role("textbox")).to_have_value("Now the subtraction")


def test_a_page_that_wakes_is_not_live_until_it_has_heard_from_the_server(server, open_page):
    page = open_page()
    expect(page.locator("#connection")).to_have_text("Live")
    page.evaluate(SET_HIDDEN, True)
    assert page.evaluate(SET_HIDDEN, False) == "Reconnecting…"
    expect(page.locator("#connection")).to_have_text("Live")

    # A laptop's lid gives no event, and stops the timers. Only the clock shows that time has passed.
    page.route("**/events*", lambda route: None)
    page.evaluate("() => { const now = Date.now; let leap = 0; Date.now = () => now() + (leap += 60000); }")
    expect(page.locator("#connection")).to_have_text("Reconnecting…")


def test_a_request_with_no_answer_says_so_and_a_refusal_goes_once_it_is_untrue(user, open_page):
    screen = user.start(lines=[*LOOP, "call ls"])
    page = open_page(user.wait_until_held()["id"])
    send_words(page, "ok")
    expect(page.locator("#refusal")).to_contain_text("gives no direction")
    page.get_by_role("textbox").fill("Look at the minus sign")
    expect(page.locator("#refusal")).to_be_empty()

    page.route("**/answer", lambda route: None)
    page.evaluate(HURRY_THE_NEXT_ANSWER)
    button(page, "Send").click()
    expect(page.locator("#refusal")).to_contain_text("may not have gone through")
    page.unroute("**/answer")
    page.evaluate(SET_HIDDEN, False)
    expect(page.locator("#refusal")).to_contain_text("live again")
    button(page, "Send").click()
    screen.wait_for("heard: Look at the minus sign")


def test_background_tabs_take_no_connection_from_the_one_in_front(user, server, open_page):
    screen = user.start(lines=[*LOOP, "call ls"])
    page = open_page(user.wait_until_held()["id"])
    for _ in range(6):
        tab = page.context.new_page()
        tab.goto(server.origin)
        expect(tab.locator("#connection")).to_have_text("Live")
        tab.evaluate(SET_HIDDEN, True)
    send_words(page, "Look at the minus sign")
    screen.wait_for("heard: Look at the minus sign")


def test_a_long_sheet_opens_at_its_top_and_the_undo_sheet_says_what_stays(user, open_page):
    names = [f"file{number:02}.txt" for number in range(30)]
    user.start(lines=[f"run touch {' '.join(names)}", *LOOP])
    page = open_page(user.wait_until_held()["id"])
    choose(page, "Rewind")
    expect(page.get_by_role("heading", name="Rewind these files?")).to_be_in_viewport()
    confirm(page, "Rewind")
    expect(page.locator("#toast")).to_contain_text("Rewound 30 files")

    (user.project / names[0]).write_text("mine")
    page.reload()
    button(page, "Undo the last rewind").click()
    expect(page.get_by_role("checkbox", name=names[0])).not_to_be_checked()
    expect(page.get_by_role("checkbox", name=names[1])).to_be_checked()
