"""`audit` as a real process with workers: its order, and each way that it can be cut short."""

import json
import os
import signal
import subprocess
import sys

import pexpect
import psutil
import pytest

from tests.transcripts import samples

pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core needs no workers")
STUCK = samples.json_lines(samples.claude_code())


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*files):
        command = [sys.executable, "-c", "from supervisor.cli.main import main; main()", "audit", "--json", *files]
        process = subprocess.Popen(
            command,
            cwd=tmp_path,
            env={"HOME": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    (tmp_path / "short").write_text(STUCK)
    (tmp_path / "long").write_text(samples.json_lines(samples.codex()) * 100)
    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def busy(start, tmp_path):
    """An audit that has printed its first line and has far more to do, with its workers."""
    for number in range(500):
        (tmp_path / f"long{number}").symlink_to("long")
    process = start("short", *(f"long{number}" for number in range(500)))
    assert json.loads(process.stdout.readline())["file"] == "short"
    children = psutil.Process(process.pid).children(recursive=True)
    return process, children


def errors_at_exit(process):
    """Standard error ends only once every worker has gone too."""
    errors = process.stderr.read()
    process.wait()
    assert "Traceback" not in errors
    return errors


def test_lines_come_in_the_order_of_the_files(start):
    lines = start("long", "short", "gone").communicate()[0].splitlines()
    assert [json.loads(line)["file"] for line in lines] == ["long", "short", "gone"]


def test_ctrl_c_ends_the_workers_too(busy):
    process, _ = busy
    os.killpg(process.pid, signal.SIGINT)
    assert "Aborted" in errors_at_exit(process)


def test_a_closed_pipe_ends_it_quietly(busy):
    process, _ = busy
    process.stdout.close()
    assert errors_at_exit(process) == ""


def test_a_killed_worker_is_reported(busy):
    process, workers = busy
    max(workers, key=lambda each: each.pid).kill()
    assert "incomplete" in errors_at_exit(process)
    assert process.returncode == 2


def test_workers_do_not_outlive_a_killed_audit(busy):
    process, _ = busy
    process.kill()
    errors_at_exit(process)
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("arguments", "has_bar"),
    [("", True), ("--json >out", True), ("--json", False), ("2>out", False), ("--json >out 2>&1", False)],
)
def test_the_bar_is_drawn_only_on_a_terminal_that_shows_no_json(tmp_path, arguments, has_bar):
    for name in ("a", "b"):
        (tmp_path / name).write_text(STUCK)
    out = tmp_path / "out"
    out.touch()
    script = f'"$0" -m supervisor audit a b {arguments}'
    environment = {"HOME": str(tmp_path), "TERM": "xterm"}
    with pexpect.spawn("/bin/sh", ["-c", script, sys.executable], cwd=tmp_path, env=environment, timeout=None) as shell:
        assert (b"Auditing" in shell.read()) == has_bar
    files = [json.loads(line)["file"] for line in out.read_text().splitlines()]
    assert files == (["a", "b"] if " >out" in arguments else [])
