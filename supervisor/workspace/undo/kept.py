"""Keeps whatever a rewind or an undo replaces or removes, as plain files that are never pruned.

Each one adds two things to the folder `kept/v1/<session id>` in our state folder:

    <time>/       the files as they were, under their own names
    <time>.json   the steps that it took, from which it can be undone
"""

import json
import os
import shutil
import stat
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from supervisor.files import make_folder, replace_file
from supervisor.places import state_folder
from supervisor.workspace.undo import restoring
from supervisor.workspace.undo.log import version_from
from supervisor.workspace.undo.steps import Action, Move, UndoStep, moved
from supervisor.workspace.undo.store import Store
from supervisor.workspace.versions import SECOND_NS, Version, is_folder, is_within

STAGED = ".staged"
"""Names the folder for contents that only git's index held."""


@dataclass(frozen=True)
class Record:
    """One rewind or undo."""

    at: int
    steps: tuple[UndoStep, ...]
    open_steps: tuple[int, ...]
    """These are the positions of the steps that an undo has yet to take back."""
    ended: int = 0
    """This stays 0 if it was cut short."""
    branches: Mapping[str, str] = field(default_factory=dict)
    """Maps each checkout that it wrote in to the branch that this was on."""

    @property
    def renames(self) -> list[tuple[str, str]]:
        return [(step.path, step.old_path) for step in self.steps if step.old_path]


class RewindWrites:
    """Tells the changes that rewinds and undos made from everyone else's."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.moves = [Move(record.at, old, new) for record in records for old, new in record.renames]
        self._files = {(step.path, step.before) for record in records for step in record.steps if not step.entries}
        renames = [each for record in records if (each := record.renames)]
        self._files |= {(moved(path, each), version) for each in renames for path, version in self._files}

    def explain(self, path: str, version: Version | None) -> bool:
        """Says whether one of them left this version at this path."""
        if is_folder(path) and version:
            version = Version(version.mode, "")
        return (path, version) in self._files

    def moved_with_folder(self, path: str) -> bool:
        return any(is_within(path, move.old) or is_within(path, move.new) for move in self.moves)


def kept_folder() -> Path:
    return state_folder() / "kept" / "v1"


def rewound_sessions() -> list[str]:
    return [folder.name for folder in kept_folder().glob("*")]


class Kept:
    """One session's rewinds. Its methods raise OSError, or ValueError for a damaged record."""

    def __init__(self, session_id: str) -> None:
        self.folder = kept_folder() / session_id

    def place_of(self, record: Record) -> Path:
        return self.folder / f"{datetime.fromtimestamp(record.at / SECOND_NS, UTC):%Y-%m-%dT%H%M%S.%f}"

    def records(self) -> list[Record]:
        """Gives the oldest first."""
        return [_record_from(json.loads(path.read_bytes())) for path in sorted(self.folder.glob("*.json"))]

    def writes(self, since: int = 0) -> RewindWrites:
        """Describes those that were still at work at this time, or began later."""
        records = self.records() if self.folder.is_dir() else []
        recent = time.time_ns() - 60 * SECOND_NS  # One that never ended was killed.
        return RewindWrites([each for each in records if each.ended >= since or (not each.ended and each.at > recent)])

    def add(self, record: Record, files: Mapping[str, tuple[int, bytes]]) -> None:
        """Keeps each file, given by name with its mode and content, so that it outlasts a power cut."""
        place = self.place_of(record)
        try:
            for name, (mode, content) in files.items():
                path = place / name.lstrip("/")
                if stat.S_ISLNK(mode):
                    (make_folder(path.parent) / path.name).symlink_to(os.fsdecode(content))
                else:
                    replace_file(path, content, stat.S_IMODE(mode) | stat.S_IRUSR, durable=True)
            self.update(record)
        except OSError:
            shutil.rmtree(place, ignore_errors=True)
            raise

    def update(self, record: Record) -> None:
        replace_file(Path(f"{self.place_of(record)}.json"), json.dumps(asdict(record)), durable=True)

    def content(self, record: Record, step: UndoStep) -> bytes | None:
        """Gives what this step replaced, unless its copy has since been changed or removed."""
        place = os.path.realpath(self.place_of(record))
        version, content = restoring.read(place, f"{place}/{step.name.lstrip('/')}")
        return content if version and step.after and version.digest == step.after.digest else None

    def adopt(self, store: Store) -> None:
        """Takes over the rewinds of a store of version 1, which kept what they replaced among its own contents."""
        paths = sorted(store.folder.glob("rewinds/*.json"))
        old_records = [json.loads(path.read_bytes()) for path in paths]
        undone = {at for old in old_records if old["ended"] for at in old["undoes"] or ()}
        for old in old_records:
            steps = tuple(_step_from(_without(file, "new_folder", "moved_from")) for file in old["files"])
            is_open = old["undoes"] is None and old["at"] not in undone
            record = Record(old["at"], steps, tuple(range(len(steps))) if is_open else (), old["ended"])
            contents = store.load(store.saved_among(step.after.digest for step in steps if step.after))
            replaced = [(step.name, step.after) for step in steps if step.after and step.after.digest in contents]
            shutil.rmtree(self.place_of(record), ignore_errors=True)
            self.add(record, {name: (version.mode, contents[version.digest]) for name, version in replaced})
        if paths:
            (store.folder / "rewinds").rename(store.folder / f"adopted-{time.time_ns()}")


def _without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}


def _record_from(values: dict[str, Any]) -> Record:
    try:
        steps = tuple(map(_step_from, values["steps"]))
        return Record(values["at"], steps, tuple(values["open_steps"]), values["ended"], values["branches"])
    except (LookupError, TypeError) as error:
        raise ValueError("a rewind's record is damaged") from error


def _step_from(values: dict[str, Any]) -> UndoStep:
    step = UndoStep(**{key: tuple(value) if isinstance(value, list) else value for key, value in values.items()})  # type: ignore[arg-type]
    before, after = version_from(values["before"]), version_from(values["after"])
    return replace(step, before=before, after=after, action=Action(step.action))
