"""What a person's answer to the library question means, however it was given."""

import re

from supervisor.core.events import Command, Direction, KeepGoing, LibraryAnswer, LibraryChoice
from supervisor.core.library.naming import ASKING, EVERYDAY_WORDS, REFUSING
from supervisor.core.messages import SHORT_MESSAGE, Meaning, meaning_of

# "yes", "approved", "ok, install it"
YES = re.compile(r"(?:(?:yes|ok|okay|sure),? )?(?:y|yes|approved?|allow(?: it)?|install(?: it| them)?)[.!]?")
# "no", "do without"
NO = re.compile(r"(?:no,? )?(?:n|no|none|decline|deny|(?:do )?without(?: it)?)[.!]?")
JOINERS = ("and", "or", "+", "&")


def as_answer(command: Command) -> Command | None:
    """A `LibraryAnswer`, a `Direction` for words that are more than names, or None for no answer at all.

    The dialog sends whatever is typed as names, and "yes" is no package.
    """
    if isinstance(command, KeepGoing):
        return LibraryAnswer(LibraryChoice.APPROVE)
    if isinstance(command, Direction):
        return _short_answer(command.text) or command
    if not isinstance(command, LibraryAnswer):
        return None
    if command.choice is not LibraryChoice.OTHER:
        return command
    text = " ".join(command.names)
    if answer := _short_answer(text):
        return answer
    if meaning_of(text) is not Meaning.DIRECTION:
        return None
    names = tuple(name for name in command.names if name not in JOINERS)
    return Direction(text) if _is_sentence(names) else LibraryAnswer(LibraryChoice.OTHER, names)


def _short_answer(text: str) -> LibraryAnswer | None:
    words = " ".join(text[:SHORT_MESSAGE].lower().split())
    if YES.fullmatch(words) or meaning_of(text) is Meaning.KEEP_GOING:
        return LibraryAnswer(LibraryChoice.APPROVE)
    return LibraryAnswer(LibraryChoice.DECLINE) if NO.fullmatch(words) else None


def _is_sentence(words: tuple[str, ...]) -> bool:
    lowered = [word.lower() for word in words]
    has_verb = any(word in ASKING or word in REFUSING for word in lowered)
    return (
        not words or has_verb or (len(words) > 2 and any(word in EVERYDAY_WORDS and len(word) < 4 for word in lowered))
    )
