import asyncio
import contextlib
import json
import os
import socket
import stat
import subprocess
import sys
from dataclasses import replace

import pexpect
import psutil
import pytest

from supervisor.agents.starter import SESSION_VARIABLE
from supervisor.cli.mcp_server import own_session_impasse
from supervisor.client import catalogue, peers, protocol
from supervisor.client import connection as client
from supervisor.client.peers import may_be_the_agents
from supervisor.client.protocol import FRAME_HEAD, LONGEST_REQUEST, request_line
from supervisor.client.remote_session import RemoteSession
from supervisor.core.events import HoldRequest, KeepGoing
from supervisor.host import server
from supervisor.terminal.terminal import Terminal
from supervisor.view.snapshot import State
from tests.session.live import live_session, play
from tests.support.hooked_session import until
from tests.support.scenario import read, useless_edits


@pytest.fixture
async def session(tmp_path):
    async with live_session(tmp_path, terminal=Terminal((80, 24))) as session:
        yield session


@pytest.fixture
def address(session):
    [address] = protocol.home_addresses()
    return address


def exchange(address, data):
    with client.SessionClient(address).connect() as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
        return json.loads(connection.recv(1 << 16)[FRAME_HEAD.size :])


async def test_only_the_owner_can_open_the_socket(address):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (address.path.parent, address.path)] == [0o700, 0o600]


async def test_bad_requests_get_an_error_and_open_no_hold(session, address):
    play(session, HoldRequest())
    requests = [
        *(b"", b"\n", b"\xff\0\n", b"[1]\n", b'{"request": []}\n', b"[" * 100_000 + b"\n", b" " * 2 * LONGEST_REQUEST),
        request_line("release", type="keep_going", event={})[:-1],
        request_line([]),
        request_line("release", type="keep_going", event=7),
        request_line("release", type="direction", event={"text": ["x"]}),
        request_line("release", type="user_message", event={"text": "turn off intern mode"}),
    ]
    for data in requests:
        assert "error" in await asyncio.to_thread(exchange, address, data), data[:50]
    snapshot = session.snapshot()
    assert (snapshot.state, snapshot.status.intern_mode, snapshot.warnings) == (State.HELD, True, ())
    assert not (await asyncio.to_thread(client.SessionClient(address).send, KeepGoing())).held


@pytest.mark.parametrize("begins", [{"request": "command"}, {"protocol": protocol.PROTOCOL + 1, "verb": "release"}])
async def test_a_client_of_another_release_changes_nothing(session, address, begins):
    play(session, HoldRequest())
    request = json.dumps({**begins, "type": "keep_going", "event": {}}).encode() + b"\n"
    assert "Restart it" in (await asyncio.to_thread(exchange, address, request))["error"]
    assert session.snapshot().state is State.HELD


async def test_a_client_that_says_nothing_is_dropped(address, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_SECONDS", 0.01)
    with client.SessionClient(address).connect() as connection:
        assert await asyncio.to_thread(connection.recv, 1) == b""


def test_a_process_that_is_gone_counts_as_the_agents():
    with subprocess.Popen(["true"]) as gone:
        pass
    assert may_be_the_agents(gone.pid, os.getpid(), "id")
    assert may_be_the_agents(0, os.getpid(), "id")


@pytest.mark.parametrize("marked", [False, True], ids=["a person's", "the agent's"])
def test_a_caller_is_told_apart_though_macos_hides_its_shells_variables(monkeypatch, marked):
    real = psutil.Process.environ
    monkeypatch.setattr(psutil.Process, "environ", lambda process: {} if process.name() == "sh" else real(process))
    env = {"HOME": os.environ["HOME"], SESSION_VARIABLE: "id" if marked else "another"}
    argv = [
        "/bin/sh",
        "-c",
        '"$@"; :',
        "sh",
        sys.executable,
        "-c",
        "import os; print(os.getpid(), flush=True); input()",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(["cat"], **pipes) as agent,
        subprocess.Popen(argv, env=env, start_new_session=True, **pipes) as shell,
    ):
        assert may_be_the_agents(int(shell.stdout.readline()), agent.pid, "id") == marked
        shell.communicate(b"\n")


async def test_a_stale_socket_is_passed_over_and_removed(session, address):
    with subprocess.Popen(["true"]) as gone:
        pass
    stale = address.path.with_name(f"{address.home}-deadbeef-{gone.pid}.sock")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(stale))
    assert [each.address for each in await asyncio.to_thread(catalogue.live_sessions)] == [address]
    assert not stale.exists()


