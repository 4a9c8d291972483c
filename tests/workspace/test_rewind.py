import errno
import os
import random
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from supervisor.core.events import MAIN
from supervisor.files import locked
from supervisor.settings.schema import SnapshotSettings
from supervisor.workspace import authorship, changes, restoring, rewind
from supervisor.workspace.rewind import History
from supervisor.workspace.snapshots import Recorder, SnapshotError, Store, prune, stores_folder
from tests.support.tracked_project import SESSION, contents, git, tick

NAMES = ("a", "b", "c.py", "with space", "-n", 'q"\\', "line\nbreak", "é", "*", ":(top)")
if sys.platform == "linux":
    NAMES += (os.fsdecode(b"\xff"),)
CONTENTS = (b"", b"a\r\nb\r\n", b"no end", b"\0\xff", b"$Id$\n")
# Rewinds, and is killed just before the given file is put in place.
KILLED_REWIND = """
import itertools, os, signal, sys
from supervisor.workspace.rewind import History
calls, replace = itertools.count(), os.replace
def dying(*args, **kwargs):
    if next(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    replace(*args, **kwargs)
os.replace = dying
History(sys.argv[1]).rewind()
"""


def make_repository(root):
    """One in which any use of git leaves a trace."""
    git(root, "init")
    git(root, "add", "app.py")
    git(root, "commit", "-m", "Start")
    (root / ".gitattributes").write_text("* text=auto eol=crlf ident filter=trap\n")
    for key in ("core.fsmonitor", "filter.trap.clean", "filter.trap.smudge", "diff.external"):
        git(root, "config", key, f"touch {root}/.git/trace")
    shutil.copy(root / ".git/config", os.environ["HOME"] + "/.gitconfig")


def change_something(rng, root, outside):
    path = root.joinpath(*(rng.choice(NAMES[: rng.choice((2, len(NAMES)))]) for _ in range(rng.randint(1, 3))))
    existing = sorted(name for name in contents(root) if not name.startswith(".git"))
    if existing and rng.random() < 0.6:
        path = root / rng.choice(existing)
        path = path.parent if path.parent != root and rng.random() < 0.3 else path
    kind = rng.choice(("write", "write", "write", "delete", "rename", "mode", "link"))
    for parent in reversed(path.parents[: len(path.relative_to(root).parts) - 1]):
        if parent.is_symlink() or parent.is_file():
            parent.unlink()
        parent.mkdir(exist_ok=True)
    if kind == "rename":
        with suppress(OSError):
            path.rename(root / rng.choice(NAMES))
    elif kind == "mode":
        if path.is_file() and not path.is_symlink():
            path.chmod(rng.choice((0o600, 0o644, 0o755)))
    else:
        if path.is_symlink() or (path.is_file() and kind != "write"):
            path.unlink()
        shutil.rmtree(path, ignore_errors=True)
        if kind == "write":
            path.write_bytes(rng.choice(CONTENTS) + rng.randbytes(rng.choice((0, 8))))
        elif kind == "link":
            path.symlink_to(rng.choice((outside, outside / "a", "nowhere")))


def differing(one, other):
    return {name for name in one.keys() | other.keys() if one.get(name) != other.get(name)}


