"""The agent's process in a pseudo-terminal of its own. Imports stay light: this runs before the UI is loaded."""

from __future__ import annotations

import contextlib
import errno
import os
import shlex
import shutil
import signal
import socket
import sys
import termios
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pexpect

from supervisor.terminal.outer import OuterTerminal, TtySettings

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Child:
    """`pid` is the agent's, and also its process group. `reports` carries the lines of `job_leader`.

    The agent inherits the signals that we were started with ignored, as under nohup, just as it would without us.
    """

    def __init__(self, leader: _Leader, pid: int, reports: int) -> None:
        self._leader = leader
        self.pid = pid
        self.reports = reports
        self.fd: int = leader.child_fd
        for fd in (self.fd, reports):
            os.set_blocking(fd, False)
            os.set_inheritable(fd, False)

    @classmethod
    def spawn(
        cls, argv: Sequence[str], env: Mapping[str, str], cwd: str | os.PathLike[str], size: tuple[int, int]
    ) -> Child:
        """Raises OSError if the program is missing or cannot be run."""
        program = _find_program(argv[0], env, Path(cwd))
        outer = OuterTerminal.current
        reports, report_end = (end.detach() for end in socket.socketpair())
        try:
            leader = _Leader([program, *argv[1:]], env, cwd, size, outer.settings if outer else None, report_end)
        except OSError as error:
            os.close(reports)
            code = error.errno or errno.EIO  # pexpect's own error has the number, but not the words.
            raise OSError(code, os.strerror(code), argv[0]) from error
        finally:
            os.close(report_end)
        return cls(leader, int.from_bytes(os.read(reports, 4)), reports)

    def resize(self, columns: int, rows: int) -> None:
        with contextlib.suppress(OSError):
            self._leader.setwinsize(rows, columns)

    def send_signal(self, number: int) -> None:
        """Signals the agent's process group, as a shell signals a job."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def close(self) -> None:
        """Closes the pseudo-terminal, which hangs up an agent that is still there."""
        if self.fd < 0:
            return
        self.fd = -1
        os.close(self.reports)
        with contextlib.suppress(pexpect.ExceptionPexpect, OSError):
            self._leader.close(force=True)


class _Leader(pexpect.spawn):  # type: ignore[type-arg]
    """The session leader that pexpect forks. It forks once more, and that process becomes the agent."""

    def __init__(
        self,
        argv: list[str],
        env: Mapping[str, str],
        cwd: str | os.PathLike[str],
        size: tuple[int, int],
        settings: TtySettings | None,
        reports: int,
    ) -> None:
        self._settings, self._reports = settings, reports
        # With no arguments, pexpect would split the program's path at its spaces.
        program = argv[0] if argv[1:] else shlex.quote(argv[0])
        super().__init__(
            program, argv[1:], env=dict(env), cwd=os.fspath(cwd), dimensions=size[::-1], preexec_fn=self._fork_agent
        )
        self.ptyproc.delayafterclose = 0.01  # type: ignore[attr-defined]

    def _spawnpty(self, args: list[str], **options: Any) -> Any:
        return super()._spawnpty(args, pass_fds=(self._reports,), **options)  # type: ignore[misc]

    def _fork_agent(self) -> None:
        if self._settings is not None:
            termios.tcsetattr(0, termios.TCSANOW, self._settings)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGTTOU, signal.SIGINT, signal.SIGQUIT})
        if agent := os.fork():
            self._become_leader(agent)
        os.close(self._reports)
        os.setpgid(0, 0)
        os.tcsetpgrp(0, os.getpid())
        for number in _IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _become_leader(self, agent: int) -> None:
        os.write(self._reports, agent.to_bytes(4))
        os.set_inheritable(self._reports, True)
        script = str(Path(__file__).with_name("job_leader.py"))
        os.execv(sys.executable, [sys.executable, "-IS", script, str(agent), str(self._reports)])


def _find_program(name: str, env: Mapping[str, str], cwd: Path) -> str:
    wanted = str(cwd / name) if os.sep in name else name
    if found := shutil.which(wanted, path=env.get("PATH", os.defpath)):
        return str(Path(found).absolute())
    code = errno.EACCES if os.sep in name and Path(wanted).exists() else errno.ENOENT
    raise OSError(code, os.strerror(code), name)
