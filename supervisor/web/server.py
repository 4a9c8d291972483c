"""Runs the web page under uvicorn, within limits on its connections, and words its links."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Iterator
from urllib.parse import urlsplit

import segno
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from supervisor.web.app import WebApp
from supervisor.web.guard import Guard, is_loopback

MOST_CONNECTIONS = 200
STALL_SECONDS = 15.0
SEND_BUFFER = 64 << 10
"""Left to itself, the system would keep megabytes of old screens for a page that has stalled."""
ENDING_POLL_SECONDS = 0.02
EVERY_ADDRESS = ("0.0.0.0", "::")
DEFAULT_PORTS = {"http": ":80", "https": ":443"}
HALF_BLOCKS = {(0, 0): " ", (1, 0): "▀", (0, 1): "▄", (1, 1): "█"}
QR_BORDER = 2


def listen(host: str, port: int) -> socket.socket:
    """Raises OSError."""
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    return socket.create_server(address, family=family)


def origin_of(url: str) -> str:
    """As a browser spells it."""
    parts = urlsplit(url.lower())
    return f"{parts.scheme}://{parts.netloc.removesuffix(DEFAULT_PORTS[parts.scheme])}" if url else ""


def own_origin(host: str, port: int) -> str:
    name = socket.gethostname() if host in EVERY_ADDRESS else host
    return origin_of(f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}")


def is_local(origin: str) -> bool:
    return is_loopback(urlsplit(origin).hostname or "")


def is_exposed(origin: str) -> bool:
    """Whether the page crosses a network with no TLS."""
    return origin.startswith("http:") and not is_local(origin)


def qr_code(link: str) -> Iterator[str]:
    """Lines whose ink is the dark modules, two rows to a line."""
    rows = [list(row) for row in segno.make(link, error="l", micro=False).matrix_iter(border=QR_BORDER)]
    rows.append([0] * len(rows[0]))
    for upper, lower in zip(rows[::2], rows[1::2], strict=False):
        yield "".join(HALF_BLOCKS[pair] for pair in zip(upper, lower, strict=True))


def serve(listener: socket.socket, guard: Guard, ntfy_topic: str) -> None:
    """Runs until a signal ends it. No request is logged."""
    config = uvicorn.Config(
        WebApp(guard, listener.getsockname()[1], ntfy_topic),
        interface="asgi3",
        http=LimitedConnection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(Server(config).serve([listener]))


class Server(uvicorn.Server):
    """Ends without waiting for its requests: a page's never ends, and a session may not answer.

    A session carries through whatever it has been asked by then.
    """

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logging.getLogger("uvicorn.error").disabled = True  # It would report each cancelled request as a crash.
        ending = asyncio.create_task(super().shutdown(sockets))
        # Once is not enough: a connection that was accepted last shows up only a moment later.
        while not ending.done():
            for connection in list(self.server_state.connections):
                connection.transport.abort()
            for request in self.server_state.tasks:
                request.cancel()
            await asyncio.wait([ending], timeout=ENDING_POLL_SECONDS)
        await ending


class LimitedConnection(H11Protocol):
    """Is dropped if there are too many, or once it has asked nothing, or read nothing, for a while.

    uvicorn itself times only the pause between one request and the first byte of the next.
    """

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._allow_more_time()
        with contextlib.suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
        if len(self.connections) > MOST_CONNECTIONS:
            transport.abort()

    def on_response_complete(self) -> None:
        self._allow_more_time()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._allow_more_time()
        super().pause_writing()

    def _allow_more_time(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(STALL_SECONDS, self._drop_if_stalled)

    def _drop_if_stalled(self) -> None:
        if self.cycle is None or self.cycle.response_complete or self.flow.write_paused:
            self.transport.abort()
