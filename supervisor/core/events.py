"""Everything the core can be told. Live sessions, transcripts and journals all come down to these."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, field
from enum import StrEnum

from supervisor.core.records import record
from supervisor.core.verdicts import Opinion, Report

MAIN = ""
"""The actor that is the main agent. A subagent's actor is its id."""
DEFAULT_POINT = "progress"
"""Names the restore point that `diff` and `rewind` go back to unless they are told another."""

CUT_MARK = "\n[...]\n"
"""Stands in a step's output where lines were left out. The lines on either side of it are whole."""


class CallKind(StrEnum):
    """What a tool does, whatever its agent calls it."""

    SHELL = "shell"
    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    WRITE = "write"
    WAIT = "wait"
    SPAWN = "spawn"
    PLAN = "plan"
    OTHER = "other"


@record
class Call:
    """One tool call, in the same terms for every agent."""

    id: str
    tool: str
    kind: CallKind
    arguments: str = ""
    """This is canonical JSON of the arguments that decide the result, so it is equal for two like calls."""
    command: str = ""
    """This is the shell command, the search pattern, or the URL."""
    path: str = ""
    old_text: str = ""
    new_text: str = ""
    """This is an edit's replacement or patch, or the whole content of a write."""
    lines: tuple[int, int] | None = None
    """These are the first and last line that a read asks for."""
    task: str = ""
    """This says what the subagent that it starts is to do, in a few words."""

    @property
    def script(self) -> str:
        """Gives the shell script that it runs, if any. A tool that waits, such as Monitor, can run one too."""
        return self.command if self.kind in (CallKind.SHELL, CallKind.WAIT) else ""


class Outcome(StrEnum):
    """What the agent's harness said of a step. The core reads the output too."""

    OK = "ok"
    ERROR = "error"
    UNKNOWN = "unknown"
    """The format carries no error flag."""
    REFUSED = "refused"
    """The user, a hook or we ourselves stopped it, or a sibling's error cancelled it."""
    UNANSWERED = "unanswered"


@record
class Step:
    call: Call
    output: str
    """This is without the harness's own wrapping."""
    outcome: Outcome
    seconds: float = 0.0
    """It ran for this long, where that is known."""
    continues: bool = False
    """One call of the model ran both the step before and this one, so they share a number."""
    denied: bool = False
    """It was refused by a hook or a rule, and not by the user or by us."""
    running: bool = False
    """Its command had not ended when the result was given."""
    process: str = ""
    """This is the harness's id for the process that it left running, or that it polls."""
    saved_to: str = ""
    """The harness writes the whole output to this file."""
    left_out: int = 0
    """This is the length of what it read from a file, where `output` only stands in for that text."""

    @property
    def size(self) -> int:
        """Gives the length of what it printed."""
        return self.left_out or len(self.output)


@record
class FileChange:
    path: str
    digest: str
    """This is of the content after the change, and is empty for a deleted file."""
    previous_digest: str = ""
    crlf: bool = False
    is_unsure: bool = False
    """It may be someone else's, or git's."""
    lines_since: Mapping[str, tuple[int, int]] = field(default_factory=dict, compare=False)
    """This maps some of the file's earlier digests to the lines added and removed since."""


@record
class Event:
    _: KW_ONLY
    at: float = 0.0
    """This is in seconds since the epoch, or 0 where the source has no times."""
    actor: str = MAIN


# What the agent does.


@record
class Turn(Event):
    """One model reply with all of its steps."""

    steps: tuple[Step, ...]
    changes: tuple[FileChange, ...] | None = None
    """These changed on disk since the last turn. It is None where nobody looked."""


@record
class CallRequest(Event):
    """A call that is about to run and can still be stopped."""

    call: Call
    changes: tuple[FileChange, ...] = ()
    """These changed on disk since the last turn."""


@record
class Prose(Event):
    """The agent's own words. Live, they may arrive a turn late."""

    text: str


