"""Writes a live session's journal and postmortems."""

from collections.abc import Callable, Sequence

from supervisor.core.events import Event
from supervisor.core.status import Status
from supervisor.core.verdicts import Verdict
from supervisor.session.events import Conversation
from supervisor.session.journal import store
from supervisor.session.journal.episodes import Episodes
from supervisor.session.journal.format import Counters, Header, Row, header_line, row_line
from supervisor.session.journal.masking import Masker
from supervisor.session.journal.postmortem import postmortem
from supervisor.session.private_files import AppendOnlyFile, replace_file


class JournalWriter:
    def __init__(self, file: AppendOnlyFile, header: Header, masker: Masker, status: Callable[[], Status]) -> None:
        self._file, self._header, self._clean, self._status = file, header, masker.clean, status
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
