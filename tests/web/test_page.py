"""The web page in Chromium, on the demo and on the stand-in for an agent."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.user import LOOP
from tests.support.waiting import wait_until
from tests.support.web import DESKTOP, WebServer, button, choose, confirm, send_words

MARKUP = "<img src=x onerror=document.title=1><b>bold</b>"


def open_session(browser, link, *size):
    page = browser.open(link, *size)
    page.locator(".row").click()
    return page


def fits_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.shipped
def test_the_demo_is_answered_from_a_phone(user, server, browser):
    screen = user.open("demo")
    page = open_session(browser, server.link)
    assert "key" not in page.url
    expect(page.locator("#report .error")).to_contain_text("5994 != 5997")
    expect(page.locator("#changes .added").first).to_contain_text("to_cents")
    button(page, "Diff: 2 files").click()
    expect(page.locator("#changes .added").first).to_be_in_viewport()
    expect(page.locator("#timeline")).to_have_accessible_name(re.compile("progress: 1.*nudge: 1.*hold: 1"))
    expect(page.locator("#screen").get_by_text("FAIL: test_total").last).to_have_css("color", "rgb(255, 135, 145)")
    page.locator("#timeline .provisional").first.click()
    expect(page.locator("#feed .removed")).to_contain_text("len(cart)")
    assert fits_the_phone(page)

    button(page, "Rewind").click()
    page.get_by_role("checkbox", name="cart.py").uncheck()
    confirm(page, "Rewind")
    expect(page.locator("#changes .name")).to_have_text(["cart.py"])
    button(page, "Undo the last rewind").click()
    confirm(page, "Undo the rewind")
    expect(page.locator("#changes .name")).to_have_count(2)

    button(page, "Ask the agent").click()
    expect(page.locator("#report blockquote").last).to_contain_text("to_cents in money.py truncates")
    send_words(page, "ok")
    expect(page.locator("#refusal")).to_contain_text("gives no direction")
    page.locator(".choice").first.click()
    button(page, "Send").click()
    screen.wait_for("Both tests pass")
    expect(page.locator("#screen")).to_contain_text("Both tests pass")
    expect(page.locator("#feed")).to_contain_text("released from the web page: direction")
    expect(page.locator("#report")).to_be_hidden()


def test_routine_turns_share_a_line_until_it_is_opened(user, server, browser):
    user.start(lines=[f"call cat {name}.py" for name in "abc"]).wait_for("done 3.")
    page = open_session(browser, server.link)
    lines = page.locator("#feed li:visible .summary")
    expect(lines).to_have_text(["3 routine turns", "you: Make the addition test pass"])
    lines.first.click()
    expect(lines).to_contain_text(["c.py", "b.py", "a.py", "you:"])
    expect(button(page, "Show every step")).to_be_hidden()


def test_the_checks_and_changes_show_while_the_agent_works(user, server, browser):
    user.start(lines=["pass", "run echo x > theme.css"]).wait_for("done 2.")
    page = open_session(browser, server.link)
    expect(page.locator(".so-far")).to_contain_text("pytest: 1 passed, 1 edit since · 1 file, +1 −0")


def test_a_partner_suggests_and_the_owner_sends_it_by_keyboard(user, server, browser):
    screen = user.start(lines=[*LOOP, "call ls"])
    partner = browser.open(server.share(user.wait_until_held()["id"]))
    send_words(partner, "Read calc.py first", by="Suggest")
    assert partner.locator("#answer button:visible").all_inner_texts() == ["Suggest"]
    screen.wait_for("Suggested by a partner on the web page")

    owner = browser.open(server.link, DESKTOP)

    def tab_to_and_enter(target):
        target.wait_for()
        for _ in range(30):
            owner.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return owner.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {target}")

    tab_to_and_enter(owner.locator(".row"))
    expect(owner.get_by_role("heading", name="my projét", level=1)).to_be_focused()
    expect(owner.locator("#announcement")).to_contain_text("my projét is held")
    tab_to_and_enter(button(owner, "Use it"))
    expect(owner.get_by_role("textbox", name="Tell the agent what to do")).to_be_focused()
    owner.keyboard.press("Enter")
    screen.wait_for("heard: Read calc.py first")


def test_markup_stays_text_and_secrets_are_masked(user, server, browser):
    known, token = "an-odd-Zq7-shape-Zq7", "ghp_" + "Zq7" * 12
    user.env["DEPLOY_KEY"] = known
    (user.project / ".env").write_text("LOGIN=Zq7;Zq7&Zq7\n")
    wrapped_and_coloured = f"{'.' * 105} {token[:12]}\x1b[31m{token[12:]}\x1b[0m"
    printed = [f"print {json.dumps(text)}" for text in (MARKUP, known, server.key, wrapped_and_coloured)]
    failure = f"fail {json.dumps(f'{MARKUP} Zq7;Zq7&Zq7 {known} {token}')}"
    edit = f"run echo '{MARKUP} {known}' > '<i>{'long' * 30}.txt'"
    user.start(args=["--lines", *printed, edit, *[failure] * 4])
    page = browser.open(server.share(user.wait_until_held()["id"]))
    for part in ("#screen", "#report .error", ".file pre", "#feed"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("#screen")).to_contain_text("•" * len(known))
    page.locator("#feed .failure").first.click()
    expect(page.locator("#feed .output")).to_contain_text(MARKUP)
    assert page.locator("main img, main b:text('bold')").count() == 0
    text = page.locator("body").text_content()
    assert ("Zq7" in text, server.key in text) == (False, False)
    assert fits_the_phone(page)


def test_files_whose_names_look_alike_are_picked_apart(user, server, browser):
    user.start(lines=[r"run printf 1 > $(printf 'a\001'); printf 2 > $(printf 'a\002')", *LOOP])
    page = open_session(browser, server.link)
    button(page, "Rewind").click()
    page.get_by_role("checkbox").first.uncheck()
    confirm(page, "Rewind")
    expect(button(page, "Diff: 1 file")).to_be_visible()
    assert [path.name for path in user.project.iterdir()] == ["a\x01"]


def test_an_earlier_point_is_chosen_and_an_unsure_file_goes_only_with_a_tick(user, server, browser):
    built = "run dd status=none if=early.txt of=built.txt"
    user.start(lines=["run echo 1 > early.txt", built, "prompt Now make the test pass", *LOOP])
    page = open_session(browser, server.link)
    page.get_by_label("Restore point").select_option("1")
    expect(page.locator(".file", has_text="built.txt")).to_contain_text("unsure")
    for picked, left in ((False, ["built.txt"]), (True, [])):
        button(page, "Rewind").click()
        expect(page.get_by_role("checkbox", name="built.txt")).not_to_be_checked()
        page.get_by_role("checkbox", name="built.txt").set_checked(picked)
        confirm(page, "Rewind")
        expect(page.locator("#changes .name")).to_have_text(left)
        assert [path.name for path in user.project.iterdir()] == left


def test_the_library_question_is_answered_and_stopping_asks_first(user, server, browser):
    screen = user.start(lines=["call pip install pendulum", "call pip install arrow"])
    page = open_session(browser, server.link)
    expect(page.locator("#report li")).to_contain_text("pendulum")
    button(page, "Approve").click()
    expect(page.locator("#report li")).to_contain_text("arrow")
    choose(page, "Allow all installs")
    expect(button(page, "Cancel")).to_be_focused()
    confirm(page, "Cancel")
    assert user.sessions()[0]["hold_kind"] == "library"
    choose(page, "Stop the agent")
    confirm(page, "Stop the agent")
    screen.wait_exit()
    expect(page.locator("#state")).to_have_text("Ended")


def test_the_page_recovers_from_a_restart_and_from_sleep_and_keeps_what_was_typed(user, server, browser):
    user.start("--max-time", "2h", lines=["call ls"]).wait_for("done 1.")
    session_id = user.sessions()[0]["id"]
    stranger = browser.open(f"{server.origin}/s/{session_id}")
    expect(stranger.get_by_role("heading")).to_have_text("This page needs its link")
    page = open_session(browser, server.link)
    expect(page.locator(".gauges")).to_contain_text("of 2 h")
    button(page, "Hold now").click()
    page.get_by_role("textbox").fill("Half a thought")

    server.close()
    expect(page.locator("#connection")).to_have_text("Reconnecting…")
    user.run("release", session_id, "--keep-going")
    with WebServer(user.env, port=server.port):
        expect(page.locator("#state")).to_have_text("Working")

        set_hidden = """hidden => {
            Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
            document.dispatchEvent(new Event("visibilitychange"));
        }"""
        page.evaluate(set_hidden, True)
        wait_until(lambda: user.sessions()[0]["watchers"] == 0, "the sleeping page to leave")
        user.run("hold", session_id)
        page.evaluate(set_hidden, False)
        expect(page.get_by_role("textbox")).to_have_value("Half a thought")
        expect(page.locator("#feed .release")).to_have_count(1)
