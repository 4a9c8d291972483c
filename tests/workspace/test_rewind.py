"""What a rewind and an undo do with each file."""

import errno
import os
import signal
import subprocess
import sys
import time

import pytest

from supervisor.files import locked, make_folder
from supervisor.workspace.changes import tracker
from supervisor.workspace.undo import kept, plan, restoring, reversal, rewind
from supervisor.workspace.undo.recorder import Recorder
from supervisor.workspace.undo.rewind import History
from supervisor.workspace.undo.store import SnapshotError
from tests.support.tracked_project import SESSION, contents, git, make_repository

# Rewinds, and is killed just before the given file is put in place.
KILLED_REWIND = """
import itertools, os, signal, sys
from supervisor.workspace.undo.rewind import History
calls, replace = itertools.count(), os.replace
def dying(*args, **kwargs):
    if next(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    replace(*args, **kwargs)
os.replace = dying
History(sys.argv[1]).rewind()
"""


def test_the_default_restore_point_is_the_last_progress_or_message(project):
    project.start().run("echo fixed > app.py")
    project.tracker.mark_progress("test_add passes now", time.time_ns())
    with project.agent() as call:
        project.write("app.py", "junk\n")
    project.run("echo 1 > new.txt")
    assert project.plan() == {"app.py": "restore", "new.txt": "remove"}
    planned = project.history.plan()
    assert planned.since.point.summary == "test_add passes now"
    assert "--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-fixed\n+junk\n" in project.history.diff(planned.files)
    assert "new.txt" in project.history.diff(planned.files)
    assert "new.txt" not in project.history.diff(project.history.files_of_calls([call.id]))
    project.say()
    assert (project.plan(), project.history.diff([])) == ({}, "")


@pytest.mark.parametrize(
    ("since", "expected"), [("progress", "3"), ("message", "2"), ("start", "one"), ("2", "1"), ("1", "one")]
)
def test_every_restore_point_can_be_reached(project, since, expected):
    project.start().run("echo 1 > app.py")
    project.say("First")
    project.run("echo 2 > app.py")
    project.say("Second")
    project.run("echo 3 > app.py")
    project.tracker.mark_progress("it passes", time.time_ns())
    project.run("echo 4 > app.py")
    project.rewind(since=since)
    assert project.read("app.py") == f"{expected}\n"
    project.rewind(since="start")
    assert project.read("app.py") == "one\n"
    with pytest.raises(SnapshotError, match="a number up to 4"):
        project.history.plan("5")


def test_a_file_goes_back_only_as_far_as_someone_elses_change(project):
    project.start().run("echo 1 | tee between.txt since.txt agents.txt")
    project.write("between.txt", "the user's\n")
    project.run("echo 2 >> between.txt")
    project.write("since.txt", "the user's")
    reasons = {file.name: file.reason for file in project.rewind().files}
    assert reasons == {"agents.txt": "", "between.txt": plan.AS_LAST_SAVED, "since.txt": plan.CHANGED_SINCE}
    assert (project.read("between.txt"), project.read("since.txt")) == ("the user's\n", "the user's")


def test_an_undo_that_leaves_a_file_stays_open_until_that_file_is_picked(project):
    project.start().run("echo junk | tee app.py new.txt")
    place = project.rewind().kept_in
    project.write("app.py", "the user's now")
    for _ in range(2):
        left = [file for file in project.history.undo().files if not file.can_rewind]
        assert [(file.name, file.reason) for file in left] == [("app.py", reversal.CHANGED_AGAIN)]
    assert (project.read("new.txt"), (place / "app.py").read_text()) == ("junk\n", "junk\n")
    outcome = project.history.undo(unsure=["app.py"])
    assert (project.read("app.py"), (outcome.kept_in / "app.py").read_text()) == ("junk\n", "the user's now")
    assert project.history.undo_plan() is None


