"""What the project declares: finds its manifests and its own importable names, and reads them when they change."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from supervisor.core.events import Manifests
from supervisor.core.library.manifest_formats import FORMATS, Contents, ecosystem_of, is_manifest, parse_manifest
from supervisor.core.library.packages import Package
from supervisor.workspace.places import project_folders
from supervisor.workspace.text import read_text
from supervisor.workspace.walking import MAX_FOLDER_ENTRIES, Stamp, Walker, is_settled, stamp_of

# How long a search of the tree may take.
FIRST_SECONDS = 1.0
LATER_SECONDS = 0.05
MAX_MANIFESTS = 1_000
MAX_MODULES = 5_000
MANIFEST_ENDS = (*FORMATS, ".txt", ".in", ".lock")
# Languages that import a file by its bare name, from any folder on their path.
BARE_IMPORT_ENDS = (".py", ".pyx", ".rs", ".rb")
# Languages whose bundlers can import from a top folder by its name.
FOLDER_IMPORT_ENDS = (".js", ".jsx", ".ts", ".tsx", ".mjs", ".vue")


@dataclass(frozen=True)
class _Reading:
    """One manifest, as it was last read."""

    stamp: Stamp | None
    contents: Contents
    problem: str = ""


class ManifestReader:
    """Reads the project's manifests, again only when they change. Safe to call from any thread."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._finder = _Finder(self._root)
        self._lock = threading.Lock()
        self._started_ns = time.time_ns()
        self._readings: dict[str, _Reading] = {}
        self._at_launch: dict[str, _Reading] | None = None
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

    def _read_all(self, paths: list[str]) -> dict[str, _Reading]:
        readings: dict[str, _Reading] = {}
        for path in paths:  # The list grows by the files that these include.
            if path in readings or len(readings) >= MAX_MANIFESTS:
                continue
            stamp = stamp_of(path)
            if stamp and not self._was_missed(path, stamp):
                readings[path] = self._reading(path, stamp)
                paths += _included(path, readings[path])
        return readings

    def _was_missed(self, path: str, stamp: Stamp) -> bool:
        """In a huge tree we may reach an old manifest late. Its packages are not the agent's additions."""
        return not self._launch_complete and path not in (self._at_launch or {}) and stamp[0] < self._started_ns

    def _reading(self, path: str, stamp: Stamp) -> _Reading:
        known = self._readings.get(path, _Reading(None, Contents()))
        if known.stamp == stamp:
            return known
        settled = stamp if is_settled(stamp) else None
        try:
            return _Reading(settled, parse_manifest(path, read_text(Path(path))))
        except OSError as error:
            return _Reading(settled, known.contents, f"cannot be read: {error.strerror}")
        except ValueError as error:
            return _Reading(settled, known.contents, f"cannot be parsed: {error}")

    def _declared(self, at_launch: dict[str, _Reading]) -> dict[str, tuple[str, ...]]:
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
            included = _included(path, self._readings[path])
            paths += [each for each in included if each in self._readings and each not in paths]
        return [name for path in paths for name in self._readings[path].contents.names]

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._root)


@dataclass(frozen=True)
class _Findings:
    manifests: tuple[str, ...] = ()
    """Absolute paths."""
    modules: frozenset[str] = frozenset()


class _Finder:
    """Searches the tree for manifests and for the names under which the project's own code can be imported."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._walker = Walker(root)
        self._files: list[str] = []
        self._walked = _Findings()

    @property
    def complete(self) -> bool:
        return self._walker.complete

    def find(self, seconds: float) -> _Findings:
        files = list(self._walker.walk(time.monotonic() + seconds))
        if files != self._files:
            earlier = _Findings() if self.complete else self._walked
            self._files = files
            self._walked = self._sort(files, earlier)
        manifests = dict.fromkeys([*self._nearby(), *self._walked.manifests])
        return _Findings(tuple(manifests), self._walked.modules)

    def _nearby(self) -> list[str]:
        """Those in the root and above it count even if git ignores them: a workspace's own is among them."""
        paths: list[str] = []
        for folder in project_folders(self._root):
            with suppress(OSError), os.scandir(folder) as scan:
                paths += sorted(entry.path for entry in islice(scan, MAX_FOLDER_ENTRIES) if _is_manifest(entry.path))
        return paths

    def _sort(self, files: list[str], earlier: _Findings) -> _Findings:
        manifests = dict.fromkeys([*earlier.manifests, *filter(_is_manifest, files)])
        start = len(str(self._root).rstrip("/")) + 1
        names = [name for file in files for name in _import_names(file[start:])]
        modules = dict.fromkeys([*earlier.modules, *names])
        return _Findings(tuple(islice(manifests, MAX_MANIFESTS)), frozenset(islice(modules, MAX_MODULES)))


def _included(path: str, reading: _Reading) -> list[str]:
    return [os.path.normpath(Path(path).parent / name) for name in reading.contents.includes]


def _key(manifest: str, name: str) -> object:
    return Package(ecosystem_of(manifest), name).key


def _is_manifest(path: str) -> bool:
    return path.endswith(MANIFEST_ENDS) and is_manifest(path)


def _import_names(relative: str) -> list[str]:
    if relative.endswith(BARE_IMPORT_ENDS):
        return relative.rpartition(".")[0].split("/")
    return relative.split("/")[:-1][:2] if relative.endswith(FOLDER_IMPORT_ENDS) else []
