"""Speaks to Claude Code for the user: by typing where that is safe, and through a hook otherwise."""

from supervisor.agents.base import Host
from supervisor.agents.claude.doing import Doing
from supervisor.agents.claude.prompt_box import PromptBox, letters
from supervisor.agents.claude.reading import Reading
from supervisor.agents.hooks.agent import in_the_users_name
from supervisor.agents.hooks.gate import Gate
from supervisor.agents.keyboard import as_plain_words, eventually
from supervisor.core.events import MAIN

# A typed message joins the queue only after the user's own prompt hooks, which may take 30 seconds.
QUEUEING_LOOKS, LOOK_SECONDS = 12, 3.0


class BlockedError(Exception):
    """One of the user's own hooks refused the words, so they must not reach the model another way."""


class Voice:
    def __init__(self, host: Host, gate: Gate, doing: Doing, reading: Reading) -> None:
        self._host, self._gate, self._doing, self._reading = host, gate, doing, reading
        self._typed = ""
        self._was_seen = self._starts_a_turn = False

    def can_reach(self, actor: str) -> bool:
        """Whether words would lead to a reply with no key from the user."""
        doing = self._doing
        return actor not in doing.asking_permission and (actor != MAIN or doing.mid_turn or doing.sees_prompt())

    async def say(self, words: str, actor: str) -> None:
        self._make_way(actor)
        if obstacle := "it is for a subagent" if actor != MAIN else await self._type(words):
            self._gate.post(actor, in_the_users_name(words))
            is_idle = actor == MAIN and not self._doing.mid_turn
            how = "will go with your next prompt, through the hook" if is_idle else "sent through the hook"
            self._host.note(f"{how}: {obstacle}", warning=is_idle)

    def say_through_hook(self, words: str, actor: str) -> None:
        self._make_way(actor)
        self._gate.post(actor, in_the_users_name(words))

    def recognises(self, prompt: str, *, starts_a_turn: bool) -> bool:
        """Whether this is the prompt that we typed, which the core has already had as a direction."""
        if is_ours := not self._was_seen and self._is_what_we_typed(prompt):
            self._was_seen, self._starts_a_turn = True, starts_a_turn
        return is_ours

    def words_still_queued(self) -> str:
        """For a turn that jumps the queue ahead of what we typed."""
        return in_the_users_name(self._typed) if self._is_queued() else ""

    def _make_way(self, actor: str) -> None:
        self._gate.drop_nudges(actor)
        if actor != MAIN or self._doing.mid_turn:
            self._gate.overtake(actor)

    async def _type(self, words: str) -> str | None:
        """Gives what stood in the way, if anything did."""
        if not (box := self._doing.box):
            return "there is no terminal"
        if self._doing.mid_turn and not await self._reading.is_being_written():
            return "its transcript, which would confirm the typing, is not being written"
        if not self._is_safe():
            return "a dialog or view covers its prompt"
        self._typed, self._was_seen, self._starts_a_turn = as_plain_words(words), False, False
        if not await box.send(self._typed, self._is_safe, lambda: self._was_seen or self._is_queued()):
            return "typing failed"
        return None if await self._is_confirmed(box) else "typing was not confirmed"

    async def _is_confirmed(self, box: PromptBox) -> bool:
        """In mid-turn the prompt hook comes too early to prove that the next request has it; the transcript does."""
        for _ in range(QUEUEING_LOOKS):
            was_back = box.ends_with(self._typed)
            if await eventually(lambda: self._starts_a_turn or self._is_queued(), LOOK_SECONDS):
                return True
            if was_back and box.ends_with(self._typed):  # A blocked prompt goes back into the box.
                raise BlockedError
        return False

    def _is_safe(self) -> bool:
        return not self._doing.asking_permission and self._doing.sees_prompt()

    def _is_queued(self) -> bool:
        self._reading.catch_up()
        return any(map(self._is_what_we_typed, self._reading.queue.waiting))

    def _is_what_we_typed(self, text: str) -> bool:
        return bool(self._typed) and letters(text) == letters(self._typed)
