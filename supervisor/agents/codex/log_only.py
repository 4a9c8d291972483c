"""Follows Codex by its rollout alone, while its hooks are silent. Its full-screen interface has no lines to read."""

import asyncio
import contextlib
import time
from dataclasses import replace
from pathlib import Path

import psutil

from supervisor.agents.base import Host
from supervisor.agents.processes import descendants
from supervisor.agents.tail import Tail
from supervisor.core.events import Turn
from supervisor.transcripts.codex import CodexReader
from supervisor.transcripts.fields import as_row, as_time

HISTORY_BYTES = 8 << 20
SEARCH_SECONDS = 1.0


class LogOnly:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._since = time.time()
        self._searched_at = 0.0
        self._tail: Tail | None = None
        self._reader = CodexReader()

    async def catch_up(self) -> None:
        if time.monotonic() > self._searched_at + SEARCH_SECONDS and not self._tail:
            self._searched_at = time.monotonic()
            if path := await asyncio.to_thread(_open_rollout, self._host.pid):
                self._tail = Tail(path, HISTORY_BYTES)
        for row in self._tail.rows() if self._tail else ():
            if as_time(row.get("timestamp")) < self._since:
                continue
            # The token count follows a reply's last result, so its turn need not wait for the next reply.
            is_last = as_row(row.get("payload")).get("type") == "token_count"
            for event in (*self._reader.read(row), *(self._reader.finish() if is_last else ())):
                if isinstance(event, Turn):
                    await self._host.finish_turn(replace(event, at=0.0))
                else:
                    self._host.tell(replace(event, at=0.0))


def _open_rollout(pid: int) -> Path | None:
    """No hook names the file, but Codex keeps it open. Names begin with the time, so the first is the main thread's."""
    paths: list[Path] = []
    with contextlib.suppress(psutil.Error):
        for process in (psutil.Process(pid), *descendants(pid)):
            with contextlib.suppress(psutil.Error):
                paths += [Path(file.path) for file in process.open_files()]
    return min((path for path in paths if path.match("rollout-*.jsonl")), default=None)
