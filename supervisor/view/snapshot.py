"""What a UI sees of a session and what it may ask of it. Live, watched and replayed sessions all offer this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol

from supervisor.core.events import DEFAULT_POINT, Command
from supervisor.core.status import Status

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal


class State(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    HELD = "held"
    UNSUPERVISED = "unsupervised"
    ENDED = "ended"


class Need(StrEnum):
    """What a session needs a person for, the most urgent first."""

    HOLD = "hold"
    PERMISSION = "permission"
    QUESTION = "question"
    FINISHED = "finished"


NOT_ANSWERING = "not answering"
"""The detail of a session whose process lives but does not answer."""
OTHER_RELEASE = "of another release"
"""This is the detail of a session that speaks another protocol, and must be restarted."""
OUT_OF_REACH = (NOT_ANSWERING, OTHER_RELEASE)
STOPPED_ON_AN_ERROR = "stopped on an error"


class Role(StrEnum):
    OWNER = "owner"
    WATCHER = "watcher"
    RESPONDER = "responder"
    """Answers holds from elsewhere, as the board does. Like a watcher, it cannot type to the agent."""
    REPLAY = "replay"


class Tone(StrEnum):
    PROGRESS = "progress"
    PROVISIONAL = "provisional"
    NEUTRAL = "neutral"
    STALLED = "stalled"
    FAILURE = "failure"
    NUDGE = "nudge"
    HOLD = "hold"
    RELEASE = "release"
    NOTE = "note"
    WARNING = "warning"
    MESSAGE = "message"


@dataclass(frozen=True, slots=True)
class FeedEntry:
    number: int
    """Rises by one with each entry of the session."""
    at: float
    tone: Tone
    summary: str
    evidence: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    """Those of its turn, if that may have changed files. `RewindableView.changes` gives their diff."""
    output: str = ""
    """What its turn's calls printed, cut in the middle if it is long."""
    is_routine: bool = False
    """Its turn made no progress and did not stall, so the panel only counts it."""


@dataclass(frozen=True, slots=True)
class Alert:
    number: int
    """Rises by one with each alert of the session."""
    kind: str
    title: str
    body: str
    bell: bool = True
    retitle: bool = True
    desktop: bool = True


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A direction that someone offers for a hold. It reaches the agent only if the owner sends it."""

    text: str
    source: str
    hold_id: int


@dataclass(frozen=True, slots=True)
class Reply:
    """The user's next message for an idle agent, written somewhere other than its terminal."""

    text: str
    idle_since: float
    """This is the snapshot's. So words reach neither a later hand-back than the one that was read, nor one twice."""
    source: str = ""


@dataclass(frozen=True, slots=True)
class FileDiff:
    """One file that has changed, and what a rewind does with it."""

    name: str
    """This is relative to the session's folder, or absolute outside it. It may hold any character."""
    kind: str
    """This is the change to take back: "created", "modified", "deleted", "renamed" or "staged"."""
    action: str
    """This is one of "restore", "remove", "move_back", "unstage", "unsure", "leave" and "not_covered"."""
    reason: str = ""
    """This says why it stays as it is, or else how it goes back."""
    diff: str = ""
    """This is unified, with secrets masked and a long one cut. It is for showing, and not for applying."""
    added: int = 0
    removed: int = 0
    old_name: str = ""
    """This is the name that a renamed folder goes back to."""

    @property
    def can_rewind(self) -> bool:
        """Says whether a rewind takes it back by default."""
        return self.action not in ("unsure", "leave", "not_covered")

    @property
    def is_unsure(self) -> bool:
        """Says whether it is taken back only if the user picks it."""
        return self.action == "unsure"


@dataclass(frozen=True, slots=True)
class RestorePoint:
    number: int = 0
    at: float = 0.0
    cause: str = "start"
    """This is "start", "message", "progress", "checkout" or "branch"."""
    summary: str = ""
    """This is the start of the message, what the progress was, or the branch's name."""
    files: int = 0
    """This many files have changed since."""


@dataclass(frozen=True, slots=True)
class Changes:
    """What has changed since a restore point."""

    files: tuple[FileDiff, ...] = ()
    since: RestorePoint = RestorePoint()
    points: tuple[RestorePoint, ...] = ()
    head_moved: bool = False
    remarks: tuple[str, ...] = ()
    """These tell of gaps in the record, and of dropped stashes."""
    refusal: str = ""
    """This says why git's state forbids a rewind to this point, and what to do."""
    obstacle: str = ""
    """This says why the session allows no rewind or undo just now."""
    problem: str = ""
    """This says why there is nothing to show, as when undo is off."""
    can_undo: bool = False
    undoable: tuple[FileDiff, ...] = ()
    """These say what an undo would do with each file, and have no diffs."""
    kept_in: str = ""
    """This is the folder with the files that the last rewind replaced."""


