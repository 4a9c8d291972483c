"""Adds to the agent's events what only a look at the project can tell. The disk is read off the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from supervisor.agents.base import Host
from supervisor.core.events import CallKind, CallRequest, Event, FileChange, Turn
from supervisor.core.limits import Limits
from supervisor.core.verdicts import Verdict

T = TypeVar("T")

EDITS = (CallKind.EDIT, CallKind.WRITE)
ONLY_LOOK = (CallKind.READ, CallKind.SEARCH, CallKind.PLAN)


class Project:
    def __init__(self, root: Path, limits: Limits, host: Host) -> None:
        self._root, self._limits, self._host = root, limits, host
        self._worker = ThreadPoolExecutor(1, "project")
        self._files: _Files | None = None
        self._opening: asyncio.Task[None] | None = None
        self._problems_shown: set[str] = set()

    async def open(self) -> None:
        """Takes the readings that count as the launch's. Only the first call does anything."""
        self._opening = self._opening or asyncio.create_task(self._open())
        await asyncio.shield(self._opening)

    async def with_changes(self, turn: Turn) -> Turn:
        await self.open()
        if all(step.call.kind in ONLY_LOOK for step in turn.steps):
            return replace(turn, changes=())
        return replace(turn, changes=await self._look(lambda files: files.take_changes(turn)))

    async def with_context(self, request: CallRequest) -> CallRequest:
        await self.open()
        if request.call.kind in EDITS:
            await self._look(lambda files: files.before_edit(request))
        elif request.call.script:
            await self._read_manifests()
            return replace(request, changes=await self._look(_Files.scan) or ())
        return request

    def record(self, event: Event, verdicts: Sequence[Verdict]) -> None:
        if verdicts and self._files and self._files.gate_state:
            self._worker.submit(self._files.gate_state.record, verdicts)

    def close(self) -> None:
        self._worker.shutdown()

    async def _open(self) -> None:
        try:
            self._files = await asyncio.wrap_future(self._worker.submit(_Files, self._root, self._limits))
        except Exception as error:
            self._host.degrade("reading the project", error)
        await self._read_manifests()

    async def _read_manifests(self) -> None:
        if manifests := await self._look(lambda files: files.manifests.read()):
            self._host.tell(manifests)
        for problem in sorted(self._files.problems() - self._problems_shown) if self._files else ():
            self._problems_shown.add(problem)
            self._host.note(problem, warning=True)

    async def _look(self, look: Callable[["_Files"], T]) -> T | None:
        try:
            return await asyncio.wrap_future(self._worker.submit(look, self._files)) if self._files else None
        except Exception as error:
            self._host.degrade("reading the project", error)
            return None


class _Files:
    """Lives on the worker thread."""

    def __init__(self, root: Path, limits: Limits) -> None:
        from supervisor.workspace.manifests import ManifestReader
        from supervisor.workspace.rigour import LiveGateState
        from supervisor.workspace.tree import TreeWatcher

        self._root = root
        self.manifests = ManifestReader(root)
        self.gate_state = LiveGateState.for_project(root, limits)
        self._tree = TreeWatcher(root)
        self._tree.prime()
        self._unclaimed: dict[str, FileChange] = {}
        self._editors: dict[Path, str] = {}

    def problems(self) -> set[str]:
        return {*self.manifests.problems, *(self.gate_state.problems if self.gate_state else ())}

    def before_edit(self, request: CallRequest) -> None:
        self._tree.note([request.call.path])
        self._editors[self._root / request.call.path] = request.actor

    def scan(self, hints: Sequence[str] = ()) -> tuple[FileChange, ...]:
        for change in self._tree.changes(hints):
            earlier = self._unclaimed.get(change.path, change)
            self._unclaimed[change.path] = replace(change, previous_digest=earlier.previous_digest)
        return tuple(self._unclaimed.values())

    def take_changes(self, turn: Turn) -> tuple[FileChange, ...] | None:
        """A file that another actor is editing is left for that actor's turn."""
        seen = self.scan([step.call.path for step in turn.steps if step.call.kind in EDITS and step.call.path])
        self._editors = {path: actor for path, actor in self._editors.items() if actor != turn.actor}
        taken = [self._unclaimed.pop(change.path) for change in seen if self._root / change.path not in self._editors]
        changes = tuple(change for change in taken if change.digest != change.previous_digest)
        return changes if changes or self._tree.complete else None
