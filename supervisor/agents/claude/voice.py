"""Speaks to Claude Code for the user: by typing where that is safe, and through a hook otherwise.

Whether it is safe depends on what the agent is doing, so that is kept here too.
"""

from collections.abc import Callable, Sequence

from supervisor.agents.base import Activity, Host
from supervisor.agents.claude.prompt_box import PromptBox
from supervisor.agents.hooks.agent import in_the_users_name
from supervisor.agents.hooks.gate import Gate
from supervisor.agents.keyboard import as_plain_words
from supervisor.core.events import MAIN


def _same_words(one: str, other: str) -> bool:
    return one.split() == other.split()


class Voice:
    def __init__(self, host: Host, gate: Gate, queued_messages: Callable[[], Sequence[str]]) -> None:
        self.mid_turn = False
        self._host, self._gate = host, gate
        self._box = PromptBox(host.terminal) if host.terminal else None
        self._queued_messages = queued_messages
        self._typed = ""
        self._typed_was_seen = False
        self._typed_began_a_turn = False
        self._asking_permission: set[str] = set()
        self._saw_permission_dialog = False

    # What the agent is doing.

    def turn_began(self, *, by_our_words: bool) -> None:
        self._typed_began_a_turn |= by_our_words
        self.works(MAIN)

    def works(self, actor: str) -> None:
        self.mid_turn |= actor == MAIN
        self._show_activity()

    def permission_requested(self, actor: str) -> None:
        self._asking_permission.add(actor)
        self._saw_permission_dialog = False
        self._show_activity()

    def batch_ended(self, actor: str) -> None:
        self._asking_permission.discard(actor)
        self.works(actor)

    def turn_ended(self) -> None:
        self.mid_turn = False
        self._asking_permission.discard(MAIN)
        self._gate.end_reply(MAIN)
        self._show_activity()

    def sees_prompt(self) -> bool:
        return self._box is not None and self._box.draft is not None

    def look_at_screen(self) -> None:
        """No hook says that a permission was granted, but the prompt comes back."""
        if MAIN not in self._asking_permission:
            return
        if not self.sees_prompt():
            self._saw_permission_dialog = True
        elif self._saw_permission_dialog:
            self._asking_permission.discard(MAIN)
            self._show_activity()

    def _show_activity(self) -> None:
        working = Activity.WORKING if self.mid_turn else Activity.IDLE
        self._host.set_activity(Activity.PERMISSION if self._asking_permission else working)

    # Speaking.

    def can_reach(self, actor: str) -> bool:
        """Whether words would lead to a reply with no key from the user."""
        return actor not in self._asking_permission and (actor != MAIN or self.mid_turn or self.sees_prompt())

    async def say(self, words: str, actor: str) -> None:
        self._gate.collect(actor)  # A nudge that is still waiting is out of date.
        if actor != MAIN or self.mid_turn:
            self._gate.overtake(actor)
        if obstacle := "it is for a subagent" if actor != MAIN else await self._type(words):
            self._gate.post(actor, in_the_users_name(words))
            self._host.note(f"Sent through the hook, not typed: {obstacle}")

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
        if not self._box:
            return "there is no terminal"
        if not self._is_safe():
            return "one of the agent's own dialogs is open"
        self._typed, self._typed_was_seen, self._typed_began_a_turn = as_plain_words(words), False, False
        # The prompt hook comes too early to prove that a queued message is in the next request; the transcript does.
        sent = await self._box.send(self._typed, self._is_safe, lambda: self._typed_began_a_turn or self._is_queued())
        return None if sent else "the agent did not confirm the typed words"

    def _is_safe(self) -> bool:
        return not self._asking_permission and self.sees_prompt()

    def _is_queued(self) -> bool:
        return bool(self._typed) and any(_same_words(text, self._typed) for text in self._queued_messages())
