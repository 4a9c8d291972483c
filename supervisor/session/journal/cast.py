"""Records the agent's screen as asciicast version 2, with a marker at each hold."""

from __future__ import annotations

import codecs
import json
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from supervisor.core.events import AgentAnswer, Event
from supervisor.core.verdicts import Hold, Verdict
from supervisor.session.private_files import AppendOnlyFile
from supervisor.session.report_text import printable

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal


class Cast:
    def __init__(self, file: AppendOnlyFile, terminal: Terminal, title: str, failed: Callable[[OSError], None]) -> None:
        self._file, self._failed = file, failed
        self._started_at = time.monotonic()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        columns, rows = terminal.size
        header = {"version": 2, "width": columns, "height": rows, "timestamp": int(time.time()), "title": title}
        file.write(json.dumps(header) + "\n")
        self._subscriptions = [terminal.on_output(self._output), terminal.on_resize(self._resized)]
        self._output(terminal.redraw())

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        for verdict in verdicts:
            if isinstance(verdict, Hold) and not isinstance(event, AgentAnswer):
                self._write("m", printable(f"hold: {verdict.rule}"))

    def stop(self) -> None:
        while self._subscriptions:
            self._subscriptions.pop()()

    def _output(self, data: bytes) -> None:
        self._write("o", self._decoder.decode(data))

    def _resized(self, size: tuple[int, int]) -> None:
        self._write("r", f"{size[0]}x{size[1]}")

    def _write(self, code: str, text: str) -> None:
        try:
            if self._subscriptions and text:
                self._file.write(json.dumps([round(time.monotonic() - self._started_at, 4), code, text]) + "\n")
        except OSError as error:
            self.stop()
            self._failed(error)
