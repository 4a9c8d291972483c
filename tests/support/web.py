"""A running `supervise web`, Chromium pointed at it, and a mock ntfy server. All listen on loopback."""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import threading
from email.header import decode_header
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import starting
from tests.support.outer_terminal import SUPERVISE
from tests.support.waiting import wait_until

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
WAIT_MS = 60_000
# The headless shell opens a page for a third of the processor time, since it draws no browser around it.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser")
# "Listening on http://127.0.0.1:7878."
LISTENING = re.compile(r"Listening on http://127\.0\.0\.1:(\d+)")
# "#key=Zq7-Zq7"
KEY = re.compile(r"#key=([\w-]+)")


class WebClient:
    """Hand-made requests."""

    def __init__(self, port):
        self.port = port
        self.origin = f"http://127.0.0.1:{port}"

    def request(self, path, body=None, key=None, **headers):
        """As the page would send it but for `headers`. Gives the response, with its `text`."""
        usual = {"Supervise-Keys": key, "Origin": self.origin, "Content-Type": "application/json"}
        headers = {name: value for name, value in (usual | headers).items() if value}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request("GET" if body is None else "POST", path, payload, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def open_events(self, key, session_id=""):
        """The response, to be read line by line, and to be closed."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET", f"/supervise/events?session={session_id}", headers={"Supervise-Keys": key})
        response = connection.getresponse()
        connection.sock.close()  # The response keeps it open.
        return response

    def first_event(self, name, key, session_id=""):
        """Its value, or None if the key is refused."""
        with self.open_events(key, session_id) as lines:
            return json.loads(lines.readline().partition(b":")[2]) if f"event: {name}\n".encode() in lines else None

    def ids_on_board(self, key, at_least):
        """Follows the board until it has that many rows, since a session that is slow to answer comes later."""
        with self.open_events(key) as lines:

            def enough_ids():
                if lines.readline() != b"event: board\n":
                    return None
                ids = [row["id"] for row in json.loads(lines.readline().partition(b":")[2])["rows"]]
                return len(ids) >= at_least and ids

            return wait_until(enough_ids, f"{at_least} rows on the board")

    def access_of(self, key):
        hello = self.first_event("hello", key)
        return hello and hello["access"]


def key_in(text):
    [key] = KEY.findall(text)
    return key


class WebServer(WebClient):
    """`supervise web`, with what it has printed."""

    def __init__(self, env, *options, port=0):
        self.process = starting.popen(
            [SUPERVISE, "web", "--port", str(port), *options],
            env=env,
            cwd=env["HOME"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.printed, self.printed_later = "", ""
        while not (listening := LISTENING.search(self.printed)):
            line = self.process.stdout.readline()
            assert line, self.printed
            self.printed += line
        super().__init__(int(listening[1]))
        self.key = key_in(self.printed)
        self.link = f"{self.origin}/#key={self.key}"

    def share(self, session_id):
        """A view-only link."""
        return json.loads(self.request(f"/supervise/sessions/{session_id}/share", {}, self.key).text)["link"]

    def close(self):
        if self.process.poll() is None:
            self.process.terminate()
            self.printed_later = self.process.communicate(timeout=60)[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Chromium:
    """The one on PATH. Closing it fails if a page threw an error or broke its content security policy."""

    def __init__(self):
        from playwright.sync_api import expect, sync_playwright

        if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
            (pytest.fail if os.environ.get("REQUIRE_AGENTS") else pytest.skip)("chromium is not on PATH")
        expect.set_options(timeout=WAIT_MS)
        self._playwright = sync_playwright().start()
        self._browser = self._playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        self._errors = []

    def open(self, link, size=PHONE, **options):
        """In a profile of its own."""
        page = self._browser.new_context(**size, **options).new_page()
        page.set_default_timeout(WAIT_MS)
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and self._errors.append(line.text))
        page.goto(link)
        return page

    def close_pages(self):
        """Leaves the browser as it was at the start, and fails as closing it does."""
        for context in self._browser.contexts:
            context.close()
        errors, self._errors = self._errors, []
        assert not errors

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._browser.close()
        self._playwright.stop()
        assert not self._errors


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def confirm(page, name):
    button(page.get_by_role("dialog"), name).click()


def choose(page, name):
    """Takes an action of a hold, in front or behind More."""
    page.locator("#actions button").first.wait_for()
    if button(page.locator("#actions"), name).count():
        button(page.locator("#actions"), name).click()
    else:
        button(page, "More").click()
        page.get_by_role("dialog").get_by_role("button", name=name).click()


def send_words(page, words, by="Send"):
    page.get_by_role("textbox").fill(words)
    button(page, by).click()


class MockNtfy(ThreadingHTTPServer):
    """Keeps each push as its path, its headers with the title decoded, and its body."""

    def __init__(self, status=200):
        pushes = self.pushes = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"])).decode()
                title = decode_header(self.headers["Title"])[0][0].decode()
                pushes.append({**self.headers, "Title": title, "path": self.path, "body": body})
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.topic_url = f"http://127.0.0.1:{self.server_port}/my-private-topic"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
