"""The real Claude Code is held, the phone is called, and the hold is answered from the web page."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.real_agents.claude.model import FINISHED, bash
from tests.support.dialogs import wait_for_report
from tests.support.waiting import wait_until
from tests.support.web import (
    DESKTOP,
    PHONE,
    Chromium,
    MockNtfy,
    WebServer,
    button,
    choose,
    confirm,
    key_in,
    send_words,
)

DIRECTION = "Look at the operator in add"
AFRESH = "Begin with the test this time"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_hold_is_pushed_rewound_and_directed_from_the_page(bench, size):
    calc = bench.project / "calc.py"
    before = calc.read_text()
    bench.model.scripts["main"] = [[bash(f"echo '{MARKUP}' | tee junk.txt")], *bench.loop(6)]
    with MockNtfy() as ntfy, WebServer(bench.env) as server, Chromium() as browser:
        config = f"alerts.ntfy = '{ntfy.topic_url}'\nweb.port = {server.port}"
        bench.write({".config/supervise/config.toml": config}, bench.home)
        page = browser.open(server.link, size)
        screen = bench.start()
        expect(page.locator(".row")).to_contain_text("Held")

        push = wait_until(lambda: next((each for each in ntfy.pushes if "held" in each["Title"]), None), "the push")
        assert server.key not in json.dumps(ntfy.pushes)
        page.goto(push["Click"])
        expect(page.locator("#report .error")).to_contain_text("-1 != 5")
        expect(page.locator(".file", has_text="junk.txt")).to_contain_text(MARKUP)
        expect(page.locator("#screen")).to_contain_text("❯")
        assert page.locator("main img").count() == 0

        session_id = push["Click"].rpartition("/")[2]
        answer, partner = f"/supervise/sessions/{session_id}/answer", key_in(server.share(session_id))
        keep_going, owner = {"hold_id": 1, "action": "keep_going"}, server.key
        assert server.request(answer, keep_going).status == 401
        assert server.request(answer, keep_going, partner).status == 403
        assert server.request(answer, keep_going, owner, Origin="https://other.example").status == 403

        requests = bench.model.count()
        button(page, "Rewind").click()
        confirm(page, "Rewind")
        expect(page.locator("#toast")).to_contain_text("Rewound 2 files. What it replaced is kept in")
        assert (calc.read_text(), (bench.project / "junk.txt").exists()) == (before, False)
        assert bench.model.count() == requests

        bench.model.scripts["main"] = []
        send_words(page, DIRECTION)
        screen.wait_for(FINISHED)
        assert DIRECTION in bench.model.news(requests + 1)

        bench.supervise("hold", session_id)
        expect(page.locator("#report")).to_be_visible()
        assert "earlier hold" in server.request(answer, keep_going, owner).text

        requests = bench.model.count()
        page.get_by_role("textbox").fill(AFRESH)
        choose(page, "Start afresh")
        confirm(page, "Start afresh")
        bench.wait_for_requests(requests + 1)
        sent = json.dumps(bench.model.requests["main"][-1]["messages"])
        assert (AFRESH in sent, MARKUP in sent) == (True, False)


def test_a_fresh_start_is_edited_on_the_page_and_its_secrets_arrive_whole(bench):
    password = "hunter2hunter2"
    with WebServer(bench.env) as server, Chromium() as browser:
        screen = bench.start(prompt=f"Never drop the database, whose DB_PASSWORD={password}")
        screen.wait_for(FINISHED)
        bench.model.scripts["main"] = bench.loop(4)
        screen.send(f"Fix add, with DB_PASSWORD={password}")
        screen.wait_for("Fix add, with")
        screen.send("\r")
        wait_for_report(screen)
        session_id = json.loads(bench.supervise("ls", "--json").stdout)[0]["id"]
        brief = f"/supervise/sessions/{session_id}/brief"
        assert server.request(brief, {}, server.share(session_id).rpartition("=")[2]).status == 403
        assert password not in server.request(brief, {}, server.key).text

        page = browser.open(server.link, PHONE)
        page.locator(".row").click()
        choose(page, "Start afresh")
        message, background = (page.get_by_role("textbox", name=name) for name in ("Your message", "Background"))
        expect(message).to_have_value(re.compile(r"^Fix add, with DB_PASSWORD=MASKED_\w+$"))
        shown, requests = message.input_value(), bench.model.count()
        background.fill(background.input_value().replace("Never drop", "Never even read"))
        message.fill(shown[:-1])
        confirm(page, "Start afresh")
        expect(page.locator("#refusal")).to_contain_text("hides no value")
        assert bench.model.count() == requests

        page.reload()
        choose(page, "Start afresh")
        expect(message).to_have_value(shown[:-1])
        message.fill(f"{shown} {MARKUP}")
        confirm(page, "Start afresh")
        bench.wait_for_requests(requests + 1)
        sent = json.dumps(bench.model.requests["main"][-1]["messages"])
        assert f"Fix add, with DB_PASSWORD={password} {MARKUP}" in sent
        assert f"Never even read the database, whose DB_PASSWORD={password}" in sent
        assert not [text for text in ("MASKED_", "Never drop") if text in sent]
