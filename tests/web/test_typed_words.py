"""Words typed on the page are never lost or misused, and a second tap confirms nothing. All run in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.user import LOOP
from tests.support.web import button, choose, confirm

WORDS = "Look at the minus sign"
# Clicks as soon as the page has drawn the button, as a finger that is already on its way would.
TAP_AGAIN = """([waitFor, name]) => {
    const observer = new MutationObserver(() => {
        if (!document.body.innerText.includes(waitFor)) return;
        observer.disconnect();
        [...document.querySelectorAll("button")].findLast((each) => each.textContent === name).click();
        window.hasTappedAgain = true;
    });
    window.hasTappedAgain = false;
    observer.observe(document.body, {subtree: true, childList: true, attributes: true});
}"""


@pytest.fixture
def open_hold(user, server, browser):
    def open_hold():
        user.id = user.wait_until_held()["id"]
        return browser.open(f"{server.origin}/s/{user.id}#key={server.key}")

    return open_hold


def tap_twice(page, name, once_it_shows):
    page.evaluate(TAP_AGAIN, [once_it_shows, name])
    button(page, name).click()
    page.wait_for_function("() => window.hasTappedAgain")


def test_a_direction_never_fills_a_library_question_and_comes_back_for_a_stuck_hold(user, open_hold):
    user.start(lines=[*LOOP, "call pip install pendulum"])
    page = open_hold()
    page.get_by_role("textbox").fill(WORDS)
    user.run("release", user.id, "--keep-going")
    expect(page.get_by_role("textbox", name="Name the package to use")).to_have_value("")
    expect(page.locator("#unsent")).to_contain_text(WORDS)
    button(page, "Do without").click()
    button(page, "Hold now").click()
    expect(page.get_by_role("textbox", name="Tell the agent what to do")).to_have_value(WORDS)
    expect(page.locator("#unsent")).to_be_empty()


def test_words_survive_a_tap_on_an_option_and_a_reload_and_are_forgotten_once_sent(user, open_hold):
    screen = user.start(lines=LOOP)
    page = open_hold()
    field = page.get_by_role("textbox")
    field.fill(WORDS)
    page.locator(".choice").first.click()
    page.locator(".choice").last.click()
    with_the_option = f"{WORDS}\n{page.locator('.choice').last.get_attribute('value')}"
    expect(field).to_have_value(with_the_option)
    page.reload()
    expect(field).to_have_value(with_the_option)
    button(page, "Send").click()
    screen.wait_for("released from the web page")
    assert json.dumps(with_the_option) in user.journal().read_text()
    button(page, "Hold now").click()
    expect(field).to_have_value("")
    expect(page.locator("#unsent")).to_be_empty()


def test_words_outlast_their_session_until_they_are_discarded(user, open_hold):
    user.start(lines=LOOP)
    page = open_hold()
    page.get_by_role("textbox").fill(WORDS)
    user.run("stop", user.id)
    expect(page.locator("#unsent")).to_contain_text(WORDS)
    page.reload()
    expect(page.locator("#unsent")).to_contain_text(WORDS)
    page.locator("#back").click()
    expect(page.locator(".row")).to_contain_text("Ended while held")
    button(page, "Discard").click()
    confirm(page, "Discard")
    expect(page.locator("#unsent")).to_be_empty()


def test_no_button_releases_the_agent_past_typed_words_without_asking(user, open_hold):
    user.start(lines=LOOP)
    page = open_hold()
    page.get_by_role("textbox").fill(WORDS)
    choose(page, "Ignore this failure")
    expect(page.get_by_role("dialog")).to_contain_text(WORDS)
    confirm(page, "Cancel")
    button(page, "Keep going").click()
    assert user.sessions()[0]["state"] == "held"
    confirm(page, "Discard and keep going")
    button(page, "Hold now").click()
    expect(page.get_by_role("textbox")).to_have_value("")


def test_a_second_tap_neither_confirms_a_rewind_nor_approves_the_next_package(user, open_hold):
    user.start(lines=["run touch junk.txt", *LOOP, "call pip install pendulum", "call pip install arrow"])
    page = open_hold()
    tap_twice(page, "Rewind", "will be removed")
    confirm(page, "Cancel")
    button(page, "Keep going").click()
    expect(page.locator("#report")).to_contain_text("pip install pendulum")
    assert (user.project / "junk.txt").exists()

    tap_twice(page, "Approve", "Library needed: arrow")
    button(page, "Do without").click()
    expect(page.locator("#feed .release")).to_have_count(3)
    answers = [json.loads(line) for line in user.journal().read_text().splitlines() if '"choice"' in line]
    assert [answer["event"]["choice"] for answer in answers] == ["approve", "decline"]


def test_the_page_says_beforehand_that_a_direction_cannot_reach_a_plain_program(user, server, open_hold):
    screen = user.open("run", "--", "sh", "-c", "echo ready; read -r line; echo got $line")
    screen.wait_for("ready")
    user.run("hold", user.sessions()[0]["id"])
    page = open_hold()
    expect(page.locator("#hold-notes")).to_contain_text("This page cannot send it a direction")
    expect(page.get_by_role("textbox")).to_be_hidden()
    direction = {"hold_id": 1, "action": "direct", "words": WORDS}
    refusal = server.request(f"/supervise/sessions/{user.id}/answer", direction, server.key)
    assert (refusal.status, "only pasted" in refusal.text) == (409, True)
    button(page, "Keep going").click()
    expect(page.locator("#report")).to_be_hidden()
