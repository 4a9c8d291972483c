"""Log viewers and test watchers, known by their processes."""

import subprocess

import psutil
import pytest

from supervisor.agents.screen.follower import is_viewer_or_watcher
from tests.support.waiting import wait_until


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("jest --watchAll", True),
        ("npm run test:watch", True),
        ("cargo watch -x test", True),
        ("timeout -k 5 600 watch pytest", True),
        ("timeout 1h uv run --with pytest-watcher ptw", True),
        ("uv run --with rich my-agent --task fix the watch command", False),
        ("docker compose logs -f web", True),
        ("journalctl -fu api", True),
        ("cat ci.log", True),
        ("my-agent --task fix the watch command", False),
        ("make -f build.mk test", False),
        ("bash loop.sh", False),
        ("bash -c ./fix.sh fix watch", False),
    ],
)
def test_by_its_command(command, expected, monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        monkeypatch.setattr(psutil.Process, "cmdline", lambda _: command.split())
        assert is_viewer_or_watcher(psutil.Process(process.pid)) is expected


def test_a_script_that_works_beside_a_log_viewer_is_judged(tmp_path):
    (tmp_path / "log").touch()
    with subprocess.Popen(["sh", "-c", "tail -f log & cat; kill $!"], stdin=subprocess.PIPE, cwd=tmp_path) as script:
        root = psutil.Process(script.pid)
        wait_until(lambda: {child.name() for child in root.children()} == {"tail", "cat"})
        assert not is_viewer_or_watcher(root)
