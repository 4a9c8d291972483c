"""Remembers the switches of the menu from one session to the next."""

import json
from enum import StrEnum
from pathlib import Path

from supervisor.errors import UserError
from supervisor.files import locked, make_folder, read_text, replace_file
from supervisor.places import state_folder

VERSION = 1


class Choice(StrEnum):
    """Names a switch. Each is off until the user turns it on."""

    HIDE_PANELS = "hide_panels"
    SECOND_OPINION = "second_opinion"


def is_chosen(choice: Choice) -> bool:
    stored = _stored()
    return stored["version"] == VERSION and stored.get(choice) is True


def remember(choice: Choice, on: bool) -> None:
    """Keeps the choice for later sessions. Raises a UserError that says why it could not."""
    path = _path()
    try:
        with locked(make_folder(path.parent), seconds=0.5):
            stored = _stored()
            if stored["version"] != VERSION:
                raise UserError(f"That holds for this session only, since {path} is of another release.")
            replace_file(path, json.dumps({**stored, choice: on}))
    except OSError as error:
        raise UserError(f"That holds for this session only, since {path} cannot be saved: {error.strerror}.") from None


def _stored() -> dict[str, object]:
    """Reads the file. One that is missing or damaged leaves every switch off, which is no reason to stop a launch."""
    try:
        return {"version": VERSION, **json.loads(read_text(_path()))}
    except (OSError, ValueError, TypeError):
        return {"version": VERSION}


def _path() -> Path:
    return state_folder() / "choices.json"
