"""Measures a wrapper from outside, as an instant terminal on a real pseudo-terminal."""

import contextlib
import itertools
import os
import random
import select
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pexpect
import probe
import psutil

SUPERVISE = str(Path(sys.executable).with_name("supervise"))
SIZE = (160, 42)
DETACH_KEYS = b"\x1cD"
_ANSWERS = {b"\x1b[?2026$p": b"\x1b[?2026;2$y", b"\x1b[c": b"\x1b[?62;22c"}


class Probed:
    """The probe, running under a wrapper whose home is `folder`."""

    def __init__(self, wrapper: Sequence[str], folder: Path, megabytes: float) -> None:
        self.folder = folder
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMUX_TMPDIR": str(folder),
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LANG": "C.UTF-8",
        }
        argv = [*wrapper, sys.executable, "-IS", probe.__file__, str(folder), str(megabytes)]
        started = time.perf_counter()
        self._open(argv)
        self._echoes = 0
        if not self._read_until(probe.READY, 60):
            raise RuntimeError(f"the probe never appeared under {wrapper}")
        self.start_seconds = time.perf_counter() - started
        self._inner = psutil.Process(int((folder / "pid").read_text()))

    def detach(self) -> None:
        """Only for supervise, as is `attach`."""
        self.timed(DETACH_KEYS, "supervise: detached", limit=30)
        self._outer.close()

    def attach(self) -> None:
        self._open([SUPERVISE, "attach"])
        if not self._read_until("Intern mode", 60):
            raise RuntimeError("attach showed no screen")

    def timed(self, key: bytes, mark: str, limit: float = 180) -> float:
        """Seconds from sending `key` until `mark` is drawn."""
        started = time.perf_counter()
        self.send(key)
        if not self._read_until(mark, limit):
            raise RuntimeError(f"{key!r} had no effect within {limit} seconds")
        return time.perf_counter() - started

    def echo_seconds(self, count: int, key: bytes = probe.ECHO) -> list[float]:
        """The times of `count` echoes, typed at a fast typist's pace."""
        times = []
        for _ in range(count):
            times.append(self.timed(key, probe.echo_mark(self._echoes), limit=10))
            self._echoes += 1
            self.rest(random.uniform(0.02, 0.045))
        return times

    def arrives_unchanged(self, key: bytes) -> bool:
        log = self.folder / "keys"
        before = log.stat().st_size
        self.send(key)
        self.rest(0.2)
        return log.read_bytes()[before:] == key

    def send(self, data: bytes) -> None:
        os.write(self._outer.child_fd, data)

    def rest(self, seconds: float) -> None:
        self._read_until(None, seconds)

    def cpu_seconds(self) -> float:
        return sum(map(_cpu_seconds, self._wrappers_processes()))

    def megabytes(self) -> float:
        """The largest process's resident memory, and what the others do not share: a fork shares most of its pages."""
        *others, largest = sorted(self._wrappers_processes(), key=lambda process: process.memory_info().rss)
        return (largest.memory_info().rss + sum(process.memory_full_info().uss for process in others)) / 1e6

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.send(probe.QUIT)
            self.rest(5)
        with contextlib.suppress(psutil.Error):
            self._inner.kill()  # A detached one gets no key.
        self._outer.close(force=True)

    def _open(self, argv: Sequence[str]) -> None:
        self._outer = pexpect.spawn(argv[0], list(argv[1:]), env=self.env, cwd=self.folder, dimensions=SIZE[::-1])

    def _wrappers_processes(self) -> set[psutil.Process]:
        """All but the probe. A tmux server or a detached session is no descendant of ours, but is above the probe."""
        tops = list(itertools.takewhile(self._has_our_home, self._inner.parents()))
        if self._outer.isalive():
            tops.append(psutil.Process(self._outer.pid))
        return {each for top in tops for each in (top, *top.children(recursive=True))} - {self._inner}

    def _has_our_home(self, process: psutil.Process) -> bool:
        try:
            return process.environ().get("HOME") == self.env["HOME"]
        except psutil.Error:
            return False

    def _read_until(self, mark: str | None, limit: float) -> bool:
        deadline, tail = time.perf_counter() + limit, b""
        while select.select([self._outer.child_fd], [], [], max(deadline - time.perf_counter(), 0))[0]:
            try:
                data = os.read(self._outer.child_fd, 1 << 16)
            except OSError:
                return False
            if mark and mark.encode() in tail + data:
                return True
            if not data or time.perf_counter() > deadline:
                return False
            if answers := b"".join(answer for query, answer in _ANSWERS.items() if query in data):
                self.send(answers)
            tail = data[-32:]
        return False


@contextlib.contextmanager
def probed(wrapper: Sequence[str], megabytes: float = 20, settle_seconds: float = 1.5) -> Iterator[Probed]:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Probed(wrapper, Path(folder), megabytes)) as run:
        run.rest(settle_seconds)
        yield run


def _cpu_seconds(process: psutil.Process) -> float:
    """Linux counts nanoseconds for each thread; the portable figure moves in steps of 10 ms there."""
    threads = list(Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9 if threads else sum(process.cpu_times()[:2])
