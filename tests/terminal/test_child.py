import asyncio
import os
import select
import signal
import subprocess
import sys

import psutil
import pytest

from supervisor.terminal.child import Child
from supervisor.terminal.terminal import Terminal

ENV = {"PATH": os.defpath}


@pytest.fixture
async def run(tmp_path):
    started = []

    def run(*argv, env=ENV):
        started.append(terminal := Terminal((200, 10), Child.spawn(argv, env, tmp_path, (200, 10))))
        terminal.start()
        return terminal

    yield run
    for terminal in started:
        terminal.child.send_signal(signal.SIGKILL)
        await terminal.wait()


async def shows(terminal, text):
    async with asyncio.timeout(30):
        while text not in "\n".join(terminal.lines()):
            await asyncio.sleep(0.01)


async def test_arguments_folder_size_and_status_pass_through(run, tmp_path):
    terminal = run("sh", "-c", 'echo "$1|$$"; pwd -P; stty size; exit 7', "sh", "a 'b' é")
    assert await terminal.wait() == 7
    assert terminal.lines()[:3] == [f"a 'b' é|{terminal.child.pid}", str(tmp_path.resolve()), "10 200"]


async def test_the_environment_is_exactly_the_given_one(run):
    terminal = run("env", env={**ENV, "ONLY": "this"})
    await terminal.wait()
    assert terminal.last_words().split() == [f"PATH={os.defpath}", "ONLY=this"]


@pytest.mark.parametrize("number", [signal.SIGPIPE, signal.SIGHUP, signal.SIGKILL])
async def test_signals_have_their_usual_effect(run, number):
    assert await run("sh", "-c", f"kill -{int(number)} $$; exit 0").wait() == 128 + number


async def test_a_grandchild_that_keeps_the_terminal_does_not_delay_the_end(run):
    terminal = run("sh", "-c", "sleep 600 & seq 20000; echo $!")
    assert await terminal.wait() == 0
    *_, last_number, pid = terminal.last_words().split()
    assert last_number == "20000"
    assert psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE


def test_a_program_that_cannot_run_is_an_os_error(tmp_path):
    (tmp_path / "plain").write_text("text")
    (tmp_path / "broken").write_text("#!/no/such/interpreter\n")
    (tmp_path / "broken").chmod(0o755)
    for name, reason in (("no-such-program", "No such"), ("./plain", "denied"), ("./broken", "No such")):
        with pytest.raises(OSError) as raised:
            Child.spawn([name], ENV, tmp_path, (80, 24))
        assert reason in raised.value.strerror


async def test_the_users_keys_wait_behind_a_direction_and_stop_when_frozen(run):
    terminal = run("cat")
    with terminal.pause_input():
        terminal.user_input.send_keys([b"user"])
        terminal.write(b"direction ")
    terminal.frozen = True
    assert not terminal.user_input.send_keys([b" refused"])
    terminal.write(b" ours")
    await shows(terminal, "direction user ours")


async def test_queries_are_answered_while_frozen_but_kitty_keys_are_not_claimed(run):
    terminal = run("sh", "-c", r"stty raw -echo; printf '\033[?u\033[18t'; head -c 11 | tr '\033' E")
    terminal.frozen = True
    await terminal.wait()
    assert terminal.lines()[0] == "E[8;10;200t"


async def test_a_stop_by_a_hold_is_not_taken_for_ctrl_z(run):
    terminal, suspended = run("sh", "-c", "echo up; read _; kill -TSTP $$"), asyncio.Queue()
    terminal.on_suspend(lambda: suspended.put_nowait(terminal.lines()[1]))
    await shows(terminal, "up")
    terminal.child.send_signal(signal.SIGSTOP)
    await asyncio.sleep(0.1)
    terminal.write(b"typed\n")
    terminal.resume()
    assert await suspended.get() == "typed"


def test_the_launch_path_imports_nothing_heavy():
    code = "import sys, supervisor.terminal.child; print({'textual', '_cffi_backend', 'asyncio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_a_signal_that_we_were_told_to_ignore_is_ignored_by_the_agent_too(run):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        terminal = run("sh", "-c", "kill -HUP $$; exit 3")
    finally:
        signal.signal(signal.SIGHUP, before)
    assert await terminal.wait() == 3


async def test_the_terminal_stays_open_until_the_message_of_an_agent_that_failed_at_once_is_read(tmp_path):
    """macOS would discard the message. Linux keeps it, but shows the closing as a hang-up."""
    child = Child.spawn(["sh", "-c", "echo no such flag; exit 2"], ENV, tmp_path, (80, 24))
    assert select.select([child.reports], [], [], 30)[0]
    hang_up = select.poll()
    hang_up.register(child.fd, select.POLLHUP)
    assert not hang_up.poll(300)
    terminal = Terminal((80, 24), child)
    assert await terminal.wait() == 2
    assert terminal.last_words().strip() == "no such flag"
