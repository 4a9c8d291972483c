"""The links to the web page: what is stored, what each one shows, and how a user comes by one."""

import hmac
import json
import socket
import stat

import psutil
import pytest
from playwright.sync_api import expect

from supervisor.client.web_links import new_key
from supervisor.masking import Masker
from tests.support.user import LOOP
from tests.support.waiting import wait_until
from tests.support.web import DESKTOP, MockNtfy, WebServer, button, key_in

OLD_KEYS = {"view": "Vw7-" * 6, "control": "Ct7_" * 6}
OLD_COOKIE = hmac.new(OLD_KEYS["control"].encode(), b"cookie", "sha256").hexdigest()


def store_links(user, text):
    path = user.state / "web" / "links.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def store_version_1(user):
    return store_links(user, json.dumps({"version": 1, **OLD_KEYS}))


def two_sessions(user):
    user.start(lines=LOOP)
    first = user.wait_until_held()["id"]
    user.start()
    [second] = {session["id"] for session in user.sessions()} - {first}
    return first, second


def test_no_key_is_stored_and_nothing_that_is_stored_lets_anyone_in(user):
    with WebServer(user.env) as server:
        stored = user.state / "web" / "links.json"
        assert stat.S_IMODE(stored.stat().st_mode) == 0o600
        places = [path.read_bytes() for path in user.home.rglob("*") if path.is_file()]
        process = psutil.Process(server.process.pid)
        places.append(repr((process.cmdline(), process.environ())).encode())
        assert not any(server.key.encode() in place for place in places)
        [link] = json.loads(stored.read_text())["links"]
        assert (server.access_of(server.key), server.access_of(link["sha256"])) == ("control", None)


@pytest.mark.parametrize(
    "text", [f"the key is {new_key()}", f"http://127.0.0.1:7878/#key={OLD_KEYS['view']}"], ids=["new", "old"]
)
def test_a_key_that_an_agent_prints_is_masked(text):
    assert text[-24:] not in Masker({}).clean(text)


@pytest.mark.parametrize("first_command", ["web", "a session"])
def test_links_of_version_1_keep_working_and_leave_the_file(user, first_command):
    stored = store_version_1(user)
    if first_command == "web":
        WebServer(user.env).close()
    else:
        user.headless("call ls")
    assert json.loads(stored.read_text())["version"] == 2
    assert not any(key in stored.read_text() for key in (*OLD_KEYS.values(), OLD_COOKIE))
    user.start()
    with WebServer(user.env) as server:
        assert {access: server.access_of(key) for access, key in OLD_KEYS.items()} == {name: name for name in OLD_KEYS}
        wait_until(lambda: "1 live" in server.first_event("board", OLD_KEYS["view"])["summary"], "the session's row")


def test_a_browser_that_came_in_by_version_1_stays_in_and_loses_its_cookie(user, browser):
    store_version_1(user)
    with WebServer(user.env) as server:
        page = browser.open(server.origin)
        expect(page.locator("#locked")).to_be_visible()
        cookie = {"name": f"supervise-{server.port}", "value": OLD_COOKIE, "domain": "127.0.0.1", "path": "/supervise"}
        page.context.add_cookies([cookie | {"httpOnly": True, "sameSite": "Strict"}])
        for _ in range(2):
            page.reload()
            expect(page.locator("#connection")).to_have_text("Live")
            assert page.context.cookies() == []


def test_another_port_of_the_host_gets_no_credential_and_a_pushs_link_needs_none(user, browser):
    user.start(lines=LOOP)
    with WebServer(user.env) as server, MockNtfy() as neighbour:
        page = browser.open(server.link)
        expect(page.locator("#connection")).to_have_text("Live")
        response = page.goto(f"http://127.0.0.1:{neighbour.server_port}/supervise/events")
        assert not {"cookie", "supervise-keys"} & set(response.request.all_headers())
        assert page.evaluate("localStorage.length + sessionStorage.length") == 0
        assert page.context.cookies() == []

        from_the_push = page.context.new_page()
        from_the_push.goto(f"{server.origin}/s/{user.wait_until_held()['id']}")
        expect(button(from_the_push, "Keep going")).to_be_visible()


