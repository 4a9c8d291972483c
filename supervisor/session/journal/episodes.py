"""Finds each hold and impasse in a session's rows, with what it cost and how it ended."""

from collections.abc import Iterator
from dataclasses import dataclass

from supervisor.core.events import AgentAnswer, NewConversation, UserMessage
from supervisor.core.verdicts import Hold, Impasse, Release, TurnKind, TurnVerdict
from supervisor.session.events import End
from supervisor.session.journal.format import Counters, Row


@dataclass(slots=True)
class Episode:
    number: int
    finding: Hold | Impasse
    began_at: float
    at_last_progress: Counters
    counters: Counters
    ending: str = ""
    """Empty while it lasts."""
    words: str = ""
    """What the user said to end it."""
    ended_at: float = 0.0

    @property
    def holds_the_agent(self) -> bool:
        return isinstance(self.finding, Hold) and self.counters.held


class Episodes:
    def __init__(self) -> None:
        self._count = 0
        self._open: Episode | None = None
        self._at_last_progress = Counters()

    def follow(self, row: Row) -> list[Episode]:
        """The episodes that this row begins, adds to or ends."""
        changed = [*self._end(row), *self._begin(row)]
        if _made_progress(row) or _release(row) or isinstance(row.event, NewConversation):
            self._at_last_progress = row.counters
        return changed

    def _end(self, row: Row) -> Iterator[Episode]:
        if (episode := self._open) and (ending := _ending(episode, row)):
            release = _release(row)
            episode.ending, episode.words, episode.ended_at = ending, release.words if release else "", row.event.at
            self._open = None
            yield episode

    def _begin(self, row: Row) -> Iterator[Episode]:
        impasse = next((verdict for verdict in row.verdicts if isinstance(verdict, Impasse)), None)
        if not (finding := _hold(row) or impasse):
            return
        if self._open and isinstance(row.event, AgentAnswer):
            self._open.finding = finding
        elif not (self._open and self._open.holds_the_agent):
            self._count += 1
            self._open = Episode(self._count, finding, row.event.at, self._at_last_progress, row.counters)
        yield self._open


def _ending(episode: Episode, row: Row) -> str:
    if isinstance(row.event, End):
        exited = f"exited with status {row.event.exit_status}"
        held = f"No direction was given. The agent {exited} while it was held"
        return held if episode.holds_the_agent else f"The agent ran on, and {exited}"
    if episode.holds_the_agent:
        return f"Released: {release.summary}" if (release := _release(row)) else ""
    if _hold(row):
        return "The agent ran on, and was held" if row.counters.held else "The agent ran on, and got stuck again"
    if any(isinstance(verdict, Impasse) for verdict in row.verdicts):
        return "The agent ran on, into an impasse"
    if isinstance(row.event, UserMessage | NewConversation):
        return "The user stepped in"
    return "The agent ran on, and made progress" if _made_progress(row) else ""


def _hold(row: Row) -> Hold | None:
    return next((verdict for verdict in row.verdicts if isinstance(verdict, Hold)), None)


def _release(row: Row) -> Release | None:
    return next((verdict for verdict in row.verdicts if isinstance(verdict, Release)), None)


def _made_progress(row: Row) -> bool:
    return any(isinstance(verdict, TurnVerdict) and verdict.kind is TurnKind.PROGRESS for verdict in row.verdicts)
