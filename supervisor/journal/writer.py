"""Writes a live session's journal, postmortems and screen recording."""

from __future__ import annotations

import codecs
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from supervisor.core.events import AgentAnswer, CallRequest, Event, Manifests, Prose, Turn, Usage, WorkTime
from supervisor.core.status import Status
from supervisor.core.verdicts import Flag, Hold, Impasse, Release, Verdict
from supervisor.files import AppendOnlyFile
from supervisor.journal import store
from supervisor.journal.format import Counters, Header, Row, header_json, row_json
from supervisor.journal.postmortem import Episode, Episodes, postmortem
from supervisor.masked_files import append_json, save_text
from supervisor.masking import Masker
from supervisor.text import printable
from supervisor.view.events import Conversation, JournalGap

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal


ROUTINE_EVENTS = (Turn, CallRequest, Prose, Usage, WorkTime, Manifests)
LANDMARKS = (Hold, Release, Flag, Impasse)
MOST_WAITING = 100


class JournalWriter:
    """Appends each event to the journal, and keeps the postmortems up to date.

    While nothing can be written, as on a full disk, routine events are only counted. The others wait in memory, since
    a report or a resume needs them. Each new event is another try, and the first that works marks the gap.
    """

    def __init__(
        self,
        header: Header,
        masker: Masker,
        status: Callable[[], Status],
        failed: Callable[[OSError], None],
        recovered: Callable[[int], None],
    ) -> None:
        """`failed` is called when writing stops working, and `recovered` with the number of events lost so far."""
        self._header = header
        self._path = store.journal_path(header.id)
        self._masker = masker
        self._status = status
        self._failed = failed
        self._recovered = recovered
        self._episodes = Episodes()
        self._has_header = self._is_failing = self._is_stopped = False
        self._waiting: list[Row] = []
        self._lost_events = 0
        self._due_postmortems: dict[int, Episode] = {}
        self._due_conversations: list[str] = []
        self._catch_up()

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if isinstance(event, Conversation) and event.id:
            self._due_conversations.append(event.id)
        self.write(Row(event, tuple(verdicts), Counters.of(self._status())))

    def write(self, row: Row) -> None:
        if not self._is_stopped:
            self._waiting.append(row)
            self._catch_up()

    def stop(self) -> None:
        self._is_stopped = True

    def _catch_up(self) -> None:
        was_failing, self._is_failing = self._is_failing, False
        try:
            self._append_waiting()
            self._save_other_files()
        except OSError as error:
            self._is_failing = True
            self._thin_out_waiting()
            if not was_failing:
                self._failed(error)
        else:
            if was_failing:
                self._recovered(self._lost_events)

    def _append_waiting(self) -> None:
        header = [] if self._has_header else [header_json(self._header)]
        append_json(self._path, [*header, *map(row_json, self._waiting)], self._masker)
        written, self._waiting, self._has_header = self._waiting, [], True
        for row in written:
            self._due_postmortems.update((episode.number, episode) for episode in self._episodes.follow(row))

    def _save_other_files(self) -> None:
        for number, episode in self._due_postmortems.items():
            page = postmortem(episode, self._header, self._masker.clean)
            save_text(store.session_folder(self._header.id) / f"postmortem-{number}.md", page, self._masker)
        self._due_postmortems.clear()
        for conversation in self._due_conversations:
            store.remember_conversation(conversation, self._header.id)
        self._due_conversations.clear()

    def _thin_out_waiting(self) -> None:
        """Counts the newest row as lost, unless it is worth its place in memory."""
        if not self._waiting or isinstance(self._waiting[-1].event, JournalGap):
            return
        row = self._waiting[-1]
        is_landmark = any(isinstance(verdict, LANDMARKS) for verdict in row.verdicts)
        if len(self._waiting) <= MOST_WAITING and (is_landmark or not isinstance(row.event, ROUTINE_EVENTS)):
            return
        self._waiting.pop()
        self._lost_events += 1
        gap = JournalGap(0, at=row.event.at)
        if self._waiting and isinstance(last := self._waiting[-1].event, JournalGap):
            gap = last
            self._waiting.pop()
        self._waiting.append(Row(replace(gap, events=gap.events + 1), (), row.counters))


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
