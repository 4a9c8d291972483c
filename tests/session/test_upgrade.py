"""A session holds, shows the hold and releases it, whatever has become of the files that it was started from."""

import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

import supervisor
from tests.support.dialogs import choose, direct, wait_for_report
from tests.support.user import LOOP
from tests.support.waiting import wait_until

AFTER_THE_CHANGE = ["system touch ready; until [ -e go ]; do sleep 0.1; done", *LOOP]
PROGRAM = """#!{python}
import pathlib, sys
from supervisor.cli.main import main
from supervisor.host import preloading

async def preload_and_say_so(preload=preloading.preload, **options):
    await preload(**options)
    pathlib.Path("preloaded").touch()

preloading.preload = preload_and_say_so
main()
"""


class Install:
    """A virtual environment with a copy of our package, and a link to the libraries of the one that runs the tests."""

    def __init__(self, user):
        self.user, self.folder = user, user.home / "install"
        venv.create(self.folder, symlinks=True)
        self.packages = Path(sysconfig.get_path("purelib", vars={"base": self.folder}))
        for name in ("supervisor", "themes"):
            shutil.copytree(Path(supervisor.__file__).parents[1] / name, self.packages / name)
        (self.folder / "libraries").symlink_to(sysconfig.get_path("purelib"))
        (self.packages / "libraries.pth").write_text(str(self.folder / "libraries"))
        self.program = self.folder / "bin" / "supervise"
        self.program.write_text(PROGRAM.format(python=self.folder / "bin" / "python"))
        self.program.chmod(0o755)
        # The sandbox makes every hook a command.
        (user.home / ".claude").mkdir()
        (user.home / ".claude" / "settings.json").write_text('{"sandbox": {"enabled": true}}')

    def change_under_the_session(self, change):
        project = self.user.project
        wait_until(lambda: (project / "preloaded").exists() and (project / "ready").exists(), "the launch to end")
        change(self)
        (project / "go").touch()

    def upgrade(self):
        for module in self.packages.rglob("*.py"):
            module.write_text("raise RuntimeError('of another release')")

    def remove(self):
        shutil.rmtree(self.folder)


@pytest.mark.parametrize("change", [Install.upgrade, Install.remove])
def test_an_attended_session_shows_its_hold_and_takes_a_direction(user, change):
    install = Install(user)
    screen = user.open_program(install.program, "claude-code", "--lines", *AFTER_THE_CHANGE)
    install.change_under_the_session(change)
    wait_for_report(screen)
    direct(screen, "Look at the minus sign, 減")
    screen.wait_for("heard: Look at the minus sign")
    choose(screen, "t")
    screen.wait_for("high-contrast")
    assert not list(user.state.glob("logs/*"))


def test_a_headless_session_holds_and_is_released_from_another_install(user):
    install = Install(user)
    user.configure('[headless]\non_hold = "wait"')
    argv = [install.program, "claude-code", "-p", *AFTER_THE_CHANGE]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, env=user.env, cwd=user.project, text=True, **pipes) as run:
        try:
            install.change_under_the_session(Install.remove)
            session = user.wait_until_held()
            assert user.run("release", session["id"], "--direction", "Look at the minus sign").returncode == 0
            output, errors = run.communicate(timeout=60)
        finally:
            run.kill()
    assert (run.returncode, session["held_for"]) == (0, "test_add failed 4 times")
    assert "heard: Look at the minus sign" in output
    assert "STUCK REPORT" in errors
    assert not list(user.state.glob("logs/*"))


def test_a_removal_right_after_the_launch_lets_no_loop_through(user):
    install = Install(user)
    argv = [install.program, "claude-code", "-p", *AFTER_THE_CHANGE]
    with subprocess.Popen(argv, env=user.env, cwd=user.project, stdin=subprocess.DEVNULL) as run:
        try:
            wait_until((user.project / "ready").exists, "the agent to start")
            install.folder.rename(user.home / "removed")  # Deleting it would race with the writing of .pyc files.
            (user.project / "go").touch()
            assert run.wait(60) == 75
        finally:
            run.kill()
