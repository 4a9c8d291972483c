"""A scripted model on loopback. Scripts are the same for every agent; a dialect puts them in that agent's terms.

A script is a list of replies. A reply is a list of parts, or a function that gives one when its request arrives.
"""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FINISHED = "The script is finished."
REFUSED = "Refused by the script."
JSON, EVENT_STREAM = "application/json", "text/event-stream"
SUBAGENT_TASK = "Do this as a subagent"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


def say(text):
    return "say", text


def shell(command):
    return "shell", command


def edit(old, new):
    """Replaces a whole line of calc.py."""
    return "edit", (old, new)


def plan(task):
    return "plan", task


def tool(name, /, **arguments):
    return "tool", (name, arguments)


def example_of(schema):
    """Satisfies a side request that wants JSON."""
    kind = str(schema.get("type", "object")).lower()
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "object":
        return {name: example_of(member) for name, member in schema.get("properties", {}).items()}
    return {"string": "scripted", "array": [], "boolean": False}.get(kind, 0)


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


def _as_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def as_response(answer):
    """A list is a stream of events."""
    if isinstance(answer, list):
        return 200, EVENT_STREAM, "".join(map(_as_sent, answer))
    return 200, JSON, json.dumps(answer)


class ScriptedModel(ModelServer):
    def __init__(self, dialect):
        self.script = []
        self.subagent_script = []
        """For requests that have SUBAGENT_TASK in them, but not the call that gave it."""
        self.requests = []
        """Those of the agent's loop. Titles and other side requests are left out."""
        self.is_overloaded = False
        """Then each of those requests gets an error that the agent retries."""
        self.is_failing = False
        """Then each gets an error that it does not retry."""
        self.dialect = dialect
        super().__init__()

    def text(self, number):
        """The whole history in request `number`, counted from 1."""
        return json.dumps(self.dialect.history(self.requests[number - 1]))

    def user_words(self, number):
        """What that request says in the user's own role, outside any tool's result."""
        return "\n".join(self.dialect.user_texts(self.requests[number - 1]))

    def respond(self, path, request):
        if self.is_overloaded and self.dialect.side_reply(path, request) is None:
            self.requests.append(request)
            return 503, JSON, json.dumps({"error": {"type": "overloaded_error", "code": 503, "message": "Overloaded"}})
        if self.is_failing:
            self.requests.append(request)
            return 400, JSON, json.dumps({"error": {"type": "invalid_request_error", "message": REFUSED}})
        return as_response(self._answer(path, request))

    def _answer(self, path, request):
        if (side_reply := self.dialect.side_reply(path, request)) is not None:
            return self.dialect.encode(path, request, [say(side_reply)])
        history = json.dumps(self.dialect.history(request))
        is_subagents = SUBAGENT_TASK in history and SUBAGENT_TASK not in json.dumps(self.dialect.own_turns(request))
        script = self.subagent_script if is_subagents else self.script
        reply = script.pop(0) if script else [say(FINISHED)]
        self.requests.append(request)
        return self.dialect.encode(path, request, reply() if callable(reply) else reply)