@record
class Stop(Event):
    """A reply with no tool call: the actor is done and waits for a prompt."""

    words: str = ""
    """This is the reply, where the agent gives it with the stop. It comes as `Prose` too, but may be late."""
    running: Mapping[str, str] | None = None
    """This maps each background task's id to its command, where the agent lists them."""


@record
class ServiceError(Event):
    """The model's service failed, so the agent has stopped with no reply."""

    text: str = ""
    """This is empty where the agent does not give the error's words."""


class UsageKind(StrEnum):
    REPLY = "reply"
    SIDE = "side"
    """This is a request beside the conversation, such as the advisor's, a web search's or a compaction's."""
    LATE = "late"
    """This reply's tokens are not logged yet. The actor's next reply takes its place."""
    TOTAL = "total"
    """This is the agent's own figure for the conversation in this launch, which covers what it does not log."""


@record
class Usage(Event):
    """The tokens of one request to a model. The last one for a message id wins."""

    message_id: str
    tokens: int
    """This counts new input, cache writes and output. Cache reads are left out."""
    model: str = ""
    input_tokens: int = 0
    """These were neither read from a cache nor written to one."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """This leaves out those that are kept for an hour, which cost more."""
    cache_write_1h_tokens: int = 0
    web_searches: int = 0
    tier: str = ""
    """It is "fast" or "flex" if the model ran at that speed, which has a price of its own."""
    is_sum: bool = False
    """It adds up several replies, and so says nothing of the context's size."""
    is_recalled: bool = False
    """It stands for what a resumed conversation used before this launch."""
    is_opinion: bool = field(default=False, kw_only=True)
    """It is our own request for a second opinion, of which the agent's totals know nothing."""
    cost_usd: float | None = None
    """This is filled in before the core sees it, unless the model has no known price."""
    context_limit: int | None = None
    kind: UsageKind = UsageKind.REPLY
    missing: str = ""
    """This names what the cost is known to leave out, such as "compactions"."""
    goes_on: bool = False
    """Another request follows, and no hook is sure to come before it."""
    origin: str = ""
    """This is the same in each log that a fork has copied it to, and empty where the id and time say as much."""

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens + self.cache_write_1h_tokens


@record
class WorkTime(Event):
    """The agent is at work, and has been for this long since the last of these. Told only under a time ceiling."""

    seconds: float


@record
class EarlierRounds(Event):
    """What the task's earlier launches have used, in dollars or seconds, by kind of ceiling."""

    used: Mapping[str, float]


class Compaction(Event):
    __slots__ = ()


class NewConversation(Event):
    """The history was cleared, so goal and counters start afresh."""

    __slots__ = ()


@record
class FreshStart(Event):
    """The new conversation was begun for the user's earlier request, which stays the headline."""

    request: str


class Interrupt(Event):
    """The user cut the turn short."""

    __slots__ = ()


@record
class SubagentStart(Event):
    """It comes again for a running subagent once a better name is known, such as its task."""

    name: str


class SubagentEnd(Event):
    __slots__ = ()


@record
class MachinePrompt(Event):
    """A prompt that no person wrote."""

    text: str
    sends_back: bool = False
    """It sends the agent back to work, as a Stop hook does; a notification does not."""


class TaskState(StrEnum):
    PENDING = "pending"
    ACTIVE = "active"
    DONE = "done"
    DROPPED = "dropped"


@record
class TaskItem:
    id: str
    name: str | None
    """This is None where an update leaves the name as it was."""
    state: TaskState


@record
class TaskUpdate(Event):
    """A change to the agent's to-do list."""

    items: tuple[TaskItem, ...]
    whole_list: bool = False


# What the session knows of the agent and the project.


@record
class Abilities(Event):
    """Says what can be done with the agent while it is held, and so which actions a hold offers."""

    can_ask: bool = True
    can_rewind: bool = False
    can_start_afresh: bool = False
    can_get_opinion: bool = False
    sees_calls: bool = True
    """Without this, its steps are only guessed from its screen."""


