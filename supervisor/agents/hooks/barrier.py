"""Where hooks wait while the agent is held, and where words for the model wait for a hook.

An agent does nothing until its hook is answered. So a hold is a barrier that every hook passes on its way to a tool
call (`pass_to_tool`) or a model request (`pass_to_model`), and that is in one of four positions:

    open                 every hook passes
    closed               every hook waits
    closed, one asked    that actor gets one model request and its calls are denied; all others wait
    closed, ending       every call is denied, and every model request is told to end its turn instead

A call that waited is denied unless the release says that it runs.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterator

from supervisor.agents.base import Host
from supervisor.core.events import Call, CallKind, CallRequest
from supervisor.core.verdicts import DenyCall
from supervisor.transcripts.prompts import OUR_MARK

CANCELLED = (
    f"{OUR_MARK} Not run: the user has stepped in since you chose this call. "
    "Read any message from them first, and make the call again only if it still fits."
)
NO_TOOLS = f"{OUR_MARK} Not run: you are held. Answer the question in words, with no tool."
USER_SAYS = f"{OUR_MARK} The user paused you and says:\n\n"
"""Goes before a direction that reaches the model as a hook's text."""
WHILE_PAUSED = f"{OUR_MARK} While you were paused, "
"""Goes before a notice, which is never dropped as a nudge is, and never starts a turn as a direction does."""


def marked(text: str) -> str:
    """Our words carry a mark, so that they are never read back as evidence."""
    return text if text.startswith(OUR_MARK) else f"{OUR_MARK} {text}"


def is_direction(text: str) -> bool:
    return USER_SAYS in text


class TurnEndedError(Exception):
    """The hook must end its actor's turn, with no model request."""


def must_be_heard(text: str) -> bool:
    """It is a direction or a notice, and no mere nudge."""
    return is_direction(text) or WHILE_PAUSED in text


class Outbox:
    """Keeps nudges and directions for each actor's next hook that can carry text to the model."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}

    def add(self, actor: str, text: str) -> None:
        """A text that is there already moves to the end, since a later notice overrides an earlier one."""
        if text:
            self._texts[actor] = [*(other for other in self._texts.get(actor, ()) if other != text), text]

    def take(self, actor: str) -> str:
        return "\n\n".join(self._texts.pop(actor, ()))

    def take_directions(self, actor: str) -> str:
        """For an actor that is about to stop. A nudge is not worth another turn, and is dropped."""
        self.drop_nudges(actor)
        return self.take(actor) if any(map(is_direction, self._texts.get(actor, ()))) else ""

    def clear(self) -> None:
        self._texts.clear()

    def drop_nudges(self, actor: str) -> None:
        for text in filter(must_be_heard, self._texts.pop(actor, ())):
            self.add(actor, text)


class HookBarrier:
    """Makes hooks wait during a hold, and decides whether a waiting call runs afterwards."""

    def __init__(self) -> None:
        self.closed = False
        self.is_ending_turns = False
        self._changed = asyncio.Event()
        self._asked: str | None = None
        self._answer_due = False
        self._denying_releases = 0
        self._cancelled: set[str] = set()
        """The actors whose latest reply is out of date, so that none of its calls may run."""
        self._waiting: Counter[str | None] = Counter()
        self._let_through: dict[str, dict[str, CallKind]] = {}
        """Each actor's calls that have passed and not ended."""
        self._tasks: dict[str, str] = {}
        """By the calls among those whose subagent has not started yet."""

    @property
    def allows_a_reply(self) -> bool:
        return self._asked is not None

    @property
    def waiting_hooks(self) -> int:
        return self._waiting.total()

    def holds(self, actor: str) -> bool:
        """Whether an actor at work can do nothing: it waits here or for a subagent, and no other call of its is out."""
        kinds = self._let_through.get(actor, {}).values()
        return all(kind is CallKind.SPAWN for kind in kinds) and bool(kinds or self._waiting[actor])

    def take_task(self) -> str:
        """That of the subagent that is starting. Empty if it could be any of several."""
        return self._tasks.popitem()[1] if len(self._tasks) == 1 else ""

    def call_ended(self, call_id: str) -> None:
        self._tasks.pop(call_id, None)
        for calls in self._let_through.values():
            calls.pop(call_id, None)

    def close(self) -> None:
        self.closed = True
        self._asked, self._answer_due = None, False

    def open(self, *, runs_pending_calls: bool) -> None:
        if not runs_pending_calls:
            self._denying_releases += 1
        self.closed = False
        self._asked, self._answer_due = None, False
        self._wake()

    def allow_one_reply(self, actor: str) -> None:
        self._asked, self._answer_due = actor, False
        self._wake()

    @contextlib.contextmanager
    def ending_turns(self) -> Iterator[None]:
        self.is_ending_turns = True
        self._wake()
        try:
            yield
        finally:
            self.is_ending_turns = False

    def answer_due(self, actor: str) -> bool:
        """Whether the actor's latest reply is the one that was allowed."""
        return self._asked == actor and self._answer_due

    def cancel_reply(self, actor: str) -> None:
        """Denies the calls of the actor's current reply, those that have not reached their hook yet too."""
        self._cancelled.add(actor)

    def end_reply(self, actor: str) -> None:
        """The actor's calls from here on come from a new reply."""
        self._cancelled.discard(actor)
        self._let_through.pop(actor, None)

    async def wait(self) -> bool:
        """Waits out any hold, and says whether a call that waited with it may run."""
        releases_before = self._denying_releases
        await self._until(lambda: not self.closed)
        return self._denying_releases == releases_before

    async def wait_unless_asked(self, actor: str) -> None:
        """For a hook that must not use up the one reply that a question allows."""
        await self._until(lambda: not self.closed or self.is_ending_turns or self._asked == actor, actor)

    async def pass_to_model(self, actor: str) -> None:
        """Waits until the actor may send a model request. Raises TurnEndedError."""
        self._let_through.pop(actor, None)
        await self._until(lambda: self._may_request(actor) or self.is_ending_turns, actor)
        if self.is_ending_turns:
            raise TurnEndedError
        if self._asked == actor:
            self._answer_due = True
        self.end_reply(actor)

    async def pass_to_tool(self, host: Host, call: Call, actor: str) -> str | None:
        """Has the call judged and waits until it may run. Gives the reason if it must not."""
        releases_before = self._denying_releases
        verdicts = None
        while True:
            await self.wait_unless_asked(actor)
            if self._denying_releases > releases_before:
                self.cancel_reply(actor)
            if actor in self._cancelled or self.is_ending_turns:
                return CANCELLED
            if self._asked == actor:
                return NO_TOOLS
            if verdicts is not None:
                break
            # Judging the call may begin a hold, so look at the barrier again.
            verdicts = await host.request_call(CallRequest(call, actor=actor))
        if denials := [verdict for verdict in verdicts if isinstance(verdict, DenyCall)]:
            return marked(denials[0].reason)
        self._let_through.setdefault(actor, {})[call.id] = call.kind
        if call.task:
            self._tasks[call.id] = call.task
        return None

    def _may_request(self, actor: str) -> bool:
        return not self.closed or (self._asked == actor and not self._answer_due)

    async def _until(self, condition: Callable[[], bool], actor: str | None = None) -> None:
        self._waiting[actor] += 1
        try:
            while not condition():
                await self._changed.wait()
        finally:
            self._waiting -= Counter([actor])

    def _wake(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()
