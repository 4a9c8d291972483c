"""Declares the events, verdicts and counters, of which a session makes several for each step."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Makes a dataclass with slots that the type checker keeps frozen.

    One that is frozen at run time too takes four times as long to make, and longer to import.
    """
    return dataclass(slots=True, unsafe_hash=True)(cls)
