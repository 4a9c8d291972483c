"""The owner's echo with ten watchers, one of them stopped, beside a session with none. Exits 1 if it is too slow.

python benchmarks/watchers.py [--keys 300] [--watchers 10]
"""

import argparse
import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

import pexpect
import probe
from pane import ROUNDS, WRAPPERS, echo_figures
from probing import SUPERVISE, Probed, probed

MOST_TIMES = 1.5
MEDIAN = "echo, median (ms)"
FLOOD_MEGABYTES = 5


@contextlib.contextmanager
def watching(run: Probed, count: int) -> Iterator[None]:
    """Real `supervise watch` processes, each on a pseudo-terminal of its own. The first is stopped."""
    with contextlib.ExitStack() as stack:
        watchers = []
        for _ in range(count):
            watchers.append(pexpect.spawn(SUPERVISE, ["watch"], env=run.env, cwd=run.folder, dimensions=(30, 100)))
            stack.callback(watchers[-1].close, force=True)
            while watchers[-1].expect_exact([probe.READY.encode(), pexpect.TIMEOUT], timeout=0.1):
                run.rest(0)
        watchers[0].kill(signal.SIGSTOP)
        stack.callback(watchers[0].kill, signal.SIGCONT)
        done = threading.Event()
        reader = threading.Thread(target=discard_output, args=([each.child_fd for each in watchers], done))
        reader.start()
        stack.callback(reader.join)
        stack.callback(done.set)
        yield


def discard_output(descriptors: list[int], done: threading.Event) -> None:
    """In batches, so that this thread does not wake while an echo is being timed."""
    while not done.is_set():
        for descriptor in select.select(descriptors, [], [], 0)[0]:
            os.read(descriptor, 1 << 16)
        time.sleep(0.1)


def watcher_count(run: Probed) -> int:
    listing = subprocess.run([SUPERVISE, "ls", "--json"], env=run.env, capture_output=True, check=True).stdout
    return int(json.loads(listing)[0]["watchers"])


def fill_buffers(run: Probed) -> float:
    """Leaves the stopped watcher far behind. Gives the seconds that the flood took."""
    run.timed(probe.REDRAW, probe.REDRAWN)
    seconds = run.timed(probe.FLOOD, probe.FLOODED)
    run.rest(3)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keys", type=int, default=300, help="echoes to time")
    parser.add_argument("--watchers", type=int, default=10)
    options = parser.parse_args()
    with (
        probed(WRAPPERS["launched"], FLOOD_MEGABYTES) as alone,
        probed(WRAPPERS["launched"], FLOOD_MEGABYTES) as watched,
        watching(watched, options.watchers),
    ):
        floods = [{f"{FLOOD_MEGABYTES} MB flood (s)": fill_buffers(run)} for run in (alone, watched)]
        echoes = echo_figures([alone, watched], max(options.keys, ROUNDS * 2))
        count = watcher_count(watched)
    none, many = (echo | flood for echo, flood in zip(echoes, floods, strict=True))
    print(f"{'':30}{'none':>10}{f'{count} watchers':>14}{'ratio':>8}")
    for name in none:
        print(f"{name:30}{none[name]:10.2f}{many[name]:14.2f}{many[name] / none[name]:8.2f}")
    is_met = count == options.watchers and many[MEDIAN] <= MOST_TIMES * none[MEDIAN]
    print(f"median echo within {MOST_TIMES} times: {'ok' if is_met else 'MISSED'}")
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
