"""`supervise diff` and `supervise rewind`, as a user runs them."""

import re
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.tracked_project import contents
from tests.support.waiting import wait_until

FILES = {
    "calc.py": b"one\r\ncaf\xe9",
    "old.txt": b"old\n",
    "moved.txt": b"moved\n",
    "logo.bin": b"\0\1",
    "step.sh": b"printf 'two\\033]0;title\\007' > calc.py; rm old.txt; mv moved.txt 'a b.txt'; echo >> logo.bin\n",
}
THRASH = "run sh step.sh"


@pytest.fixture
def before(user):
    for name, content in FILES.items():
        (user.project / name).write_bytes(content)
    return contents(user.project)


def ended(user, *lines):
    assert user.headless(*lines).returncode == 0
    return user.journal().parent.name


@pytest.mark.parametrize("undo", ["git apply -R", "patch -R -p1"])
def test_a_piped_diff_takes_the_changes_back_exactly(user, undo):
    if not shutil.which(undo.split()[0]):
        pytest.skip(f"{undo} is not installed")
    subprocess.run(["git", "init", "-q"], cwd=user.project, env=user.env, check=True)
    root, user.project = user.project, user.project / "inner"
    user.project.mkdir()
    for name, content in FILES.items():
        (user.project / name).write_bytes(content.replace(b"\0", b"") if "patch" in undo else content)
    before = contents(user.project)
    ended(user, THRASH)
    assert contents(user.project) != before
    subprocess.run(f"{user.program} diff | {undo}", shell=True, cwd=root, env=user.env, check=True)
    assert contents(user.project) == before


def test_on_a_terminal_the_diff_is_harmless_and_a_rewind_asks_first(user, before):
    session = ended(user, THRASH)
    user.open("diff").wait_for("+two\ufffd]0;title\ufffd")
    for answer, status in (("n", 1), ("y", 0)):
        assert contents(user.project) != before
        screen = user.open("rewind", session[:4])
        screen.wait_for("Rewind 5 files? [y/N]")
        screen.send(f"{answer}\r")
        assert screen.wait_exit() == status
    assert contents(user.project) == before


def test_an_ended_session_is_rewound_and_its_agent_is_told_on_resuming(user, before):
    session = ended(user, THRASH, "run echo x > run.log")
    (user.project / "calc.py").write_text("mine")
    thrashed = contents(user.project)
    listed = user.run("rewind", session)
    assert (listed.returncode, contents(user.project)) == (2, thrashed)
    for expected in ("Restore      old.txt", "Remove       a b.txt", "Leave alone  calc.py (someone", "Commits stay"):
        assert expected in listed.stdout
    assert "Rewound 4 files." in user.run("rewind", session, "--yes").stdout
    assert contents(user.project) == {**before, "calc.py": thrashed["calc.py"], "run.log": thrashed["run.log"]}
    assert "Restored: logo.bin, moved.txt and old.txt" in user.headless("pass", resume=True).stdout
    assert "Undid the rewind of 4 files" in user.run("rewind", session, "--undo", "--yes").stdout
    assert contents(user.project) == thrashed
    assert "no rewind to undo" in user.run("rewind", session, "--undo", "--yes").stderr


def test_only_a_person_rewinds_and_only_while_no_agent_works_there(user, before):
    earlier = ended(user, "run echo junk > junk.txt")
    screen = user.start(lines=[THRASH])
    screen.wait_for("done 1.")
    live = user.sessions()[0]["id"]
    thrashed = contents(user.project)
    for session in (earlier, live):
        assert "Hold it first" in user.run("rewind", session, "--yes").stderr
    screen.send("hook Stop\r")
    for number, session in enumerate((earlier, live), 3):
        screen.send(f"system {user.program} rewind {session} --yes\r")
        screen.wait_for(f"done {number}.")
    assert (screen.text().count("Refused"), contents(user.project)) == (2, thrashed)
    assert user.run("rewind", live, "--yes").returncode == 0
    assert contents(user.project) == {**before, "junk.txt": thrashed["junk.txt"]}


def test_an_ended_session_is_not_rewound_under_an_agent_that_works_from_a_folder_above(user):
    root, user.project = user.project, user.project / "inner"
    user.project.mkdir()
    earlier = ended(user, "run echo junk > junk.txt")
    user.project = root
    user.start(lines=["call ls"]).wait_for("done 1.")
    assert "Hold it first" in user.run("rewind", earlier, "--yes").stderr


