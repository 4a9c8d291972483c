"""Stands in for aider: plays parts of a recording of version 0.86.2, and notes what it is sent.

The recording is of the real aider on a scripted model, less its colours and most frames of its spinner.

usage: recorded_aider.py STEP...    A step is a part's name, "enter" to wait for that key, or "work" until Ctrl+C.
"""

import contextlib
import json
import os
import signal
import sys
import time
import tty
from pathlib import Path

PARTS = json.loads(Path(__file__).with_name("aider-0.86.2.json").read_text())


def note(data):
    with Path(os.environ["OUT"], "received").open("ab") as received:
        received.write(data)


def wait_for_enter():
    while (key := os.read(0, 1)) != b"\n":
        note(key)
    note(b"<enter>")


def work():
    with contextlib.suppress(KeyboardInterrupt):
        print("\x1b[?2004l\nWaiting for the model", flush=True)
        time.sleep(600)
    note(b"<interrupt>")


if __name__ == "__main__":
    tty.setcbreak(0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for step in sys.argv[1:]:
        if action := {"enter": wait_for_enter, "work": work}.get(step):
            action()
        else:
            # The answer to a query would be noted as if it were typed.
            print(PARTS[step].replace("\x1b[6n", ""), end="", flush=True)
    time.sleep(600)