def test_an_undo_writes_no_copy_that_was_changed(project):
    project.start().run("echo junk > app.py")
    (project.rewind().kept_in / "app.py").write_text("edited")
    assert [file.reason for file in project.history.undo().files] == [reversal.COPY_CHANGED]
    assert project.read("app.py") == "one\n"


def test_what_is_not_covered_is_named_and_stays(project, tmp_path):
    project.write(".gitignore", ".env\n")
    project.write(".env", "SECRET=1")
    project.write("big.bin", b"x" * 1_000_001)
    (tmp_path / "only-copy.txt").write_text("precious")
    time.sleep(0.05)
    project.start(max_file_mb=1).run("echo 2 >> .env; echo 2 >> big.bin; mv ../only-copy.txt .; rm .gitignore")
    plan = project.plan()
    assert plan == {".gitignore": "restore", "big.bin": "not_covered", "only-copy.txt": "leave", ".env": "not_covered"}
    project.history.rewind()
    assert set(contents(project.root)) == {"app.py", *plan}


def disk_is_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("new_name", ["new.py", "taken.py"])
@pytest.mark.parametrize("cause", ["its place is taken", "it is not picked", "it cannot be written"])
def test_a_moved_file_stays_unless_it_gets_back_to_where_it_was(project, monkeypatch, cause, new_name):
    project.write("work.py", "uncommitted\n")
    project.write("taken.py")
    time.sleep(0.05)
    project.start().run("mv work.py between.py")
    project.run(f"mv between.py {new_name}")
    project.run(f"echo junk >> {new_name}")
    if cause == "its place is taken":
        project.write("work.py", "the user's")
    elif cause == "it cannot be written":
        monkeypatch.setattr(restoring, "write", disk_is_full)
    project.plan()
    project.history.rewind([new_name] if cause == "it is not picked" else None)
    assert (project.root / new_name).read_text() == "uncommitted\njunk\n"


def test_an_uncovered_file_that_was_moved_over_another_stays_but_the_agents_own_backup_does_not(project):
    project.write("app.py.bak", "the only copy")
    project.write("other.py")
    time.sleep(0.05)
    project.start().run("mv app.py.bak app.py; sed -i.bak s/x/y/ other.py")
    project.run("mv other.py.bak other.py")
    project.run("echo junk > other.py; chmod +x other.py")
    assert project.plan() == {"app.py": "unsure", "app.py.bak": "not_covered", "other.py": "restore"}


def test_an_undo_that_could_not_write_can_be_tried_again(project, monkeypatch):
    project.start().run("echo 2 | tee app.py new.txt")
    project.plan()
    before = contents(project.root)
    project.history.rewind()
    with monkeypatch.context() as patched:
        patched.setattr(restoring, "write", disk_is_full)
        assert not any(file.can_rewind for file in project.history.undo().files)
    project.history.undo()
    assert (contents(project.root), project.history.undo_plan()) == (before, None)


@pytest.mark.parametrize("room", [0, 1, 2])
def test_with_a_full_state_folder_a_rewind_changes_nothing_or_says_what_it_did(project, monkeypatch, room):
    project.start().run("echo 2 > app.py")
    project.plan()
    writers = [disk_is_full, *[kept.replace_file] * room]
    with monkeypatch.context() as patched:
        patched.setattr(kept, "replace_file", lambda *arguments, **_: writers.pop()(*arguments))
        if room == 2:
            assert [file.action for file in project.history.rewind().files] == ["restore"]
        else:
            with pytest.raises(SnapshotError, match="No space"):
                project.history.rewind()
    if room == 2:
        project.history.undo()
    assert (project.root / "app.py").read_text() == "2\n"


def test_a_file_that_cannot_be_looked_at_is_not_taken_for_missing(project, monkeypatch):
    def failing(*_, **__):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    with monkeypatch.context() as patched:
        patched.setattr(os, "lstat", failing)
        version, _ = restoring.read(str(project.root), str(project.root / "app.py"))
    assert version.unread