async def test_a_stale_socket_is_not_taken_for_the_session_of_a_later_process(address, monkeypatch):
    monkeypatch.setattr(client, "all_addresses", protocol.home_addresses)
    assert client.own_address() == address
    os.utime(address.path, (1, 1))
    assert client.own_address() is None


def test_a_process_id_from_another_container_is_not_taken_for_an_ancestor(monkeypatch):
    ours = protocol.new_address("deadbeef")
    foreign = replace(ours, home="0" * 12, pid=os.getppid())
    monkeypatch.setattr(client, "all_addresses", lambda: [foreign])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(foreign.path))
        listener.listen()
        try:
            assert client.own_address() is None
        finally:
            foreign.path.unlink()


async def test_a_suspended_session_is_listed_as_not_answering(session, monkeypatch):
    monkeypatch.setattr(client, "STATUS_SECONDS", 0.05)
    [listed] = catalogue.live_sessions()  # This blocks the loop that would answer.
    assert (listed.snapshot.agent, listed.snapshot.detail) == ("idle-agent", catalogue.NOT_ANSWERING)


async def test_a_person_who_gave_up_waiting_is_not_taken_for_the_agent(session, address):
    play(session, HoldRequest())
    request = request_line("release", type="keep_going", event={})
    send = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect({str(address.path)!r}); s.send({request!r})"
    subprocess.run([sys.executable, "-c", send], check=True)  # This blocks the loop that would answer.
    await until(lambda: "a process that is gone" in session.snapshot().feed[-1].summary)
    assert session.snapshot().state is State.HELD


async def test_a_sandbox_that_hides_the_session_does_not_cost_it_its_socket(address, monkeypatch):
    def forbid(*_):
        raise PermissionError

    monkeypatch.setattr(socket.socket, "connect", forbid)
    with pytest.raises(client.RemoteError, match="cannot be reached"):
        client.SessionClient(replace(address, pid=2**22 + 1)).connect()
    assert address.path.exists()


async def test_a_folder_that_others_can_enter_is_not_used(tmp_path, monkeypatch):
    (folder := tmp_path / "open").mkdir(mode=0o755)
    monkeypatch.setattr(protocol, "_folders", lambda: iter([folder]))
    async with live_session(tmp_path) as session:
        assert session.snapshot().warnings == ("degraded: the control socket",)
        assert list(folder.iterdir()) == []


def test_outside_a_session_there_is_no_score(monkeypatch):
    monkeypatch.setattr(client, "all_addresses", protocol.home_addresses)
    assert own_session_impasse() is None


async def test_a_watcher_sees_what_the_owner_sees(session, address):
    session.terminal.feed(b"before \x1b[3")
    play(session, read("first.py"))
    watcher = await RemoteSession.join(address)
    following = asyncio.create_task(watcher.follow())
    session.terminal.feed(b"1mafter")
    play(session, *useless_edits(4))
    await until(lambda: watcher.snapshot() == session.snapshot())
    assert watcher.terminal.lines()[0].strip() == "before after"
    session.terminal.resize(60, 10)
    await until(lambda: watcher.terminal.size == (60, 10))
    following.cancel()
    await until(lambda: session.snapshot().watchers == 0)


async def test_a_watcher_that_stops_reading_is_skipped_and_later_catches_up(session, address, monkeypatch):
    monkeypatch.setattr(server, "TICK_SECONDS", 0)
    watcher = await RemoteSession.join(address)
    taken, take = [], watcher.terminal.feed
    watcher.terminal.feed = lambda data: taken.append(len(data)) or take(data)
    for number in range(100):
        session.terminal.feed(f"\r\n{number} ".encode() + b"\x1b[m" * 30_000)
        play(session, read(f"{number}.py"))
        await asyncio.sleep(0.001)
    following = asyncio.create_task(watcher.follow())
    await until(lambda: watcher.terminal.lines() == session.terminal.lines())
    await until(lambda: watcher.snapshot() == session.snapshot())
    assert sum(taken) < 2_000_000
    following.cancel()


def test_a_terminal_that_was_opened_after_the_first_caller_is_known(monkeypatch):
    with monkeypatch.context() as before_it_was_opened:
        before_it_was_opened.setattr("glob.glob", lambda _: [])
        peers._has_terminal(psutil.Process())
    with pexpect.spawn("cat") as person:
        assert peers._has_terminal(psutil.Process(person.pid))
