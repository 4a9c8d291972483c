"""Brings back the counters of a conversation that the agent resumes.

The events that do so are copied into the new journal, which therefore replays and resumes by itself.
"""

from collections.abc import Iterator
from dataclasses import replace

from supervisor.core import events
from supervisor.core.events import Event
from supervisor.session.journal import store
from supervisor.session.journal.format import Counters, Row
from supervisor.session.journal.history import History, history_of
from supervisor.session.journal.reader import Journal
from supervisor.session.journal.writer import JournalWriter
from supervisor.session.session import Session
from supervisor.session.wording import counted
from supervisor.workspace.manifests import ManifestReader

NEW_PROMPT = events.Direction("The conversation was resumed with a new prompt.")


def resume(session: Session, writer: JournalWriter, conversation: str) -> bool:
    """Whether there was anything to bring back. May raise a TranscriptError."""
    earlier = store.session_of_conversation(conversation)
    if not earlier or not (history := history_of(Journal(store.journal_path(earlier)), conversation)):
        return False
    own = session.plan.id
    counted_here = history if earlier == own else history_of(Journal(store.journal_path(own)), conversation)
    recall = _Recall(session, history, counted_here or History([], 0, 0))
    session.restore(recall.events(), recall.earlier_turns)
    try:
        for row in recall.rows_as_fed():
            writer.write(row)
    except OSError as error:
        session.degrade("the journal", error)
    session.note(f"resumed from session {earlier}: counters brought back, after {counted(history.turns, 'turn')}")
    return True


class _Recall:
    def __init__(self, session: Session, history: History, counted_here: History) -> None:
        """`counted_here` is in the totals already, if this session has been in the conversation before."""
        self._session, self._tokens = session, history.tokens - counted_here.tokens
        self._rows = _without_unanswered_request(history.rows) if session.headless else history.rows
        kept_turns = sum(isinstance(row.event, events.Turn | events.Stop) for row in self._rows)
        self.earlier_turns = max(history.turns - kept_turns, 0) - counted_here.turns
        self._status = session.snapshot().status
        self._fed: list[Row] = []

    def events(self) -> Iterator[Event]:
        """Each must be fed to the core before the next is asked for."""
        for event in self._plan():
            yield event
            self._status = self._session.snapshot().status
            self._fed.append(Row(event, (), Counters.of(self._status), recalled=True))

    def rows_as_fed(self) -> list[Row]:
        if not self._fed:
            return []
        status = self._session.snapshot().status
        last = replace(self._fed[-1], verdicts=(status.hold,) if status.hold else (), counters=Counters.of(status))
        return [*self._fed[:-1], last]

    def _plan(self) -> Iterator[Event]:
        # The library rule is off until it has the manifests, and would miss its earlier questions and their answers.
        if manifests := ManifestReader(self._session.plan.launch.cwd).read():
            yield manifests
        last_events: dict[str, Event] = {}
        for row in self._rows:
            yield row.event
            last_events[row.event.actor] = row.event
            if (hold := self._status.hold) and not row.counters.held:
                # Today's limits are tighter than those that let this pass. Keep going would approve a package.
                yield NEW_PROMPT if hold.report.library else events.KeepGoing()
        yield from self._settle()
        for actor, last in last_events.items():
            if actor != events.MAIN and not isinstance(last, events.SubagentEnd):
                yield events.SubagentEnd(actor=actor)
        if self._tokens > 0:
            yield events.Usage("", self._tokens)

    def _settle(self) -> Iterator[Event]:
        if self._status.asking:
            yield events.AgentAnswer("")
        if self._status.intern_mode and not self._session.plan.settings.intern.enabled:
            yield events.InternSwitch(False)
        if self._status.hold and (self._session.headless or self._session.plan.settings.observe):
            yield NEW_PROMPT


def _without_unanswered_request(rows: list[Row]) -> list[Row]:
    """A call that was held to the end never ran, and the agent may ask for it again."""
    start = len(rows)
    while start and rows[start - 1].counters.held:
        start -= 1
    return rows[:start] if start < len(rows) and isinstance(rows[start].event, events.CallRequest) else rows
