"""Tunes Python's garbage collector for the commands that read a whole session."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 50_000


def collect_seldom() -> None:
    """Reading makes many objects and few cycles, so Python's usual 700 has it look for them in vain."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
