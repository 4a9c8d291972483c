"""The last release writes real state, and today's code opens it."""

import json
import subprocess

import pytest

from tests.support.dialogs import wait_for_report
from tests.support.tracked_project import contents
from tests.support.user import LOOP
from tests.support.web import KEY, WebServer

HELD = 75
HELD_FOR = "test_add failed 4 times"
FILES = {
    "calc.py": b"one\r\ncaf\xe9",
    "old.txt": b"old\n",
    "moved.txt": b"moved\n",
    "step.sh": b"echo two > calc.py; rm old.txt; mv moved.txt 'a b.txt'; echo new > new.txt\n",
}


def printed(result):
    """Gives the output of a command that must succeed."""
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_journal_is_listed_reported_and_replayed(release, user):
    assert release.headless(*LOOP).returncode == HELD
    [as_it_was], [listed] = release.sessions(), user.sessions()
    assert as_it_was.items() <= listed.items()
    assert (listed["state"], listed["turns"]) == ("ended", 4)

    report = printed(user.run("report", listed["id"]))
    for expected in (HELD_FOR, "Make the addition test pass", "AssertionError: -1 is not 5"):
        assert expected in report
    replay = user.run("replay", listed["id"])
    assert f"held: {HELD_FOR}" in printed(replay)
    assert replay.stderr == ""


def test_a_conversation_that_ended_held_comes_back_held(release, user):
    assert release.headless(*LOOP).returncode == HELD
    screen = user.open("claude-code", "--resume", "first")
    wait_for_report(screen)
    held = user.wait_until_held()
    assert (held["held_for"], held["turns"]) == (HELD_FOR, 4)
    printed(user.run("release", held["id"], "--keep-going"))
    screen.wait_for("stand-in ready")


@pytest.fixture
def original(release):
    """Lets the release watch an agent change the project, and gives the files as they were before."""
    for name, content in FILES.items():
        (release.project / name).write_bytes(content)
    original = contents(release.project)
    printed(release.headless("run sh step.sh"))
    assert contents(release.project) != original
    return original


def test_the_diff_of_its_snapshots_is_exact(release, user, original):
    [session] = release.sessions()
    here = {"cwd": user.project, "env": user.env, "check": True}
    patch = subprocess.run([user.program, "diff", session["id"]], stdout=subprocess.PIPE, **here).stdout
    subprocess.run(["git", "apply", "--reverse"], input=patch, **here)
    assert contents(user.project) == original


@pytest.mark.parametrize("rewound_by", ["release", "user"])
def test_its_snapshots_are_rewound_and_the_rewind_is_undone(request, release, user, original, rewound_by):
    [session] = release.sessions()
    changed = contents(user.project)
    printed(request.getfixturevalue(rewound_by).run("rewind", session["id"], "--yes"))
    assert contents(user.project) == original
    printed(user.run("rewind", session["id"], "--undo", "--yes"))
    assert contents(user.project) == changed


def test_a_rewind_spares_what_the_user_has_saved_since(release, user, original):
    [session] = release.sessions()
    (user.project / "calc.py").write_text("mine")
    mine = contents(user.project)["calc.py"]
    printed(user.run("rewind", session["id"], "--yes"))
    assert contents(user.project) == {**original, "calc.py": mine}


def test_a_never_hold_rule_applies_until_it_is_removed(release, user):
    screen = release.start(lines=[*LOOP, "exit"])
    printed(release.run("release", release.wait_until_held()["id"], "--never-hold"))
    assert screen.wait_exit() == 0
    [as_it_was], [rule] = (json.loads(printed(each.run("rules", "--json"))) for each in (release, user))
    assert as_it_was.items() <= rule.items()

    assert "done 4." in printed(user.headless(*LOOP))
    printed(user.run("rules", "--remove", rule["id"]))
    assert user.headless(*LOOP).returncode == HELD


@pytest.mark.parametrize("earlier", [1, 2])
def test_rounds_with_no_progress_are_counted_on(release, user, earlier):
    """Two rounds may run, whichever program launches them, and the third is refused."""
    task = ("--task", "nightly")
    for launcher in [release] * earlier + [user] * (2 - earlier):
        printed(launcher.headless("exit", options=task))
    refused = user.headless("exit", options=task)
    assert (refused.returncode, refused.stdout) == (HELD, "")
    assert "progress" in refused.stderr

    printed(user.run("release", *task))
    printed(user.headless("exit", options=task))


def test_rounds_that_ended_in_the_same_failure_are_counted_on(release, user):
    """Each round commits a change, so only its failure can stop the loop."""
    script = """
        git init -q; echo again >> notes; git add notes; git -c user.name=a -c user.email=a@example.com commit -qm wip
        echo 'FAILED test_calc.py::test_add - assert -1 == 5'; echo '1 failed in 0.1s'
    """
    launch = ("--task", "nightly", "run", "--", "sh", "-c", script)
    assert [each.run(*launch).returncode for each in (release, release, user, user)] == [0, 0, 0, HELD]
    assert "same failure (test_add)" in printed(user.run("report", "--task", "nightly"))


def test_rounds_are_summed_up_and_count_towards_a_ceiling(release, user):
    task = ("--task", "nightly")
    assert release.run(*task, "--max-time", "1s", "run", "--", "sleep", "50").returncode == HELD
    [session] = release.sessions()
    summary = printed(user.run("report", *task))
    assert session["id"] in summary
    assert "time ceiling reached" in summary

    assert user.run(*task, "--max-time", "1s", "run", "--", "touch", "ran").returncode == HELD
    assert not (user.project / "ran").exists()


def test_the_web_links_that_it_handed_out_keep_their_rights(release, user):
    page = release.open("web", "--port", "0")
    page.wait_for("Listening on")
    own_key, view_key = KEY.findall(page.text())
    page.close()
    for _ in ("the first start, which converts the store", "the next"):
        with WebServer(user.env) as server:
            assert [server.access_of(key) for key in (own_key, view_key, "wrong")] == ["control", "view", None]
