"""A rewind of the real Claude Code's loop leaves the user's work and git's alone, and reaches what was destroyed."""

import json
import shlex

import pytest

from tests.real_agents.claude.model import FINISHED, bash
from tests.support.dialogs import header, wait_for_report
from tests.support.outer_terminal import SUPERVISE, SUPERVISE_WITHOUT_INOTIFY
from tests.support.tracked_project import git, make_repository
from tests.support.waiting import wait_until


@pytest.fixture(params=["notified", "scanned"])
def start(request, bench):
    bench.write({"mine.py": "one\n", "vendor/lib.py": "old_name\n", ".gitignore": ".env\n", "server/.env": "KEY=1\n"})
    bench.write({"server/main.py": "old_name\n"})
    make_repository(bench.project)
    program = [SUPERVISE] if request.param == "notified" else SUPERVISE_WITHOUT_INOTIFY

    def start(*commands, loops=True):
        bench.model.scripts["main"] = [*([bash(command)] for command in commands), *bench.loop(6 if loops else 0)]
        screen = bench.open(*program, "claude-code", *bench.args)
        screen.wait_for("❯")
        bench.submit(screen, "Make the failing addition test pass")
        return screen

    return start


def rewind(bench, *options):
    return bench.supervise("rewind", json.loads(bench.supervise("ls", "--json").stdout)[0]["id"], "--yes", *options)


def test_the_users_save_during_a_test_run_stays_and_the_rest_goes_back_whole(bench, start):
    slow_tests = (
        'python -B -c \'import os, time\nos.mkdir("../running")\nwhile os.path.isdir("../running"): time.sleep(0.05)\''
    )
    codemod = "git ls-files | xargs sed -i s/old_name/new_name/"
    screen = start(slow_tests, codemod, "mv server backend", "echo junk > junk.txt; git add junk.txt backend server")
    running = bench.project.parent / "running"
    wait_until(running.exists, screen.text)
    bench.write({"mine.py": "saved\n", "notes.md": "created\n"})
    running.rmdir()
    wait_for_report(screen)
    done = rewind(bench)
    assert (done.returncode, "Unsure       mine.py" in done.stdout) == (0, True), done.stdout + done.stderr
    assert git(bench.project, "status", "--short", "--ignored").splitlines() == [
        " M mine.py",
        "?? notes.md",
        "!! server/.env",
    ], done.stdout


def test_a_rewind_is_refused_in_a_conflicted_merge(bench, start):
    for branch in (["-b", "theirs"], ["main"]):
        git(bench.project, "checkout", *branch)
        bench.write({"mine.py": f"{branch[-1]}\n"})
        git(bench.project, "commit", "-am", "Change")
    wait_for_report(start("git merge theirs"))
    done = rewind(bench)
    assert (done.returncode, "git merge --abort" in done.stderr) == (2, True)
    assert "<<<<<<<" in (bench.project / "mine.py").read_text()


def test_work_that_a_reset_destroyed_comes_back_after_a_message(bench, start):
    bench.write({"mine.py": "uncommitted\n", "notes.md": "untracked\n"})
    screen = start("git reset --hard && git clean -fd", loops=False)
    screen.wait_for(FINISHED)
    bench.model.scripts["main"] = bench.loop(6)
    bench.submit(screen, "Where did my notes go?")
    wait_for_report(screen)
    assert rewind(bench, "--since", "start", "--only", "mine.py", "--only", "notes.md").returncode == 0
    assert [(bench.project / name).read_text() for name in ("mine.py", "notes.md")] == ["uncommitted\n", "untracked\n"]
    assert "attempt 0" not in (bench.project / "calc.py").read_text()


def test_a_reset_over_the_users_work_raises_a_flag_whose_command_brings_it_back(bench, start):
    alerts = bench.home / "alerts"
    bench.write({".config/supervise/config.toml": f"alerts.command = 'tee -a {alerts}'"}, bench.home)
    bench.write({"mine.py": "uncommitted\n"})
    screen = start("git reset --hard", loops=False)
    screen.wait_for(FINISHED)
    wait_until(lambda: alerts.exists() and "uncommitted work in mine.py is gone" in alerts.read_text(), screen.text)
    (flag,) = json.loads(bench.supervise("ls", "--json").stdout)[0]["flags"]
    assert (flag["rule"], (bench.project / "mine.py").read_text()) == ("lost-work", "one\n")
    wait_until(lambda: "waiting" in header(screen), screen.text)
    assert bench.supervise(*shlex.split(flag["summary"].split("`")[1])[1:], "--yes").returncode == 0
    assert (bench.project / "mine.py").read_text() == "uncommitted\n"
    assert json.loads(bench.supervise("ls", "--json").stdout)[0]["flags"] == []
