"""Brings back the counters of a conversation that the agent resumes.

The events that do so are copied into the new journal, which therefore replays and resumes by itself.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from supervisor.core import events
from supervisor.core.events import CallRequest, Event, InternSwitch, Manifests, Usage
from supervisor.core.hold import BY_HAND
from supervisor.core.text import counted
from supervisor.core.verdicts import Hold, HoldKind
from supervisor.journal import store
from supervisor.journal.format import Counters, Journal, Row, parse_object, parse_row, row_json
from supervisor.masking import Masker
from supervisor.session.plan import Plan
from supervisor.session.reporter import Reporter
from supervisor.session.state import SessionState
from supervisor.view.events import Conversation, JournalGap, SessionEvent, gap_notice

NEW_PROMPT = events.Direction("The conversation was resumed with a new prompt.")
RECENT_TURNS = 300
RECENT_LINES = 20 * RECENT_TURNS
EARLIER_MESSAGES = 20
TOLD_AFRESH = (SessionEvent, Manifests, Usage, events.Abilities, events.WorkTime, events.EarlierRounds)
"""These belong to the launch that recorded them."""
OPINIONS = (events.OpinionSwitch, events.SecondOpinion)
"""The rules alone bring the counters back, since nobody would answer a look at the past."""

# {"type":"turn","event":…
ROW_TYPE = re.compile(r'\{"type": ?"(\w{1,40})"')


@dataclass(frozen=True, slots=True)
class RecordedConversation:
    """The end of one conversation, out of a journal of any length."""

    rows: list[Row]
    turns: int
    """This and the other totals are those of the whole conversation."""
    tokens: int
    cost_usd: float = 0.0
    unpriced_models: tuple[str, ...] = ()
    uncounted: tuple[str, ...] = ()
    lost_events: int = 0
    """This many are missing among the rows."""


class Recall:
    """Brings the core to where an earlier session left a conversation."""

    def __init__(
        self,
        plan: Plan,
        state: SessionState,
        earlier: str,
        history: RecordedConversation,
        counted_here: RecordedConversation,
    ) -> None:
        """`counted_here` is in the totals already, if this session has been in the conversation before."""
        self._settings = plan.settings
        self._state = state
        self._earlier = earlier
        self._history = history
        self._counted_here = counted_here
        rows = _unmasked(history.rows, plan.masker)
        self._rows = _without_unanswered_request(rows) if state.process.headless else rows

    def replay(self, feed: Callable[[Event], Event]) -> list[Row]:
        """Feeds the events to the core, and gives them as rows for the new journal."""
        kept_turns = sum(isinstance(row.event, events.Turn | events.Stop) for row in self._rows)
        self._state.earlier_turns += max(self._history.turns - kept_turns, 0) - self._counted_here.turns
        rows = []
        for event in self._events():
            fed = feed(event)
            rows.append(Row(fed, (), Counters.of(self._state.status()), recalled=True))
        if rows and (hold := self._state.hold):
            rows[-1] = replace(rows[-1], verdicts=(hold,))
        return rows

    def unheard_rewinds(self) -> list[events.Rewound]:
        """Gives the rewinds since the agent's last turn."""
        newest_first = (row.event for row in reversed(self._history.rows))
        latest = takewhile(lambda event: not isinstance(event, events.Turn | events.Stop), newest_first)
        return [event for event in latest if isinstance(event, events.Rewound)][::-1]

    def announce(self, reporter: Reporter) -> None:
        turns = counted(self._history.turns, "turn")
        reporter.note(f"resumed from session {self._earlier}: counters brought back, after {turns}")
        if lost_events := self._history.lost_events:
            reporter.note(f"those counters may be too low, since {gap_notice(lost_events)}", warning=True)

    def _events(self) -> Iterator[Event]:
        """Gives the events to feed. Each must be fed before the next is asked for, which depends on its verdict."""
        last_events: dict[str, Event] = {}
        if has_opinion := self._state.status().second_opinion:
            yield events.OpinionSwitch(False)
        for row in self._rows:
            if isinstance(row.event, events.Direction) and not self._state.hold:
                yield events.HoldRequest()  # It answered a hold that this launch did not raise, such as a ceiling's.
            yield row.event_to_judge
            last_events[row.event.actor] = row.event
            if (hold := self._state.hold) and not row.counters.held:
                # Today's limits are tighter than those that let this pass. Keep going would approve a package.
                yield NEW_PROMPT if hold.report.library else events.KeepGoing()
        yield from self._settle()
        for actor, last in last_events.items():
            if actor != events.MAIN and not isinstance(last, events.SubagentEnd):
                yield events.SubagentEnd(actor=actor)
        yield from self._usage()
        if has_opinion:
            yield events.OpinionSwitch(True)

    def _usage(self) -> Iterator[Usage]:
        history = self._history
        tokens = history.tokens - self._counted_here.tokens
        cost_usd = history.cost_usd - self._counted_here.cost_usd
        if tokens > 0:
            model = "".join(history.unpriced_models[:1])
            yield Usage("", tokens, model, cost_usd=cost_usd or None, is_recalled=True)
            yield from (Usage("", 0, model, is_recalled=True) for model in history.unpriced_models)
            yield from (Usage("", 0, missing=what, is_recalled=True) for what in history.uncounted)

    def _settle(self) -> Iterator[Event]:
        """Leaves the hold and the intern mode as this launch should find them."""
        state = self._state
        if state.status().asking:
            yield events.AgentAnswer("")
        if state.status().intern_mode and not self._settings.intern.enabled:
            yield events.InternSwitch(False)
        if state.process.headless or self._settings.observe:
            if state.hold:
                yield NEW_PROMPT
        elif (recorded := _unanswered_hold(self._rows)) and recorded.kind is not HoldKind.BUDGET:
            # Only a person ends a hold, even one that today's rules would not raise. A ceiling ends with its launch.
            if not state.hold:
                yield events.HoldRequest()
            if state.hold and state.hold.rule == BY_HAND:
                yield events.EarlierHold(recorded.rule, recorded.summary, recorded.report)


def find_recall(plan: Plan, conversation: str, state: SessionState) -> Recall | None:
    """Gives None if no journal has the conversation. It may raise a TranscriptError."""
    earlier = store.session_of_conversation(conversation)
    if not earlier or not (history := history_of(Journal(store.journal_path(earlier)), conversation)):
        return None
    counted_here = history if earlier == plan.id else history_of(Journal(store.journal_path(plan.id)), conversation)
    return Recall(plan, state, earlier, history, counted_here or RecordedConversation([], 0, 0))


def _unmasked(rows: list[Row], masker: Masker) -> list[Row]:
    """An error with a secret in it is the same error when it comes again, but only once the secret is back in it."""
    stored = [row_json(row) for row in rows]
    return [
        row if restored == before else parse_row(restored) or row
        for row, before, restored in zip(rows, stored, masker.restore_json(stored), strict=True)
    ]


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


def history_of(journal: Journal, conversation: str) -> RecordedConversation | None:
    """Finds a conversation. If it was left and resumed, its last segment has the rows, and each adds to the totals."""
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
    return RecordedConversation(
        rows, turns, tokens, cost_usd, last.unpriced_models, last.uncounted, found.lost_events()
    )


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
        return sum(row.event.events for row in gaps if isinstance(row.event, JournalGap))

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
    return not isinstance(event, (*TOLD_AFRESH, *OPINIONS))


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    return filter(None, (parse_row(parse_object(line)) for line in lines))