@dataclass(frozen=True, slots=True)
class RewindRequest:
    """Asks to put these files back, or with `undo` to take back the last rewind."""

    names: tuple[str, ...] = ()
    undo: bool = False
    hold_id: int = 0
    """It is refused unless this hold is in force. With 0 the agent may be in any hold, or idle."""
    source: str = ""
    unsure: tuple[str, ...] = ()
    """These are the files with an unsure change that the user picked."""
    since: str = DEFAULT_POINT

    @classmethod
    def of(cls, files: Sequence[FileDiff], changes: Changes, *, undo: bool = False) -> RewindRequest:
        """Asks for exactly the files that were shown and picked, back to the point that was shown."""
        names = tuple(file.name for file in files if file.can_rewind)
        unsure = tuple(file.name for file in files if file.is_unsure)
        return cls(names, undo, unsure=unsure, since=str(changes.since.number))


@dataclass(frozen=True, slots=True)
class RewindResult:
    files: tuple[FileDiff, ...] = ()
    """Those with `can_rewind` were put back."""
    problem: str = ""
    """This says why nothing was done."""
    kept_in: str = ""
    """This is the folder with whatever was replaced or removed."""


@dataclass(frozen=True, slots=True)
class Brief:
    """What a fresh start would send. It is not masked, so it is only for those who may answer the hold."""

    message: str = ""
    """The user's latest request, which is sent as their own message."""
    background: str = ""
    """What came before it, which goes beside the message."""
    also: str = ""
    """A sentence on what else is sent, and cannot be edited."""
    problem: str = ""
    """Why there can be no fresh start just now."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """All text here may come from an agent or a tool: show it as plain text."""

    id: str
    agent: str
    cwd: str
    state: State
    started_at: float
    status: Status = field(default_factory=Status)
    feed: tuple[FeedEntry, ...] = ()
    """The latest entries, oldest first."""
    detail: str = ""
    """A few words on the state: "starting", "for permission"."""
    mode: str = ""
    """How this session differs from full supervision: "observing", "screen only: sees less"."""
    warnings: tuple[str, ...] = ()
    """What is unsupervised or degraded, for the header."""
    hold_notes: tuple[str, ...] = ()
    """What a hold cannot stop, for the report dialog."""
    can_ask: bool = True
    watchers: int = 0
    alert: Alert | None = None
    """The episode that needs a person, until it is over."""
    ended_at: float | None = None
    """Where elapsed time stops: at the end, or at the moment being replayed."""
    needs: Need | None = None
    needs_since: float | None = None
    goal: str = ""
    suggestion: Suggestion | None = None
    """The latest for the hold in force."""
    undo_is_on: bool = False
    """Snapshots are kept, so the view is a `RewindableView` with something to show."""
    detached: bool = False
    """It has a screen, and no terminal is attached to it."""
    direction_caveat: str = ""
    """Why a direction for the hold in force would not reach the agent by itself."""
    wanted: str = ""
    """This is the call that awaits permission, or the question that awaits an answer, where that is known."""
    is_seen: bool = False
    """It has finished, and the user has looked at it since: in its terminal, on the board or on the page."""
    idle_since: float | None = None
    """The agent has been able to take a `Reply` since then."""
    was_killed: bool = False
    """It has ended, and its journal stops short of the end."""
    last_receipt: str = ""
    """An ended session has only this line of its receipt at hand."""

    @property
    def needs_you(self) -> bool:
        return self.needs is not None and not self.is_seen


class SessionView(Protocol):
    @property
    def role(self) -> Role: ...

    @property
    def terminal(self) -> Terminal | None:
        """The agent's screen; a replay has none."""

    def snapshot(self) -> Snapshot: ...

    def subscribe(self, changed: Callable[[], None]) -> None:
        """Calls `changed` on the event loop whenever the snapshot may differ."""

    def submit(self, command: Command) -> str | None:
        """Gives the reason if the command changed nothing."""

    def stop_agent(self) -> None:
        """Ends the agent with no further turn. The state becomes ENDED once it is gone."""

    def degrade(self, part: str, error: BaseException) -> None:
        """Logs the cause and says in the header that `part` is out of order."""


class RewindableView(SessionView, Protocol):
    """A live session, here or in another process. No method raises: see `problem` in what they give."""

    async def changes(self, calls: Sequence[str] = (), since: str = DEFAULT_POINT) -> Changes:
        """Gives what changed since a restore point, or else what these calls changed."""

    async def rewind(self, request: RewindRequest) -> RewindResult: ...

    async def brief(self) -> Brief: ...


class RemoteView(RewindableView, Protocol):
    """A session in another process. Each request takes a while, and gives the reason if it changed nothing."""

    async def answer(self, command: Command) -> str | None: ...

    async def suggest(self, text: str, hold_id: int) -> str | None: ...

    async def stop(self, hold_id: int) -> str | None: ...
