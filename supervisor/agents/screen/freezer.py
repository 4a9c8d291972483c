"""Stops a whole process tree, and later continues exactly what it stopped."""

import contextlib
import signal
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from supervisor.agents.screen.process_tree import Member, ProcessTree, command_line, is_interactive_shell

STILL = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
STOP_SECONDS = 0.25
"""A process that waits on a disk, or in vfork, stops only afterwards. It runs no code of its own until then."""
MOST_SWEEPS = 20


class Freezer:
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
        stopped, self._stopped, self.out_of_reach = self._stopped, [], []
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
            draft = self._record.with_suffix(".new")
            draft.write_text("".join(f"{each.pid} {each.process.create_time()}\n" for each in reversed(self._stopped)))
            draft.replace(self._record)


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
