"""Brings back the counters of a conversation that the agent resumes.

The events that do so are copied into the new journal, which therefore replays and resumes by itself.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from supervisor.core import events
from supervisor.core.events import CallRequest, Event, InternSwitch, Manifests, Usage
from supervisor.core.hold import BY_HAND
from supervisor.core.text import counted
from supervisor.core.verdicts import Hold, HoldKind
from supervisor.journal import store
from supervisor.journal.format import Counters, Journal, Row, parse_object, parse_row, row_json
from supervisor.journal.writer import JournalWriter
from supervisor.masking import Masker
from supervisor.session.rewinding import notice_of
from supervisor.session.session import Session
from supervisor.view.events import Conversation, Gap, SessionEvent, gap_notice
from supervisor.workspace.manifests import ManifestReader

NEW_PROMPT = events.Direction("The conversation was resumed with a new prompt.")
RECENT_TURNS = 300
RECENT_LINES = 20 * RECENT_TURNS
EARLIER_MESSAGES = 20

# {"type":"turn","event":…
ROW_TYPE = re.compile(r'\{"type": ?"(\w{1,40})"')


@dataclass(frozen=True, slots=True)
class History:
    """The end of one conversation, out of a journal of any length."""

    rows: list[Row]
    turns: int
    """Of the whole conversation, as is all that follows."""
    tokens: int
    cost_usd: float = 0.0
    unpriced_models: tuple[str, ...] = ()
    uncounted: tuple[str, ...] = ()
    lost_events: int = 0
    """How many are missing among the rows."""


def resume(session: Session, writer: JournalWriter, conversation: str) -> bool:
    """Whether there was anything to bring back. May raise a TranscriptError."""
    earlier = store.session_of_conversation(conversation)
    if not earlier or not (history := history_of(Journal(store.journal_path(earlier)), conversation)):
        return False
    own = session.plan.id
    counted_here = history if earlier == own else history_of(Journal(store.journal_path(own)), conversation)
    recall = _Recall(session, history, counted_here or History([], 0, 0))
    session.restore(recall.events(), recall.earlier_turns)
    for row in recall.rows_as_fed():
        writer.write(row)
    for rewound in _rewinds_since_the_last_turn(history.rows):
        session.inform(notice_of(rewound))
    session.note(f"resumed from session {earlier}: counters brought back, after {counted(history.turns, 'turn')}")
    if history.lost_events:
        session.note(f"those counters may be too low, since {gap_notice(history.lost_events)}", warning=True)
    return True


class _Recall:
    """The events that bring an engine to where an earlier session left a conversation."""

    def __init__(self, session: Session, history: History, counted_here: History) -> None:
        """`counted_here` is in the totals already, if this session has been in the conversation before."""
        self._session = session
        self._tokens = history.tokens - counted_here.tokens
        self._cost_usd = history.cost_usd - counted_here.cost_usd
        self._unpriced_models = history.unpriced_models
        self._uncounted = history.uncounted
        rows = _unmasked(history.rows, session.plan.masker)
        self._rows = _without_unanswered_request(rows) if session.headless else rows
        kept_turns = sum(isinstance(row.event, events.Turn | events.Stop) for row in self._rows)
        self.earlier_turns = max(history.turns - kept_turns, 0) - counted_here.turns
        self._status = session.snapshot().status
        self._fed: list[Row] = []

    def events(self) -> Iterator[Event]:
        """Each must be fed to the core before the next is asked for."""
        # An earlier release kept the text of files, which must compare equal to what is read from now on.
        for event in map(self._session.screened, self._plan()):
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
            if isinstance(row.event, events.Direction) and not self._status.hold:
                yield events.HoldRequest()  # It answered a hold that this launch did not raise, such as a ceiling's.
            yield row.event_to_judge
            last_events[row.event.actor] = row.event
            if (hold := self._status.hold) and not row.counters.held:
                # Today's limits are tighter than those that let this pass. Keep going would approve a package.
                yield NEW_PROMPT if hold.report.library else events.KeepGoing()
        yield from self._settle()
        for actor, last in last_events.items():
            if actor != events.MAIN and not isinstance(last, events.SubagentEnd):
                yield events.SubagentEnd(actor=actor)
        if self._tokens > 0:
            model = "".join(self._unpriced_models[:1])
            yield Usage("", self._tokens, model, cost_usd=self._cost_usd or None, is_recalled=True)
            yield from (Usage("", 0, model, is_recalled=True) for model in self._unpriced_models)
            yield from (Usage("", 0, missing=what, is_recalled=True) for what in self._uncounted)

    def _settle(self) -> Iterator[Event]:
        if self._status.asking:
            yield events.AgentAnswer("")
        if self._status.intern_mode and not self._session.plan.settings.intern.enabled:
            yield events.InternSwitch(False)
        if self._session.headless or self._session.plan.settings.observe:
            if self._status.hold:
                yield NEW_PROMPT
        elif (recorded := _unanswered_hold(self._rows)) and recorded.kind is not HoldKind.BUDGET:
            # Only a person ends a hold, even one that today's rules would not raise. A ceiling ends with its launch.
            if not self._status.hold:
                yield events.HoldRequest()
            if self._status.hold and self._status.hold.rule == BY_HAND:
                self._session.show_as(recorded)


def _unmasked(rows: list[Row], masker: Masker) -> list[Row]:
    """An error with a secret in it is the same error when it comes again, but only once the secret is back in it."""
    stored = [row_json(row) for row in rows]
    return [
        row if restored == before else parse_row(restored) or row
        for row, before, restored in zip(rows, stored, masker.restore_json(stored), strict=True)
    ]


def _rewinds_since_the_last_turn(rows: list[Row]) -> list[events.Rewound]:
    """The agent has not heard of these."""
    latest = takewhile(lambda row: not isinstance(row.event, events.Turn | events.Stop), reversed(rows))
    return [row.event for row in latest if isinstance(row.event, events.Rewound)][::-1]


def _unanswered_hold(rows: list[Row]) -> Hold | None:
    if not rows or not rows[-1].counters.held:
        return None
    return next((verdict for row in reversed(rows) for verdict in row.verdicts if isinstance(verdict, Hold)), None)


def _without_unanswered_request(rows: list[Row]) -> list[Row]:
    """A call that was held to the end never ran, and the agent may ask for it again."""
    start = len(rows)
    while start and rows[start - 1].counters.held:
        start -= 1
    return rows[:start] if start < len(rows) and isinstance(rows[start].event, events.CallRequest) else rows


def history_of(journal: Journal, conversation: str) -> History | None:
    """A conversation that was left and resumed has several segments. The last has the rows, and each adds totals."""
    found = None
    turns = 0
    tokens = 0
    cost_usd = 0.0
    for segment in _segments(journal.lines()):
        if segment.conversation == conversation:
            found, counters = segment, segment.counters()
            turns += counters.turns - segment.before.turns
            tokens += counters.tokens - segment.before.tokens
            cost_usd += (counters.cost_usd or 0.0) - (segment.before.cost_usd or 0.0)
    if not found:
        return None
    rows = found.rows(journal.header.limits.intern.enabled)
    last = found.counters()
    return History(rows, turns, tokens, cost_usd, last.unpriced_models, last.uncounted, found.lost_events())


class _Segment:
    """The lines of one conversation."""

    def __init__(self, before: Counters) -> None:
        self.conversation: str | None = None
        self.before = before
        self._recent: deque[tuple[str, str]] = deque()
        self._turns = 0
        self._earlier_messages: deque[str] = deque(maxlen=EARLIER_MESSAGES)
        self._last_dropped = ""

    def add(self, kind: str, line: str) -> None:
        self._recent.append((kind, line))
        self._turns += kind == "turn"
        while self._turns > RECENT_TURNS or len(self._recent) > RECENT_LINES:
            kind, self._last_dropped = self._recent.popleft()
            self._turns -= kind == "turn"
            if kind in ("user_message", "fresh_start"):
                self._earlier_messages.append(self._last_dropped)

    def counters(self) -> Counters:
        return next((row.counters for row in _rows(line for _, line in reversed(self._recent))), self.before)

    def lost_events(self) -> int:
        gaps = _rows(line for kind, line in self._recent if kind == "gap")
        return sum(row.event.events for row in gaps if isinstance(row.event, Gap))

    def rows(self, began_in_intern_mode: bool) -> list[Row]:
        rows = [Row(row.event) for row in _rows(self._earlier_messages)]
        if began_in_intern_mode and any(not row.counters.intern_mode for row in _rows([self._last_dropped])):
            rows.append(Row(InternSwitch(False)))
        recent = _rows(line for _, line in self._recent)
        return rows + [row for row in recent if _still_matters(row.event, row.counters) and not row.was_rejected]


def _segments(lines: Iterable[str]) -> Iterator[_Segment]:
    segment = _Segment(Counters())
    for line in lines:
        kind = match[1] if (match := ROW_TYPE.match(line)) else str(parse_object(line).get("type"))
        if kind == "new_conversation":
            yield segment
            segment = _Segment(segment.counters())
            continue
        for row in _rows([line] if kind == "conversation" else ()):
            segment.conversation = row.event.id if isinstance(row.event, Conversation) else segment.conversation
        segment.add(kind, line)
    yield segment


def _still_matters(event: Event, counters: Counters) -> bool:
    """The new launch reads the manifests afresh, and by those a request that once passed might be asked about."""
    if isinstance(event, CallRequest):
        return counters.held
    return not isinstance(event, SessionEvent | Manifests | Usage | events.WorkTime | events.EarlierRounds)


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    return filter(None, (parse_row(parse_object(line)) for line in lines))
