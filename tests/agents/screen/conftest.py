import subprocess

import pytest

from tests.support.outer_terminal import SUPERVISE, OuterTerminal, scratch_environment


class Desk:
    """A project folder with a scratch home. Files that scripts count in are kept outside the project."""

    def __init__(self, folder):
        self.project, self.outside = folder / "project", folder / "outside"
        self.project.mkdir()
        self.outside.mkdir()
        self.env = scratch_environment(folder / "home", OUT=str(self.outside), PS1="ready$ ")
        self.screens = []
        (self.outside / "alive").touch()

    def script(self, text, name="loop.sh"):
        (self.project / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.project / name).chmod(0o755)
        return f"./{name}"

    def open(self, *argv):
        self.screens.append(OuterTerminal(argv, env=self.env, cwd=self.project))
        return self.screens[-1]

    def run(self, *argv):
        return self.open(SUPERVISE, "run", "--", *argv)

    def run_headless(self, *argv):
        command = [SUPERVISE, "run", "--", *argv]
        return subprocess.run(
            command, env=self.env, cwd=self.project, input="", capture_output=True, text=True, timeout=120
        )

    def read(self, name):
        return (self.outside / name).read_text() if (self.outside / name).exists() else ""


@pytest.fixture
def desk(tmp_path):
    yield (desk := Desk(tmp_path))
    (desk.outside / "alive").unlink()
    for screen in desk.screens:
        screen.close()
