"""Reads the project's manifests, again only when they change."""

import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from supervisor.core.events import Manifests
from supervisor.core.library.formats import ecosystem_of, parse_manifest
from supervisor.core.library.formats.contents import Contents
from supervisor.core.library.packages import Package
from supervisor.workspace.manifests.finder import MAX_MANIFESTS, Finder
from supervisor.workspace.text import read_text
from supervisor.workspace.walking import Stamp, is_settled, stamp_of

FIRST_SECONDS = 1.0
LATER_SECONDS = 0.05


@dataclass(frozen=True)
class Reading:
    stamp: Stamp | None
    contents: Contents
    problem: str = ""


class ManifestReader:
    """Safe to call from any thread."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._finder = Finder(self._root)
        self._lock = threading.Lock()
        self._started_ns = time.time_ns()
        self._readings: dict[str, Reading] = {}
        self._at_launch: dict[str, Reading] | None = None
        self._launch_complete = True
        self._modules: frozenset[str] = frozenset()
        self._last: Manifests | None = None

    @property
    def problems(self) -> tuple[str, ...]:
        """One line for each manifest that could not be read last time."""
        readings = self._readings.items()
        return tuple(f"{self._shown(path)}: {reading.problem}" for path, reading in readings if reading.problem)

    def read(self) -> Manifests | None:
        """None when nothing has changed since the last read."""
        with self._lock:
            findings = self._finder.find(FIRST_SECONDS if self._at_launch is None else LATER_SECONDS)
            readings = self._read_all(list(findings.manifests))
            if self._at_launch is None:
                self._at_launch, self._launch_complete = readings, self._finder.complete
            elif readings == self._readings and findings.modules == self._modules:
                return None
            self._readings, self._modules = readings, findings.modules
            manifests = Manifests(self._declared(self._at_launch), tuple(sorted(self._modules)))
            previous, self._last = self._last, manifests
            return None if manifests == previous else manifests

    def _read_all(self, paths: list[str]) -> dict[str, Reading]:
        readings: dict[str, Reading] = {}
        for path in paths:  # The list grows by the files that these include.
            stamp = stamp_of(path)
            if stamp and path not in readings and len(readings) < MAX_MANIFESTS and not self._was_missed(path, stamp):
                readings[path] = self._reading(path, stamp)
                paths += _included(path, readings[path])
        return readings

    def _was_missed(self, path: str, stamp: Stamp) -> bool:
        """In a huge tree we may reach an old manifest late. Its packages are not the agent's additions."""
        return not self._launch_complete and path not in (self._at_launch or {}) and stamp[0] < self._started_ns

    def _reading(self, path: str, stamp: Stamp) -> Reading:
        known = self._readings.get(path, Reading(None, Contents()))
        if known.stamp == stamp:
            return known
        settled = stamp if is_settled(stamp) else None
        try:
            return Reading(settled, parse_manifest(path, read_text(Path(path))))
        except OSError as error:
            return Reading(settled, known.contents, f"cannot be read: {error.strerror}")
        except ValueError as error:
            return Reading(settled, known.contents, f"cannot be parsed: {error}")

    def _declared(self, at_launch: dict[str, Reading]) -> dict[str, tuple[str, ...]]:
        """The project's own packages and indirect ones count as declared at launch, but never as added."""
        own = {_key(path, name) for path, reading in self._readings.items() for name in reading.contents.own}
        declared = {}
        for path in self._readings:
            first = at_launch[path].contents if path in at_launch else Contents()
            names = [name for name in self._names(path) if name in first.names or _key(path, name) not in own]
            declared[self._shown(path)] = tuple(dict.fromkeys([*names, *first.own, *first.indirect]))
        return declared

    def _names(self, manifest: str) -> list[str]:
        paths = [manifest]
        for path in paths:
            paths += [
                each for each in _included(path, self._readings[path]) if each in self._readings and each not in paths
            ]
        return [name for path in paths for name in self._readings[path].contents.names]

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._root)


def _included(path: str, reading: Reading) -> list[str]:
    return [os.path.normpath(Path(path).parent / name) for name in reading.contents.includes]


def _key(manifest: str, name: str) -> object:
    return Package(ecosystem_of(manifest), name).key
