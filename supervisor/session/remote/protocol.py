"""What is said on a control socket: one line of JSON from the client, then frames from the session."""

import json
import struct
from enum import IntEnum
from typing import Any

LONGEST_REQUEST = 1 << 20
FRAME_HEAD = struct.Struct("!BI")
"""A frame's kind and the length of what follows."""
SCREEN_SIZE = struct.Struct("!HH")


class Frame(IntEnum):
    ANSWER = 1
    """JSON, with "error" if nothing was done."""
    SNAPSHOT = 2
    """JSON. Its feed holds the entries that are new since the last one."""
    SCREEN = 3
    """A size, then the output that draws the whole screen."""
    OUTPUT = 4


def frame(kind: Frame, payload: bytes) -> bytes:
    return FRAME_HEAD.pack(kind, len(payload)) + payload


def json_frame(kind: Frame, value: object) -> bytes:
    return frame(kind, json.dumps(value).encode())


def request_line(name: str, **fields: Any) -> bytes:
    return json.dumps({"request": name, **fields}).encode() + b"\n"
