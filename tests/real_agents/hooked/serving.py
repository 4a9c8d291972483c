"""What every scripted model needs, whichever API it speaks."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FINISHED = "The script is finished."
JSON, EVENT_STREAM = "application/json", "text/event-stream"


class Slow:
    """A reply that is on its way until the test lets it arrive."""

    def __init__(self, reply):
        self._reply, self._arrived = reply, threading.Event()
        self.arrive = self._arrived.set

    def __call__(self):
        self._arrived.wait(200)
        return self._reply


class ModelServer:
    """Serves on loopback until it is closed."""

    def __init__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, path, request):
        """The status, the content type and the body."""
        raise NotImplementedError


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, content_type, body = self.server.model.respond(self.path, request)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
