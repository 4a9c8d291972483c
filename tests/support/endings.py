"""Every way to end a session, and what must be true afterwards."""

import contextlib
import os
import signal
import termios

import psutil

from supervisor.client.protocol import all_addresses
from tests.support.dialogs import ESC, MENU, STOP, STUCK, TAKES_KEYS
from tests.support.waiting import wait_until

ALTERNATE_SCREEN, MOUSE, BRACKETED_PASTE, CURSOR = 1049, 1003, 2004, 25
ENDINGS = ["quit", "SIGTERM", "SIGHUP", "SIGKILL", "host killed"]
SHELL_IS_BACK = "the shell is back"


def in_a_shell(*argv):
    """The terminal must outlive the supervisor, as it does for a user."""
    return ["/bin/sh", "-c", f'"$@"; echo "{SHELL_IS_BACK}: $?"; exec sleep 600', "sh", *argv]


def end(screen, how):
    """Ends the supervisor that runs `in_a_shell`, and waits until all that it started is gone."""
    [supervisor] = psutil.Process(screen.pid).children()
    started = [supervisor, *supervisor.children(recursive=True)]
    host = host_of(supervisor.pid)
    if how == "host killed":
        host.kill()
    elif how.startswith("SIG"):
        os.kill(supervisor.pid, signal.Signals[how])
    elif how == "hang up":
        screen.hang_up()
    else:
        _by_keys(screen, how)
    wait_until_gone(started)
    assert host.pid not in [address.pid for address in all_addresses()]


def host_of(client_pid):
    """The process that runs the session. The one that the shell started only lends it the terminal."""
    [host] = psutil.Process(client_pid).children()
    return host


def end_host(host):
    """Closing a terminal does not end a session that is detached, or persists."""
    with contextlib.suppress(psutil.NoSuchProcess):
        host.terminate()
    wait_until_gone([host])


def wait_until_gone(processes):
    wait_until(lambda: not _alive(processes), lambda: f"these to end: {[p.cmdline() for p in _alive(processes)]}")


def _by_keys(screen, how):
    if how == "quit" and STUCK in screen.text():
        screen.send(ESC)
        screen.wait_gone(TAKES_KEYS)
    screen.send(STOP if how == "stop" else MENU + "q")
    screen.wait_for("Stop the agent?")
    screen.send("y")


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _alive(processes):
    return [process for process in processes if process.is_running() and is_alive(process.pid)]


def assert_terminal_is_sane(screen):
    def modes():
        with screen.lock:
            return [screen.emulator.mode(mode) for mode in (ALTERNATE_SCREEN, MOUSE, BRACKETED_PASTE, CURSOR)]

    wait_until(lambda: modes() == [False, False, False, True], modes)
    cooked = termios.ECHO | termios.ICANON | termios.ISIG
    assert termios.tcgetattr(screen.child.child_fd)[3] & cooked == cooked