@record
class EarlierHold(Event):
    """The hold by hand that is in force stands for this one, which a resumed conversation left unanswered."""

    rule: str
    summary: str
    report: Report


@record
class SecondOpinion(Event):
    """The answer to the last `Look` at this actor."""

    opinion: Opinion | None = None
    problem: str = ""
    """Why there is no usable answer, if there is none."""
    cost_usd: float | None = None
    """This is only shown. The look is counted by a `Usage` of its own."""


@record
class Manifests(Event):
    """What the project declares. The first reading is the one that counts; later ones show what was added."""

    declared: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """This maps each manifest's path in the project to its packages."""
    local_modules: tuple[str, ...] = ()
    baseline: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """This was already declared when we first came to it, as in a worktree. It counts like the first reading."""


# What a person does.


@record
class UserMessage(Event):
    """Words that the user typed to the agent."""

    text: str
    question: str = ""
    """The agent asked this through its question tool, one question a line. Each line of `text` answers one."""
    plan: str = ""
    """This is the plan that the user approved, if the agent showed it through its own tool for that."""


@record
class LostWork(Event):
    """After a command of the agent's, uncommitted work that was not its own is in no file, stash or commit."""

    paths: tuple[str, ...]
    way_back: str
    """This command brings it back."""


@record
class Rewound(Event):
    """The user put these files back as they were before the agent changed them, or with `undo` as it had left them."""

    paths: tuple[str, ...]
    removed: tuple[str, ...] = ()
    """These paths no longer exist."""
    undo: bool = False
    source: str = ""
    changes: tuple[FileChange, ...] = ()
    """These say what the files hold now, if the session was live."""


@record
class NeverHoldRules(Event):
    """The loops that the user wants no hold for in this project. Each reading replaces the last."""

    keys: tuple[str, ...] = ()


@record
class GuardFailed(Event):
    """A part of ours that holds depend on has failed, so the agent must not run on unless a person says so."""

    part: str
    """This is a name such as "the doom-loop rule"."""
    reason: str


@record
class Command(Event):
    """Something a person tells the supervisor."""

    _: KW_ONLY
    hold_id: int = 0
    """This names the hold that it answers. It is rejected if another is in force, but 0 answers whichever is."""
    source: str = ""
    """This says where it came from, unless from the owner's own screen: "the board", "supervise release"."""


@record
class HoldRequest(Command):
    """Holds the agent by hand."""

    again: bool = False
    """The answer to the last hold could not be carried out, so that hold comes back."""


@record
class Direction(Command):
    """Words for a held agent. They end the hold unless they are only an acknowledgement."""

    text: str
    fresh: bool = False
    """The agent gets them in a new conversation, with the user's request. They may then be empty."""
    message: str | None = None
    background: str | None = None
    """With `fresh`, these stand in for the request and its background, where the user has edited them."""


class KeepGoing(Command):
    __slots__ = ()


class IgnoreFailure(Command):
    __slots__ = ()


class NeverHold(Command):
    """Ends the hold, and asks never to be held for this loop in this project again."""

    __slots__ = ()


@record
class InternSwitch(Command):
    on: bool


@record
class OpinionSwitch(Command):
    """Turns the second opinion on or off. It is off until the core hears this."""

    on: bool


class AskAgent(Command):
    """Lets the held agent have one reply, with no tool."""

    __slots__ = ()


class LibraryChoice(StrEnum):
    APPROVE = "approve"
    APPROVE_ALL = "approve_all"
    APPROVE_ALL_HERE = "approve_all_here"
    OTHER = "other"
    DECLINE = "decline"


@record
class LibraryAnswer(Command):
    choice: LibraryChoice
    names: tuple[str, ...] = ()
    """With OTHER, these are the packages to use instead."""


@record
class AgentAnswer(Event):
    """The one reply that AskAgent allowed; empty if it said nothing. The agent is held again."""

    text: str
