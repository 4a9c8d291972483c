"""The two sides of an adapter: what an agent offers the session, and what the session offers back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from supervisor.core.events import CallRequest, Event, Turn
from supervisor.core.verdicts import Verdict

if TYPE_CHECKING:
    from supervisor.terminal.terminal import Terminal


class FreshStartError(Exception):
    """The agent is still in its old conversation, and held. The message says what stood in the way."""


class Activity(Enum):
    """What the agent is doing, as far as its adapter can tell."""

    STARTING = "starting"
    WORKING = "working"
    IDLE = "idle"
    """At its prompt with nothing to show for it: just launched, or interrupted."""
    PERMISSION = "permission"
    QUESTION = "question"
    FINISHED = "finished"
    FAILED = "failed"
    """It stopped on an error of its model's service."""
    UNKNOWN = "unknown"
    """It runs, and nothing says whether it works or waits."""


@dataclass(frozen=True, slots=True)
class ConversationStart:
    """What a new conversation begins with."""

    words: str
    """They are sent as the user's own message."""
    images: Callable[[], Sequence[Path]]
    """Saves the message's images. It is called once the old conversation is left."""
    context: Callable[[], str]
    """Gives the text that goes with the message, and is never typed. It is called once the message is in."""


class Host(Protocol):
    """The session, as an adapter sees it."""

    @property
    def pid(self) -> int:
        """Gives the id of the agent's process."""

    @property
    def folder(self) -> Path:
        """Gives a private folder, which is removed when the session ends."""

    @property
    def terminal(self) -> Terminal | None:
        """Gives the agent's screen. A headless run has none, unless the adapter reads output."""

    @property
    def headless(self) -> bool:
        """Says whether this is a run in which nothing can be typed."""

    def tell(self, event: Event) -> None:
        """Judges an event that needs no look at the project."""

    async def finish_turn(self, turn: Turn) -> None:
        """Adds what changed on disk, then judges the turn."""

    async def request_call(self, request: CallRequest) -> Sequence[Verdict] | None:
        """Judges a call before it runs. Gives None if a hold came first: ask again after it."""

    def enter_folder(self, actor: str, folder: str) -> None:
        """Says where the actor works. Anything but an absolute path is ignored."""

    def call_ended(self, call_id: str) -> None:
        """A requested call is over, so it is not hung."""

    def enter_conversation(self, conversation: str, *, resumed: bool) -> bool:
        """Names the agent's own conversation, and says whether its earlier counters were brought back."""

    def set_activity(self, activity: Activity) -> None:
        """Says what the agent is doing now."""

    def set_unsupervised(self, reason: str | None) -> None:
        """Says that the agent's hooks do not reach us, or with None that they do after all."""

    def note(self, text: str, *, warning: bool = False) -> None:
        """Adds a line to the feed."""

    def alert(self, what: str, body: str) -> None:
        """Calls the user. `what` follows the agent's name: "seems to be looping"."""

    def warn(self, part: str, text: str | None) -> None:
        """Shows a warning in the header, or with None takes it down."""

    def degrade(self, part: str, error: BaseException) -> None:
        """Logs the cause and says in the header that `part` is out of order."""

    def fail_closed(self, part: str, error: BaseException) -> None:
        """Degrades a part without which a hold could be missed, and holds the agent the first time."""


class Agent(ABC):
    """One launch of one agent. It is made from the `Starter` that prepared the launch."""

    name: str
    mode: str = ""
    """How it falls short of full supervision, for the header."""
    can_ask: bool = False
    can_start_afresh: bool = False
    can_reply: bool = False
    obstacle_to_opinion: str = "this program cannot be asked for one"
    """Why it cannot be run once with no tools, hooks or saved history. Empty for one in `opinion/programs.py`."""
    sees_calls: bool = True
    """Otherwise its steps are guessed from its screen, and a receipt knows nothing of them."""
    takes_nudges: bool = True
    """Otherwise a nudge only alerts the user."""
    reports_usage: bool = False
    """It says which tokens each reply took, so that its cost can be known."""
    waits_for_usage: bool = False
    """Set under a cost ceiling: a turn is judged only once its usage is told, or else a `late_reply` in its place."""
    reads_output: bool = False
    """It is judged from what it prints, so even a headless run passes its output through an emulator."""
    blocked_by_us: bool = False
    """A hook that could not reach us kept it from its work, so its exit status 0 is no success."""
    conversation: str = ""
    """The agent's own id for the one that it is in."""
    heard_prompts: Sequence[str] = ()
    """The user's messages in this conversation since the launch, for when it keeps no transcript."""
    unlogged_directions: Sequence[str] = ()
    """The directions in this conversation that went through a hook, and so are no messages in its transcript."""

    host: Host

    @abstractmethod
    async def follow(self) -> None:
        """Tells `self.host` what the agent does, until cancelled."""

    @abstractmethod
    def nudge(self, message: str, actor: str) -> None: ...

    @abstractmethod
    def hold(self) -> None:
        """From now on no tool runs and no turn starts. May be called while held."""

    def pause(self) -> None:
        """Has the agent wait for a moment, until `release` or `hold`, in a way that it does not notice."""
        self.hold()

    @abstractmethod
    async def deliver(self, words: str, actor: str) -> None:
        """While still held, puts the user's words where the actor's next model request finds them."""

    @abstractmethod
    def release(self, *, runs_pending_calls: bool = False) -> None:
        """Lets the agent run again. A call that waited during the hold is denied, unless `runs_pending_calls`."""

    async def ask(self, words: str, actor: str) -> None:
        """Lets the held actor reply once, with no tool, and tells the host an AgentAnswer."""
        raise NotImplementedError(f"{self.name} cannot be asked while it is held")

    async def reply(self, words: str, is_idle: Callable[[], bool]) -> str | None:
        """Sends the user's next message, if it is still idle by then. Otherwise it gives the reason, in a sentence."""
        raise NotImplementedError(f"{self.name} takes no reply from elsewhere")

    def inform(self, notice: str) -> bool:
        """Has the model told, when it next runs, what the user did meanwhile. False if there is no way to."""
        return False

    def takes_directions(self) -> bool:
        """Whether `deliver` has anywhere to put words just now. If not, `direction_caveat` says why."""
        return True

    def direction_caveat(self) -> str:
        """Why delivered words would not reach the model by themselves just now, or "" if they would."""
        return ""

    def obstacle_to_fresh_start(self) -> str | None:
        """What keeps an agent that `can_start_afresh` from doing so just now."""
        return None

    async def start_afresh(self, opening: ConversationStart) -> None:
        """While still held, leaves the conversation and begins a new one. Raises FreshStartError."""
        raise FreshStartError(f"{self.name} cannot start a new conversation while it is held")

    def transcript(self) -> Path | None:
        """Where the agent logs its present conversation, in the form that `transcripts.open` takes."""
        return None

    def readable_folder(self) -> Path | None:
        """Outside the project, and yet its tools read there with no question. None if they read anywhere."""
        return None

    def resume_command(self) -> str:
        """The command line that takes up its present conversation in a later launch, if there is one."""
        return ""

    def needs_words(self) -> bool:
        """Whether the hold ended its turn, so that it will not go on unless it is told to."""
        return False

    def hold_notes(self) -> tuple[str, ...]:
        """What the hold does not stop. Called now and then while held, off the event loop."""
        return ()

    def let_end(self) -> None:  # noqa: B027 (most holds stop no process)
        """The agent was told to end, or is gone: continue any process that the hold stopped."""
