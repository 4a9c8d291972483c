"""Keeps `.rigour/state.json` in step with a live session."""

from collections.abc import Iterable
from pathlib import Path

from supervisor.core.limits import Limits
from supervisor.core.retry.verdicts import CategoryCleared, CategoryFailed
from supervisor.core.verdicts import Verdict
from supervisor.workspace.rigour.gate import Gate, rigour_project
from supervisor.workspace.rigour.store import StateError

MAX_PROBLEMS = 20


class LiveGateState:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.problems: tuple[str, ...] = ()
        """What has gone wrong so far, each thing once."""

    @classmethod
    def for_project(cls, root: Path, limits: Limits) -> "LiveGateState | None":
        """None unless the project already uses Rigour: a session leaves no files of its own in a project."""
        in_use = limits.retry_gate.enabled and rigour_project(root)
        return cls(Gate(root, limits.retry_gate)) if in_use else None

    def record(self, verdicts: Iterable[Verdict]) -> None:
        """Blocks on the disk, but only for the gate's own verdicts. Never raises."""
        failed = []
        try:
            for verdict in verdicts:
                if isinstance(verdict, CategoryFailed):
                    self._gate.record(verdict.error.strip() or "(no output)", verdict.category)
                elif isinstance(verdict, CategoryCleared):
                    self._gate.clear(verdict.category)
        except StateError as error:
            failed.append(str(error))
        self.problems = tuple(dict.fromkeys([*self.problems, *self._gate.take_problems(), *failed]))[-MAX_PROBLEMS:]
