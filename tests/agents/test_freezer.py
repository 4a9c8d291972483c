"""Real processes, stopped and continued."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from supervisor.agents.freezer import Freezer, ProcessTree
from tests.support.waiting import stays, wait_until

WRITER = """
import os, sys, time
name, how = sys.argv[1], sys.argv[2:]
if "orphan" in how and os.fork():
    sys.exit()
if "setsid" in how:
    os.setsid()
with open("pids", "a") as pids:
    print(os.getpid(), file=pids)
with open(name, "ab", 0) as file:
    while os.path.exists("alive"):
        file.write(b".")
        time.sleep(0.01)
"""
WRITE = f"{sys.executable} -S writer.py"


class Tree:
    def __init__(self, folder):
        self.folder = folder
        self.started = []
        (folder / "writer.py").write_text(WRITER)
        (folder / "alive").touch()

    def spawn(self, script, session_id, own_session=True):
        env = {"PATH": os.defpath, "SUPERVISE_SESSION": session_id}
        self.started.append(
            subprocess.Popen(["bash", "-c", script], cwd=self.folder, env=env, start_new_session=own_session)
        )
        return self.started[-1]

    def start(self, script, *files, own_session=True):
        self.root = self.spawn(script, str(self.folder), own_session)
        wait_until(lambda: all(map(self.size, files)))
        self.freezer = Freezer(ProcessTree(self.root.pid, str(self.folder)), self.folder / "stopped")
        return self.freezer

    def size(self, name):
        return (self.folder / name).stat().st_size if (self.folder / name).exists() else 0

    def is_still(self, *names, seconds=0.3):
        sizes = list(map(self.size, names))
        assert all(sizes), "A writer never ran."
        return stays(lambda: list(map(self.size, names)), sizes, seconds)

    def wait_for_growth(self, *names):
        before = {name: self.size(name) for name in names}
        wait_until(lambda: all(self.size(name) > size + 1 for name, size in before.items()), f"{names} to grow")

    def pids(self):
        return [int(pid) for pid in (self.folder / "pids").read_text().split()]


@pytest.fixture
def tree(tmp_path):
    yield (tree := Tree(tmp_path))
    (tmp_path / "alive").unlink()
    tree.freezer.thaw()
    for process in tree.started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("own_session", [True, False], ids=["in a terminal of its own", "headless"])
def test_detached_children_stop_and_go_on(tree, own_session):
    script = f"{WRITE} a orphan setsid; env -i {WRITE} b setsid & {WRITE} c; :"
    freezer = tree.start(script, *"abc", own_session=own_session)
    freezer.freeze()
    assert tree.is_still(*"abc")
    freezer.thaw()
    tree.wait_for_growth(*"abc")


def test_an_orphan_with_no_environment_is_known_by_its_session(tree):
    tree.start(f"env -i {WRITE} a orphan; {WRITE} b", *"ab").freeze()
    assert tree.is_still("a")


def test_another_sessions_process_is_left_running(tree):
    freezer = tree.start(f"{WRITE} ours", "ours", own_session=False)
    tree.spawn(f"{WRITE} theirs", "another", own_session=False)
    tree.wait_for_growth("theirs")
    freezer.freeze()
    tree.wait_for_growth("theirs")
    assert tree.is_still("ours")


def test_a_stranger_is_left_running_even_beside_a_process_with_our_id(tree):
    freezer = tree.start(f"{WRITE} ours", "ours")
    tree.spawn(f"SUPERVISE_SESSION={tree.folder} {WRITE} marked & {WRITE} theirs; :", "another")
    tree.wait_for_growth("theirs", "marked")
    freezer.freeze()
    tree.wait_for_growth("theirs")
    assert tree.is_still("marked")


def test_nothing_slips_through_while_it_forks(tree):
    child = "(for _ in 1 2 3 4 5; do echo >> a; sleep 0.01; done &)"
    freezer = tree.start(f"while [ -e alive ]; do {child}; sleep 0.005; done", "a")
    for _ in range(8):
        freezer.freeze()
        assert tree.is_still("a", seconds=0.1)
        freezer.thaw()
        tree.wait_for_growth("a")


def test_what_was_stopped_before_the_hold_stays_stopped(tree):
    freezer = tree.start(f"{WRITE} a & while [ -e alive ]; do echo >> b; sleep 0.01; done", *"ab")
    suspended = psutil.Process(tree.pids()[0])
    suspended.suspend()
    wait_until(lambda: suspended.status() == psutil.STATUS_STOPPED)
    freezer.freeze()
    freezer.thaw()
    tree.wait_for_growth("b")
    assert tree.is_still("a")
    suspended.kill()


def test_each_process_is_on_record_before_it_is_stopped(tree, monkeypatch):
    freezer, on_record, send = tree.start(f"{WRITE} a; :", "a"), [], psutil.Process.send_signal

    def noting(process, number):
        on_record.append(str(process.pid) in (tree.folder / "stopped").read_text().split())
        send(process, number)

    monkeypatch.setattr(psutil.Process, "send_signal", noting)
    freezer.freeze()
    assert on_record == [True, True]
    freezer.thaw()
    assert (tree.folder / "stopped").read_text() == ""


def test_a_process_that_may_not_be_signalled_is_reported(tree, monkeypatch):
    freezer, send = tree.start(f"{WRITE} a; :", "a"), psutil.Process.send_signal

    def refusing(process, number):
        if process.pid in tree.pids():
            raise psutil.AccessDenied(process.pid)
        send(process, number)

    monkeypatch.setattr(psutil.Process, "send_signal", refusing)
    freezer.freeze()
    assert [process.pid for process in freezer.out_of_reach] == tree.pids()


def test_ending_takes_the_foreground_child_along_and_spares_the_detached(tree):
    script = f"{WRITE} daemon orphan setsid; nohup {WRITE} kept >/dev/null 2>&1 & {WRITE} child; touch next-turn"
    freezer = tree.start(script, "daemon", "kept", "child")
    freezer.freeze()
    tree.root.send_signal(signal.SIGTERM)
    freezer.thaw_to_end()
    assert tree.root.wait(30) == -signal.SIGTERM
    tree.wait_for_growth("daemon", "kept")
    assert tree.is_still("child")
    assert not (tree.folder / "next-turn").exists()
