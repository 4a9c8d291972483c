"""Finds every process of a program, stops them all, and later continues exactly those that it stopped."""

import contextlib
import os
import signal
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from supervisor.agents.processes import CLOCK_SLACK_SECONDS, SHELLS
from supervisor.agents.starter import SESSION_VARIABLE
from supervisor.files import replace_file

MOST_LISTINGS = 4

STILL = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
STOP_SECONDS = 0.25
"""A process that waits on a disk, or in vfork, stops only afterwards. It runs no code of its own until then."""
MOST_SWEEPS = 20


@dataclass(frozen=True, slots=True)
class Member:
    """One process of a program, as it was when the tree was listed."""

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

    def __init__(self, pid: int, session_id: str | None) -> None:
        """Raises psutil.Error if the program is gone. The id must be given: macOS hides a shell's environment."""
        self.root = psutil.Process(pid)
        self._session_id = session_id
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


class Freezer:
    """Holds a program by stopping its processes with SIGSTOP."""

    def __init__(self, tree: ProcessTree, record: Path) -> None:
        """`record` lists what is stopped, for the guardian."""
        self._tree = tree
        self._record = record
        self._stopped: list[Member] = []
        self.out_of_reach: list[psutil.Process] = []
        """Those of another user, as under sudo."""

    def freeze(self) -> None:
        """Sweeps until it finds nothing that runs, since a process may fork just before it stops."""
        for _ in range(MOST_SWEEPS):
            known = {*self.out_of_reach, *(member.process for member in self._stopped)}
            running = [each for each in self._tree.members() if each.process not in known and _runs(each.process)]
            if not running:
                return
            # A shell that saw its child stop would take the terminal back and go on to its next command.
            generations = list(_parents_first(running))
            self._stopped += [member for generation in generations for member in generation]
            self._write_record()
            for generation in generations:
                self._stop(generation)

    def thaw(self) -> None:
        """Children first, for the same reason."""
        stopped = self._stopped
        self._stopped = []
        self.out_of_reach = []
        _send(reversed(stopped), signal.SIGCONT)
        self._write_record()

    def thaw_to_end(self) -> None:
        """The program has its signal. The rest of its job is hung up before it runs again; what is detached lives."""
        root = self._tree.root
        # Under nohup the whole job ignores a hang-up.
        hang_up = signal.SIGTERM if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else signal.SIGHUP
        groups = {member.group for member in self._stopped if member.process == root}
        job = [member for member in self._stopped if member.group in groups and member.process != root]
        if is_interactive_shell(command_line(root)):  # It ignores SIGTERM, and gives each command a group of its own.
            groups |= {member.group for member in self._stopped if member.parent == root.pid}
            job = [member for member in self._stopped if member.group in groups]
        _send(job, hang_up)
        self.thaw()

    def _stop(self, members: list[Member]) -> None:
        for member in members:
            try:
                member.process.send_signal(signal.SIGSTOP)
            except psutil.AccessDenied:
                self.out_of_reach.append(member.process)
            except psutil.Error:
                continue
        stopping = [member.process for member in members if member.process not in self.out_of_reach]
        deadline = time.monotonic() + STOP_SECONDS
        while (stopping := list(filter(_runs, stopping))) and time.monotonic() < deadline:
            time.sleep(0.001)

    def _write_record(self) -> None:
        """A full disk must not lift a hold."""
        with contextlib.suppress(OSError):
            lines = (f"{each.pid} {each.process.create_time()}\n" for each in reversed(self._stopped))
            replace_file(self._record, "".join(lines))


def _parents_first(members: list[Member]) -> Iterator[list[Member]]:
    while members:
        pids = {member.pid for member in members}
        eldest = [member for member in members if member.parent not in pids] or members
        yield eldest
        taken = {member.pid for member in eldest}
        members = [member for member in members if member.pid not in taken]


def _runs(process: psutil.Process) -> bool:
    try:
        return process.status() not in STILL
    except psutil.Error:
        return False


def _send(members: Iterable[Member], number: signal.Signals) -> None:
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.process.send_signal(number)
