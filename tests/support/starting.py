"""How a test starts a program. Under `pytest --warm`, `supervise` is forked from a process that has imported it.

A forked run is a real process, with its own arguments, environment, folder and terminal. It cannot show what a launch
imports, nor what another process reads of its environment. So it is started afresh when a test gives it an unusual
variable or option, starts it from a shell, or is marked `cold`.
"""

import json
import os
import socket
import subprocess
import sys
import termios
import threading
from pathlib import Path

import pexpect
from ptyprocess import PtyProcess

from tests.support.waiting import wait_until

# `make test-package` points this at an installed copy.
SUPERVISE = os.environ.get("PROGRAM_UNDER_TEST") or str(Path(sys.executable).with_name("supervise"))
LOCALE = "C.UTF-8"
USUAL_VARIABLES = {"HOME", "TMPDIR", "PATH", "TERM", "COLORTERM", "LANG", "XDG_STATE_HOME", "XDG_CONFIG_HOME"}
STAND_IN_VARIABLES = {"OUT", "PS1"}
USUAL_OPTIONS = {"env", "cwd", "stdin", "stdout", "stderr", "text"}
LONGEST_ARGUMENTS = 1500
"""A request has to arrive in one piece."""

fork_server = None
"""The one that the running test may use."""


class ForkServer:
    """The test's end of `fork_server.py`."""

    def __init__(self, home):
        self._connection, theirs = socket.socketpair()
        self._asking = threading.Lock()
        argv = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
        with theirs:
            self.process = subprocess.Popen(argv, stdin=theirs, env={"HOME": str(home), "LANG": LOCALE}, cwd=home)

    def start(self, argv, env, cwd, streams):
        """Gives the ID of the new process."""
        request = {"argv": list(map(os.fsdecode, argv)), "env": env, "cwd": os.fspath(cwd or Path.cwd())}
        return self._ask(request, streams)

    def poll(self, pid):
        """Gives the exit status or minus the signal, once, and None until then."""
        return self._ask({"poll": pid})

    def close(self):
        self._connection.close()
        self.process.wait()

    def _ask(self, request, streams=()):
        with self._asking:
            socket.send_fds(self._connection, [json.dumps(request, default=os.fspath).encode()], streams)
            return json.loads(self._connection.recv(64))


class _ForkedProcess(subprocess.Popen):
    """Keeps Popen's pipes and timeouts. The server is the parent, so it does the starting and the waiting."""

    def _execute_child(self, argv, _executable, _preexec, _close, _keep, cwd, env, _info, _flags, _shell, *rest):
        pipe_ends = stdin, _, _, stdout, _, stderr = rest[:6]
        streams = [number if stream == -1 else stream for number, stream in enumerate((stdin, stdout, stderr))]
        self._server = fork_server
        self.pid = self._server.start(argv, env, cwd, streams)
        self._close_pipe_fds(*pipe_ends)

    def poll(self):
        if self.returncode is None:
            self.returncode = self._server.poll(self.pid)
        return self.returncode

    def wait(self, timeout=None):
        wait_until(lambda: self.poll() is not None, f"{self.args} to end", timeout or 120)
        return self.returncode


class _ForkedPty(PtyProcess):
    def __init__(self, argv, env, cwd, dimensions):
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, dimensions)
        self._server = fork_server
        super().__init__(self._server.start(argv, env, cwd, [theirs] * 3), ours)
        os.close(theirs)

    def isalive(self):
        if not self.terminated and (code := self._server.poll(self.pid)) is not None:
            self.terminated = True
            self.exitstatus, self.signalstatus = (code, None) if code >= 0 else (None, -code)
        return not self.terminated


class _ForkedSpawn(pexpect.spawn):
    def _spawnpty(self, args, *, env, cwd, dimensions, **_):
        return _ForkedPty(args, env, cwd, dimensions)


def _can_be_forked(argv, options):
    env = options.get("env") or {}
    return (
        fork_server is not None
        and argv[0] == SUPERVISE
        and len(repr(argv)) <= LONGEST_ARGUMENTS
        and options.keys() <= USUAL_OPTIONS
        and env.keys() <= USUAL_VARIABLES | STAND_IN_VARIABLES
        and env.get("LANG") == LOCALE
    )


def in_terminal(argv, dimensions, **options):
    """Acts as `pexpect.spawn` does."""
    spawn = _ForkedSpawn if _can_be_forked(argv, options) else pexpect.spawn
    return spawn(argv[0], argv[1:], dimensions=dimensions, **options)


def popen(argv, **options):
    """Acts as `subprocess.Popen` does."""
    return (_ForkedProcess if _can_be_forked(argv, options) else subprocess.Popen)(argv, **options)


def run(argv, *, input=None, text=True, **options):
    """Acts as `subprocess.run` does when it captures the output."""
    stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
    with popen(argv, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=text, **options) as process:
        try:
            printed = process.communicate(input, timeout=120)
        finally:
            process.kill()
    return subprocess.CompletedProcess(argv, process.returncode, *printed)
