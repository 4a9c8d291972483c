"""Everything the core can answer."""

from dataclasses import KW_ONLY
from enum import StrEnum

from supervisor.core.records import record


class TurnKind(StrEnum):
    PROGRESS = "progress"
    PROVISIONAL = "provisional"
    NEUTRAL = "neutral"
    STALLED = "stalled"


@record
class Candidate:
    name: str
    description: str
    install: str


@record
class LibraryQuestion:
    gap: str
    manifests: tuple[str, ...]
    """These were checked. With none, the user may allow every install for the session."""
    candidates: tuple[Candidate, ...]


class Judgement(StrEnum):
    STUCK = "stuck"
    STRUGGLING = "struggling"
    FINE = "fine"


@record
class Opinion:
    """A model's answer to "is this agent stuck?". Its words are only ever shown as text."""

    verdict: Judgement
    obstacle: str = ""
    tried: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


@record
class Report:
    title: str
    goal: str
    attempts: tuple[str, ...] = ()
    failing: str = ""
    options: tuple[str, ...] = ()
    """Each is worded as a direction to the agent, ready to send."""
    causes: tuple[str, ...] = ()
    """The rules leave this empty, since each option names its evidence. Stored journals may have some."""
    agent_words: str = ""
    """This is the agent's own answer, once it has been asked."""
    ignorable: bool = False
    """There is one failure that the user could choose to ignore."""
    library: LibraryQuestion | None = None
    error: tuple[str, ...] = ()
    """These are a few lines of the error, as they were printed. The report leads with them."""
    command: str = ""
    """This is the command that failed."""
    theory: str = ""
    """Only stored journals have this: a sentence of the agent's that was taken for its explanation."""
    spent: tuple[str, ...] = ()
    """At a ceiling, these say what the work has cost."""
    ceiling: str = ""
    """This names the ceiling that was reached, if that is why it is held, and what going on grants."""
    opinion: Opinion | None = None
    opinion_is_off: bool = False
    """A second opinion could be had, but the user has not turned it on."""


@record
class Verdict:
    _: KW_ONLY
    actor: str = ""
    """This is a subagent's id, or empty for the main agent."""
    step: int = 0
    """This counts the main agent's tool calls so far, from 1."""


@record
class TurnVerdict(Verdict):
    kind: TurnKind
    summary: str
    """This says why, in a few words: "test_login passes now"."""
    evidence: tuple[str, ...] = ()
    failed: bool = False


@record
class Nudge(Verdict):
    rule: str
    summary: str
    message: str
    """This is for the agent, which keeps running."""
    trigger: str = ""
    """This says which of the rule's triggers it was, where it has several."""


class HoldKind(StrEnum):
    STUCK = "stuck"
    LIBRARY = "library"
    BUDGET = "budget"


class HoldAction(StrEnum):
    """What a person can answer to a hold. Where one has a key, the value is that binding's id."""

    DIRECT = "direct"
    KEEP_GOING = "keep_going"
    IGNORE = "ignore"
    NEVER_HOLD = "never_hold"
    INTERN_OFF = "intern_off"
    APPROVE = "approve"
    DO_WITHOUT = "do_without"
    ALLOW_ALL = "allow_all"
    ALLOW_ALL_HERE = "allow_all_here"
    ASK = "ask"
    REWIND = "rewind"
    """It does not end the hold, and is no command: see `session/rewinding.py`."""
    FRESH = "fresh"


@record
class NeverHoldRule:
    """One loop, named narrowly enough that other loops are still held."""

    key: str
    """This is a digest, so it is the same in every session and safe to store."""
    description: str
    """This is for a person: "test_add failing again and again"."""


@record
class Hold(Verdict):
    """The agent and all of its subagents stop."""

    rule: str
    summary: str
    report: Report
    id: int = 0
    """This counts the session's holds from 1. An answer names it, so that it cannot end a later hold."""
    actions: tuple[HoldAction, ...] = ()
    """These are the answers on offer, with the common ones first. Every view shows these."""
    never_hold: NeverHoldRule | None = None
    """The user can ask never to be held for this again."""
    trigger: str = ""
    leeway: int = 0
    """A second opinion may put it off while the rule's count rises by this much. With 0 it has no say."""

    @property
    def kind(self) -> HoldKind:
        if self.report.ceiling:
            return HoldKind.BUDGET
        return HoldKind.LIBRARY if self.report.library else HoldKind.STUCK


@record
class Flag(Verdict):
    """Something that the user should know. The agent keeps running."""

    rule: str
    summary: str
    evidence: tuple[str, ...] = ()


@record
class Release(Verdict):
    summary: str
    """This says how the hold ended: "direction", "keep going"."""
    words: str = ""
    """The agent must be told this, in the user's voice. Calls that were waiting run only if this is empty."""
    never_hold: NeverHoldRule | None = None
    """This is the rule to keep for this project, if the user asked for one."""
    fresh: bool = False
    """The agent goes on in a new conversation."""

    @property
    def runs_pending_calls(self) -> bool:
        """A call that the agent chose before it could know of the user's words must not run."""
        return not self.words and not self.fresh


@record
class Question(Verdict):
    """The held agent is to get these words and one reply, which comes back as an AgentAnswer."""

    words: str


@record
class Look(Verdict):
    """Put `Engine.question_for` this actor to a model; then feed SecondOpinion. It replaces any look that is out."""

    reason: str
    waits: bool = False
    """A rule's hold depends on the answer, and the agent waits for it."""


@record
class DenyCall(Verdict):
    """The requested call must not run."""

    reason: str


@record
class CommandRejected(Verdict):
    """A person's command changed nothing, for this reason."""

    reason: str


@record
class Impasse(Verdict):
    """An episode of a high impasse score began. The agent runs on."""

    score: int
    reasons: tuple[str, ...]
    report: Report


@record
class Remark(Verdict):
    """This is worth a line in the feed, and nothing more."""

    summary: str
    evidence: tuple[str, ...] = ()
    warning: bool = False


@record
class Fault(Verdict):
    """A rule raised. The others go on, and no hold is lifted."""

    rule: str
    traceback: str
    may_miss_holds: bool = True
    """This is False for a rule that only nudges or flags."""