def test_a_rewind_names_where_it_keeps_files_and_can_be_undone_once_the_snapshots_are_gone(user, before):
    session = ended(user, THRASH)
    thrashed = contents(user.project)
    place = Path(re.search("kept in (.+)", user.run("rewind", session, "--yes").stdout)[1])
    assert contents(place) == {name: file for name, file in thrashed.items() if before.get(name) != file}
    shutil.rmtree(user.state / "snapshots")
    assert "no snapshots" in user.run("rewind", session, "--yes").stderr
    assert user.run("rewind", session, "--undo", "--yes").returncode == 0
    assert contents(user.project) == thrashed


def test_an_undo_that_leaves_a_file_exits_1_and_stays_open(user, before):
    session = ended(user, THRASH)
    thrashed = contents(user.project)
    user.run("rewind", session, "--yes")
    (user.project / "calc.py").write_text("mine")
    for _ in range(2):
        done = user.run("rewind", session, "--undo", "--yes")
        assert (done.returncode, "stays open" in done.stdout, "calc.py" in done.stdout) == (1, True, True)
    assert user.run("rewind", session, "--undo", "--yes", "--only", "calc.py").returncode == 0
    assert contents(user.project) == thrashed


def test_a_point_and_some_files_are_chosen_and_an_unsure_change_goes_only_by_its_name(user):
    (user.project / "Makefile").write_text("all:\n\techo made > docs/made.txt\n")
    first = "run mkdir docs; echo 1 | tee a.txt docs/b.txt docs/c.txt"
    session = ended(user, first, "run make", "prompt Now the second thing", "run echo 2 > a.txt")
    points = user.run("diff", session, "--list").stdout.splitlines()
    assert (points[1].split()[0], points[-1].endswith("you: Now the second thing (default)")) == ("1", True)
    shown = user.run("diff", session, "--since", "start")
    assert ("made.txt" in shown.stdout, "Unsure: docs/made.txt" in shown.stderr) == (False, True)
    picked = user.run("diff", session, "--since", "1", "--only", "docs/made.txt").stdout
    assert re.findall(r"(?m)^\+.*", picked) == ["+++ b/docs/made.txt", "+made"]

    def left_after(*options, cwd=user.project):
        assert user.run("rewind", session, "--yes", "--since", "start", *options, cwd=cwd).returncode == 0
        return set(contents(user.project)) - {"Makefile"}

    assert left_after("--only", "b.txt", cwd=user.project / "docs") == {"a.txt", "docs/c.txt", "docs/made.txt"}
    assert left_after("--only", "docs", "--only", "a.txt") == left_after() == {"docs/made.txt"}
    for options, cause in ((["--only", "other.txt"], "not among the changes"), (["--since", "99"], "no restore point")):
        done = user.run("rewind", session, "--yes", *options)
        assert (done.returncode, cause in done.stderr) == (2, True)
    assert left_after("--unsure") == set()


def test_the_lost_lines_of_a_file_that_a_rewind_leaves_are_still_in_its_diff(user, before):
    session = ended(user, THRASH)
    (user.project / "old.txt").write_text("mine")
    assert "\n-old\n" in user.run("diff", session, "--only", "old.txt").stdout


def test_no_session_is_guessed_across_projects(user, before):
    ended(user, THRASH)
    for arguments, cause in (([], "No session is known in this project"), (["../x"], "No session has the ID")):
        done = user.run("diff", *arguments, cwd=user.home)
        assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)
    assert "no snapshots" in user.run("diff", ended(user, "pass")).stderr


def test_a_killed_session_does_not_claim_to_know_all_of_its_changes(user):
    warning = "last changes may be missing"
    assert warning not in user.run("diff", ended(user, "run touch first")).stderr
    screen = user.start(lines=["run touch made"])
    screen.wait_for("done 1.")
    session = user.journal().parent.name
    wait_until(lambda: user.run("diff", session).returncode == 0, "the snapshots")
    psutil.Process(screen.pid).children()[0].kill()
    assert screen.wait_exit() == 137
    assert warning in user.run("diff", session).stderr
    assert warning in user.run("rewind", session, "--yes").stdout


def test_a_project_folder_that_is_gone_is_said_to_be_and_its_new_files_still_count(user, before):
    session = ended(user, THRASH)
    shutil.rmtree(user.project)
    diff = user.run("diff", session, cwd=user.home, errors="replace")
    rewind = user.run("rewind", session, "--yes", cwd=user.home)
    for words in (diff.stderr, rewind.stdout):
        assert "(that folder is gone): the agent changed 5 files" in words
        assert "a b.txt (its project folder is gone)" in words
        assert "someone else" not in words
    user.project.mkdir()  # This fails if the rewind made it again, and the fixture needs it to close.
