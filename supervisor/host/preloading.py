"""Lets a session outlive an upgrade or a removal of its package.

Many imports are made on first use, by us and by our libraries, to keep the launch fast. Hours later the files may be
gone, or belong to another release. So once the agent is up, the source of every module that could still be imported is
copied to a file that has no name. The libraries that we import late are imported then, since they have native code and
data files. Both are found by looking, so there is no list to keep.
"""

import asyncio
import contextlib
import dis
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_loader
from itertools import pairwise
from pathlib import Path
from types import CodeType, ModuleType
from typing import IO, NamedTuple

from supervisor.files import make_folder
from supervisor.places import state_folder

OURS = "supervisor"
NOT_IN_A_SESSION = ("supervisor.__main__", "supervisor.cli.", "supervisor.demo.", "supervisor.web.")
SCREEN = "supervisor.ui."
LAUNCH_SECONDS = 1.0
"""Libraries are slow to read and to import, so they wait until the launch is over."""


async def preload(*, headless: bool) -> None:
    """Works in small steps, so that cancelling it does not keep a short run from ending."""
    await asyncio.to_thread(_KEPT.read_package, OURS)
    await asyncio.sleep(LAUNCH_SECONDS)
    await asyncio.to_thread(keep_sources)
    left_out = (*NOT_IN_A_SESSION, SCREEN) if headless else NOT_IN_A_SESSION
    for name, source in list(_KEPT.sources.items()):
        if name.startswith(f"{OURS}.") and not name.startswith(left_out):
            await asyncio.to_thread(_import_libraries, name, source)
    await asyncio.to_thread(keep_sources)


def keep_sources() -> None:
    """Reads the modules of every package that is in use, but for the standard library."""
    for name in list(sys.modules):
        if "." not in name and name not in sys.stdlib_module_names:
            _KEPT.read_package(name)


class _Copies:
    """Keeps contents on disk, since they come to megabytes and most are never asked for."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(buffering=0, dir=make_folder(state_folder()))

    def keep(self, content: bytes) -> Callable[[], bytes]:
        """Gives the function that reads it back. With no room on the disk, it stays in memory."""
        with self._lock, contextlib.suppress(OSError, RuntimeError):  # A user with no home gets the latter.
            start = self._file.tell()
            if self._file.write(content) == len(content):
                return partial(os.pread, self._file.fileno(), len(content), start)
        return lambda: content


class _Source(SourceLoader):
    """One module's file as it was, and the loader for that."""

    def __init__(self, path: str, content: Callable[[], bytes]) -> None:
        self.path = path
        self.content = content

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        return self.content()

    def is_still_on_disk(self) -> bool:
        try:
            return Path(self.path).read_bytes() == self.content()
        except OSError:
            return False

    def loader(self, name: str) -> SourceLoader:
        """The usual loader is faster, since it has the compiled file."""
        return SourceFileLoader(name, self.path) if self.is_still_on_disk() else self


class _KeptSources:
    """The finder that serves an import from its copy when the module's file has changed or gone."""

    def __init__(self) -> None:
        self.sources: dict[str, _Source] = {}
        self._packages: set[str] = set()
        self._copies = _Copies()

    def read_package(self, package: str) -> None:
        """The first reading stands. Our own modules are kept even if loaded, to find the imports in their functions."""
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        for name, path in () if package in self._packages else _modules_of(package):
            if name not in self.sources and (package == OURS or name not in sys.modules):
                with contextlib.suppress(OSError):
                    self.sources[name] = _Source(str(path), self._copies.keep(path.read_bytes()))
        self._packages.add(package)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        source = self.sources.get(name)
        return spec_from_loader(name, source) if source and not source.is_still_on_disk() else None


_KEPT = _KeptSources()


def _modules_of(package: str) -> Iterator[tuple[str, Path]]:
    for folder in map(Path, getattr(sys.modules.get(package), "__path__", ())):
        for path in folder.rglob("*.py"):
            name = ".".join((package, *path.parts[len(folder.parts) :]))
            yield name.removesuffix(".py").removesuffix(".__init__"), path


class _Import(NamedTuple):
    module: str
    names: tuple[str, ...]


def _import_libraries(name: str, source: _Source) -> None:
    code = source.loader(name).get_code(name)
    for module, names in _imports_in(code, has_run=name in sys.modules) if code else ():
        package = module.partition(".")[0]
        if package not in (OURS, "") and package not in sys.stdlib_module_names:
            with contextlib.suppress(ImportError):  # Some are for another system.
                __import__(module, fromlist=names)


def _imports_in(code: CodeType, *, has_run: bool = False) -> Iterator[_Import]:
    """Gives the import statements that may yet run. Each follows an instruction that loads its names."""
    if not has_run and dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        instructions = (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
        for before, instruction in pairwise(instructions):
            if instruction.opname == "IMPORT_NAME":
                yield _Import(instruction.argval, before.argval or ())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imports_in(constant)
