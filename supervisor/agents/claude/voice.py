"""Speaks to Claude Code for the user: by typing where that is safe, and through a hook otherwise."""

from collections.abc import Callable, Sequence

from supervisor.agents.base import Host
from supervisor.agents.claude.doing import Doing
from supervisor.agents.hooks.agent import in_the_users_name
from supervisor.agents.hooks.gate import Gate
from supervisor.agents.keyboard import as_plain_words
from supervisor.core.events import MAIN


def _same_words(one: str, other: str) -> bool:
    return one.split() == other.split()


class Voice:
    def __init__(self, host: Host, gate: Gate, doing: Doing, queued_messages: Callable[[], Sequence[str]]) -> None:
        self._host, self._gate, self._doing = host, gate, doing
        self._queued_messages = queued_messages
        self._typed = ""
        self._typed_was_seen = False

    def can_reach(self, actor: str) -> bool:
        """Whether words would lead to a reply with no key from the user."""
        doing = self._doing
        return actor not in doing.asking_permission and (actor != MAIN or doing.mid_turn or doing.sees_prompt())

    async def say(self, words: str, actor: str) -> None:
        self._gate.collect(actor)  # A nudge that is still waiting is out of date.
        if actor != MAIN or self._doing.mid_turn:
            self._gate.overtake(actor)
        if obstacle := "it is for a subagent" if actor != MAIN else await self._type(words):
            self._gate.post(actor, in_the_users_name(words))
            self._host.note(f"sent through the hook: {obstacle}")

    def recognises(self, prompt: str) -> bool:
        """Whether this is the prompt that we typed, which the core has already had as a direction."""
        is_ours = bool(self._typed) and not self._typed_was_seen and _same_words(prompt, self._typed)
        self._typed_was_seen |= is_ours
        return is_ours

    def words_still_queued(self) -> str:
        """For a turn that jumps the queue ahead of what we typed."""
        return in_the_users_name(self._typed) if self._is_queued() else ""

    async def _type(self, words: str) -> str | None:
        """Gives what stood in the way, if anything did."""
        if not self._doing.box:
            return "there is no terminal"
        if not self._is_safe():
            return "a dialog is open"
        self._typed, self._typed_was_seen = as_plain_words(words), False
        # In mid-turn the prompt hook comes too early to prove that the next request has it; the transcript does.
        was_received = self._is_queued if self._doing.mid_turn else lambda: self._typed_was_seen
        return None if await self._doing.box.send(self._typed, self._is_safe, was_received) else "typing failed"

    def _is_safe(self) -> bool:
        return not self._doing.asking_permission and self._doing.sees_prompt()

    def _is_queued(self) -> bool:
        return bool(self._typed) and any(_same_words(text, self._typed) for text in self._queued_messages())
