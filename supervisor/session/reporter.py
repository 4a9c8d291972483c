"""How the parts of a session speak: with an event, a line in the feed, a warning, or a fault of their own."""

from collections.abc import Callable, Sequence

from supervisor.core.events import Event, GuardFailed
from supervisor.core.verdicts import Verdict
from supervisor.session.outputs import Problems
from supervisor.session.state import SessionState
from supervisor.view.events import Note
from supervisor.view.snapshot import Suggestion


class Reporter:
    """Is handed to each part of a session, so that none needs the session itself."""

    def __init__(
        self,
        tell: Callable[[Event], Sequence[Verdict]],
        tell_in_hook: Callable[[Event], Sequence[Verdict]],
        changed: Callable[[], None],
        problems: Problems,
        state: SessionState,
    ) -> None:
        self.tell = tell
        """Has an event judged and recorded."""
        self.tell_in_hook = tell_in_hook
        """Does the same while the agent waits, so a routine event is recorded only once its hook is answered."""
        self.changed = changed
        """Tells the views that the snapshot may differ."""
        self._problems = problems
        self._state = state
        self._failed_guards: set[str] = set()

    def note(self, text: str, *, warning: bool = False) -> None:
        """Adds a line to the feed."""
        self.tell(Note(text, warning))

    def suggest(self, suggestion: Suggestion) -> str | None:
        """Offers a direction for the hold in force. Gives the reason if it is turned down."""
        hold = self._state.hold
        if not hold or hold.id != suggestion.hold_id:
            return "That hold is over."
        self._state.suggestion = suggestion
        self.note(f"{suggestion.source} suggests: {suggestion.text}")
        return None

    def warn(self, part: str, text: str | None) -> None:
        """Shows a warning in the header, or with None takes it down."""
        self._problems.warn(part, text)
        self.changed()

    def degrade(self, part: str, error: BaseException | str) -> None:
        """Logs the cause, and says in the header that the part is out of order."""
        if line := self._problems.degrade(part, error):
            self.note(line, warning=True)

    def fail_closed(self, part: str, error: BaseException | str) -> None:
        """Degrades a part without which a hold could be missed, and holds the agent the first time."""
        self.degrade(part, error)
        if part in self._failed_guards or self._state.hold or self._state.is_over:
            return
        self._failed_guards.add(part)
        self.tell(GuardFailed(part, self._problems.causes[part]))
