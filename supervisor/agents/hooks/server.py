"""Answers hook requests over HTTP, on a loopback port with a secret. An answer may take as long as a hold lasts."""

import asyncio
import hmac
import json
import os
import shlex
import shutil
import socket
import sys
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h11

RELAY = Path(__file__).with_name("relay.py")
PYTHON: str = getattr(sys, "_base_executable", sys.executable)
"""The interpreter outside our virtual environment, which an uninstall removes."""

MAX_PAYLOAD_BYTES = 512 << 20
"""About the longest string that a JavaScript agent can make, so whatever one sends is judged."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where one launch's hooks report."""

    listener: socket.socket
    token: str
    address_file: Path
    """Holds the port and the token for the relay, which keeps the token out of `ps` and the environment."""

    @classmethod
    def open(cls, folder: Path) -> "Endpoint":
        """Listens at once, so that a hook which comes before the server is up waits instead of failing."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        endpoint = cls(listener, os.urandom(32).hex(), folder / "endpoint")
        endpoint.address_file.write_text(f"{listener.getsockname()[1]} {endpoint.token}")
        shutil.copyfile(RELAY, folder / RELAY.name)  # An upgrade must not take it from a running agent.
        return endpoint

    def url(self, hook: str) -> str:
        return f"http://127.0.0.1:{self.listener.getsockname()[1]}/{hook}"

    @property
    def authorization(self) -> str:
        return f"Bearer {self.token}"

    @property
    def _relay(self) -> str:
        return shlex.join([PYTHON, "-SI", str(self.address_file.with_name(RELAY.name))])

    def relay_command(self, hook: str, *, names_the_caller: bool = False) -> str:
        """A shell command that passes a command hook's input to the endpoint and prints the answer.

        With `names_the_caller`, the hook arrives as "HOOK/PID".
        """
        suffix = "/$PPID" if names_the_caller else ""
        return f"{self._relay} {shlex.quote(hook)}{suffix} {shlex.quote(str(self.address_file))}"

    def write_relay_script(self) -> Path:
        """For hook definitions that must stay the same from launch to launch: they run a script that a variable names.

        Run it as `sh SCRIPT HOOK`, which works where the session's folder forbids programs.
        """
        script = self.address_file.with_name("hook.sh")
        script.write_text(f'exec {self._relay} "$1" {shlex.quote(str(self.address_file))}\n')
        return script


Payload = Mapping[str, Any]
Answer = Mapping[str, object]


class UnreadableHookError(Exception):
    """The payload was too large or was not a JSON object. The hook still needs its answer."""


Handler = Callable[[str, Payload | UnreadableHookError], Awaitable[Answer]]


def with_context(hook: str, *texts: str) -> Answer:
    """The answer that gives the model some text."""
    context = "\n\n".join(filter(None, texts))
    return {"hookSpecificOutput": {"hookEventName": hook, "additionalContext": context}} if context else {}


def denial(reason: str) -> Answer:
    """The answer to a PreToolUse hook whose call must not run."""
    output = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": output}


async def serve_hooks(endpoint: Endpoint, handler: Handler) -> None:
    """Serves until cancelled. A handler is cancelled when its hook gives up waiting."""
    connections: set[_HookConnection] = set()
    server = await asyncio.get_running_loop().create_server(
        lambda: _HookConnection(endpoint.authorization.encode(), handler, connections),
        sock=endpoint.listener,
        backlog=256,
    )
    try:
        await asyncio.Future()
    finally:
        server.close()
        for connection in list(connections):
            connection.drop()


def _parse(body: bytearray | None) -> Payload | UnreadableHookError:
    if body is None:
        return UnreadableHookError(f"it is over {MAX_PAYLOAD_BYTES >> 20} MB")
    try:
        payload = json.loads(body.decode(errors="replace"))
    except (ValueError, RecursionError):
        return UnreadableHookError("it is not JSON, or is nested too deeply")
    return payload if isinstance(payload, dict) else UnreadableHookError("it is not a JSON object")


class _HookConnection(asyncio.Protocol):
    """One request and its answer. Connections are not reused, so none can go stale between turns."""

    _transport: asyncio.Transport

    def __init__(self, authorization: bytes, handler: Handler, connections: set["_HookConnection"]) -> None:
        self._authorization = authorization
        self._handler = handler
        self._connections = connections
        self._http = h11.Connection(h11.SERVER)
        self._hook = ""
        self._body: bytearray | None = bytearray()
        self._answering: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        if self._answering:
            self._answering.cancel()

    def drop(self) -> None:
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        if self._answering:
            return
        self._http.receive_data(data)
        try:
            while not self._transport.is_closing() and isinstance(event := self._http.next_event(), h11.Event):
                self._take(event)
        except h11.RemoteProtocolError:
            self._respond(400, {})

    def _take(self, event: h11.Event) -> None:
        if isinstance(event, h11.Request):
            self._hook = event.target.decode().lstrip("/")
            if not hmac.compare_digest(dict(event.headers).get(b"authorization", b""), self._authorization):
                self._respond(401, {})
        elif isinstance(event, h11.Data) and self._body is not None:
            self._body += event.data
            if len(self._body) > MAX_PAYLOAD_BYTES:
                self._body = None
        elif isinstance(event, h11.EndOfMessage):
            self._answering = asyncio.create_task(self._answer())

    async def _answer(self) -> None:
        payload, self._body = _parse(self._body), None
        try:
            self._respond(200, await self._handler(self._hook, payload))
        finally:
            self._transport.close()

    def _respond(self, status: int, answer: Answer) -> None:
        body = json.dumps(answer).encode()
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body))), ("Connection", "close")]
        head = self._http.send(h11.Response(status_code=status, headers=headers))
        self._transport.write(head + body)
        self._transport.close()
