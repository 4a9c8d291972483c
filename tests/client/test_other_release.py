"""A live session that speaks another protocol gets one error, and is in no other session's way."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from supervisor.client.remote_session import in_thread
from tests.support.web import WebServer

OTHER_ID = "01d5e551"
ADVICE = f"Session {OTHER_ID} is run by another release of supervise. Restart it"
OTHER_RELEASE = f"""
import contextlib, socket
from supervisor.client.protocol import Frame, json_frame, new_address
path = new_address("{OTHER_ID}").path
listener = socket.socket(socket.AF_UNIX)
listener.bind(str(path))
listener.listen()
print(path, flush=True)
while True:
    with listener.accept()[0] as connection, contextlib.suppress(OSError):
        if connection.recv(1 << 16):
            connection.sendall(json_frame(Frame.ANSWER, dict(error="The session does not know this request.")))
"""


@pytest.fixture
def other_release(user):
    argv = [sys.executable, "-c", OTHER_RELEASE]
    with subprocess.Popen(argv, env=user.env, stdout=subprocess.PIPE, text=True) as process:
        path = Path(process.stdout.readline().strip())
        yield
        process.kill()
    path.unlink(missing_ok=True)


@pytest.mark.usefixtures("other_release")
def test_every_command_says_to_restart_it(user):
    for verb, *options in (["hold"], ["release", "--keep-going"], ["stop"], ["diff"]):
        done = user.run(verb, OTHER_ID, *options)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert ADVICE in done.stderr
    for verb in ("attach", "watch"):
        screen = user.open(verb, OTHER_ID)
        assert screen.wait_exit() == 2
        assert ADVICE in screen.text()


@pytest.mark.usefixtures("other_release")
def test_it_is_listed_beside_the_others(user):
    session_id = user.run("--detach", "run", "--", "cat").stdout.strip()
    try:
        assert user.run("hold", session_id).returncode == 0
        assert [each["id"] for each in user.sessions()] == [session_id, OTHER_ID]
        assert "of another release" in user.run("ls").stdout
        board = user.open("watch", "--board")
        board.wait_for("of another release")
        board.wait_for("r answer")
        with WebServer(user.env) as page:
            assert page.ids_on_board(page.key, at_least=2) == [session_id, OTHER_ID]
            assert ADVICE in page.first_event("session", page.key, OTHER_ID)["problem"]
    finally:
        user.run("stop", session_id)


def test_stalled_requests_delay_neither_another_nor_the_exit():
    never = threading.Event()

    async def ask():
        stalled = [asyncio.create_task(in_thread(never.wait)) for _ in range(40)]
        await asyncio.wait(stalled, timeout=0)
        return await in_thread(lambda: "answered")

    assert asyncio.run(ask()) == "answered"
    never.set()
