"""Who is kept out of the web page. Every request goes to a server that the test has started."""

import contextlib
import json
import shlex
import socket
import stat
import sys

import psutil
import pytest

from supervisor.web.app import LONGEST_BODY, MOST_PAGES
from supervisor.web.guard import MOST_GUESSES
from supervisor.web.server import MOST_CONNECTIONS
from tests.support.user import LOOP, User
from tests.support.waiting import wait_until
from tests.support.web import KEY, LISTENING, WebClient, WebServer

PUBLIC = "https://laptop.example.ts.net"
KEEP_GOING = {"hold_id": 2, "action": "keep_going"}
ACTS = {"answer": KEEP_GOING, "rewind": {"hold_id": 2, "file_ids": []}, "hold": {}}
SUGGESTION = {"hold_id": 2, "words": "Read calc.py"}


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """A session in its second hold, which no test may end, and a server with a cookie for each link."""
    with contextlib.closing(User(tmp_path_factory.mktemp("held"))) as user:
        user.configure(f"web.url = '{PUBLIC}/'")
        user.start(lines=LOOP)
        user.id = user.wait_until_held()["id"]
        user.run("release", user.id, "--keep-going")
        user.run("hold", user.id)
        with WebServer(user.env) as user.server:
            user.path = f"/supervise/sessions/{user.id}"
            user.owner, user.partner = map(user.server.cookie, (user.server.secret, user.server.view_secret))
            yield user
        assert user.server.printed_later == ""
        assert user.sessions()[0]["hold_id"] == 2


def test_a_secret_is_swapped_for_a_cookie_that_scripts_and_other_sites_cannot_use(held):
    server = held.server
    cookie = server.request("/supervise/enter", {"secret": server.secret}).getheader("Set-Cookie")
    assert {"HttpOnly", "SameSite=strict", "Path=/supervise"} <= set(cookie.split("; "))
    assert server.secret not in cookie
    proxied = server.request("/supervise/enter", {"secret": server.secret}, Origin=PUBLIC, Host=PUBLIC[8:])
    assert "Secure" in proxied.getheader("Set-Cookie")
    assert f"{PUBLIC}/#key={server.secret}" in server.printed


def test_servers_that_are_forwarded_to_different_ports_do_not_share_a_cookie(held):
    names = set()
    for host in ("127.0.0.1:9000", "127.0.0.1:9001"):
        there = {"Host": host, "Origin": f"http://{host}"}
        entered = held.server.request("/supervise/enter", {"secret": held.server.secret}, **there)
        cookie = entered.getheader("Set-Cookie").partition(";")[0]
        assert held.server.request("/supervise/access", cookie=cookie, **there).status == 200
        names.add(cookie.partition("=")[0])
    assert len(names) == 2


def test_nothing_shows_or_acts_without_a_cookie(held):
    reads = ["/supervise/access", f"/supervise/events?session={held.id}", f"{held.path}/changes"]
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
def test_another_site_cannot_act_with_the_owners_cookie(held, headers, status):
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


def test_the_secrets_are_in_one_private_file_and_nowhere_else(held):
    stored = held.state / "web" / "links.json"
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    places = [path.read_bytes() for path in held.home.rglob("*") if path.is_file() and path != stored]
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            places.append(repr((process.cmdline(), process.environ())).encode())
    for secret in (held.server.secret, held.server.view_secret):
        assert secret in stored.read_text()
        assert not any(secret.encode() in place for place in places)


def test_wrong_guesses_lock_the_door_but_throw_nobody_out(user):
    with WebServer(user.env) as server:
        cookie = server.cookie(server.secret)
        guesses = [server.request("/supervise/enter", {"secret": f"{number:024}"}) for number in range(MOST_GUESSES)]
        assert {guess.status for guess in guesses} == {401}
        assert server.request("/supervise/enter", {"secret": server.secret}).status == 429
        assert server.request("/supervise/access", cookie=f"{cookie}0").status == 429
        assert server.request("/supervise/access", cookie=cookie).status == 200


def test_new_links_end_the_old_ones_even_on_an_open_page(user):
    with WebServer(user.env) as old, old.open_events(cookie := old.cookie(old.secret)) as page:
        assert "old links have ended" in user.run("web", "--new-links", "--port", str(old.port)).stderr
        with WebServer(user.env) as new:
            assert not {new.secret, new.view_secret} & {old.secret, old.view_secret}
        assert b"hello" in page.read()  # It returns once the stream has ended.
        assert old.request("/supervise/access", cookie=cookie).status == 401


def test_bad_conditions_get_a_plain_error(user):
    with WebServer(user.env) as server:
        taken = user.run("web", "--port", str(server.port))
    assert (taken.returncode, "running already" in taken.stderr) == (2, True)
    (user.state / "web" / "links.json").write_text('{"version": 1, "view": "", "control": ""}')
    damaged = user.run("web", "--port", "0")
    assert (damaged.returncode, "--new-links" in damaged.stderr) == (2, True)


def test_an_address_without_tls_gets_a_warning_and_a_project_cannot_set_one(user):
    user.configure("web.url = 'http://laptop.example:7878'")
    (user.home / ".supervise.toml").write_text("web.url = 'https://other.example'")
    with WebServer(user.env) as server:
        assert "warning: http://laptop.example:7878 has no TLS" in server.printed
        assert "other.example" not in server.printed


AS_THE_AGENT = """
import sys, urllib.error, urllib.request
url, origin, cookie = sys.argv[1:]
headers = {"Origin": origin, "Cookie": cookie, "Content-Type": "application/json"}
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
        argv = [sys.executable, "ask.py", f"{server.origin}{path}/hold", server.origin, server.cookie(server.secret)]
        screen.send(f"system {shlex.join(argv)}\r")
        screen.wait_for('403 {"error":"Refused')

        screen.send(f"system {user.program} web --new-links\r")
        screen.wait_for("Only a person may replace")
        screen.send(f"system {user.program} web --port 0\r")
        screen.wait_for("stops the page")
        [secret] = KEY.findall(screen.text())
        assert secret not in (server.secret, server.view_secret)
        agents = WebClient(int(LISTENING.search(screen.text())[1]))
        cookie = agents.cookie(secret)
        assert json.loads(agents.request("/supervise/access", cookie=cookie).text) == {"access": "view"}
        assert agents.request(f"{path}/hold", {}, cookie).status == 403
        assert agents.request("/supervise/enter", {"secret": server.secret}).status == 401
    assert user.sessions()[0]["state"] != "held"
