"""The program that `probing` runs under a wrapper: `probe.py FOLDER MEGABYTES`.

It marks each stage with one non-ASCII character, which survives whatever escape codes a wrapper puts around it.
"""

import os
import sys
import time
import tty
from pathlib import Path

READY, FLOODED, REDRAWN = "Ⓢ", "Ⓕ", "Ⓣ"
ECHO, FLOOD, REDRAW, QUIT = b"a", b"F", b"T", b"Q"
FRAMES, FRAMES_A_SECOND = 90, 30


def echo_mark(count: int) -> str:
    return chr(0x430 + count % 32)


def show(text: str | bytes) -> None:
    remaining = memoryview(text.encode() if isinstance(text, str) else text)
    while remaining:
        remaining = remaining[os.write(1, remaining) :]


def flood(megabytes: float) -> None:
    line = b"\x1b[32m%06d\x1b[m the quick brown fox jumps over the lazy dog and keeps running for a while longer\r\n"
    block = b"".join(line % number for number in range(1000))
    for _ in range(int(megabytes * 1e6 / len(block))):
        show(block)
    show(f"{FLOODED}\r\n")


def frame_row(frame: int, y: int) -> str:
    words = (f"\x1b[38;2;{x * 20};{(y + frame) % 16 * 9};90mword{frame * 40 + y:05d}\x1b[m " for x in range(10))
    return f"\x1b[{y + 1};1H{''.join(words)}"


def redraw() -> None:
    for frame in range(FRAMES):
        show(f"\x1b[?2026h{''.join(frame_row(frame, y) for y in range(38))}\x1b[?2026l")
        time.sleep(1 / FRAMES_A_SECOND)
    show(f"\x1b[2J\x1b[H{REDRAWN}\r\n")


def main(folder: Path, megabytes: float) -> None:
    tty.setraw(0)
    (folder / "pid").write_text(str(os.getpid()))
    with (folder / "keys").open("wb", buffering=0) as log:
        show(f"{READY}\r\n")
        echoes = 0
        while (key := os.read(0, 4096)) not in (QUIT, b""):
            if key in (ECHO, b"\x1b"):
                show(f"\r> {echo_mark(echoes)}")
                echoes += 1
            elif key == FLOOD:
                flood(megabytes)
            elif key == REDRAW:
                redraw()
            else:
                log.write(key)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
