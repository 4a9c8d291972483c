"""The owner's echo with twenty web pages open, one of them stalled, and how soon Chromium shows a hold.

python benchmarks/web.py [--keys 300] [--pages 20] [--holds 10]

The twenty only take the events, since real pages draw on other devices. Exits 1 if either is too slow.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from pane import ROUNDS, WRAPPERS, echo_figures
from probing import SUPERVISE, Probed, probed
from watchers import FLOOD_MEGABYTES, MEDIAN, discard_output, fill_buffers

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.web import Chromium, WebServer

MOST_TIMES = 1.2
MOST_SECONDS = 1.0
NOTE_WHEN_SHOWN = """selector => {
    window.shownAt = 0;
    const look = () => document.querySelector(selector) && (window.shownAt ||= Date.now() / 1000);
    new MutationObserver(look).observe(document.body, {subtree: true, childList: true, attributes: true});
}"""


def supervise(run: Probed, *args: str) -> str:
    return subprocess.run([SUPERVISE, *args], env=run.env, capture_output=True, check=True, text=True).stdout


def listed(run: Probed) -> dict:
    return json.loads(supervise(run, "ls", "--json"))[0]


@contextlib.contextmanager
def open_pages(server: WebServer, session_id: str, count: int) -> Iterator[None]:
    """The first has next to no buffer, and stops reading once it has the screen."""
    request = f"GET /supervise/events?session={session_id} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n"
    request += f"Supervise-Keys: {server.key}\r\n\r\n"
    with contextlib.ExitStack() as stack:
        pages = [stack.enter_context(socket.socket()) for _ in range(count)]
        pages[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        for page in pages:
            page.settimeout(60)
            page.connect(("127.0.0.1", server.port))
            page.sendall(request.encode())
            with page.makefile("rb") as lines:
                if b"event: screen\n" not in lines:
                    raise RuntimeError("a page got no screen")
        done = threading.Event()
        reader = threading.Thread(target=discard_output, args=([page.fileno() for page in pages[1:]], done))
        reader.start()
        stack.callback(reader.join)
        stack.callback(done.set)
        yield


def seconds_to_show(run: Probed, server: WebServer, session_id: str, holds: int) -> dict[str, list[float]]:
    """From the moment at which the session is held, by the machine's one clock."""
    with Chromium() as browser:
        views = {
            "the board": (browser.open(server.link), ".row.hold"),
            "the session's page": (browser.open(server.link.replace("/#", f"/s/{session_id}#")), ".is-held"),
        }
        seconds: dict[str, list[float]] = {name: [] for name in views}
        for _ in range(holds):
            for page, selector in views.values():
                page.locator(".row").wait_for(state="attached")
                page.locator(selector).wait_for(state="detached")
                page.evaluate(NOTE_WHEN_SHOWN, selector)
            supervise(run, "hold", session_id)
            for page, selector in views.values():
                page.locator(selector).wait_for()
            held_at = listed(run)["needs_since"]
            for name, (page, _) in views.items():
                seconds[name].append(page.evaluate("window.shownAt") - held_at)
            supervise(run, "release", session_id, "--keep-going")
            run.rest(0.2)
        return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keys", type=int, default=300, help="echoes to time")
    parser.add_argument("--pages", type=int, default=20)
    parser.add_argument("--holds", type=int, default=10, help="holds to time")
    options = parser.parse_args()
    with (
        probed(WRAPPERS["launched"], FLOOD_MEGABYTES) as alone,
        probed(WRAPPERS["launched"], FLOOD_MEGABYTES) as shown,
        WebServer(shown.env) as server,
    ):
        session_id = listed(shown)["id"]
        with open_pages(server, session_id, options.pages):
            for run in (alone, shown):
                fill_buffers(run)
            none, many = echo_figures([alone, shown], max(options.keys, ROUNDS * 2))
            was_followed = listed(shown)["watchers"] == 1
        delays = seconds_to_show(shown, server, session_id, options.holds)
    print(f"{'':30}{'none':>10}{f'{options.pages} pages':>14}{'ratio':>8}")
    for name in none:
        print(f"{name:30}{none[name]:10.2f}{many[name]:14.2f}{many[name] / none[name]:8.2f}")
    for name, seconds in delays.items():
        print(f"a hold shows on {name} after {statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s")
    targets = {
        f"median echo within {MOST_TIMES} times": was_followed and many[MEDIAN] <= MOST_TIMES * none[MEDIAN],
        f"every hold shows within {MOST_SECONDS:g} s": max(map(max, delays.values())) <= MOST_SECONDS,
    }
    for target, is_met in targets.items():
        print(f"{target}: {'ok' if is_met else 'MISSED'}")
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
