"""Answers hook requests over HTTP, on a loopback port with a secret. An answer may take as long as a hold lasts."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import h11

from supervisor.agents.hooks.starter import Endpoint

MAX_PAYLOAD_BYTES = 512 << 20
"""About the longest string that a JavaScript agent can make, so whatever one sends is judged."""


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
