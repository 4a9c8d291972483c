"""Writes a live session's journal, postmortems and screen recording."""

from __future__ import annotations

import codecs
import json
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from supervisor.core.events import AgentAnswer, Event
from supervisor.core.status import Status
from supervisor.core.verdicts import Hold, Verdict
from supervisor.files import AppendOnlyFile, replace_file
from supervisor.masking import Masker
from supervisor.session.events import Conversation
from supervisor.session.journal import store
from supervisor.session.journal.format import Counters, Header, Row, header_line, row_line
from supervisor.session.journal.postmortem import Episodes, postmortem
from supervisor.text import printable

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal


class JournalWriter:
    """Appends each event to the journal, masked, and keeps the postmortems up to date."""

    def __init__(self, file: AppendOnlyFile, header: Header, masker: Masker, status: Callable[[], Status]) -> None:
        self._file = file
        self._header = header
        self._clean = masker.clean
        self._status = status
        self._episodes = Episodes()
        self._is_stopped = False
        file.write(header_line(header, masker.clean))

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        self.write(Row(event, tuple(verdicts), Counters.of(self._status())))
        if isinstance(event, Conversation) and event.id and not self._is_stopped:
            store.remember_conversation(event.id, self._header.id)

    def write(self, row: Row) -> None:
        """After one failure nothing more is written: a journal may end early, but has no gaps."""
        if self._is_stopped:
            return
        self._is_stopped = True
        self._file.write(row_line(row, self._clean))
        for episode in self._episodes.follow(row):
            path = store.session_folder(self._header.id) / f"postmortem-{episode.number}.md"
            replace_file(path, postmortem(episode, self._header, self._clean))
        self._is_stopped = False

    def stop(self) -> None:
        self._is_stopped = True


class Cast:
    """Records the agent's screen as asciicast version 2, with a marker at each hold."""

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
