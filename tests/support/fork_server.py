"""Imports all of `supervise` once, and then forks a process that runs the command for each request.

Importing is most of what a short run costs, and the tests make about a thousand runs. Requests come as JSON on the
socket that is this program's standard input. `tests.support.starting` sends them.
"""

import atexit
import fcntl
import gc
import json
import os
import pkgutil
import socket
import sys
import termios
from importlib import import_module

import supervisor
from supervisor.cli.main import main
from supervisor.host.preloading import keep_sources

LONGEST_MESSAGE = 1 << 16
LATE_LIBRARIES = ("genai_prices.data",)
# The first two run as they are imported. The last brings a large library that few tests need.
LEFT_OUT = ("supervisor.__main__", "supervisor.demo.__main__", "supervisor.cli.mcp_server")


def import_everything():
    gc.disable()
    ours = [module.name for module in pkgutil.walk_packages(supervisor.__path__, "supervisor.")]
    for name in (*ours, *LATE_LIBRARIES):
        if name not in LEFT_OUT:
            import_module(name)
    keep_sources()
    gc.freeze()
    gc.enable()


def serve(connection):
    """Returns only in a forked process, with its request and its three streams."""
    while True:
        message, streams, _, _ = socket.recv_fds(connection, LONGEST_MESSAGE, 3)
        if not message:
            os._exit(0)
        request = json.loads(message)
        if "poll" in request:
            has_ended, status = os.waitpid(request["poll"], os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if has_ended else None
        elif not (answer := os.fork()):
            return request, streams
        for stream in streams:
            os.close(stream)
        connection.sendall(json.dumps(answer).encode())


def become(request, streams):
    """Gives this process all that it would have had from being started afresh."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if os.isatty(0):
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = request["argv"]
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors=sys.stdin.errors, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", errors=sys.stdout.errors, closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors=sys.stderr.errors, closefd=False)


def leave(statuses):
    """Ends a run that has a status before Python takes its modules apart, which costs more than most commands do."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(*statuses)


if __name__ == "__main__":
    statuses = []
    atexit.register(leave, statuses)  # The first to be registered is the last to run.
    import_everything()
    with socket.socket(fileno=os.dup(0)) as requests:
        asked = serve(requests)
    become(*asked)
    try:
        main(prog_name="supervise")
    except SystemExit as ending:
        if isinstance(ending.code, int):
            statuses.append(ending.code)
        raise
