"""What a person's answer to the library question means, however it was given. In doubt, it approves nothing."""

import re
from collections.abc import Collection

from supervisor.core.events import Command, Direction, LibraryAnswer, LibraryChoice
from supervisor.core.library.naming import spoken
from supervisor.core.library.vocabulary import CHATTER
from supervisor.core.messages import SHORT_MESSAGE, Meaning, meaning_of
from supervisor.core.verdicts import CommandRejected

# "yes please", "approved", "ok, install it"
YES = re.compile(
    r"(?:(?:yes|ok|okay|sure),? )?(?:y|yes|yep|yeah|approved?|(?:approve|allow|install)(?: it| them)?|do it)"
    r"(?:,? (?:please|thanks|go ahead))?[.!]?"
)
# "no thanks", "skip it", "do without"
NO = re.compile(
    r"(?:no,? )?(?:n|no|nope|nah|none|cancel|don'?t|(?:decline|deny|reject|skip|(?:do )?without)(?: it| them)?)"
    r"(?:,? (?:thanks|thank you))?[.!]?"
)
JOINERS = ("and", "or", "+", "&")
NO_ANSWER = CommandRejected("That does not answer the library question. Approve, name another package, or do without.")
UNCLEAR = CommandRejected('That could mean yes or no. To allow them all, put "use" before the names.')


def as_answer(command: Command, in_question: Collection[str]) -> LibraryAnswer | Direction | CommandRejected:
    """A `Direction` is for words that are more than names. The dialog sends whatever is typed as names."""
    if isinstance(command, Direction):
        return _short_answer(command.text) or command
    if not isinstance(command, LibraryAnswer):
        return NO_ANSWER
    if command.choice is not LibraryChoice.OTHER:
        return command
    return _short_answer(" ".join(command.names)) or _typed_answer(command.names, in_question)


def _short_answer(text: str) -> LibraryAnswer | None:
    words = " ".join(text[:SHORT_MESSAGE].lower().split())
    if YES.fullmatch(words):
        return LibraryAnswer(LibraryChoice.APPROVE)
    return LibraryAnswer(LibraryChoice.DECLINE) if NO.fullmatch(words) else None


def _typed_answer(words: tuple[str, ...], in_question: Collection[str]) -> LibraryAnswer | Direction | CommandRejected:
    text = " ".join(words)
    names = tuple(word for word in text.replace(",", " ").split() if word not in JOINERS)
    if not names or meaning_of(text) is not Meaning.DIRECTION:
        return NO_ANSWER
    if any(_is_talk(name) and spoken(name) not in in_question for name in names):
        return Direction(text)
    # "axe pandas" is two names as well.
    is_mixed = len({spoken(name) in in_question for name in names}) > 1
    return UNCLEAR if is_mixed else LibraryAnswer(LibraryChoice.OTHER, names)


def _is_talk(word: str) -> bool:
    return word.lower().rstrip(".!") in CHATTER or word.endswith("?")