def test_a_file_changed_before_it_was_saved_is_not_covered(project, monkeypatch):
    monkeypatch.setattr(Recorder, "wants_baseline", False)
    monkeypatch.setattr(tracker, "OPEN_SECONDS", 0)
    project.write("named.py")
    project.start().run("echo 2 > named.py; ls ap*.py | env -S 'xargs -I@ dd status=none if=named.py of=@'")
    assert project.plan() == {"app.py": "not_covered", "named.py": "restore"}


def test_a_full_store_says_so_and_a_rewind_still_saves_what_it_removes(project):
    project.start(max_session_mb=1)
    with project.agent():
        for name in "ab":
            project.write(name, os.urandom(600_000))
    before = contents(project.root)
    assert "max_session_mb" in project.tracker.problems().pop()
    assert project.plan() == {"a": "remove", "b": "remove"}
    project.history.rewind()
    project.history.undo()
    assert contents(project.root) == before


def test_only_the_folders_that_the_agent_made_go(project):
    (project.root / "empty").mkdir()
    project.start().run("mkdir -p empty/new/deep; echo 1 > empty/new/deep/a")
    project.plan()
    project.history.rewind()
    assert list((project.root / "empty").iterdir()) == []


def test_a_link_that_the_user_put_in_a_folders_place_is_not_followed(project, tmp_path):
    project.write("lib/a.py")
    project.start().run("rm -r lib")
    (project.root / "lib").symlink_to(tmp_path)
    assert project.plan() == {"lib/a.py": "leave"}
    project.history.rewind()
    assert not (tmp_path / "a.py").exists()


def test_a_nested_repository_is_covered_but_for_its_git_folder(project):
    project.write("inner/app.py", "inner")
    make_repository(project.root / "inner")
    before = contents(project.root)
    project.start().run("echo 2 > inner/app.py")
    assert project.plan() == {"inner/app.py": "restore"}
    project.history.rewind()
    assert contents(project.root) == before


def test_a_rewind_is_not_credited_to_a_running_call_and_the_agent_can_be_rewound_again(project):
    project.start().run("echo junk > app.py; echo 1 > new.txt")
    project.plan()
    call = project.begin()
    project.history.rewind()
    assert project.end(call) == []
    assert project.run("echo 1 > new.txt; echo more > app.py") == ["app.py", "new.txt"]
    assert project.plan() == {"app.py": "restore", "new.txt": "remove"}


def test_it_says_whether_head_moved(project):
    make_repository(project.root)
    project.start().run("echo 2 > app.py; git pack-refs --all")
    project.plan()
    assert not project.history.plan().head_moved
    git(project.root, "commit", "--allow-empty", "-m", "More")
    assert project.history.plan().head_moved


@pytest.mark.parametrize("rewinds_again", [False, True])
@pytest.mark.parametrize("killed_at", [2, 5, 6, 8])
def test_a_kill_in_mid_rewind_loses_nothing(project, killed_at, rewinds_again):
    for name in "abc":
        project.write(name, name)
    at_start = contents(project.root)
    project.start().run("echo 2 | tee a b c new")
    project.close()
    before = contents(project.root)
    killed = subprocess.run([sys.executable, "-c", KILLED_REWIND, SESSION, str(killed_at)])
    assert killed.returncode == -signal.SIGKILL
    if rewinds_again:
        project.history.rewind()
        assert contents(project.root) == at_start
    while project.history.undo_plan():
        project.history.undo()
    assert contents(project.root) == before


def test_two_rewinds_cannot_run_at_once(project, monkeypatch):
    project.start().run("echo 2 > app.py")
    project.close()
    monkeypatch.setattr(rewind, "locked", lambda folder: locked(folder, seconds=0))
    with locked(make_folder(kept.kept_folder())), pytest.raises(SnapshotError, match="locked by another process"):
        project.history.rewind()


@pytest.mark.parametrize("session_id", ["feedf00d", "../x"])
def test_an_unknown_session_is_a_clear_error(session_id):
    with pytest.raises(SnapshotError, match="session"):
        History(session_id).rewind()