def test_each_start_prints_a_link_and_the_earlier_ones_keep_working(user):
    with WebServer(user.env) as first:
        beside = user.run("web", "--port", str(first.port))
        assert (beside.returncode, "running already" in beside.stdout) == (0, True)
        assert first.access_of(key_in(beside.stdout)) == "control"
        first.process.kill()
        first.process.communicate()
    with WebServer(user.env, port=first.port) as second:
        assert {second.access_of(key) for key in (first.key, key_in(beside.stdout), second.key)} == {"control"}


def test_new_links_beside_a_server_are_printed_and_end_the_old_ones_even_on_an_open_page(user):
    store_version_1(user)
    with WebServer(user.env) as server, server.open_events(server.key) as page:
        replaced = user.run("web", "--new-links")
        assert (replaced.returncode, replaced.stderr) == (0, "The old links have ended.\n")
        assert f"{server.origin}/#key=" in replaced.stdout
        assert server.access_of(key_in(replaced.stdout)) == "control"
        assert b"hello" in page.read()  # It returns once the stream has ended.
        assert {server.access_of(key) for key in (server.key, *OLD_KEYS.values(), OLD_COOKIE)} == {None}
    assert server.printed_later == ""


def test_a_view_only_link_is_for_one_session(user):
    shared, other = two_sessions(user)
    with WebServer(user.env) as server:
        printed = user.run("web", "--share", shared[:6]).stdout
        assert f"{server.origin}/s/{shared}#key=" in printed
        key = key_in(printed)
        assert server.access_of(key) == "view"
        assert server.ids_on_board(key, at_least=1) == [shared]
        assert server.first_event("session", key, shared)["id"] == shared
        assert server.first_event("session", key, other) == {"problem": "Your link is for another session."}
        for name, body in [("changes", None), ("entries/1", None), ("suggest", {"hold_id": 1, "words": "Read it"})]:
            assert server.request(f"/supervise/sessions/{other}/{name}", body, key).status == 403
            assert server.request(f"/supervise/sessions/{shared}/{name}", body, key).status == 200
        assert "No live session" in user.run("web", "--share", "nonsense").stderr


def test_a_link_from_share_adds_to_a_browsers_rights_and_takes_none_away(user, browser):
    shared, other = two_sessions(user)
    with WebServer(user.env) as server:
        owner = browser.open(f"{server.origin}/s/{shared}#key={server.key}")
        button(owner, "Share").click()
        link = owner.locator(".to-copy").inner_text()
        partner = browser.open(link, DESKTOP)
        expect(button(partner, "Suggest")).to_be_visible()
        expect(button(partner, "Share")).to_be_hidden()
        expect(partner.locator(".row")).to_have_count(1)
        partner.goto(server.share(other))
        expect(partner.locator(".row")).to_have_count(2)

        owner.goto("about:blank")
        owner.goto(link)
        expect(button(owner, "Keep going")).to_be_visible()


def test_a_port_that_another_program_has_gets_a_plain_error(user):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        taken = user.run("web", "--port", str(listener.getsockname()[1]))
    assert (taken.returncode, "give --port" in taken.stderr) == (2, True)


@pytest.mark.parametrize(
    "text",
    ['{"version": 1, "view": "", "control": ""}', '{"version": 2, "links": [1]}', '{"version": 3, "links": []}', "{"],
)
def test_a_damaged_file_gets_a_plain_error_and_is_left_until_new_links_replace_it(user, text):
    stored = store_links(user, text)
    damaged = user.run("web", "--port", "0")
    assert (damaged.returncode, "--new-links" in damaged.stderr, stored.read_text()) == (2, True, text)
    with WebServer(user.env, "--new-links") as server:
        assert server.access_of(server.key) == "control"


def test_reloading_with_a_cookie_that_has_ended_locks_out_no_new_link(user):
    with WebServer(user.env) as server:
        for _ in range(30):
            entered = server.request("/supervise/enter", {}, Cookie=f"supervise-{server.port}={OLD_COOKIE}")
            assert json.loads(entered.text) == {"key": None}
        assert server.access_of(server.key) == "control"
