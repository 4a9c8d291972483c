"""Tells our agent from another that it started, which inherits the way to our endpoint."""

import contextlib

import psutil


class Reporter:
    def __init__(self) -> None:
        self._process: psutil.Process | None = None

    def is_ours(self, pid: int) -> bool:
        """The first process to report is ours. Another takes its place only once it is gone, as after a restart."""
        if self._process and self._process.pid == pid:
            return True
        with contextlib.suppress(psutil.Error):
            if self._process and self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE:
                return False
        with contextlib.suppress(psutil.Error):
            self._process = psutil.Process(pid)
        return True
