"""Writes files that hold text from an agent, a tool or a user. Nothing here writes without a masker."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from supervisor.files import AppendOnlyFile, replace_file
from supervisor.masking import Masker


def save_text(path: Path, text: str, masker: Masker) -> None:
    replace_file(path, masker.clean_whole(text))


def save_json(path: Path, value: Any, masker: Masker) -> None:
    replace_file(path, _line(value, masker))


def append_text(path: Path, text: str, masker: Masker) -> None:
    with AppendOnlyFile(path) as file:
        file.write(masker.clean(text))


def append_json(path: Path, values: Sequence[Any], masker: Masker) -> None:
    """Adds a line for each value. If there is no room for all of them, it adds none and raises OSError."""
    with AppendOnlyFile(path) as file:
        file.write_lines("".join(_line(value, masker) for value in values))


def _line(value: Any, masker: Masker) -> str:
    return json.dumps(masker.clean_json(value), separators=(",", ":")) + "\n"
