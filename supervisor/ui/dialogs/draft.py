"""Keeps the words typed for a hold. It stands apart from the field, which is too slow to import at launch."""

from dataclasses import dataclass

from supervisor.core.verdicts import HoldKind
from supervisor.text import printable


@dataclass
class Draft:
    """What is typed in one hold's field. It survives tucking the report away."""

    text: str = ""
    is_answered: bool = False
    """The user sent these words from here. Otherwise they outlast the hold."""
    is_suggestion: bool = False
    """A watcher has opened the field."""
    is_set_aside: bool = False
    """The user has been told that these words were not sent."""

    @property
    def is_unsent(self) -> bool:
        return bool(self.text.strip()) and not self.is_answered


class Drafts:
    """One session's drafts. Each kind of hold has its own, so that a direction is never taken for packages' names."""

    def __init__(self) -> None:
        self._by_kind: dict[HoldKind, Draft] = {}
        self.fresh_start_edits: dict[str, str] = {}
        """The user's versions of a fresh start's message and background, until they are sent."""
        self.reply = Draft()
        """This is the idle agent's next message, as far as it has been written on the board."""

    def take_up(self, kind: HoldKind) -> Draft:
        """Gives the unsent words of an earlier hold of this kind, or else an empty draft."""
        earlier = self._by_kind.get(kind)
        draft = self._by_kind[kind] = earlier if earlier and earlier.is_unsent else Draft()
        draft.is_set_aside = False
        return draft

    def unsent(self) -> list[Draft]:
        return [draft for draft in self._by_kind.values() if draft.is_unsent]

    def farewell(self) -> str:
        """Gives the unsent words as text to leave on the user's terminal once the screen is gone."""
        texts = [*(draft.text for draft in self.unsent()), *filter(None, self.fresh_start_edits.values())]
        texts += [self.reply.text] if self.reply.is_unsent else []
        return "\n".join(f"supervise: these words were not sent: {printable(text)}" for text in texts)
