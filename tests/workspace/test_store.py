"""What is stored, for how long, and what happens when it cannot be."""

import errno
import json
import os
import stat
import subprocess
import time

import pytest

from supervisor.settings.schema import SnapshotSettings
from supervisor.workspace.undo import recorder
from supervisor.workspace.undo.log import Gap
from supervisor.workspace.undo.recorder import prune
from supervisor.workspace.undo.rewind import History
from supervisor.workspace.undo.store import SnapshotError, Store, stored_sessions, stores_folder
from supervisor.workspace.versions import digest_of
from tests.support.tracked_project import SESSION, TrackedProject, git, make_repository

WEEK_AND_A_DAY = 8 * 86_400


def stored_contents():
    contents = []
    for folder in stores_folder().glob("*"):
        digests = Store(folder).git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").decode().split()
        contents += Store(folder).load(digests).values()
    return sorted(contents)


def stored_bytes():
    return sum(path.stat().st_size for path in stores_folder().rglob("*") if path.is_file())


def age(folder, seconds):
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (time.time() - seconds,) * 2)


def test_sessions_of_one_project_share_their_copies_and_the_last_one_drops_the_unused(project):
    for number in range(150):
        project.write(f"data/{number}", os.urandom(2000))
    project.write("id_rsa", "untouched")
    make_repository(project.root)
    project.start().settle()
    alone = stored_bytes()
    other = TrackedProject(project.root / "data", "feedf00d").start()
    other.settle()
    assert stored_bytes() < alone + 2000
    project.run("echo two > app.py")
    project.close()
    assert b"untouched" in stored_contents()
    other.close()
    assert (stored_contents(), stored_sessions()) == ([b"one\n", b"two\n"], [SESSION])
    project.rewind()
    assert project.read("app.py") == "one\n"


def test_what_the_users_own_git_settings_ignore_is_never_copied(project, tmp_path):
    (tmp_path / "ignored").write_text(".env\n")
    git(tmp_path, "config", "--global", "core.excludesFile", str(tmp_path / "ignored"))
    project.write(".env", "SECRET=1")
    make_repository(project.root)
    project.start().run("echo SECRET=2 > .env; echo late.key >> .gitignore; echo SECRET=3 > late.key")
    assert project.plan() == {".env": "not_covered", ".gitignore": "remove"}
    assert stored_contents() == [b"late.key\n", b"one\n"]


def test_a_store_is_private_and_goes_if_the_agent_changed_nothing(project):
    project.start().settle()
    assert stat.S_IMODE(Store.of_session(SESSION).folder.stat().st_mode) == 0o700
    project.close()
    assert list(stores_folder().iterdir()) == []


