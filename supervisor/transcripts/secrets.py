"""Masks what we print of a transcript, which is itself exact."""

import os
from functools import lru_cache
from pathlib import Path

from supervisor.masking import Masker


class PrintingMasker(Masker):
    """Gives every secret the same mask, so that two runs print the same and no salt has to be stored."""

    def digest(self, text: str) -> str:
        return "xxxxxxxx"


def masked(text: str, folder: str = "") -> str:
    return masker_for(folder).clean_whole(text)


def masker_for(folder: str) -> Masker:
    """`folder` is where the agent worked. If that is not known or is gone, the current folder stands in."""
    is_there = os.path.isdir(folder)  # noqa: PTH112 (it never raises)
    try:
        project = Path(folder) if is_there else Path.cwd()
    except OSError:
        project = None
    return _masker_in(project)


@lru_cache(maxsize=64)
def _masker_in(project: Path | None) -> Masker:
    masker = PrintingMasker(os.environ, project)
    masker.search_project()
    return masker
