"""What the screen needs of a replay, beyond what it needs of any session."""

from typing import Protocol

from supervisor.core.events import Event
from supervisor.session.view import SessionView


class ReplayView(SessionView, Protocol):
    """Each move calls the subscribers."""

    @property
    def position(self) -> int:
        """From 0 to `length` - 1."""

    @property
    def length(self) -> int: ...

    def seek(self, position: int) -> None: ...

    def seek_finding(self, direction: int) -> None:
        """Goes to the next finding (1) or the previous one (-1), and stays put if there is none."""

    def current(self) -> tuple[Event, ...]:
        """The events of the present position."""