def test_with_no_git_the_session_goes_on_and_says_that_undo_is_off(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with project.start().agent() as call:
        project.write("app.py", "two")
        assert project.end(call) == ["app.py"]
    assert project.tracker.problems() == {project.tracker.settle(time.time_ns())} == {recorder.NO_GIT}


@pytest.mark.parametrize("failing", ["the contents", "half of a row"])
def test_a_disk_that_is_full_for_a_moment_leaves_a_marked_gap_and_loses_no_change(project, monkeypatch, failing):
    project.start().run("echo before > first.txt")
    project.settle()
    write, room = os.write, [20]

    def full(descriptor=None, data=b"", **_):
        if failing == "half of a row" and room:
            return write(descriptor, data[: room.pop()])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(*((Store, "save") if failing == "the contents" else (recorder.os, "write")), full)
        with project.agent():
            project.write("app.py", "during")
        assert "No space left" in project.tracker.settle(time.time_ns())
    project.run("echo after > last.txt")
    assert project.plan() == {"app.py": "restore", "first.txt": "remove", "last.txt": "remove"}
    assert [(type(row), row.cause) for row in project.history.plan().remarks] == [(Gap, "No space left on device")]
    assert project.tracker.problems() == set()


def test_a_session_that_ends_with_no_room_for_contents_can_still_be_rewound(project, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    project.start().settle()
    monkeypatch.setattr(Store, "save", full)
    project.run("echo junk > app.py")
    project.close()
    project.rewind()
    assert (project.read("app.py"), [type(row) for row in project.history.plan().remarks]) == ("one\n", [Gap])


def test_pruning_spares_a_live_session_and_all_that_a_rewind_replaced(project, tmp_path):
    project.start().run("echo only copy > app.py")
    place = project.rewind().kept_in
    project.close()
    live = TrackedProject(tmp_path / "other", "feedf00d").start()
    live.settle()
    age(stores_folder().parent.parent, WEEK_AND_A_DAY)
    prune(SnapshotSettings())
    assert (stored_sessions(), (place / "app.py").read_text()) == (["feedf00d"], "only copy\n")
    project.history.undo()
    assert project.read("app.py") == "only copy\n"
    live.close()


def test_the_oldest_projects_go_when_the_store_is_too_large(tmp_path):
    for days, session in ((2, "01d"), (1, "ee3")):
        project = TrackedProject(tmp_path / session, session).start()
        with project.agent():
            project.write("big", os.urandom(600_000))
        project.close()
        age(Store.of_session(session).folder, days * 86_400)
    prune(SnapshotSettings(max_total_mb=1))
    assert stored_sessions() == ["ee3"]


@pytest.fixture
def first_version(project):
    """A store of version 1. The agent changed app.py and made new/a.txt and gone.txt, and gone.txt was rewound."""
    make_repository(project.root)
    project.write("app.py", "two\n")
    project.write("new/a.txt", "new\n")
    folder, root = stores_folder(1) / SESSION, str(project.root)
    (folder / "rewinds").mkdir(parents=True)
    git(folder, "init", "--bare", "git")
    for content in (b"one\n", b"two\n", b"new\n", b"gone\n"):
        subprocess.run(["git", "hash-object", "-w", "--stdin"], cwd=folder / "git", input=content, capture_output=True)
    mode = (project.root / "app.py").stat().st_mode
    one, two, new, gone = ([mode, digest_of(f"{word}\n".encode()), ""] for word in ("one", "two", "new", "gone"))
    change = {"type": "change", "at": 2, "actor": "", "call": "c", "root": root, "ignored": False, "moved_in": False}
    rows = [
        {"type": "point", "at": 1, "cause": "start", "summary": "", "heads": {}, "folder": root},
        {"type": "tree", "root": root, "head": git(root, "rev-parse", "HEAD").strip()},
        {**change, "path": f"{root}/app.py", "before": one, "after": two, "new_folder": ""},
        {**change, "path": f"{root}/new/a.txt", "before": None, "after": new, "new_folder": f"{root}/new"},
        {**change, "path": f"{root}/gone.txt", "before": None, "after": gone, "new_folder": ""},
    ]
    (folder / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    file = {"name": "gone.txt", "root": root, "path": f"{root}/gone.txt", "before": None, "after": gone}
    file |= {"action": "remove", "reason": "", "new_folder": "", "moved_from": []}
    (folder / "rewinds/3.json").write_text(json.dumps({"at": 3, "ended": 4, "undoes": None, "files": [file]}))
    return folder


@pytest.mark.usefixtures("first_version")
def test_a_store_of_the_first_version_still_diffs_rewinds_and_undoes(project):
    history = History(SESSION)
    assert "-one\n+two\n" in history.diff(history.plan().files)
    history.rewind()
    assert (project.read("app.py"), (project.root / "new").exists()) == ("one\n", False)
    history.undo()
    history.undo()
    assert [project.read(name) for name in ("app.py", "new/a.txt", "gone.txt")] == ["two\n", "new\n", "gone\n"]


@pytest.mark.usefixtures("first_version")
def test_a_store_of_the_first_version_is_refused_on_another_line_of_history(project):
    git(project.root, "checkout", "--orphan", "other")
    git(project.root, "commit", "-m", "Another start")
    with pytest.raises(SnapshotError, match="another branch"):
        project.rewind()


def test_what_a_rewind_of_the_first_version_replaced_outlasts_its_store(project, first_version):
    age(first_version, WEEK_AND_A_DAY)
    prune(SnapshotSettings())
    assert not first_version.exists()
    project.history.undo()
    assert project.read("gone.txt") == "gone\n"
