"""Rewinds on a disk that ignores case. On Linux a FUSE folder stands in for one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tracked_project import TrackedProject, contents
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("with_and_without_notifications")

SERVER = Path(__file__).parents[1] / "support/case_insensitive.py"
# `mv` refuses to rename a file to itself, which is how it sees a new spelling here.
RENAME = "python3 -c \"import os; os.rename('{}', '{}')\""


@pytest.fixture
def disk(tmp_path):
    mount, backing = tmp_path / "disk", tmp_path / "backing"
    mount.mkdir()
    if (tmp_path / "DISK").exists():
        yield mount
        return
    backing.mkdir()
    server = subprocess.Popen([sys.executable, SERVER, backing, mount])
    try:
        wait_until(lambda: os.path.ismount(mount) or server.poll() is not None, lambda: "the folder to be mounted")
        if server.poll() is not None:
            pytest.skip("FUSE cannot mount a folder here")
        yield mount
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def project(disk):
    project = TrackedProject(disk / "project")
    for name in ("components/button.js", "components/debug.log", "readme.md"):
        project.write(name, f"{name}\n")
    yield project
    project.close()


@pytest.mark.parametrize(
    "commands",
    [
        [RENAME.format("components", "Components")],
        [RENAME.format("components", "Components") + "; echo more >> Components/button.js"],
        [RENAME.format("readme.md", "README.md")],
        [RENAME.format("readme.md", "README.md") + "; echo more >> README.md"],
        ["mv readme.md between; mv between README.md", "echo more >> README.md"],
        ["mv components between; mv between Components", "echo new > Components/new.js"],
        ["echo more >> README.MD"],
    ],
)
def test_a_new_spelling_goes_back_and_comes_again(project, commands):
    at_start = contents(project.root)
    project.start()
    for command in commands:
        project.run(command)
    changed = contents(project.root)
    assert all(file.can_rewind for file in project.rewind().files)
    assert contents(project.root) == at_start != changed
    project.history.undo()
    assert contents(project.root) == changed


def test_a_deleted_file_is_not_restored_over_the_users_file_of_another_spelling(project):
    project.start().run("rm readme.md")
    project.write("README.md", "the user's")
    assert [file.action for file in project.rewind().files] == ["leave"]
    assert project.read("README.md") == "the user's"
