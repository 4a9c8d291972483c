"""The end of one conversation, out of a journal of any length. Only the lines that are kept get parsed."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from supervisor.core.events import CallRequest, Event, InternSwitch, Manifests, Usage
from supervisor.session.events import Conversation, SessionEvent
from supervisor.session.journal.format import Counters, Row, parse_object, parse_row
from supervisor.session.journal.reader import Journal

RECENT_TURNS = 300
RECENT_LINES = 20 * RECENT_TURNS
EARLIER_MESSAGES = 20

# {"type":"turn","event":…
ROW_TYPE = re.compile(r'\{"type": ?"(\w{1,40})"')


@dataclass(frozen=True, slots=True)
class History:
    rows: list[Row]
    turns: int
    """Of the whole conversation, as are the tokens."""
    tokens: int


def history_of(journal: Journal, conversation: str) -> History | None:
    """A conversation that was left and resumed has several stretches. The last has the rows, and each adds totals."""
    found, turns, tokens = None, 0, 0
    for stretch in _stretches(journal.lines()):
        if stretch.conversation == conversation:
            found, counters = stretch, stretch.counters()
            turns += counters.turns - stretch.before.turns
            tokens += counters.tokens - stretch.before.tokens
    return History(found.rows(journal.header.limits.intern.enabled), turns, tokens) if found else None


class _Stretch:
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
            if kind == "user_message":
                self._earlier_messages.append(self._last_dropped)

    def counters(self) -> Counters:
        return next((row.counters for row in _rows(line for _, line in reversed(self._recent))), self.before)

    def rows(self, began_in_intern_mode: bool) -> list[Row]:
        rows = [Row(row.event) for row in _rows(self._earlier_messages)]
        if began_in_intern_mode and any(not row.counters.intern_mode for row in _rows([self._last_dropped])):
            rows.append(Row(InternSwitch(False)))
        recent = _rows(line for _, line in self._recent)
        return rows + [row for row in recent if _still_matters(row.event, row.counters)]


def _stretches(lines: Iterable[str]) -> Iterator[_Stretch]:
    stretch = _Stretch(Counters())
    for line in lines:
        kind = match[1] if (match := ROW_TYPE.match(line)) else str(parse_object(line).get("type"))
        if kind == "new_conversation":
            yield stretch
            stretch = _Stretch(stretch.counters())
            continue
        for row in _rows([line] if kind == "conversation" else ()):
            stretch.conversation = row.event.id if isinstance(row.event, Conversation) else stretch.conversation
        stretch.add(kind, line)
    yield stretch


def _still_matters(event: Event, counters: Counters) -> bool:
    """The new launch reads the manifests afresh, and by those a request that once passed might be asked about."""
    if isinstance(event, CallRequest):
        return counters.held
    return not isinstance(event, SessionEvent | Manifests | Usage)


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    return filter(None, (parse_row(parse_object(line)) for line in lines))