@pytest.mark.usefixtures("with_and_without_notifications")
@pytest.mark.parametrize("seed", range(int(os.environ.get("REWIND_SEEDS", "15"))))
def test_rewind_and_undo_never_lose_a_byte(project, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(authorship, "SELF_CHANGING_NS", 0)  # This user is quick enough to pass for a dev server.
    rng, root, outside = random.Random(seed), project.root, tmp_path / "outside"
    (outside / "b").mkdir(parents=True)
    (outside / "a").write_text("not the project's")
    make_repository(root)
    for _ in range(15):
        change_something(rng, root, outside)
    untouchable = contents(outside), contents(root / ".git")
    at_start = now = contents(root)
    project.start()
    users = {}
    for _ in range(10):
        if seed % 3 and rng.random() < 0.3:
            change_something(rng, root, outside)
            users |= {name: contents(root).get(name) for name in differing(now, contents(root))}
            tick()
            project.tracker.release(time.time_ns())
        else:
            with project.agent():
                for _ in range(rng.randint(1, 3)):
                    change_something(rng, root, outside)
        now = contents(root)
    project.close()
    if not stores_folder().joinpath(SESSION).exists():
        return

    names = [file.name for file in project.history.plan().files]
    picked = names if seed % 2 == 0 else rng.sample(names, len(names) // 2)
    project.history.diff()
    done = {file.name for file in project.history.rewind(picked) if file.can_rewind}
    rewound = contents(root)
    assert differing(now, rewound) == done
    for name in done:  # Back to what the user last made of it.
        assert rewound.get(name) == users.get(name, at_start.get(name))
    if not users and picked == names:
        assert rewound == at_start
    if done:
        project.history.undo()
    assert contents(root) == now
    assert (contents(outside), contents(root / ".git")) == untouchable


def test_the_restore_point_is_the_last_progress_or_message(project):
    project.start().run("echo fixed > app.py")
    project.tracker.mark_progress("test_add passes now", time.time_ns())
    with project.agent() as call:
        project.write("app.py", "junk\n")
    project.run("echo 1 > new.txt")
    assert project.plan() == {"app.py": "restore", "new.txt": "remove"}
    assert project.history.plan().summary == "test_add passes now"
    assert "--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-fixed\n+junk\n" in project.history.diff()
    assert "new.txt" in project.history.diff()
    assert "new.txt" not in project.history.diff(project.history.files_of_calls([call.id]))
    project.tracker.mark_message(time.time_ns())
    assert (project.plan(), project.history.diff()) == ({}, "")


def test_files_that_someone_else_changed_since_or_in_between_are_left_alone(project):
    project.start().run("echo 1 | tee between.txt since.txt agents.txt")
    project.write("between.txt", "the user's\n")
    project.run("echo 2 >> between.txt")
    project.write("since.txt", "the user's")
    project.plan()
    reasons = {file.name: file.reason for file in project.history.rewind()}
    assert reasons == {"agents.txt": "", "between.txt": rewind.CHANGED_BETWEEN, "since.txt": rewind.CHANGED_SINCE}
    project.write("agents.txt", "the user's now")
    assert [file.reason for file in project.history.undo()] == [rewind.CHANGED_SINCE]
    assert not project.history.can_undo()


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
    assert project.plan() == {"app.py": "leave", "app.py.bak": "not_covered", "other.py": "restore"}


def test_an_undo_that_could_not_write_can_be_tried_again(project, monkeypatch):
    project.start().run("echo 2 | tee app.py new.txt")
    project.plan()
    before = contents(project.root)
    project.history.rewind()
    with monkeypatch.context() as patched:
        patched.setattr(restoring, "write", disk_is_full)
        assert not any(file.can_rewind for file in project.history.undo())
    project.history.undo()
    assert (contents(project.root), project.history.can_undo()) == (before, False)


@pytest.mark.parametrize("room", [0, 1])
def test_with_a_full_state_folder_a_rewind_changes_nothing_or_says_what_it_did(project, monkeypatch, room):
    project.start().run("echo 2 > app.py")
    project.plan()
    writers = [disk_is_full, *[rewind.replace_file] * room]
    with monkeypatch.context() as patched:
        patched.setattr(rewind, "replace_file", lambda path, text, **_: writers.pop()(path, text))
        if room:
            assert [file.action for file in project.history.rewind()] == ["restore"]
        else:
            with pytest.raises(SnapshotError, match="No space"):
                project.history.rewind()
    if room:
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
    monkeypatch.setattr(changes, "OPEN_SECONDS", 0)
    project.write("named.py")
    project.start().run("sed -i s/one/two/ ap*.py; echo 2 > named.py")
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
    git(project.root, "init")
    git(project.root, "commit", "--allow-empty", "-m", "Start")
    project.start().run("echo 2 > app.py; git pack-refs --all")
    project.plan()
    assert not project.history.plan().head_moved
    git(project.root, "commit", "--allow-empty", "-m", "More")
    assert project.history.plan().head_moved


@pytest.mark.parametrize("rewinds_again", [False, True])
@pytest.mark.parametrize("killed_at", [1, 2, 4])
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
    project.history.undo()
    assert contents(project.root) == before


def test_two_rewinds_cannot_run_at_once(project, monkeypatch):
    project.start().run("echo 2 > app.py")
    project.close()
    monkeypatch.setattr(rewind, "locked", lambda folder: locked(folder, seconds=0))
    with locked(Store(SESSION).folder), pytest.raises(SnapshotError, match="locked by another process"):
        project.history.rewind()


def test_with_no_git_the_session_goes_on_and_says_that_undo_is_off(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert project.start().run("echo 2 > app.py") == ["app.py"]
    with pytest.raises(SnapshotError, match="git is not installed"):
        project.plan()
    assert project.tracker.problems() == {"Undo is off: git is not installed"}


@pytest.mark.parametrize("session_id", ["feedf00d", "../x"])
def test_an_unknown_session_is_a_clear_error(session_id):
    with pytest.raises(SnapshotError, match="session"):
        History(session_id).rewind()


def test_a_store_is_private_and_goes_if_the_agent_changed_nothing(project):
    project.start().plan()
    project.tracker.cut_short(MAIN, time.time_ns())
    assert stat.S_IMODE(Store(SESSION).folder.stat().st_mode) == 0o700
    project.close()
    assert list(stores_folder().iterdir()) == []


def test_old_and_surplus_stores_are_pruned_but_never_a_live_one(project):
    project.start().plan()
    for name, days, size in (("old", 8, 1), ("surplus", 2, 600_000), ("kept", 1, 600_000), (SESSION, 9, 1)):
        folder = stores_folder() / name
        folder.mkdir(exist_ok=True)
        (folder / "filler").write_bytes(b"x" * size)
        for path in (folder, *folder.rglob("*")):
            os.utime(path, (time.time() - days * 86_400,) * 2)
    tick()
    prune(SnapshotSettings(max_total_mb=1))
    assert {path.name for path in stores_folder().iterdir()} == {"kept", SESSION}
