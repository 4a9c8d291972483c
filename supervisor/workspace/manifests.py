"""What the project declares: finds its manifests and its own importable names, and reads them when they change."""

import codecs
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from supervisor.core.events import Manifests
from supervisor.core.library.manifest_formats import (
    FORMATS,
    Contents,
    ecosystem_of,
    is_manifest,
    is_requirements,
    parse_manifest,
)
from supervisor.core.library.packages import Package
from supervisor.files import read_bytes, read_text
from supervisor.places import project_folders
from supervisor.workspace.versions import CLOCK_TICK_NS, Stamp, is_settled, stamp_of

MAX_NEARBY_ENTRIES = 5_000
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
    """Reads the manifests among the files that it is told of, again only when they change."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._started_ns = time.time_ns()
        self._paths = dict.fromkeys(_nearby(self._root))
        self._modules: set[str] = set()
        self._readings: dict[str, _Reading] = {}
        self._at_first: dict[str, _Reading] = {}
        self._baseline: dict[str, tuple[str, ...]] = {}
        self._last = Manifests()

    @property
    def problems(self) -> tuple[str, ...]:
        """One line for each manifest that could not be read last time."""
        readings = self._readings.items()
        return tuple(f"{self._shown(path)}: {reading.problem}" for path, reading in readings if reading.problem)

    def add(self, path: str) -> None:
        """Takes note of one of the project's files."""
        if len(self._paths) < MAX_MANIFESTS and _is_manifest(path):
            self._paths[path] = None
        if len(self._modules) < MAX_MODULES and path.endswith(BARE_IMPORT_ENDS + FOLDER_IMPORT_ENDS):
            self._modules.update(_import_names(path.removeprefix(str(self._root)).lstrip("/")))

    def take_baseline(self, *, is_launch: bool) -> None:
        """What is declared now is not the agent's addition. The core takes the launch's reading so by itself."""
        self._readings = self._at_first = self._read_all()
        self._last = replace(self._last, declared=self._declared())
        self._baseline = {} if is_launch else dict(self._last.declared)

    def read(self) -> Manifests:
        readings, declared = self._read_all(), self._last.declared
        if readings != self._readings:
            # In a huge tree we may reach an old manifest late.
            late = [path for path in readings if path not in self._at_first and self._is_old(path)]
            self._at_first = {**self._at_first, **{path: readings[path] for path in late}}
            self._readings = readings
            declared = self._declared()
            for path in late:
                self._baseline[self._shown(path)] = (*readings[path].contents.names, *readings[path].contents.own)
        modules = self._last.local_modules
        if len(modules) != len(self._modules):
            modules = tuple(sorted(self._modules))
        self._last = Manifests(declared, modules, dict(self._baseline))
        return self._last

    def _read_all(self) -> dict[str, _Reading]:
        readings: dict[str, _Reading] = {}
        paths = list(self._paths)
        for path in paths:  # The list grows by the files that these include.
            if path not in readings and len(readings) < MAX_MANIFESTS and (stamp := stamp_of(path)):
                readings[path] = self._reading(path, stamp)
                paths += _included(path, readings[path])
        return readings

    def _is_old(self, path: str) -> bool:
        stamp = stamp_of(path)
        return path in self._paths and bool(stamp and stamp[0] < self._started_ns - CLOCK_TICK_NS)

    def _reading(self, path: str, stamp: Stamp) -> _Reading:
        known = self._readings.get(path, _Reading(None, Contents()))
        if known.stamp == stamp:
            return known
        settled = stamp if is_settled(stamp) else None
        try:
            return _Reading(settled, parse_manifest(path, _text_of(path)))
        except OSError as error:
            return _Reading(settled, known.contents, f"cannot be read: {error.strerror}")
        except ValueError as error:
            return _Reading(settled, known.contents, f"cannot be parsed: {error}")

    def _declared(self) -> dict[str, tuple[str, ...]]:
        """The project's own packages and indirect ones count as declared at launch, but never as added."""
        own = {_key(path, name) for path, reading in self._readings.items() for name in reading.contents.own}
        declared = {}
        for path in self._readings:
            first = self._at_first[path].contents if path in self._at_first else Contents()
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


def _text_of(path: str) -> str:
    """pip reads a requirements file in UTF-16 too, which is what `pip freeze >` writes in Windows PowerShell."""
    if is_requirements(path) and (content := read_bytes(path)).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16").replace("\r\n", "\n")
    return read_text(Path(path))


def _nearby(root: Path) -> list[str]:
    """Those in the root and above it count even if git ignores them, or they are written later."""
    paths: list[str] = []
    for folder in project_folders(root):
        with suppress(OSError), os.scandir(folder) as scan:
            found = {entry.path for entry in islice(scan, MAX_NEARBY_ENTRIES)}
            paths += sorted(
                filter(_is_manifest, found | {f"{folder}/{name}" for name in (*FORMATS, "requirements.txt")})
            )
    return paths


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
