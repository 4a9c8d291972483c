"""Everything the core can answer."""

from dataclasses import dataclass
from enum import StrEnum

from supervisor.core.events import MAIN


class TurnKind(StrEnum):
    PROGRESS = "progress"
    PROVISIONAL = "provisional"
    NEUTRAL = "neutral"
    STALLED = "stalled"


@dataclass(frozen=True, slots=True)
class Candidate:
    name: str
    description: str
    install: str


@dataclass(frozen=True, slots=True)
class LibraryQuestion:
    gap: str
    manifests: tuple[str, ...]
    """The ones checked. With none, the user may allow every install for the session."""
    candidates: tuple[Candidate, ...]


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    goal: str
    attempts: tuple[str, ...] = ()
    failing: str = ""
    options: tuple[str, ...] = ()
    """Each is worded as a direction to the agent, ready to send."""
    causes: tuple[str, ...] = ()
    """Likely causes, ranked, each with its evidence."""
    agent_words: str = ""
    """The agent's own answer, once it has been asked."""
    ignorable: bool = False
    """There is one failure that the user could choose to ignore."""
    library: LibraryQuestion | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    actor: str = MAIN
    step: int = 0
    """The main agent's tool calls so far, counted from 1."""


@dataclass(frozen=True, slots=True)
class TurnVerdict(Verdict):
    kind: TurnKind
    summary: str
    """Why, in a few words: "test_login passes now"."""
    evidence: tuple[str, ...] = ()
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Nudge(Verdict):
    rule: str
    summary: str
    message: str
    """For the agent, which keeps running."""


@dataclass(frozen=True, slots=True)
class Hold(Verdict):
    """The whole tree stops. With `report.library`, this is the library question."""

    rule: str
    summary: str
    report: Report


@dataclass(frozen=True, slots=True)
class Release(Verdict):
    summary: str
    """How the hold ended: "direction", "keep going"."""
    words: str = ""
    """What the agent must be told, in the user's voice. Calls that were waiting run only if this is empty."""


@dataclass(frozen=True, slots=True)
class Question(Verdict):
    """Give the held agent these words and one reply; then feed AgentAnswer."""

    words: str


@dataclass(frozen=True, slots=True)
class Refusal(Verdict):
    """The requested call must not run."""

    reason: str


@dataclass(frozen=True, slots=True)
class Rejection(Verdict):
    """A person's command changed nothing, and why."""

    reason: str


@dataclass(frozen=True, slots=True)
class Impasse(Verdict):
    """An episode of a high impasse score began. The agent runs on."""

    score: int
    reasons: tuple[str, ...]
    report: Report


@dataclass(frozen=True, slots=True)
class Remark(Verdict):
    """Worth a line in the feed, and nothing more."""

    summary: str
    evidence: tuple[str, ...] = ()
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Fault(Verdict):
    """A rule raised. The others go on, and no hold is lifted."""

    rule: str
    traceback: str
