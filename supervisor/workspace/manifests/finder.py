"""Finds a project's manifests and the names under which its own code can be imported."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from supervisor.core.library.formats import FORMATS, is_manifest
from supervisor.workspace.places import project_folders
from supervisor.workspace.walking import MAX_FOLDER_ENTRIES, Walker

MAX_MANIFESTS = 1_000
MAX_MODULES = 5_000
MANIFEST_ENDS = (*FORMATS, ".txt", ".in", ".lock")
# Languages that import a file by its bare name, from any folder on their path.
BARE_IMPORT_ENDS = (".py", ".pyx", ".rs", ".rb")
# Languages whose bundlers can import from a top folder by its name.
FOLDER_IMPORT_ENDS = (".js", ".jsx", ".ts", ".tsx", ".mjs", ".vue")


@dataclass(frozen=True)
class Findings:
    manifests: tuple[str, ...] = ()
    """Absolute paths."""
    modules: frozenset[str] = frozenset()


class Finder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._walker = Walker(root)
        self._files: list[str] = []
        self._walked = Findings()

    @property
    def complete(self) -> bool:
        return self._walker.complete

    def find(self, seconds: float) -> Findings:
        files = list(self._walker.walk(time.monotonic() + seconds))
        if files != self._files:
            self._files, self._walked = files, self._sort(files, Findings() if self.complete else self._walked)
        return Findings(tuple(dict.fromkeys([*self._nearby(), *self._walked.manifests])), self._walked.modules)

    def _nearby(self) -> list[str]:
        """Those in the root and above it count even if git ignores them: a workspace's own is among them."""
        paths: list[str] = []
        for folder in project_folders(self._root):
            with suppress(OSError), os.scandir(folder) as scan:
                paths += sorted(entry.path for entry in islice(scan, MAX_FOLDER_ENTRIES) if _is_manifest(entry.path))
        return paths

    def _sort(self, files: list[str], earlier: Findings) -> Findings:
        manifests = dict.fromkeys([*earlier.manifests, *filter(_is_manifest, files)])
        start = len(str(self._root).rstrip("/")) + 1
        modules = dict.fromkeys([*earlier.modules, *(name for file in files for name in _import_names(file[start:]))])
        return Findings(tuple(islice(manifests, MAX_MANIFESTS)), frozenset(islice(modules, MAX_MODULES)))


def _is_manifest(path: str) -> bool:
    return path.endswith(MANIFEST_ENDS) and is_manifest(path)


def _import_names(relative: str) -> list[str]:
    if relative.endswith(BARE_IMPORT_ENDS):
        return relative.rpartition(".")[0].split("/")
    return relative.split("/")[:-1][:2] if relative.endswith(FOLDER_IMPORT_ENDS) else []
