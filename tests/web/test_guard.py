"""Who is kept out of the web page. Every request goes to a server that the test has started."""

import contextlib
import json
import shlex
import socket
import sys

import pytest

from supervisor.web.app import LONGEST_BODY, MOST_PAGES
from supervisor.web.server import MOST_CONNECTIONS
from tests.support.user import LOOP, User
from tests.support.waiting import wait_until
from tests.support.web import LISTENING, WebClient, WebServer, key_in

PUBLIC = "https://laptop.example.ts.net"
KEEP_GOING = {"hold_id": 2, "action": "keep_going"}
ACTS = {"answer": KEEP_GOING, "rewind": {"hold_id": 2, "file_ids": []}, "hold": {}, "share": {}}
SUGGESTION = {"hold_id": 2, "words": "Read calc.py"}


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """A session in its second hold, which no test may end, and a server with a key for each kind of link."""
    with contextlib.closing(User(tmp_path_factory.mktemp("held"))) as user:
        user.configure(f"web.url = '{PUBLIC}/'")
        user.start(lines=LOOP)
        user.id = user.wait_until_held()["id"]
        user.run("release", user.id, "--keep-going")
        user.run("hold", user.id)
        with WebServer(user.env) as user.server:
            user.path = f"/supervise/sessions/{user.id}"
            user.owner, user.partner = user.server.key, key_in(user.server.share(user.id))
            yield user
        assert user.server.printed_later == ""
        assert user.sessions()[0]["hold_id"] == 2


def test_links_have_the_proxys_address_and_work_through_it(held):
    server = held.server
    assert f"{PUBLIC}/#key={server.key}" in server.printed
    assert server.share(held.id).startswith(f"{PUBLIC}/s/{held.id}#key=")
    assert server.request(f"{held.path}/changes", None, held.owner, Origin=PUBLIC, Host=PUBLIC[8:]).status == 200


def test_nothing_shows_or_acts_without_a_key(held):
    reads = [f"/supervise/events?session={held.id}", f"{held.path}/changes"]
    reads.append(f"{held.path}/entries/1")
    assert {held.server.request(path).status for path in reads} == {401}
    writes = {**ACTS, "suggest": SUGGESTION}
    assert {held.server.request(f"{held.path}/{name}", body).status for name, body in writes.items()} == {401}
    page = held.server.request(f"/s/{held.id}")
    assert "addition" not in page.text
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")
    assert held.server.request("/static/..%2Fguard.py").status == 404


def test_the_view_only_link_can_only_suggest(held):
    for name, body in [*ACTS.items(), ("answer", {"hold_id": 2, "action": "stop"})]:
        assert held.server.request(f"{held.path}/{name}", body, held.partner).status == 403
    assert held.server.request(f"{held.path}/suggest", SUGGESTION, held.partner).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": None}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 421),
        ({"Host": "[", "Origin": "http://["}, 421),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_another_site_cannot_act_with_the_owners_key(held, headers, status):
    assert held.server.request(f"{held.path}/answer", KEEP_GOING, held.owner, **headers).status == status


def test_another_site_cannot_read_and_a_get_cannot_act(held):
    server = held.server
    assert server.request(f"{held.path}/changes", None, held.owner, Origin="https://other.example").status == 403
    assert server.request("/", Host="other.example").status == 421
    assert server.request("/", Host="localhost:9000").status == 200  # As `ssh -L` may make it.
    assert {server.request(f"{held.path}/{name}", None, held.owner).status for name in ACTS} == {405}


@pytest.mark.parametrize(
    ("name", "body", "status", "words"),
    [
        ("answer", {"hold_id": 1, "action": "keep_going"}, 409, "earlier hold"),
        ("answer", {"hold_id": 1, "action": "stop"}, 409, "earlier hold"),
        ("rewind", {"hold_id": 1, "undo": True}, 409, "earlier hold"),
        ("suggest", {"hold_id": 1, "words": "Too late"}, 409, "over"),
        ("answer", {"hold_id": 0, "action": "keep_going"}, 400, "hold_id"),
        ("answer", {"action": "keep_going"}, 400, "hold_id"),
        ("answer", {"hold_id": 2, "action": "approve"}, 409, "does not offer"),
        ("answer", {"hold_id": 2, "action": "direct", "words": "ok"}, 409, "no direction"),
        ("answer", b"[" * 5000, 400, "JSON"),
        ("answer", b"\xff", 400, "JSON"),
        ("answer", b" " * (LONGEST_BODY + 1), 413, "limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_stale_or_malformed_answer_is_refused_with_its_cause(held, name, body, status, words):
    response = held.server.request(f"{held.path}/{name}", body, held.owner)
    assert response.status == status
    assert words in json.loads(response.text)["error"]


def test_many_pages_are_one_watcher_and_partners_cannot_crowd_the_owner_out(held):
    with contextlib.ExitStack() as pages:
        opened = [pages.enter_context(held.server.open_events(held.partner, held.id)) for _ in range(MOST_PAGES)]
        assert all(b"event: screen\n" in page for page in opened)
        assert pages.enter_context(held.server.open_events(held.partner)).status == 503
        assert pages.enter_context(held.server.open_events(held.owner)).status == 200
        assert held.sessions()[0]["watchers"] == 1
    wait_until(lambda: held.sessions()[0]["watchers"] == 0, "the watcher to leave")


def test_connections_are_limited(held):
    with contextlib.ExitStack() as connections:
        for _ in range(MOST_CONNECTIONS + 1):
            last = connections.enter_context(socket.create_connection(("127.0.0.1", held.server.port), timeout=10))
        with contextlib.suppress(ConnectionResetError):
            assert last.recv(1) == b""


def test_an_address_without_tls_gets_a_warning_and_a_project_cannot_set_one(user):
    user.configure("web.url = 'http://laptop.example:7878'")
    (user.home / ".supervise.toml").write_text("web.url = 'https://other.example'")
    with WebServer(user.env) as server:
        assert "warning: http://laptop.example:7878 has no TLS" in server.printed
        assert "other.example" not in server.printed


AS_THE_AGENT = """
import sys, urllib.error, urllib.request
url, origin, key = sys.argv[1:]
headers = {"Origin": origin, "Supervise-Keys": key, "Content-Type": "application/json"}
try:
    urllib.request.urlopen(urllib.request.Request(url, b"{}", headers))
except urllib.error.HTTPError as error:
    print(error.code, error.read().decode())
"""


def test_the_agent_gets_no_control_from_its_own_server_or_from_the_users(user):
    (user.project / "ask.py").write_text(AS_THE_AGENT)
    with WebServer(user.env) as server:
        screen = user.start()
        path = f"/supervise/sessions/{user.sessions()[0]['id']}"
        argv = [sys.executable, "ask.py", f"{server.origin}{path}/hold", server.origin, server.key]
        screen.send(f"system {shlex.join(argv)}\r")
        screen.wait_for('403 {"error":"Refused')

        screen.send(f"system {user.program} web --new-links\r")
        screen.wait_for("Only a person may replace")
        screen.send(f"system {user.program} web --port 0\r")
        screen.wait_for("stops the page")
        key = key_in(screen.text())
        agents = WebClient(int(LISTENING.search(screen.text())[1]))
        assert (agents.access_of(key), agents.access_of(server.key), server.access_of(key)) == ("view", None, None)
        assert agents.request(f"{path}/hold", {}, key).status == 403
        assert agents.request("/supervise/sessions/0123abcd/changes", None, key).status == 403
    assert user.sessions()[0]["state"] != "held"
