"""The server ends when told to, whatever its pages are doing."""

import asyncio
import logging
import socket

import pytest

from supervisor.web import server
from supervisor.web.guard import Guard


@pytest.mark.parametrize("loop_rounds", range(8))
def test_it_ends_quietly_at_any_stage_of_a_request_that_is_never_answered(loop_rounds, monkeypatch, caplog):
    async def never_answer(scope, receive, send):
        await asyncio.Event().wait()

    async def ask_and_end(_):
        page.connect(listener.getsockname())
        page.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        for _ in range(loop_rounds):
            await asyncio.sleep(0)

    monkeypatch.setattr(server, "WebApp", lambda *_: never_answer)
    monkeypatch.setattr(server.Server, "main_loop", ask_and_end)
    monkeypatch.setattr(logging.getLogger("uvicorn.error"), "disabled", False)
    with server.listen("127.0.0.1", 0) as listener, socket.socket() as page:
        server.serve(listener, Guard("127.0.0.1", ""), "")
    assert caplog.text == ""
