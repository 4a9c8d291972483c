"""Keeps the words typed for a hold. It stands apart from the field, which is too slow to import at launch."""

from dataclasses import dataclass


@dataclass
class Draft:
    """What is typed in one hold's field. It survives tucking the report away."""

    text: str = ""
    is_answered: bool = False
    """The user answered the hold from here. Otherwise the words outlast it."""
    is_suggestion: bool = False
    """A watcher has opened the field."""
