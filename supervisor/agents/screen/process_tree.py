"""Which processes belong to a program, however they have detached themselves."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from supervisor.agents.base import SESSION_VARIABLE
from supervisor.agents.processes import SHELLS

CLOCK_SLACK_SECONDS = 1.0
MOST_LISTINGS = 4


@dataclass(frozen=True, slots=True)
class Member:
    process: psutil.Process
    parent: int
    group: int
    session: int
    marked: bool
    """It inherited the id of our session."""

    @property
    def pid(self) -> int:
        return self.process.pid


class ProcessTree:
    """A program, and whatever descends from it, shares a terminal session with it or has inherited our id."""

    def __init__(self, pid: int, session_id: str | None = None) -> None:
        """Raises psutil.Error if the program is gone. Without an id, the one in its environment is taken."""
        self.root = psutil.Process(pid)
        self._session_id = session_id or _session_id_of(self.root)
        self._spared = {os.getpid(), self.root.ppid()}

    def members(self) -> list[Member]:
        candidates = list(self._younger_processes())
        found = {each.pid: each for each in candidates if each.marked or each.process == self.root}
        while joining := self._related(candidates, found):
            found |= joining
        return list(found.values())

    def _related(self, candidates: list[Member], found: dict[int, Member]) -> dict[int, Member]:
        sessions = {member.session for member in found.values() if self._owns_its_session(member, found)}
        others = (each for each in candidates if each.pid not in found)
        return {each.pid: each for each in others if each.parent in found or each.session in sessions}

    def _owns_its_session(self, member: Member, found: dict[int, Member]) -> bool:
        """Not if a stranger leads it, as the user's shell does for a headless program."""
        if member.session == os.getsid(0):
            return False
        return member.pid == self.root.pid or member.session in found or not psutil.pid_exists(member.session)

    def _younger_processes(self) -> Iterator[Member]:
        born = self.root.create_time() - CLOCK_SLACK_SECONDS
        for pid in _every_pid():
            with contextlib.suppress(psutil.Error, OSError):
                if pid not in self._spared and (process := psutil.Process(pid)).create_time() >= born:
                    marked = bool(self._session_id) and _session_id_of(process) == self._session_id
                    yield Member(process, process.ppid(), os.getpgid(pid), os.getsid(pid), marked)


def command_line(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except (psutil.Error, OSError):
        return []


def is_shell(argv: Sequence[str]) -> bool:
    return bool(argv) and Path(argv[0]).name.removeprefix("-") in SHELLS


def is_interactive_shell(argv: Sequence[str]) -> bool:
    return is_shell(argv) and all(word.startswith("-") for word in argv[1:])


def _every_pid() -> Iterator[int]:
    """Looks again afterwards, for the child of a process that forked and exited while the list was being read."""
    seen: set[int] = set()
    for _ in range(MOST_LISTINGS):
        if not (new := set(psutil.pids()) - seen):
            return
        seen |= new
        yield from sorted(new)


def _session_id_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(SESSION_VARIABLE)
    except (psutil.Error, OSError):
        return None
